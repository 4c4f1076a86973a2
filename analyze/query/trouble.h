/* SPDX-License-Identifier: Apache-2.0 */
/* One cgroup that was delayed for one cause in a stretch of time: what a finding is about. */
#ifndef PERFREEL_ANALYZE_QUERY_TROUBLE_H
#define PERFREEL_ANALYZE_QUERY_TROUBLE_H

#include "analyze/query/rows.h"

#define FIRST_NORMAL_PRIO 100 /* on the kernel's scale */

struct trouble {
	const struct row_path *path; /* NULL for a row of several, of which nothing more is told */
	const struct row_path *culprit; /* or NULL */
	const char *comm;		/* the process to ask about, or NULL for the worst */
	const char *cause;	/* as in the view incidents, or "memory" or "io" for pressure */
	bool crowded;		/* the culprit, or its own threads, are but one cause of many */
	int64_t from_ns, to_ns; /* its windows start in here */
	uint64_t stride;	/* of a long stretch, only those whose id this divides are asked */
};

/* SQL for its `windows w`, with TROUBLE_VALUES() as ?1 to ?4 and the id of its path as ?5. */
#define TROUBLE_WINDOWS \
	" w.host = ?1 AND w.start_ns >= ?2 AND w.start_ns < ?3 AND w.window_id % ?4 = 0 "
#define TROUBLE_VALUES(trouble)                                             \
	SQL_TEXT((trouble)->path->host->name), SQL_INT((trouble)->from_ns), \
		SQL_INT((trouble)->to_ns), SQL_INT((trouble)->stride),      \
		SQL_INT((trouble)->path->id)

static inline bool trouble_is(const struct trouble *trouble, const char *cause)
{
	return !strcmp(trouble->cause, cause);
}

#endif
