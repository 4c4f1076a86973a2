// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/threads.h"

#include <assert.h>
#include <stdlib.h>

#include "format/base/limits.h"

rarely_called struct thread *threads_add(struct core *core, uint32_t tid)
{
	struct thread *thread;

	if (core->threads.count >= LIMIT_LIVE_THREADS) {
		results_over_limit(&core->results, "threads alive at once", LIMIT_LIVE_THREADS);
		return NULL;
	}
	thread = calloc(1, THREAD_BYTES);
	if (!thread ||
	    array_reserve(&core->known, &core->known_capacity, core->threads.count + 1) ||
	    intmap_set(&core->threads, tid, thread) < 0) {
		free(thread);
		results_fail(&core->results, -ENOMEM);
		return NULL;
	}
	thread->cpu = CPU_UNKNOWN;
	thread->stint.tid = tid;
	for (int role = 0; role < TREE_ROLES; role++)
		thread->groups[role] = group_get(core->groups.unknown);
	measures_call(enter, core, thread, thread->state);
	return thread;
}

rarely_called void threads_add_known(struct core *core, struct thread *thread)
{
	assert(core->known_count < core->known_capacity);
	core->known[core->known_count++] = thread;
	thread->known_slot = (uint32_t)core->known_count;
}

static void remove_known(struct core *core, struct thread *thread)
{
	struct thread *last = core->known[--core->known_count];

	core->known[thread->known_slot - 1] = last;
	last->known_slot = thread->known_slot;
	thread->known_slot = 0;
}

void threads_prune_known(struct core *core)
{
	for (size_t i = core->known_count; i--;)
		if (core->known[i]->state == THREAD_UNKNOWN)
			remove_known(core, core->known[i]);
}

static void send_stint(struct core *core, struct thread *thread, bool last)
{
	struct stint *stint = &thread->stint;

	measures_call(flush_thread, core, thread, last);
	if (!stint->id)
		return;
	stint->last = last;
	core_send_stint(core, stint, RESULT_STINT);
	stint->id = last ? 0 : stint->id;
	stint->last = false;
	stint->figures = (struct stint_figures){ 0 };
}

static void forget_tid(struct core *core, uint32_t tid)
{
	intmap_remove(&core->threads, tid);
	core->recent[tid % RECENT_THREADS].tid = 0;
}

static void thread_free(struct thread *thread)
{
	measures_call(free_thread, thread);
	free(thread);
}

rarely_called void threads_remove(struct core *core, struct thread *thread)
{
	assert(thread->state != THREAD_RUNNING || core->cpus[thread->cpu]->current != thread);
	measures_call(leave, core, thread, thread->state, THREAD_UNKNOWN);
	thread->stint.exited = true;
	send_stint(core, thread, true);
	if (thread->known_slot)
		remove_known(core, thread);
	forget_tid(core, thread->stint.tid);
	for (int role = 0; role < TREE_ROLES; role++)
		group_put(&core->groups, thread->groups[role]);
	thread_free(thread);
}

void threads_renumber(struct core *core, struct thread *thread, uint32_t tid)
{
	if (!results_check(&core->results, intmap_set(&core->threads, tid, thread)))
		return;
	/* A row of task_latency has one tid, so this is a new task there. */
	thread->stint.exited = true;
	send_stint(core, thread, true);
	forget_tid(core, thread->stint.tid);
	thread->stint.exited = false;
	thread->stint.forked = core->clock.counting;
	thread->stint.tid = tid;
	thread->stint.task = 0;
}

rarely_called void thread_rename(struct core *core, struct thread *thread, uint32_t name)
{
	bool had_name = thread->stint.name != NAME_UNKNOWN;

	if (had_name)
		send_stint(core, thread, true);
	thread->stint.name = name;
	/* A brief command shows its name only as it dies, and that is the name to keep. */
	if (had_name && core->clock.counting)
		core_stint(core, thread);
}

void thread_set_group(struct core *core, struct thread *thread, enum tree_role role,
		      struct group *group)
{
	struct group *old = thread->groups[role];

	measures_call(leave, core, thread, thread->state, thread->state);
	if (role == TREE_NAMES) {
		send_stint(core, thread, true);
		thread->stint.cgroup = group->id;
	}
	thread->groups[role] = group_get(group);
	group_put(&core->groups, old);
	measures_call(enter, core, thread, thread->state);
}

void threads_flush(struct core *core, bool last)
{
	intmap_for_each(entry, &core->threads)
		send_stint(core, entry->ptr, last);
}

void threads_done(struct core *core)
{
	intmap_for_each(entry, &core->threads)
		thread_free(entry->ptr);
	intmap_done(&core->threads);
	free(core->known);
}
