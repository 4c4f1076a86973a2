// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/trace.h"

#include <stdlib.h>

struct trace *trace_new(struct foreign *foreign, struct sink *sink, struct error *err)
{
	struct trace *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return NULL;
	trace->foreign = foreign;
	trace->batch.sink = sink;
	trace->err = err;
	trace->placement.cgroups = (struct cgroup_ids){ .batch = &trace->batch, .err = err };
	trace->placement.tasks = foreign->tasks;
	trace->source.start_ns = UINT64_MAX;
	trace->source.path = foreign->input.info.path;
	trace->source.kernel = foreign->kernel;
	state_rule_init(&trace->rule, NULL);
	trace->sorter = sorter_new(err);
	if (trace->sorter)
		return trace;
	free(trace);
	return NULL;
}

void trace_free(struct trace *trace)
{
	if (!trace)
		return;
	sorter_free(trace->sorter);
	placement_done(&trace->placement);
	free(trace);
}

static uint64_t add_lost(uint64_t a, uint64_t b)
{
	return min_u64(a + min_u64(b, INT64_MAX), INT64_MAX);
}

/* Its times are cut to the trace's when it is sent. */
static int add_gap(struct trace *trace, enum gap_reason reason, uint32_t cpu, uint64_t from_ns,
		   uint64_t to_ns, uint64_t lost_events)
{
	struct sched_item item = {
		.event = { .type = EVENT_GAP, .state = reason, .cpu = (uint16_t)cpu }
	};

	item.event.time_ns = min_u64(from_ns, to_ns);
	item.end_ns = max_u64(from_ns, to_ns);
	item.lost_events = add_lost(0, lost_events);
	trace->source.lost_events = add_lost(trace->source.lost_events, lost_events);
	trace->gaps += reason == GAP_LOST;
	return sorter_add(trace->sorter, &item);
}

static int close_loss(struct trace *trace, uint32_t cpu, uint64_t now_ns)
{
	struct hole loss = trace->cpus[cpu].loss;

	if (!loss.open)
		return 0;
	trace->cpus[cpu].loss = (struct hole){ 0 };
	return add_gap(trace, loss.is_damage ? GAP_DAMAGED : GAP_LOST, cpu,
		       trace->cpus[cpu].last_ns, now_ns, loss.lost_events);
}

static int close_damage(struct trace *trace, uint64_t now_ns)
{
	if (!trace->damage.open)
		return 0;
	trace->damage.open = false;
	return add_gap(trace, GAP_DAMAGED, CPU_UNKNOWN, trace->latest_ns, now_ns, 0);
}

int trace_saw(struct trace *trace, uint32_t cpu, uint64_t time_ns)
{
	struct trace_cpu *state = &trace->cpus[cpu];
	int ret;

	assert(cpu < LIMIT_CPUS && time_ns < LIMIT_TIME_NS);
	ret = close_loss(trace, cpu, time_ns);
	if (ret == 0)
		ret = close_damage(trace, time_ns);
	if (!state->seen || time_ns < state->first_ns)
		state->first_ns = time_ns;
	trace->steps_back += state->seen && time_ns < state->last_ns;
	state->seen = true;
	state->last_ns = time_ns;
	state->end_ns = max_u64(state->end_ns, time_ns);
	trace->latest_ns = time_ns;
	if (cpu >= trace->cpu_count)
		trace->cpu_count = cpu + 1;
	return ret;
}

static void note_arrival(struct trace_cpu *cpu, uint64_t time_ns)
{
	if (!cpu->arrivals++ || time_ns < cpu->first_arrival_ns)
		cpu->first_arrival_ns = time_ns;
}

int trace_add(struct trace *trace, const struct sched_item *item)
{
	const struct event *event = &item->event;
	int ret = trace_saw(trace, event->cpu, event->time_ns);

	assert(event->tid < LIMIT_TID && event_is_sched(event));
	trace->source.events += event->type != EVENT_WAKING && event->type != EVENT_BLOCKED;
	trace->source.start_ns = min_u64(trace->source.start_ns, event->time_ns);
	trace->source.end_ns = max_u64(trace->source.end_ns, event->time_ns);
	if (event->type == EVENT_SWITCH) {
		trace->source.switches++;
		trace->saw_state_zero |= item->has_prev_state && !item->prev_state;
		/* Text may show a preemption as 0, so only the idle task proves anything. */
		if (item->has_prev_state && !event->tid)
			state_rule_observe(&trace->rule, 0, item->prev_state);
	} else if (event->type == EVENT_WAKEUP) {
		trace->wakings += event->state == WAKEUP_WAKING;
		trace->wakeups += event->state == WAKEUP_PLAIN || event->state == WAKEUP_QUEUED;
	}
	if ((event->type == EVENT_WAKEUP || event->type == EVENT_MIGRATE) &&
	    event->target_cpu < LIMIT_CPUS)
		note_arrival(&trace->cpus[event->target_cpu], event->time_ns);
	if (ret == 0 && item->seen_in)
		ret = placement_learn(&trace->placement, item);
	return ret < 0 ? ret : sorter_add(trace->sorter, item);
}

void trace_lose(struct trace *trace, uint32_t cpu, uint64_t lost_events)
{
	struct hole *loss = &trace->cpus[cpu].loss;

	assert(cpu < LIMIT_CPUS);
	loss->open = true;
	loss->lost_events = add_lost(loss->lost_events, lost_events);
	if (cpu >= trace->cpu_count)
		trace->cpu_count = cpu + 1;
}

void trace_break(struct trace *trace)
{
	trace->damage.open = true;
}

void trace_break_cpu(struct trace *trace, uint32_t cpu)
{
	trace_lose(trace, cpu, 0);
	trace->cpus[cpu].loss.is_damage = true;
}

int trace_lose_head(struct trace *trace, uint64_t lost_events)
{
	uint64_t whole_ns = 0;

	for (uint32_t cpu = 0; cpu < trace->cpu_count; cpu++)
		whole_ns = max_u64(whole_ns, trace->cpus[cpu].first_ns);
	return add_gap(trace, GAP_LOST, CPU_UNKNOWN, 0, whole_ns, lost_events);
}

int trace_lose_tail(struct trace *trace, enum gap_reason reason, uint64_t whole_ns,
		    uint64_t lost_events)
{
	return add_gap(trace, reason, CPU_UNKNOWN, whole_ns, trace->source.end_ns, lost_events);
}

uint64_t trace_common_end(const struct trace *trace, uint32_t cpus)
{
	uint64_t end_ns = trace->source.end_ns;
	uint32_t seen = 0;

	for (uint32_t cpu = 0; cpu < trace->cpu_count; cpu++) {
		if (trace->cpus[cpu].seen) {
			end_ns = min_u64(end_ns, trace->cpus[cpu].last_ns);
			seen++;
		}
	}
	return seen < cpus ? 0 : end_ns;
}

int trace_refuse_sampled(struct trace *trace)
{
	return error_set(
		trace->err, -ENODATA,
		"%s holds only a sample of the scheduler's events, as with -F, which would "
		"give false waits; record them all with: " PERF_REMEDY,
		trace->source.path);
}

int trace_close(struct trace *trace)
{
	int ret = close_damage(trace, trace->source.end_ns);

	for (uint32_t cpu = 0; ret == 0 && cpu < trace->cpu_count; cpu++)
		ret = close_loss(trace, cpu, trace->source.end_ns);
	return ret;
}

int trace_restart(struct trace *trace)
{
	int ret = trace_close(trace);

	trace->latest_ns = 0;
	for (uint32_t cpu = 0; cpu < trace->cpu_count; cpu++)
		trace->cpus[cpu].last_ns = 0;
	return ret;
}
