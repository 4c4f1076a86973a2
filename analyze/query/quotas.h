/* SPDX-License-Identifier: Apache-2.0 */
/* A CPU limit, how often it was hit, and what would have done. */
#ifndef PERFREEL_ANALYZE_QUERY_QUOTAS_H
#define PERFREEL_ANALYZE_QUERY_QUOTAS_H

#include "analyze/query/rows.h"

struct quota_figures {
	const struct row_path *path;  /* that has the limit */
	uint64_t quota_ns, period_ns; /* the latest */
	uint64_t periods, throttled_periods, throttled_ns;

	/* Estimates from all the data, whatever the stretch. 0 where there is none. */
	uint64_t needed_quota_ns, needed_burst_ns;
	bool suppressed; /* it was held back too much to tell its demand */
};

/* Reads the windows that start from @from_ns and before @to_ns. Returns whether @path had a limit.
 */
bool quota_figures_load(struct quota_figures *out, struct summary *summary,
			const struct row_path *path, int64_t from_ns, int64_t to_ns);

/* "0.20 CPUs". */
struct units_text quota_text(const struct quota_figures *quota, uint64_t quota_ns);

#endif
