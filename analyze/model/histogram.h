/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A log-linear histogram of nanoseconds. Values below 128 have a bucket each; above, a power of
 * two has 64, so a bucket's middle is within 0.8% of all that it holds. The buckets are the same
 * everywhere, so histograms merge exactly. Count, total, minimum and maximum are exact.
 */
#ifndef PERFREEL_ANALYZE_MODEL_HISTOGRAM_H
#define PERFREEL_ANALYZE_MODEL_HISTOGRAM_H

#include <stdlib.h>

#include "format/base/buf.h"

#define HISTOGRAM_ROW 64
#define HISTOGRAM_ROWS 58 /* enough for any value below 2^63 */
#define HISTOGRAM_BUCKETS (HISTOGRAM_ROWS * HISTOGRAM_ROW)

/* A wide host has a million buckets in use, and few of them ever count past 16 bits. */
struct histogram_row {
	uint64_t used;	   /* a bit for each count that is not 0 */
	uint64_t *carried; /* the rest of each count, or NULL if none has any */
	uint16_t counts[HISTOGRAM_ROW];
};

/* Starts zeroed. */
struct histogram {
	uint64_t count;
	uint64_t total_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	uint64_t used;		     /* a bit for each row that holds anything */
	struct histogram_row **rows; /* HISTOGRAM_ROWS of them, once a bucket has been used */
};

/* Over the buckets that are not empty, ascending. */
#define histogram_for_each(bucket, histogram)                                               \
	for (uint32_t(bucket) = histogram_next(histogram, 0); (bucket) < HISTOGRAM_BUCKETS; \
	     (bucket) = histogram_next(histogram, (bucket) + 1))

static inline uint32_t histogram_bucket(uint64_t ns)
{
	uint32_t shift = 57 - (uint32_t)__builtin_clzll(ns | HISTOGRAM_ROW);

	return shift * HISTOGRAM_ROW + (uint32_t)(ns >> shift);
}

/* A bucket holds the values from its own lo_ns up to, but not including, that of the next. */
uint64_t histogram_lo_ns(uint32_t bucket);

static inline uint32_t histogram_next(const struct histogram *histogram, uint32_t bucket)
{
	uint32_t row = bucket / HISTOGRAM_ROW;
	uint64_t bits;

	if (histogram->used >> row & 1) {
		bits = histogram->rows[row]->used >> bucket % HISTOGRAM_ROW;
		if (bits)
			return bucket + (uint32_t)__builtin_ctzll(bits);
	}
	bits = histogram->used >> ++row;
	if (!bits)
		return HISTOGRAM_BUCKETS;
	row += (uint32_t)__builtin_ctzll(bits);
	return row * HISTOGRAM_ROW + (uint32_t)__builtin_ctzll(histogram->rows[row]->used);
}

/* The count of a bucket that is not empty. */
static inline uint64_t histogram_at(const struct histogram *histogram, uint32_t bucket)
{
	const struct histogram_row *row = histogram->rows[bucket / HISTOGRAM_ROW];
	uint32_t at = bucket % HISTOGRAM_ROW;

	return row->counts[at] + (row->carried ? row->carried[at] : 0);
}

/* These return 0 or -ENOMEM. */
int histogram_merge(struct histogram *histogram, const struct histogram *other);
/* Turns each count, and the total, into what cancels it when added. */
int histogram_negate(struct histogram *histogram);

/* The rare steps of histogram_add_bucket(). The first gives NULL when memory runs out. */
struct histogram_row *histogram_add_row(struct histogram *histogram, uint32_t row);
int histogram_carry(struct histogram_row *row, uint32_t at, uint64_t count);

/* Adds to one bucket only. The caller then accounts for the values with histogram_add_totals(). */
static inline int histogram_add_bucket(struct histogram *histogram, uint32_t bucket, uint64_t count)
{
	struct histogram_row *row =
		histogram->rows ? histogram->rows[bucket / HISTOGRAM_ROW] : NULL;
	uint32_t at = bucket % HISTOGRAM_ROW;

	if (unlikely(!row) && !(row = histogram_add_row(histogram, bucket / HISTOGRAM_ROW)))
		return -ENOMEM;
	histogram->used |= 1ULL << bucket / HISTOGRAM_ROW;
	row->used |= 1ULL << at;
	if (unlikely(count > (uint64_t)UINT16_MAX - row->counts[at]))
		return histogram_carry(row, at, count);
	row->counts[at] += count;
	return 0;
}

static inline void histogram_add_totals(struct histogram *histogram, uint64_t count,
					uint64_t total_ns, uint64_t min_ns, uint64_t max_ns)
{
	if (!count)
		return;
	histogram->min_ns = histogram->count ? min_u64(histogram->min_ns, min_ns) : min_ns;
	histogram->max_ns = max_u64(histogram->max_ns, max_ns);
	histogram->count += count;
	histogram->total_ns += total_ns;
}

/* Nearest-rank percentiles, given ascending and in thousandths: 500 is the median. 0 when empty. */
void histogram_percentiles(const struct histogram *histogram, const uint32_t *permilles,
			   size_t count, uint64_t *out_ns);
uint64_t histogram_percentile(const struct histogram *histogram, uint32_t permille);

void histogram_clear(struct histogram *histogram);
void histogram_done(struct histogram *histogram);

#endif
