/* SPDX-License-Identifier: Apache-2.0 */
/* What went wrong while recording: gaps and errors, like with like. */
#ifndef PERFREEL_ANALYZE_QUERY_FAULTS_H
#define PERFREEL_ANALYZE_QUERY_FAULTS_H

#include "analyze/query/rows.h"

/* Valid during the call. */
struct fault_group {
	const char *host;
	const char *what; /* the gaps' reason, or the operation that failed */
	int64_t first_ns;
	bool epoch;
	uint64_t count;

	uint64_t length_ns, lost_events; /* of gaps */

	int error;	    /* an errno, or 0 */
	uint64_t cgroups;   /* how many met the error */
	const char *cgroup; /* one of them */
};

typedef void fault_fn(void *context, const struct fault_group *group);

/* These call @fn for each group, the worst first, and return the status. */
int faults_walk_gaps(struct summary *summary, fault_fn *fn, void *context);
int faults_walk_errors(struct summary *summary, fault_fn *fn, void *context);

#endif
