/* SPDX-License-Identifier: Apache-2.0 */
/* A stored run, as compact.c hands it to merge.c and expire.c. */
#ifndef PERFREEL_ANALYZE_STORE_OLD_RUN_H
#define PERFREEL_ANALYZE_STORE_OLD_RUN_H

#include "analyze/store/paths.h"
#include "analyze/store/quota_rows.h"

/* Of a t_window w. One that was merged across a pause ends later than its duration says. */
#define WINDOW_END "coalesce(w.merged_end_ns, w.start_ns + coalesce(w.duration_ns, 0))"

/* Whether a row with a stint_id is of the run ?1. It is if ?2 says that there is no other. */
#define OF_RUN                                                                             \
	"(?2 OR (SELECT run_id FROM t_stint s CROSS JOIN t_cgroup c ON c.id = s.cgroup_id" \
	" WHERE s.id = stint_id) = ?1)"

/* What the id of its window has more than the place of a wait of the run ?1 says. */
#define WAIT_SECONDS \
	"coalesce((start_ns + wait_ns - (SELECT origin_ns FROM t_run WHERE id = ?1)) / 1000000000, 0)"
#define WAIT_WINDOW "(place >> 15) + " WAIT_SECONDS

struct old_run {
	struct sql *sql;
	struct processes *processes;
	int64_t id;
	int64_t host_id;
	bool is_alone; /* in the database */
};

#endif
