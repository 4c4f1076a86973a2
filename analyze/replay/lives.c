// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/lives.h"

#include "analyze/replay/moves.h"

rarely_called void lives_retire(struct core *core, uint32_t tid)
{
	struct thread *thread = intmap_get(&core->threads, tid);

	if (!thread)
		return;
	move_forget(core, thread);
	threads_remove(core, thread);
}

static void take_fork(struct core *core, const struct event *event)
{
	struct thread *child, *parent;

	lives_retire(core, event->tid);
	child = threads_obtain(core, event->tid, event->name);
	if (!child)
		return;
	child->stint.forked = core->clock.counting;
	parent = intmap_get(&core->threads, event->other_tid);
	if (!parent)
		return;
	child->cpu = parent->cpu;
	for (int role = 0; role < TREE_ROLES; role++)
		thread_set_group(core, child, role, parent->groups[role]);
}

static void take_exec(struct core *core, const struct event *event)
{
	struct thread *thread = intmap_get(&core->threads, event->other_tid);
	struct thread *leader = intmap_get(&core->threads, event->tid);
	struct cpu *cpu = NULL;

	if (!thread || !event->tid)
		return;
	thread->stint.pid = event->tid;
	if (thread == leader)
		return;
	/* If it has slept since it took the leader's tid, it was taken for a thread of its own. */
	if (leader && leader->state == THREAD_RUNNING && leader->cpu == event->cpu) {
		cpu = core->cpus[leader->cpu];
		move_lose_run(core, cpu, true);
		move_forget(core, thread);
	}
	lives_retire(core, event->tid);
	threads_renumber(core, thread, event->tid);
	thread->flags |= THREAD_HEIR;
	if (cpu)
		move_start_run(core, cpu, thread, thread->state);
}

static void take_exit(struct core *core, const struct event *event)
{
	struct thread *thread = intmap_get(&core->threads, event->tid);

	if (thread)
		thread->flags |= THREAD_EXITING;
}

static void follow_freezer(struct core *core, struct thread *thread)
{
	bool frozen = group_is_frozen(&core->groups, thread_group(thread));

	if (thread->state == THREAD_RUNNING || thread->state == THREAD_WAITING ||
	    frozen == !!(thread->flags & THREAD_FROZEN) || core->clock.blind)
		return;
	if (frozen) {
		thread->left_as = thread->state;
		move_freeze(core, thread);
	} else {
		move_to(core, thread, thread->state, thread->left_as, thread->cpu);
	}
}

/* A cgroup that is said again to be frozen gets back the threads that a gap made unknown. */
static void take_freezer(struct core *core, const struct event *event)
{
	struct group *group = groups_find(&core->groups, event->cgroup);

	if (group == core->groups.unknown || (!group->frozen && !event->state))
		return;
	groups_set_frozen(&core->groups, group, event->state);
	intmap_for_each(entry, &core->threads)
		follow_freezer(core, entry->ptr);
	results_spend(&core->results, core->threads.count);
}

static void take_member(struct core *core, const struct event *event)
{
	struct thread *thread = threads_obtain(core, event->tid, NAME_UNKNOWN);
	struct group *group = groups_find(&core->groups, event->cgroup);

	if (!thread || thread->groups[event->state] == group)
		return;
	if (thread->state == THREAD_RUNNING) {
		measures_call(end_turn, core, core->cpus[thread->cpu]);
		cpu_credit(core, core->cpus[thread->cpu]);
	}
	thread_set_group(core, thread, event->state, group);
	follow_freezer(core, thread);
}

static void take_thread(struct core *core, const struct event *event)
{
	struct thread *thread = threads_obtain(core, event->tid, event->name);

	if (!thread)
		return;
	thread->stint.pid = event->tgid ?: thread->stint.pid;
	thread->allowed_cpus = event->allowed_cpus ?: thread->allowed_cpus;
}

static void take_unseen(struct core *core, uint32_t tid)
{
	struct thread *thread = intmap_get(&core->threads, tid);

	for (size_t i = 0; !tid && i < core->known_count; i++)
		if (core->known[i]->state == THREAD_WAITING)
			move_censor(core, core->known[i], 0);
	if (thread && thread->state == THREAD_WAITING)
		move_censor(core, thread, 0);
	else if (thread && thread_is_off_queue(thread))
		move_forget(core, thread);
	results_spend(&core->results, tid ? 0 : core->known_count);
}

static void take_untraced(struct core *core, uint32_t id)
{
	struct cpu *cpu = core_obtain_cpu(core, id);

	if (cpu)
		cpu->untraced = core->lacks_cpus = true;
}

out_of_line void lives_take(struct core *core, const struct event *event)
{
	switch (event->type) {
	case EVENT_FORK:
		return take_fork(core, event);
	case EVENT_EXEC:
		return take_exec(core, event);
	case EVENT_EXIT:
		return take_exit(core, event);
	case EVENT_MEMBER:
		return take_member(core, event);
	case EVENT_THREAD:
		return take_thread(core, event);
	case EVENT_FREEZER:
		return take_freezer(core, event);
	case EVENT_RETIRE:
		return lives_retire(core, event->tid);
	case EVENT_UNSEEN:
		return take_unseen(core, event->tid);
	default:
		assert(event->type == EVENT_CPU_UNTRACED);
		return take_untraced(core, event->cpu);
	}
}
