// SPDX-License-Identifier: Apache-2.0
#include <stdio.h>

#include "analyze/store/db.h"
#include "analyze/store/ordered.h"
#include "tests/support/suite.h"

/* Mostly in order, with some far too late, some alike, and values of every width and sign. */
static struct ordered_row make_row(uint64_t *seed, int64_t nth)
{
	uint64_t dice = test_random(seed);
	int64_t late = dice % 50 ? (int64_t)(dice >> 8) % 300 : (int64_t)(dice >> 8) % 100000;

	return (struct ordered_row){ (nth - late) / 4 * 1000003, dice >> 30 & 1, dice >> 31 & 1,
				     .place = (int64_t)test_random(seed) >> (1 + nth % 63),
				     .waker = nth % 3 ? nth : BULK_NULL };
}

static void fill(size_t count, bool in_bulk)
{
	struct error err;
	struct sql sql = { .err = &err };
	uint64_t seed = 1, wanted = 0, found = 0, rows = 0;
	FILE *file = tmpfile();
	struct ordered *ordered;

	assert_ok(db_create(fileno(file), &sql.db, &err), err);
	sql_script(&sql, "BEGIN");
	ordered = ordered_new(&sql, ORDERED_WAITS, in_bulk);
	for (size_t i = 0; i < count; i++) {
		struct ordered_row row = make_row(&seed, (int64_t)i);

		wanted += ((uint64_t)row.start_ns + 3 * (uint64_t)row.stint_id +
			   5 * (uint64_t)row.length_ns + (row.waker == BULK_NULL ? 0 : i)) *
			  ((uint64_t)row.place | 1);
		ordered_add(ordered, &row);
		/* SQLite's own pages come between. */
		if (i % 20000 == 0)
			sql_run(&sql, "INSERT INTO t_host VALUES (NULL, ? || hex(zeroblob(9000)))",
				SQL_INT(i));
	}
	ordered_flush(ordered);
	ordered_free(ordered);
	sql_for_each(
		row, &sql,
		"SELECT start_ns + 3 * stint_id + 5 * wait_ns + coalesce(waker, 0), place FROM t_wait") {
		found += (uint64_t)sqlite3_column_int64(row, 0) *
			 ((uint64_t)sqlite3_column_int64(row, 1) | 1);
		rows++;
	}
	ck_assert(sql_exists(sql_run(
		&sql, "SELECT 1 FROM pragma_integrity_check WHERE integrity_check = 'ok'")));
	assert_ok(sql_done(&sql), err);
	ck_assert_uint_eq(rows, count);
	ck_assert_uint_eq(found, wanted);
	db_close(sql.db);
	fclose(file);
}

START_TEST(a_tree_of_any_depth_is_one_that_sqlite_accepts)
{
	static const size_t counts[] = { 0, 1, 380, 400, 420, 5000, 250000 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		fill(counts[i], true);
}
END_TEST

START_TEST(inserts_keep_every_row_too)
{
	fill(70000, false);
}
END_TEST

TEST_MAIN(a_tree_of_any_depth_is_one_that_sqlite_accepts, inserts_keep_every_row_too)
