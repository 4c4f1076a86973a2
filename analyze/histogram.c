// SPDX-License-Identifier: Apache-2.0
#include "analyze/histogram.h"

#include <stdlib.h>

uint64_t histogram_lo_ns(uint32_t bucket)
{
	uint32_t shift = bucket < HISTOGRAM_ROW ? 0 : bucket / HISTOGRAM_ROW - 1;

	return (uint64_t)(bucket - shift * HISTOGRAM_ROW) << shift;
}

int histogram_add_bucket(struct histogram *histogram, uint32_t bucket, uint64_t count)
{
	struct histogram_row **row = &histogram->rows[bucket / HISTOGRAM_ROW];

	if (unlikely(!*row)) {
		*row = calloc(1, sizeof(**row));
		if (!*row)
			return -ENOMEM;
	}
	histogram->used |= 1ULL << bucket / HISTOGRAM_ROW;
	(*row)->used |= 1ULL << bucket % HISTOGRAM_ROW;
	(*row)->counts[bucket % HISTOGRAM_ROW] += count;
	return 0;
}

void histogram_add_totals(struct histogram *histogram, uint64_t count, uint64_t total_ns,
			  uint64_t min_ns, uint64_t max_ns)
{
	if (!count)
		return;
	histogram->min_ns = histogram->count ? min_u64(histogram->min_ns, min_ns) : min_ns;
	histogram->max_ns = max_u64(histogram->max_ns, max_ns);
	histogram->count += count;
	histogram->total_ns += total_ns;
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

uint64_t histogram_percentile(const struct histogram *histogram, uint32_t permille)
{
	uint64_t count = histogram->count, seen = 0;
	uint64_t rank = count / 1000 * permille + (count % 1000 * permille + 999) / 1000;

	if (rank >= count)
		return histogram->max_ns;
	if (rank <= 1)
		return histogram->min_ns;
	histogram_for_each(bucket, histogram) {
		seen += histogram_at(histogram, bucket);
		if (seen >= rank) {
			uint64_t lo_ns = histogram_lo_ns(bucket);
			uint64_t middle_ns = lo_ns + (histogram_lo_ns(bucket + 1) - lo_ns) / 2;

			return min_u64(max_u64(middle_ns, histogram->min_ns), histogram->max_ns);
		}
	}
	return histogram->max_ns;
}

void histogram_clear(struct histogram *histogram)
{
	for (; histogram->used; histogram->used &= histogram->used - 1) {
		struct histogram_row *row = histogram->rows[__builtin_ctzll(histogram->used)];

		for (; row->used; row->used &= row->used - 1)
			row->counts[__builtin_ctzll(row->used)] = 0;
	}
	histogram->count = histogram->total_ns = histogram->min_ns = histogram->max_ns = 0;
}

void histogram_done(struct histogram *histogram)
{
	for (size_t i = 0; i < HISTOGRAM_ROWS; i++)
		free(histogram->rows[i]);
	*histogram = (struct histogram){ 0 };
}
