/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What leaves a replay: its results, or its failure. A failure is sticky. The part that meets it
 * reports it here and leaves its state safe to use and to free, and the event loop stops.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_RESULTS_H
#define PERFREEL_ANALYZE_REPLAY_RESULTS_H

#include "analyze/model/result.h"
#include "analyze/replay/clock.h"
#include "format/base/error.h"

/* What a replay does and keeps that is not bounded for each event, to hold it to its limits. */
struct effort {
	uint64_t events;
	uint64_t steps;
	size_t shares; /* of blame, in memory */
};

struct results {
	int status;
	struct effort effort;
	const struct replay_clock *clock;
	struct result_sink *sink;
	struct error *err;
};

/* Takes -ENOMEM, -E2BIG for LIMIT_BLAME_SHARES, or the sink's error. */
void results_fail(struct results *results, int code);
void results_over_limit(struct results *results, const char *what, long limit);
/* Adds to the effort, and fails if there has been too much. */
void results_spend(struct results *results, uint64_t steps);

/* Returns whether @ret is a success. */
static inline bool results_check(struct results *results, int ret)
{
	if (unlikely(ret < 0))
		results_fail(results, ret);
	return ret >= 0;
}

/* A result of the present, zeroed, with @extra bytes behind it. NULL after a failure. */
struct result *results_new(struct results *results, enum result_type type, size_t extra);
void results_send(struct results *results, struct result *result);
void results_send_event(struct results *results, const struct event *event, uint32_t window);

#endif
