/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns raw tracepoint records into events, by the kernel's own format text. The text and the
 * records are untrusted.
 */
#ifndef PERFREEL_ANALYZE_INPUT_TRACEPOINT_H
#define PERFREEL_ANALYZE_INPUT_TRACEPOINT_H

#include "analyze/sink.h"
#include "format/error.h"

struct tracepoints;

/* Borrows @names. Returns 0 or -ENOMEM. */
int tracepoints_new(bool big_endian, struct names *names, struct tracepoints **out);
void tracepoints_free(struct tracepoints *tracepoints); /* accepts NULL */

/*
 * Learns one format. Those of no use to replay are accepted and ignored, as is one seen before.
 * Returns -EBADMSG for malformed text. Add only the formats of events that were recorded.
 */
int tracepoints_add(struct tracepoints *tracepoints, const char *text, size_t size,
		    struct error *err);

/* Whether the format of @name, such as "sched_switch", was added. */
bool tracepoints_has(const struct tracepoints *tracepoints, const char *name);

enum tracepoint_result {
	TRACEPOINT_IGNORED, /* of no use, as sched_waking is where there is sched_wakeup */
	TRACEPOINT_EVENT,   /* @event is filled, all but its time and CPU */
	TRACEPOINT_NEWTASK, /* @note has tid and clone_flags */
	TRACEPOINT_ATTACH,  /* @note has tid, hierarchy_id, kernel_id and path */
};

/* What a record says about membership. */
struct tracepoint_note {
	uint32_t tid;
	uint32_t hierarchy_id;
	uint64_t clone_flags;
	uint64_t kernel_id;
	const char *path; /* into the record, and ends with a NUL there */
};

/* Returns an enum tracepoint_result, or -EBADMSG for a record that cannot be what it claims. */
int tracepoints_decode(struct tracepoints *tracepoints, const void *data, size_t size,
		       struct event *event, struct tracepoint_note *note);

#endif
