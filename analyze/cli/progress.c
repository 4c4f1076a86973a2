// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "analyze/cli/now.h"

#define REFRESH_NS (100 * NS_PER_MS)

void progress_init(struct progress *progress, uint64_t total, bool quiet)
{
	*progress = (struct progress){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.enabled = !quiet && total && isatty(STDERR_FILENO),
		.total = total,
	};
}

void progress_add(struct progress *progress, uint64_t amount)
{
	if (!progress->enabled)
		return;
	pthread_mutex_lock(&progress->lock);
	progress->done += amount;
	if ((uint64_t)now_ns(CLOCK_MONOTONIC) >= progress->due_ns) {
		/* The cursor goes back to the start, so that a message covers the line. */
		fprintf(stderr, "replaying %3d%%\r", (int)(100 * progress->done / progress->total));
		progress->due_ns = (uint64_t)now_ns(CLOCK_MONOTONIC) + REFRESH_NS;
		progress->shown = true;
	}
	pthread_mutex_unlock(&progress->lock);
}

void progress_done(struct progress *progress)
{
	if (progress->shown)
		fputs("\033[K", stderr);
	pthread_mutex_destroy(&progress->lock);
}
