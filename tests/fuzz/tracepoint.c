// SPDX-License-Identifier: Apache-2.0
/* A format's text, then after a NUL a record. The analyzer and the encoder both read them. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/input/tracepoint/tracepoint.h"
#include "format/base/limits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void decode(struct tracepoints *tracepoints, const uint8_t *record, size_t size)
{
	const struct tracepoint_format *format = tracepoints_format(tracepoints, record, size);
	struct tracepoint_note note;
	struct field_value value;
	struct event event = { 0 };
	int ret = tracepoints_decode(tracepoints, record, size, &event, &note);

	assert(ret != TRACEPOINT_EVENT || (event.tid < LIMIT_TID && event.other_tid < LIMIT_TID));
	assert(ret != TRACEPOINT_ATTACH || strlen(note.path) < size);
	for (size_t i = 0; format && i < format->field_count; i++)
		if (tracepoint_field_read(format, &format->fields[i], record, size, &value))
			assert(value.data + value.size <= (const char *)record + size);
}

static void encode(struct tracepoints *tracepoints, bool big_endian, const char *text,
		   const uint8_t *record, size_t size)
{
	struct trace_chunk chunk = { 0 };
	struct trace_encoder *encoder;
	struct lane_batch batch;
	struct trace_item item;
	struct error err;

	if (trace_encoder_new(big_endian, &encoder) < 0)
		return;
	trace_encoder_learn(encoder, text, &err);
	if (!trace_encoder_add(encoder, 0, 0, record, size) &&
	    !trace_encoder_finish(encoder, &batch)) {
		if (trace_chunk_open(&chunk, batch.payload, batch.size, &err) < 0 ||
		    trace_chunk_read(&chunk, &item, 1, &err) != 1)
			abort();
		tracepoints_plan(tracepoints, &chunk.shapes[item.shape]);
	}
	trace_chunk_done(&chunk);
	trace_encoder_free(encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	size_t length = text ? strlen(text) : 0, skipped = min_u64(length + 1, size);
	struct names *names = names_new();
	struct error err;

	for (int big_endian = 0; text && names && big_endian < 2; big_endian++) {
		struct tracepoints *tracepoints;

		if (tracepoints_new(big_endian, names, &tracepoints) < 0)
			break;
		tracepoints_add(tracepoints, (const char *)data, length, &err);
		decode(tracepoints, data + skipped, size - skipped);
		encode(tracepoints, big_endian, text, data + skipped, size - skipped);
		tracepoints_free(tracepoints);
	}
	names_free(names);
	free(text);
	return 0;
}
