/* SPDX-License-Identifier: Apache-2.0 */
/* What a replay is asked for. */
#ifndef PERFREEL_ANALYZE_REPLAY_OPTIONS_H
#define PERFREEL_ANALYZE_REPLAY_OPTIONS_H

#include "analyze/model/moment.h"
#include "analyze/model/result.h"

struct replay_options {
	struct moment from;
	struct moment to;
	/* The only time that counts between those two, in order and apart; or none. Borrowed. */
	const struct time_span *spans;
	size_t span_count;
	/* The length of the windows to cut for latency, or 0 to follow the stream's own. */
	uint64_t interval_ns;
	uint64_t origin_ns;   /* where those start, or 0 for the first event */
	uint64_t min_wait_ns; /* shorter waits get no row; NOT_SEEN for no rows at all */
	uint64_t end_ns;      /* of the input, or 0 if that is not known */
	bool live;	      /* sends a RESULT_SYNC after each window */
};

#endif
