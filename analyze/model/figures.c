// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/figures.h"

#include <stdlib.h>

#include "format/base/hash.h"
#include "format/base/intmap.h"

#define MIN_ROOM 32
#define SLOTS_PER_PAIR 4 /* in a table this empty, the processor foresees most branches */
#define FEW_PAIRS 64 /* their table fits on the stack, and is too small for crowding to matter */
#define MAX_IDLE_ROOM 128 /* more is given back after a window, for other cgroups to use */

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSES] = {
		[CAUSE_SELF] = "self",	       [CAUSE_IDLE] = "idle",
		[CAUSE_UNKNOWN] = "unknown",   [CAUSE_THROTTLED] = "throttled",
		[CAUSE_NEIGHBOR] = "neighbor",
	};

	return names[cause];
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[THREAD_STATES] = {
		[THREAD_UNKNOWN] = "unknown", [THREAD_RUNNING] = "running",
		[THREAD_WAITING] = "waiting", [THREAD_SLEEPING] = "sleeping",
		[THREAD_BLOCKED] = "blocked", [THREAD_STOPPED] = "stopped",
	};

	return names[state];
}

void wait_totals_merge(struct wait_totals *totals, const struct wait_totals *other)
{
	totals->run_ns += other->run_ns;
	for (size_t cause = 0; cause < ARRAY_SIZE(totals->blame_ns); cause++)
		totals->blame_ns[cause] += other->blame_ns[cause];
	totals->pinned_ns += other->pinned_ns;
	totals->unmeasured += other->unmeasured;
	totals->censored += other->censored;
	totals->max_censored_ns = max_u64(totals->max_censored_ns, other->max_censored_ns);
	totals->open += other->open;
	totals->max_open_ns = max_u64(totals->max_open_ns, other->max_open_ns);
}

/* @slots is an empty hash table of @shape, for the positions of those kept, plus one. */
static void sum_repeats(struct pairs *pairs, struct intmap shape, uint32_t *slots)
{
	struct pair *items = pairs->items;
	uint32_t kept = 0;

	for (const struct pair *pair = items, *end = items + pairs->count; pair < end; pair++) {
		uint32_t at = intmap_home(&shape, pair->key);

		while (slots[at] && items[slots[at] - 1].key != pair->key)
			at = (at + 1) & (shape.capacity - 1);
		if (slots[at]) {
			items[slots[at] - 1].value += pair->value;
		} else {
			items[kept] = *pair;
			slots[at] = ++kept;
		}
	}
	pairs->count = kept;
}

int pairs_compact(struct pairs *pairs)
{
	struct intmap shape = { .capacity = FEW_PAIRS * SLOTS_PER_PAIR };
	uint32_t *slots;

	if (pairs->count < 2)
		return 0;
	if (pairs->count <= FEW_PAIRS) {
		sum_repeats(pairs, shape, (uint32_t[FEW_PAIRS * SLOTS_PER_PAIR]){ 0 });
		return 0;
	}
	while (shape.capacity < SLOTS_PER_PAIR * pairs->count)
		shape.capacity *= 2;
	shape.salt = (uint32_t)hash_secretly("pairs", 5);
	slots = calloc(shape.capacity, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	sum_repeats(pairs, shape, slots);
	free(slots);
	return 0;
}

int pairs_make_room(struct pairs *pairs, size_t extra)
{
	if (pairs_compact(pairs) < 0)
		return -ENOMEM;
	return array_reserve(&pairs->items, &pairs->capacity,
			     pairs->count + max_u64(extra, max_u64(pairs->count / 2, MIN_ROOM)));
}

void pairs_done(struct pairs *pairs)
{
	free(pairs->items);
	*pairs = (struct pairs){ 0 };
}

void pairs_clear(struct pairs *pairs)
{
	pairs->count = 0;
	if (pairs->capacity > MAX_IDLE_ROOM)
		pairs_done(pairs);
}

int figures_merge(struct figures *figures, const struct figures *other, bool with_culprits)
{
	const struct pair *culprits = other->culprits.items, *uncounted = other->uncounted.items;

	wait_totals_merge(&figures->totals, &other->totals);
	if (with_culprits && pairs_reserve(&figures->culprits, other->culprits.count) < 0)
		return -ENOMEM;
	for (size_t i = 0; with_culprits && i < other->culprits.count; i++)
		if (pairs_add(&figures->culprits, culprits[i].key, culprits[i].value) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < other->uncounted.count; i++)
		if (histogram_add_bucket(&figures->waits, (uint32_t)uncounted[i].key,
					 uncounted[i].value) < 0)
			return -ENOMEM;
	return histogram_merge(&figures->waits, &other->waits);
}

void figures_clear(struct figures *figures)
{
	figures->totals = (struct wait_totals){ 0 };
	pairs_clear(&figures->culprits);
	pairs_clear(&figures->uncounted);
	histogram_clear(&figures->waits);
}

void figures_done(struct figures *figures)
{
	pairs_done(&figures->culprits);
	pairs_done(&figures->uncounted);
	histogram_done(&figures->waits);
}
