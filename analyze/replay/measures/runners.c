// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/runners.h"

#include <stdlib.h>

#include "format/base/limits.h"

/* A name from here on is the number of a pair; below, it is both the thread's and the process's. */
#define FIRST_PAIR (2U * LIMIT_THREAD_NAMES)
#define MIN_SWEPT 4096
#define KEPT_TICKS 64

struct name_pair {
	uint32_t thread;
	uint32_t process;
};

/* An entry's value. */
union process_note {
	struct {
		uint64_t tick : 32, pid : 23, prio : 8, pinned : 1;
	};
	uint64_t bits;
};

static uint32_t tick_at(uint64_t ns)
{
	return (uint32_t)(ns >> RUNNER_TICK_BITS) + 1;
}

/* Without room for the pair, the process's name does for both. */
static uint32_t name_pair(struct runners *runners, struct core *core, struct name_pair pair)
{
	uint64_t key = runner_key(pair.process, pair.thread);
	struct intmap_entry *entry = intmap_find(&runners->pair_numbers, key);
	uint32_t count = runners->pair_numbers.count;

	if (entry)
		return (uint32_t)entry->value;
	if (count == LIMIT_THREAD_NAMES)
		return pair.process;
	if (array_reserve(&runners->pairs, &runners->pair_capacity, count + 1) ||
	    !(entry = intmap_obtain(&runners->pair_numbers, key))) {
		results_fail(&core->results, -ENOMEM);
		return pair.process;
	}
	runners->pairs[count] = pair;
	entry->value = FIRST_PAIR + count;
	return FIRST_PAIR + count;
}

static void note_process(struct runners *runners, struct core *core, const struct thread *thread,
			 uint32_t name)
{
	struct intmap_entry *entry =
		intmap_obtain(&runners->processes, runner_key(thread->stint.cgroup, name));
	union process_note old, note = { .tick = tick_at(core->clock.now_ns),
					 .pid = thread->stint.pid,
					 .prio = thread->stint.prio,
					 .pinned = thread_is_pinned(core, thread) };

	if (!entry) {
		results_fail(&core->results, -ENOMEM);
		return;
	}
	old.bits = entry->value;
	/* The most urgent thread of the last tick or two stands for the process. */
	if (note.tick > old.tick + 1U || old.prio == PRIO_UNKNOWN || note.prio <= old.prio)
		entry->value = note.bits;
}

out_of_line void runners_look_up(struct runners *runners, struct core *core,
				 const struct thread *thread, struct runner_cache *cache)
{
	const struct stint *stint = &thread->stint;
	const struct thread *leader = stint->pid && stint->pid != stint->tid ?
					      intmap_get(&core->threads, stint->pid) :
					      thread;
	struct name_pair pair = { stint->name, leader ? leader->stint.name : NAME_UNKNOWN };
	uint32_t name = stint->name;

	pair.process = pair.process ?: pair.thread;
	if (pair.process != pair.thread)
		name = name_pair(runners, core, pair);
	note_process(runners, core, thread, pair.process);
	*cache = (struct runner_cache){ stint->cgroup, name, tick_at(core->clock.now_ns),
					stint->name, stint->prio };
}

uint32_t runners_thread_name(const struct runners *runners, uint64_t runner)
{
	uint32_t name = (uint32_t)runner;

	return name < FIRST_PAIR ? name : runners->pairs[name - FIRST_PAIR].thread;
}

uint64_t runners_process(const struct runners *runners, uint64_t runner)
{
	uint32_t name = (uint32_t)runner;

	if (name < FIRST_PAIR)
		return runner;
	return runner_key(runner_owner(runner), runners->pairs[name - FIRST_PAIR].process);
}

struct task_blame_row runners_describe(const struct runners *runners, uint64_t process)
{
	const struct intmap_entry *entry = intmap_find(&runners->processes, process);
	union process_note note = { .bits = entry ? entry->value : 0 };

	return (struct task_blame_row){
		runner_owner(process), (uint32_t)process, note.pid, note.prio, note.pinned, 0
	};
}

int runners_sweep(struct runners *runners, uint64_t now_ns)
{
	struct intmap kept = { 0 };

	if (runners->processes.count < 2 * runners->swept_count + MIN_SWEPT)
		return 0;
	intmap_for_each(entry, &runners->processes) {
		union process_note note = { .bits = entry->value };
		struct intmap_entry *copy;

		if (tick_at(now_ns) - (uint32_t)note.tick > KEPT_TICKS)
			continue;
		copy = intmap_obtain(&kept, intmap_key(entry));
		if (!copy) {
			intmap_done(&kept);
			return -ENOMEM;
		}
		copy->value = entry->value;
	}
	intmap_done(&runners->processes);
	runners->processes = kept;
	runners->swept_count = kept.count;
	return 0;
}

void runners_done(struct runners *runners)
{
	intmap_done(&runners->pair_numbers);
	intmap_done(&runners->processes);
	free(runners->pairs);
}
