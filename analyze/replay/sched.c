// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/sched.h"

#include <assert.h>
#include <stdlib.h>

#include "analyze/replay/threads.h"

/* How far the clocks of two CPUs may disagree. */
#define MAX_SKEW_NS NS_PER_MS

static rarely_called struct cpu *add_cpu(struct core *core, uint32_t id)
{
	struct cpu *cpu = calloc(1, core->cpu_size);

	if (!cpu || array_reserve(&core->cpus, &core->cpu_capacity, id + 1)) {
		free(cpu);
		results_fail(&core->results, -ENOMEM);
		return NULL;
	}
	cpu->id = (uint16_t)id;
	cpu->since_ns = max_u64(core->clock.started_ns, core->clock.dark_until_ns);
	return core->cpus[id] = cpu;
}

/* NULL for CPU_UNKNOWN, and on failure. */
static inline struct cpu *cpu_at(struct core *core, uint32_t id)
{
	if (likely(id < core->cpu_capacity && core->cpus[id]))
		return core->cpus[id];
	return id == CPU_UNKNOWN ? NULL : add_cpu(core, id);
}

static inline void note_name(struct core *core, struct thread *thread, uint32_t name)
{
	if (unlikely(name != thread->stint.name) && name != NAME_UNKNOWN)
		thread_rename(core, thread, name);
}

/* NULL for the idle task, and on failure. */
static inline struct thread *thread_at(struct core *core, uint32_t tid, uint32_t name)
{
	struct thread *thread = tid ? intmap_get(&core->threads, tid) : NULL;

	if (unlikely(!thread) && tid)
		thread = threads_add(core, tid);
	if (thread)
		note_name(core, thread, name);
	return thread;
}

static inline void set_state(struct core *core, struct thread *thread, enum thread_state state,
			     uint16_t cpu)
{
	thread_move(core, thread, state, cpu);
	thread->flags &= THREAD_EXITING | THREAD_HEIR;
	thread->since_ns = core->clock.now_ns;
}

static rarely_called void lose_track(struct core *core, struct thread *thread)
{
	thread_move(core, thread, THREAD_UNKNOWN, thread->cpu);
}

static inline bool is_off_queue(const struct thread *thread)
{
	return thread->state == THREAD_SLEEPING || thread->state == THREAD_BLOCKED ||
	       thread->state == THREAD_STOPPED;
}

/* Running. */

static inline void credit(struct core *core, struct cpu *cpu)
{
	uint64_t ns = core->clock.now_ns - cpu->credited_ns;

	cpu->credited_ns = core->clock.now_ns;
	if (cpu->current && ns && core->clock.counting)
		measures_call(core, ran, cpu->current, ns);
}

void sched_credit_all(struct core *core)
{
	core_for_each_cpu(cpu, core)
		credit(core, cpu);
}

static inline void start_run(struct core *core, struct cpu *cpu, struct thread *thread)
{
	assert(!cpu->known);
	cpu->known = true;
	cpu->current = thread;
	cpu->since_ns = cpu->credited_ns = core->clock.now_ns;
	if (thread)
		set_state(core, thread, THREAD_RUNNING, cpu->id);
}

/* Leaves @cpu unknown, and the state of its thread for the caller to change. */
static inline void end_run(struct core *core, struct cpu *cpu, bool certain)
{
	if (certain)
		credit(core, cpu);
	measures_call(core, end_run, cpu, certain);
	if (!cpu->current && cpu->known && certain)
		cpu->idle_ns += core->clock.now_ns - cpu->since_ns;
	cpu->known = false;
	cpu->current = NULL;
	cpu->since_ns = max_u64(cpu->since_ns, core->clock.now_ns);
}

static rarely_called void lose_run(struct core *core, struct cpu *cpu, bool certain)
{
	struct thread *thread = cpu->current;

	end_run(core, cpu, certain);
	if (thread)
		lose_track(core, thread);
}

/* Waiting. */

static inline uint16_t queue_at(struct core *core, uint32_t cpu_id)
{
	return cpu_at(core, cpu_id) ? (uint16_t)cpu_id : CPU_UNKNOWN;
}

static inline void start_wait(struct core *core, struct thread *thread, enum wait_kind kind,
			      uint32_t cpu_id)
{
	assert(thread->state != THREAD_WAITING);
	thread->kind = kind;
	set_state(core, thread, THREAD_WAITING, queue_at(core, cpu_id));
}

/* How long @thread had surely waited by @seen_ns. An untraced CPU may have taken it at any time. */
static uint64_t waited_ns(const struct core *core, const struct thread *thread, uint64_t seen_ns)
{
	return core->lacks_cpus ? 0 : sub_or_zero(seen_ns, thread->since_ns);
}

/* Gives up on a wait that is known to have lasted until @seen_ns. */
static rarely_called void censor(struct core *core, struct thread *thread, uint64_t seen_ns)
{
	assert(thread->state == THREAD_WAITING);
	lose_track(core, thread);
	if (thread->flags & THREAD_DOUBTFUL)
		return;
	thread->flags |= THREAD_CENSORED;
	if (core->clock.counting)
		measures_call(core, censor, thread, waited_ns(core, thread, seen_ns), false);
}

void sched_count_open(struct core *core)
{
	for (size_t i = 0; i < core->known_count; i++) {
		struct thread *thread = core->known[i];

		if (thread->state == THREAD_WAITING && !(thread->flags & THREAD_DOUBTFUL))
			measures_call(core, censor, thread,
				      waited_ns(core, thread, core->clock.now_ns), true);
	}
}

/* Whatever @thread was thought to be doing, it is not. */
static rarely_called void forget(struct core *core, struct thread *thread)
{
	if (thread->state == THREAD_RUNNING)
		lose_run(core, core->cpus[thread->cpu], false);
	else
		lose_track(core, thread);
}

/* Switches. */

/* @thread leaves @cpu, where it was not known to be. */
static rarely_called void correct_cpu(struct core *core, struct cpu *cpu, struct thread *thread)
{
	const struct replay_clock *clock = &core->clock;
	uint64_t since_ns = cpu->since_ns;

	if (cpu->known) {
		core->omitted_switches += clock->counting;
		core->omitted_ns = clock->now_ns;
		lose_run(core, cpu, false);
		if (thread && thread->state == THREAD_WAITING)
			censor(core, thread, since_ns);
		since_ns = NEVER;
	}
	if (thread)
		forget(core, thread);
	/* Where no switch can have been missed, it has had the CPU all along. */
	if (since_ns > clock->now_ns || !clock->tracing_is_stated)
		return;
	start_run(core, cpu, thread);
	since_ns = max_u64(since_ns, max_u64(core->window->start_ns, clock->counting_since_ns));
	cpu->credited_ns = min_u64(clock->now_ns, since_ns);
}

static inline struct thread *find_prev(struct core *core, struct cpu *cpu,
				       const struct event *event)
{
	struct thread *thread = cpu->current;

	if (likely(cpu->known && event->tid == (thread ? thread->stint.tid : 0))) {
		if (thread)
			note_name(core, thread, event->name);
		return thread;
	}
	/* A leader that another thread's exec has killed may die under that thread's old tid. */
	if (thread && thread->flags & THREAD_EXITING && event->state == SWITCH_DEAD)
		return thread;
	thread = thread_at(core, event->tid, event->name);
	correct_cpu(core, cpu, thread);
	return thread;
}

static rarely_called void bury(struct core *core, struct cpu *cpu, struct thread *thread)
{
	/* Up to Linux 4.4 at least, a leader that an exec killed shares its tid with its heir. */
	if ((thread->flags & (THREAD_HEIR | THREAD_EXITING)) == THREAD_HEIR) {
		thread->flags = 0;
		lose_track(core, thread);
		return;
	}
	if (thread->stint.figures.unmeasured && !thread->stint.figures.waits) {
		cpu->unborn_tid = thread->stint.tid;
		cpu->unborn_ns = core->clock.now_ns;
	}
	threads_remove(core, thread);
}

static inline void switch_out(struct core *core, struct cpu *cpu, struct thread *thread,
			      enum switch_state state)
{
	static const uint8_t states[] = {
		[SWITCH_RUNNABLE] = THREAD_WAITING,  [SWITCH_ASLEEP] = THREAD_SLEEPING,
		[SWITCH_BLOCKED] = THREAD_BLOCKED,   [SWITCH_STOPPED] = THREAD_STOPPED,
		[SWITCH_AMBIGUOUS] = THREAD_WAITING,
	};
	bool queued = states[state] == THREAD_WAITING;

	if (core->clock.counting)
		measures_call(core, switch_out, thread);
	if (unlikely(state == SWITCH_DEAD)) {
		bury(core, cpu, thread);
	} else if (unlikely(core->clock.blind)) {
		set_state(core, thread, THREAD_UNKNOWN, cpu->id);
	} else if (queued || unlikely(thread->flags & THREAD_WOKEN)) {
		start_wait(core, thread, queued ? WAIT_PREEMPT : WAIT_WAKEUP, cpu->id);
		if (state != SWITCH_RUNNABLE)
			thread->flags |= THREAD_DOUBTFUL;
	} else {
		set_state(core, thread, states[state], cpu->id);
	}
}

/* @thread was not known to wait, or this CPU is losing events. */
static rarely_called void switch_in_unmeasured(struct core *core, struct cpu *cpu,
					       struct thread *thread)
{
	bool unwoken = thread && is_off_queue(thread) && core->clock.counting;

	if (thread)
		forget(core, thread);
	if (thread && core->clock.counting)
		measures_call(core, switch_in, thread, cpu, NOT_SEEN);
	if (cpu->since_ns <= core->clock.now_ns) {
		start_run(core, cpu, thread);
	} else {
		/* The next switch may be one of those that are lost. */
		end_run(core, cpu, false);
		if (thread)
			set_state(core, thread, THREAD_UNKNOWN, thread->cpu);
	}
	if (unwoken && cpu->known)
		thread->flags |= THREAD_UNWOKEN;
}

static inline void switch_in(struct core *core, struct cpu *cpu, struct thread *thread)
{
	uint64_t wait_ns = thread ? core->clock.now_ns - thread->since_ns : 0;

	/* A second wakeup, with switches omitted: it may have run and slept unseen. */
	if (thread && unlikely(thread->flags & THREAD_REWOKEN) && thread->state == THREAD_WAITING &&
	    core->omitted_ns > thread->since_ns)
		censor(core, thread, thread->since_ns);
	if (unlikely((thread && thread->state != THREAD_WAITING) ||
		     cpu->since_ns > core->clock.now_ns)) {
		switch_in_unmeasured(core, cpu, thread);
		return;
	}
	start_run(core, cpu, thread);
	if (thread && core->clock.counting)
		measures_call(core, switch_in, thread, cpu, wait_ns);
}

static inline void take_switch(struct core *core, const struct event *event)
{
	struct cpu *cpu = cpu_at(core, event->cpu);
	struct thread *thread;

	if (!cpu)
		return;
	core->switches++;
	thread = find_prev(core, cpu, event);
	end_run(core, cpu, true);
	if (thread)
		switch_out(core, cpu, thread, event->state);
	switch_in(core, cpu, thread_at(core, event->next_tid, event->next_name));
}

/* Wakeups and migrations. */

static rarely_called void wake_running(struct core *core, struct thread *thread,
				       const struct event *event)
{
	bool late = thread->flags & THREAD_UNWOKEN && event->state != WAKEUP_QUEUED &&
		    event->cpu != thread->cpu;

	/* sched_waking can come before the switch-out that it undoes. */
	if (event->state == WAKEUP_WAKING) {
		thread->flags |= THREAD_WOKEN;
		return;
	}
	if (!late && (event->state != WAKEUP_NEW || thread->stint.figures.waits))
		return;
	thread->flags &= ~THREAD_UNWOKEN;
	if (core->clock.now_ns - thread->since_ns <= MAX_SKEW_NS && core->clock.counting)
		measures_call(core, wake_late, thread, late ? WAIT_WAKEUP : WAIT_NEW);
}

/* Where clocks are skewed, a brief thread's whole life can be stamped before its first wakeup. */
static rarely_called bool has_died_already(struct core *core, const struct event *event)
{
	const struct cpu *cpu = cpu_at(core, event->target_cpu);

	return cpu && cpu->unborn_tid == event->tid &&
	       core->clock.now_ns - cpu->unborn_ns <= MAX_SKEW_NS;
}

/*
 * Where CPUs are untraced, a waiting thread that is woken, or moved to where it was, has been away
 * unseen. Returns whether @event sends @thread, which does not run, to such a CPU.
 */
static rarely_called bool leaves_sight(struct core *core, struct thread *thread,
				       const struct event *event)
{
	const struct cpu *cpu = cpu_at(core, event->target_cpu);
	bool leaves = cpu && cpu->untraced;

	if (thread->state == THREAD_WAITING &&
	    (leaves || event->type == EVENT_WAKEUP || event->target_cpu == thread->cpu))
		censor(core, thread, core->clock.now_ns);
	if (leaves)
		set_state(core, thread, THREAD_UNKNOWN, thread->cpu);
	return leaves;
}

/* It was preempted on its way to sleep, and has been queued ever since. */
static rarely_called void wake_queued(struct core *core, struct thread *thread)
{
	uint64_t since_ns = thread->since_ns;

	start_wait(core, thread, WAIT_PREEMPT, thread->cpu);
	thread->since_ns = since_ns;
}

static inline void take_wakeup(struct core *core, const struct event *event)
{
	struct thread *thread = thread_at(core, event->tid, event->name);

	if (!thread || unlikely(core->clock.blind))
		return;
	if (unlikely(thread->state == THREAD_RUNNING)) {
		wake_running(core, thread, event);
		return;
	}
	if (unlikely(event->state == WAKEUP_NEW) && has_died_already(core, event)) {
		sched_retire(core, event->tid);
		return;
	}
	if (unlikely(core->lacks_cpus) && leaves_sight(core, thread, event))
		return;
	if (unlikely(thread->state == THREAD_WAITING)) {
		if (!(thread->flags & THREAD_DOUBTFUL)) {
			thread->flags |= THREAD_REWOKEN;
			return;
		}
		lose_track(core, thread);
	}
	if (likely(event->state != WAKEUP_QUEUED))
		start_wait(core, thread, event->state == WAKEUP_NEW ? WAIT_NEW : WAIT_WAKEUP,
			   event->target_cpu);
	else if (is_off_queue(thread))
		wake_queued(core, thread);
}

static inline void take_migration(struct core *core, const struct event *event)
{
	struct thread *thread = thread_at(core, event->tid, event->name);

	if (!thread || thread->state == THREAD_RUNNING ||
	    (unlikely(core->lacks_cpus) && leaves_sight(core, thread, event)) ||
	    thread->cpu == event->target_cpu)
		return;
	if (core->clock.counting)
		measures_call(core, migrate, thread);
	if (thread->state == THREAD_WAITING)
		thread_move(core, thread, THREAD_WAITING, queue_at(core, event->target_cpu));
	else
		thread->cpu = (uint16_t)event->target_cpu;
}

/* Births, deaths and moves between cgroups. */

rarely_called void sched_retire(struct core *core, uint32_t tid)
{
	struct thread *thread = intmap_get(&core->threads, tid);

	if (!thread)
		return;
	forget(core, thread);
	threads_remove(core, thread);
}

static rarely_called void take_fork(struct core *core, const struct event *event)
{
	struct thread *child, *parent;

	sched_retire(core, event->tid);
	child = thread_at(core, event->tid, event->name);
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

static rarely_called void take_exec(struct core *core, const struct event *event)
{
	struct thread *thread = intmap_get(&core->threads, event->other_tid);
	struct thread *leader = intmap_get(&core->threads, event->tid);
	struct cpu *cpu = NULL;

	if (!thread || thread == leader || !event->tid)
		return;
	/* If it has slept since it took the leader's tid, it was taken for a thread of its own. */
	if (leader && leader->state == THREAD_RUNNING && leader->cpu == event->cpu) {
		cpu = core->cpus[leader->cpu];
		lose_run(core, cpu, true);
		forget(core, thread);
	}
	sched_retire(core, event->tid);
	threads_renumber(core, thread, event->tid);
	thread->flags |= THREAD_HEIR;
	if (cpu)
		start_run(core, cpu, thread);
}

static rarely_called void take_exit(struct core *core, const struct event *event)
{
	struct thread *thread = intmap_get(&core->threads, event->tid);

	if (thread)
		thread->flags |= THREAD_EXITING;
}

flattened void sched_take(struct core *core, const struct event *event)
{
	core->events++;
	if (event->type == EVENT_SWITCH)
		take_switch(core, event);
	else if (event->type == EVENT_WAKEUP)
		take_wakeup(core, event);
	else if (event->type == EVENT_MIGRATE)
		take_migration(core, event);
	else if (event->type == EVENT_FORK)
		take_fork(core, event);
	else if (event->type == EVENT_EXEC)
		take_exec(core, event);
	else if (event->type == EVENT_EXIT)
		take_exit(core, event);
}

void sched_member(struct core *core, const struct event *event)
{
	struct thread *thread = thread_at(core, event->tid, NAME_UNKNOWN);
	struct group *group = groups_find(&core->groups, event->cgroup);

	if (!thread || thread->groups[event->state] == group)
		return;
	if (thread->state == THREAD_RUNNING) {
		measures_call(core, end_turn, core->cpus[thread->cpu]);
		credit(core, core->cpus[thread->cpu]);
	}
	thread_set_group(core, thread, event->state, group);
}

/* What cannot be seen. */

void sched_lack_cpu(struct core *core, uint32_t id)
{
	struct cpu *cpu = cpu_at(core, id);

	if (cpu)
		cpu->untraced = core->lacks_cpus = true;
}

void sched_unseen(struct core *core, uint32_t tid)
{
	struct thread *thread = intmap_get(&core->threads, tid);

	for (size_t i = 0; !tid && i < core->known_count; i++)
		if (core->known[i]->state == THREAD_WAITING)
			censor(core, core->known[i], 0);
	if (thread && thread->state == THREAD_WAITING)
		censor(core, thread, 0);
	else if (thread && is_off_queue(thread))
		lose_track(core, thread);
	results_spend(&core->results, tid ? 0 : core->known_count);
}

static void lose_cpu(struct core *core, struct cpu *cpu, uint64_t end_ns)
{
	lose_run(core, cpu, true);
	cpu->since_ns = max_u64(cpu->since_ns, end_ns);
}

void sched_lose(struct core *core, int32_t id, uint64_t end_ns)
{
	for (size_t i = 0; i < core->known_count; i++) {
		struct thread *thread = core->known[i];

		if (thread->state == THREAD_WAITING)
			censor(core, thread, core->clock.now_ns);
		else if (is_off_queue(thread))
			lose_track(core, thread);
	}
	if (id < 0) {
		core_for_each_cpu(cpu, core)
			lose_cpu(core, cpu, end_ns);
	} else if (cpu_at(core, (uint32_t)id)) {
		lose_cpu(core, core->cpus[id], end_ns);
	}
	threads_prune_known(core);
}

void sched_done(struct core *core)
{
	core_for_each_cpu(cpu, core)
		free(cpu);
	free(core->cpus);
}
