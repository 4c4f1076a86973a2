/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of the terminal report. Each prints nothing if it has nothing to say. */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_SECTIONS_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_SECTIONS_H

#include "analyze/output/text/options.h"
#include "analyze/query/findings.h"

struct report {
	const struct report_options *options;
	struct summary summary;
	struct findings findings;
	size_t limit;  /* on the rows of any table */
	size_t active; /* the first so many rows have figures */
	size_t shown;  /* and of those, so many are shown */
	FILE *out;
};

/* All of it, for scripts. Returns the summary's status. */
int report_json(struct report *report);

int section_timeline(struct report *report, struct error *err);
int section_findings(struct report *report, struct error *err);
int section_incidents(struct report *report, struct error *err);
int section_states(struct report *report, struct error *err);
int section_quotas(struct report *report, struct error *err);
int section_latency(struct report *report, struct error *err);
int section_blame(struct report *report, struct error *err);
int section_hosts(struct report *report, struct error *err);
int section_histograms(struct report *report, struct error *err);
int section_worst(struct report *report, struct error *err);
int section_counters(struct report *report, struct error *err);
int section_gaps(struct report *report, struct error *err);
int section_errors(struct report *report, struct error *err);

#endif
