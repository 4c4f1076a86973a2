/* SPDX-License-Identifier: Apache-2.0 */
/* How much of the range each host traced, and what it could not see. */
#ifndef PERFREEL_ANALYZE_QUERY_COVERAGE_H
#define PERFREEL_ANALYZE_QUERY_COVERAGE_H

#include "analyze/query/rows.h"

/* Part of summary_load(). */
void coverage_load(struct summary *summary);

void blind_spots_add(struct blind_spots *sum, const struct blind_spots *more);

/* Whether the gaps are large enough to change a figure as it is shown. */
bool blind_spots_lose(const struct blind_spots *blind);

/* These append sentences: which hosts, when and how much; and what limits every figure. */
int coverage_say_heading(struct buf *out, struct summary *summary);
void coverage_say_caveats(struct buf *out, const struct blind_spots *blind);

#endif
