// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/histogram.h"

uint64_t histogram_lo_ns(uint32_t bucket)
{
	uint32_t shift = bucket < HISTOGRAM_ROW ? 0 : bucket / HISTOGRAM_ROW - 1;

	return (uint64_t)(bucket - shift * HISTOGRAM_ROW) << shift;
}

struct histogram_row *histogram_add_row(struct histogram *histogram, uint32_t row)
{
	if (!histogram->rows)
		histogram->rows = calloc(HISTOGRAM_ROWS, sizeof(struct histogram_row *));
	if (!histogram->rows)
		return NULL;
	return histogram->rows[row] = calloc(1, sizeof(struct histogram_row));
}

int histogram_carry(struct histogram_row *row, uint32_t at, uint64_t count)
{
	if (!row->carried && !(row->carried = calloc(HISTOGRAM_ROW, sizeof(*row->carried))))
		return -ENOMEM;
	row->carried[at] += row->counts[at] + count;
	row->counts[at] = 0;
	return 0;
}

int histogram_negate(struct histogram *histogram)
{
	histogram_for_each(bucket, histogram)
		if (histogram_add_bucket(histogram, bucket, -(2 * histogram_at(histogram, bucket))))
			return -ENOMEM;
	histogram->count = -histogram->count;
	histogram->total_ns = -histogram->total_ns;
	return 0;
}

int histogram_merge(struct histogram *histogram, const struct histogram *other)
{
	histogram_for_each(bucket, other)
		if (histogram_add_bucket(histogram, bucket, histogram_at(other, bucket)) < 0)
			return -ENOMEM;
	histogram_add_totals(histogram, other->count, other->total_ns, other->min_ns,
			     other->max_ns);
	return 0;
}

static uint64_t middle_ns(const struct histogram *histogram, uint32_t bucket)
{
	uint64_t lo_ns = histogram_lo_ns(bucket);
	uint64_t ns = lo_ns + (histogram_lo_ns(bucket + 1) - lo_ns) / 2;

	return min_u64(max_u64(ns, histogram->min_ns), histogram->max_ns);
}

void histogram_percentiles(const struct histogram *histogram, const uint32_t *permilles,
			   size_t count, uint64_t *out_ns)
{
	uint32_t bucket = histogram_next(histogram, 0);
	uint64_t all = histogram->count, below = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t rank =
			all / 1000 * permilles[i] + (all % 1000 * permilles[i] + 999) / 1000;

		while (rank < all && bucket < HISTOGRAM_BUCKETS &&
		       below + histogram_at(histogram, bucket) < rank) {
			below += histogram_at(histogram, bucket);
			bucket = histogram_next(histogram, bucket + 1);
		}
		if (rank >= all || bucket == HISTOGRAM_BUCKETS)
			out_ns[i] = histogram->max_ns;
		else
			out_ns[i] = rank <= 1 ? histogram->min_ns : middle_ns(histogram, bucket);
	}
}

uint64_t histogram_percentile(const struct histogram *histogram, uint32_t permille)
{
	uint64_t ns;

	histogram_percentiles(histogram, &permille, 1, &ns);
	return ns;
}

void histogram_clear(struct histogram *histogram)
{
	for (; histogram->used; histogram->used &= histogram->used - 1) {
		struct histogram_row *row = histogram->rows[__builtin_ctzll(histogram->used)];

		free(row->carried);
		*row = (struct histogram_row){ 0 };
	}
	histogram->count = histogram->total_ns = histogram->min_ns = histogram->max_ns = 0;
}

void histogram_done(struct histogram *histogram)
{
	histogram_clear(histogram);
	for (size_t i = 0; histogram->rows && i < HISTOGRAM_ROWS; i++)
		free(histogram->rows[i]);
	free(histogram->rows);
	*histogram = (struct histogram){ 0 };
}
