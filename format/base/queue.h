/* SPDX-License-Identifier: Apache-2.0 */
/* A bounded queue of heap blocks from one thread to another. */
#ifndef PERFREEL_FORMAT_BASE_QUEUE_H
#define PERFREEL_FORMAT_BASE_QUEUE_H

#include <pthread.h>

#include "format/base/util.h"

/* The first member of a block. */
struct queue_link {
	struct queue_link *next;
	size_t size_bytes;
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct queue_link *first;
	struct queue_link **end;
	size_t size_bytes;
	size_t budget_bytes;
	size_t lent_bytes;
	bool is_urgent;
	bool closed;
};

void queue_init(struct queue *queue, size_t budget_bytes);
/* Frees the blocks that are left. */
void queue_done(struct queue *queue);

/* Waits for room. Takes @block even if the queue is closed, which gives -ECANCELED. */
int queue_put(struct queue *queue, struct queue_link *block);

/* Lets it hold @bytes more than its budget from now on, and waits until it does not exceed that. */
void queue_lend(struct queue *queue, size_t bytes);

/* Lets what it holds be taken at once, however little that is. */
void queue_flush(struct queue *queue);

/* Waits for a fair amount, and takes up to the budget as a list. NULL once closed and empty. */
struct queue_link *queue_take(struct queue *queue);

/* Either side may. */
void queue_close(struct queue *queue);

/* Frees the first block of @list, and returns the rest. */
struct queue_link *queue_free_first(struct queue_link *list);

#endif
