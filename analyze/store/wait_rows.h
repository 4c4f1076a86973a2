/* SPDX-License-Identifier: Apache-2.0 */
/* Inserts into t_wait, which takes most of the time of a replay that keeps every wait. */
#ifndef PERFREEL_ANALYZE_STORE_WAIT_ROWS_H
#define PERFREEL_ANALYZE_STORE_WAIT_ROWS_H

#include "analyze/model/result.h"
#include "analyze/store/sql.h"

/* Call it once for a connection, before the first insert. Returns 0 or -ENOMEM. */
int wait_rows_register(sqlite3 *db);

/* The base is added to the rows' stints, and @window_ids has their windows by number. */
void wait_rows_insert(struct sql *sql, const struct result_waits *waits, int64_t stint_base,
		      const int64_t *window_ids);

#endif
