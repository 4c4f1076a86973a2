// SPDX-License-Identifier: Apache-2.0
#include "format/codec/layout.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FIELDS 64

struct field {
	char name[32];
	unsigned long offset;
	unsigned long size;
};

struct fields {
	struct field list[MAX_FIELDS];
	size_t count;
	bool open_ended; /* there is data after the last field */
};

/* The number after @label, up to TRACE_MAX_RECORD_BYTES. */
static bool number_after(const char *line, const char *label, unsigned long *out)
{
	const char *at = strstr(line, label);
	char *end;

	if (!at)
		return false;
	at += strlen(label);
	*out = strtoul(at, &end, 10);
	return end != at && *out <= TRACE_MAX_RECORD_BYTES;
}

/* From a line such as "field:char comm[16]; offset:8; size:16;". */
static bool parse_field(const char *line, struct field *field)
{
	const char *end = strchr(line, ';');
	const char *name;

	if (!end || !number_after(end, "offset:", &field->offset) ||
	    !number_after(end, "size:", &field->size))
		return false;
	if (end[-1] == ']')
		while (end > line && *end != '[')
			end--;
	for (name = end; name > line && (isalnum((unsigned char)name[-1]) || name[-1] == '_');)
		name--;
	memset(field->name, 0, sizeof(field->name));
	memcpy(field->name, name, min_u64((size_t)(end - name), sizeof(field->name) - 1));
	return true;
}

/* Returns false unless every field is understood, since the rest of a record is thrown away. */
static bool parse_fields(const char *format, struct fields *fields)
{
	const char *stop = strstr(format, "\nprint fmt:");

	for (const char *at = format; (at = strstr(at, "field")) && (!stop || at < stop);) {
		struct field *field = &fields->list[fields->count];
		size_t length = strcspn(at, "\n");
		char line[256];

		if (length >= sizeof(line) || fields->count == MAX_FIELDS)
			return false;
		memcpy(line, at, length);
		line[length] = '\0';
		if (!parse_field(line, field))
			return false;
		if (!field->size || strstr(line, "__data_loc") || strstr(line, "__rel_loc"))
			fields->open_ended = true;
		fields->count++;
		at += length;
	}
	return fields->count > 0;
}

/* The offset of a field of that name and size, or 0. */
static unsigned long find(const struct fields *fields, const char *prefix, const char *name,
			  unsigned long size)
{
	size_t length = strlen(prefix);

	for (size_t i = 0; i < fields->count; i++) {
		const struct field *field = &fields->list[i];

		if (!strncmp(field->name, prefix, length) && !strcmp(field->name + length, name))
			return field->size == size ? field->offset : 0;
	}
	return 0;
}

static unsigned long find_task(const struct fields *fields, const char *prefix)
{
	unsigned long at = find(fields, prefix, "comm", TRACE_TASK_PID_AT);

	if (find(fields, prefix, "pid", 4) != at + TRACE_TASK_PID_AT ||
	    find(fields, prefix, "prio", 4) != at + TRACE_TASK_PID_AT + 4)
		return 0;
	return at;
}

/* Makes a slot of bytes that fields cover and no other slot has. Returns its offset, or 0. */
static uint8_t claim(struct layout *layout, unsigned long at, size_t size)
{
	if (at < sizeof(layout->type) || at + size > LAYOUT_BYTES ||
	    memchr(layout->keep + at, 0, size))
		return 0;
	memset(layout->keep + at, 0, size);
	layout->min_size = max_u64(layout->min_size, at + size);
	return (uint8_t)at;
}

/* From Linux 6.16 a migration's comm is a __data_loc string. */
static void claim_nameless_task(struct layout *layout, const struct fields *fields)
{
	unsigned long comm_at = find(fields, "", "comm", 4), at = find(fields, "", "pid", 4);

	if (!comm_at || comm_at > at || find(fields, "", "prio", 4) != at + 4)
		return;
	layout->slots.task_at[0] = claim(layout, at, TRACE_TASK_BYTES - TRACE_TASK_PID_AT);
	layout->slots.nameless = layout->slots.task_at[0];
	layout->comm_at = (uint8_t)comm_at;
}

static void find_key(struct layout *layout)
{
	static const uint8_t nothing[4];

	for (size_t at = 0; at < LAYOUT_BYTES; at += sizeof(nothing)) {
		if (!memcmp(layout->keep + at, nothing, sizeof(nothing)))
			continue;
		if (layout->key_count == LAYOUT_KEY_WORDS ||
		    at + sizeof(nothing) > layout->min_size) {
			layout->key_count = 0;
			return;
		}
		memcpy(&layout->key_keep[layout->key_count], layout->keep + at, sizeof(nothing));
		layout->key_at[layout->key_count++] = (uint8_t)at;
	}
}

static void claim_slots(struct layout *layout, const struct fields *fields)
{
	static const char *const targets[] = { "target_cpu", "dest_cpu", "cpu" };
	struct trace_slots *slots = &layout->slots;

	slots->pid_at = claim(layout, find(fields, "", "common_pid", 4), 4);
	slots->task_at[0] = claim(layout, find_task(fields, "prev_"), TRACE_TASK_BYTES);
	if (slots->task_at[0]) {
		slots->task_at[1] = claim(layout, find_task(fields, "next_"), TRACE_TASK_BYTES);
		return;
	}
	slots->task_at[0] = claim(layout, find_task(fields, ""), TRACE_TASK_BYTES);
	if (!slots->task_at[0])
		claim_nameless_task(layout, fields);
	for (size_t i = 0; i < ARRAY_SIZE(targets) && slots->task_at[0] && !slots->target_at; i++)
		slots->target_at = claim(layout, find(fields, "", targets[i], 4), 4);
}

int layout_parse(struct layout *layout, const char *format, struct error *err)
{
	struct fields fields = { 0 };
	unsigned long type, end = 0;

	if (!number_after(format, "\nID:", &type))
		return error_set(err, -EBADMSG, "the format of a tracepoint has no valid ID");
	*layout = (struct layout){ .type = (uint16_t)type };
	if (!parse_fields(format, &fields)) {
		memset(layout->keep, 0xff, sizeof(layout->keep));
		return 0;
	}

	memset(layout->keep, 0xff, sizeof(layout->type));
	for (size_t i = 0; i < fields.count; i++) {
		const struct field *field = &fields.list[i];
		size_t from = min_u64(field->offset, LAYOUT_BYTES);

		memset(layout->keep + from, 0xff, min_u64(field->size, LAYOUT_BYTES - from));
		end = max_u64(end, field->offset + field->size);
	}
	if (fields.open_ended && end < LAYOUT_BYTES)
		memset(layout->keep + end, 0xff, LAYOUT_BYTES - end);
	claim_slots(layout, &fields);
	find_key(layout);
	return 0;
}
