/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Names those who hold a CPU while others wait, and remembers what blame must say of them after
 * they have gone. A runner's name stands for the names of a thread and of its process.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_RUNNERS_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_RUNNERS_H

#include "analyze/replay/core.h"
#include "analyze/replay/measures/runlog.h"

#define RUNNER_TICK_BITS 30 /* about a second */

/* Starts zeroed. */
struct runners {
	struct intmap pair_numbers; /* by the two names */
	struct name_pair *pairs;
	size_t pair_capacity;
	struct intmap processes; /* by owner and process name */
	size_t swept_count;
};

/* What a thread remembers. Starts zeroed. */
struct runner_cache {
	uint32_t owner;
	uint32_t runner_name;
	uint32_t tick;
	uint32_t name;
	uint8_t prio;
};

void runners_look_up(struct runners *runners, struct core *core, const struct thread *thread,
		     struct runner_cache *cache);

static inline uint64_t runner_of(struct runners *runners, struct core *core,
				 const struct thread *thread, struct runner_cache *cache)
{
	if (unlikely(cache->tick != (uint32_t)(core->clock.now_ns >> RUNNER_TICK_BITS) + 1 ||
		     cache->owner != thread->stint.cgroup || cache->name != thread->stint.name ||
		     cache->prio != thread->stint.prio))
		runners_look_up(runners, core, thread, cache);
	return runner_key(cache->owner, cache->runner_name);
}

uint32_t runners_thread_name(const struct runners *runners, uint64_t runner);
/* The same owner, with the name of the process alone. */
uint64_t runners_process(const struct runners *runners, uint64_t runner);
/* All but the time of the row for @process. */
struct task_blame_row runners_describe(const struct runners *runners, uint64_t process);

/* Forgets the processes that have long not run, if there are many. Returns 0 or -ENOMEM. */
int runners_sweep(struct runners *runners, uint64_t now_ns);
void runners_done(struct runners *runners);

#endif
