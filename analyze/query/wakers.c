// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/wakers.h"

#include "analyze/query/labels.h"

int wakers_walk(struct summary *summary, const struct row *row, size_t limit, waker_fn *fn,
		void *context)
{
	const struct row_path *path = row->paths;
	struct sql *sql = &summary->sql;
	struct buf label = { 0 };

	if (path->next || summary->range.chosen)
		return sql->status;
	sql_for_each(
		found, sql,
		"SELECT waker_cgroup, waker_comm, wakeups, slept_ns FROM wakers WHERE host = ? AND cgroup = ? "
		"ORDER BY slept_ns DESC, 1, 2 LIMIT ?",
		SQL_TEXT(path->host->name), SQL_TEXT(path->name),
		SQL_INT(min_u64(limit, INT64_MAX))) {
		struct waker_sum waker = { .wakeups = sql_amount(sql, found, 2),
					   .slept_ns = sql_amount(sql, found, 3) };

		buf_clear(&label);
		if (sql_is_null(found, 0))
			say(&label, "timers and interrupts");
		else
			labels_say_named(&label, summary, path->host, sql_text(found, 0));
		if (*sql_text(found, 1)) {
			say(&label, " (");
			say_column(&label, found, 1);
			say(&label, ")");
		}
		sql_check(sql, label.failed ? -ENOMEM : 0);
		waker.label = said(&label);
		if (!sql->status)
			fn(context, &waker);
	}
	buf_done(&label);
	return sql->status;
}
