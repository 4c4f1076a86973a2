// SPDX-License-Identifier: Apache-2.0
/* A trace payload. What it decodes to must survive being encoded again. */
#include <stdlib.h>
#include <string.h>

#include "format/codec.h"

/* A few bytes can stand for so many long records that the fuzzer would only wait. */
#define MAX_BYTES (1 << 20)

struct digest {
	struct trace_visitor visitor;
	struct trace_encoder *encoder; /* or NULL */
	uint64_t hash;
	size_t bytes;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct digest first = { .visitor = { add_event, add_loss } }, second = first;
	struct lane_batch batch;
	struct error err;

	if (trace_encoder_new(false, &first.encoder) < 0)
		return 0;
	if (trace_decode(data, size, &first.visitor, &err) == 0 &&
	    trace_encoder_finish(first.encoder, &batch) == 0 &&
	    (trace_decode(batch.payload, batch.size, &second.visitor, &err) < 0 ||
	     first.hash != second.hash))
		abort();
	trace_encoder_free(first.encoder);
	return 0;
}
