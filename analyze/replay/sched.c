// SPDX-License-Identifier: Apache-2.0
/* The thread state machine: which thread sleeps, waits or runs where, and for how long. */
#include <stdlib.h>

#include "analyze/replay/state.h"

/* How far the clocks of two CPUs may disagree. */
#define MAX_SKEW_NS NS_PER_MS

static rarely_called struct cpu *add_cpu(struct replay *replay, uint32_t id)
{
	struct cpu *cpu = calloc(1, sizeof(*cpu));

	if (!cpu || array_reserve(&replay->cpus, &replay->cpu_capacity, id + 1)) {
		free(cpu);
		replay_fail(replay, -ENOMEM);
		return NULL;
	}
	cpu->id = (uint16_t)id;
	cpu->ledger.effort = &replay->effort;
	cpu->since_ns = max_u64(replay->started_ns, replay->dark_until_ns);
	return replay->cpus[id] = cpu;
}

static inline struct cpu *cpu_at(struct replay *replay, uint32_t id)
{
	return likely(id < replay->cpu_capacity && replay->cpus[id]) ? replay->cpus[id] :
								       add_cpu(replay, id);
}

static rarely_called void rename_thread(struct replay *replay, struct thread *thread, uint32_t name)
{
	if (thread->stint.name != NAME_UNKNOWN)
		thread_end_stint(replay, thread);
	thread->stint.name = name;
}

static inline void note_name(struct replay *replay, struct thread *thread, uint32_t name)
{
	if (unlikely(name != thread->stint.name) && name != NAME_UNKNOWN)
		rename_thread(replay, thread, name);
}

/* NULL for the idle task, and on failure. */
static inline struct thread *thread_at(struct replay *replay, uint32_t tid, uint32_t name)
{
	struct thread *thread = tid ? intmap_get(&replay->threads, tid) : NULL;

	if (unlikely(!thread) && tid)
		thread = threads_add(replay, tid);
	if (thread)
		note_name(replay, thread, name);
	return thread;
}

static inline struct stint *stint_of(struct replay *replay, struct thread *thread)
{
	if (unlikely(!thread->stint.id)) {
		thread->stint.id = ++replay->stints;
		groups_ensure_announced(replay, thread->groups[TREE_NAMES]);
	}
	return &thread->stint;
}

static inline void set_state(struct replay *replay, struct thread *thread, enum thread_state state)
{
	thread->state = state;
	thread->flags &= THREAD_EXITING | THREAD_HEIR;
	thread->since_ns = replay->now_ns;
}

/* Whether it went to sleep, and no gap since may have hidden its wakeup. */
static inline bool is_asleep(const struct replay *replay, const struct thread *thread)
{
	return thread->state == THREAD_ASLEEP && thread->since_ns >= replay->blind_until_ns;
}

/* A thread leaves just the quotas that it entered, though more may have appeared since. */
static inline void enter_quotas(struct replay *replay, struct thread *thread, struct cpu *cpu,
				int waiting, int running)
{
	if (likely(!replay->quota_serial))
		return;
	thread->quota_serial = replay->quota_serial;
	thread->quota_role = (uint8_t)replay->quota_role;
	blame_track(replay, thread, cpu, waiting, running);
}

static inline void leave_quotas(struct replay *replay, struct thread *thread, struct cpu *cpu,
				int waiting, int running)
{
	if (unlikely(thread->quota_serial))
		blame_track(replay, thread, cpu, -waiting, -running);
	thread->quota_serial = 0;
}

/* Running. */

/* Tells the ledger who has held @cpu until now. */
static inline void charge(struct replay *replay, struct cpu *cpu)
{
	const struct thread *thread = cpu->current;
	uint32_t owner = thread ? thread->stint.cgroup : cpu->known ? OWNER_IDLE : OWNER_UNKNOWN;

	replay_check(replay, ledger_charge(&cpu->ledger, replay->now_ns, owner,
					   thread ? thread->stint.name : NAME_UNKNOWN));
}

static inline void credit(struct replay *replay, struct cpu *cpu)
{
	struct thread *thread = cpu->current;
	uint64_t ns = replay->now_ns - cpu->credited_ns;

	cpu->credited_ns = replay->now_ns;
	if (!thread || !ns || !replay->counting)
		return;
	group_figures(replay, thread->groups[TREE_NAMES])->tallies.run_ns += ns;
	thread->groups[TREE_NAMES]->fresh.run_ns += ns;
	stint_of(replay, thread)->run_ns += ns;
}

static inline void end_row(struct replay *replay, struct cpu *cpu, uint64_t run_ns)
{
	if (!cpu->has_row)
		return;
	cpu->has_row = false;
	cpu->row.run_ns = run_ns;
	replay->rows[replay->row_count++] = cpu->row;
	if (replay->row_count == WAIT_ROW_BATCH)
		replay_send_rows(replay);
}

static inline void start_run(struct replay *replay, struct cpu *cpu, struct thread *thread)
{
	cpu->known = true;
	cpu->current = thread;
	cpu->since_ns = cpu->credited_ns = replay->now_ns;
	if (!thread)
		return;
	set_state(replay, thread, THREAD_RUNNING);
	thread->cpu = cpu->id;
	if (!thread->quota_serial)
		enter_quotas(replay, thread, cpu, 0, 1);
}

/* Leaves @cpu unknown. If not @certain, the run ended at some time since it was last seen. */
static inline void end_run(struct replay *replay, struct cpu *cpu, bool certain)
{
	struct thread *thread = cpu->current;

	if (certain) {
		charge(replay, cpu);
		credit(replay, cpu);
	}
	end_row(replay, cpu, certain ? replay->now_ns - cpu->since_ns : NOT_SEEN);
	if (thread) {
		leave_quotas(replay, thread, cpu, 0, 1);
		thread->state = THREAD_UNKNOWN;
	} else if (cpu->known && certain) {
		cpu->idle_ns += replay->now_ns - cpu->since_ns;
	}
	cpu->known = false;
	cpu->current = NULL;
	cpu->since_ns = max_u64(cpu->since_ns, replay->now_ns);
	if (!certain)
		charge(replay, cpu);
}

bool sched_credit_all(struct replay *replay)
{
	bool known = true;

	for (size_t id = 0; id < replay->cpu_capacity; id++) {
		if (replay->cpus[id]) {
			credit(replay, replay->cpus[id]);
			known &= replay->cpus[id]->known;
		}
	}
	return known;
}

/* Waiting. */

static inline void enqueue(struct replay *replay, struct thread *thread, uint32_t cpu_id)
{
	struct cpu *cpu = cpu_id == CPU_UNKNOWN ? NULL : cpu_at(replay, cpu_id);

	thread->cpu = CPU_UNKNOWN;
	if (!cpu)
		return;
	if (ledger_join(&cpu->ledger, &thread->claim, replay->now_ns) < 0) {
		replay_fail(replay, -ENOMEM);
		return;
	}
	thread->cpu = cpu->id;
	enter_quotas(replay, thread, cpu, 1, 0);
}

/* Gives the parts of the wait so far: its claim's, or @brief if that is given and will do. */
static inline struct parts *dequeue(struct replay *replay, struct thread *thread,
				    struct parts *brief)
{
	struct parts *parts = &thread->claim.parts;
	uint64_t queued_ns = replay->now_ns - thread->claim.since_ns;
	struct cpu *cpu;

	if (thread->cpu == CPU_UNKNOWN)
		return parts;
	cpu = replay->cpus[thread->cpu];
	charge(replay, cpu);
	if (likely(brief && claim_is_brief(&thread->claim)))
		ledger_leave_brief(&cpu->ledger, &thread->claim, parts = brief);
	else
		replay_check(replay, ledger_leave(&cpu->ledger, &thread->claim));
	leave_quotas(replay, thread, cpu, 1, 0);
	if (queued_ns >= thread->longest_ns) {
		thread->longest_ns = queued_ns;
		thread->longest_cpu = thread->cpu;
	}
	return parts;
}

static rarely_called int add_waiter_slot(struct replay *replay)
{
	if (array_reserve(&replay->waiters, &replay->waiter_capacity, replay->waiter_count + 1) ||
	    array_reserve(&replay->free_slots, &replay->free_capacity, replay->waiter_count + 1))
		return -ENOMEM;
	replay->waiters[replay->waiter_count] = NULL;
	replay->free_slots[replay->free_count++] = (uint32_t)replay->waiter_count++;
	return 0;
}

static inline void start_wait(struct replay *replay, struct thread *thread, enum wait_kind kind,
			      uint32_t cpu_id)
{
	if (unlikely(!replay->free_count) && add_waiter_slot(replay) < 0) {
		replay_fail(replay, -ENOMEM);
		return;
	}
	thread->waiter_slot = replay->free_slots[--replay->free_count];
	replay->waiters[thread->waiter_slot] = thread;
	set_state(replay, thread, THREAD_WAITING);
	thread->kind = kind;
	thread->longest_ns = 0;
	enqueue(replay, thread, cpu_id);
}

static inline void stop_waiting(struct replay *replay, struct thread *thread)
{
	replay->waiters[thread->waiter_slot] = NULL;
	replay->free_slots[replay->free_count++] = thread->waiter_slot;
	thread->state = THREAD_UNKNOWN;
}

static inline void end_wait(struct replay *replay, struct thread *thread)
{
	dequeue(replay, thread, NULL);
	stop_waiting(replay, thread);
	claim_clear(&thread->claim, &replay->effort);
}

/* How long @thread has surely waited by @now_ns. An untraced CPU may have taken it at any time. */
static uint64_t waited_ns(const struct replay *replay, const struct thread *thread, uint64_t now_ns)
{
	return replay->lacks_cpus ? 0 : sub_or_zero(now_ns, thread->since_ns);
}

/* Gives up on a wait that is known to have lasted until @seen_ns. */
static rarely_called void censor(struct replay *replay, struct thread *thread, uint64_t seen_ns)
{
	struct tallies *tallies;

	end_wait(replay, thread);
	if (thread->flags & THREAD_DOUBTFUL)
		return;
	thread->flags |= THREAD_CENSORED;
	if (!replay->counting)
		return;
	tallies = &group_figures(replay, thread->groups[TREE_NAMES])->tallies;
	tallies->censored++;
	tallies->max_censored_ns =
		max_u64(tallies->max_censored_ns, waited_ns(replay, thread, seen_ns));
}

/* Whatever @thread was thought to be doing, it is not. */
static rarely_called void forget(struct replay *replay, struct thread *thread)
{
	if (thread->state == THREAD_WAITING)
		end_wait(replay, thread);
	else if (thread->state == THREAD_RUNNING)
		end_run(replay, replay->cpus[thread->cpu], false);
}

static inline void start_row(struct replay *replay, struct cpu *cpu, struct thread *thread,
			     uint64_t wait_ns)
{
	uint64_t known_ns = wait_ns == NOT_SEEN ? 0 : wait_ns;

	if (known_ns < replay->options.min_wait_ns)
		return;
	cpu->has_row = true;
	cpu->row = (struct wait_row){
		.start_ns = replay_label(replay, replay->now_ns - known_ns),
		.wait_ns = wait_ns,
		.stint = thread->stint.id,
		.window = window_id(replay, replay->window),
		.cpu = cpu->id,
		.kind = thread->kind,
	};
}

static inline void count_wait(struct replay *replay, struct thread *thread, uint64_t wait_ns)
{
	struct group *group = thread->groups[TREE_NAMES];
	struct figures *figures = group_figures(replay, group);
	struct stint *stint = stint_of(replay, thread);

	histogram_add_totals(&figures->waits, 1, wait_ns, wait_ns, wait_ns);
	group->pending[group->pending_count++] = (uint16_t)histogram_bucket(wait_ns);
	if (unlikely(group->pending_count == PENDING_BUCKETS))
		group_count_pending(replay, group);
	stint->waits++;
	stint->total_ns += wait_ns;
	stint->max_ns = max_u64(stint->max_ns, wait_ns);
}

static inline void measure(struct replay *replay, struct cpu *cpu, struct thread *thread)
{
	uint64_t wait_ns = replay->now_ns - thread->since_ns, unclaimed_ns = wait_ns;
	struct part room[LEDGER_TURNS + 1];
	struct parts brief = { room, 0, ARRAY_SIZE(room) },
		     *parts = dequeue(replay, thread, &brief);

	stop_waiting(replay, thread);
	/* This ends the stall that the wait's blame depends on. */
	enter_quotas(replay, thread, cpu, 0, 1);
	count_wait(replay, thread, wait_ns);
	start_row(replay, cpu, thread, wait_ns);
	/* What is left was spent on no known CPU. */
	for (uint32_t i = 0; i < parts->count; i++)
		unclaimed_ns -= parts->items[i].ns;
	if (unlikely(unclaimed_ns))
		replay_check(replay, parts_add(parts, (struct part){ OWNER_UNKNOWN, NAME_UNKNOWN,
								     unclaimed_ns }));
	struct wait wait = {
		.group = thread->groups[TREE_NAMES],
		.quota_group = replay->quota_serial ? thread->groups[replay->quota_role] : NULL,
		.start_ns = thread->since_ns,
		.wait_ns = wait_ns,
		.label_ns = replay_label(replay, thread->since_ns),
		.tid = thread->stint.tid,
		.name = thread->stint.name,
		.cpu = cpu->id,
		.longest_cpu = thread->longest_cpu,
		.kind = thread->kind,
		.parts = *parts,
	};

	blame_wait(replay, &wait);
	claim_clear(&thread->claim, &replay->effort);
}

/* The events. */

/* @thread leaves @cpu, where it was not known to be. */
static rarely_called void correct_cpu(struct replay *replay, struct cpu *cpu, struct thread *thread)
{
	uint64_t since_ns = cpu->since_ns, now_ns = replay->now_ns;

	if (cpu->known) {
		replay->omitted_switches += replay->counting;
		replay->omitted_ns = now_ns;
		end_run(replay, cpu, false);
		if (thread && thread->state == THREAD_WAITING)
			censor(replay, thread, since_ns);
		since_ns = NEVER;
	}
	if (thread)
		forget(replay, thread);
	/* Where no switch can have been missed, it has had the CPU all along. */
	if (since_ns > now_ns || !replay->tracing_is_stated)
		return;
	start_run(replay, cpu, thread);
	cpu->credited_ns = min_u64(now_ns, max_u64(since_ns, max_u64(replay->window->start_ns,
								     replay->counting_since_ns)));
}

static rarely_called void bury(struct replay *replay, struct cpu *cpu, struct thread *thread)
{
	/* Up to Linux 4.4 at least, a leader that an exec has killed shares its tid with its heir.
	 */
	if ((thread->flags & (THREAD_HEIR | THREAD_EXITING)) == THREAD_HEIR) {
		thread->flags = 0;
		set_state(replay, thread, THREAD_UNKNOWN);
		return;
	}
	if (thread->stint.unmeasured && !thread->stint.waits) {
		cpu->unborn_tid = thread->stint.tid;
		cpu->unborn_ns = replay->now_ns;
	}
	threads_remove(replay, thread);
}

static inline void switch_out(struct replay *replay, struct cpu *cpu, struct thread *thread,
			      enum switch_state state)
{
	bool woken = thread->flags & THREAD_WOKEN;

	if (state == SWITCH_BLOCKED || state == SWITCH_STOPPED)
		state = SWITCH_ASLEEP;
	if (replay->counting) {
		group_figures(replay, thread->groups[TREE_NAMES]);
		thread->groups[TREE_NAMES]->fresh.switches++;
	}
	if (unlikely(state == SWITCH_DEAD)) {
		bury(replay, cpu, thread);
		return;
	}
	thread->cpu = cpu->id;
	set_state(replay, thread, THREAD_ASLEEP);
	if (unlikely(replay->blind) || (state == SWITCH_ASLEEP && !woken))
		return;
	start_wait(replay, thread, state == SWITCH_ASLEEP ? WAIT_WAKEUP : WAIT_PREEMPT, cpu->id);
	if (state != SWITCH_RUNNABLE)
		thread->flags |= THREAD_DOUBTFUL;
}

/* Returns the flags that the thread runs with. */
static inline uint8_t switch_in(struct replay *replay, struct cpu *cpu, struct thread *thread)
{
	bool unwoken = is_asleep(replay, thread);

	/* A second wakeup, with switches omitted: it may have run and slept unseen. */
	if (unlikely(thread->flags & THREAD_REWOKEN) && thread->state == THREAD_WAITING &&
	    replay->omitted_ns > thread->since_ns)
		censor(replay, thread, thread->since_ns);
	if (likely(thread->state == THREAD_WAITING && replay->counting)) {
		stint_of(replay, thread)->switch_ins++;
		measure(replay, cpu, thread);
		return 0;
	}
	forget(replay, thread);
	if (!replay->counting)
		return 0;
	stint_of(replay, thread)->switch_ins++;
	start_row(replay, cpu, thread, NOT_SEEN);
	if (thread->flags & THREAD_CENSORED)
		return 0;
	group_figures(replay, thread->groups[TREE_NAMES])->tallies.unmeasured++;
	thread->stint.unmeasured++;
	return unwoken ? THREAD_UNWOKEN : 0;
}

static inline struct thread *find_prev(struct replay *replay, struct cpu *cpu,
				       const struct event *event)
{
	struct thread *thread = cpu->current;

	if (likely(cpu->known && event->tid == (thread ? thread->stint.tid : 0))) {
		if (thread)
			note_name(replay, thread, event->name);
		return thread;
	}
	/* A leader that another thread's exec has killed may die under that thread's old tid. */
	if (thread && thread->flags & THREAD_EXITING && event->state == SWITCH_DEAD)
		return thread;
	thread = thread_at(replay, event->tid, event->name);
	correct_cpu(replay, cpu, thread);
	return thread;
}

flattened void sched_switch(struct replay *replay, const struct event *event)
{
	struct cpu *cpu = cpu_at(replay, event->cpu);
	struct thread *thread;
	uint8_t flags = 0;

	if (!cpu)
		return;
	thread = find_prev(replay, cpu, event);
	end_run(replay, cpu, true);
	if (thread)
		switch_out(replay, cpu, thread, event->state);
	thread = thread_at(replay, event->next_tid, event->next_name);
	if (thread)
		flags = switch_in(replay, cpu, thread);
	if (unlikely(cpu->since_ns > replay->now_ns)) {
		/* This CPU is losing events, so the next switch may be one of them. */
		end_row(replay, cpu, NOT_SEEN);
		if (thread)
			set_state(replay, thread, THREAD_UNKNOWN);
		return;
	}
	start_run(replay, cpu, thread);
	if (thread)
		thread->flags |= flags;
}

/* A wakeup stamped just after its own switch-in: the wait was negative, which counts as 0. */
static rarely_called void wake_late(struct replay *replay, struct thread *thread,
				    enum wait_kind kind)
{
	struct tallies *tallies = &thread->groups[TREE_NAMES]->figures.tallies;
	struct cpu *cpu = replay->cpus[thread->cpu];

	thread->flags &= ~THREAD_UNWOKEN;
	if (replay->now_ns - thread->since_ns > MAX_SKEW_NS || !thread->stint.unmeasured ||
	    !tallies->unmeasured || thread->since_ns < replay->window->start_ns)
		return;
	tallies->unmeasured--;
	thread->stint.unmeasured--;
	count_wait(replay, thread, 0);
	cpu->row.wait_ns = 0;
	cpu->row.kind = kind;
}

/* Where clocks are skewed, a brief thread's whole life can be stamped before its first wakeup. */
static rarely_called bool has_died_already(struct replay *replay, const struct event *event)
{
	const struct cpu *cpu =
		event->target_cpu == CPU_UNKNOWN ? NULL : cpu_at(replay, event->target_cpu);

	return cpu && cpu->unborn_tid == event->tid &&
	       replay->now_ns - cpu->unborn_ns <= MAX_SKEW_NS;
}

void sched_lack_cpu(struct replay *replay, uint32_t id)
{
	struct cpu *cpu = cpu_at(replay, id);

	if (cpu)
		cpu->untraced = replay->lacks_cpus = true;
}

/*
 * Where CPUs are untraced, a waiting thread that is woken, or moved to where it was, has been away
 * unseen. Returns whether @event sends @thread, which does not run, to such a CPU.
 */
static rarely_called bool leaves_sight(struct replay *replay, struct thread *thread,
				       const struct event *event)
{
	const struct cpu *cpu =
		event->target_cpu == CPU_UNKNOWN ? NULL : cpu_at(replay, event->target_cpu);
	bool leaves = cpu && cpu->untraced;

	if (thread->state == THREAD_WAITING &&
	    (leaves || event->type == EVENT_WAKEUP || event->target_cpu == thread->cpu))
		censor(replay, thread, replay->now_ns);
	if (leaves)
		set_state(replay, thread, THREAD_UNKNOWN);
	return leaves;
}

flattened void sched_wakeup(struct replay *replay, const struct event *event)
{
	struct thread *thread = thread_at(replay, event->tid, event->name);
	uint64_t since_ns;

	if (!thread || unlikely(replay->blind))
		return;
	if (thread->state == THREAD_RUNNING) {
		/* sched_waking can come before the switch-out that it undoes. */
		if (event->state == WAKEUP_WAKING)
			thread->flags |= THREAD_WOKEN;
		else if (thread->flags & THREAD_UNWOKEN && event->state != WAKEUP_QUEUED &&
			 event->cpu != thread->cpu)
			wake_late(replay, thread, WAIT_WAKEUP);
		else if (event->state == WAKEUP_NEW && !thread->stint.waits)
			wake_late(replay, thread, WAIT_NEW);
		return;
	}
	if (unlikely(event->state == WAKEUP_NEW) && has_died_already(replay, event)) {
		sched_retire(replay, event->tid);
		return;
	}
	if (unlikely(replay->lacks_cpus) && leaves_sight(replay, thread, event))
		return;
	if (unlikely(thread->state == THREAD_WAITING)) {
		if (!(thread->flags & THREAD_DOUBTFUL)) {
			thread->flags |= THREAD_REWOKEN;
			return;
		}
		end_wait(replay, thread);
	}
	if (likely(event->state != WAKEUP_QUEUED)) {
		start_wait(replay, thread, event->state == WAKEUP_NEW ? WAIT_NEW : WAIT_WAKEUP,
			   event->target_cpu);
	} else if (is_asleep(replay, thread)) {
		/* It was preempted on its way to sleep, and has been queued ever since. */
		since_ns = thread->since_ns;
		start_wait(replay, thread, WAIT_PREEMPT, thread->cpu);
		thread->since_ns = since_ns;
	}
}

void sched_migrate(struct replay *replay, const struct event *event)
{
	struct thread *thread = thread_at(replay, event->tid, event->name);

	if (!thread || thread->state == THREAD_RUNNING ||
	    (unlikely(replay->lacks_cpus) && leaves_sight(replay, thread, event)) ||
	    thread->cpu == event->target_cpu)
		return;
	if (replay->counting) {
		group_figures(replay, thread->groups[TREE_NAMES]);
		thread->groups[TREE_NAMES]->fresh.migrations++;
	}
	if (thread->state == THREAD_WAITING) {
		dequeue(replay, thread, NULL);
		enqueue(replay, thread, event->target_cpu);
	} else {
		thread->cpu = (uint16_t)event->target_cpu;
	}
}

rarely_called void sched_retire(struct replay *replay, uint32_t tid)
{
	struct thread *thread = intmap_get(&replay->threads, tid);

	if (!thread)
		return;
	forget(replay, thread);
	threads_remove(replay, thread);
}

void sched_fork(struct replay *replay, const struct event *event)
{
	struct thread *child, *parent;

	sched_retire(replay, event->tid);
	child = thread_at(replay, event->tid, event->name);
	parent = intmap_get(&replay->threads, event->other_tid);
	if (!child || !parent)
		return;
	child->cpu = parent->cpu;
	for (int role = 0; role < TREE_ROLES; role++)
		thread_set_group(replay, child, role, parent->groups[role]);
}

void sched_exec(struct replay *replay, const struct event *event)
{
	struct thread *thread = intmap_get(&replay->threads, event->other_tid);
	struct thread *leader = intmap_get(&replay->threads, event->tid);
	struct cpu *cpu = NULL;

	if (!thread || thread == leader || !event->tid)
		return;
	/* If it has slept since it took the leader's tid, it was taken for a thread of its own. */
	if (leader && leader->state == THREAD_RUNNING && leader->cpu == event->cpu) {
		cpu = replay->cpus[leader->cpu];
		end_run(replay, cpu, true);
		forget(replay, thread);
	}
	sched_retire(replay, event->tid);
	threads_renumber(replay, thread, event->tid);
	thread->flags |= THREAD_HEIR;
	if (cpu)
		start_run(replay, cpu, thread);
}

void sched_exit(struct replay *replay, const struct event *event)
{
	struct thread *thread = intmap_get(&replay->threads, event->tid);

	if (thread)
		thread->flags |= THREAD_EXITING;
}

void sched_member(struct replay *replay, const struct event *event)
{
	struct thread *thread = thread_at(replay, event->tid, NAME_UNKNOWN);
	struct group *group = groups_find(replay, event->cgroup);
	struct cpu *cpu;
	bool waiting, running;

	if (!thread || thread->groups[event->state] == group)
		return;
	waiting = thread->state == THREAD_WAITING && thread->cpu != CPU_UNKNOWN;
	running = thread->state == THREAD_RUNNING;
	if (!waiting && !running) {
		thread_set_group(replay, thread, event->state, group);
		return;
	}
	cpu = replay->cpus[thread->cpu];
	charge(replay, cpu);
	credit(replay, cpu);
	leave_quotas(replay, thread, cpu, waiting, running);
	thread_set_group(replay, thread, event->state, group);
	enter_quotas(replay, thread, cpu, waiting, running);
}

static void lose_cpu(struct replay *replay, struct cpu *cpu, uint64_t end_ns)
{
	if (!cpu)
		return;
	end_run(replay, cpu, true);
	cpu->since_ns = max_u64(cpu->since_ns, end_ns);
}

void sched_lose(struct replay *replay, int32_t cpu, uint64_t end_ns)
{
	for (size_t slot = 0; slot < replay->waiter_count; slot++)
		if (replay->waiters[slot])
			censor(replay, replay->waiters[slot], replay->now_ns);
	replay->waiter_count = replay->free_count = 0;
	if (cpu >= 0)
		lose_cpu(replay, cpu_at(replay, (uint32_t)cpu), end_ns);
	for (size_t id = 0; cpu < 0 && id < replay->cpu_capacity; id++)
		lose_cpu(replay, replay->cpus[id], end_ns);
}

void sched_count_open(struct replay *replay)
{
	for (size_t slot = 0; slot < replay->waiter_count; slot++) {
		const struct thread *thread = replay->waiters[slot];
		struct tallies *tallies;

		if (!thread || thread->flags & THREAD_DOUBTFUL)
			continue;
		tallies = &group_figures(replay, thread->groups[TREE_NAMES])->tallies;
		tallies->open++;
		tallies->max_open_ns =
			max_u64(tallies->max_open_ns, waited_ns(replay, thread, replay->now_ns));
	}
}

void sched_stop_counting(struct replay *replay)
{
	for (size_t id = 0; id < replay->cpu_capacity; id++) {
		struct cpu *cpu = replay->cpus[id];

		if (cpu)
			end_row(replay, cpu, replay->now_ns - cpu->since_ns);
	}
}

void sched_done(struct replay *replay)
{
	for (size_t id = 0; id < replay->cpu_capacity; id++) {
		if (replay->cpus[id])
			ledger_done(&replay->cpus[id]->ledger);
		free(replay->cpus[id]);
	}
	free(replay->cpus);
	free(replay->waiters);
	free(replay->free_slots);
}
