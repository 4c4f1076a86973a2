// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/steps.h"

#include <stdlib.h>

#include "format/base/limits.h"

/* A chunk's steps lie in small blocks, so that the next chunk can reuse those that are played. */
#define BLOCK_STEPS 2048

struct step_block {
	struct merge_block block;
	struct reel_stream *stream;
	struct step_note *notes;
	size_t count;
	size_t capacity;
	union step steps[];
};

/* The steps of the chunk that is being decoded. */
struct step_list {
	struct merge_block *first;
	struct step_block *last;
	const union step *latest; /* or NULL */
	uint32_t latest_cpu;
	size_t unread; /* records */
	size_t note_bytes;
};

struct step_task {
	uint32_t tid;
	uint32_t name;
	uint8_t prio;
};

/* Nothing is played while a chunk is decoded, so the sink gets the room of played steps till then.
 */
static void hold_steps(struct reel_stream *stream, size_t count)
{
	struct reel_trace *trace = stream->trace;
	struct sink *sink = stream->batch.sink;

	trace->held_steps = count;
	trace->peak_steps = max_u64(trace->peak_steps, count);
	if (sink->lend)
		sink->lend(sink, (trace->peak_steps - count) * sizeof(union step));
}

static void release_steps(struct merge_block *block)
{
	struct step_block *steps = container_of(block, struct step_block, block);

	for (struct step_note *next; steps->notes; steps->notes = next) {
		next = steps->notes->next;
		free(steps->notes);
	}
	hold_steps(steps->stream, steps->stream->trace->held_steps - steps->capacity);
	free(block->runs);
	free(steps);
}

/* Makes room in the last block for the steps of the next @count records. */
static int reserve_steps(struct reel_stream *stream, struct step_list *list, size_t count)
{
	size_t capacity = min_u64(list->unread, BLOCK_STEPS);
	size_t bytes = sizeof(struct step_block) + capacity * sizeof(union step);
	struct step_block *steps;

	assert(count <= capacity);
	list->unread -= count;
	if (list->last && list->last->count + count <= list->last->capacity)
		return 0;
	hold_steps(stream, stream->trace->held_steps + capacity);
	steps = malloc(bytes);
	if (!steps)
		return -ENOMEM;
	*steps = (struct step_block){ .block = { .release = release_steps, .bytes = bytes },
				      .stream = stream,
				      .capacity = capacity };
	*(list->last ? &list->last->block.next : &list->first) = &steps->block;
	list->last = steps;
	return 0;
}

int steps_open(struct reel_stream *stream)
{
	struct reel_trace *trace = stream->trace;
	int ret = trace_chunk_open(&trace->chunk, trace->loader.payload.data,
				   trace->loader.payload.size, stream->err);

	if (!ret && trace->chunk.record_count &&
	    trace->chunk.big_endian != stream->setup.big_endian)
		return error_set(stream->err, -EBADMSG, "its byte order is not the host's");
	return ret;
}

int steps_read(struct reel_stream *stream)
{
	return trace_chunk_read(&stream->trace->chunk, stream->trace->items, READ_ITEMS,
				stream->err);
}

/* Reads ahead until the records show how the kernel encodes prev_state, then starts over. */
static int settle(struct reel_stream *stream)
{
	struct tracepoints *tracepoints = stream->setup.tracepoints;
	struct reel_trace *trace = stream->trace;
	int count = 0;

	if (tracepoints_is_settled(tracepoints))
		return 0;
	while (!tracepoints_is_settled(tracepoints) && (count = steps_read(stream)) > 0)
		for (const struct trace_item *item = trace->items; count--; item++)
			tracepoints_observe(tracepoints, trace_chunk_record(&trace->chunk, item),
					    trace->chunk.shapes[item->shape].size);
	return steps_open(stream);
}

static struct step_task interpret_task(struct reel_stream *stream, const uint8_t *task)
{
	uint32_t tid = load_uint(task + TRACE_TASK_PID_AT, 4, stream->setup.big_endian);
	uint8_t prio = prio_from_kernel(
		(int32_t)load_uint(task + TRACE_TASK_PRIO_AT, 4, stream->setup.big_endian));
	uint32_t name =
		names_intern(stream->batch.sink->names, (const char *)task, TRACE_TASK_PID_AT);

	tracepoints_see_task(stream->setup.tracepoints, tid, prio);
	return (struct step_task){ tid, name, prio };
}

static int interpret_tables(struct reel_stream *stream)
{
	struct reel_trace *trace = stream->trace;
	const struct trace_chunk *chunk = &trace->chunk;

	if (array_reserve(&trace->plans, &trace->plan_capacity, chunk->shape_count) < 0 ||
	    array_reserve(&trace->tasks, &trace->task_capacity, chunk->task_count) < 0)
		return error_nomem(stream->err);
	for (size_t i = 0; i < chunk->shape_count; i++)
		trace->plans[i] = tracepoints_plan(stream->setup.tracepoints, &chunk->shapes[i]);
	for (size_t i = 0; i < chunk->task_count; i++)
		trace->tasks[i] = interpret_task(stream, chunk->tasks + i * TRACE_TASK_BYTES);
	return 0;
}

static int keep_note(struct step_list *list, enum tracepoint_result type,
		     const struct tracepoint_note *note, union step *step, struct error *err)
{
	size_t size = note->path ? strlen(note->path) + 1 : 0;
	struct step_block *steps = list->last;
	struct step_note *copy;

	steps->block.bytes += sizeof(*copy) + size;
	list->note_bytes += sizeof(*copy) + size;
	if (list->note_bytes > MERGE_MAX_BYTES / 2)
		return error_set(err, -EBADMSG, "it has more moves than any host makes");
	copy = malloc(sizeof(*copy) + size);
	if (!copy)
		return error_nomem(err);
	*copy = (struct step_note){ steps->notes, type, *note };
	if (size)
		copy->note.path = memcpy(copy->path, note->path, size);
	steps->notes = copy;
	step->type = STEP_NOTE;
	step->note = copy;
	return 1;
}

static int bad_record(struct error *err)
{
	return error_set(err, -EBADMSG, "a record does not fit its format");
}

/* This and decode_item() return 1 with @step filled, 0 for a record of no use, or -errno. */
static int decode_record(struct reel_stream *stream, struct step_list *list,
			 const struct trace_item *item, union step *step)
{
	struct trace_chunk *chunk = &stream->trace->chunk;
	struct tracepoint_note note;
	int ret;

	step->event = (struct event){ .time_ns = item->time_ns, .cpu = item->cpu };
	ret = tracepoints_decode(stream->setup.tracepoints, trace_chunk_record(chunk, item),
				 chunk->shapes[item->shape].size, &step->event, &note);
	if (ret < 0)
		return bad_record(stream->err);
	if (ret != TRACEPOINT_IGNORED && ret != TRACEPOINT_EVENT)
		return keep_note(list, ret, &note, step, stream->err);
	return ret == TRACEPOINT_EVENT;
}

/* Fills @step if @item's slots tell all, and returns whether they do. */
static inline bool decode_slots(const struct tracepoints *tracepoints,
				const struct shape_plan *plans, const struct step_task *tasks,
				const struct trace_item *item, union step *step)
{
	struct shape_plan plan = plans[item->shape];
	const struct step_task *first = &tasks[item->task[0]];
	struct step_task second = tasks[item->task[1]];

	if (unlikely(plan.plan != PLAN_SLOTS || (first->tid | second.tid) >= LIMIT_TID))
		return false;
	/* Other events have their target and their waker where a switch has its second task. */
	if (plan.type != EVENT_SWITCH)
		second = (struct step_task){ item->target < LIMIT_CPUS ? item->target : CPU_UNKNOWN,
					     WAKER_UNKNOWN, PRIO_UNKNOWN };
	if (plan.type == EVENT_WAKEUP || plan.type == EVENT_WAKING)
		second.name = tracepoints_waker(tracepoints, plan.wake_context, item->pid,
						item->cpu, second.tid);
	step->event.time_ns = item->time_ns;
	step->event.type = plan.type;
	step->event.state = plan.state;
	step->event.cpu = (uint16_t)item->cpu;
	step->event.tid = first->tid;
	step->event.name = first->name;
	step->event.next_tid = second.tid;
	step->event.next_name = second.name;
	step->event.prio = first->prio;
	step->event.next_prio = second.prio;
	return true;
}

static int decode_item(struct reel_stream *stream, struct step_list *list,
		       const struct trace_item *item, union step *step)
{
	const struct reel_trace *trace = stream->trace;
	enum tracepoint_plan plan = trace->plans[item->shape].plan;

	if (plan == PLAN_SLOTS)
		return decode_slots(stream->setup.tracepoints, trace->plans, trace->tasks, item,
				    step) ?
			       1 :
			       bad_record(stream->err);
	return plan == PLAN_IGNORE ? 0 : decode_record(stream, list, item, step);
}

/*
 * These fire with interrupts off, so nothing can get into the ring between their timestamp and
 * their record. If one is older than the record before it, the clock was misread, as RHEL 7's can
 * be.
 */
static bool keeps_ring_order(const union step *step)
{
	return step->type == EVENT_SWITCH || step->type == EVENT_WAKEUP ||
	       step->type == EVENT_WAKING || step->type == EVENT_MIGRATE;
}

/* Adds any item, and starts a run if need be. */
static int add_item(struct reel_stream *stream, const struct reel_chunk *chunk,
		    struct step_list *list, const struct trace_item *item)
{
	struct step_block *steps = list->last;
	union step *step = steps->steps + steps->count;
	const union step *before = list->latest_cpu == item->cpu ? list->latest : NULL;
	int ret;

	if (item->time_ns < chunk->first_ns)
		return error_set(stream->err, -EBADMSG, "a record is older than its header allows");
	if (item->time_ns < stream->trace_start_ns || item->time_ns >= stream->trace_end_ns)
		return 0;
	ret = decode_item(stream, list, item, step);
	if (ret <= 0)
		return ret;
	if (before && keeps_ring_order(step))
		step->time_ns = max_u64(step->time_ns, before->time_ns);
	if ((!steps->count || !before || step->time_ns < before->time_ns) &&
	    merge_block_cut(&steps->block, &step->time_ns, item->cpu) < 0)
		return error_nomem(stream->err);
	merge_block_extend(&steps->block, 1);
	steps->count++;
	list->latest = step;
	list->latest_cpu = item->cpu;
	stream->trace->switches += step->type == EVENT_SWITCH;
	return 0;
}

/* Adds the items that simply continue the last run, as nearly all do. Returns the first other. */
static const struct trace_item *add_run(const struct reel_stream *stream, struct step_list *list,
					const struct trace_item *item, const struct trace_item *end)
{
	struct reel_trace *trace = stream->trace;
	const struct shape_plan *plans = trace->plans;
	const struct step_task *tasks = trace->tasks;
	struct step_block *steps = list->last;
	union step *first = steps->steps + steps->count, *step = first;
	uint64_t end_ns = stream->trace_end_ns, switches = 0;

	if (!steps->count || list->latest_cpu != item->cpu)
		return item;
	/* To read back a step that has not reached the cache would stall. */
	for (uint64_t last_ns = step[-1].time_ns;
	     item < end && item->time_ns >= last_ns && item->time_ns < end_ns &&
	     decode_slots(stream->setup.tracepoints, plans, tasks, item, step);
	     item++, step++) {
		last_ns = item->time_ns;
		switches += plans[item->shape].type == EVENT_SWITCH;
	}
	merge_block_extend(&steps->block, (size_t)(step - first));
	steps->count += (size_t)(step - first);
	list->latest = step - 1;
	trace->switches += switches;
	return item;
}

static int decode_items(struct reel_stream *stream, const struct reel_chunk *chunk,
			struct step_list *list)
{
	int count;

	stream->trace->switches = 0;
	while ((count = steps_read(stream)) > 0) {
		const struct trace_item *item = stream->trace->items, *end = item + count;

		if (reserve_steps(stream, list, (size_t)count) < 0)
			return error_nomem(stream->err);
		while (item < end && (item = add_run(stream, list, item, end)) < end) {
			int ret = add_item(stream, chunk, list, item++);

			if (ret < 0)
				return ret;
		}
	}
	return count;
}

static int check_names(const struct reel_stream *stream)
{
	int ret = names_status(stream->batch.sink->names);

	if (ret == -E2BIG)
		return error_set(stream->err, ret,
				 "it has more than %d thread names, which is the limit",
				 LIMIT_THREAD_NAMES);
	return ret < 0 ? error_nomem(stream->err) : 0;
}

int steps_interpret(struct reel_stream *stream)
{
	return settle(stream) ?: interpret_tables(stream);
}

int steps_decode(struct reel_stream *stream, const struct reel_chunk *chunk,
		 struct merge_block **out)
{
	struct step_list list = { .unread = stream->trace->chunk.record_count };
	int ret = steps_interpret(stream)		     ?:
			  decode_items(stream, chunk, &list) ?:
							       check_names(stream);

	if (ret < 0)
		merge_blocks_release(list.first);
	else
		*out = list.first;
	return ret;
}
