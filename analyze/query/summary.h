/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A database's totals, as rows. Loading reads no table that grows with the number of waits, and
 * without a range none by window but the windows and cpu.stat.
 */
#ifndef PERFREEL_ANALYZE_QUERY_SUMMARY_H
#define PERFREEL_ANALYZE_QUERY_SUMMARY_H

#include "analyze/query/counters.h"
#include "analyze/query/coverage.h"
#include "analyze/query/sums.h"

/*
 * Borrows all its arguments. Whatever fails later while the summary is read also fills @err, and
 * stays in summary->sql.status. Call summary_done() even after a failure.
 */
int summary_load(struct summary *summary, sqlite3 *db, const struct scope *scope,
		 struct error *err);
/* The same with no figures: only the range, and which paths are selected. */
int summary_load_scope(struct summary *summary, sqlite3 *db, const struct scope *scope,
		       struct error *err);
/* Fails if --cgroup selects nothing. */
int summary_check_selection(const struct summary *summary);
void summary_done(struct summary *summary);

/* Adds the figures of @row to @sums. Returns the status. */
int summary_add_row(struct summary *summary, const struct row *row, struct sums *sums);

#endif
