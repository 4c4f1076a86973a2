// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/statistics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analyze/output/export/rows.h"
#include "format/base/limits.h"
#include "format/kernel/event_names.h"

#define FIRST_EVENT_FIELD 3
#define EVENT_FIELDS 51

#define MEMBER(message, offset) ((void *)((char *)(message) + (offset)))
#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

/* Always one row, with the first fields of SchedLatency in their order. NULL leaves one unset. */
static const char latency_sql[] =
	"SELECT coalesce(waits, 0), coalesce(total_ns, 0), total_ns / waits, min_ns, p50_ns, p90_ns,"
	" p95_ns, p99_ns, p999_ns, max_ns, coalesce(run_ns, 0), coalesce(unmeasured, 0),"
	" coalesce(censored + open, 0),"
	" CASE WHEN censored + open THEN max(max_censored_ns, max_open_ns) END "
	"FROM (SELECT 1)"
	" LEFT JOIN t_window_latency ON window_id = ?1 AND path_id = ?2 AND subtree = 1";

struct builder {
	struct exporter *ex;
	int (*write)(const Perfreel__Envelope *envelope, void *context);
	void *context;
	sqlite3_stmt *latency;
	bool built;
	bool said_undated;
	bool said_unknown_duration;
	Perfreel__Event events[LIMIT_COUNTER_EVENTS];
	Perfreel__Event *event_list[LIMIT_COUNTER_EVENTS];
	Perfreel__CounterNote notes[LIMIT_COUNTER_EVENTS];
	Perfreel__CounterNote *note_list[LIMIT_COUNTER_EVENTS];
};

size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	if (field->label == PROTOBUF_C_LABEL_REPEATED)
		return *(const size_t *)MEMBER(message, field->quantifier_offset);
	if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE)
		return *(void *const *)MEMBER(message, field->offset) != NULL;
	return field->label == PROTOBUF_C_LABEL_REQUIRED ||
	       *(const protobuf_c_boolean *)MEMBER(message, field->quantifier_offset);
}

const void *field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	const void *member = MEMBER(message, field->offset);

	return field->label == PROTOBUF_C_LABEL_REPEATED ? *(void *const *)member : member;
}

void field_print_scalar(FILE *out, const ProtobufCFieldDescriptor *field, const void *value)
{
	if (field->type == PROTOBUF_C_TYPE_DOUBLE)
		fputs(export_double(*(const double *)value).s, out);
	else if (field->type == PROTOBUF_C_TYPE_BOOL)
		fputs(*(const protobuf_c_boolean *)value ? "true" : "false", out);
	else
		fprintf(out, "%" PRIu64, *(const uint64_t *)value);
}

/* Marks an optional number as present, and returns where it goes. */
static void *field_set(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	*(protobuf_c_boolean *)MEMBER(message, field->quantifier_offset) = true;
	return MEMBER(message, field->offset);
}

const ProtobufCFieldDescriptor *statistics_field(const char *name, const char *unit, bool gauge)
{
	size_t count;
	const struct generic_event *events = generic_events(&count);

	for (unsigned int i = 0; i < EVENT_FIELDS && !gauge; i++) {
		const ProtobufCFieldDescriptor *field;

		if (strcmp(name, events[i].name))
			continue;
		field = protobuf_c_message_descriptor_get_field(
			&perfreel__perf_statistics__descriptor, FIRST_EVENT_FIELD + i);
		if (strcmp(unit, field->type == PROTOBUF_C_TYPE_DOUBLE ? "ns" : "") == 0)
			return field;
	}
	return NULL;
}

static void add_value(struct builder *builder, Perfreel__PerfStatistics *perf,
		      const struct row_counter *counter)
{
	const ProtobufCFieldDescriptor *field =
		statistics_field(counter->name, counter->unit, counter->gauge);
	Perfreel__Event *event = &builder->events[perf->n_events];

	if (field && field->type == PROTOBUF_C_TYPE_DOUBLE) {
		*(double *)field_set(&perf->base, field) = export_scale(counter->count, 6);
		return;
	}
	if (field) {
		*(uint64_t *)field_set(&perf->base, field) = counter->count;
		return;
	}
	perfreel__event__init(event);
	event->name = counter->name;
	event->value = counter->real;
	event->unit = *counter->unit ? counter->unit : NULL;
	event->has_gauge = event->gauge = counter->gauge;
	if (counter->whole && counter->count > 1ULL << 53)
		SET(event, exact_value, counter->count);
	perf->events[perf->n_events++] = event;
}

static void add_note(struct builder *builder, Perfreel__PerfStatistics *perf,
		     const struct row_counter *counter)
{
	Perfreel__CounterNote *note = &builder->notes[perf->n_counter_notes];

	perfreel__counter_note__init(note);
	note->name = counter->name;
	note->status = (char *)row_status_name(counter);
	if (counter->self_only)
		note->scope = (char *)"self";
	if (counter->origin != ORIGIN_CGROUP)
		note->origin = (char *)row_origin_name(counter);
	if (row_is_scaled(counter)) {
		SET(note, enabled_ns, counter->enabled_ns);
		SET(note, running_ns, counter->running_ns);
	}
	if (counter->status == SAMPLE_PARTIAL && counter->duration_ns)
		SET(note, duration_ns, counter->duration_ns);
	if (counter->status != SAMPLE_OK || note->scope || note->origin || note->has_running_ns)
		perf->counter_notes[perf->n_counter_notes++] = note;
}

static int read_latency(struct builder *builder, const struct row *row,
			Perfreel__SchedLatency *latency)
{
	sqlite3_stmt *stmt = builder->latency;
	int ret;

	row_bind(row, stmt);
	ret = db_step(stmt, builder->ex->err);
	if (ret < 0)
		return ret;
	for (int i = 0; i < sqlite3_column_count(stmt); i++)
		if (!db_is_null(stmt, i))
			*(uint64_t *)field_set(&latency->base,
					       &latency->base.descriptor->fields[i]) =
				export_u64(builder->ex, stmt, i);
	SET(latency, traced_ns, row->traced_ns);
	SET(latency, gap_ns, row->gap_ns);
	latency->has_preemption_only = latency->preemption_only = !row->has_wakeups;
	return 0;
}

/* Both fields are required, so a reader that knows only Mesos's cannot be told in the message. */
static void set_times(struct builder *builder, Perfreel__PerfStatistics *perf,
		      const struct row *row)
{
	perf->timestamp = export_scale(row->start_ns, 9);
	perf->duration = export_scale(row->duration_ns, 9);
	perf->has_incomplete = perf->incomplete = row->window_id && !row->complete;
	perf->has_relative_timestamp = perf->relative_timestamp = !row->dated;
	perf->has_unknown_duration = perf->unknown_duration = row->unknown_duration;
	if (perf->relative_timestamp && !builder->said_undated)
		message("an input has no date, so its timestamps are on its own clock; "
			"perfreel analyze --start gives it one");
	if (perf->unknown_duration && !builder->said_unknown_duration)
		message("an input does not tell how long it counted, so its duration is unknown; "
			"perfreel analyze --duration gives it one");
	builder->said_undated |= perf->relative_timestamp;
	builder->said_unknown_duration |= perf->unknown_duration;
}

static int build(const struct row *row, void *context)
{
	Perfreel__PerfStatistics perf = PERFREEL__PERF_STATISTICS__INIT;
	Perfreel__SchedLatency latency = PERFREEL__SCHED_LATENCY__INIT;
	Perfreel__Envelope envelope = PERFREEL__ENVELOPE__INIT;
	struct builder *builder = context;

	set_times(builder, &perf, row);
	perf.events = builder->event_list;
	perf.counter_notes = builder->note_list;
	for (size_t i = 0; i < row->counter_count; i++) {
		if (row_has_value(&row->counters[i]))
			add_value(builder, &perf, &row->counters[i]);
		add_note(builder, &perf, &row->counters[i]);
	}
	if (row->traced) {
		int ret = read_latency(builder, row, &latency);

		if (ret < 0)
			return ret;
		perf.sched_latency = &latency;
	}
	builder->built = true;
	envelope.host = row->host;
	envelope.cgroup = row->cgroup;
	envelope.perf = &perf;
	return builder->ex->invalid ? 0 : builder->write(&envelope, builder->context);
}

static int count_to_two(const struct row *row, void *context)
{
	int *count = context;

	(void)row;
	return ++*count == 2;
}

static int require_one(struct exporter *ex, enum rows_choice choice)
{
	int count = 0, ret = rows_walk(ex, choice, count_to_two, &count);

	if (ret < 0 || count == 1)
		return ret;
	return error_set(ex->err, -EINVAL, "--bare needs exactly one message, and there %s",
			 count ? "are several; choose one with --cgroup and --last" : "is none");
}

static int tell_what_last_lacks(const struct builder *builder)
{
	int ret = export_exists(builder->ex,
				"SELECT 1 FROM t_window w JOIN t_run r ON r.id = w.run_id"
				" WHERE w.kind = 'interval' AND r.kind = 'reel'");

	if (!builder->built)
		message("--last gives nothing, since no such cgroup is alive at the end");
	else if (ret > 0)
		message("with analyze --interval, latency is apart from the counters' windows, so "
			"--last leaves it out; analyze without that flag");
	return ret < 0 ? ret : 0;
}

int statistics_walk(struct exporter *ex,
		    int (*write)(const Perfreel__Envelope *envelope, void *context), void *context)
{
	enum rows_choice choice = ex->last ? ROWS_LAST : ROWS_SUBTREE;
	struct builder *builder;
	int ret = ex->bare ? require_one(ex, choice) : 0;

	if (ret < 0)
		return ret;
	builder = calloc(1, sizeof(*builder));
	if (!builder)
		return error_nomem(ex->err);
	builder->ex = ex;
	builder->write = write;
	builder->context = context;
	builder->said_undated = builder->said_unknown_duration = ex->quiet;
	ret = db_query(ex->db, &builder->latency, ex->err, latency_sql, "");
	if (ret == 0)
		ret = rows_walk(ex, choice, build, builder);
	if (ret == 0 && ex->last && !ex->quiet)
		ret = tell_what_last_lacks(builder);
	sqlite3_finalize(builder->latency);
	free(builder);
	return ret;
}
