// SPDX-License-Identifier: Apache-2.0
#include "format/record_layout.h"

#include <string.h>

#include "format/base/limits.h"

/* clang-format off */
#define FIELD(part, name, kind, min, max) \
	{ #name, kind, offsetof(struct record, part.name), min, max } /* NOLINT */
#define LAYOUT(name, fields) { name, fields, ARRAY_SIZE(fields) }
/* clang-format on */
#define BOOL(part, name) FIELD(part, name, FIELD_BOOL, 0, 1)
#define U32(part, name, max) FIELD(part, name, FIELD_U32, 0, max)
#define U64(part, name) FIELD(part, name, FIELD_U64, 0, UINT64_MAX)
#define ID(part, name, max) FIELD(part, name, FIELD_U32, 1, max)
#define DURATION(part, name) FIELD(part, name, FIELD_U64, 0, LIMIT_TIME_NS - 1)
#define TIME(part, name) FIELD(part, name, FIELD_TIME, 0, LIMIT_TIME_NS - 1)
#define TEXT(part, name, max) FIELD(part, name, FIELD_TEXT, 0, max)
#define NAME(part, name) TEXT(part, name, LIMIT_PATH_BYTES)

static const struct record_field fact_fields[] = {
	NAME(fact, key),
	TEXT(fact, value, LIMIT_LINE_BYTES),
};

static const struct record_field format_fields[] = {
	NAME(format, system),
	NAME(format, name),
	TEXT(format, text, LIMIT_FORMAT_BYTES),
};

static const struct record_field counter_fields[] = {
	ID(counter, id, LIMIT_COUNTER_EVENTS),
	U32(counter, flags, UINT32_MAX),
	NAME(counter, name),
	NAME(counter, unit),
	NAME(counter, scale),
};

static const struct record_field tree_fields[] = {
	U32(tree, role, TREE_ROLES - 1),
	U32(tree, version, 2),
	U32(tree, hierarchy_id, UINT32_MAX),
	NAME(tree, controllers),
};

static const struct record_field cgroup_fields[] = {
	ID(cgroup, id, UINT32_MAX),
	U32(cgroup, parent, UINT32_MAX),
	U32(cgroup, role, TREE_ROLES - 1),
	BOOL(cgroup, matched),
	U64(cgroup, kernel_id),
	TIME(cgroup, first_ns),
	NAME(cgroup, path),
};

static const struct record_field gone_fields[] = {
	ID(gone, id, UINT32_MAX),
};

static const struct record_field members_fields[] = {
	U32(members, cgroup, UINT32_MAX),
	U32(members, flags, UINT32_MAX),
	TIME(members, begin_ns),
	FIELD(members, tids, FIELD_TIDS, 0, LIMIT_LIVE_THREADS),
	FIELD(members, unaware_ns, FIELD_OPTIONAL, 0, LIMIT_TIME_NS - 1),
};

static const struct record_field sighting_fields[] = {
	U32(sighting, tid, LIMIT_TID - 1),
	U32(sighting, tgid, LIMIT_TID - 1),
	U32(sighting, cgroup, UINT32_MAX),
	U64(sighting, kernel_id),
};

static const struct record_field cpu_stat_fields[] = {
	U32(cpu_stat, cgroup, UINT32_MAX),
	DURATION(cpu_stat, quota_ns),
	DURATION(cpu_stat, period_ns),
	U64(cpu_stat, periods),
	U64(cpu_stat, throttled_periods),
	DURATION(cpu_stat, throttled_ns),
	FIELD(cpu_stat, burst_ns, FIELD_OPTIONAL, 0, LIMIT_TIME_NS - 1),
};

static const struct record_field pressure_fields[] = {
	ID(pressure, cgroup, UINT32_MAX), U32(pressure, resource, PRESSURE_RESOURCES - 1),
	TIME(pressure, start_ns),	  DURATION(pressure, some_ns),
	BOOL(pressure, has_full),	  DURATION(pressure, full_ns),
};

static const struct record_field info_fields[] = {
	ID(info, cgroup, UINT32_MAX),
	U32(info, weight, UINT32_MAX),
	NAME(info, name),
};

static const struct record_field freezer_fields[] = {
	ID(freezer, cgroup, UINT32_MAX),
	BOOL(freezer, frozen),
};

static const struct record_field window_fields[] = {
	TIME(window, start_ns),
	BOOL(window, complete),
};

static const struct record_field counts_fields[] = {
	U32(counts, cgroup, UINT32_MAX),
	U32(counts, counter, LIMIT_COUNTER_EVENTS),
	U32(counts, status, COUNTS_FAILED),
	U32(counts, origin, ORIGIN_TRACE),
	BOOL(counts, self_only),
	TIME(counts, start_ns),
	TIME(counts, end_ns),
	FIELD(counts, readings, FIELD_READINGS, 0, LIMIT_LIVE_THREADS),
};

static const struct record_field error_fields[] = {
	U32(error, cgroup, UINT32_MAX), U32(error, counter, LIMIT_COUNTER_EVENTS),
	U32(error, errnum, INT32_MAX),	U32(error, count, UINT32_MAX),
	NAME(error, operation),
};

static const struct record_field clock_fields[] = {
	U64(clock, trace_ns),
};

static const struct record_layout layouts[] = {
	[RECORD_FACT] = LAYOUT("fact", fact_fields),
	[RECORD_FORMAT] = LAYOUT("format", format_fields),
	[RECORD_COUNTER] = LAYOUT("counter", counter_fields),
	[RECORD_TREE] = LAYOUT("tree", tree_fields),
	[RECORD_CGROUP] = LAYOUT("cgroup", cgroup_fields),
	[RECORD_CGROUP_GONE] = LAYOUT("cgroup_gone", gone_fields),
	[RECORD_MEMBERS] = LAYOUT("members", members_fields),
	[RECORD_SIGHTING] = LAYOUT("sighting", sighting_fields),
	[RECORD_CPU_STAT] = LAYOUT("cpu_stat", cpu_stat_fields),
	[RECORD_WINDOW_OPEN] = LAYOUT("window_open", window_fields),
	[RECORD_WINDOW_CLOSE] = LAYOUT("window_close", window_fields),
	[RECORD_COUNTS] = LAYOUT("counts", counts_fields),
	[RECORD_ERROR] = LAYOUT("error", error_fields),
	[RECORD_CLOCK] = LAYOUT("clock", clock_fields),
	[RECORD_PRESSURE] = LAYOUT("pressure", pressure_fields),
	[RECORD_CGROUP_INFO] = LAYOUT("cgroup_info", info_fields),
	[RECORD_FREEZER] = LAYOUT("freezer", freezer_fields),
};

const struct record_layout *record_layout(uint64_t type)
{
	return type < ARRAY_SIZE(layouts) && layouts[type].name ? &layouts[type] : NULL;
}

const char *record_text(const struct record *record, const struct record_field *field)
{
	const char *text = *(const char *const *)((const char *)record + field->offset);

	return text ? text : "";
}

uint64_t record_number(const struct record *record, const struct record_field *field)
{
	const void *at = (const char *)record + field->offset;

	switch (field->kind) {
	case FIELD_BOOL:
		return *(const bool *)at;
	case FIELD_U32:
		return *(const uint32_t *)at;
	case FIELD_TEXT:
		return strlen(record_text(record, field));
	case FIELD_TIDS:
		return record->members.count;
	case FIELD_READINGS:
		return record->counts.count;
	default:
		return *(const uint64_t *)at;
	}
}

static bool tids_are_valid(const struct record_members *members)
{
	for (uint32_t i = 0; i < members->count; i++)
		if (members->tids[i] >= LIMIT_TID || (i && members->tids[i] < members->tids[i - 1]))
			return false;
	return true;
}

static bool readings_are_valid(const struct record_counts *counts)
{
	for (uint32_t i = 0; i < counts->count && counts->origin != ORIGIN_THREADS; i++)
		if (counts->readings[i].cpu >= LIMIT_CPUS)
			return false;
	return true;
}

const char *record_bad_field(const struct record *record)
{
	const struct record_layout *layout = record_layout(record->type);

	if (!layout)
		return "type";
	if (record->time_ns >= LIMIT_TIME_NS)
		return "time_ns";
	for (size_t i = 0; i < layout->count; i++) {
		const struct record_field *field = &layout->fields[i];
		uint64_t value = record_number(record, field);

		if (value < field->min || value > field->max ||
		    (field->kind == FIELD_TIDS && !tids_are_valid(&record->members)) ||
		    (field->kind == FIELD_READINGS && !readings_are_valid(&record->counts)))
			return field->name;
	}
	return NULL;
}
