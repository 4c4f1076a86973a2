/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One input on its way through replay. The input runs on one thread and the replay on another, so
 * decoding, replay and the caller's inserts overlap. The results are the same at any speed.
 */
#ifndef PERFREEL_ANALYZE_CLI_JOB_H
#define PERFREEL_ANALYZE_CLI_JOB_H

#include "analyze/cli/progress.h"
#include "analyze/input/input.h"
#include "analyze/replay/replay.h"

struct job;

struct job_plan {
	struct input *input;
	struct replay_options options;
	uint64_t from_ns; /* what the input is asked for */
	uint64_t to_ns;
};

/* Starts the threads. Borrows @plan and @progress. */
int job_new(const struct job_plan *plan, struct progress *progress, struct job **out,
	    struct error *err);
/* Stops the threads if they still run. Accepts NULL. */
void job_free(struct job *job);

const struct names *job_names(const struct job *job);

/* The next results as a list to free with queue_free_first(), or NULL at the end. */
struct queue_link *job_take(struct job *job);

/* After the end: whether the input and the replay succeeded. */
int job_finish(struct job *job, struct error *err);

#endif
