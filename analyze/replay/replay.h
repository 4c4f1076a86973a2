/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Replays one stream of events into waits, blame and per-window figures, by the definitions in
 * docs/latency.md. A pure state machine: it knows no file format and no SQL, and its memory
 * follows the number of live threads and cgroups. One thread for each replay.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_REPLAY_H
#define PERFREEL_ANALYZE_REPLAY_REPLAY_H

#include "analyze/model/moment.h"
#include "analyze/model/result.h"
#include "format/base/error.h"

struct replay;

struct replay_options {
	struct moment from;
	struct moment to;
	/* The length of the windows to cut for latency, or 0 to follow the stream's own. */
	uint64_t interval_ns;
	uint64_t origin_ns;   /* where those start, or 0 for the first event */
	uint64_t min_wait_ns; /* shorter waits get no row; NOT_SEEN for no rows at all */
	/* What is already known and must not count again, in order. Borrowed. */
	const struct held *held;
	size_t held_count;
	uint64_t end_ns; /* of the input, or 0 if that is not known */
};

/* Borrows @sink, and @err for its own failures. Returns 0 or -ENOMEM. */
int replay_new(const struct replay_options *options, struct result_sink *sink, struct error *err,
	       struct replay **out);
void replay_free(struct replay *replay); /* accepts NULL */

/* These return 0 or -errno. After a failure, only replay_free() is of use. */
int replay_feed(struct replay *replay, const struct event *events, size_t count);
int replay_finish(struct replay *replay);

#endif
