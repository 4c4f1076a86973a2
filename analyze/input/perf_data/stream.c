// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_data/stream.h"

#include "analyze/input/io/decoder.h"

#define UNPACK_BYTES ((size_t)128 << 10)

int perf_stream_init(struct perf_stream *stream, const struct perf_file *perf, struct error *err)
{
	*stream = (struct perf_stream){ .perf = perf };
	return infile_seek(perf->foreign->file, perf->data_start, err);
}

void perf_stream_done(struct perf_stream *stream)
{
	decoder_free(stream->decoder);
	buf_done(&stream->unpacked);
}

static int stop(struct perf_stream *stream, const char *fault)
{
	stream->fault = fault;
	return 0;
}

/* Returns 1 if it got anywhere, 0 if it needs another packed record, or -errno. */
static int unpack(struct perf_stream *stream, struct error *err)
{
	size_t left = cursor_left(&stream->packed), size = stream->unpacked.size - stream->used;
	int ret;

	memmove(stream->unpacked.data, stream->unpacked.data + stream->used, size);
	stream->unpacked.size = size;
	stream->used = 0;
	ret = decoder_run(stream->decoder, &stream->packed, &stream->unpacked);
	if (ret == -ENOMEM)
		return error_nomem(err);
	if (ret < 0)
		return stop(stream, ret == -EFBIG ? "its records expand more than real ones do" :
						    "a compressed record is corrupt");
	return cursor_left(&stream->packed) < left || stream->unpacked.size > size;
}

static int next_unpacked(struct perf_stream *stream, struct perf_record *record, struct error *err)
{
	for (;;) {
		struct cursor data = cursor_over(stream->unpacked.data + stream->used,
						 stream->unpacked.size - stream->used);
		int ret = perf_record_take(stream->perf, &data, record);

		stream->used = (size_t)(data.at - stream->unpacked.data);
		if (ret)
			return ret > 0 ? ret : stop(stream, "a record is corrupt");
		ret = unpack(stream, err);
		if (ret <= 0)
			return ret;
	}
}

/* With 2>&1, what perf says as it ends follows the records of a pipe. */
static bool is_farewell(struct cursor rest)
{
	static const char start[] = "[ perf record: ";

	return cursor_left(&rest) > strlen(start) && memcmp(rest.at, start, strlen(start)) == 0 &&
	       !memchr(rest.at, '\0', cursor_left(&rest));
}

/* What does not fit a full record, perf holds back for the next, and at its end there is none. */
static const char *fault_at_end(const struct perf_stream *stream)
{
	if (stream->packed_was_full)
		return "perf record -z left out its last records, as it sometimes does";
	return stream->used < stream->unpacked.size ? "it is cut short" : NULL;
}

static int next_in_file(struct perf_stream *stream, struct perf_record *record, struct error *err)
{
	const struct perf_file *perf = stream->perf;
	struct infile *file = perf->foreign->file;
	struct cursor data;
	int ret = infile_peek(file, UINT16_MAX, &data, err);

	if (ret < 0)
		return ret;
	if (infile_offset(file) >= perf->data_end ||
	    (perf->piped && (!cursor_left(&data) || is_farewell(data))))
		return stop(stream, fault_at_end(stream));
	ret = perf_record_take(perf, &data, record);
	if (ret < 0)
		return stop(stream, "a record is corrupt");
	if (ret == 0)
		return stop(stream,
			    perf->unfinished ? "perf did not finish it" : "it is cut short");
	infile_consume(file, PERF_HEADER_BYTES + cursor_left(&record->body));
	return 1;
}

static int start_unpacking(struct perf_stream *stream, struct perf_record *record,
			   struct error *err)
{
	stream->packed = record->body;
	stream->packed_was_full = PERF_HEADER_BYTES + cursor_left(&record->body) == UINT16_MAX;
	if (record->type == PERF_COMPRESSED2) {
		/* This kind is padded, so it states its true size. */
		uint64_t size = perf_uint(stream->perf, &stream->packed, 8);

		stream->packed.end =
			stream->packed.at + min_u64(size, cursor_left(&stream->packed));
	}
	if (!stream->decoder)
		stream->decoder = decoder_new(ENCODING_ZSTD);
	if (!stream->decoder ||
	    (!stream->unpacked.data && !buf_reserve(&stream->unpacked, UNPACK_BYTES)))
		return error_nomem(err);
	return 0;
}

/* These two are followed by data that their size leaves out. */
static int skip_attachment(struct perf_stream *stream, struct perf_record *record,
			   struct error *err)
{
	struct infile *file = stream->perf->foreign->file;
	uint64_t size =
		perf_uint(stream->perf, &record->body, record->type == PERF_AUXTRACE ? 8 : 4);

	return infile_seek(file, infile_offset(file) + min_u64(size, INT64_MAX), err);
}

int perf_stream_next(struct perf_stream *stream, struct perf_record *record, struct error *err)
{
	for (;;) {
		int ret = stream->decoder ? next_unpacked(stream, record, err) : 0;

		if (ret || stream->fault)
			return ret;
		ret = next_in_file(stream, record, err);
		if (ret <= 0)
			return ret;
		if (record->type == PERF_COMPRESSED || record->type == PERF_COMPRESSED2)
			ret = start_unpacking(stream, record, err);
		else if (record->type == PERF_AUXTRACE || record->type == PERF_TRACING_DATA)
			ret = skip_attachment(stream, record, err);
		else
			return 1;
		if (ret < 0)
			return ret;
	}
}
