// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_data/header.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/input/perf_data/record.h"
#include "format/base/limits.h"

#define MAGIC_BYTES 8
#define PIPE_HEADER_BYTES 16
#define FILE_HEADER_BYTES 104
#define SECTION_BYTES 16 /* an offset and a size */
#define MAX_SECTION_BYTES ((size_t)32 << 20)
#define MAX_IDS (1 << 22)
#define ATTR_FLAG_FREQ 10
#define ATTR_FLAG_ENABLE_ON_EXEC 12
#define ATTR_FLAG_SAMPLE_ID_ALL 18
#define ATTR_FLAG_WRITE_BACKWARD 27

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURES_USED,
};

bool perf_file_recognizes(struct cursor head)
{
	const void *magic = cursor_take(&head, MAGIC_BYTES);

	return magic && (memcmp(magic, "PERFILE2", MAGIC_BYTES) == 0 ||
			 memcmp(magic, "2ELIFREP", MAGIC_BYTES) == 0 ||
			 memcmp(magic, "PERFFILE", MAGIC_BYTES) == 0);
}

void perf_file_done(struct perf_file *perf)
{
	free(perf->attrs);
	intmap_done(&perf->attr_of_id);
	buf_done(&perf->formats);
}

static int bad_header(const struct perf_file *perf, const char *cause, struct error *err)
{
	return error_set(err, -EBADMSG, "%s: the perf.data header is damaged: %s",
			 perf->foreign->input.info.path, cause);
}

/* Shows a part of the file, or as much of it as is there. */
static int view(struct perf_file *perf, uint64_t offset, uint64_t size, struct cursor *out,
		struct error *err)
{
	struct infile *file = perf->foreign->file;
	int ret = offset == infile_offset(file) ? 0 : infile_seek(file, offset, err);

	size = min_u64(size, MAX_SECTION_BYTES);
	if (ret >= 0)
		ret = infile_peek(file, (size_t)size, out, err);
	if (ret < 0)
		return ret;
	out->end = out->at + min_u64(cursor_left(out), size);
	return 0;
}

/* The flags are C bit-fields, which a big-endian compiler fills from the top of each byte. */
static bool attr_flag(const struct perf_file *perf, const uint8_t *flags, unsigned int bit)
{
	return flags[bit / 8] >> (perf->big_endian ? 7 - bit % 8 : bit % 8) & 1;
}

/* Every version of the structure starts alike, and only that start is needed. */
static int add_attr(struct perf_file *perf, struct cursor data, struct error *err)
{
	struct perf_attr attr = { .is_tracepoint =
					  perf_uint(perf, &data, 4) == PERF_TYPE_TRACEPOINT };
	const uint8_t *flags;

	cursor_take(&data, 4);
	attr.config = perf_uint(perf, &data, 8);
	attr.period = perf_uint(perf, &data, 8);
	attr.sample_type = perf_uint(perf, &data, 8);
	attr.read_format = perf_uint(perf, &data, 8);
	flags = cursor_take(&data, 8);
	if (!flags)
		return bad_header(perf, "an event's description is cut short", err);
	if (perf->attr_count == LIMIT_COUNTER_EVENTS)
		return bad_header(perf, "it lists more than 4096 events", err);
	attr.has_frequency = attr_flag(perf, flags, ATTR_FLAG_FREQ);
	attr.follows_command = attr_flag(perf, flags, ATTR_FLAG_ENABLE_ON_EXEC);
	attr.overwrites = attr_flag(perf, flags, ATTR_FLAG_WRITE_BACKWARD);
	attr.sample_id_all = attr_flag(perf, flags, ATTR_FLAG_SAMPLE_ID_ALL);
	if (array_reserve(&perf->attrs, &perf->attr_capacity, perf->attr_count + 1) < 0)
		return error_nomem(err);
	perf->attrs[perf->attr_count++] = attr;
	return 0;
}

static int add_ids(struct perf_file *perf, size_t index, struct cursor ids, size_t *budget,
		   struct error *err)
{
	while (cursor_left(&ids) >= sizeof(uint64_t)) {
		uint64_t id = perf_uint(perf, &ids, 8);
		struct intmap_entry *entry;

		if (id == UINT64_MAX || !(*budget)--)
			return bad_header(perf, "its event ids are impossible", err);
		entry = intmap_obtain(&perf->attr_of_id, id);
		if (!entry)
			return error_nomem(err);
		entry->value = index;
		perf->attrs[index].ids++;
	}
	return 0;
}

static const char *take_string(struct cursor *data)
{
	const char *text =
		cursor_take(data, strnlen((const char *)data->at, cursor_left(data)) + 1);

	return text ? text : "";
}

/* Reads @count texts that each follow their size, and keeps them if @keep. */
static void take_formats(struct perf_file *perf, struct cursor *data, uint64_t count, bool keep)
{
	while (count-- && !data->failed) {
		uint64_t size = perf_uint(perf, data, 8);
		const char *text = cursor_take(data, size);

		if (text && keep) {
			buf_put(&perf->formats, text, strnlen(text, (size_t)size));
			buf_put_u8(&perf->formats, 0);
		}
	}
}

/* The layout is trace.dat's, of which only the sched formats matter here. */
static int read_tracing_data(struct perf_file *perf, struct cursor data, struct error *err)
{
	if (strncmp(take_string(&data), "\x17\x08\x44tracing", 10) != 0)
		return 0;
	cursor_take(&data, 6); /* byte order, size of a long, size of a page */
	for (int header = 0; header < 2; header++) {
		take_string(&data);
		take_formats(perf, &data, 1, false);
	}
	take_formats(perf, &data, perf_uint(perf, &data, 4), false);
	buf_clear(&perf->formats);
	for (uint64_t systems = perf_uint(perf, &data, 4); systems && !data.failed; systems--) {
		bool is_sched = strcmp(take_string(&data), "sched") == 0;

		take_formats(perf, &data, perf_uint(perf, &data, 4), is_sched);
	}
	perf->has_tracing_data = !data.failed;
	return perf->formats.failed ? error_nomem(err) : 0;
}

static void read_name(struct cursor data, char *out)
{
	cursor_take(&data, 4);
	snprintf(out, FOREIGN_NAME_BYTES, "%s", take_string(&data));
}

/* perf record -k writes one reading of both clocks. */
static void read_clock(struct perf_file *perf, struct cursor data)
{
	uint64_t wall_ns, time_ns;

	cursor_take(&data, 8); /* version and clock id */
	wall_ns = perf_uint(perf, &data, 8);
	time_ns = perf_uint(perf, &data, 8);
	perf->has_wall_offset = !data.failed && wall_ns < LIMIT_TIME_NS && time_ns < LIMIT_TIME_NS;
	if (perf->has_wall_offset)
		perf->wall_offset_ns = (int64_t)wall_ns - (int64_t)time_ns;
}

static int read_feature(struct perf_file *perf, uint64_t feature, struct cursor data,
			struct error *err)
{
	if (feature == FEATURE_TRACING_DATA)
		return read_tracing_data(perf, data, err);
	if (feature == FEATURE_HOSTNAME)
		read_name(data, perf->foreign->host);
	else if (feature == FEATURE_OSRELEASE)
		read_name(data, perf->foreign->kernel);
	else if (feature == FEATURE_CLOCK_DATA)
		read_clock(perf, data);
	else if (feature == FEATURE_DIR_FORMAT)
		return error_set(err, -ENOTSUP,
				 "%s is a part of what perf record --threads wrote; make text of "
				 "its folder with: perf script --ns --show-lost-events -i FOLDER",
				 perf->foreign->input.info.path);
	return 0;
}

/* A table after the records has a section for each bit of @features. */
static int read_features(struct perf_file *perf, uint32_t features, struct error *err)
{
	static const uint32_t wanted = 1 << FEATURE_TRACING_DATA | 1 << FEATURE_HOSTNAME |
				       1 << FEATURE_OSRELEASE | 1 << FEATURE_DIR_FORMAT |
				       1 << FEATURE_CLOCK_DATA;
	uint8_t copy[FEATURES_USED * SECTION_BYTES];
	struct cursor table, data;
	int ret = view(perf, perf->data_end, sizeof(copy), &table, err);

	if (ret < 0)
		return ret;
	table = cursor_over(memcpy(copy, table.at, cursor_left(&table)), cursor_left(&table));
	for (unsigned int feature = 0; ret == 0 && feature < FEATURES_USED; feature++) {
		uint64_t offset, size;

		if (!(features >> feature & 1))
			continue;
		offset = perf_uint(perf, &table, 8);
		size = perf_uint(perf, &table, 8);
		if (table.failed || !(wanted >> feature & 1))
			continue;
		ret = view(perf, offset, size, &data, err);
		if (ret == 0)
			ret = read_feature(perf, feature, data, err);
	}
	return ret;
}

/* Each entry is an attr, and then the section of its ids. */
static int read_attrs(struct perf_file *perf, uint64_t offset, uint64_t size, uint64_t entry_size,
		      struct error *err)
{
	size_t budget = MAX_IDS;
	struct buf copy = { 0 };
	struct cursor table;
	int ret;

	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_BYTES || !size || size % entry_size)
		return bad_header(perf, "its table of events has an impossible size", err);
	ret = view(perf, offset, size, &table, err);
	if (ret < 0)
		return ret;
	if (cursor_left(&table) < size)
		return bad_header(perf, "the file ends within its table of events", err);
	buf_put(&copy, table.at, (size_t)size);
	ret = copy.failed ? error_nomem(err) : 0;
	for (size_t at = 0; ret == 0 && at < size; at += (size_t)entry_size) {
		struct cursor entry = cursor_over(copy.data + at, (size_t)entry_size), ids;
		uint64_t ids_offset;

		ret = add_attr(perf, entry, err);
		cursor_take(&entry, entry_size - SECTION_BYTES);
		ids_offset = perf_uint(perf, &entry, 8);
		if (ret == 0)
			ret = view(perf, ids_offset, perf_uint(perf, &entry, 8), &ids, err);
		if (ret == 0)
			ret = add_ids(perf, perf->attr_count - 1, ids, &budget, err);
	}
	buf_done(&copy);
	return ret;
}

/* The bitmap is an array of longs, whose size the file does not tell. */
static uint32_t take_feature_bits(const struct perf_file *perf, struct cursor *header)
{
	uint32_t first = (uint32_t)perf_uint(perf, header, 4);
	uint32_t second = (uint32_t)perf_uint(perf, header, 4);
	uint32_t telling = 1 << FEATURE_HOSTNAME;

	if (!perf->big_endian)
		return first;
	return !first || ((second & telling) && !(first & telling)) ? second : first;
}

static int open_file(struct perf_file *perf, uint64_t header_size, struct error *err)
{
	uint64_t entry_size, attrs_offset, attrs_size, data_size;
	struct cursor header;
	uint32_t features;
	int ret = view(perf, 0, min_u64(header_size, FILE_HEADER_BYTES), &header, err);

	if (ret < 0)
		return ret;
	cursor_take(&header, PIPE_HEADER_BYTES);
	entry_size = perf_uint(perf, &header, 8);
	attrs_offset = perf_uint(perf, &header, 8);
	attrs_size = perf_uint(perf, &header, 8);
	perf->data_start = perf_uint(perf, &header, 8);
	data_size = perf_uint(perf, &header, 8);
	if (header.failed || data_size > INT64_MAX || perf->data_start > INT64_MAX)
		return bad_header(perf, "it is cut short, or its offsets are impossible", err);
	cursor_take(&header, SECTION_BYTES); /* event names, long unused */
	features = take_feature_bits(perf, &header);
	perf->unfinished = !data_size;
	perf->data_end = data_size ? perf->data_start + data_size : UINT64_MAX;
	ret = read_attrs(perf, attrs_offset, attrs_size, entry_size, err);
	return ret < 0 || perf->unfinished ? ret : read_features(perf, features, err);
}

static int read_header_record(struct perf_file *perf, const struct perf_record *record,
			      size_t *budget, struct error *err)
{
	struct infile *file = perf->foreign->file;
	uint64_t offset = infile_offset(file), size;
	struct cursor body = record->body;
	int ret;

	switch (record->type) {
	case PERF_HEADER_ATTR:
		ret = add_attr(perf, body, err);
		cursor_take(&body, 4);
		size = max_u64(perf_uint(perf, &body, 4), PERF_ATTR_SIZE_VER0);
		cursor_take(&body, size - 8);
		return ret < 0 ? ret : add_ids(perf, perf->attr_count - 1, body, budget, err);
	case PERF_HEADER_FEATURE:
		size = perf_uint(perf, &body, 8);
		return read_feature(perf, size, body, err);
	case PERF_TRACING_DATA: /* the data follows the record */
		size = perf_uint(perf, &body, 4);
		ret = view(perf, offset, size, &body, err);
		if (ret == 0)
			ret = read_tracing_data(perf, body, err);
		return ret < 0 ? ret : infile_seek(file, offset + size, err);
	default:
		return 0;
	}
}

/* In a pipe, the header is a series of records before the first that holds events. */
static int open_pipe(struct perf_file *perf, struct error *err)
{
	struct infile *file = perf->foreign->file;
	int ret = infile_seek(file, PIPE_HEADER_BYTES, err);
	size_t budget = MAX_IDS;

	perf->piped = true;
	perf->data_end = UINT64_MAX;
	while (ret == 0) {
		struct perf_record record;
		struct cursor data;

		perf->data_start = infile_offset(file);
		ret = infile_peek(file, UINT16_MAX, &data, err);
		if (ret < 0 || perf_record_take(perf, &data, &record) <= 0 ||
		    record.type < PERF_HEADER_ATTR || record.type == PERF_AUXTRACE ||
		    record.type == PERF_COMPRESSED || record.type == PERF_COMPRESSED2)
			break;
		infile_consume(file, PERF_HEADER_BYTES + cursor_left(&record.body));
		ret = read_header_record(perf, &record, &budget, err);
	}
	return ret < 0 || perf->attr_count ? ret : bad_header(perf, "it lists no events", err);
}

int perf_file_open(struct perf_file *perf, struct error *err)
{
	struct cursor header;
	uint64_t size;
	/* In pipe mode too, the first records are read twice: see settle_states(). */
	int ret = infile_make_seekable(perf->foreign->file, err);

	if (ret >= 0)
		ret = view(perf, 0, PIPE_HEADER_BYTES, &header, err);
	if (ret < 0)
		return ret;
	if (cursor_left(&header) < PIPE_HEADER_BYTES)
		return bad_header(perf, "it is cut short", err);
	/* The old magic reads the same in both byte orders, but the header's size is small. */
	perf->big_endian = !header.at[MAGIC_BYTES] && !header.at[MAGIC_BYTES + 1];
	size = load_uint(header.at + MAGIC_BYTES, 8, perf->big_endian);
	return size == PIPE_HEADER_BYTES ? open_pipe(perf, err) : open_file(perf, size, err);
}
