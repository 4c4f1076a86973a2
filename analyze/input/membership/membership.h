/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Works out which cgroup each thread was in from all that a recording says: scans, sightings,
 * forks and attach events. It hears of state records ahead of the trace, so it can date a move or
 * a birth that the recorder noticed only later. It sends EVENT_CGROUP, EVENT_CGROUP_GONE,
 * EVENT_MEMBER, EVENT_THREAD and EVENT_RETIRE. Calls return 0 or -errno, from the sink or with
 * @err filled.
 */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_MEMBERSHIP_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_MEMBERSHIP_H

#include "analyze/input/tracepoint/tracepoint.h"

/* How far membership_foresee() runs ahead of the other calls. */
#define MEMBERSHIP_LOOKAHEAD_NS (2 * NS_PER_S)

struct membership;

/* Borrows @sink and @err. @has_attach says whether attach events were traced. */
int membership_new(struct sink *sink, bool has_attach, struct error *err, struct membership **out);
void membership_free(struct membership *membership); /* accepts NULL */

/*
 * Takes every state record, early and in time order, and copies what it needs. At the start and
 * after a gap in the state lane, the caller foresees as far as the end of the next keyframe.
 */
int membership_foresee(struct membership *membership, const struct record *record);

enum membership_break {
	BREAK_PAUSE,
	BREAK_TRACE_HOLE, /* which may hide a pause */
	BREAK_STATE_HOLE,
};

/* Comes between the records on either side of a stretch in which moves may be unrecorded. */
int membership_foresee_break(struct membership *membership, uint64_t start_ns, uint64_t end_ns,
			     enum membership_break kind);

/* The calls below come in time order. The caller has flushed its own events to the sink. */

/* When membership_advance() next has something to send, or UINT64_MAX. */
uint64_t membership_deadline_ns(const struct membership *membership);
/* Sends what is due up to and including @now_ns. */
int membership_advance(struct membership *membership, uint64_t now_ns);
/* The sink has reached @now_ns, so what was foreseen too late takes effect no earlier. */
void membership_set_time(struct membership *membership, uint64_t now_ns);

/* Takes an EVENT_FORK, EVENT_EXEC or EVENT_EXIT, and sends it on with what follows from it. */
int membership_lifecycle(struct membership *membership, const struct event *event);
int membership_note(struct membership *membership, uint64_t time_ns, enum tracepoint_result type,
		    const struct tracepoint_note *note);
/* Forks and moves may have gone unseen up to @end_ns. Also called where the stream starts. */
int membership_gap(struct membership *membership, uint64_t start_ns, uint64_t end_ns);

/*
 * When a gap ends, more must be foreseen before membership_advance() to @now_ns: the state lane as
 * far as the next keyframe if it lacks a scan, and then the trace as far as the time given, or 0.
 */
bool membership_lacks_scan(const struct membership *membership, uint64_t now_ns);
uint64_t membership_trace_wanted_ns(const struct membership *membership, uint64_t now_ns);
/* These two take what the trace holds after @now_ns, in any order. */
int membership_foresee_fork(struct membership *membership, uint64_t now_ns, uint64_t time_ns,
			    uint32_t tid);
void membership_foresee_gap(struct membership *membership, uint64_t now_ns, uint64_t start_ns);

/*
 * Gives the stream's id for the recorder's cgroup @id, sending its definition first if need be.
 * That is CGROUP_UNKNOWN where the definition was lost, or the cgroup is gone.
 */
int membership_cgroup(struct membership *membership, uint64_t now_ns, uint32_t id, uint32_t *out);

#endif
