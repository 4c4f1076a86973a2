/* SPDX-License-Identifier: Apache-2.0 */
/* What is known of an input, apart from its events. */
#ifndef PERFREEL_ANALYZE_MODEL_INPUT_INFO_H
#define PERFREEL_ANALYZE_MODEL_INPUT_INFO_H

#include "format/base/util.h"

/* Known once the input is open. */
struct input_info {
	const char *path; /* of its first file, for messages */
	const char *kind; /* the name of its format, such as "reel" or "perf.data" */
	const char *host; /* "" when neither the input nor --host tells */
	char uid[40];	  /* the same whenever this run is read, however far it had got */
	bool has_windows; /* it sends its own */
	uint64_t events;  /* about how many scheduler events it holds, or 0 if unknown */
	bool has_extent;  /* the next three are known */
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t wall_offset_ns; /* at the start */
};

/* Known once it has run. */
struct input_result {
	bool damaged;	  /* it was partly read, and has said on stderr where */
	bool has_wakeups; /* false if it can show only the waits that follow preemption */
};

#endif
