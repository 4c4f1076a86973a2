// SPDX-License-Identifier: Apache-2.0
#include "format/kernel/perf_ring.h"

#include <assert.h>
#include <string.h>

void perf_ring_init(struct perf_ring *ring, void *map, size_t page_bytes, size_t data_bytes)
{
	assert(data_bytes && !(data_bytes & (data_bytes - 1)));
	*ring = (struct perf_ring){ map, (const uint8_t *)map + page_bytes, data_bytes, 0, 0 };
	ring->tail = ring->head = ring->control->data_tail;
}

/* A 32-bit kernel's position wraps at 32 bits, and no ring is that large. */
uint64_t perf_ring_written(const struct perf_ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	return ring->tail + (uint32_t)(head - ring->tail);
}

void perf_ring_begin(struct perf_ring *ring)
{
	assert(ring->tail == ring->head);
	ring->head = perf_ring_written(ring);
}

int perf_ring_next(struct perf_ring *ring, struct perf_ring_scratch *scratch,
		   const struct perf_event_header **out)
{
	size_t offset = (size_t)ring->tail & (ring->size - 1), to_end = ring->size - offset, size;
	uint64_t left = ring->head - ring->tail;

	if (!left)
		return 0;
	if (left > ring->size || offset % sizeof(uint64_t))
		return -EBADMSG;
	*out = (const void *)(ring->data + offset);
	size = (*out)->size;
	if (!size || size % sizeof(uint64_t) || size > left)
		return -EBADMSG;
	if (unlikely(size > to_end)) {
		*out = memcpy(scratch, *out, to_end);
		memcpy((char *)scratch + to_end, ring->data, size - to_end);
	}
	ring->tail += size;
	return 1;
}

void perf_ring_end(struct perf_ring *ring)
{
	ring->tail = ring->head;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
}
