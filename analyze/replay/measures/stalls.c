// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/stalls.h"

#include <stdlib.h>

#include "format/base/intmap.h"

#define STEPS 128 /* a period is seen in this many steps */
#define MIN_STALL_NS (200 * NS_PER_US)
#define SORT_STEPS 8 /* for each stall that is kept */
#define MIN_MEMORY_NS (5 * NS_PER_S)
#define MAX_MEMORY_NS (60 * NS_PER_S)

/*
 * From Linux 6.18 a thread that is woken under a spent quota runs until it would return to user
 * space, and is only then parked. Such a run does not end a stall. Other runs do, once they sum to
 * MIN_STALL_NS: a few of those may be parked threads too, which slept or were preempted in the
 * kernel.
 */
#define MAX_PARKING_NS (2 * NS_PER_MS)

struct stall {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t throttled_ns;	   /* from the start on */
	uint64_t before_ns;	   /* the sum of throttled_ns over the stalls sorted before it */
	struct cpu_queue *goes_on; /* where, if it has not ended */
	uint32_t cpu;
	bool idle;  /* so was the CPU, for most of it */
	bool spent; /* nearly the whole quota was */
};

/* The quota's threads on one CPU. */
struct cpu_queue {
	uint32_t waiting;
	bool running;
	bool woken; /* the thread that runs was, just before */
	bool stalled;
	uint64_t run_start_ns;
	struct stall stall;	  /* up to the last wait that ended in it */
	struct stall_place began; /* the stall did */
	uint64_t spent_ns;	  /* the most at either end */
	uint64_t progress_ns;	  /* the runs in it that count against it */
};

struct stalls {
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
	int64_t credit_ns;   /* throttling that cpu.stat admits and no stall has taken */
	bool throttling;     /* the last reading showed some */
	struct stall *items; /* the throttled ones by CPU and time, then the suspects */
	size_t judged_count;
	size_t count;
	size_t capacity;

	uint64_t used_at[STEPS]; /* used_ns at the start of each recent step */
	uint64_t scores[STEPS];	 /* for each step, the throttling if periods began there */
};

static uint64_t step_at(const struct stalls *stalls, uint64_t ns)
{
	return ns / stalls->period_ns * STEPS + ns % stalls->period_ns * STEPS / stalls->period_ns;
}

static uint64_t step_start_ns(const struct stalls *stalls, uint64_t step)
{
	return step / STEPS * stalls->period_ns +
	       (step % STEPS * stalls->period_ns + STEPS - 1) / STEPS;
}

static void add_usage(struct stalls *stalls, uint64_t now_ns)
{
	if (now_ns >= stalls->next_step_ns) {
		uint64_t last = step_at(stalls, now_ns);

		for (uint64_t step = max_u64(stalls->step, sub_or_zero(last, STEPS)) + 1;
		     step <= last; step++)
			stalls->used_at[step % STEPS] =
				stalls->used_ns +
				stalls->running * (step_start_ns(stalls, step) - stalls->now_ns);
		stalls->step = last;
		stalls->next_step_ns = step_start_ns(stalls, last + 1);
	}
	stalls->used_ns += stalls->running * (now_ns - stalls->now_ns);
	stalls->now_ns = now_ns;
}

/* The run time in the last period's length. */
static uint64_t spent_ns(const struct stalls *stalls)
{
	return stalls->used_ns - stalls->used_at[(stalls->step + 1) % STEPS];
}

static void set_limit(struct stalls *stalls, const struct record_cpu_stat *stat, uint64_t now_ns)
{
	uint64_t period_ns = clamp_period_ns(stat->period_ns);

	if (period_ns != stalls->period_ns) {
		stalls->period_ns = period_ns;
		stalls->now_ns = now_ns;
		stalls->step = step_at(stalls, now_ns);
		stalls->next_step_ns = step_start_ns(stalls, stalls->step + 1);
		for (size_t i = 0; i < STEPS; i++) {
			stalls->used_at[i] = stalls->used_ns;
			stalls->scores[i] = 0;
		}
	}
	stalls->stat = *stat;
	stalls->read_ns = now_ns;
}

struct stalls *stalls_new(const struct record_cpu_stat *stat, uint64_t now_ns)
{
	struct stalls *stalls = calloc(1, sizeof(*stalls));

	if (stalls)
		set_limit(stalls, stat, now_ns);
	return stalls;
}

void stalls_free(struct stalls *stalls)
{
	if (!stalls)
		return;
	intmap_for_each(entry, &stalls->queues)
		free(entry->ptr);
	intmap_done(&stalls->queues);
	free(stalls->items);
	free(stalls);
}

uint64_t stalls_read(struct stalls *stalls, const struct record_cpu_stat *stat, uint64_t now_ns,
		     bool traced, struct record_cpu_stat *gain)
{
	uint64_t read_ns = stalls->read_ns;
	int64_t credit_ns = stalls->credit_ns;

	*gain = *stat;
	gain->periods = sub_or_zero(stat->periods, stalls->stat.periods);
	gain->throttled_periods =
		sub_or_zero(stat->throttled_periods, stalls->stat.throttled_periods);
	gain->throttled_ns = sub_or_zero(stat->throttled_ns, stalls->stat.throttled_ns);
	if (traced && __builtin_add_overflow(credit_ns, gain->throttled_ns, &credit_ns))
		credit_ns = INT64_MAX;
	stalls->credit_ns = credit_ns < 0 ? 0 : credit_ns;
	/* Two readings within one period say nothing against throttling. */
	if (gain->throttled_ns || gain->periods > 1)
		stalls->throttling = gain->throttled_ns > 0;
	set_limit(stalls, stat, now_ns);
	return read_ns;
}

/* Other CPUs may sit on slices of the quota, so a half spent is enough for suspicion. */
static bool may_be_spent(const struct stalls *stalls, uint64_t ns)
{
	return stalls->stat.quota_ns && ns >= stalls->stat.quota_ns / 2;
}

bool stalls_look_spent(const struct stalls *stalls)
{
	return may_be_spent(stalls, spent_ns(stalls));
}

static bool stall_is_suspect(const struct stalls *stalls, const struct cpu_queue *queue)
{
	return queue->stall.end_ns >= queue->stall.start_ns + MIN_STALL_NS &&
	       stalls->stat.quota_ns &&
	       (queue->stall.idle || may_be_spent(stalls, queue->spent_ns));
}

static void begin_stall(struct stalls *stalls, struct cpu_queue *queue,
			const struct stall_place *place)
{
	queue->stalled = true;
	queue->began = *place;
	queue->stall = (struct stall){ place->now_ns, place->now_ns, .cpu = place->cpu };
	queue->spent_ns = spent_ns(stalls);
	queue->progress_ns = 0;
}

static void extend_stall(struct stalls *stalls, struct cpu_queue *queue,
			 const struct stall_place *place)
{
	uint64_t limit_ns = stalls->stat.quota_ns;

	queue->spent_ns = max_u64(queue->spent_ns, spent_ns(stalls));
	queue->stall.end_ns = place->now_ns;
	queue->stall.spent = queue->spent_ns >= limit_ns - limit_ns / 10;
	queue->stall.idle =
		place->idle_ns - queue->began.idle_ns > (place->now_ns - queue->began.now_ns) / 2;
	if (stall_is_suspect(stalls, queue))
		stalls->last_suspect_ns = place->now_ns;
}

static int add_suspect(struct stalls *stalls, struct cpu_queue *queue)
{
	if (!stall_is_suspect(stalls, queue))
		return 0;
	if (array_reserve(&stalls->items, &stalls->capacity, stalls->count + 1))
		return -ENOMEM;
	queue->stall.goes_on = queue->stalled ? queue : NULL;
	stalls->items[stalls->count++] = queue->stall;
	return 0;
}

static int end_stall(struct stalls *stalls, struct cpu_queue *queue)
{
	queue->stalled = false;
	return add_suspect(stalls, queue);
}

/* How much of the run under way counts against a stall, if the thread is @parked at @now_ns. */
static uint64_t progress_ns(const struct cpu_queue *queue, uint64_t now_ns, bool parked)
{
	uint64_t ns = now_ns - queue->run_start_ns;

	return queue->woken && parked && ns < MAX_PARKING_NS ? 0 : ns;
}

static struct cpu_queue *obtain_queue(struct stalls *stalls, uint32_t cpu)
{
	struct cpu_queue *queue = intmap_get(&stalls->queues, cpu);

	if (likely(queue))
		return queue;
	queue = calloc(1, sizeof(*queue));
	if (queue && intmap_set(&stalls->queues, cpu, queue) == 0)
		return queue;
	free(queue);
	return NULL;
}

int stalls_move(struct stalls *stalls, const struct stall_place *place, enum stall_move move)
{
	struct cpu_queue *queue = obtain_queue(stalls, place->cpu);
	int ret = 0;

	if (!queue)
		return -ENOMEM;
	add_usage(stalls, place->now_ns);
	if (move == STALL_ENQUEUE) {
		queue->waiting++;
	} else if (move == STALL_DEQUEUE) {
		queue->waiting--;
		if (queue->stalled && !queue->running)
			extend_stall(stalls, queue, place);
	} else if (move == STALL_RUN || move == STALL_RUN_WOKEN) {
		stalls->running++;
		queue->running = true;
		queue->woken = move == STALL_RUN_WOKEN;
		queue->run_start_ns = place->now_ns;
	} else {
		stalls->running--;
		queue->running = false;
		queue->progress_ns += progress_ns(queue, place->now_ns, move == STALL_PREEMPT);
	}
	if (queue->stalled && (!queue->waiting || queue->progress_ns > MIN_STALL_NS))
		ret = end_stall(stalls, queue);
	if (!queue->stalled && queue->waiting && !queue->running)
		begin_stall(stalls, queue, place);
	return ret;
}

bool stalls_is_suspect(struct stalls *stalls, uint64_t start_ns, uint64_t now_ns)
{
	stalls->longest_wait_ns = max_u64(stalls->longest_wait_ns, now_ns - start_ns);
	return stalls->last_suspect_ns > start_ns;
}

/* The step at which periods begin: the one that would explain the most stalled time. */
static uint64_t find_phase(struct stalls *stalls)
{
	uint64_t best = 0;

	for (size_t i = 0; i < STEPS; i++)
		stalls->scores[i] /= 2;
	for (size_t i = stalls->judged_count; i < stalls->count; i++) {
		const struct stall *stall = &stalls->items[i];
		uint64_t last = step_at(stalls, stall->end_ns);
		uint64_t first =
			max_u64(step_at(stalls, stall->start_ns), sub_or_zero(last, STEPS));

		for (uint64_t step = first + 1; step <= last; step++)
			stalls->scores[step % STEPS] +=
				step_start_ns(stalls, step) - stall->start_ns;
	}
	for (size_t i = 1; i < STEPS; i++)
		if (stalls->scores[i] > stalls->scores[best])
			best = i;
	return best;
}

/* The part of @stall before the last period boundary in it. On an idle CPU, that is all of it. */
static uint64_t before_boundary_ns(const struct stalls *stalls, const struct stall *stall,
				   uint64_t phase)
{
	uint64_t last = step_at(stalls, stall->end_ns), past = (last + STEPS - phase) % STEPS;

	if ((stall->idle && !stall->goes_on) || !past)
		return stall->end_ns - stall->start_ns;
	return sub_or_zero(step_start_ns(stalls, sub_or_zero(last, past)), stall->start_ns);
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

static void judge_suspects(struct stalls *stalls)
{
	struct stall *suspects = stalls->items + stalls->judged_count;
	size_t count = stalls->count - stalls->judged_count;
	uint64_t phase = find_phase(stalls), longest_innocent_ns = 0, advanced_ns = 0;

	array_for_each(stall, suspects, count) {
		stall->throttled_ns = before_boundary_ns(stalls, stall, phase);
		if (!stall->throttled_ns && !stall->goes_on)
			longest_innocent_ns =
				max_u64(longest_innocent_ns, stall->end_ns - stall->start_ns);
	}
	qsort(suspects, count, sizeof(*suspects), compare_longest_first);
	array_for_each(stall, suspects, count) {
		bool stands_out = stall->idle || (longest_innocent_ns &&
						  stall->throttled_ns > 2 * longest_innocent_ns);

		if (stall->start_ns + stall->throttled_ns <= stalls->read_ns) {
			uint64_t admitted_ns = min_u64(
				stall->throttled_ns, stalls->credit_ns < 0 ? 0 : stalls->credit_ns);

			/* RHEL 7's cpu.stat misses much of the time on a CPU that is idle. */
			if (!(stall->idle && stall->spent && stalls->throttling))
				stall->throttled_ns = admitted_ns;
			stalls->credit_ns -= (int64_t)admitted_ns;
		} else if (stalls->throttling || (stall->spent && stands_out)) {
			/* cpu.stat has yet to speak, and never will if the cgroup goes first. */
			advanced_ns += stall->throttled_ns;
		} else {
			stall->throttled_ns = 0;
		}
		if (stall->goes_on)
			stall->goes_on->stall.start_ns += stall->throttled_ns;
	}
	if (__builtin_sub_overflow(stalls->credit_ns, advanced_ns, &stalls->credit_ns))
		stalls->credit_ns = 0;
}

/* Only a stall that is still open can have a right to what is left. */
static void expire_credit(struct stalls *stalls)
{
	uint64_t open_ns = 0;

	if (stalls->credit_ns <= 0)
		return;
	intmap_for_each(entry, &stalls->queues) {
		const struct cpu_queue *queue = entry->ptr;

		if (queue->stalled)
			open_ns += sub_or_zero(stalls->read_ns, queue->stall.start_ns);
	}
	stalls->credit_ns = (int64_t)min_u64((uint64_t)stalls->credit_ns, open_ns);
}

/* A stall that goes on is judged as far as it has come, for the waits that ended in it. */
static int add_open_stalls(struct stalls *stalls, uint64_t now_ns)
{
	intmap_for_each(entry, &stalls->queues) {
		struct cpu_queue *queue = entry->ptr;

		if (!queue->stalled)
			continue;
		if (queue->running &&
		    queue->progress_ns + progress_ns(queue, now_ns, true) > MIN_STALL_NS)
			queue->stalled = false;
		if (add_suspect(stalls, queue) < 0)
			return -ENOMEM;
	}
	return 0;
}

int stalls_judge(struct stalls *stalls, uint64_t now_ns, uint64_t *steps)
{
	uint64_t memory_ns = 4 * min_u64(stalls->longest_wait_ns, MAX_MEMORY_NS / 4);
	uint64_t oldest_ns = sub_or_zero(now_ns, max_u64(memory_ns, MIN_MEMORY_NS)), sum_ns = 0;
	size_t kept = 0;

	if (add_open_stalls(stalls, now_ns) < 0)
		return -ENOMEM;
	if (stalls->count == stalls->judged_count) {
		expire_credit(stalls);
		return 0;
	}
	judge_suspects(stalls);
	expire_credit(stalls);
	/* Throttled stalls stay for a while, for the long waits that span them. */
	for (size_t i = 0; i < stalls->count; i++)
		if (stalls->items[i].throttled_ns &&
		    (i >= stalls->judged_count || stalls->items[i].end_ns >= oldest_ns))
			stalls->items[kept++] = stalls->items[i];
	stalls->count = stalls->judged_count = kept;
	qsort(stalls->items, kept, sizeof(*stalls->items), compare_by_place);
	for (size_t i = 0; i < kept; i++) {
		stalls->items[i].before_ns = sum_ns;
		sum_ns += stalls->items[i].throttled_ns;
	}
	*steps += kept * (uint64_t)SORT_STEPS;
	return 0;
}

/* The throttled time on lower CPUs, and on @cpu up to @ns. */
static uint64_t throttled_up_to(const struct stalls *stalls, uint32_t cpu, uint64_t ns)
{
	const struct stall key = { .cpu = cpu, .start_ns = ns }, *stall;
	size_t low = 0, high = stalls->judged_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_by_place(&stalls->items[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return 0;
	stall = &stalls->items[low - 1];
	return stall->before_ns +
	       min_u64(stall->throttled_ns, stall->cpu == cpu ? ns - stall->start_ns : UINT64_MAX);
}

uint64_t stalls_throttled_ns(const struct stalls *stalls, uint32_t cpu, uint64_t start_ns,
			     uint64_t end_ns)
{
	return throttled_up_to(stalls, cpu, end_ns) - throttled_up_to(stalls, cpu, start_ns);
}
