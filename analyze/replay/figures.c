// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/figures.h"

#include <stdlib.h>

#include "format/hash.h"
#include "format/intmap.h"

#define MIN_CULPRIT_ROOM 32
#define MAX_IDLE_ROOM 2048 /* more is given back after a window, for other cgroups to use */

const char *cause_name(enum cause cause)
{
	static const char *const names[] = { "self", "idle", "unknown", "throttled", "neighbor" };

	return names[cause];
}

void tallies_merge(struct tallies *tallies, const struct tallies *other)
{
	tallies->run_ns += other->run_ns;
	for (size_t cause = 0; cause < ARRAY_SIZE(tallies->blame_ns); cause++)
		tallies->blame_ns[cause] += other->blame_ns[cause];
	tallies->unmeasured += other->unmeasured;
	tallies->censored += other->censored;
	tallies->max_censored_ns = max_u64(tallies->max_censored_ns, other->max_censored_ns);
	tallies->open += other->open;
	tallies->max_open_ns = max_u64(tallies->max_open_ns, other->max_open_ns);
}

int culprits_compact(struct culprits *culprits)
{
	struct intmap shape = { .capacity = 2 };
	uint32_t *slots; /* a hash table of the positions of those kept, plus one */
	uint32_t kept = 0;

	if (culprits->count < 2)
		return 0;
	while (shape.capacity < 2 * culprits->count)
		shape.capacity *= 2;
	shape.salt = (uint32_t)hash_secretly("culprits", 8);
	slots = calloc(shape.capacity, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	for (size_t i = 0; i < culprits->count; i++) {
		struct pair pair = culprits->items[i];
		uint32_t at = intmap_home(&shape, pair.key);

		while (slots[at] && culprits->items[slots[at] - 1].key != pair.key)
			at = (at + 1) & (shape.capacity - 1);
		if (slots[at]) {
			culprits->items[slots[at] - 1].value += pair.value;
		} else {
			culprits->items[kept] = pair;
			slots[at] = ++kept;
		}
	}
	culprits->count = kept;
	free(slots);
	return 0;
}

int culprits_make_room(struct culprits *culprits)
{
	if (culprits_compact(culprits) < 0)
		return -ENOMEM;
	return array_reserve(&culprits->items, &culprits->capacity,
			     culprits->count + max_u64(culprits->count / 2, MIN_CULPRIT_ROOM));
}

int figures_merge(struct figures *figures, const struct figures *other, bool with_culprits)
{
	tallies_merge(&figures->tallies, &other->tallies);
	for (size_t i = 0; with_culprits && i < other->culprits.count; i++)
		if (figures_blame(figures, other->culprits.items[i].key,
				  other->culprits.items[i].value) < 0)
			return -ENOMEM;
	return histogram_merge(&figures->waits, &other->waits);
}

void figures_clear(struct figures *figures)
{
	figures->tallies = (struct tallies){ 0 };
	figures->culprits.count = 0;
	if (figures->culprits.capacity > MAX_IDLE_ROOM) {
		free(figures->culprits.items);
		figures->culprits = (struct culprits){ 0 };
	}
	histogram_clear(&figures->waits);
}

void figures_done(struct figures *figures)
{
	free(figures->culprits.items);
	figures->culprits = (struct culprits){ 0 };
	histogram_done(&figures->waits);
}
