// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/html/cells.h"

#include <math.h>

/* What each part of a cell usually takes. */
#define HEAD_BYTES 70
#define CULPRIT_BYTES 6
#define BUCKET_PAIR_BYTES 3

/* A level of detail is a number of culprits, and so many buckets for each. */
#define BUCKETS_PER_CULPRIT 6
#define MOST_DETAIL 4096

static bool is_empty(const struct sums *sums)
{
	uint64_t any = sums->waits.count | sums->run_ns | sums->unmeasured | sums->censored;

	for (int state = 0; state < THREAD_STATES; state++)
		any |= sums->state_ns[state];
	return !any;
}

static void count_buckets(struct cell *cell)
{
	uint32_t last = UINT32_MAX;

	memset(cell->buckets, 0, sizeof(cell->buckets));
	histogram_for_each(bucket, &cell->sums->waits) {
		for (int shift = 0; shift < CELL_SHIFTS && (bucket ^ last) >> shift; shift++)
			cell->buckets[shift]++;
		last = bucket;
	}
}

static int shift_for(const struct cell *cell, size_t detail)
{
	int shift = 0;

	while (shift + 1 < CELL_SHIFTS &&
	       cell->buckets[shift] > detail * cell->weight * BUCKETS_PER_CULPRIT)
		shift++;
	return shift;
}

static uint64_t estimate_size(const struct cell *cells, size_t count, size_t detail)
{
	uint64_t size = 0;

	array_for_each(cell, cells, count)
		if (!is_empty(cell->sums))
			size += HEAD_BYTES +
				min_u64(cell->blame.count, detail * cell->weight) * CULPRIT_BYTES +
				cell->buckets[shift_for(cell, detail)] * BUCKET_PAIR_BYTES / 2;
	return size;
}

/* A culprit that has no node is left out, however much it is to blame for. */
static void put_culprits(struct buf *out, const struct tree_blame *blame, size_t limit)
{
	const struct tree_culprit *end = blame->culprits;
	uint64_t cutoff_ns = 0;
	size_t named = 0;

	for (size_t i = 0; i < blame->count; i++) {
		if (named < limit && blame->culprits[i].index != TREE_NONE) {
			named++;
			end = &blame->culprits[i + 1];
		} else {
			cutoff_ns = max_u64(cutoff_ns, blame->culprits[i].wait_ns);
		}
	}
	buf_put_varint(out, cutoff_ns);
	buf_put_varint(out, named);
	for (const struct tree_culprit *culprit = blame->culprits; culprit != end; culprit++) {
		if (culprit->index == TREE_NONE)
			continue;
		buf_put_varint(out, culprit->index);
		buf_put_varint(out, culprit->wait_ns);
	}
}

static void put_buckets(const struct cell *cell, int shift)
{
	const struct histogram *waits = &cell->sums->waits;
	uint32_t last = UINT32_MAX;
	uint64_t count = 0;

	buf_put_varint(cell->out, (uint64_t)shift);
	buf_put_varint(cell->out, cell->buckets[shift]);
	histogram_for_each(bucket, waits) {
		uint32_t next = histogram_next(waits, bucket + 1), step = (bucket >> shift) - last;

		count += histogram_at(waits, bucket);
		if (next < HISTOGRAM_BUCKETS && next >> shift == bucket >> shift)
			continue;
		buf_put_varint(cell->out, count << 1 | (step != 1));
		if (step != 1)
			buf_put_varint(cell->out, step);
		last = bucket >> shift;
		count = 0;
	}
}

static void put_cell(const struct cell *cell, size_t bin, size_t detail)
{
	const struct sums *sums = cell->sums;
	const uint64_t head[] = { bin,
				  sums->waits.count,
				  sums->waits.total_ns,
				  sums->waits.min_ns,
				  sums->waits.max_ns,
				  sums->run_ns,
				  sums->unmeasured,
				  sums->censored,
				  sums->max_censored_ns };

	for (size_t i = 0; i < ARRAY_SIZE(head); i++)
		buf_put_varint(cell->out, head[i]);
	for (int i = 0; i < CAUSES; i++)
		buf_put_varint(cell->out, cell->blame.cause_ns[causes_shown[i]]);
	for (int i = 0; i < THREAD_STATES; i++)
		buf_put_varint(cell->out, sums->state_ns[states_shown[i]]);
	put_culprits(cell->out, &cell->blame, detail * cell->weight);
	put_buckets(cell, shift_for(cell, detail));
}

size_t cells_put(struct cell *cells, size_t count, size_t bin, size_t room)
{
	size_t detail = 1, taken = 0;

	for (size_t i = 0; i < count; i++)
		count_buckets(&cells[i]);
	for (size_t step = MOST_DETAIL / 2; step; step /= 2)
		if (estimate_size(cells, count, detail + step) <= room)
			detail += step;
	array_for_each(cell, cells, count) {
		size_t before = cell->out->size;

		if (!is_empty(cell->sums))
			put_cell(cell, bin, detail);
		taken += cell->out->size - before;
	}
	return taken;
}

void cell_put_counter(struct buf *out, size_t bin, size_t event, const struct counter *counter)
{
	const uint64_t head[] = { bin, event, counter->marks, counter->windows,
				  counter->duration_ns };
	double value = counter->value;
	uint64_t bits;

	for (size_t i = 0; i < ARRAY_SIZE(head); i++)
		buf_put_varint(out, head[i]);
	if (value >= 0 && value < 0x1p52 && value == floor(value)) {
		buf_put_varint(out, (uint64_t)value + 1);
		return;
	}
	memcpy(&bits, &value, sizeof(bits));
	buf_put_u8(out, 0);
	buf_put_le(out, bits, sizeof(bits));
}
