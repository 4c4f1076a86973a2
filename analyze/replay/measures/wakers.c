// SPDX-License-Identifier: Apache-2.0
/* Who ends the sleeps of each cgroup's threads, and how long those were. */
#include "analyze/replay/measure.h"

#define WAKER_SLOT_BITS 18
#define WAKER_SLOTS (1 << WAKER_SLOT_BITS)
#define MAX_WAKER_PROBES 8

/* A hash table that is sent and emptied whenever a row finds no place in it. */
struct wakers {
	struct measure m;
	size_t count;
	uint32_t used[WAKER_SLOTS];
	struct waker_row slots[WAKER_SLOTS]; /* one with no wakeups is free */
};

static rarely_called void wakers_flush(struct measure *m)
{
	struct wakers *wakers = container_of(m, struct wakers, m);
	size_t size = wakers->count * sizeof(*wakers->slots);
	struct result *result = size ? results_new(&m->core->results, RESULT_WAKERS, size) : NULL;
	struct waker_row *rows = result ? (struct waker_row *)(result + 1) : NULL;

	for (size_t i = 0; i < wakers->count; i++) {
		if (rows)
			rows[i] = wakers->slots[wakers->used[i]];
		wakers->slots[wakers->used[i]].wakeups = 0;
	}
	if (result) {
		result->wakers = (struct result_wakers){ wakers->count, rows };
		results_send(&m->core->results, result);
	}
	wakers->count = 0;
}

static inline bool same_wakers(const struct waker_row *a, const struct waker_row *b)
{
	return a->cgroup == b->cgroup && a->waker_cgroup == b->waker_cgroup &&
	       a->waker_name == b->waker_name && a->by_thread == b->by_thread;
}

static inline void wakers_wake(struct measure *m, struct thread *thread, enum thread_state state)
{
	struct wakers *wakers = container_of(m, struct wakers, m);
	const struct waker *waker = &thread->waker;
	struct waker_row key = { thread->stint.cgroup, waker->cgroup, waker->name,
				 .by_thread = waker->tid != WAKER_INTERRUPT };
	uint32_t home =
		((key.cgroup * 0x9e3779b1U + key.waker_cgroup) * 0x85ebca6bU + key.waker_name) *
			0xc2b2ae35U >>
		(32 - WAKER_SLOT_BITS);
	struct waker_row *row = &wakers->slots[home];

	if (waker->tid == WAKER_UNKNOWN)
		return;
	for (uint32_t probe = 1; row->wakeups && !same_wakers(row, &key); probe++) {
		if (probe == MAX_WAKER_PROBES)
			wakers_flush(m);
		row = &wakers->slots[(home + probe * (probe + 1) / 2) % WAKER_SLOTS];
	}
	if (unlikely(!row->wakeups)) {
		if (!thread_group(thread)->announced)
			groups_announce(&m->core->groups, thread_group(thread));
		wakers->used[wakers->count++] = (uint32_t)(row - wakers->slots);
		*row = key;
	}
	row->wakeups++;
	if (state != THREAD_UNKNOWN)
		row->slept_ns += m->core->clock.now_ns - thread->since_ns;
}

const struct measure_ops wakers_measure = {
	.size = sizeof(struct wakers),
	.wake = wakers_wake,
	.flush = wakers_flush,
};
