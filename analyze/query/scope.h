/* SPDX-License-Identifier: Apache-2.0 */
/* Which part of a database a question is about, and which cgroups count as one. */
#ifndef PERFREEL_ANALYZE_QUERY_SCOPE_H
#define PERFREEL_ANALYZE_QUERY_SCOPE_H

#include "analyze/query/range.h"

#define SCOPE_MAX_GROUPS 64

/* All zero is everything, with a row for each cgroup of each host. */
struct scope {
	const char *cgroup; /* a glob or a name that was shown, or NULL for all */
	struct range_bound from, to;
	bool only_present; /* knows just the paths of those windows, so a culprit may have no name
			    */
	bool has_depth;
	uint32_t depth; /* deeper cgroups count as their ancestor at this depth */
	bool fleet;	/* merge hosts, and paths that differ only in container ids */
	const char *groups[SCOPE_MAX_GROUPS]; /* globs, each of which becomes one row */
	size_t group_count;
};

#endif
