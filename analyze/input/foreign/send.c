// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/send.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analyze/input/foreign/cpu_spans.h"
#include "analyze/input/foreign/repeats.h"

#define PROCESS_SLOTS 4096

struct sending {
	struct trace *trace;
	struct repeats *repeats;
	struct common_span span;
	uint64_t copies;
	/* What was last said of a thread's process, by its tid's low bits. */
	struct {
		uint32_t tid;
		uint32_t tgid;
	} processes[PROCESS_SLOTS];
	struct coverage coverage;
};

static uint64_t clamp_time(const struct trace *trace, uint64_t time_ns)
{
	return min_u64(max_u64(time_ns, trace->source.start_ns), trace->source.end_ns);
}

static int send_gap(struct trace *trace, uint64_t start_ns, struct event_gap gap)
{
	struct event event = { .time_ns = clamp_time(trace, start_ns), .type = EVENT_GAP };

	gap.end_ns = clamp_time(trace, gap.end_ns);
	event.gap = &gap;
	return batch_send(&trace->batch, &event);
}

static int send_loss(struct trace *trace, uint64_t start_ns, uint64_t end_ns)
{
	return send_gap(trace, start_ns,
			(struct event_gap){ .end_ns = end_ns, .reason = GAP_LOST, .cpu = -1 });
}

static int send_error(struct trace *trace, uint64_t count, const char *operation)
{
	struct event_error error = { .count = (uint32_t)count,
				     .event = "",
				     .operation = operation };

	return batch_send(&trace->batch,
			  &(struct event){ trace->source.start_ns, EVENT_ERROR, .error = &error });
}

static int send_clock(struct trace *trace)
{
	const struct input_options *options = trace->foreign->options;
	struct event clock = { .time_ns = trace->source.start_ns, .type = EVENT_CLOCK };

	clock.wall_offset_ns = trace->wall_offset_ns;
	if (options->has_start)
		clock.wall_offset_ns = options->start_ns - (int64_t)trace->source.start_ns;
	return options->has_start || trace->has_wall_offset ? batch_add(&trace->batch, &clock) : 0;
}

static int send_untraced_cpus(struct trace *trace)
{
	struct event event = { .time_ns = trace->source.start_ns, .type = EVENT_CPU_UNTRACED };
	uint32_t count = 0;
	int ret = 0;

	for (uint32_t cpu = 0; ret == 0 && cpu < LIMIT_CPUS; cpu++) {
		if (!cpu_is_untraced(trace, cpu))
			continue;
		count++;
		event.cpu = (uint16_t)cpu;
		ret = batch_add(&trace->batch, &event);
	}
	if (ret < 0 || !count)
		return ret;
	message("%s: threads go to CPU %u%s, of which it has no event, so waits are missing, and "
		"those of unpinned threads may be too long; trace every CPU",
		trace->source.path, event.cpu, count > 1 ? " and others" : "");
	return send_error(trace, count, "CPU not traced: waits may be false");
}

static int send_unfollowed(struct trace *trace, const struct coverage *coverage)
{
	if (!coverage->unfollowed)
		return 0;
	foreign_warn(trace->foreign, 0,
		     "it lacks switches of %" PRIu64 " thread%s, as after a filter, so their waits "
		     "are not measured",
		     coverage->unfollowed, coverage->unfollowed > 1 ? "s" : "");
	return send_error(trace, coverage->unfollowed, "thread not followed: no waits");
}

static int send_late_start(struct trace *trace, const struct common_span *span)
{
	if (span->from_ns == trace->source.start_ns)
		return 0;
	foreign_warn(trace->foreign, 0,
		     "CPU %u begins late, as an overwritten ring does, so no wait is measured "
		     "before that; if it was only quiet, keep the trace's header, which tells",
		     span->late_cpu);
	return send_loss(trace, trace->source.start_ns, span->from_ns);
}

static int send_early_end(struct trace *trace, struct common_span *span)
{
	uint64_t to_ns = span->to_ns;

	span->to_ns = trace->source.end_ns;
	foreign_warn(trace->foreign, 0,
		     "the events of CPU %u end early, so no wait is measured after that",
		     span->early_cpu);
	return send_loss(trace, to_ns, trace->source.end_ns);
}

static int send_process(struct sending *sending, const struct sched_item *item)
{
	const struct event *event = &item->event;
	typeof(*sending->processes) *known = &sending->processes[event->tid % PROCESS_SLOTS];
	bool is_news = item->tgid && (known->tid != event->tid || known->tgid != item->tgid);

	if (is_news) {
		known->tid = event->tid;
		known->tgid = item->tgid;
	}
	if (event->type == EVENT_FORK ||
	    (event->type == EVENT_SWITCH && event->state == SWITCH_DEAD))
		known->tid = 0;
	if (!is_news || !event->tid)
		return 0;
	return batch_add(&sending->trace->batch,
			 &(struct event){ event->time_ns, EVENT_THREAD, .tid = event->tid,
					  .tgid = item->tgid });
}

/* A @tid of 0 stands for every thread that waits. */
static int send_unseen(struct trace *trace, uint64_t now_ns, uint32_t tid)
{
	return batch_add(&trace->batch, &(struct event){ now_ns, EVENT_UNSEEN, .tid = tid });
}

static bool reveals_unseen_runs(struct sending *sending, const struct sched_item *item)
{
	const struct event *event = &item->event;

	return coverage_shows_loss(&sending->coverage, item) ||
	       (event->time_ns == sending->coverage.cpus[event->cpu].first_ns &&
		cpu_began_unseen(sending->trace, &sending->coverage, event->cpu));
}

static int send_event(struct sending *sending, struct sched_item *item)
{
	struct trace *trace = sending->trace;
	struct event *event = &item->event;
	bool is_followed = coverage_follows(&sending->coverage, event->tid);
	int ret = reveals_unseen_runs(sending, item) ? send_unseen(trace, event->time_ns, 0) : 0;

	if (event->type == EVENT_WAKEUP && event->state == WAKEUP_WAKING && trace->wakeups)
		*event = (struct event){ event->time_ns,      EVENT_WAKING,
					 .cpu = event->cpu,   .tid = event->tid,
					 .name = event->name, .waker = event->waker };
	if (ret < 0 ||
	    (!is_followed && (event->type == EVENT_WAKEUP || event->type == EVENT_WAKING)))
		return ret;
	if (event->type == EVENT_SWITCH && !event->tid)
		event->state = SWITCH_RUNNABLE;
	else if (item->has_prev_state)
		event->state = state_rule_apply(&trace->rule, item->prev_state);
	ret = placement_prepare(&trace->placement, item);
	if (ret == 0)
		ret = send_process(sending, item);
	if (ret == 0)
		ret = placement_put(&trace->placement, event);
	if (ret == 0 && !is_followed && event->type == EVENT_SWITCH)
		ret = send_unseen(trace, event->time_ns, event->tid);
	return ret;
}

static int send_item(struct sending *sending, struct sched_item *item)
{
	struct trace *trace = sending->trace;
	const struct event *event = &item->event;
	int ret = clamp_time(trace, event->time_ns) > sending->span.to_ns ?
			  send_early_end(trace, &sending->span) :
			  0;

	if (ret < 0)
		return ret;
	if (event->type == EVENT_GAP) {
		coverage_shows_loss(&sending->coverage, item);
		return send_gap(
			trace, event->time_ns,
			(struct event_gap){ .end_ns = item->end_ns,
					    .reason = event->state,
					    .cpu = event->cpu == CPU_UNKNOWN ? -1 : event->cpu,
					    .lost_events = item->lost_events });
	}
	if (!repeats_is_copy(sending->repeats, event))
		return send_event(sending, item);
	sending->copies++;
	trace->source.events -= event->type != EVENT_WAKING && event->type != EVENT_BLOCKED;
	trace->source.switches -= event->type == EVENT_SWITCH;
	return 0;
}

/* The first of two passes. */
static int learn(struct sending *sending)
{
	struct trace *trace = sending->trace;
	struct sched_item item;
	int ret = sorter_rewind(trace->sorter);

	while (ret >= 0 && (ret = sorter_next(trace->sorter, &item)) > 0)
		if ((item.event.type == EVENT_GAP ||
		     !repeats_is_copy(sending->repeats, &item.event)) &&
		    coverage_learn(&sending->coverage, &item) < 0)
			return error_nomem(trace->err);
	coverage_judge(&sending->coverage);
	sending->span = cpus_common_span(trace, &sending->coverage);
	trace->rule.suspected = !trace->rule.settled && !trace->saw_state_zero &&
				state_release_is_shifted(trace->foreign->kernel);
	coverage_rewind(&sending->coverage);
	repeats_rewind(sending->repeats);
	return ret < 0 ? ret : sorter_rewind(trace->sorter);
}

static int send_items(struct sending *sending)
{
	struct trace *trace = sending->trace;
	struct sched_item item;
	int ret = send_clock(trace);

	if (ret == 0)
		ret = send_untraced_cpus(trace);
	if (ret == 0)
		ret = send_unfollowed(trace, &sending->coverage);
	if (ret == 0)
		ret = send_late_start(trace, &sending->span);
	while (ret == 0 && (ret = sorter_next(trace->sorter, &item)) > 0)
		ret = send_item(sending, &item);
	if (sending->copies)
		foreign_warn(trace->foreign, 0,
			     "%" PRIu64
			     " events are copies, as from a second buffer, and count once",
			     sending->copies);
	return ret;
}

static int learn_and_send(struct trace *trace)
{
	struct sending *sending = calloc(1, sizeof(*sending));
	int ret;

	if (!sending)
		return error_nomem(trace->err);
	sending->trace = trace;
	sending->repeats = repeats_new();
	ret = sending->repeats ? learn(sending) : error_nomem(trace->err);
	if (ret == 0)
		ret = send_items(sending);
	repeats_free(sending->repeats);
	coverage_done(&sending->coverage);
	free(sending);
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
	int ret = names_status(trace->batch.sink->names);

	if (ret < 0)
		return error_from_code(trace->err, ret, "cannot keep the thread names of %s",
				       trace->source.path);
	if (!trace->source.switches)
		return error_set(trace->err, -ENODATA,
				 "%s has no sched_switch events; record them with: %s",
				 trace->source.path, remedy);
	ret = trace_close(trace);
	if (ret == 0)
		ret = learn_and_send(trace);
	if (ret < 0)
		return ret;
	trace->foreign->input.result.has_wakeups |= trace->wakeups || trace->wakings;
	tell_limits(trace);
	return batch_send(&trace->batch,
			  &(struct event){ .type = EVENT_SOURCE, .source = &trace->source });
}
