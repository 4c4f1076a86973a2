// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/agenda.h"

#include <stdlib.h>

struct agenda_block {
	struct merge_block block;
	struct agenda_item items[];
};

static void release_items(struct merge_block *block)
{
	free(block->runs);
	free(container_of(block, struct agenda_block, block));
}

static int compare_items(const void *left, const void *right)
{
	const struct agenda_item *items[] = { left, right };
	uint64_t ranks[2][6] = { 0 };

	for (size_t i = 0; i < 2; i++) {
		const struct agenda_item *item = items[i];

		ranks[i][0] = item->type;
		ranks[i][1] = item->time_ns;
		ranks[i][2] = item->type == AGENDA_GAP ? item->gap.end_ns : item->window.start_ns;
		if (item->type == AGENDA_GAP) {
			ranks[i][3] = item->gap.reason;
			ranks[i][4] = (uint32_t)item->gap.cpu;
			ranks[i][5] = item->gap.lost_events;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(ranks[0]); i++)
		if (ranks[0][i] != ranks[1][i])
			return ranks[0][i] < ranks[1][i] ? -1 : 1;
	return 0;
}

void agenda_sort(struct agenda_item *items, size_t count)
{
	if (count)
		qsort(items, count, sizeof(*items), compare_items);
}

int agenda_add(struct merge *agenda, const struct agenda_item *items, size_t count,
	       struct error *err)
{
	struct agenda_block *copy;

	if (!count)
		return 0;
	copy = malloc(sizeof(*copy) + count * sizeof(*items));
	if (!copy)
		return error_nomem(err);
	copy->block = (struct merge_block){ release_items, .bytes = count * sizeof(*items) };
	memcpy(copy->items, items, count * sizeof(*items));
	agenda_sort(copy->items, count);
	array_for_each(item, copy->items, count) {
		if ((item == copy->items || item->type != item[-1].type) &&
		    merge_block_cut(&copy->block, &item->time_ns, item->type) < 0) {
			release_items(&copy->block);
			return error_nomem(err);
		}
		merge_block_extend(&copy->block, 1);
	}
	return merge_add(agenda, &copy->block, err);
}

struct agenda_item agenda_gap(uint64_t start_ns, uint64_t end_ns, enum gap_reason reason)
{
	return (struct agenda_item){ start_ns, AGENDA_GAP,
				     .gap = { max_u64(start_ns, end_ns), reason, -1, 0 } };
}

struct agenda_item agenda_damage(const struct reel_lane *lane, size_t index)
{
	const struct reel_chunk *chunk = &lane->chunks[index];
	uint64_t end_ns = index + 1 < lane->count ? chunk[1].whole_ns : 0;

	return agenda_gap(chunk->first_ns, max_u64(chunk->until_ns, end_ns), GAP_DAMAGED);
}
