// SPDX-License-Identifier: Apache-2.0
/* Who ends the sleeps of each cgroup's threads, and how long those were. */
#include "analyze/replay/measures.h"

#define MAX_WAKER_ROWS (1 << 15)
#define WAKER_SLOT_BITS 16
#define WAKER_SLOTS (1 << WAKER_SLOT_BITS)
#define MAX_WAKER_PROBES 24

/* The rows are sent whenever a new one finds no place. */
struct wakers {
	size_t count;
	uint16_t slots[WAKER_SLOTS]; /* a hash table of the rows' positions, plus one */
	struct waker_row rows[MAX_WAKER_ROWS];
};

static rarely_called void wakers_flush(struct core *core)
{
	struct wakers *wakers = measure_state(wakers, core);
	size_t size = wakers->count * sizeof(*wakers->rows);
	struct result *result;

	if (!size)
		return;
	result = results_new(&core->results, RESULT_WAKERS, size);
	if (result) {
		result->wakers.count = wakers->count;
		result->wakers.rows = memcpy(result + 1, wakers->rows, size);
		results_send(&core->results, result);
	}
	memset(wakers->slots, 0, sizeof(wakers->slots));
	wakers->count = 0;
}

static inline bool same_wakers(const struct waker_row *a, const struct waker_row *b)
{
	return a->cgroup == b->cgroup && a->waker_cgroup == b->waker_cgroup &&
	       a->waker_name == b->waker_name && a->by_thread == b->by_thread;
}

/* The slot that has the row for @key, or the free one where that belongs. NULL if it is crowded. */
static inline uint16_t *find_waker_slot(struct wakers *wakers, const struct waker_row *key)
{
	uint32_t at =
		((key->cgroup * 0x9e3779b1U + key->waker_cgroup) * 0x85ebca6bU + key->waker_name) *
			0xc2b2ae35U >>
		(32 - WAKER_SLOT_BITS);

	for (uint32_t probe = 1; probe <= MAX_WAKER_PROBES; at = (at + probe++) % WAKER_SLOTS)
		if (!wakers->slots[at] || same_wakers(&wakers->rows[wakers->slots[at] - 1], key))
			return &wakers->slots[at];
	return NULL;
}

static out_of_line uint16_t *add_waker_row(struct core *core, struct group *group,
					   struct waker_row key, uint16_t *slot)
{
	struct wakers *wakers = measure_state(wakers, core);

	if (!slot || wakers->count == MAX_WAKER_ROWS) {
		wakers_flush(core);
		slot = find_waker_slot(wakers, &key);
	}
	if (!group->announced)
		groups_announce(&core->groups, group);
	wakers->rows[wakers->count++] = key;
	*slot = (uint16_t)wakers->count;
	return slot;
}

static inline void wakers_wake(struct core *core, struct thread *thread, enum thread_state state)
{
	struct wakers *wakers = measure_state(wakers, core);
	const struct waker *waker = &thread->waker;
	struct waker_row key = { thread->stint.cgroup, waker->cgroup, waker->name,
				 .by_thread = waker->tid != WAKER_INTERRUPT };
	struct waker_row *row;
	uint16_t *slot;

	if (waker->tid == WAKER_UNKNOWN)
		return;
	slot = find_waker_slot(wakers, &key);
	if (unlikely(!slot || !*slot))
		slot = add_waker_row(core, thread_group(thread), key, slot);
	row = &wakers->rows[*slot - 1];
	row->wakeups++;
	if (state != THREAD_UNKNOWN)
		row->slept_ns += core->clock.now_ns - thread->since_ns;
}

const struct measure_ops wakers_measure = {
	.size = sizeof(struct wakers),
	.wake = wakers_wake,
	.flush = wakers_flush,
};
