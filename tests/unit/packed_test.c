// SPDX-License-Identifier: Apache-2.0
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/store/db.h"
#include "analyze/store/lists.h"
#include "tests/support/suite.h"

static void check_as_printf(struct buf *room, uint64_t key, uint64_t value)
{
	struct packed_writer writer = { .room = room };
	struct packed_reader reader = { 0 };
	char expected[64], text[64] = "";
	const uint8_t *blob;
	size_t size;
	int length = value == 1 ? sprintf(expected, "%" PRIu64 "C", key) :
				  sprintf(expected, "%" PRIu64 "B%" PRIu64 "A", key, value);

	sprintf(expected + length, "%s", length % 2 ? "0" : "");
	packed_put(&writer, key, value);
	blob = packed_end(&writer, &size);
	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02X", blob[i]);
	if (strcmp(text, expected) != 0)
		ck_abort_msg("%s is not %s", text, expected);
	if (packed_next(&reader, blob, size) != 1 || reader.key != key || reader.value != value ||
	    packed_next(&reader, blob, size))
		ck_abort_msg("%s is not read back", text);
}

START_TEST(numbers_are_spelt_as_printf_does_and_read_back)
{
	struct buf list = { 0 };
	uint64_t seed = 1, power = 1;

	/* Every group of four digits, in both halves of a word. */
	for (uint64_t group = 0; group < 10000; group++)
		check_as_printf(&list, group, group * 10000 + 9999 - group);
	for (int digits = 0; digits < 19; digits++, power *= 10)
		check_as_printf(&list, power - 1, power);
	for (int i = 0; i < 10000; i++)
		check_as_printf(&list, INT64_MAX >> i % 64, test_random(&seed) >> (1 + i % 63) | 1);
	buf_done(&list);
}
END_TEST

START_TEST(close_keys_share_a_series_and_zeros_are_left_out)
{
	struct buf room = { 0 };
	struct packed_writer writer = { .room = &room };
	const void *blob;
	size_t size;

	ck_assert(packed_end(&writer, &size) && !size);
	packed_put(&writer, 12, 34);
	packed_put(&writer, 13, 0);
	packed_put(&writer, 15, 6);
	packed_put(&writer, 70, 1);
	blob = packed_end(&writer, &size);
	ck_assert_uint_eq(size, 6);
	ck_assert_mem_eq(blob, "\x12\xb3\x4e\xd6\xa7\x0c", 6);
	buf_done(&room);
}
END_TEST

/* Keys that are @spread apart on average, some of them repeated, in no order. */
static void check_list(struct sql *sql, uint64_t *seed, size_t count, uint64_t spread)
{
	static uint64_t sums[HISTOGRAM_BUCKETS];
	struct pairs list = { 0 }, read = { 0 };
	struct buf room = { 0 };
	size_t nth = 0;

	memset(sums, 0, sizeof(sums));
	for (size_t i = 0; i < count; i++) {
		uint64_t key = test_random(seed) % min_u64(count * spread, HISTOGRAM_BUCKETS);
		uint64_t value = i % 2 ? 1 : test_random(seed) >> (14 + i % 50);

		list_add(sql, &list, key, value);
		sums[key] += value;
	}
	sql_run(sql,
		"REPLACE INTO t_latency (path_id, subtree, cgroup_id, buckets) VALUES (1, 0, 1, ?)",
		list_pack(sql, &list, &room));
	sql_for_each(row, sql, "SELECT buckets FROM t_latency", SQL_NULL)
		list_read(sql, &read, row, 0, LIST_ADD);
	sql_for_each(row, sql, "SELECT lo_ns, count FROM latency_histogram", SQL_NULL) {
		uint32_t bucket = histogram_bucket(sql_amount(sql, row, 0));

		ck_assert(nth < read.count && read.items[nth].key == bucket);
		ck_assert(read.items[nth++].value == sums[bucket]);
		ck_assert(sql_amount(sql, row, 1) == sums[bucket]);
		sums[bucket] = 0;
	}
	ck_assert_uint_eq(nth, read.count);
	ck_assert(!sums[0] && !memcmp(sums, sums + 1, sizeof(sums) - sizeof(*sums)));
	pairs_done(&list);
	pairs_done(&read);
	buf_done(&room);
}

START_TEST(c_and_sql_read_the_same_sums_from_lists_of_any_density)
{
	struct error err;
	struct sql sql = { .err = &err };
	uint64_t seed = 1;

	assert_ok(db_create(-1, &sql.db, &err), err);
	sql_script(&sql, "INSERT INTO t_host VALUES (1, 'h');"
			 "INSERT INTO t_path VALUES (1, 1, '/', NULL, 0)");
	for (size_t count = 1; count < 1000; count += 1 + count / 3)
		for (uint64_t spread = 1; spread < 50; spread *= 3)
			check_list(&sql, &seed, count, spread);
	assert_ok(sql_done(&sql), err);
	db_close(sql.db);
}
END_TEST

START_TEST(other_blobs_are_refused)
{
	static const char *const blobs[] = {
		"\x12",		"\xc0",	    "\x1b\xa0",
		"\x1b\x2f",	"\x1c\xff", "\x1c\x12",
		"\x1b\x2c",	"\x1d\x2a", "\x1b\x2d\xa0",
		"\x1b\x2d\x33", "\x12\xc1", "\x1b\x99\x99\x99\x99\x99\x99\x99\x99\x99\x9a",
	};

	for (size_t i = 0; i < ARRAY_SIZE(blobs); i++) {
		struct packed_reader reader = { 0 };
		int ret;

		do
			ret = packed_next(&reader, (const uint8_t *)blobs[i], strlen(blobs[i]));
		while (ret > 0);
		ck_assert_msg(ret == -EBADMSG, "blob %zu was taken", i);
	}
}
END_TEST

TEST_MAIN(numbers_are_spelt_as_printf_does_and_read_back,
	  close_keys_share_a_series_and_zeros_are_left_out,
	  c_and_sql_read_the_same_sums_from_lists_of_any_density, other_blobs_are_refused)
