// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/waker_rows.h"

#include <stdlib.h>

#define MERGED_BYTES_PER_PAIR 8 /* a pair of wakeups takes about three */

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

/* Links the rows of each cgroup, through their positions plus one. */
static int chain_rows(const struct result_wakers *wakers, struct intmap *firsts, uint32_t *nexts)
{
	for (size_t i = wakers->count; i--;) {
		struct intmap_entry *first = intmap_obtain(firsts, wakers->rows[i].cgroup);

		if (!first)
			return -ENOMEM;
		nexts[i] = (uint32_t)first->value;
		first->value = i + 1;
	}
	return 0;
}

void waker_rows_put(const struct lives *lives, struct processes *processes,
		    const struct result *result)
{
	uint32_t *nexts = calloc(result->wakers.count + 1, sizeof(*nexts));
	struct sql *sql = processes->sql;
	struct intmap firsts = { 0 };
	struct pairs lists[2] = { 0 };

	sql_check(sql, nexts ? chain_rows(&result->wakers, &firsts, nexts) : -ENOMEM);
	intmap_for_each(first, &firsts) {
		for (size_t at = (size_t)first->value; nexts && at; at = nexts[at - 1]) {
			const struct waker_row *row = &result->wakers.rows[at - 1];
			uint64_t id = name_id(lives, processes, row);

			list_add(sql, &lists[0], id, row->wakeups);
			list_add(sql, &lists[1], id, row->slept_ns);
		}
		write_row(sql, lives_at(lives, (uint32_t)intmap_key(first))->path_id,
			  result->label_ns / HOUR_NS, lists);
		lists[0].count = lists[1].count = 0;
	}
	pairs_done(&lists[0]);
	pairs_done(&lists[1]);
	intmap_done(&firsts);
	free(nexts);
}
