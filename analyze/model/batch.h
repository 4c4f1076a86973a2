/* SPDX-License-Identifier: Apache-2.0 */
/* Gathers events so that a sink takes hundreds at a time. Calls return what the sink does. */
#ifndef PERFREEL_ANALYZE_MODEL_BATCH_H
#define PERFREEL_ANALYZE_MODEL_BATCH_H

#include <assert.h>

#include "analyze/model/sink.h"

#define BATCH_EVENTS 512

/* Starts zeroed but for @sink. There is always room for one more event. */
struct batch {
	struct sink *sink;
	size_t count;
	struct event events[BATCH_EVENTS];
};

static inline int batch_flush(struct batch *batch)
{
	size_t count = batch->count;

	batch->count = 0;
	return count ? batch->sink->put(batch->sink, batch->events, count) : 0;
}

/* Takes the next @count of @events, which the caller has filled in place. */
static inline int batch_commit(struct batch *batch, size_t count)
{
	batch->count += count;
	assert(batch->count <= BATCH_EVENTS);
	return unlikely(batch->count == BATCH_EVENTS) ? batch_flush(batch) : 0;
}

/* Queues an event that carries its data inline. */
static inline int batch_add(struct batch *batch, const struct event *event)
{
	batch->events[batch->count] = *event;
	return batch_commit(batch, 1);
}

/* Sends any event now, after those that are queued, so that its detail need not outlive the call.
 */
static inline int batch_send(struct batch *batch, const struct event *event)
{
	return batch_add(batch, event) ?: batch_flush(batch);
}

#endif
