/* SPDX-License-Identifier: Apache-2.0 */
/* One thing that is wrong, in sentences: what, why, and what to do. */
#ifndef PERFREEL_ANALYZE_QUERY_FINDING_H
#define PERFREEL_ANALYZE_QUERY_FINDING_H

#include "analyze/query/incidents.h"

/* Starts zeroed. */
struct finding {
	struct row *row;		 /* NULL if it is about no one row */
	const struct incident *incident; /* NULL if it is about the whole range */
	const char *
		cause; /* as in the view incidents, or "memory" or "io"; NULL if nothing is wrong */
	const struct row *culprit; /* or NULL, as is the next */
	char *comm;
	uint64_t pid;
	struct buf text;	   /* one sentence */
	struct buf detail, remedy; /* further ones, or none */
};

/* These fill @finding, and return the summary's status. */
int finding_of_incident(struct finding *finding, struct summary *summary,
			const struct incident *incident);
int finding_of_waits(struct finding *finding, struct summary *summary, struct row *row);
int finding_of_state(struct finding *finding, struct summary *summary, struct row *row,
		     enum thread_state state);
int finding_of_pressure(struct finding *finding, struct summary *summary,
			const struct row_path *path, enum stall stall);

/* Fails the summary if memory ran out for the sentences. Returns its status. */
int finding_check(const struct finding *finding, struct summary *summary);
void finding_done(struct finding *finding);

/* Appends "neighbor /batch (gzip, pid 7)", or just the cause. */
void incident_say_cause(struct buf *out, const struct summary *summary,
			const struct incident *incident);

#endif
