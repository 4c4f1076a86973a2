// SPDX-License-Identifier: Apache-2.0
#include "format/codec/layout.h"

#include <stdio.h>
#include <string.h>

#include "format/kernel/event_format.h"

/* The offset of a field of that name and size, or 0. */
static unsigned long find(const struct event_fields *fields, const char *prefix, const char *name,
			  unsigned long size)
{
	char whole[EVENT_FIELD_NAME_BYTES];
	const struct event_field *field;

	snprintf(whole, sizeof(whole), "%s%s", prefix, name);
	field = event_fields_find(fields, whole);
	return field && field->size == size ? field->offset : 0;
}

static unsigned long find_task(const struct event_fields *fields, const char *prefix)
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
static void claim_nameless_task(struct layout *layout, const struct event_fields *fields)
{
	unsigned long comm_at = find(fields, "", "comm", 4), at = find(fields, "", "pid", 4);

	if (!comm_at || comm_at > at || find(fields, "", "prio", 4) != at + 4)
		return;
	layout->slots.task_at[0] = claim(layout, at, TRACE_TASK_BYTES - TRACE_TASK_PID_AT);
	layout->slots.nameless = layout->slots.task_at[0];
	layout->comm_at = (uint8_t)comm_at;
}

static void find_kept_words(struct layout *layout)
{
	static const uint8_t nothing[4];

	for (size_t at = 0; at < LAYOUT_BYTES; at += sizeof(nothing)) {
		if (!memcmp(layout->keep + at, nothing, sizeof(nothing)))
			continue;
		if (layout->word_count == LAYOUT_WORDS || at + sizeof(nothing) > layout->min_size) {
			layout->word_count = 0;
			return;
		}
		memcpy(&layout->word_keep[layout->word_count], layout->keep + at, sizeof(nothing));
		layout->word_at[layout->word_count++] = (uint8_t)at;
	}
}

static void claim_slots(struct layout *layout, const struct event_fields *fields)
{
	static const char *const pids[] = { "common_pid", "waker", "tgid", "parent_pid" };
	static const char *const targets[] = { "target_cpu", "dest_cpu", "cpu" };
	struct trace_slots *slots = &layout->slots;

	for (size_t i = 0; i < ARRAY_SIZE(pids) && !slots->pid_at; i++)
		slots->pid_at = claim(layout, find(fields, "", pids[i], 4), 4);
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
	struct event_fields fields;
	unsigned long end = 0;
	uint16_t type;

	if (!event_format_id(format, &type))
		return error_set(err, -EBADMSG, "the format of a tracepoint has no valid ID");
	*layout = (struct layout){ .type = type };
	/* What no field covers is thrown away, so all must be understood. */
	if (!event_fields_parse(&fields, format)) {
		memset(layout->keep, 0xff, sizeof(layout->keep));
		return 0;
	}

	memset(layout->keep, 0xff, sizeof(layout->type));
	for (size_t i = 0; i < fields.count; i++) {
		const struct event_field *field = &fields.list[i];
		size_t from = min_u64(field->offset, LAYOUT_BYTES);

		memset(layout->keep + from, 0xff, min_u64(field->size, LAYOUT_BYTES - from));
		end = max_u64(end, field->offset + field->size);
	}
	if (fields.open_ended && end < LAYOUT_BYTES)
		memset(layout->keep + end, 0xff, LAYOUT_BYTES - end);
	claim_slots(layout, &fields);
	find_kept_words(layout);
	return 0;
}
