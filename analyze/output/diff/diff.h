/* SPDX-License-Identifier: Apache-2.0 */
/* Two databases side by side, cgroup by cgroup, and a gate on the differences. */
#ifndef PERFREEL_ANALYZE_OUTPUT_DIFF_DIFF_H
#define PERFREEL_ANALYZE_OUTPUT_DIFF_DIFF_H

#include "analyze/output/diff/metric.h"
#include "analyze/output/text/report.h"

#define DIFF_MAX_RULES 32

struct diff_options {
	struct report_options rows;
	struct rule rules[DIFF_MAX_RULES];
	size_t rule_count;
	uint32_t min_waits; /* 0 for what each metric needs */
};

/*
 * Returns 1 if a rule tripped. Otherwise a rule that could be checked on no cgroup is a failure,
 * -ENODATA, so that a gate never passes for want of data.
 */
int diff_print(sqlite3 *before, sqlite3 *after, const struct diff_options *options, FILE *out,
	       struct error *err);

#endif
