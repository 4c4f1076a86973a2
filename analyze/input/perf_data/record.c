// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_data/record.h"

#include <linux/perf_event.h>

/* Spelled out, since a build may have older headers than the file's kernel. */
#define SAMPLE_AUX (1 << 20)
#define SAMPLE_CGROUP (1 << 21)
#define SAMPLE_PAGE_SIZES (1 << 22 | 1 << 23)
#define SAMPLE_KNOWN ((1 << 25) - 1)
#define FORMAT_LOST (1 << 4)

int perf_record_take(const struct perf_file *perf, struct cursor *data, struct perf_record *record)
{
	struct cursor header = *data;
	size_t size;

	record->type = (uint32_t)perf_uint(perf, &header, 4);
	record->misc = (uint16_t)perf_uint(perf, &header, 2);
	size = (size_t)perf_uint(perf, &header, 2);
	if (header.failed)
		return 0;
	if (size < PERF_HEADER_BYTES || !record->type || record->type > UINT8_MAX)
		return -EBADMSG;
	if (size > cursor_left(data))
		return 0;
	record->body = cursor_over(header.at, size - PERF_HEADER_BYTES);
	data->at += size;
	return 1;
}

/* The bytes taken by those of @fields that are present, each of them a word. */
static uint64_t words(uint64_t present, uint64_t fields)
{
	uint64_t size = 0;

	for (fields &= present; fields; fields &= fields - 1)
		size += sizeof(uint64_t);
	return size;
}

static const struct perf_attr *attr_of(const struct perf_file *perf, struct cursor id)
{
	const struct intmap_entry *entry = intmap_find(&perf->attr_of_id, perf_uint(perf, &id, 8));

	return entry && !id.failed ? &perf->attrs[entry->value] : NULL;
}

/* perf keeps the id in one place for all events, or leaves it out if they are laid out alike. */
static const struct perf_attr *attr_of_sample(const struct perf_file *perf, struct cursor body)
{
	uint64_t type = perf->attrs[0].sample_type;

	if (perf->attr_count == 1 || !perf->attr_of_id.count ||
	    !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return perf->attrs;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		cursor_take(&body, words(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						       PERF_SAMPLE_ADDR));
	return attr_of(perf, body);
}

static void skip_array(const struct perf_file *perf, struct cursor *body, uint64_t element_size)
{
	cursor_take(body, min_u64(perf_uint(perf, body, 8), UINT16_MAX) * element_size);
}

static void skip_counts(const struct perf_file *perf, struct cursor *body, uint64_t format)
{
	uint64_t value_size = sizeof(uint64_t) + words(format, PERF_FORMAT_ID | FORMAT_LOST);

	if (format & PERF_FORMAT_GROUP)
		skip_array(perf, body, value_size);
	else
		cursor_take(body, value_size);
	cursor_take(body,
		    words(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

/* Many fields of varying size come before the cgroup, so it is found from the end. */
static uint64_t find_cgroup(const struct perf_file *perf, struct cursor rest, uint64_t type)
{
	uint64_t from_end = words(type, SAMPLE_CGROUP | SAMPLE_PAGE_SIZES);

	if (!(type & SAMPLE_CGROUP) || (type & (SAMPLE_AUX | ~(uint64_t)SAMPLE_KNOWN)) ||
	    cursor_left(&rest) < from_end)
		return 0;
	return load_uint(rest.end - from_end, 8, perf->big_endian);
}

bool perf_sample_parse(const struct perf_file *perf, struct cursor body, struct perf_sample *sample)
{
	uint64_t type;

	*sample = (struct perf_sample){ .attr = attr_of_sample(perf, body), .period = 1 };
	if (!sample->attr || !sample->attr->is_tracepoint)
		return sample->attr != NULL;
	type = sample->attr->sample_type;
	cursor_take(&body, words(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	if (type & PERF_SAMPLE_TID) {
		sample->pid = (uint32_t)perf_uint(perf, &body, 4);
		sample->tid = (uint32_t)perf_uint(perf, &body, 4);
	}
	if (type & PERF_SAMPLE_TIME)
		sample->time_ns = perf_uint(perf, &body, 8);
	cursor_take(&body, words(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (uint32_t)perf_uint(perf, &body, 4);
		cursor_take(&body, 4);
	}
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = perf_uint(perf, &body, 8);
	if (type & PERF_SAMPLE_READ)
		skip_counts(perf, &body, sample->attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		skip_array(perf, &body, sizeof(uint64_t));
	if (type & PERF_SAMPLE_RAW) {
		uint64_t size = perf_uint(perf, &body, 4);
		const void *raw = cursor_take(&body, size);

		sample->raw = cursor_over(raw, raw ? (size_t)size : 0);
	}
	sample->cgroup_id = find_cgroup(perf, body, type);
	return !body.failed;
}

bool perf_sample_parse_trailer(const struct perf_file *perf, struct cursor body,
			       struct perf_sample *sample)
{
	const struct perf_attr *attr = perf->attrs;
	uint64_t size;

	if ((attr->sample_type & PERF_SAMPLE_IDENTIFIER) && cursor_left(&body) >= 8)
		attr = attr_of(perf, cursor_over(body.end - 8, 8));
	if (!attr || !attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME) ||
	    !(attr->sample_type & PERF_SAMPLE_CPU))
		return false;
	size = words(attr->sample_type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
						PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	if (cursor_left(&body) < size)
		return false;
	body.at = body.end - size;
	sample->time_ns = perf_uint(perf, &body, 8);
	cursor_take(&body, words(attr->sample_type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	sample->cpu = (uint32_t)perf_uint(perf, &body, 4);
	return true;
}
