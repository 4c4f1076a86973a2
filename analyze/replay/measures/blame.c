// SPDX-License-Identifier: Apache-2.0
/* Divides each wait among its causes, and keeps each cgroup's worst waits. */
#include <stdlib.h>

#include "analyze/replay/measures/quota.h"
#include "analyze/replay/measures/shares.h"

/* Waits are deferred until cpu.stat is next read, or until they or their parts are this many. */
#define MAX_DEFERRED (1 << 16)
#define MAX_DEFERRED_PARTS (1 << 22)

/* A wait that may have been throttled. It holds references to its two cgroups. */
struct deferred_wait {
	struct wait wait;
	struct group *quota;
	uint64_t start_ns;
	uint32_t window;
	uint16_t longest_cpu;
};

struct blame {
	const struct runlog *brief; /* has all of the wait that has just ended, or is NULL */
	struct runners runners;
	struct deferred_wait *deferred;
	size_t deferred_count, deferred_capacity, deferred_parts;
	struct spare_parts spares;
};

struct thread_blame {
	struct waiter waiter;
	uint64_t longest_ns; /* the most of its wait that it has spent on one CPU, and which */
	uint16_t longest_cpu;
	struct runner_cache runner;
};

struct group_blame {
	struct shares shares;
	struct worst_waits worst;
	struct shares late; /* for a window that has been sent */
};

static inline struct blame *blame_of(struct core *core)
{
	return measure_state(blame, core);
}

/* Who held the CPU. */

static inline void charge(struct core *core, struct cpu *cpu, bool certain)
{
	struct runlog *log = measure_cpu(blame, cpu);
	uint64_t runner = runner_key(cpu->known && certain ? OWNER_IDLE : OWNER_UNKNOWN, 0);

	if (!log->waiters)
		return;
	if (cpu->current && certain) {
		struct thread_blame *own = measure_thread(blame, cpu->current);

		runner = runner_of(&blame_of(core)->runners, core, cpu->current, &own->runner);
	}
	results_check(&core->results, runlog_charge(log, core->clock.now_ns, runner));
}

static void blame_end_turn(struct core *core, struct cpu *cpu)
{
	charge(core, cpu, true);
}

static inline void blame_enter(struct core *core, struct thread *thread, enum thread_state state)
{
	struct thread_blame *own = measure_thread(blame, thread);
	struct runlog *log;

	if (state != THREAD_WAITING || unlikely(thread->cpu == CPU_UNKNOWN))
		return;
	log = measure_cpu(blame, core->cpus[thread->cpu]);
	log->effort = &core->results.effort;
	log->spares = &blame_of(core)->spares;
	results_check(&core->results, runlog_join(log, &own->waiter, core->clock.now_ns));
}

static inline void end_wait(struct core *core, struct thread_blame *own)
{
	own->longest_ns = 0;
	waiter_clear(&own->waiter, &blame_of(core)->spares, &core->results.effort);
}

static out_of_line void dequeue(struct core *core, struct thread *thread, enum thread_state next)
{
	struct thread_blame *own = measure_thread(blame, thread);
	uint64_t queued_ns = core->clock.now_ns - own->waiter.since_ns;

	/* After a failure, it may never have joined the log. */
	if (thread->cpu != CPU_UNKNOWN && !core->results.status) {
		struct cpu *cpu = core->cpus[thread->cpu];

		charge(core, cpu, true);
		results_check(&core->results, runlog_leave(measure_cpu(blame, cpu), &own->waiter));
		if (queued_ns >= own->longest_ns) {
			own->longest_ns = queued_ns;
			own->longest_cpu = thread->cpu;
		}
	}
	if (next != THREAD_WAITING && (next != THREAD_RUNNING || !core->clock.counting))
		end_wait(core, own);
}

static inline void blame_leave(struct core *core, struct thread *thread, enum thread_state state,
			       enum thread_state next)
{
	struct thread_blame *own = measure_thread(blame, thread);
	struct runlog *log;

	if (state != THREAD_WAITING)
		return;
	log = next == THREAD_RUNNING && thread->cpu != CPU_UNKNOWN ?
		      measure_cpu(blame, core->cpus[thread->cpu]) :
		      NULL;
	if (likely(log && log->charged_ns == core->clock.now_ns && !core->results.status &&
		   own->waiter.since_ns == thread->since_ns && waiter_is_brief(&own->waiter))) {
		runlog_leave_brief(log, &own->waiter);
		own->longest_cpu = thread->cpu;
		blame_of(core)->brief = log;
	} else {
		dequeue(core, thread, next);
		blame_of(core)->brief = NULL;
	}
}

static inline void account(struct core *core, struct wait *wait, bool late)
{
	struct group_blame *own = measure_group(blame, wait->group);

	shares_add(late ? &own->late : &own->shares, wait, &core->results);
	if (unlikely(wait->wait_ns > own->worst.floor_ns))
		worst_waits_add(&own->worst, wait, &blame_of(core)->runners, &core->results);
}

/* Throttling. */

/* Takes up to @wanted_ns from the parts whose cause is in @causes, in proportion and exactly. */
static uint64_t carve(struct wait *wait, unsigned int causes, uint64_t wanted_ns)
{
	struct part *end = wait->parts.items + wait->parts.count;
	uint64_t pool_ns = 0, taken_ns;

	for (struct part *part = wait->parts.items; part < end; part++)
		if (causes >> cause_of(wait->group, part->runner) & 1)
			pool_ns += part->ns;
	taken_ns = wanted_ns = min_u64(wanted_ns, pool_ns);
	for (struct part *part = wait->parts.items; part < end && wanted_ns; part++) {
		uint64_t share_ns;

		if (!(causes >> cause_of(wait->group, part->runner) & 1))
			continue;
		share_ns = (uint64_t)((double)wanted_ns * (double)part->ns / (double)pool_ns);
		pool_ns -= part->ns;
		share_ns = max_u64(share_ns, sub_or_zero(wanted_ns, pool_ns));
		share_ns = min_u64(share_ns, min_u64(part->ns, wanted_ns));
		part->ns -= share_ns;
		wanted_ns -= share_ns;
	}
	return taken_ns;
}

/* While a thread is throttled its CPU is idle, or runs others, and least likely its own kind. */
static void carve_throttled(struct deferred_wait *deferred)
{
	struct wait *wait = &deferred->wait;
	struct time_span span = { deferred->start_ns, deferred->start_ns + wait->wait_ns };
	uint64_t ns = quota_throttled_ns(deferred->quota, deferred->longest_cpu, span);
	uint64_t taken_ns = carve(wait, 1 << CAUSE_IDLE, ns);

	taken_ns += carve(wait, 1 << CAUSE_NEIGHBOR | 1 << CAUSE_UNKNOWN, ns - taken_ns);
	wait->throttled_ns = taken_ns + carve(wait, 1 << CAUSE_SELF, ns - taken_ns);
}

/* Takes the deferred waits of one window, and gives the first of the next. */
static struct deferred_wait *settle_window(struct core *core, struct deferred_wait *first,
					   const struct deferred_wait *end)
{
	bool late = first->window != core->window->number;
	struct deferred_wait *next = first;

	for (; next < end && next->window == first->window; next++) {
		carve_throttled(next);
		account(core, &next->wait, late);
	}
	for (struct deferred_wait *each = first; each < next; each++) {
		struct group_blame *own = measure_group(blame, each->wait.group);

		shares_send(&own->late, each->wait.group, &blame_of(core)->runners, &core->results);
		group_put(&core->groups, each->wait.group);
		group_put(&core->groups, each->quota);
		free(each->wait.parts.items);
	}
	if (late)
		core_amend_window(core, first->window);
	return next;
}

/* When this is called does not depend on the length of the windows, so neither does the verdict. */
static void blame_settle(struct core *core, bool unused)
{
	struct blame *blame = blame_of(core);
	struct deferred_wait *next = blame->deferred;

	(void)unused;
	quota_judge(core);
	while (next && next < blame->deferred + blame->deferred_count)
		next = settle_window(core, next, blame->deferred + blame->deferred_count);
	blame->deferred_count = blame->deferred_parts = 0;
}

static out_of_line void defer(struct core *core, struct deferred_wait deferred)
{
	struct blame *blame = blame_of(core);
	struct parts *parts = &deferred.wait.parts;
	struct part *items = malloc(parts->count * sizeof(*items));

	if (!items ||
	    array_reserve(&blame->deferred, &blame->deferred_capacity, blame->deferred_count + 1)) {
		free(items);
		results_fail(&core->results, -ENOMEM);
		return;
	}
	parts->items = memcpy(items, parts->items, parts->count * sizeof(*items));
	deferred.window = core_window_number(core, core->window);
	group_get(deferred.wait.group);
	group_get(deferred.quota);
	blame->deferred[blame->deferred_count++] = deferred;
	blame->deferred_parts += parts->count;
	if (blame->deferred_count == MAX_DEFERRED || blame->deferred_parts >= MAX_DEFERRED_PARTS)
		blame_settle(core, false);
}

/* Gives the waiter the parts of the wait that has just ended, which sum to @wait_ns. */
static int complete_parts(const struct runlog *brief, struct parts *parts, uint64_t wait_ns)
{
	int ret = 0;

	for (uint32_t i = 0; !brief && i < parts->count; i++)
		wait_ns -= parts->items[i].ns;
	for (uint32_t i = 0; brief && wait_ns && !ret; i++)
		ret = parts_add(parts, runlog_brief_part(brief, i, &wait_ns));
	/* What is left was spent on no known CPU. */
	if (wait_ns && !ret)
		ret = parts_add(parts, (struct part){ runner_key(OWNER_UNKNOWN, 0), wait_ns });
	return ret;
}

/* A wait that is long, migrated, is among the worst, or has a @quota that is suspect. */
static out_of_line void blame_in_full(struct core *core, struct thread *thread, uint64_t wait_ns,
				      bool pinned, struct group *quota)
{
	struct thread_blame *own = measure_thread(blame, thread);
	uint64_t start_ns = core->clock.now_ns - wait_ns;
	struct wait wait;

	results_check(&core->results,
		      complete_parts(blame_of(core)->brief, &own->waiter.parts, wait_ns));
	wait = (struct wait){
		.group = thread_group(thread),
		.wait_ns = wait_ns,
		.label_ns = clock_label(&core->clock, start_ns),
		.tid = thread->stint.tid,
		.name = thread->stint.name,
		.cpu = thread->cpu,
		.kind = thread->kind,
		.pinned = pinned,
		.parts = own->waiter.parts,
	};
	if (quota && wait.parts.count)
		defer(core, (struct deferred_wait){ wait, quota, start_ns, 0, own->longest_cpu });
	else
		account(core, &wait, false);
	end_wait(core, own);
}

static inline void blame_switch_in(struct core *core, struct thread *thread, struct cpu *cpu,
				   uint64_t wait_ns)
{
	const struct runlog *brief = blame_of(core)->brief;
	bool pinned = core->idle_cpus && thread_is_pinned(core, thread);
	struct group *group, *quota;
	struct group_blame *own;

	(void)cpu;
	if (unlikely(wait_ns == NOT_SEEN))
		return;
	group = group_make_busy(&core->groups, thread_group(thread));
	own = measure_group(blame, group);
	quota = quota_suspect(core, thread, core->clock.now_ns - wait_ns);
	if (unlikely(!brief || quota || wait_ns > own->worst.floor_ns)) {
		blame_in_full(core, thread, wait_ns, pinned, quota);
		return;
	}
	for (uint32_t i = 0; wait_ns; i++)
		shares_add_part(&own->shares, runlog_brief_part(brief, i, &wait_ns), pinned,
				&core->results);
}

static void blame_end_window(struct core *core)
{
	results_check(&core->results, runners_sweep(&blame_of(core)->runners, core->clock.now_ns));
}

static void blame_send_group(struct core *core, struct group *group)
{
	struct group_blame *own = measure_group(blame, group);

	shares_send(&own->shares, group, &blame_of(core)->runners, &core->results);
}

static void blame_flush_group(struct core *core, struct group *group)
{
	struct group_blame *own = measure_group(blame, group);

	worst_waits_send(&own->worst, &core->results);
}

static void blame_free_thread(struct thread *thread)
{
	struct thread_blame *own = measure_thread(blame, thread);

	free(own->waiter.parts.items);
}

static void blame_free_group(struct group *group)
{
	struct group_blame *own = measure_group(blame, group);

	pairs_done(&own->shares.runners);
	pairs_done(&own->late.runners);
	free(own->worst.list);
}

static void blame_done(struct core *core)
{
	struct blame *blame = blame_of(core);

	core_for_each_cpu(cpu, core)
		runlog_done(measure_cpu(blame, cpu));
	for (size_t i = 0; i < blame->deferred_count; i++)
		free(blame->deferred[i].wait.parts.items);
	free(blame->deferred);
	spare_parts_done(&blame->spares);
	runners_done(&blame->runners);
}

const struct measure_ops blame_measure = {
	.size = sizeof(struct blame),
	.thread_size = sizeof(struct thread_blame),
	.cpu_size = sizeof(struct runlog),
	.group_size = sizeof(struct group_blame),
	.leave = blame_leave,
	.enter = blame_enter,
	.end_turn = blame_end_turn,
	.end_run = charge,
	.switch_in = blame_switch_in,
	.cross_recorded = blame_settle,
	.settle = blame_settle,
	.end_window = blame_end_window,
	.send_group = blame_send_group,
	.flush_group = blame_flush_group,
	.free_thread = blame_free_thread,
	.free_group = blame_free_group,
	.done = blame_done,
};
