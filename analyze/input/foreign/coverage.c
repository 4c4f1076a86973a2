// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/coverage.h"

#include <assert.h>

/* With more stray holes than one in so many switches, they are no accident. */
#define FILTERED_SWITCHES_PER_HOLE 100
#define COUNT_MAX 0xffff

/* The value of an entry of coverage.threads. The counts saturate. */
union covered_thread {
	uint64_t value;
	struct {
		uint16_t left; /* switch-outs */
		uint16_t vanished;
		/* These two are a CPU plus 1, or 0. */
		uint32_t ran_on : 14; /* until another CPU wakes it */
		uint32_t sent_to : 14;
		uint32_t is_subject : 1; /* it had a whole run that a filter passes only for it */
	};
};

static_assert(sizeof(union covered_thread) == sizeof(uint64_t), "it is a map's value");

void coverage_done(struct coverage *coverage)
{
	intmap_done(&coverage->threads);
}

static union covered_thread thread_of(const struct coverage *coverage, uint32_t tid)
{
	const struct intmap_entry *entry = intmap_find(&coverage->threads, tid);

	return (union covered_thread){ .value = entry ? entry->value : 0 };
}

static int store_thread(struct coverage *coverage, uint32_t tid, union covered_thread thread)
{
	struct intmap_entry *entry = intmap_obtain(&coverage->threads, tid);

	if (!entry)
		return -ENOMEM;
	entry->value = thread.value;
	return 0;
}

static bool knows_current(const struct coverage *coverage, const struct covered_cpu *cpu)
{
	return cpu->is_known && cpu->switch_ns >= coverage->gap_end_ns;
}

/* Follows what each CPU runs. Returns whether @item shows that *@vanished did. */
static bool track(struct coverage *coverage, const struct sched_item *item, uint32_t *vanished)
{
	const struct event *event = &item->event;
	struct covered_cpu *cpu;
	bool is_hole;

	if (event->cpu == CPU_UNKNOWN) {
		assert(event->type == EVENT_GAP);
		coverage->gap_end_ns = max_u64(coverage->gap_end_ns, item->end_ns);
		return false;
	}
	cpu = &coverage->cpus[event->cpu];
	if (event->type == EVENT_GAP)
		cpu->is_known = false;
	else if (event->type == EVENT_EXEC && cpu->current == event->other_tid)
		cpu->current = event->tid;
	if (event->type != EVENT_SWITCH)
		return false;
	is_hole = knows_current(coverage, cpu) && cpu->current != event->tid;
	*vanished = cpu->current;
	cpu->current = event->next_tid;
	cpu->switch_ns = event->time_ns;
	cpu->is_known = true;
	return is_hole;
}

static int learn_hole(struct coverage *coverage, struct covered_cpu *cpu, uint32_t tid)
{
	union covered_thread thread = thread_of(coverage, tid);

	coverage->holes++;
	cpu->idle_vanished += !tid;
	thread.vanished += thread.vanished < COUNT_MAX;
	return tid ? store_thread(coverage, tid, thread) : 0;
}

/* A filter passes a switch for the sake of one of its threads, and never for the idle task's. */
static int learn_switch(struct coverage *coverage, struct covered_cpu *cpu,
			const struct event *event, bool ends_whole_run)
{
	union covered_thread thread = thread_of(coverage, event->tid);
	int ret;

	coverage->switches++;
	cpu->idle_left |= !event->tid;
	thread.left += thread.left < COUNT_MAX;
	thread.is_subject |=
		ends_whole_run && (cpu->follows_hole || cpu->follows_idle || !event->next_tid);
	ret = event->tid ? store_thread(coverage, event->tid, thread) : 0;
	if (ret < 0 || !event->next_tid)
		return ret;
	thread = thread_of(coverage, event->next_tid);
	thread.ran_on = thread.sent_to = event->cpu + 1;
	return store_thread(coverage, event->next_tid, thread);
}

/* Takes a wakeup or a migration. */
static int learn_arrival(struct coverage *coverage, const struct event *event)
{
	union covered_thread thread = thread_of(coverage, event->tid);
	uint32_t target = event->target_cpu;

	if (event->type == EVENT_MIGRATE && thread.sent_to == target + 1)
		coverage->returned_ns = event->time_ns;
	if (event->type == EVENT_WAKEUP && thread.ran_on != event->cpu + 1U)
		thread.ran_on = 0;
	if (target < LIMIT_CPUS &&
	    (event->type == EVENT_MIGRATE || event->state != WAKEUP_WAKING)) {
		thread.sent_to = target + 1;
		if (target != event->cpu && !coverage->cpus[target].arrival_ns)
			coverage->cpus[target].arrival_ns = event->time_ns;
	}
	return store_thread(coverage, event->tid, thread);
}

int coverage_learn(struct coverage *coverage, const struct sched_item *item)
{
	const struct event *event = &item->event;
	struct covered_cpu *cpu = &coverage->cpus[event->cpu % LIMIT_CPUS];
	bool was_known = knows_current(coverage, cpu), is_first = !cpu->switch_ns;
	uint32_t vanished;
	bool is_hole = track(coverage, item, &vanished);
	int ret;

	if (event->type == EVENT_GAP)
		return 0;
	if (cpu->events++)
		cpu->longest_silence_ns =
			max_u64(cpu->longest_silence_ns, event->time_ns - cpu->last_ns);
	else
		cpu->first_ns = event->time_ns;
	cpu->last_ns = event->time_ns;
	cpu->arrival_ns = 0;
	if (event->cpu >= coverage->cpu_count)
		coverage->cpu_count = event->cpu + 1U;
	if ((event->type == EVENT_WAKEUP || event->type == EVENT_MIGRATE) && event->tid)
		return learn_arrival(coverage, event);
	if (event->type != EVENT_SWITCH)
		return 0;
	ret = is_hole ? learn_hole(coverage, cpu, vanished) : 0;
	if (ret == 0)
		ret = learn_switch(coverage, cpu, event, was_known && !is_hole);
	cpu->began_busy |= is_first && event->tid;
	cpu->follows_hole = is_hole;
	cpu->follows_idle = !event->tid;
	return ret;
}

/* As with perf record --exclude-perf: nothing is recorded while it runs, and all else is. */
static bool is_excluded(union covered_thread thread)
{
	return thread.vanished > thread.left;
}

static bool is_followed(const struct coverage *coverage, union covered_thread thread)
{
	if (coverage->is_filtered)
		return coverage->has_subjects && thread.is_subject && !thread.vanished;
	return !is_excluded(thread) && (thread.left || !coverage->is_one_sided);
}

void coverage_judge(struct coverage *coverage)
{
	uint64_t subject_runs = 0;
	uint64_t stray = 0; /* holes after threads whose switch-outs are recorded at other times */

	for (uint32_t id = 0; id < coverage->cpu_count; id++)
		stray += coverage->cpus[id].idle_left ? coverage->cpus[id].idle_vanished : 0;
	intmap_for_each(entry, &coverage->threads) {
		union covered_thread thread = { .value = entry->value };

		stray += thread.left ? thread.vanished : 0;
		if (thread.is_subject && !thread.vanished)
			subject_runs += thread.left == COUNT_MAX ? coverage->switches : thread.left;
	}
	coverage->is_filtered = stray * FILTERED_SWITCHES_PER_HOLE > coverage->switches;
	/* A run has two switches. In a sampled trace, the few whole runs are chance. */
	coverage->has_subjects = subject_runs * 4 >= coverage->switches;
	coverage->is_one_sided = coverage->holes && coverage->holes * 2 >= coverage->switches;
	intmap_for_each(entry, &coverage->threads)
		coverage->unfollowed +=
			!is_followed(coverage, (union covered_thread){ .value = entry->value });
}

bool coverage_outlived(const struct coverage *coverage, uint32_t id)
{
	const struct covered_cpu *cpu = &coverage->cpus[id];
	union covered_thread thread = thread_of(coverage, cpu->current);

	return knows_current(coverage, cpu) && thread.left && thread.ran_on != id + 1U;
}

void coverage_rewind(struct coverage *coverage)
{
	coverage->gap_end_ns = 0;
	for (uint32_t id = 0; id < coverage->cpu_count; id++)
		coverage->cpus[id].is_known = false;
}

/* Some kernels omit the idle task's switch-outs, which hides nobody else. */
bool coverage_shows_loss(struct coverage *coverage, const struct sched_item *item)
{
	uint32_t vanished;

	return coverage->holes && track(coverage, item, &vanished) && vanished &&
	       !coverage->is_filtered && !is_excluded(thread_of(coverage, vanished));
}

bool coverage_follows(const struct coverage *coverage, uint32_t tid)
{
	return !coverage->unfollowed || !tid || is_followed(coverage, thread_of(coverage, tid));
}
