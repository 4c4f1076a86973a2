// SPDX-License-Identifier: Apache-2.0
#include "format/record.h"

#include <stdlib.h>

#include "format/base/limits.h"

#define READING_MIN_BYTES 4

/* Differences wrap, so that any two values have one. */
static void put_difference(struct buf *out, uint64_t value, uint64_t base)
{
	buf_put_varint(out, zigzag_encode((int64_t)(value - base)));
}

static uint64_t take_difference(struct cursor *in, uint64_t base)
{
	return base + (uint64_t)zigzag_decode(cursor_varint(in));
}

static void put_tids(struct buf *out, const struct record_members *members)
{
	buf_put_varint(out, members->count);
	for (uint32_t i = 0; i < members->count; i++)
		buf_put_varint(out, members->tids[i] - (i ? members->tids[i - 1] : 0));
}

static void put_readings(struct buf *out, const struct record_counts *counts)
{
	buf_put_varint(out, counts->count);
	for (uint32_t i = 0; i < counts->count; i++) {
		const struct reading *reading = &counts->readings[i];

		put_difference(out, reading->cpu, i ? reading[-1].cpu : 0);
		buf_put_varint(out, reading->value);
		buf_put_varint(out, reading->enabled_ns);
		put_difference(out, reading->running_ns, reading->enabled_ns);
	}
}

static void put_field(struct buf *out, const struct record *record,
		      const struct record_field *field)
{
	uint64_t number = record_number(record, field);

	if (field->kind == FIELD_TEXT)
		buf_put(out, record_text(record, field), number + 1);
	else if (field->kind == FIELD_TIME)
		put_difference(out, number, record->time_ns);
	else if (field->kind == FIELD_TIDS)
		put_tids(out, &record->members);
	else if (field->kind == FIELD_READINGS)
		put_readings(out, &record->counts);
	else if (field->kind != FIELD_OPTIONAL || number)
		buf_put_varint(out, number);
}

/* Moves the body that was built after room for the longest length up behind the real one. */
static void close_body(struct buf *out, size_t length_at)
{
	size_t body_at = length_at + VARINT_MAX_BYTES, size = out->size - body_at;

	out->size = length_at;
	buf_put_varint(out, size);
	memmove(out->data + out->size, out->data + body_at, size);
	out->size += size;
}

int record_encode(struct record_encoder *encoder, const struct record *record)
{
	static const uint8_t room[VARINT_MAX_BYTES];
	const struct record_layout *layout = record_layout(record->type);
	struct buf *out = &encoder->payload;
	size_t start = out->size, length_at;

	buf_put_varint(out, record->type);
	put_difference(out, record->time_ns, encoder->previous_ns);
	length_at = out->size;
	buf_put(out, room, sizeof(room));
	for (size_t i = 0; layout && i < layout->count; i++)
		put_field(out, record, &layout->fields[i]);
	if (out->failed) {
		out->size = start;
		out->failed = false;
		return -ENOMEM;
	}
	close_body(out, length_at);
	if (!encoder->items++)
		encoder->first_ns = record->time_ns;
	encoder->first_ns = min_u64(encoder->first_ns, record->time_ns);
	encoder->last_ns = max_u64(encoder->last_ns, record->time_ns);
	encoder->previous_ns = record->time_ns;
	return 0;
}

void record_encoder_clear(struct record_encoder *encoder)
{
	buf_clear(&encoder->payload);
	*encoder = (struct record_encoder){ .payload = encoder->payload };
}

void record_encoder_done(struct record_encoder *encoder)
{
	buf_done(&encoder->payload);
	*encoder = (struct record_encoder){ 0 };
}

/* A heap block of a record_list's: its copy of the payload, or one record's tids or readings. */
struct block {
	struct block *next;
	uint64_t data[];
};

static void *list_allocate(struct record_list *list, size_t size)
{
	struct block *block = malloc(sizeof(*block) + size);

	if (!block)
		return NULL;
	block->next = list->storage;
	list->storage = block;
	return block->data;
}

void record_list_done(struct record_list *list)
{
	for (struct block *block = list->storage, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	free(list->records);
	*list = (struct record_list){ 0 };
}

static uint32_t take_u32(struct cursor *in, uint64_t value)
{
	if (value > UINT32_MAX)
		cursor_fail(in);
	return (uint32_t)value;
}

/* The length of a list, if there are bytes enough for it. */
static uint32_t take_count(struct cursor *in, size_t min_item_bytes)
{
	uint64_t count = cursor_varint(in);

	if (count <= min_u64(cursor_left(in) / min_item_bytes, LIMIT_LIVE_THREADS))
		return (uint32_t)count;
	cursor_fail(in);
	return 0;
}

static int take_tids(struct record_list *list, struct cursor *in, struct record_members *members)
{
	uint32_t count = take_count(in, 1);
	uint32_t *tids = list_allocate(list, count * sizeof(*tids));

	if (!tids)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		tids[i] = take_u32(in, cursor_varint(in) + (i ? tids[i - 1] : 0));
	members->count = count;
	members->tids = tids;
	return 0;
}

static int take_readings(struct record_list *list, struct cursor *in, struct record_counts *counts)
{
	uint32_t count = take_count(in, READING_MIN_BYTES);
	struct reading *readings = list_allocate(list, count * sizeof(*readings));

	if (!readings)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		readings[i].cpu = take_u32(in, take_difference(in, i ? readings[i - 1].cpu : 0));
		readings[i].value = cursor_varint(in);
		readings[i].enabled_ns = cursor_varint(in);
		readings[i].running_ns = take_difference(in, readings[i].enabled_ns);
	}
	counts->count = count;
	counts->readings = readings;
	return 0;
}

static int take_field(struct record_list *list, struct cursor *in, struct record *record,
		      const struct record_field *field)
{
	void *at = (char *)record + field->offset;

	switch (field->kind) {
	case FIELD_BOOL:
		*(bool *)at = cursor_varint(in) != 0;
		break;
	case FIELD_U32:
		*(uint32_t *)at = take_u32(in, cursor_varint(in));
		break;
	case FIELD_U64:
		*(uint64_t *)at = cursor_varint(in);
		break;
	case FIELD_OPTIONAL:
		*(uint64_t *)at = cursor_left(in) ? cursor_varint(in) : 0;
		break;
	case FIELD_TIME:
		*(uint64_t *)at = take_difference(in, record->time_ns);
		break;
	case FIELD_TEXT:
		*(const char **)at =
			cursor_take(in, strnlen((const char *)in->at, cursor_left(in)) + 1);
		break;
	case FIELD_TIDS:
		return take_tids(list, in, &record->members);
	case FIELD_READINGS:
		return take_readings(list, in, &record->counts);
	}
	return 0;
}

static int take_body(struct record_list *list, struct cursor body, struct record *record,
		     struct error *err)
{
	const struct record_layout *layout = record_layout(record->type);
	const char *bad = NULL;

	for (size_t i = 0; i < layout->count && !bad; i++) {
		if (take_field(list, &body, record, &layout->fields[i]) < 0)
			return error_nomem(err);
		if (body.failed)
			bad = layout->fields[i].name;
	}
	if (!bad)
		bad = record_bad_field(record);
	if (bad)
		return error_set(err, -EBADMSG, "in a %s record, %s is missing or out of range",
				 layout->name, bad);
	return 0;
}

static int take_records(struct record_list *list, struct cursor in, uint64_t types,
			struct error *err)
{
	uint64_t time_ns = 0;
	size_t capacity = 0;
	int ret = 0;

	while (ret == 0 && cursor_left(&in)) {
		uint64_t type = cursor_varint(&in), size;
		struct record *record;
		const void *body;

		time_ns = take_difference(&in, time_ns);
		size = cursor_varint(&in);
		body = cursor_take(&in, size);
		if (in.failed)
			return error_set(err, -EBADMSG, "a record runs past the end of its chunk");
		if (type >= 64 || !(types >> type & 1) || !record_layout(type))
			continue;
		if (list->count == RECORD_MAX_PER_CHUNK)
			return error_set(err, -EBADMSG, "a chunk holds more than %d records",
					 RECORD_MAX_PER_CHUNK);
		if (array_reserve(&list->records, &capacity, list->count + 1) < 0)
			return error_nomem(err);
		record = &list->records[list->count++];
		record->type = (enum record_type)type;
		record->time_ns = time_ns;
		ret = take_body(list, cursor_over(body, size), record, err);
	}
	return ret;
}

int record_list_decode_types(struct record_list *list, const void *payload, size_t size,
			     uint64_t types, struct error *err)
{
	void *copy;
	int ret;

	record_list_done(list);
	if (!size)
		return 0;
	copy = list_allocate(list, size);
	if (!copy)
		return error_nomem(err);
	ret = take_records(list, cursor_over(memcpy(copy, payload, size), size), types, err);
	if (ret < 0)
		record_list_done(list);
	return ret;
}

int record_list_decode(struct record_list *list, const void *payload, size_t size,
		       struct error *err)
{
	return record_list_decode_types(list, payload, size, UINT64_MAX, err);
}
