/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A cgroup's usual level of each symptom, and how far one window exceeds it. docs/incidents.md
 * gives the rules and their reasons.
 */
#ifndef PERFREEL_ANALYZE_QUERY_USUAL_H
#define PERFREEL_ANALYZE_QUERY_USUAL_H

#include "analyze/store/incident_rows.h"

#define USUAL_SAMPLES 64
#define USUAL_CALM_WINDOWS 16

/* One life of a cgroup. */
struct life {
	const char *host;
	uint64_t cgroup_id, path_id;
	int64_t first_ns, last_ns;
	bool is_root;
};

/* One cgroup in one window: its delays from the trace, or its IPC from the counters. */
struct window_level {
	uint64_t window_id, cgroup_id;
	int64_t start_ns;
	uint64_t duration_ns;
	uint64_t measured_ns; /* how much of the window the figures cover */
	uint64_t run_ns, waits, p99_ns, max_ns;
	uint64_t own_ns;	     /* waited behind its own threads or quota */
	uint64_t delay_ns[SYMPTOMS]; /* none for SYMPTOM_IPC */
	double ipc;		     /* or 0 */
};

/* Time by state falls in the right window, and schema 1 has only the waits that ended there. */
#define DELAY_WAITING "coalesce(nullif(waiting_ns, 0), total_ns)"

/*
 * Queries that give struct window_level from `windows w`, to be continued by conditions. The first
 * kind gives all symptoms but SYMPTOM_IPC, and the second that. IPC is dear to compute, so it
 * first asks whether the cgroup used a tenth of a CPU.
 */
#define LEVELS_OF_TRACE                                                                            \
	"SELECT w.window_id, l.cgroup_id, w.start_ns, w.duration_ns, w.traced_ns, run_ns, waits, " \
	"	p99_ns, self_ns + throttled_ns, " DELAY_WAITING ", blocked_ns, "                   \
	"	stopped_ns, NULL, max_ns "                                                               \
	"FROM windows w CROSS JOIN v_own l ON l.window_id = w.window_id "                          \
	"WHERE w.traced_ns > 0 "
#define LEVELS_OF_IPC                                                                     \
	"SELECT w.window_id, l.cgroup_id, w.start_ns, w.duration_ns, w.duration_ns, "     \
	"	CAST(cpus_used * w.duration_ns AS INTEGER), 0, 0, 0, 0, 0, 0, ipc, 0 "          \
	"FROM windows w CROSS JOIN v_row o ON o.window_id = w.window_id "                 \
	"	AND (subtree OR leaf) AND (run_ns >= w.traced_ns / 10 OR EXISTS (SELECT 1 "     \
	"	FROM t_sample s WHERE s.window_id = w.window_id AND s.cgroup_id = o.cgroup_id " \
	"	AND event_id = (SELECT id FROM t_event WHERE generic = 'task-clock') "          \
	"	AND value >= w.duration_ns / 10)) "                                             \
	"	CROSS JOIN cgroup_metrics l "                                                   \
	"	ON l.window_id = w.window_id AND l.host = o.host AND l.cgroup = o.cgroup "      \
	"WHERE ipc > 0 AND cpus_used BETWEEN 0.1 AND 1e4 AND w.duration_ns > 0 "
/* Spares most rows: those that are calm whatever is usual. */
#define LEVELS_ABOVE_FLOOR                           \
	"AND (" DELAY_WAITING " > w.traced_ns / 80 " \
	"	OR max(blocked_ns, stopped_ns) > w.traced_ns / 20) "

struct window_level window_level_read(struct sql *sql, sqlite3_stmt *row);
/* The delay for each second measured, or cycles for each instruction. */
double window_level_of(const struct window_level *level, enum symptom symptom);

struct usual_level {
	double bar; /* above which a window is not calm; 0 if there is too little to tell */
	double wait_ns, waits; /* the mean wait, and of how many */
	double mean;	       /* of the calm windows, as is all below */
	double cpus;
	uint64_t p99_ns;
	uint64_t windows[USUAL_CALM_WINDOWS]; /* a few of them */
	size_t window_count;
	uint64_t windows_ns; /* the time measured in those few */
};

/* Starts zeroed. */
struct usual {
	int64_t from_ns, to_ns; /* the stretch that it was learnt from */
	struct usual_level levels[SYMPTOMS];
};

/* The windows that are sampled, which most cgroups of a host share. Starts zeroed. */
struct usual_windows {
	const char *host;
	int64_t from_ns, to_ns;
	uint64_t ids[USUAL_SAMPLES];
	size_t count;
};

/* Where the first stretch of @life ends, in which windows are also held to later ones. */
int64_t usual_youth_end(const struct life *life);
#define USUAL_YOUTH_NS ((int64_t)(600 * NS_PER_S)) /* it ends no later than this into a life */

/* Makes @usual that of @life at @at_ns, of its IPC or of all else, unless it is already. */
void usual_learn(struct usual *usual, struct sql *sql, struct usual_windows *windows,
		 const struct life *life, int64_t at_ns, bool of_ipc);

/* The delay beyond the usual, or 0 if the window is calm. */
uint64_t usual_excess_ns(const struct usual *usual, const struct window_level *level,
			 enum symptom symptom);

/* How far a window's waits were too long, where 1 is the most that chance explains. */
double usual_surprise(const struct usual_level *usual, const struct window_level *level);

/*
 * Whether an excess makes an incident. @repeated_ns is what is left without each window's longest
 * wait, and @surprise the sum of theirs. Both count only for waiting.
 */
bool usual_is_far_exceeded(const struct life *life, enum symptom symptom, uint64_t excess_ns,
			   uint64_t repeated_ns, double surprise);

#endif
