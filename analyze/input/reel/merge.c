// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/merge.h"

#include <stdlib.h>

#define RANK_SHIFT 48

static const struct merge_head sentinel = { UINT64_MAX, NULL };

int merge_block_cut(struct merge_block *block, const uint64_t *time_ns, uint16_t rank)
{
	if (array_reserve(&block->runs, &block->run_capacity, block->run_count + 1) < 0)
		return -ENOMEM;
	block->runs[block->run_count++] =
		(struct merge_run){ (const char *)time_ns, 0, (uint64_t)rank << RANK_SHIFT, block };
	return 0;
}

static void push(struct merge *merge, struct merge_run *run)
{
	struct merge_head head = { *(const uint64_t *)run->at, run };
	size_t at = merge->count++;

	run->order |= merge->serial++;
	for (; at && merge_before(head, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap[at] = merge->heap[(at - 1) / 2];
	merge->heap[at] = head;
	merge->heap[merge->count] = sentinel;
}

static int add_block(struct merge *merge, struct merge_block *block, struct error *err)
{
	int ret = 0;

	block->bytes += block->run_capacity * (sizeof(*block->runs) + sizeof(*merge->heap));
	if (merge->bytes + block->bytes > MERGE_MAX_BYTES)
		ret = error_set(err, -E2BIG,
				"its chunks overlap so much in time that sorting them takes over "
				"%d MiB, which is the limit",
				MERGE_MAX_BYTES >> 20);
	else if (array_reserve(&merge->heap, &merge->capacity, merge->count + block->run_count + 1))
		ret = error_nomem(err);
	if (ret < 0 || !block->run_count) {
		block->release(block);
		return ret;
	}
	merge->bytes += block->bytes;
	for (size_t i = 0; i < block->run_count; i++)
		push(merge, &block->runs[i]);
	return 0;
}

void merge_blocks_release(struct merge_block *blocks)
{
	for (struct merge_block *next; blocks; blocks = next) {
		next = blocks->next;
		blocks->release(blocks);
	}
}

int merge_add(struct merge *merge, struct merge_block *blocks, struct error *err)
{
	int ret = 0;

	for (struct merge_block *next; blocks && !ret; blocks = next) {
		next = blocks->next;
		ret = add_block(merge, blocks, err);
	}
	merge_blocks_release(blocks);
	return ret;
}

void merge_end_run(struct merge *merge)
{
	struct merge_block *block = merge->heap[0].run->block;
	struct merge_head last = merge->heap[--merge->count];

	merge->heap[merge->count] = sentinel;
	if (merge->count)
		merge_sink(merge, last);
	if (!--block->run_count) {
		merge->bytes -= block->bytes;
		block->release(block);
	}
}

void merge_done(struct merge *merge)
{
	while (merge->count)
		merge_end_run(merge);
	free(merge->heap);
}
