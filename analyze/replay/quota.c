// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/quota.h"

#include <stdlib.h>

#include "format/base/intmap.h"

#define STEPS 128		/* a period is seen in this many steps */
#define MIN_PERIOD_NS NS_PER_MS /* the kernel's own bounds */
#define MAX_PERIOD_NS NS_PER_S
#define MIN_STALL_NS (200 * NS_PER_US)
#define SORT_STEPS 8 /* for each stall that is kept */
#define MIN_MEMORY_NS (5 * NS_PER_S)
#define MAX_MEMORY_NS (60 * NS_PER_S)

/* The quota's threads on one CPU. */
struct queue {
	int waiting;
	int running;
	uint64_t stalled_ns; /* when the stall began; the next two are as of then */
	uint64_t idle_ns;
	uint64_t spent_ns;
};

struct stall {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t throttled_ns; /* from the start on */
	uint64_t before_ns;    /* the sum of throttled_ns over the stalls sorted before it */
	uint32_t cpu;
	bool idle;  /* so was the CPU, for most of it */
	bool spent; /* nearly the whole quota was */
};

struct quota {
	struct record_cpu_stat stat;
	uint64_t read_ns;
	uint64_t period_ns;
	struct intmap queues; /* by CPU */

	uint64_t running;
	uint64_t used_ns; /* run time so far, as of now_ns */
	uint64_t now_ns;
	uint64_t step;	       /* the step that holds now_ns */
	uint64_t next_step_ns; /* and its end */

	uint64_t last_suspect_ns;
	uint64_t longest_wait_ns;
	int64_t credit_ns;    /* throttling that cpu.stat admits and no stall has taken */
	bool throttling;      /* the last reading showed some */
	struct stall *stalls; /* the throttled ones by CPU and time, then the suspects */
	size_t judged_count;
	size_t count;
	size_t capacity;

	uint64_t used_at[STEPS]; /* used_ns at the start of each recent step */
	uint64_t scores[STEPS];	 /* for each step, the throttling if periods began there */
};

static uint64_t step_at(const struct quota *quota, uint64_t ns)
{
	return ns / quota->period_ns * STEPS + ns % quota->period_ns * STEPS / quota->period_ns;
}

static uint64_t step_start_ns(const struct quota *quota, uint64_t step)
{
	return step / STEPS * quota->period_ns +
	       (step % STEPS * quota->period_ns + STEPS - 1) / STEPS;
}

static void advance(struct quota *quota, uint64_t now_ns)
{
	if (now_ns >= quota->next_step_ns) {
		uint64_t last = step_at(quota, now_ns);

		for (uint64_t step = max_u64(quota->step, sub_or_zero(last, STEPS)) + 1;
		     step <= last; step++)
			quota->used_at[step % STEPS] =
				quota->used_ns +
				quota->running * (step_start_ns(quota, step) - quota->now_ns);
		quota->step = last;
		quota->next_step_ns = step_start_ns(quota, last + 1);
	}
	quota->used_ns += quota->running * (now_ns - quota->now_ns);
	quota->now_ns = now_ns;
}

/* The run time in the last period's length. */
static uint64_t spent_ns(const struct quota *quota)
{
	return quota->used_ns - quota->used_at[(quota->step + 1) % STEPS];
}

static void set_limit(struct quota *quota, const struct record_cpu_stat *stat, uint64_t now_ns)
{
	uint64_t period_ns = min_u64(max_u64(stat->period_ns, MIN_PERIOD_NS), MAX_PERIOD_NS);

	if (period_ns != quota->period_ns) {
		quota->period_ns = period_ns;
		quota->now_ns = now_ns;
		quota->step = step_at(quota, now_ns);
		quota->next_step_ns = step_start_ns(quota, quota->step + 1);
		for (size_t i = 0; i < STEPS; i++) {
			quota->used_at[i] = quota->used_ns;
			quota->scores[i] = 0;
		}
	}
	quota->stat = *stat;
	quota->read_ns = now_ns;
}

struct quota *quota_new(const struct record_cpu_stat *stat, uint64_t now_ns)
{
	struct quota *quota = calloc(1, sizeof(*quota));

	if (quota)
		set_limit(quota, stat, now_ns);
	return quota;
}

void quota_free(struct quota *quota)
{
	if (!quota)
		return;
	intmap_for_each(entry, &quota->queues)
		free(entry->ptr);
	intmap_done(&quota->queues);
	free(quota->stalls);
	free(quota);
}

uint64_t quota_read(struct quota *quota, const struct record_cpu_stat *stat, uint64_t now_ns,
		    bool traced, struct record_cpu_stat *gain)
{
	uint64_t read_ns = quota->read_ns;
	int64_t credit_ns = quota->credit_ns;

	*gain = *stat;
	gain->periods = sub_or_zero(stat->periods, quota->stat.periods);
	gain->throttled_periods =
		sub_or_zero(stat->throttled_periods, quota->stat.throttled_periods);
	gain->throttled_ns = sub_or_zero(stat->throttled_ns, quota->stat.throttled_ns);
	if (traced && __builtin_add_overflow(credit_ns, gain->throttled_ns, &credit_ns))
		credit_ns = INT64_MAX;
	quota->credit_ns = credit_ns < 0 ? 0 : credit_ns;
	/* Two readings within one period say nothing against throttling. */
	if (gain->throttled_ns || gain->periods > 1)
		quota->throttling = gain->throttled_ns > 0;
	set_limit(quota, stat, now_ns);
	return read_ns;
}

static int end_stall(struct quota *quota, const struct queue *queue,
		     const struct quota_place *place)
{
	uint64_t length_ns = place->now_ns - queue->stalled_ns, limit_ns = quota->stat.quota_ns;
	uint64_t spent = max_u64(queue->spent_ns, spent_ns(quota));
	bool idle = place->idle_ns - queue->idle_ns > length_ns / 2;

	/* Other CPUs may sit on slices of the quota, so a half spent is enough for suspicion. */
	if (length_ns < MIN_STALL_NS || !limit_ns || (spent < limit_ns / 2 && !idle))
		return 0;
	if (array_reserve(&quota->stalls, &quota->capacity, quota->count + 1))
		return -ENOMEM;
	quota->stalls[quota->count++] = (struct stall){
		.start_ns = queue->stalled_ns,
		.end_ns = place->now_ns,
		.cpu = place->cpu,
		.idle = idle,
		.spent = spent >= limit_ns - limit_ns / 10,
	};
	quota->last_suspect_ns = place->now_ns;
	return 0;
}

static bool is_stalled(const struct queue *queue)
{
	return queue->waiting && !queue->running;
}

int quota_change(struct quota *quota, const struct quota_place *place, int waiting, int running)
{
	struct queue *queue = intmap_get(&quota->queues, place->cpu);
	bool was_stalled;

	if (!queue) {
		queue = calloc(1, sizeof(*queue));
		if (!queue || intmap_set(&quota->queues, place->cpu, queue) < 0) {
			free(queue);
			return -ENOMEM;
		}
	}
	advance(quota, place->now_ns);
	was_stalled = is_stalled(queue);
	queue->waiting += waiting;
	queue->running += running;
	quota->running += (uint64_t)running;
	if (was_stalled == is_stalled(queue))
		return 0;
	if (was_stalled)
		return end_stall(quota, queue, place);
	queue->stalled_ns = place->now_ns;
	queue->idle_ns = place->idle_ns;
	queue->spent_ns = spent_ns(quota);
	return 0;
}

bool quota_is_suspect(struct quota *quota, uint64_t start_ns, uint64_t now_ns)
{
	quota->longest_wait_ns = max_u64(quota->longest_wait_ns, now_ns - start_ns);
	return quota->last_suspect_ns > start_ns;
}

/* The step at which periods begin: the one that would explain the most stalled time. */
static uint64_t find_phase(struct quota *quota)
{
	uint64_t best = 0;

	for (size_t i = 0; i < STEPS; i++)
		quota->scores[i] /= 2;
	for (size_t i = quota->judged_count; i < quota->count; i++) {
		const struct stall *stall = &quota->stalls[i];
		uint64_t last = step_at(quota, stall->end_ns);
		uint64_t first = max_u64(step_at(quota, stall->start_ns), sub_or_zero(last, STEPS));

		for (uint64_t step = first + 1; step <= last; step++)
			quota->scores[step % STEPS] += step_start_ns(quota, step) - stall->start_ns;
	}
	for (size_t i = 1; i < STEPS; i++)
		if (quota->scores[i] > quota->scores[best])
			best = i;
	return best;
}

/* The part of @stall before the last period boundary in it. On an idle CPU, that is all of it. */
static uint64_t before_boundary_ns(const struct quota *quota, const struct stall *stall,
				   uint64_t phase)
{
	uint64_t last = step_at(quota, stall->end_ns), past = (last + STEPS - phase) % STEPS;

	if (stall->idle || !past)
		return stall->end_ns - stall->start_ns;
	return sub_or_zero(step_start_ns(quota, sub_or_zero(last, past)), stall->start_ns);
}

static int compare_by_place(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	if (a->throttled_ns != b->throttled_ns)
		return a->throttled_ns > b->throttled_ns ? -1 : 1;
	return compare_by_place(a, b);
}

static void judge_suspects(struct quota *quota)
{
	struct stall *suspects = quota->stalls + quota->judged_count;
	size_t count = quota->count - quota->judged_count;
	uint64_t phase = find_phase(quota), longest_innocent_ns = 0, advanced_ns = 0;

	for (struct stall *stall = suspects; stall < suspects + count; stall++) {
		stall->throttled_ns = before_boundary_ns(quota, stall, phase);
		if (!stall->throttled_ns)
			longest_innocent_ns =
				max_u64(longest_innocent_ns, stall->end_ns - stall->start_ns);
	}
	qsort(suspects, count, sizeof(*suspects), compare_longest_first);
	for (struct stall *stall = suspects; stall < suspects + count; stall++) {
		bool stands_out = stall->idle || (longest_innocent_ns &&
						  stall->throttled_ns > 2 * longest_innocent_ns);

		if (stall->start_ns + stall->throttled_ns <= quota->read_ns) {
			uint64_t admitted_ns = min_u64(stall->throttled_ns,
						       quota->credit_ns < 0 ? 0 : quota->credit_ns);

			/* RHEL 7's cpu.stat misses much of the time on a CPU that is idle. */
			if (!(stall->idle && stall->spent && quota->throttling))
				stall->throttled_ns = admitted_ns;
			quota->credit_ns -= (int64_t)admitted_ns;
		} else if (quota->throttling || (stall->spent && stands_out)) {
			/* cpu.stat has yet to speak, and never will if the cgroup goes first. */
			advanced_ns += stall->throttled_ns;
		} else {
			stall->throttled_ns = 0;
		}
	}
	if (__builtin_sub_overflow(quota->credit_ns, advanced_ns, &quota->credit_ns))
		quota->credit_ns = 0;
}

/* Only a stall that is still open can have a right to what is left. */
static void expire_credit(struct quota *quota)
{
	uint64_t open_ns = 0;

	if (quota->credit_ns <= 0)
		return;
	intmap_for_each(entry, &quota->queues) {
		const struct queue *queue = entry->ptr;

		if (is_stalled(queue))
			open_ns += sub_or_zero(quota->read_ns, queue->stalled_ns);
	}
	quota->credit_ns = (int64_t)min_u64((uint64_t)quota->credit_ns, open_ns);
}

uint64_t quota_judge(struct quota *quota, uint64_t now_ns)
{
	uint64_t memory_ns = 4 * min_u64(quota->longest_wait_ns, MAX_MEMORY_NS / 4);
	uint64_t oldest_ns = sub_or_zero(now_ns, max_u64(memory_ns, MIN_MEMORY_NS)), sum_ns = 0;
	size_t kept = 0;

	if (quota->count == quota->judged_count) {
		expire_credit(quota);
		return 0;
	}
	judge_suspects(quota);
	expire_credit(quota);
	/* Throttled stalls stay for a while, for the long waits that span them. */
	for (size_t i = 0; i < quota->count; i++)
		if (quota->stalls[i].throttled_ns &&
		    (i >= quota->judged_count || quota->stalls[i].end_ns >= oldest_ns))
			quota->stalls[kept++] = quota->stalls[i];
	quota->count = quota->judged_count = kept;
	qsort(quota->stalls, kept, sizeof(*quota->stalls), compare_by_place);
	for (size_t i = 0; i < kept; i++) {
		quota->stalls[i].before_ns = sum_ns;
		sum_ns += quota->stalls[i].throttled_ns;
	}
	return kept * (uint64_t)SORT_STEPS;
}

/* The throttled time on lower CPUs, and on @cpu up to @ns. */
static uint64_t throttled_up_to(const struct quota *quota, uint32_t cpu, uint64_t ns)
{
	const struct stall key = { .cpu = cpu, .start_ns = ns }, *stall;
	size_t low = 0, high = quota->judged_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_by_place(&quota->stalls[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return 0;
	stall = &quota->stalls[low - 1];
	return stall->before_ns +
	       min_u64(stall->throttled_ns, stall->cpu == cpu ? ns - stall->start_ns : UINT64_MAX);
}

uint64_t quota_throttled_ns(const struct quota *quota, uint32_t cpu, uint64_t start_ns,
			    uint64_t end_ns)
{
	return throttled_up_to(quota, cpu, end_ns) - throttled_up_to(quota, cpu, start_ns);
}
