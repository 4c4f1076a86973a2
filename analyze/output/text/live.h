/* SPDX-License-Identifier: Apache-2.0 */
/* The table that `perfreel watch` keeps on a terminal. */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_LIVE_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_LIVE_H

#include <stdio.h>

#include "analyze/query/summary.h"

/* Prints at most @max_rows of the cgroups that were delayed most. Returns 0 or -errno. */
int live_print(struct summary *summary, size_t max_rows, FILE *out, struct error *err);

#endif
