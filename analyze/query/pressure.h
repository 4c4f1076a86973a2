/* SPDX-License-Identifier: Apache-2.0 */
/* Stalls on memory and I/O, from the kernel's pressure totals (PSI), which include descendants. */
#ifndef PERFREEL_ANALYZE_QUERY_PRESSURE_H
#define PERFREEL_ANALYZE_QUERY_PRESSURE_H

#include "analyze/query/trouble.h"

#define PRESSURE_NOTICEABLE 0.1

extern const char *const stall_resources[STALLS]; /* as the view pressure has them */

/* Sets each path's @stalled, from a sample of the windows if they are many. Returns whether any has
 * data. */
bool pressure_load(struct summary *summary);

/* The path of @row that stalled most, if that is noticeable and not mostly a child's; or NULL. */
const struct row_path *pressure_find(const struct summary *summary, const struct row *row,
				     enum stall stall);

/* Fills in the shares of the time during @trouble. */
void pressure_during(struct summary *summary, const struct trouble *trouble, double out[STALLS]);

#endif
