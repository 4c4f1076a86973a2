// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/waker_rows.h"

#include <stdlib.h>

#define MERGED_BYTES_PER_PAIR 8 /* a pair of wakeups takes about three */

static int compare_cgroups(const void *left, const void *right)
{
	const struct waker_row *a = left, *b = right;

	if (a->cgroup != b->cgroup)
		return a->cgroup < b->cgroup ? -1 : 1;
	if (a->waker_cgroup != b->waker_cgroup)
		return a->waker_cgroup < b->waker_cgroup ? -1 : 1;
	return (a->waker_name > b->waker_name) - (a->waker_name < b->waker_name);
}

/* An interrupt has the empty name of no path. */
static uint64_t name_id(const struct lives *lives, struct processes *processes,
			const struct waker_row *row)
{
	if (!row->by_thread)
		return (uint64_t)processes_name_id(processes, 0, NAME_UNKNOWN);
	return (uint64_t)processes_name_id(processes, lives_at(lives, row->waker_cgroup)->path_id,
					   row->waker_name);
}

/* Takes in the hour's last rows while they are not far longer, so no pair is rewritten often. */
static void write_row(struct sql *sql, int64_t path_id, int64_t hour, struct pairs lists[2])
{
	struct buf rooms[2] = { 0 };
	sqlite3_stmt *row;

	while ((row = sql_run(sql,
			      "SELECT rowid, wakeups, slept FROM t_wakers WHERE rowid = (SELECT"
			      " max(rowid) FROM t_wakers WHERE path_id = ? AND hour = ?)"
			      " AND coalesce(length(wakeups), 0) <= ?",
			      SQL_INT(path_id), SQL_INT(hour),
			      SQL_INT(MERGED_BYTES_PER_PAIR * lists[0].count)))) {
		list_read(sql, &lists[0], row, 1, LIST_ADD);
		list_read(sql, &lists[1], row, 2, LIST_ADD);
		list_tidy(sql, &lists[0]);
		sql_run(sql, "DELETE FROM t_wakers WHERE rowid = ?", SQL_INT(sql_integer(row)));
	}
	sql_run(sql, "INSERT INTO t_wakers VALUES (?, ?, ?, ?)", SQL_INT(path_id), SQL_INT(hour),
		list_pack(sql, &lists[0], &rooms[0]), list_pack(sql, &lists[1], &rooms[1]));
	buf_done(&rooms[0]);
	buf_done(&rooms[1]);
}

void waker_rows_put(const struct lives *lives, struct processes *processes,
		    const struct result *result)
{
	struct waker_row *rows = result->wakers.rows, *end = rows + result->wakers.count;
	struct pairs lists[2] = { 0 };

	if (rows < end)
		qsort(rows, result->wakers.count, sizeof(*rows), compare_cgroups);
	for (const struct waker_row *row = rows; row < end; row++) {
		uint64_t id = name_id(lives, processes, row);

		list_add(processes->sql, &lists[0], id, row->wakeups);
		list_add(processes->sql, &lists[1], id, row->slept_ns);
		if (row + 1 < end && row[1].cgroup == row->cgroup)
			continue;
		write_row(processes->sql, lives_at(lives, row->cgroup)->path_id,
			  result->label_ns / HOUR_NS, lists);
		lists[0].count = lists[1].count = 0;
	}
	pairs_done(&lists[0]);
	pairs_done(&lists[1]);
}
