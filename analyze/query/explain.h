/* SPDX-License-Identifier: Apache-2.0 */
/* What explains the excess of a stretch of windows: its cause and culprit, and when it really was.
 */
#ifndef PERFREEL_ANALYZE_QUERY_EXPLAIN_H
#define PERFREEL_ANALYZE_QUERY_EXPLAIN_H

#include "analyze/query/long_waits.h"
#include "analyze/query/usual.h"

/* Neighbouring windows in which a cgroup exceeded its usual level. */
struct episode {
	struct incident_row row;  /* with the ids, the delays, and the bounds of the windows */
	struct usual_level usual; /* at its start */
	int64_t first_end_ns, last_start_ns; /* of its first window, and of its last */
	uint64_t first_excess_ns, last_excess_ns;
	uint64_t repeated_ns; /* the excess without each window's longest wait */
	double surprise;      /* see usual_surprise() */
	uint64_t measured_ns, run_ns;
};

/*
 * Fills @out, whose culprit_comm the caller frees. Returns false if it is no incident after all: a
 * drop in IPC that no neighbor coincides with.
 */
bool episode_explain(const struct episode *episode, struct sql *sql, struct long_waits *long_waits,
		     const struct life *life, struct incident_row *out);

#endif
