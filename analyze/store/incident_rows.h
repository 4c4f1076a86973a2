/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The rows behind the view incidents. To judge a stretch of time again, mark its rows as stale, put
 * those that still hold, and sweep: an incident that is found again keeps its id.
 */
#ifndef PERFREEL_ANALYZE_STORE_INCIDENT_ROWS_H
#define PERFREEL_ANALYZE_STORE_INCIDENT_ROWS_H

#include "analyze/store/sql.h"

/* Where the view waits keeps those this long, incidents get their exact bounds. */
#define INCIDENT_LONG_WAIT_NS NS_PER_MS

/* How a cgroup was delayed. The numbers are stored. */
enum symptom {
	SYMPTOM_WAITING = 0,
	SYMPTOM_BLOCKED = 1,
	SYMPTOM_STOPPED = 2,
	SYMPTOM_IPC = 3,
	SYMPTOMS
};

/* 0 and NULL stand for what is not known. */
struct incident_row {
	uint64_t path_id, cgroup_id;
	uint64_t window_id; /* its first */
	enum symptom symptom;
	int64_t start_ns, end_ns;
	const char *cause;
	uint64_t culprit_id; /* of a path */
	char *culprit_comm;
	uint64_t culprit_pid;
	uint64_t delay_ns, cause_ns, usual_delay_ns;
	uint64_t p99_ns, usual_p99_ns;
	double ipc, usual_ipc;
};

void incident_rows_put(struct sql *sql, const struct incident_row *row);
/* Only moves the end and the delay of a row that was put. */
void incident_rows_extend(struct sql *sql, const struct incident_row *row);

/* Marks those of @host that end after @end_ns and start at @start_ns or later. */
void incident_rows_mark(struct sql *sql, const char *host, int64_t end_ns, int64_t start_ns);
void incident_rows_mark_cgroup(struct sql *sql, uint64_t path_id, uint64_t cgroup_id,
			       int64_t start_ns);
void incident_rows_sweep(struct sql *sql, int64_t end_ns);

#endif
