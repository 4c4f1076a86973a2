/* SPDX-License-Identifier: Apache-2.0 */
/* What the waits of a cgroup add up to, by cause and by runner, and the worst of them. */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_SHARES_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_SHARES_H

#include "analyze/replay/measures/runlog.h"
#include "analyze/replay/measures/runners.h"

/* A measured wait that has ended. Its parts and @throttled_ns sum to @wait_ns. */
struct wait {
	struct group *group;
	uint64_t wait_ns;
	uint64_t throttled_ns;
	int64_t label_ns;
	uint32_t tid;
	uint32_t name;
	uint16_t cpu;
	uint8_t kind;
	bool pinned; /* and another CPU was idle when it ended */
	struct parts parts;
};

/* For one window. Starts zeroed. */
struct shares {
	struct pairs runners; /* all parts but the throttled one */
	uint64_t throttled_ns;
	uint64_t pinned_ns;
	size_t expected; /* how many of @runners to make room for at first, by the last window */
	size_t counted;	 /* how many of @runners are in the effort */
};

/* Starts zeroed. */
struct worst_waits {
	uint64_t floor_ns; /* a wait must be longer to be among them */
	struct worst_list *list;
};

static inline enum cause cause_of(const struct group *victim, uint64_t runner)
{
	uint32_t owner = runner_owner(runner);

	if (owner == OWNER_IDLE)
		return CAUSE_IDLE;
	/* Two threads of no known cgroup need not share one. */
	if (owner == OWNER_UNKNOWN || owner == CGROUP_UNKNOWN)
		return CAUSE_UNKNOWN;
	return owner == victim->id ? CAUSE_SELF : CAUSE_NEIGHBOR;
}

/* For so many more @parts, which count towards the effort from now on. */
bool shares_make_room(struct shares *shares, size_t parts, struct results *results);

static inline void shares_add_part(struct shares *shares, struct part part, bool pinned,
				   struct results *results)
{
	struct pairs *runners = &shares->runners;
	size_t count = runners->count;

	if (pinned && runner_owner(part.runner) != OWNER_IDLE)
		shares->pinned_ns += part.ns;
	/* Threads that take turns on a CPU wait for the same one or two again and again. */
	if (count > 0 && runners->items[count - 1].key == part.runner)
		runners->items[count - 1].value += part.ns;
	else if (count > 1 && runners->items[count - 2].key == part.runner)
		runners->items[count - 2].value += part.ns;
	else if (likely(runners->count < runners->capacity) || shares_make_room(shares, 1, results))
		runners->items[runners->count++] = (struct pair){ part.runner, part.ns };
}

void shares_add(struct shares *shares, const struct wait *wait, struct results *results);
/* Sends the blame of @victim, if there is any, and empties @shares. */
void shares_send(struct shares *shares, const struct group *victim, const struct runners *runners,
		 struct results *results);

/* For a wait that is above the floor. May rearrange its parts. */
void worst_waits_add(struct worst_waits *worst, struct wait *wait, const struct runners *runners,
		     struct results *results);
/* Sends those that were added since the last call. */
void worst_waits_send(struct worst_waits *worst, struct results *results);

#endif
