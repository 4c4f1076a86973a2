// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/sched.h"

#include "analyze/replay/lives.h"
#include "analyze/replay/moves.h"

/* How far the clocks of two CPUs may disagree. */
#define MAX_SKEW_NS NS_PER_MS
/* A runnable thread that is woken after this long was frozen. */
#define MIN_FREEZE_NS (10 * NS_PER_MS)

/* Switches. */

/* Gives the thread that leaves @cpu, where it was not known to be. */
static rarely_called struct thread *correct_cpu(struct core *core, struct cpu *cpu,
						const struct event *event)
{
	const struct replay_clock *clock = &core->clock;
	bool fresh = !intmap_get(&core->threads, event->tid);
	struct thread *thread = threads_obtain(core, event->tid, event->name);
	uint64_t since_ns = cpu->since_ns;

	if (cpu->known) {
		core->omitted_switches += clock->counting;
		core->omitted_ns = clock->now_ns;
		move_lose_run(core, cpu, false);
		if (thread && thread->state == THREAD_WAITING)
			move_censor(core, thread, since_ns);
		since_ns = NEVER;
	} else if (!clock->tracing_is_stated) {
		/* perf starts its CPUs in turn, so this one may have switched unseen until now. */
		core->omitted_ns = clock->now_ns;
	}
	if (since_ns > clock->now_ns || !clock->tracing_is_stated) {
		if (thread)
			move_forget(core, thread);
		return thread;
	}
	/* No switch can have been missed, so it has had the CPU all along. */
	if (thread && thread->state == THREAD_RUNNING)
		move_forget(core, thread);
	if (thread) {
		measures_call(revise, core, thread, THREAD_RUNNING, since_ns, fresh);
		move_lose_track(core, thread);
	}
	move_start_run(core, cpu, thread, THREAD_UNKNOWN);
	since_ns = max_u64(since_ns, max_u64(core->recorded->start_ns, clock->counting_since_ns));
	cpu->credited_ns = min_u64(clock->now_ns, since_ns);
	return thread;
}

static rarely_called void bury(struct core *core, struct cpu *cpu, struct thread *thread)
{
	/* Up to Linux 4.4 at least, a leader that an exec killed shares its tid with its heir. */
	if ((thread->flags & (THREAD_HEIR | THREAD_EXITING)) == THREAD_HEIR) {
		thread->flags = 0;
		move_lose_track(core, thread);
		return;
	}
	if ((thread->flags & (THREAD_UNMEASURED | THREAD_WAITED)) == THREAD_UNMEASURED) {
		cpu->unborn_tid = thread->stint.tid;
		cpu->unborn_ns = core->clock.now_ns;
	}
	threads_remove(core, thread);
}

static inline void switch_out(struct core *core, struct cpu *cpu, struct thread *thread,
			      enum thread_state from, enum switch_state state)
{
	static const struct {
		bool queued;
		uint8_t left_as;
		uint16_t flags; /* of its wait */
	} meanings[] = {
		[SWITCH_RUNNABLE] = { true, THREAD_STOPPED, 0 },
		[SWITCH_PREEMPTED] = { true, THREAD_UNKNOWN, THREAD_PREEMPTED },
		[SWITCH_AMBIGUOUS] = { true, THREAD_SLEEPING, THREAD_DOUBTFUL },
		[SWITCH_ASLEEP] = { false, THREAD_SLEEPING, THREAD_DOUBTFUL },
		[SWITCH_BLOCKED] = { false, THREAD_BLOCKED, THREAD_DOUBTFUL },
		[SWITCH_STOPPED] = { false, THREAD_STOPPED, THREAD_DOUBTFUL },
	};
	enum thread_state left_as = meanings[state].left_as;
	bool queued = meanings[state].queued;

	measures_call(switch_out, core, thread);
	thread->left_as = left_as;
	if (unlikely(state == SWITCH_DEAD)) {
		bury(core, cpu, thread);
	} else if (unlikely(core->clock.blind)) {
		move_to(core, thread, from, THREAD_UNKNOWN, cpu->id);
	} else if (queued || unlikely(thread->flags & THREAD_WOKEN)) {
		move_start_wait(core, thread, from, queued ? WAIT_PREEMPT : WAIT_WAKEUP, cpu->id);
		thread->flags |= meanings[state].flags;
	} else if (group_is_frozen(&core->groups, thread_group(thread))) {
		move_freeze(core, thread);
	} else {
		assert(left_as != THREAD_RUNNING && left_as != THREAD_WAITING);
		move_to(core, thread, from, left_as, cpu->id);
	}
}

/* @thread was not known to wait, or this CPU is losing events. */
static rarely_called void switch_in_unmeasured(struct core *core, struct cpu *cpu,
					       struct thread *thread)
{
	bool unwoken = thread && thread_is_off_queue(thread) && core->clock.counting;

	if (thread)
		move_forget(core, thread);
	if (thread && !(thread->flags & THREAD_CENSORED))
		thread->flags |= THREAD_UNMEASURED;
	if (thread && core->clock.counting)
		measures_call(switch_in, core, thread, cpu, NOT_SEEN);
	if (cpu->since_ns <= core->clock.now_ns) {
		move_start_run(core, cpu, thread, THREAD_UNKNOWN);
	} else {
		/* The next switch may be one of those that are lost. */
		move_end_run(core, cpu, false);
		if (thread)
			move_to(core, thread, thread->state, THREAD_UNKNOWN, thread->cpu);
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
		move_censor(core, thread, thread->since_ns);
	if (unlikely((thread && thread->state != THREAD_WAITING) ||
		     cpu->since_ns > core->clock.now_ns)) {
		switch_in_unmeasured(core, cpu, thread);
		return;
	}
	move_start_run(core, cpu, thread, THREAD_WAITING);
	if (!thread)
		return;
	thread->flags |= THREAD_WAITED;
	if (core->clock.counting)
		measures_call(switch_in, core, thread, cpu, wait_ns);
}

static inline void end_switched_run(struct core *core, struct cpu *cpu, struct thread *thread,
				    enum thread_state from, const struct event *event)
{
	move_end_run(core, cpu, true);
	if (!thread)
		return;
	thread->stint.prio = event->prio ?: thread->stint.prio;
	switch_out(core, cpu, thread, from, event->state);
}

/* The thread that leaves is not the one that @cpu was known to run. */
static rarely_called void end_unknown_run(struct core *core, struct cpu *cpu,
					  const struct event *event)
{
	struct thread *thread = cpu->current;

	/* A leader that another thread's exec has killed may die under that thread's old tid. */
	if (!thread || !(thread->flags & THREAD_EXITING) || event->state != SWITCH_DEAD)
		thread = correct_cpu(core, cpu, event);
	end_switched_run(core, cpu, thread, thread ? thread->state : THREAD_UNKNOWN, event);
}

static inline void take_switch(struct core *core, const struct event *event)
{
	struct cpu *cpu = core_obtain_cpu(core, event->cpu);
	struct thread *thread;

	if (!cpu)
		return;
	core->switches++;
	thread = cpu->current;
	if (likely(cpu->known && event->tid == (thread ? thread->stint.tid : 0))) {
		if (thread)
			thread_note_name(core, thread, event->name);
		end_switched_run(core, cpu, thread, THREAD_RUNNING, event);
	} else {
		end_unknown_run(core, cpu, event);
	}
	thread = threads_obtain(core, event->next_tid, event->next_name);
	if (thread)
		thread->stint.prio = event->next_prio ?: thread->stint.prio;
	switch_in(core, cpu, thread);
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
	if (!late && (event->state != WAKEUP_NEW || thread->flags & THREAD_WAITED))
		return;
	thread->flags &= ~THREAD_UNWOKEN;
	if (core->clock.now_ns - thread->since_ns > MAX_SKEW_NS)
		return;
	thread->flags |= THREAD_WAITED;
	if (core->clock.counting)
		measures_call(wake_late, core, thread, late ? WAIT_WAKEUP : WAIT_NEW);
}

/* Where clocks are skewed, a brief thread's whole life can be stamped before its first wakeup. */
static rarely_called bool has_died_already(struct core *core, const struct event *event)
{
	const struct cpu *cpu = core_obtain_cpu(core, event->target_cpu);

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
	const struct cpu *cpu = core_obtain_cpu(core, event->target_cpu);
	bool leaves = cpu && cpu->untraced;

	if (thread->state == THREAD_WAITING &&
	    (leaves || event->type == EVENT_WAKEUP || event->target_cpu == thread->cpu))
		move_censor(core, thread, core->clock.now_ns);
	if (leaves)
		move_to(core, thread, thread->state, THREAD_UNKNOWN, thread->cpu);
	return leaves;
}

/* It was preempted on its way to sleep, and has been queued ever since. */
static rarely_called void wake_queued(struct core *core, struct thread *thread)
{
	uint64_t since_ns = thread->since_ns;

	if (thread->state == THREAD_WAITING) {
		move_forget(core, thread);
	} else if (thread_is_off_queue(thread)) {
		measures_call(revise, core, thread, THREAD_WAITING, since_ns, false);
		move_start_wait(core, thread, thread->state, WAIT_PREEMPT, thread->cpu);
		thread->since_ns = since_ns;
		thread->flags |= THREAD_PREEMPTED;
	}
}

/*
 * Whether a wakeup shows that @thread, which was thought to wait, had left its queue. Linux 6.1 to
 * 6.12 without commit f718faf3940e switch a task out as runnable when the v1 freezer takes it.
 */
static rarely_called bool had_left(struct core *core, struct thread *thread,
				   const struct event *event)
{
	bool thawed = thread->kind == WAIT_PREEMPT && event->state != WAKEUP_QUEUED &&
		      !(thread->flags & (THREAD_PREEMPTED | THREAD_REWOKEN)) &&
		      core->clock.now_ns - thread->since_ns >= MIN_FREEZE_NS &&
		      core->omitted_ns <= thread->since_ns;

	if (thawed || thread->flags & THREAD_DOUBTFUL)
		return true;
	thread->flags |= THREAD_REWOKEN;
	return false;
}

static inline void find_waker(struct core *core, struct waker *out, const struct event *event)
{
	const struct cpu *cpu = event->cpu < core->cpu_capacity ? core->cpus[event->cpu] : NULL;
	const struct thread *thread = cpu ? cpu->current : NULL;

	*out = (struct waker){ .tid = event->waker };
	if (!waker_tid(out))
		return;
	if (unlikely(!thread || thread->stint.tid != event->waker))
		thread = intmap_get(&core->threads, event->waker);
	if (thread)
		*out = (struct waker){ event->waker, thread->stint.cgroup, thread->stint.name };
	if (unlikely(out->cgroup == CGROUP_UNKNOWN && !core->groups.unknown->announced) &&
	    core->clock.counting)
		groups_announce(&core->groups, core->groups.unknown);
}

static inline void take_waking(struct core *core, const struct event *event)
{
	struct thread *thread = threads_obtain(core, event->tid, event->name);

	/* One that waits has its waker, unless it turns out to have left. */
	if (!thread || (thread->state == THREAD_WAITING && thread->kind != WAIT_PREEMPT))
		return;
	find_waker(core, &thread->waker, event);
	thread->flags |= THREAD_WAKING;
}

static inline void wake(struct core *core, struct thread *thread, const struct event *event)
{
	bool waited = thread->state == THREAD_WAITING;
	enum thread_state from;
	uint16_t cpu;

	if (unlikely(waited))
		measures_call(revise, core, thread, thread->left_as, thread->since_ns, false);
	if (core->clock.counting && event->state != WAKEUP_NEW)
		measures_call(wake, core, thread, waited ? thread->left_as : thread->state);
	if (unlikely(waited))
		move_lose_track(core, thread);
	cpu = core_queue(core, event->target_cpu);
	from = thread->state;
	assert(from != THREAD_RUNNING);
	move_start_wait(core, thread, from, event->state == WAKEUP_NEW ? WAIT_NEW : WAIT_WAKEUP,
			cpu);
}

static inline void take_wakeup(struct core *core, const struct event *event)
{
	struct thread *thread = threads_obtain(core, event->tid, event->name);
	bool has_waker;

	if (!thread)
		return;
	has_waker = thread->flags & THREAD_WAKING && event->waker == WAKER_UNKNOWN;
	thread->flags &= ~THREAD_WAKING;
	if (unlikely(core->clock.blind))
		return;
	if (unlikely(event->state == WAKEUP_NEW) && thread->state != THREAD_RUNNING &&
	    has_died_already(core, event)) {
		lives_retire(core, event->tid);
		return;
	}
	if (unlikely(core->lacks_cpus) && thread->state != THREAD_RUNNING &&
	    leaves_sight(core, thread, event))
		return;
	if (unlikely(thread->state == THREAD_WAITING) && !had_left(core, thread, event))
		return;
	if (!has_waker)
		find_waker(core, &thread->waker, event);
	if (unlikely(thread->state == THREAD_RUNNING))
		wake_running(core, thread, event);
	else if (unlikely(event->state == WAKEUP_QUEUED))
		wake_queued(core, thread);
	else
		wake(core, thread, event);
}

static inline void take_migration(struct core *core, const struct event *event)
{
	struct thread *thread = threads_obtain(core, event->tid, event->name);

	if (!thread || thread->state == THREAD_RUNNING ||
	    (unlikely(core->lacks_cpus) && leaves_sight(core, thread, event)) ||
	    thread->cpu == event->target_cpu)
		return;
	measures_call(migrate, core, thread);
	if (thread->state == THREAD_WAITING)
		thread_move(core, thread, THREAD_WAITING, THREAD_WAITING,
			    core_queue(core, event->target_cpu));
	else
		thread->cpu = (uint16_t)event->target_cpu;
}

inline void sched_take(struct core *core, const struct event *event)
{
	core->events++;
	if (event->type == EVENT_SWITCH)
		take_switch(core, event);
	else if (event->type == EVENT_WAKEUP)
		take_wakeup(core, event);
	else if (event->type == EVENT_MIGRATE)
		take_migration(core, event);
	else if (event->type == EVENT_WAKING)
		take_waking(core, event);
	else if (event->type == EVENT_BLOCKED)
		measures_call(take, core, event);
	else
		lives_take(core, event);
}
