/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Replays one stream of events into waits, blame and per-window figures, by the definitions in
 * docs/latency.md. A pure state machine: it knows no file format and no SQL, and its memory
 * follows the number of live threads and cgroups. One thread for each replay.
 *
 * Each file uses only those below it:
 *
 *   replay     hands each event to the part that takes it
 *   timeline   the clock, the gaps and the spans that count
 *   windows    opens and closes windows
 *   sched      the state machine; lives has its rarer events, moves its moves, threads its table
 *   measures   the table of what is measured, with a file for each in measures/
 *   core       the threads, CPUs and windows that measures look at, over groups, the cgroups
 *   results    the way out
 */
#ifndef PERFREEL_ANALYZE_REPLAY_REPLAY_H
#define PERFREEL_ANALYZE_REPLAY_REPLAY_H

#include "analyze/replay/options.h"
#include "format/base/error.h"

struct replay;

/* Borrows @sink, and @err for its own failures. Returns 0 or -ENOMEM. */
int replay_new(const struct replay_options *options, struct result_sink *sink, struct error *err,
	       struct replay **out);
void replay_free(struct replay *replay); /* accepts NULL */

/* These return 0 or -errno. After a failure, only replay_free() is of use. */
int replay_feed(struct replay *replay, const struct event *events, size_t count);
int replay_finish(struct replay *replay);

#endif
