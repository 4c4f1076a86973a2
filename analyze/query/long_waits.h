/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The waits of INCIDENT_LONG_WAIT_NS or more, by cgroup. The database has them by time alone, and
 * where a whole host is slow, each of its cgroups asks about the same seconds.
 */
#ifndef PERFREEL_ANALYZE_QUERY_LONG_WAITS_H
#define PERFREEL_ANALYZE_QUERY_LONG_WAITS_H

#include "analyze/store/sql.h"

/* A cache, which starts zeroed. */
struct long_waits {
	struct intmap slices;
	size_t count;
};

/* Call it whenever waits have been written. It may be used again. */
void long_waits_done(struct long_waits *waits);

typedef void long_wait_fn(void *context, int64_t start_ns, uint64_t wait_ns);

/* Calls @fn, in order, for those of a cgroup that start from @from_ns and before @to_ns. */
void long_waits_each(struct long_waits *waits, struct sql *sql, uint64_t cgroup_id, int64_t from_ns,
		     int64_t to_ns, long_wait_fn *fn, void *context);

#endif
