// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/worst.h"

#include <inttypes.h>

#define MAX_PARTS 3

static void say_part(struct buf *out, struct summary *summary, sqlite3_stmt *row)
{
	const char *cause = sql_text(row, 0);

	if (!strcmp(cause, cause_name(CAUSE_THROTTLED))) {
		say(out, "quota (estimate)");
		return;
	}
	if (!strcmp(cause, cause_name(CAUSE_NEIGHBOR))) {
		const struct row_path *culprit = summary_path(summary, row, 1);

		if (!culprit)
			return;
		culprit->row->mentioned = true;
		say(out, "%s", culprit->row->label);
	} else {
		say_column(out, row, 0);
	}
	if (*sql_text(row, 2)) {
		say(out, " (");
		say_column(out, row, 2);
		say(out, ")");
	}
}

static void say_meanwhile(struct buf *out, struct summary *summary, uint64_t id, uint64_t wait_ns)
{
	sql_for_each(row, &summary->sql,
		     "SELECT cause, culprit_id, comm, wait_ns FROM t_worst_part "
		     "WHERE worst_id = ? ORDER BY wait_ns DESC, rank LIMIT ?",
		     SQL_INT(id), SQL_INT(MAX_PARTS)) {
		uint64_t part_ns = sql_amount(&summary->sql, row, 3);

		if (out->size && part_ns < wait_ns / 50)
			continue;
		say(out, "%s%s ", out->size ? ", " : "", share_text(part_ns, wait_ns).s);
		say_part(out, summary, row);
	}
}

#define WAIT_IN_RANGE RANGE_MEETS("w.start_ns + wait_ns", "w.start_ns + wait_ns")

static const char waits_sql[] =
	"SELECT cgroup_id, wait_id, start_ns, wait_ns, tid, cpu, comm, kind, "
	"	(SELECT clock = 'epoch' FROM v_cgroup c JOIN v_run r ON r.id = c.run_id "
	"		WHERE c.cgroup_id = w.cgroup_id) "
	"FROM worst_waits w WHERE wait_ns AND" WAIT_IN_RANGE
	"ORDER BY wait_ns DESC, start_ns, tid, wait_id";

static void give_wait(struct summary *summary, const struct row_path *path, sqlite3_stmt *row,
		      worst_fn *fn, void *context)
{
	struct sql *sql = &summary->sql;
	struct buf thread = { 0 }, kind = { 0 }, meanwhile = { 0 };
	struct long_wait wait = { .path = path,
				  .row = path->row,
				  .start_ns = sql_time(sql, row, 2),
				  .wait_ns = sql_amount(sql, row, 3),
				  .tid = sql_amount(sql, row, 4),
				  .cpu = sql_amount(sql, row, 5),
				  .epoch = sql_amount(sql, row, 8) };

	if (!path->row->host && summary->hosts.count > 1)
		say(&thread, "%s:", path->host->label);
	say_column(&thread, row, 6);
	say(&thread, "[%" PRIu64 "]", wait.tid);
	say_column(&kind, row, 7);
	say_meanwhile(&meanwhile, summary, sql_amount(sql, row, 1), wait.wait_ns);
	sql_check(sql, thread.failed || kind.failed || meanwhile.failed ? -ENOMEM : 0);
	wait.thread = said(&thread);
	wait.kind = said(&kind);
	wait.meanwhile = said(&meanwhile);
	if (!sql->status)
		fn(context, &wait);
	buf_done(&thread);
	buf_done(&kind);
	buf_done(&meanwhile);
}

int worst_walk(struct summary *summary, size_t limit, size_t per_row, worst_fn *fn, void *context)
{
	struct sql *sql = &summary->sql;
	struct intmap counts = { 0 }; /* by row index */

	sql_for_each(row, sql, waits_sql, RANGE_VALUES(&summary->range)) {
		const struct row_path *path = summary_cgroup(summary, row, 0);
		struct intmap_entry *count = path ? intmap_obtain(&counts, path->row->index) : NULL;

		sql_check(sql, count ? 0 : -ENOMEM);
		if (!count || !path->row->selected || count->value++ >= per_row)
			continue;
		give_wait(summary, path, row, fn, context);
		if (!--limit)
			break;
	}
	intmap_done(&counts);
	return sql->status;
}
