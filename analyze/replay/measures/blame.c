// SPDX-License-Identifier: Apache-2.0
/* Divides each wait among its causes, and keeps each cgroup's worst waits. */
#include <assert.h>
#include <stdlib.h>

#include "analyze/replay/measures/quota.h"
#include "analyze/replay/measures/runlog.h"
#include "format/base/limits.h"

/* Waits are deferred until the window ends, or until they or their parts are this many. */
#define MAX_DEFERRED (1 << 16)
#define MAX_DEFERRED_PARTS (1 << 22)

/* A measured wait that has ended. */
struct wait {
	struct group *group;
	struct group *quota; /* NULL where none applied */
	uint64_t start_ns;
	uint64_t wait_ns;
	int64_t label_ns;
	uint32_t tid;
	uint32_t name;
	uint16_t cpu;
	uint16_t longest_cpu;
	uint8_t kind;
	struct parts parts;
};

struct blame {
	struct measure m;
	struct measure *quotas;
	/* The parts of the wait that has just ended, if the log held them all; else none. */
	uint32_t brief_count;
	struct part brief[RUNLOG_TURNS + 1];
	struct wait *deferred; /* until their quotas are judged */
	size_t deferred_count, deferred_capacity, deferred_parts;
};

struct thread_blame {
	struct waiter waiter;
	uint64_t longest_ns; /* the most of its wait that it has spent on one CPU, and which */
	uint16_t longest_cpu;
	bool goes_on; /* the wait does, on another queue */
};

struct group_blame {
	uint64_t worst_floor_ns; /* a wait must be longer to be among the worst */
	struct pairs culprits;
	uint64_t ns[CAUSES];
	struct worst_wait *worst;
	size_t worst_count;
};

static inline struct blame *blame_of(struct measure *m)
{
	return container_of(m, struct blame, m);
}

/* Who held the CPU. */

static inline void charge(struct measure *m, struct cpu *cpu, bool certain)
{
	const struct thread *thread = certain ? cpu->current : NULL;
	uint32_t owner = thread		       ? thread->stint.cgroup :
			 cpu->known && certain ? OWNER_IDLE :
						 OWNER_UNKNOWN;

	results_check(&m->core->results,
		      runlog_charge(measure_cpu(m, cpu), m->core->clock.now_ns, owner,
				    thread ? thread->stint.name : NAME_UNKNOWN));
}

static void blame_end_turn(struct measure *m, struct cpu *cpu)
{
	charge(m, cpu, true);
}

static inline void blame_enter(struct measure *m, struct thread *thread)
{
	struct thread_blame *own = measure_thread(m, thread);
	struct core *core = m->core;
	struct runlog *log;

	if (thread->state != THREAD_WAITING)
		return;
	if (likely(!own->goes_on)) {
		own->longest_ns = 0;
		waiter_clear(&own->waiter, &core->results.effort);
	}
	own->goes_on = false;
	if (thread->cpu == CPU_UNKNOWN)
		return;
	log = measure_cpu(m, core->cpus[thread->cpu]);
	log->effort = &core->results.effort;
	results_check(&core->results, runlog_join(log, &own->waiter, core->clock.now_ns));
}

static inline void dequeue(struct measure *m, struct thread *thread, enum thread_state next)
{
	struct thread_blame *own = measure_thread(m, thread);
	struct cpu *cpu = m->core->cpus[thread->cpu];
	uint64_t queued_ns = m->core->clock.now_ns - own->waiter.since_ns;

	charge(m, cpu, true);
	if (likely(next == THREAD_RUNNING && waiter_is_brief(&own->waiter)))
		blame_of(m)->brief_count =
			runlog_leave_brief(measure_cpu(m, cpu), &own->waiter, blame_of(m)->brief);
	else
		results_check(&m->core->results, runlog_leave(measure_cpu(m, cpu), &own->waiter));
	if (queued_ns >= own->longest_ns) {
		own->longest_ns = queued_ns;
		own->longest_cpu = thread->cpu;
	}
}

static inline void blame_leave(struct measure *m, struct thread *thread, enum thread_state next)
{
	struct thread_blame *own = measure_thread(m, thread);

	if (thread->state != THREAD_WAITING)
		return;
	blame_of(m)->brief_count = 0;
	/* After a failure, it may never have joined the log. */
	if (likely(thread->cpu != CPU_UNKNOWN && !m->core->results.status))
		dequeue(m, thread, next);
	own->goes_on = next == THREAD_WAITING;
	if (!own->goes_on && (next != THREAD_RUNNING || !m->core->clock.counting))
		waiter_clear(&own->waiter, &m->core->results.effort);
}

/* The causes. */

static inline enum cause cause_of(const struct wait *wait, uint32_t owner)
{
	if (owner == OWNER_IDLE)
		return CAUSE_IDLE;
	/* Two threads of no known cgroup need not share one. */
	if (owner == OWNER_UNKNOWN || owner == CGROUP_UNKNOWN)
		return CAUSE_UNKNOWN;
	return owner == wait->group->id ? CAUSE_SELF : CAUSE_NEIGHBOR;
}

static void rank_part(struct worst_wait *worst, struct worst_part part)
{
	size_t at = worst->part_count;

	if (!part.ns)
		return;
	for (; at && worst->parts[at - 1].ns < part.ns; at--)
		if (at < WORST_PARTS)
			worst->parts[at] = worst->parts[at - 1];
	if (at < WORST_PARTS)
		worst->parts[at] = part;
	if (worst->part_count < WORST_PARTS)
		worst->part_count++;
}

static rarely_called void keep_worst(struct measure *m, struct wait *wait, uint64_t throttled_ns)
{
	struct group_blame *own = measure_group(m, wait->group);
	struct worst_wait *worst;

	if (!own->worst)
		own->worst = malloc(WORST_WAITS * sizeof(*own->worst));
	if (!own->worst) {
		results_fail(&m->core->results, -ENOMEM);
		return;
	}
	if (own->worst_count < WORST_WAITS)
		own->worst_count++;
	worst = &own->worst[own->worst_count - 1];
	for (; worst > own->worst && worst[-1].wait_ns < wait->wait_ns; worst--)
		*worst = worst[-1];
	*worst = (struct worst_wait){
		.start_ns = wait->label_ns,
		.wait_ns = wait->wait_ns,
		.cgroup = wait->group->id,
		.tid = wait->tid,
		.name = wait->name,
		.cpu = wait->cpu,
		.kind = wait->kind,
	};
	parts_compact(&wait->parts);
	rank_part(worst, (struct worst_part){ .cause = CAUSE_THROTTLED, .ns = throttled_ns });
	for (uint32_t i = 0; i < wait->parts.count; i++) {
		const struct part *part = &wait->parts.items[i];

		rank_part(worst, (struct worst_part){ cause_of(wait, part->owner), part->owner,
						      part->name, part->ns });
	}
	if (own->worst_count == WORST_WAITS)
		own->worst_floor_ns = own->worst[WORST_WAITS - 1].wait_ns;
}

static void blame_send_worst(struct measure *m, struct group *group)
{
	struct group_blame *own = measure_group(m, group);

	for (size_t i = 0; i < own->worst_count; i++) {
		struct result *result = results_new(&m->core->results, RESULT_WORST, 0);

		if (!result)
			return;
		result->worst = own->worst[i];
		results_send(&m->core->results, result);
	}
}

static inline void account(struct measure *m, struct wait *wait, uint64_t throttled_ns)
{
	struct group_blame *own = measure_group(m, wait->group);
	struct results *results = &m->core->results;
	size_t culprits = own->culprits.count;

	own->ns[CAUSE_THROTTLED] += throttled_ns;
	for (uint32_t i = 0; i < wait->parts.count; i++) {
		const struct part *part = &wait->parts.items[i];
		enum cause cause = cause_of(wait, part->owner);

		if (cause != CAUSE_NEIGHBOR)
			own->ns[cause] += part->ns;
		else if (part->ns)
			results_check(results, pairs_add(&own->culprits, part->owner, part->ns));
	}
	results->effort.shares += own->culprits.count - culprits;
	if (unlikely(results->effort.shares > LIMIT_BLAME_SHARES))
		results_fail(results, -E2BIG);
	if (unlikely(wait->wait_ns > own->worst_floor_ns))
		keep_worst(m, wait, throttled_ns);
}

/* Throttling. */

/* Takes up to @wanted_ns from the parts whose cause is in @causes, in proportion and exactly. */
static uint64_t carve(struct wait *wait, unsigned int causes, uint64_t wanted_ns)
{
	struct part *end = wait->parts.items + wait->parts.count;
	uint64_t pool_ns = 0, taken_ns;

	for (struct part *part = wait->parts.items; part < end; part++)
		if (causes >> cause_of(wait, part->owner) & 1)
			pool_ns += part->ns;
	taken_ns = wanted_ns = min_u64(wanted_ns, pool_ns);
	for (struct part *part = wait->parts.items; part < end && wanted_ns; part++) {
		uint64_t share_ns;

		if (!(causes >> cause_of(wait, part->owner) & 1))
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

static struct measure *quotas_beside(struct measure *m)
{
	struct blame *blame = blame_of(m);

	if (unlikely(!blame->quotas))
		blame->quotas = measure_find(m, &quota_measure);
	return blame->quotas;
}

/* While a thread is throttled its CPU is idle, or runs others, and least likely its own kind. */
static void account_deferred(struct measure *m, struct wait *wait)
{
	struct time_span span = { wait->start_ns, wait->start_ns + wait->wait_ns };
	uint64_t throttled_ns =
		quota_throttled_ns(quotas_beside(m), wait->quota, wait->longest_cpu, span);
	uint64_t taken_ns = carve(wait, 1 << CAUSE_IDLE, throttled_ns);

	taken_ns += carve(wait, 1 << CAUSE_NEIGHBOR | 1 << CAUSE_UNKNOWN, throttled_ns - taken_ns);
	taken_ns += carve(wait, 1 << CAUSE_SELF, throttled_ns - taken_ns);
	account(m, wait, taken_ns);
}

static void blame_settle(struct measure *m)
{
	struct blame *blame = blame_of(m);

	quota_judge(quotas_beside(m));
	for (size_t i = 0; i < blame->deferred_count; i++) {
		struct wait *wait = &blame->deferred[i];

		account_deferred(m, wait);
		group_put(&m->core->groups, wait->quota);
		free(wait->parts.items);
	}
	blame->deferred_count = blame->deferred_parts = 0;
}

static rarely_called void defer(struct measure *m, const struct wait *wait)
{
	struct blame *blame = blame_of(m);
	size_t size = wait->parts.count * sizeof(*wait->parts.items);
	struct part *items = malloc(size);
	struct wait *copy;

	assert(wait->group->busy); /* which keeps it until the window ends */
	if (!items ||
	    array_reserve(&blame->deferred, &blame->deferred_capacity, blame->deferred_count + 1)) {
		free(items);
		results_fail(&m->core->results, -ENOMEM);
		return;
	}
	copy = &blame->deferred[blame->deferred_count++];
	*copy = *wait;
	copy->parts.items = memcpy(items, wait->parts.items, size);
	group_get(copy->quota);
	blame->deferred_parts += wait->parts.count;
	if (blame->deferred_count == MAX_DEFERRED || blame->deferred_parts >= MAX_DEFERRED_PARTS)
		blame_settle(m);
}

/* The parts of the wait that has just ended. They sum to @wait_ns. */
static inline struct parts take_parts(struct measure *m, struct waiter *waiter, uint64_t wait_ns)
{
	struct blame *blame = blame_of(m);
	struct parts brief = { blame->brief, blame->brief_count, ARRAY_SIZE(blame->brief) };
	struct parts *parts = waiter->parts.count ? &waiter->parts : &brief;

	for (uint32_t i = 0; i < parts->count; i++)
		wait_ns -= parts->items[i].ns;
	/* What is left was spent on no known CPU. */
	if (unlikely(wait_ns))
		results_check(
			&m->core->results,
			parts_add(parts, (struct part){ OWNER_UNKNOWN, NAME_UNKNOWN, wait_ns }));
	return *parts;
}

static inline void blame_switch_in(struct measure *m, struct thread *thread, struct cpu *cpu,
				   uint64_t wait_ns)
{
	struct thread_blame *own = measure_thread(m, thread);
	struct core *core = m->core;
	struct wait wait;

	if (unlikely(wait_ns == NOT_SEEN))
		return;
	wait = (struct wait){
		.group = group_make_busy(&core->groups, thread_group(thread)),
		.quota = quota_over(quotas_beside(m), thread),
		.start_ns = core->clock.now_ns - wait_ns,
		.wait_ns = wait_ns,
		.label_ns = clock_label(&core->clock, core->clock.now_ns - wait_ns),
		.tid = thread->stint.tid,
		.name = thread->stint.name,
		.cpu = cpu->id,
		.longest_cpu = own->longest_cpu,
		.kind = thread->kind,
		.parts = take_parts(m, &own->waiter, wait_ns),
	};
	if (wait.quota && quota_is_suspect(quotas_beside(m), wait.quota, wait.start_ns) && wait_ns)
		defer(m, &wait);
	else
		account(m, &wait, 0);
	waiter_clear(&own->waiter, &core->results.effort);
}

static void blame_send_group(struct measure *m, struct group *group)
{
	struct group_blame *own = measure_group(m, group);
	size_t size = own->culprits.count * sizeof(*own->culprits.items);
	struct result *result = results_new(&m->core->results, RESULT_FIGURES, size);

	if (!result)
		return;
	result->figures.cgroup = group->id;
	result->figures.culprit_count = (uint32_t)own->culprits.count;
	result->figures.pairs = size ? memcpy(result + 1, own->culprits.items, size) : NULL;
	memcpy(result->figures.totals.blame_ns, own->ns, sizeof(own->ns));
	results_send(&m->core->results, result);
	m->core->results.effort.shares -= own->culprits.count;
	memset(own->ns, 0, sizeof(own->ns));
	pairs_clear(&own->culprits);
}

static void blame_free_thread(struct measure *m, struct thread *thread)
{
	struct thread_blame *own = measure_thread(m, thread);

	free(own->waiter.parts.items);
}

static void blame_free_group(struct measure *m, struct group *group)
{
	struct group_blame *own = measure_group(m, group);

	pairs_done(&own->culprits);
	free(own->worst);
}

static void blame_done(struct measure *m)
{
	struct blame *blame = blame_of(m);

	core_for_each_cpu(cpu, m->core)
		runlog_done(measure_cpu(m, cpu));
	for (size_t i = 0; i < blame->deferred_count; i++)
		free(blame->deferred[i].parts.items);
	free(blame->deferred);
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
	.end_window = blame_settle,
	.send_group = blame_send_group,
	.flush_group = blame_send_worst,
	.free_thread = blame_free_thread,
	.free_group = blame_free_group,
	.done = blame_done,
};
