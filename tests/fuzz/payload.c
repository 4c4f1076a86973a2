// SPDX-License-Identifier: Apache-2.0
/* The payload of a chunk of either lane. What it decodes to must survive being encoded again. */
#include "format/codec/codec.h"
#include "format/record.h"
#include "tests/fuzz/support/rig.h"

/* A few bytes can stand for so many long records that the fuzzer would only wait. */
#define MAX_BYTES (1 << 20)

struct digest {
	struct trace_visitor visitor;
	struct trace_encoder *encoder; /* or NULL */
	uint64_t hash;
	size_t bytes;
};

static int add_event(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		     const void *data, size_t size)
{
	struct digest *digest = container_of(visitor, struct digest, visitor);

	digest->hash = ((digest->hash * 31 + cpu) * 31 + time_ns) * 31 + size;
	for (size_t i = 0; i < size; i++)
		digest->hash = digest->hash * 31 + ((const uint8_t *)data)[i];
	digest->bytes += size;
	if (digest->bytes > MAX_BYTES)
		return -E2BIG;
	return digest->encoder ? trace_encoder_add(digest->encoder, cpu, time_ns, data, size) : 0;
}

static int add_loss(struct trace_visitor *visitor, const struct trace_loss *loss)
{
	struct digest *digest = container_of(visitor, struct digest, visitor);

	digest->hash = digest->hash * 31 + loss->cpu + loss->start_ns + loss->end_ns + loss->events;
	return digest->encoder ? trace_encoder_add_loss(digest->encoder, loss) : 0;
}

static void try_trace(const uint8_t *data, size_t size)
{
	struct digest first = { .visitor = { add_event, add_loss } }, second = first;
	struct lane_batch batch;
	struct error err;

	if (trace_encoder_new(false, &first.encoder) < 0)
		return;
	if (trace_decode(data, size, &first.visitor, &err) == 0 &&
	    trace_encoder_finish(first.encoder, &batch) == 0 &&
	    (trace_decode(batch.payload, batch.size, &second.visitor, &err) < 0 ||
	     first.hash != second.hash))
		abort();
	trace_encoder_free(first.encoder);
}

static void encode_all(struct record_encoder *encoder, const struct record_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (record_bad_field(&list->records[i]) ||
		    record_encode(encoder, &list->records[i]) < 0)
			abort();
}

static void try_state(const uint8_t *data, size_t size)
{
	struct record_encoder first = { 0 }, second = { 0 };
	struct record_list list = { 0 };
	struct error err;

	if (record_list_decode(&list, data, size, &err) == 0 && list.count) {
		encode_all(&first, &list);
		if (record_list_decode(&list, first.payload.data, first.payload.size, &err) < 0)
			abort();
		encode_all(&second, &list);
		if (!first.payload.data || !second.payload.data ||
		    first.payload.size != second.payload.size ||
		    memcmp(first.payload.data, second.payload.data, first.payload.size) != 0)
			abort();
	}
	record_list_done(&list);
	record_encoder_done(&first);
	record_encoder_done(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_trace(data, size);
	try_state(data, size);
	return 0;
}
