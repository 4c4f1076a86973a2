/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Merges ascending runs of elements by time, as blocks of them arrive. A heap holds the head of
 * each run, and runs that lie ahead rest at its bottom, so a step costs the logarithm of the runs
 * that overlap: about the number of CPUs.
 */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_MERGE_H
#define PERFREEL_ANALYZE_INPUT_REEL_MERGE_H

#include <assert.h>

#include "format/base/error.h"

/* Only a file whose chunks overlap in time, as no recorder's do, needs this much at once. */
#define MERGE_MAX_BYTES (256 << 20)

struct merge_run {
	const char *at; /* the time, a uint64_t, within the next element */
	size_t left;
	uint64_t order; /* among equal times */
	struct merge_block *block;
};

/* A part of whatever holds the elements. Starts zeroed. */
struct merge_block {
	/* Called once all is merged. Frees @runs too. */
	void (*release)(struct merge_block *block);
	size_t bytes;		  /* of memory, roughly */
	struct merge_block *next; /* of those that are added together */
	struct merge_run *runs;
	size_t run_count;
	size_t run_capacity;
};

struct merge_head {
	uint64_t time_ns;
	struct merge_run *run;
};

/* Starts zeroed, but for @stride. */
struct merge {
	size_t stride; /* the size of an element */
	struct merge_head *heap;
	size_t count;
	size_t capacity;
	size_t bytes;
	uint64_t serial;
};

/* Starts a run. Equal times go by the lower @rank, then by arrival. Returns 0 or -ENOMEM. */
int merge_block_cut(struct merge_block *block, const uint64_t *time_ns, uint16_t rank);

/* Counts @count more elements into the last run. */
static inline void merge_block_extend(struct merge_block *block, size_t count)
{
	assert(block->run_count);
	block->runs[block->run_count - 1].left += count;
}

/* Releases a list of blocks that will not be added. */
void merge_blocks_release(struct merge_block *blocks);

/* Takes a list of @blocks, even on failure. Returns 0, -ENOMEM or -E2BIG. */
int merge_add(struct merge *merge, struct merge_block *blocks, struct error *err);
void merge_done(struct merge *merge);

static inline uint64_t merge_next_ns(const struct merge *merge)
{
	return merge->count ? merge->heap[0].time_ns : UINT64_MAX;
}

/* The earliest element, which is valid until merge_pop(). There must be one. */
#define merge_peek(merge, type, member) container_of((merge)->heap[0].run->at, type, member)

void merge_end_run(struct merge *merge);

static inline bool merge_before(struct merge_head a, struct merge_head b)
{
	if (unlikely(a.time_ns == b.time_ns))
		return a.run->order < b.run->order;
	return a.time_ns < b.time_ns;
}

/* Replaces the top. The slot after the heap is a sentinel, so choosing a child takes no branch. */
static inline void merge_sink(struct merge *merge, struct merge_head head)
{
	struct merge_head *heap = merge->heap;
	size_t at = 0;

	for (size_t child, count = merge->count; (child = 2 * at + 1) < count; at = child) {
		child += merge_before(heap[child + 1], heap[child]);
		if (!merge_before(heap[child], head))
			break;
		heap[at] = heap[child];
	}
	heap[at] = head;
}

/* The elements of the earliest run that lie before this time are the next of all. */
static inline uint64_t merge_lead_ns(const struct merge *merge)
{
	return merge->count > 1 ? min_u64(merge->heap[1].time_ns, merge->heap[2].time_ns) :
				  UINT64_MAX;
}

/* How many elements follow one another from merge_peek() on. */
static inline size_t merge_run_left(const struct merge *merge)
{
	return merge->heap[0].run->left;
}

/* Drops the next @count elements of the earliest run. */
static inline void merge_skip(struct merge *merge, size_t count)
{
	struct merge_run *run = merge->heap[0].run;

	assert(count <= run->left);
	run->left -= count;
	if (unlikely(!run->left)) {
		merge_end_run(merge);
		return;
	}
	run->at += count * merge->stride;
	/* The processor's own prefetcher follows far fewer streams than a host has CPUs. */
	__builtin_prefetch(run->at + 128);
	merge_sink(merge, (struct merge_head){ *(const uint64_t *)run->at, run });
}

static inline void merge_pop(struct merge *merge)
{
	merge_skip(merge, 1);
}

#endif
