// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/results.h"

#include <stdlib.h>

#include "format/base/limits.h"

rarely_called void results_fail(struct results *results, int code)
{
	if (results->status)
		return;
	results->status = code;
	if (code == -ENOMEM)
		error_format(results->err, "out of memory");
	else if (code == -E2BIG)
		error_format(
			results->err,
			"so many cgroups wait for each other that their blame has more than %d "
			"shares at once, which is the limit; a shorter --interval may make fewer",
			LIMIT_BLAME_SHARES);
}

rarely_called void results_over_limit(struct results *results, const char *what, long limit)
{
	if (!results->status)
		results->status = error_set(results->err, -E2BIG,
					    "more than %ld %s, which is past the limit; "
					    "check that the input is sound",
					    limit, what);
}

void results_spend(struct results *results, uint64_t steps)
{
	struct effort *effort = &results->effort;

	effort->steps += steps;
	if (!results->status &&
	    effort->steps > LIMIT_FREE_STEPS + effort->events * LIMIT_STEPS_PER_EVENT)
		results->status = error_set(
			results->err, -E2BIG,
			"it has too few events for so many busy cgroups and windows, and is past the "
			"limit of %d steps for each; a longer --interval may take fewer",
			LIMIT_STEPS_PER_EVENT);
}

struct result *results_new(struct results *results, enum result_type type, size_t extra)
{
	struct result *result = results->status ? NULL : malloc(sizeof(*result) + extra);

	if (!result) {
		results_fail(results, -ENOMEM);
		return NULL;
	}
	memset(result, 0, sizeof(*result));
	result->link.size_bytes = sizeof(*result) + extra;
	result->type = type;
	result->label_ns = clock_label(results->clock, results->clock->now_ns);
	result->wall_offset_ns = results->clock->wall_offset_ns;
	return result;
}

void results_send(struct results *results, struct result *result)
{
	results_check(results, results->sink->put(results->sink, result));
}

void results_send_event(struct results *results, const struct event *event, uint32_t window)
{
	struct event unused;
	struct result *result =
		results_new(results, RESULT_EVENT, event_copy(&unused, event, NULL));

	if (!result)
		return;
	event_copy(&result->event, event, result + 1);
	result->window = window;
	results_send(results, result);
}
