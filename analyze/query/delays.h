/* SPDX-License-Identifier: Apache-2.0 */
/* A row's delay over the range, in a few cells of equal length: what the report's timeline draws.
 */
#ifndef PERFREEL_ANALYZE_QUERY_DELAYS_H
#define PERFREEL_ANALYZE_QUERY_DELAYS_H

#include "analyze/query/incidents.h"

/*
 * Fills each of @cells with the most time that the row's threads spent waiting, blocked or stopped
 * for each second of a window there, or with NAN where nothing was traced. Of a long range it reads
 * a sample of the windows, and the @incidents. Returns the summary's status.
 */
int delays_load(double *cells, size_t count, struct summary *summary, const struct row *row,
		const struct incidents *incidents);

#endif
