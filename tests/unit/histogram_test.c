// SPDX-License-Identifier: Apache-2.0
#include <stdlib.h>

#include "analyze/model/histogram.h"
#include "tests/support/suite.h"

static int compare_u64(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

START_TEST(buckets_tile_the_range)
{
	for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		ck_assert_uint_eq(histogram_bucket(histogram_lo_ns(bucket)), bucket);
		ck_assert_uint_eq(histogram_bucket(histogram_lo_ns(bucket + 1) - 1), bucket);
	}
	ck_assert_uint_eq(histogram_lo_ns(HISTOGRAM_BUCKETS), 1ULL << 63);
}
END_TEST

static int add_value(struct histogram *histogram, uint64_t ns)
{
	histogram_add_totals(histogram, 1, ns, ns, ns);
	return histogram_add_bucket(histogram, histogram_bucket(ns), 1);
}

START_TEST(merged_percentiles_are_within_one_percent)
{
	struct histogram whole = { 0 }, part = { 0 };
	uint64_t values[3000], seed = 7, total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		values[i] = test_random(&seed) >> (24 + test_random(&seed) % 40);
		total += values[i];
		ck_assert_int_eq(add_value(&part, values[i]), 0);
		if (i % 100 == 99) {
			ck_assert_int_eq(histogram_merge(&whole, &part), 0);
			histogram_clear(&part);
		}
	}
	qsort(values, ARRAY_SIZE(values), sizeof(*values), compare_u64);
	ck_assert_uint_eq(whole.total_ns, total);
	ck_assert_uint_eq(whole.min_ns, values[0]);
	for (uint32_t permille = 1; permille <= 1000; permille++) {
		uint64_t exact = values[3 * permille - 1];
		uint64_t found = histogram_percentile(&whole, permille);

		ck_assert_uint_le(max_u64(found, exact) - min_u64(found, exact), exact / 100);
	}
	ck_assert_uint_eq(histogram_percentile(&part, 500), 0);
	histogram_done(&whole);
	histogram_done(&part);
}
END_TEST

START_TEST(large_counts_are_exact_and_cancel)
{
	static const uint64_t amounts[] = { UINT16_MAX - 1, 1, 1, UINT16_MAX, 1ULL << 40, 3 };
	struct histogram all = { 0 }, taken = { 0 };
	uint64_t sum = 0;

	ck_assert_int_eq(histogram_add_bucket(&all, 701, 5), 0);
	array_for_each(amount, amounts, ARRAY_SIZE(amounts)) {
		ck_assert_int_eq(histogram_add_bucket(&all, 700, *amount), 0);
		sum += *amount;
		ck_assert_uint_eq(histogram_at(&all, 700), sum);
	}
	ck_assert_int_eq(histogram_add_bucket(&taken, 700, sum - 2), 0);
	ck_assert_int_eq(histogram_add_bucket(&taken, 701, 1), 0);
	ck_assert_int_eq(histogram_negate(&taken), 0);
	ck_assert_int_eq(histogram_merge(&all, &taken), 0);
	ck_assert_uint_eq(histogram_at(&all, 700), 2);
	ck_assert_uint_eq(histogram_at(&all, 701), 4);
	histogram_clear(&all);
	ck_assert_int_eq(histogram_add_bucket(&all, 700, 1), 0);
	ck_assert_uint_eq(histogram_at(&all, 700), 1);
	histogram_done(&all);
	histogram_done(&taken);
}
END_TEST

TEST_MAIN(buckets_tile_the_range, merged_percentiles_are_within_one_percent,
	  large_counts_are_exact_and_cancel)
