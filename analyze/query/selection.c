// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/selection.h"

static sqlite3_stmt *selection_run(struct selection *selection, const char *text)
{
	return sql_run(&selection->sql, text, SELECTION_VALUES(selection));
}

bool selection_has(struct selection *selection, enum peculiarity peculiarity)
{
	/* clang-format off */
	static const char *const queries[] = {
		[HAS_NO_DATE] = "SELECT 1 FROM t_run WHERE clock != 'epoch'",
		[HAS_NO_DURATION] =
			"SELECT 1 FROM t_run r CROSS JOIN t_window w ON w.run_id = r.id"
			" WHERE " UNKNOWN_DURATION,
		[HAS_RECUT_WINDOWS] =
			"SELECT 1 FROM t_run r CROSS JOIN t_window w ON w.run_id = r.id"
			" WHERE r.kind = 'reel' AND w.kind = 'interval'",
		[HAS_THINNED_WAITS] = "SELECT 1 FROM t_run WHERE min_wait_ns > 0",
	};
	/* clang-format on */

	return sql_exists(selection_run(selection, queries[peculiarity]));
}

int selection_check(struct selection *selection)
{
	struct sql *sql = &selection->sql;

	if (selection->cgroup &&
	    !sql_exists(
		    selection_run(selection, "SELECT 1 FROM t_path WHERE cgroup_match(?1, path)")))
		sql->status =
			sql->status ?:
				      error_set(sql->err, -ENOENT,
						"no cgroup matches '%s'; perfreel report lists them",
						selection->cgroup);
	return sql->status;
}
