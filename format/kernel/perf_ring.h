/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the records of a ring that perf_event_open() writes. One thread for each ring. */
#ifndef PERFREEL_FORMAT_KERNEL_PERF_RING_H
#define PERFREEL_FORMAT_KERNEL_PERF_RING_H

#include <linux/perf_event.h>

#include "format/base/util.h"

struct perf_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size; /* of @data: a power of two */
	/* What is left of the present pass. Positions only grow, even on a 32-bit kernel. */
	uint64_t tail;
	uint64_t head;
};

/* Room for a record that runs over the end of its ring. Rings may share one. */
struct perf_ring_scratch {
	uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* Borrows @map: a control page of @page_bytes, then @data_bytes of records. */
void perf_ring_init(struct perf_ring *ring, void *map, size_t page_bytes, size_t data_bytes);

/* The position up to which the kernel has written by now. */
uint64_t perf_ring_written(const struct perf_ring *ring);

/* Starts a pass over what the ring has now. */
void perf_ring_begin(struct perf_ring *ring);
/* Returns 1 with a record that is valid until the next call, 0 at the end, or -EBADMSG. */
int perf_ring_next(struct perf_ring *ring, struct perf_ring_scratch *scratch,
		   const struct perf_event_header **out);
/* Gives the room of the whole pass back to the kernel, whether or not all of it was read. */
void perf_ring_end(struct perf_ring *ring);

#endif
