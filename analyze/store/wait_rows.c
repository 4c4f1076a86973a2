// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/wait_rows.h"

#define COLUMNS 6
#define MANY 64

#define ROW "(?,?,?,?,?,?)"

static void bind_length(sqlite3_stmt *stmt, int index, uint64_t ns)
{
	if (ns == NOT_SEEN)
		sqlite3_bind_null(stmt, index);
	else
		sqlite3_bind_int64(stmt, index, (int64_t)ns);
}

void wait_rows_insert(struct sql *sql, const struct result_waits *waits, int64_t stint_base,
		      int64_t window_base)
{
	const struct wait_row *row = waits->rows, *end = row + waits->count;

	while (row < end) {
		int count = end - row >= MANY ? MANY : 1;
		/* OR FAIL spares SQLite the journal that would undo half a statement. */
		sqlite3_stmt *stmt = sql_prepare(
			sql, count == MANY ? "INSERT OR FAIL INTO t_wait VALUES " SQL_FOUR(
						     SQL_FOUR(SQL_FOUR(ROW))) :
					     "INSERT INTO t_wait VALUES " ROW);

		if (!stmt)
			return;
		for (int at = 0; at < count * COLUMNS; at += COLUMNS, row++) {
			sqlite3_bind_int64(stmt, at + 1, row->start_ns);
			bind_length(stmt, at + 2, row->wait_ns);
			bind_length(stmt, at + 3, row->run_ns);
			sqlite3_bind_int64(stmt, at + 4, stint_base + (int64_t)row->stint);
			sqlite3_bind_int64(stmt, at + 5,
					   row->window > 0 ? window_base + row->window :
							     -row->window);
			sqlite3_bind_int(stmt, at + 6, row->cpu << 2 | row->kind);
		}
		sql_next(sql, stmt);
	}
}
