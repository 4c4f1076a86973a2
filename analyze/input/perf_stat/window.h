/* SPDX-License-Identifier: Apache-2.0 */
/* Sums the rows of one interval of perf stat over CPUs and PMUs, and sends them as a window. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_WINDOW_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_WINDOW_H

#include "analyze/input/foreign/cgroup_ids.h"
#include "analyze/input/perf_stat/syntax.h"

/* Starts zeroed. */
struct stat_window {
	struct stat_total *totals; /* by cgroup and event, in the order of the rows */
	struct stat_total *rows;   /* those seen, by all that tells them apart */
	uint64_t duration_ns;	   /* what a duration_time event says, or 0 */
	uint64_t repeats;	   /* rows that it had already */
	enum stat_target target;
	bool shared_time; /* some hybrid rows were weighted, in this window or before */
	bool is_cut;	  /* so a sum may lack some of its parts */
	bool has_counted; /* any window so far has a count */
};

/* Returns 0, -EEXIST for a row that it has already, -EBADMSG, or another -errno. */
int stat_window_add(struct stat_window *window, const struct stat_row *given, struct error *err);
/* Whether it has hybrid rows that may have to be added, or else to be weighted. */
bool stat_window_is_ambiguous(const struct stat_window *window);
/* Sends it, unless it is empty, and clears it. */
int stat_window_send(struct stat_window *window, struct cgroup_ids *cgroups, uint64_t start_ns,
		     uint64_t duration_ns);
void stat_window_clear(struct stat_window *window);

#endif
