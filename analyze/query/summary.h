/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A database's totals, as rows. Loading reads no table that grows with the number of waits, and
 * none by window but the windows and cpu.stat.
 */
#ifndef PERFREEL_ANALYZE_QUERY_SUMMARY_H
#define PERFREEL_ANALYZE_QUERY_SUMMARY_H

#include "analyze/query/counters.h"
#include "analyze/query/sums.h"

/*
 * Borrows all its arguments. Whatever fails later while the summary is read also fills @err, and
 * stays in summary->sql.status. Call summary_done() even after a failure.
 */
int summary_load(struct summary *summary, sqlite3 *db, const struct scope *scope,
		 struct error *err);
void summary_done(struct summary *summary);

/* Adds the figures of @row to @sums. Returns the status. */
int summary_add_row(struct summary *summary, const struct row *row, struct sums *sums);

#endif
