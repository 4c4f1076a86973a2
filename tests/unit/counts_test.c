// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/counts.h"
#include "tests/support/suite.h"

static const struct record_counter plain = { 1, 0, "cycles", "", "" };

static struct event_sample convert(const struct record_counter *counter, uint32_t status,
				   const struct reading *readings, uint32_t count)
{
	struct record_counts counts = { .status = status,
					.start_ns = 100,
					.end_ns = 350,
					.count = count,
					.readings = readings };
	struct event_sample sample = { .cgroup = 7 };

	counts_to_sample(counter, &counts, &sample);
	ck_assert_uint_eq(sample.cgroup, 7);
	ck_assert_uint_eq(sample.duration_ns, 250);
	return sample;
}

#define SAMPLE(counter, ...)                                             \
	convert(counter, COUNTS_READ, (struct reading[]){ __VA_ARGS__ }, \
		ARRAY_SIZE(((struct reading[]){ __VA_ARGS__ })))

START_TEST(each_cpu_is_scaled_before_the_sum)
{
	struct event_sample sample = SAMPLE(&plain, { 0, 1000, 100, 25 }, { 1, 10, 900, 900 });

	ck_assert_int_eq(sample.status, SAMPLE_OK);
	ck_assert_uint_eq(sample.count, 4010);
	ck_assert_uint_eq(sample.raw, 1010);
	ck_assert_uint_eq(sample.enabled_ns, 1000);
	ck_assert_uint_eq(sample.running_ns, 925);
	ck_assert_uint_eq(sample.flags, SAMPLE_HAS_RAW | SAMPLE_HAS_ENABLED | SAMPLE_HAS_RUNNING);
}
END_TEST

START_TEST(scaling_rounds_to_the_nearest)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		uint64_t value = test_random(&seed) >> 34, running = (test_random(&seed) >> 34) + 1;
		uint64_t enabled = running + (test_random(&seed) >> 34);

		if (SAMPLE(&plain, { 0, value, enabled, running }).count !=
		    (2 * value * enabled + running) / (2 * running))
			ck_abort_msg("case %d", i);
	}
}
END_TEST

START_TEST(large_values_do_not_overflow)
{
	uint64_t day = 86400 * NS_PER_S, big = (1ULL << 61) + 2;
	struct event_sample sample = SAMPLE(&plain, { 0, big, 3 * day, 2 * day });

	ck_assert_uint_eq(sample.count, big / 2 * 3);
	ck_assert_uint_eq(SAMPLE(&plain, { 0, INT64_MAX, 5, 5 }).count, INT64_MAX);

	sample = SAMPLE(&plain, { 0, 1ULL << 62, 1024, 1 });
	ck_assert(sample.flags & SAMPLE_REAL);
	ck_assert_double_eq(sample.real, 0x1p72);

	sample = SAMPLE(&plain, { 0, 1ULL << 63, 1, 1 }, { 1, 1ULL << 63, 1, 1 });
	ck_assert_double_eq(sample.real, 0x1p64);
	ck_assert(!(sample.flags & SAMPLE_HAS_RAW));
}
END_TEST

START_TEST(times_refine_the_status)
{
	struct event_sample sample = convert(&plain, COUNTS_READ, NULL, 0);

	ck_assert_int_eq(sample.status, SAMPLE_OK);
	ck_assert_uint_eq(sample.count, 0);
	ck_assert_int_eq(SAMPLE(&plain, { 0, 0, 50, 0 }).status, SAMPLE_NOT_COUNTED);
	ck_assert_int_eq(SAMPLE(&plain, { 0, 0, 50, 0 }, { 1, 9, 5, 5 }).status, SAMPLE_PARTIAL);

	sample = SAMPLE(&plain, { 0, 40, 0, 0 }, { 1, 2, 70, 0 }, { 2, 100, 0, 9 });
	ck_assert_int_eq(sample.status, SAMPLE_OK);
	ck_assert_uint_eq(sample.count, 142);
}
END_TEST

START_TEST(statuses_without_a_value_have_none)
{
	static const uint32_t cases[][2] = { { COUNTS_NOT_COUNTED, SAMPLE_NOT_COUNTED },
					     { COUNTS_NOT_SUPPORTED, SAMPLE_NOT_SUPPORTED },
					     { COUNTS_SKIPPED, SAMPLE_SKIPPED },
					     { COUNTS_FAILED, SAMPLE_FAILED },
					     { 99, SAMPLE_FAILED } };
	struct reading reading = { 0, 5, 1, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event_sample sample = convert(&plain, cases[i][0], &reading, 1);

		ck_assert_int_eq(sample.status, cases[i][1]);
		ck_assert_uint_eq(sample.flags | sample.count, 0);
	}
	ck_assert_uint_eq(convert(&plain, COUNTS_PARTIAL, &reading, 1).count, 5);
}
END_TEST

START_TEST(gauges_are_levels)
{
	struct record_counter gauge = { 1, COUNTER_GAUGE, "occupancy", "Bytes", "65536" };
	struct event_sample sample = SAMPLE(&gauge, { 0, 3, 100, 10 }, { 8, 4, 100, 100 });

	ck_assert_uint_eq(sample.count, 7 * 65536);
	ck_assert(sample.flags & SAMPLE_GAUGE);
	ck_assert_str_eq(sample.unit, "Bytes");
	ck_assert_int_eq(convert(&gauge, COUNTS_READ, NULL, 0).status, SAMPLE_NOT_COUNTED);
}
END_TEST

START_TEST(scales_multiply)
{
	static const char *const bad[] = { "0,5", "x", "-1", "0", "inf", "nan", "1e308" };
	struct record_counter counter = { 1, 0, "e", "Joules", "2.3283064365386962890625e-10" };
	struct event_sample sample = SAMPLE(&counter, { 0, 3ULL << 31, 1, 1 });

	ck_assert(sample.flags & SAMPLE_REAL);
	ck_assert_double_eq(sample.real, 1.5);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		counter.scale = bad[i];
		ck_assert_int_eq(SAMPLE(&counter, { 0, 1000, 1, 1 }).status, SAMPLE_FAILED);
	}
}
END_TEST

TEST_MAIN(each_cpu_is_scaled_before_the_sum, scaling_rounds_to_the_nearest,
	  large_values_do_not_overflow, times_refine_the_status, statuses_without_a_value_have_none,
	  gauges_are_levels, scales_multiply)
