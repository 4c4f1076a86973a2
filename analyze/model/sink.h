/* SPDX-License-Identifier: Apache-2.0 */
/* Where an input puts its events. */
#ifndef PERFREEL_ANALYZE_MODEL_SINK_H
#define PERFREEL_ANALYZE_MODEL_SINK_H

#include "analyze/model/event.h"
#include "analyze/model/names.h"

struct sink {
	/*
	 * Takes @count events, and copies what they point to. Batches of hundreds cost least.
	 * A @count of 0 says that more is long in coming, so what has been gathered must move on.
	 * Returns 0, or -errno when the input must stop and pass that on, leaving its error unset.
	 */
	int (*put)(struct sink *sink, const struct event *events, size_t count);
	/* Tells how far the input is, in any unit. May be NULL. */
	void (*progress)(struct sink *sink, uint64_t done, uint64_t total);
	struct names *names;
	/*
	 * Tells how far below its peak the input's memory is. The sink may hold that much more, and
	 * so have work while the input decodes. It returns once it holds no more. May be NULL.
	 */
	void (*lend)(struct sink *sink, size_t bytes);
};

#endif
