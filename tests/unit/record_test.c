// SPDX-License-Identifier: Apache-2.0
#include "format/record.h"

#include "format/base/limits.h"
#include "tests/support/suite.h"

static const uint32_t tids[] = { 1, 2, 300, LIMIT_TID - 1 };
static const struct reading readings[] = { { 7, UINT64_MAX, 10, 4 }, { 2, 0, 0, UINT64_MAX } };

/* One of each type, with times that go back and forth. */
static const struct record samples[] = {
	{ RECORD_FACT, 5000, .fact = { "host", "w\xff\n1" } },
	{ RECORD_FORMAT, 0, .format = { "sched", "sched_switch", "name: x\n" } },
	{ RECORD_COUNTER, LIMIT_TIME_NS - 1,
	  .counter = { 3, COUNTER_GAUGE, "llc", "Bytes", "1e3" } },
	{ RECORD_TREE, 7, .tree = { TREE_QUOTAS, 1, 9, "cpu,cpuacct" } },
	{ RECORD_CGROUP, 900, .cgroup = { 5, 4, TREE_NAMES, true, UINT64_MAX, 100, "/a/b" } },
	{ RECORD_CGROUP_GONE, 901, .gone = { 5 } },
	{ RECORD_MEMBERS, 902, .members = { 5, MEMBERS_SCAN_END, 890, 4, tids, 0 } },
	{ RECORD_SIGHTING, 903, .sighting = { 11, 10, 5, 1ULL << 40 } },
	{ RECORD_CPU_STAT, 904, .cpu_stat = { 5, 50, 100, 8, 3, 77, 0 } },
	{ RECORD_WINDOW_OPEN, 905, .window = { 905, false } },
	{ RECORD_WINDOW_CLOSE, 999, .window = { 905, true } },
	{ RECORD_COUNTS, 999,
	  .counts = { 5, 3, COUNTS_PARTIAL, ORIGIN_THREADS, true, 906, 1001, 2, readings } },
	{ RECORD_ERROR, 950, .error = { 5, 3, EMFILE, 12, "open" } },
	{ RECORD_CLOCK, 951, .clock = { UINT64_MAX } },
	{ RECORD_PRESSURE, 952, .pressure = { 5, PRESSURE_IO, 900, 40, true, 30 } },
	{ RECORD_CGROUP_INFO, 952, .info = { 5, 250, "shop/web-0/nginx" } },
	{ RECORD_FREEZER, 953, .freezer = { 5, true } },
};

static struct record_encoder encoder;
static struct record_list list;
static struct error err;

static void assert_same(const struct record *got, const struct record *want)
{
	const struct record_layout *layout = record_layout(want->type);

	ck_assert_int_eq(got->type, want->type);
	ck_assert_uint_eq(got->time_ns, want->time_ns);
	for (size_t i = 0; i < layout->count; i++) {
		const struct record_field *field = &layout->fields[i];

		ck_assert_uint_eq(record_number(got, field), record_number(want, field));
		if (field->kind == FIELD_TEXT)
			ck_assert_str_eq(record_text(got, field), record_text(want, field));
	}
}

static int decode_encoded(size_t size)
{
	return record_list_decode(&list, encoder.payload.data, size, &err);
}

START_TEST(every_type_comes_back)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		ck_assert_int_eq(record_encode(&encoder, &samples[i]), 0);
	ck_assert_uint_eq(encoder.items, RECORD_FREEZER);
	ck_assert_uint_eq(encoder.first_ns, 0);
	ck_assert_uint_eq(encoder.last_ns, LIMIT_TIME_NS - 1);
	assert_ok(decode_encoded(encoder.payload.size), err);
	record_encoder_done(&encoder);
	ck_assert_uint_eq(list.count, ARRAY_SIZE(samples));
	for (size_t i = 0; i < list.count; i++)
		assert_same(&list.records[i], &samples[i]);
	ck_assert_mem_eq(list.records[6].members.tids, tids, sizeof(tids));
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		const struct reading *got = &list.records[11].counts.readings[i];

		ck_assert_uint_eq(got->cpu, readings[i].cpu);
		ck_assert_uint_eq(got->value, readings[i].value);
		ck_assert_uint_eq(got->enabled_ns, readings[i].enabled_ns);
		ck_assert_uint_eq(got->running_ns, readings[i].running_ns);
	}
	record_list_done(&list);
}
END_TEST

START_TEST(bytes_are_those_of_the_specification)
{
	static const uint8_t want[] = { 7, 0xd0, 0x0f, 8, 5, 0, 19, 3, 100, 1, 0xc8, 1 };
	static const uint32_t some[] = { 100, 101, 301 };

	record_encode(&encoder, &(struct record){ RECORD_MEMBERS, 1000,
						  .members = { 5, 0, 990, 3, some, 0 } });
	ck_assert_uint_eq(encoder.payload.size, sizeof(want));
	ck_assert_mem_eq(encoder.payload.data, want, sizeof(want));
}
END_TEST

START_TEST(an_optional_field_is_whole_or_absent)
{
	uint8_t want[] = { 7, 0, 6, 5, 0, 0, 0, 0xac, 2 };

	record_encode(&encoder, &(struct record){ RECORD_MEMBERS,
						  .members = { .cgroup = 5, .unaware_ns = 300 } });
	ck_assert_uint_eq(encoder.payload.size, sizeof(want));
	ck_assert_mem_eq(encoder.payload.data, want, sizeof(want));
	assert_ok(record_list_decode(&list, want, sizeof(want), &err), err);
	ck_assert_uint_eq(list.records[0].members.unaware_ns, 300);
	want[2] = 5;
	ck_assert_int_eq(record_list_decode(&list, want, sizeof(want) - 1, &err), -EBADMSG);
	want[2] = 4;
	assert_ok(record_list_decode(&list, want, sizeof(want) - 2, &err), err);
	ck_assert_uint_eq(list.records[0].members.unaware_ns, 0);
}
END_TEST

START_TEST(unknown_types_and_trailing_fields_are_stepped_over)
{
	static const uint8_t payload[] = {
		99, 20, 2, 0xff, 0xff,	 /* at 10 */
		6,  4,	3, 42,	 0xff, 1 /* cgroup 42 gone at 12, and two more bytes */
	};

	assert_ok(record_list_decode(&list, payload, sizeof(payload), &err), err);
	ck_assert_uint_eq(list.count, 1);
	assert_same(list.records, &(struct record){ RECORD_CGROUP_GONE, 12, .gone = { 42 } });
}
END_TEST

START_TEST(a_cut_record_is_refused)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct record record = samples[i];
		uint8_t *length;

		record_encoder_clear(&encoder);
		encoder.previous_ns = record.time_ns = 1;
		record_encode(&encoder, &record);
		length = &encoder.payload.data[2];
		ck_assert_uint_eq(*length, encoder.payload.size - 3);
		for (size_t size = 1; size < encoder.payload.size; size++)
			ck_assert_int_eq(decode_encoded(size), -EBADMSG);
		/* And so it is when its length agrees with the cut. */
		while ((*length)--) {
			ck_assert_int_eq(decode_encoded(3 + *length), -EBADMSG);
			ck_assert_uint_eq(list.count, 0);
		}
	}
}
END_TEST

START_TEST(values_out_of_range_are_refused_by_name)
{
	static const uint32_t descending[] = { 5, 4 }, huge[] = { LIMIT_TID };
	static const struct reading far = { .cpu = LIMIT_CPUS };
	static char path[LIMIT_PATH_BYTES + 2];
	const struct {
		struct record record;
		const char *field;
	} cases[] = {
		{ { RECORD_CLOCK, LIMIT_TIME_NS, .clock = { 0 } }, "time_ns" },
		{ { RECORD_CGROUP, 0, .cgroup = { .id = 0 } }, "id" },
		{ { RECORD_CGROUP, 0, .cgroup = { .id = 1, .role = TREE_ROLES } }, "role" },
		{ { RECORD_CGROUP, 0, .cgroup = { .id = 1, .path = path } }, "path" },
		{ { RECORD_MEMBERS, 0, .members = { .count = 2, .tids = descending } }, "tids" },
		{ { RECORD_MEMBERS, 0, .members = { .count = 1, .tids = huge } }, "tids" },
		{ { RECORD_COUNTS, 0, .counts = { .count = 1, .readings = &far } }, "readings" },
		{ { RECORD_COUNTS, 0, .counts = { .status = COUNTS_FAILED + 1 } }, "status" },
		{ { RECORD_WINDOW_OPEN, 0, .window = { UINT64_MAX, false } }, "start_ns" },
	};

	memset(path, '/', sizeof(path) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_pstr_eq(record_bad_field(&cases[i].record), cases[i].field);
		record_encoder_clear(&encoder);
		record_encode(&encoder, &cases[i].record);
		ck_assert_int_eq(decode_encoded(encoder.payload.size), -EBADMSG);
		assert_contains(err.text, cases[i].field);
	}
}
END_TEST

START_TEST(claims_are_bounded_before_allocating)
{
	static const uint8_t many_tids[] = { 7, 0, 8, 1, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f };

	ck_assert_int_eq(record_list_decode(&list, many_tids, sizeof(many_tids), &err), -EBADMSG);
	for (int i = 0; i <= RECORD_MAX_PER_CHUNK; i++)
		record_encode(&encoder, &samples[5]);
	ck_assert_int_eq(decode_encoded(encoder.payload.size), -EBADMSG);
	assert_contains(err.text, "more than");
}
END_TEST

TEST_MAIN(every_type_comes_back, an_optional_field_is_whole_or_absent,
	  bytes_are_those_of_the_specification, unknown_types_and_trailing_fields_are_stepped_over,
	  a_cut_record_is_refused, values_out_of_range_are_refused_by_name,
	  claims_are_bounded_before_allocating)
