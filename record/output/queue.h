/* SPDX-License-Identifier: Apache-2.0 */
/* A thread that works through a bounded queue, so that whoever adds to it never waits. */
#ifndef PERFREEL_RECORD_OUTPUT_QUEUE_H
#define PERFREEL_RECORD_OUTPUT_QUEUE_H

#include "format/base/util.h"

struct work_queue;

/* Embed it in what is queued. */
struct work {
	struct work *next;
	size_t cost;
};

/*
 * @run gets each piece of work to own, and NULL at the end. Its thread takes no signal, so there a
 * closed pipe or a file size limit is only an errno. Returns 0 or -errno.
 */
int work_queue_new(void (*run)(void *context, struct work *work), void *context,
		   struct work_queue **out);
/* Waits until all is done. Accepts NULL. */
void work_queue_free(struct work_queue *queue);

/* Takes @work, unless other work is unfinished and together they would cost more than @limit. */
bool work_queue_offer(struct work_queue *queue, struct work *work, size_t limit);

#endif
