/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Writes a stretch of recordings as a recording that stands alone. It holds the chunks that a
 * replay of that stretch reads, which begin earlier and end later, and says which time counts.
 */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_CUT_H
#define PERFREEL_ANALYZE_INPUT_CUT_CUT_H

#include "analyze/input/input.h"
#include "analyze/model/moment.h"

struct cut_options {
	struct moment from; /* an offset counts from the start of the earliest input */
	struct moment to;
	bool redact;
	bool quiet; /* does not say what redaction drops; damage is still reported */
};

struct cut_result {
	uint64_t size_bytes;
	uint64_t duration_ns; /* that counts, summed over the runs */
	bool damaged;	      /* an input is, and has said on stderr where */
};

/*
 * Writes to @fd, which may be a pipe. Uses up @inputs, as running them does; their recorder may
 * still be at work. Returns 0, -ERANGE if nothing lies in that time, -ENOEXEC if an input is no
 * recording, or another -errno.
 */
int cut_write(const struct input_list *inputs, const struct cut_options *options, int fd,
	      struct cut_result *result, struct error *err);

#endif
