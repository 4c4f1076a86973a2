/* SPDX-License-Identifier: Apache-2.0 */
/* What is known of an input, apart from its events. */
#ifndef PERFREEL_ANALYZE_MODEL_INPUT_INFO_H
#define PERFREEL_ANALYZE_MODEL_INPUT_INFO_H

#include "analyze/model/moment.h"

/* Known once the input is open. */
struct input_info {
	const char *path; /* of its first file, for messages */
	const char *kind; /* the name of its format, such as "reel" or "perf.data" */
	const char *host; /* "" when neither the input nor --host tells */
	char uid[40];	  /* the same whenever this run is read, however far it had got */
	bool has_windows; /* it sends its own */
	uint64_t events;  /* about how many scheduler events it holds, or 0 if unknown */
	bool has_extent;  /* the rest is known */
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t wall_offset_ns; /* at the start */
	uint64_t origin_ns;	/* where windows of a chosen length are counted from */
	/* Unless @only_to_ns is 0, no other time of it may count, as in a cut of a recording. */
	uint64_t only_from_ns;
	uint64_t only_to_ns;
};

/* What --from and --to leave of an input that has an extent, on its own clock. */
static inline void input_info_range(const struct input_info *info, struct moment from,
				    struct moment to, uint64_t *from_ns, uint64_t *to_ns)
{
	*from_ns = max_u64(moment_resolve(from, info->start_ns, info->wall_offset_ns, 0),
			   info->only_from_ns);
	*to_ns = min_u64(moment_resolve(to, info->start_ns, info->wall_offset_ns, INT64_MAX),
			 info->only_to_ns ?: INT64_MAX);
}

/* Known once it has run. */
struct input_result {
	bool damaged;	  /* it was partly read, and has said on stderr where */
	bool has_wakeups; /* false if it can show only the waits that follow preemption */
};

#endif
