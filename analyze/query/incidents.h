/* SPDX-License-Identifier: Apache-2.0 */
/* The incidents of the selected cgroups that meet the range, in the order in which to read them. */
#ifndef PERFREEL_ANALYZE_QUERY_INCIDENTS_H
#define PERFREEL_ANALYZE_QUERY_INCIDENTS_H

#include "analyze/query/rows.h"
#include "analyze/store/incident_rows.h"

#define INCIDENTS_MAX 2000

/* As in the view incidents, with 0 or NULL for what is not known. */
struct incident {
	uint64_t id;
	const struct row_path *path, *culprit;
	int64_t start_ns, end_ns;
	int64_t window_ns; /* the start of its first window */
	enum symptom symptom;
	char *cause;
	char *comm; /* of the culprit's process, or with the cause "self" of its own */
	uint64_t pid;
	uint64_t delay_ns, cause_ns, usual_delay_ns;
	uint64_t p99_ns, usual_p99_ns;
	double ipc, usual_ipc;
	bool aggressor; /* it was the culprit of another at the time, so its own delay is an effect
			 */
};

/* Starts zeroed. */
struct incidents {
	struct incident *list;
	size_t count, capacity;
	uint64_t total; /* of which the list has up to INCIDENTS_MAX, those with the most delay */
};

/* SQL for the rows of the view incidents that start at ?1 or later, by a seek. */
#define INCIDENTS_FROM                                                          \
	" (SELECT id FROM t_incident WHERE end_ns >= ?1) CROSS JOIN incidents " \
	"ON incident_id = id AND start_ns >= ?1 "

/* Returns the summary's status. */
int incidents_load(struct incidents *incidents, struct summary *summary);
void incidents_done(struct incidents *incidents);

/* Whom a reader most likely came for. */
enum interest {
	INTEREST_HOST = 0, /* the root, with the kernel's threads, and threads of no known cgroup */
	INTEREST_OTHER = 1,
	INTEREST_CHOSEN = 2, /* for counting */
};

enum interest row_interest(const struct row *row);

#endif
