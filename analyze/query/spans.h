/* SPDX-License-Identifier: Apache-2.0 */
/* What each thread did and when: for each host its gaps, and then one thread after another. */
#ifndef PERFREEL_ANALYZE_QUERY_SPANS_H
#define PERFREEL_ANALYZE_QUERY_SPANS_H

#include "analyze/query/selection.h"

enum span_kind {
	SPAN_GAP = 0,
	SPAN_WAIT = 1,
	SPAN_RUN = 2,
	SPAN_OFF_CPU = 3,
};

/* All text is clean. */
struct thread_span {
	bool new_host, new_cgroup, new_thread; /* not that of the span before */
	char *host;
	uint64_t min_wait_ns; /* the host's greatest */
	bool has_wakeups;     /* in all its traces */
	char *cgroup;	      /* a gap has neither of these */
	char *thread;	      /* "nginx 101" */

	enum span_kind kind;
	uint64_t start_ns, length_ns;
	char *reason; /* of a gap; the kind of a wait; "blocked" or "stopped" */

	/* As in the views, with -1 or "" for NULL. */
	int64_t cpu, lost_events, waker_tid, io;
	char *waker_cgroup, *function;
};

/* Starts zeroed but for the first. */
struct spans {
	struct selection *selection;
	sqlite3_stmt *stmt;
	int64_t host, cgroup, thread;
	struct thread_span span;
};

/* The next span, valid until the next call. NULL at the end, or once the selection has failed. */
const struct thread_span *spans_next(struct spans *spans);
void spans_done(struct spans *spans);

/* Whether any thread has one, selected or not. */
bool spans_exist(struct selection *selection);

#endif
