/* SPDX-License-Identifier: Apache-2.0 */
/* What the figures mean, in sentences. docs/report.md gives the rules. */
#ifndef PERFREEL_ANALYZE_QUERY_FINDINGS_H
#define PERFREEL_ANALYZE_QUERY_FINDINGS_H

#include "analyze/query/summary.h"

#define FINDINGS_MAX_ROWS 5

struct finding {
	struct row *row;   /* NULL if it is about no one row */
	struct buf text;   /* one sentence */
	struct buf detail; /* further ones, or none */
};

/* Starts zeroed. */
struct findings {
	struct buf heading; /* which hosts, when, and how much */
	struct finding list[FINDINGS_MAX_ROWS + 1];
	size_t count;
	struct buf caveats; /* what limits every figure of the trace, or nothing */
};

/* Reorders the summary's rows. */
int findings_load(struct findings *findings, struct summary *summary);
/* Adds what hardware counters tell, once counters_load() has covered the findings' rows. */
int findings_add_contrast(struct findings *findings, struct summary *summary);
void findings_done(struct findings *findings);

/* Appends the hosts on which the row's p99 stands out. Returns how many they are. */
size_t findings_say_outliers(struct buf *out, const struct row *row);

#endif
