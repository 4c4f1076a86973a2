// SPDX-License-Identifier: Apache-2.0
#include "record/output/queue.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

struct work_queue {
	void (*run)(void *context, struct work *work);
	void *context;
	pthread_t thread;
	pthread_mutex_t lock; /* over all that follows */
	pthread_cond_t changed;
	struct work *first;
	struct work *last;
	size_t cost; /* of what is queued or being run */
	bool ending;
};

/* Settles the cost of the work just run, and waits for the next. */
static struct work *take_next(struct work_queue *queue, size_t done_cost)
{
	struct work *work;

	pthread_mutex_lock(&queue->lock);
	assert(queue->cost >= done_cost);
	queue->cost -= done_cost;
	while (!queue->first && !queue->ending)
		pthread_cond_wait(&queue->changed, &queue->lock);
	work = queue->first;
	if (work)
		queue->first = work->next;
	pthread_mutex_unlock(&queue->lock);
	return work;
}

static void *serve(void *argument)
{
	struct work_queue *queue = argument;
	size_t cost = 0;

	for (struct work *work; (work = take_next(queue, cost));) {
		cost = work->cost;
		queue->run(queue->context, work);
	}
	queue->run(queue->context, NULL);
	return NULL;
}

static void destroy(struct work_queue *queue)
{
	pthread_cond_destroy(&queue->changed);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

int work_queue_new(void (*run)(void *context, struct work *work), void *context,
		   struct work_queue **out)
{
	struct work_queue *queue = calloc(1, sizeof(*queue));
	sigset_t all, old;
	int errnum;

	if (!queue)
		return -ENOMEM;
	queue->run = run;
	queue->context = context;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errnum = pthread_create(&queue->thread, NULL, serve, queue);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (errnum) {
		destroy(queue);
		return -errnum;
	}
	*out = queue;
	return 0;
}

void work_queue_free(struct work_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->ending = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	destroy(queue);
}

bool work_queue_offer(struct work_queue *queue, struct work *work, size_t limit)
{
	bool fits;

	work->next = NULL;
	pthread_mutex_lock(&queue->lock);
	fits = !queue->cost || queue->cost + work->cost <= limit;
	if (fits) {
		*(queue->first ? &queue->last->next : &queue->first) = work;
		queue->last = work;
		queue->cost += work->cost;
		pthread_cond_signal(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return fits;
}
