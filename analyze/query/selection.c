// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/selection.h"

#include <inttypes.h>

#include "analyze/query/summary.h"

static int load_paths(struct selection *selection)
{
	const struct scope scope = { .cgroup = selection->cgroup };
	struct summary summary = { 0 };
	int ret = summary_load_scope(&summary, selection->sql.db, &scope, selection->sql.err) ?:
			  summary_check_selection(&summary);

	intmap_for_each(entry, &summary.paths)
		if (((const struct row_path *)entry->ptr)->selected)
			say(&selection->paths, "%c%" PRIu64, selection->paths.size ? ',' : '[',
			    intmap_key(entry));
	say(&selection->paths, "]");
	summary_done(&summary);
	return ret ?: selection->paths.failed ? -ENOMEM : 0;
}

int selection_load(struct selection *selection)
{
	range_load(&selection->range, &selection->sql, selection->from, selection->to);
	if (selection->cgroup && !selection->sql.status)
		sql_check(&selection->sql, load_paths(selection));
	return selection->sql.status;
}

int selection_done(struct selection *selection)
{
	buf_done(&selection->paths);
	selection->paths = (struct buf){ 0 };
	return sql_done(&selection->sql);
}

bool selection_has(struct selection *selection, enum peculiarity peculiarity)
{
	/* clang-format off */
	static const char *const queries[] = {
		[HAS_NO_DATE] = "SELECT 1 FROM t_run WHERE clock != 'epoch'",
		[HAS_NO_DURATION] =
			"SELECT 1 FROM t_run r CROSS JOIN t_window w ON w.run_id = r.id"
			" WHERE " UNKNOWN_DURATION,
		[HAS_RECUT_WINDOWS] = "SELECT 1 FROM t_run WHERE kind = 'reel' AND interval_ns > 0",
		[HAS_THINNED_WAITS] = "SELECT 1 FROM t_run WHERE min_wait_ns > 0",
	};
	/* clang-format on */

	return sql_exists(sql_run(&selection->sql, queries[peculiarity], SQL_NULL));
}
