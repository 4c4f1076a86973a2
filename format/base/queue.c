// SPDX-License-Identifier: Apache-2.0
#include "format/base/queue.h"

#include <stdlib.h>

void queue_init(struct queue *queue, size_t budget_bytes)
{
	*queue = (struct queue){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.end = &queue->first,
		.budget_bytes = budget_bytes,
	};
}

struct queue_link *queue_free_first(struct queue_link *list)
{
	struct queue_link *rest = list->next;

	free(list);
	return rest;
}

void queue_done(struct queue *queue)
{
	while (queue->first)
		queue->first = queue_free_first(queue->first);
	pthread_cond_destroy(&queue->changed);
	pthread_mutex_destroy(&queue->lock);
}

/* Waking the other thread for every block would cost more than the blocks do. */
static bool is_worth_taking(const struct queue *queue)
{
	return queue->closed || queue->is_urgent || queue->size_bytes >= queue->budget_bytes / 4;
}

static void wait_for_room(struct queue *queue)
{
	while (!queue->closed && queue->size_bytes >= queue->budget_bytes + queue->lent_bytes)
		pthread_cond_wait(&queue->changed, &queue->lock);
}

void queue_lend(struct queue *queue, size_t bytes)
{
	pthread_mutex_lock(&queue->lock);
	queue->lent_bytes = bytes;
	wait_for_room(queue);
	pthread_mutex_unlock(&queue->lock);
}

int queue_put(struct queue *queue, struct queue_link *block)
{
	int ret = 0;

	pthread_mutex_lock(&queue->lock);
	wait_for_room(queue);
	if (queue->closed) {
		free(block);
		ret = -ECANCELED;
	} else {
		block->next = NULL;
		*queue->end = block;
		queue->end = &block->next;
		queue->size_bytes += block->size_bytes;
		if (is_worth_taking(queue))
			pthread_cond_signal(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return ret;
}

void queue_flush(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_urgent = queue->first != NULL;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

struct queue_link *queue_take(struct queue *queue)
{
	struct queue_link *list, **end = &list;
	size_t taken_bytes = 0;

	pthread_mutex_lock(&queue->lock);
	while (!is_worth_taking(queue))
		pthread_cond_wait(&queue->changed, &queue->lock);
	for (list = queue->first; *end && taken_bytes < queue->budget_bytes; end = &(*end)->next)
		taken_bytes += (*end)->size_bytes;
	queue->first = *end;
	*end = NULL;
	queue->size_bytes -= taken_bytes;
	if (!queue->first) {
		queue->end = &queue->first;
		queue->is_urgent = false;
	}
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	return list;
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}
