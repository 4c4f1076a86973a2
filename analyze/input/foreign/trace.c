// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/trace.h"

#include <inttypes.h>
#include <stdlib.h>

/* A CPU with no event is not just quiet if it got this many threads, or one this long ago. */
#define UNTRACED_ARRIVALS 8
#define UNTRACED_NS (100 * NS_PER_MS)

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

	trace->cpus[cpu].loss = (struct hole){ 0 };
	if (!loss.open)
		return 0;
	return add_gap(trace, GAP_LOST, cpu, trace->cpus[cpu].last_ns, now_ns, loss.lost_events);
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
	state->seen = true;
	state->last_ns = time_ns;
	trace->latest_ns = time_ns;
	if (cpu >= trace->cpu_count)
		trace->cpu_count = cpu + 1;
	return ret;
}

int trace_add(struct trace *trace, const struct sched_item *item)
{
	int ret = trace_saw(trace, item->event.cpu, item->event.time_ns);

	assert(item->event.tid < LIMIT_TID && item->event.type != EVENT_GAP);
	trace->source.events++;
	trace->source.start_ns = min_u64(trace->source.start_ns, item->event.time_ns);
	trace->source.end_ns = max_u64(trace->source.end_ns, item->event.time_ns);
	if (item->event.type == EVENT_SWITCH) {
		trace->source.switches++;
		trace->saw_state_zero |= item->has_prev_state && !item->prev_state;
		/* Text may show a preemption as 0, so only the idle task proves anything. */
		if (item->has_prev_state && !item->event.tid)
			state_rule_observe(&trace->rule, item->event.tid, item->prev_state);
	} else if (item->event.type == EVENT_WAKEUP) {
		trace->wakings += item->event.state == WAKEUP_WAKING;
		trace->wakeups +=
			item->event.state == WAKEUP_PLAIN || item->event.state == WAKEUP_QUEUED;
	}
	if ((item->event.type == EVENT_WAKEUP || item->event.type == EVENT_MIGRATE) &&
	    item->event.other_tid < LIMIT_CPUS && !trace->cpus[item->event.other_tid].arrivals++)
		trace->cpus[item->event.other_tid].first_arrival_ns = item->event.time_ns;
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

static uint64_t clamp_time(const struct trace *trace, uint64_t time_ns)
{
	return min_u64(max_u64(time_ns, trace->source.start_ns), trace->source.end_ns);
}

static int send_gap(struct trace *trace, const struct sched_item *item)
{
	struct event_gap gap = { .end_ns = clamp_time(trace, item->end_ns),
				 .reason = item->event.state,
				 .cpu = item->event.cpu == CPU_UNKNOWN ? -1 : item->event.cpu,
				 .lost_events = item->lost_events };
	struct event event = { .time_ns = clamp_time(trace, item->event.time_ns),
			       .type = EVENT_GAP };

	event.gap = &gap;
	return batch_send(&trace->batch, &event);
}

static int send_item(struct trace *trace, const struct sched_item *item)
{
	struct event event = item->event;

	if (item->event.type == EVENT_GAP)
		return send_gap(trace, item);
	if (item->event.type == EVENT_WAKEUP && item->event.state == WAKEUP_WAKING &&
	    trace->wakeups)
		return 0;
	if (item->event.type == EVENT_SWITCH && !item->event.tid)
		event.state = SWITCH_RUNNABLE;
	else if (item->has_prev_state)
		event.state = state_rule_apply(&trace->rule, item->prev_state);
	return placement_put(&trace->placement, item, &event);
}

/* As after perf record -C. */
static bool is_untraced(const struct trace *trace, const struct trace_cpu *cpu)
{
	return !cpu->seen && cpu->arrivals &&
	       (cpu->arrivals >= UNTRACED_ARRIVALS ||
		cpu->first_arrival_ns + UNTRACED_NS <= trace->source.end_ns);
}

static int send_untraced_cpus(struct trace *trace)
{
	struct event event = { .time_ns = trace->source.start_ns, .type = EVENT_CPU_UNTRACED };
	struct event_error error = { .event = "",
				     .operation = "CPU not traced: waits may be false" };
	int ret = 0;

	for (uint32_t cpu = 0; ret == 0 && cpu < LIMIT_CPUS; cpu++) {
		if (!is_untraced(trace, &trace->cpus[cpu]))
			continue;
		error.count++;
		event.cpu = (uint16_t)cpu;
		ret = batch_add(&trace->batch, &event);
	}
	if (ret < 0 || !error.count)
		return ret;
	message("%s: threads go to CPU %u%s, of which it has no event, so waits are missing, and "
		"those of unpinned threads may be too long; trace every CPU",
		trace->source.path, event.cpu, error.count > 1 ? " and others" : "");
	return batch_send(&trace->batch,
			  &(struct event){ event.time_ns, EVENT_ERROR, .error = &error });
}

static int send_items(struct trace *trace)
{
	const struct input_options *options = trace->foreign->options;
	struct event clock = { .time_ns = trace->source.start_ns, .type = EVENT_CLOCK };
	struct sched_item item;
	int ret = sorter_finish(trace->sorter);

	trace->rule.suspected = !trace->rule.settled && !trace->saw_state_zero &&
				state_release_is_shifted(trace->foreign->kernel);
	clock.wall_offset_ns = trace->wall_offset_ns;
	if (options->has_start)
		clock.wall_offset_ns = options->start_ns - (int64_t)trace->source.start_ns;
	if (ret == 0 && (options->has_start || trace->has_wall_offset))
		ret = batch_add(&trace->batch, &clock);
	if (ret == 0)
		ret = send_untraced_cpus(trace);
	while (ret == 0 && (ret = sorter_next(trace->sorter, &item)) > 0)
		ret = send_item(trace, &item);
	return ret;
}

static void tell_limits(const struct trace *trace)
{
	const struct placement *placement = &trace->placement;
	struct foreign *foreign = trace->foreign;

	if (trace->source.lost_events)
		foreign_warn(foreign, 0,
			     "the kernel lost %" PRIu64 " events, and no wait is measured "
			     "across the loss; trace with a larger buffer",
			     trace->source.lost_events);
	else if (trace->gaps)
		foreign_warn(foreign, 0,
			     "the kernel lost events, and no wait is measured across the loss; "
			     "trace with a larger buffer");
	if (placement->tasks && placement->has_paths)
		foreign_warn(foreign, 0, "it names its own cgroups, so --tasks is not used");
	else if (placement->tasks && !placement->any_placed)
		foreign_warn(foreign, 0, "none of its threads is in %s",
			     foreign->options->tasks_path);
}

int trace_send(struct trace *trace, const char *remedy)
{
	struct error *err = trace->err;
	int ret = names_status(trace->batch.sink->names);

	if (ret < 0)
		return error_from_code(err, ret, "cannot keep the thread names of %s",
				       trace->source.path);
	if (!trace->source.switches)
		return error_set(err, -ENODATA,
				 "%s has no sched_switch events; record them with: %s",
				 trace->source.path, remedy);
	ret = close_damage(trace, trace->source.end_ns);
	for (uint32_t cpu = 0; ret == 0 && cpu < trace->cpu_count; cpu++)
		ret = close_loss(trace, cpu, trace->source.end_ns);
	if (ret == 0)
		ret = send_items(trace);
	if (ret < 0)
		return ret;
	trace->foreign->input.result.has_wakeups |= trace->wakeups || trace->wakings;
	tell_limits(trace);
	return batch_send(&trace->batch,
			  &(struct event){ .type = EVENT_SOURCE, .source = &trace->source });
}
