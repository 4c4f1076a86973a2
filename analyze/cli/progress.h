/* SPDX-License-Identifier: Apache-2.0 */
/* A line on the terminal that says how far a long piece of work is. Any thread may add. */
#ifndef PERFREEL_ANALYZE_CLI_PROGRESS_H
#define PERFREEL_ANALYZE_CLI_PROGRESS_H

#include <pthread.h>

#include "format/base/util.h"

struct progress {
	pthread_mutex_t lock;
	bool enabled;
	bool shown;
	uint64_t done;
	uint64_t total;
	uint64_t due_ns;
};

/* Shows nothing if @quiet, or unless stderr is a terminal. */
void progress_init(struct progress *progress, uint64_t total, bool quiet);
void progress_add(struct progress *progress, uint64_t amount);
/* Clears the line. */
void progress_done(struct progress *progress);

#endif
