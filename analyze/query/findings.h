/* SPDX-License-Identifier: Apache-2.0 */
/* The few findings that a reader should see, the most telling first. docs/report.md gives the
 * rules. */
#ifndef PERFREEL_ANALYZE_QUERY_FINDINGS_H
#define PERFREEL_ANALYZE_QUERY_FINDINGS_H

#include "analyze/query/finding.h"
#include "analyze/query/summary.h"

#define FINDINGS_MAX 5

/* Starts zeroed. */
struct findings {
	struct buf heading; /* which hosts, when, and how much */
	struct incidents incidents;
	struct finding
		list[FINDINGS_MAX + 1]; /* the last may say what is left out, or that all is well */
	size_t count;
	struct buf caveats; /* what limits every figure of the trace, or nothing */
};

/* Reorders the summary's rows. */
int findings_load(struct findings *findings, struct summary *summary);
void findings_done(struct findings *findings);

#endif
