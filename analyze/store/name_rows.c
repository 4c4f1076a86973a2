// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/name_rows.h"

size_t name_rows_put(struct sql *sql, name_fn *fn, const void *context)
{
	size_t count = 0;

	sql_for_each(row, sql, "SELECT id, path FROM t_path", SQL_NULL) {
		const char *name = fn(context, sql_text(row, 1));

		if (name)
			sql_run(sql, "UPDATE t_cgroup SET name = ? WHERE path_id = ?",
				SQL_NAME(name), SQL_INT(sql_amount(sql, row, 0)));
		count += name != NULL;
	}
	return count;
}
