// SPDX-License-Identifier: Apache-2.0
/* The trace lane: each chunk becomes a block of events, which are merged by time. */
#include <stdlib.h>

#include "analyze/input/reel_stream.h"
#include "format/limits.h"

#define READ_ITEMS 256
#define KNOWN_NAMES (1 << 16)
#define STEP_NOTE UINT8_MAX /* in place of an event's type */
/* A chunk that reaches back further than this is taken to report an old loss. */
#define LATE_NS NS_PER_S

struct note {
	struct note *next;
	enum tracepoint_result type;
	struct tracepoint_note note;
	char path[];
};

union step {
	struct event event;
	struct {
		uint64_t time_ns;
		uint8_t type;
		const struct note *note;
	};
};

struct step_block {
	struct merge_block block;
	struct reel_trace *trace;
	struct note *notes;
	uint32_t last_cpu;
	size_t count;
	size_t capacity;
	union step steps[];
};

struct shape_plan {
	uint8_t plan; /* enum tracepoint_plan */
	uint8_t type;
	uint8_t state;
};

struct task {
	uint32_t tid;
	uint32_t name;
};

/* Every chunk lists its tasks anew, and most have the name that they had in the last. */
struct known_name {
	char comm[TRACE_TASK_PID_AT];
	uint32_t name;
};

struct reel_trace {
	size_t next;	 /* chunk */
	size_t foreseen; /* likewise, for membership */
	struct reel_loader loader;
	struct merge steps;
	struct step_block *spare;	/* so that each chunk does not fault in its memory anew */
	struct known_name *known_names; /* by the low bits of the tid */

	/* Of the chunk being decoded. */
	struct trace_chunk chunk;
	struct shape_plan *plans;
	size_t plan_capacity;
	struct task *tasks;
	size_t task_capacity;
	struct agenda_item *gaps;
	size_t gap_capacity;
	uint64_t switches;
	struct trace_item items[READ_ITEMS];
};

static void release_steps(struct merge_block *block)
{
	struct step_block *steps = container_of(block, struct step_block, block);

	for (struct note *next; steps->notes; steps->notes = next) {
		next = steps->notes->next;
		free(steps->notes);
	}
	free(block->runs);
	free(steps->trace->spare);
	steps->trace->spare = steps;
}

static struct step_block *obtain_steps(struct reel_trace *trace, size_t count)
{
	struct step_block *steps = trace->spare;
	size_t capacity = count + count / 8;

	trace->spare = NULL;
	if (steps && steps->capacity >= count && steps->capacity / 4 <= count) {
		capacity = steps->capacity;
	} else {
		free(steps);
		steps = malloc(sizeof(*steps) + capacity * sizeof(union step));
	}
	if (steps)
		*steps = (struct step_block){
			.block = { release_steps,
				   .bytes = sizeof(*steps) + capacity * sizeof(union step) },
			.trace = trace,
			.capacity = capacity,
		};
	return steps;
}

void reel_trace_free(struct reel_trace *trace)
{
	if (!trace)
		return;
	merge_done(&trace->steps);
	reel_loader_done(&trace->loader);
	trace_chunk_done(&trace->chunk);
	free(trace->spare);
	free(trace->known_names);
	free(trace->plans);
	free(trace->tasks);
	free(trace->gaps);
	free(trace);
}

static int open_payload(struct reel_stream *stream)
{
	struct reel_trace *trace = stream->trace;
	int ret = trace_chunk_open(&trace->chunk, trace->loader.payload.data,
				   trace->loader.payload.size, stream->err);

	if (!ret && trace->chunk.record_count &&
	    trace->chunk.big_endian != stream->setup.big_endian)
		return error_set(stream->err, -EBADMSG, "its byte order is not the host's");
	return ret;
}

static int read_items(struct reel_stream *stream)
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
	while (!tracepoints_is_settled(tracepoints) && (count = read_items(stream)) > 0)
		for (const struct trace_item *item = trace->items; count--; item++)
			tracepoints_observe(tracepoints, trace_chunk_record(&trace->chunk, item),
					    trace->chunk.shapes[item->shape].size);
	return open_payload(stream);
}

static struct task interpret_task(struct reel_stream *stream, const uint8_t *task)
{
	uint32_t tid = load_uint(task + TRACE_TASK_PID_AT, 4, stream->setup.big_endian);
	struct known_name *known = &stream->trace->known_names[tid % KNOWN_NAMES];

	if (memcmp(known->comm, task, sizeof(known->comm)) != 0) {
		memcpy(known->comm, task, sizeof(known->comm));
		known->name = names_intern(stream->sink->names, known->comm, sizeof(known->comm));
	}
	return (struct task){ tid, known->name };
}

static int interpret_tables(struct reel_stream *stream)
{
	struct reel_trace *trace = stream->trace;
	const struct trace_chunk *chunk = &trace->chunk;

	if (array_reserve(&trace->plans, &trace->plan_capacity, chunk->shape_count) < 0 ||
	    array_reserve(&trace->tasks, &trace->task_capacity, chunk->task_count) < 0)
		return error_nomem(stream->err);
	for (size_t i = 0; i < chunk->shape_count; i++) {
		struct event event = { 0 };
		enum tracepoint_plan plan =
			tracepoints_plan(stream->setup.tracepoints, &chunk->shapes[i], &event);

		trace->plans[i] = (struct shape_plan){ plan, event.type, event.state };
	}
	for (size_t i = 0; i < chunk->task_count; i++)
		trace->tasks[i] = interpret_task(stream, chunk->tasks + i * TRACE_TASK_BYTES);
	return 0;
}

static int keep_note(struct step_block *steps, enum tracepoint_result type,
		     const struct tracepoint_note *note, union step *step, struct error *err)
{
	size_t size = note->path ? strlen(note->path) + 1 : 0;
	struct note *copy;

	steps->block.bytes += sizeof(*copy) + size;
	if (steps->block.bytes > MERGE_MAX_BYTES / 2)
		return error_set(err, -EBADMSG, "it has more moves than any host makes");
	copy = malloc(sizeof(*copy) + size);
	if (!copy)
		return error_nomem(err);
	*copy = (struct note){ steps->notes, type, *note };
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
static int decode_record(struct reel_stream *stream, struct step_block *steps,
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
	if (ret == TRACEPOINT_NEWTASK || ret == TRACEPOINT_ATTACH)
		return keep_note(steps, ret, &note, step, stream->err);
	return ret == TRACEPOINT_EVENT;
}

/* Fills @step if @item's slots tell all, and returns whether they do. */
static inline bool decode_slots(const struct shape_plan *plans, const struct task *tasks,
				const struct trace_item *item, union step *step)
{
	const struct shape_plan *plan = &plans[item->shape];
	const struct task *first = &tasks[item->task[0]];
	struct task second = tasks[item->task[1]];

	if (unlikely(plan->plan != PLAN_SLOTS || (first->tid | second.tid) >= LIMIT_TID))
		return false;
	if (plan->type != EVENT_SWITCH)
		second = (struct task){ item->target < LIMIT_CPUS ? item->target : CPU_UNKNOWN,
					NAME_UNKNOWN };
	step->event.time_ns = item->time_ns;
	step->event.type = plan->type;
	step->event.state = plan->state;
	step->event.cpu = (uint16_t)item->cpu;
	step->event.tid = first->tid;
	step->event.name = first->name;
	step->event.next_tid = second.tid;
	step->event.next_name = second.name;
	return true;
}

static int decode_item(struct reel_stream *stream, struct step_block *steps,
		       const struct trace_item *item, union step *step)
{
	const struct reel_trace *trace = stream->trace;
	enum tracepoint_plan plan = trace->plans[item->shape].plan;

	if (plan == PLAN_SLOTS)
		return decode_slots(trace->plans, trace->tasks, item, step) ?
			       1 :
			       bad_record(stream->err);
	return plan == PLAN_IGNORE ? 0 : decode_record(stream, steps, item, step);
}

/*
 * These fire with interrupts off, so nothing can get into the ring between their timestamp and
 * their record. If one is older than the record before it, the clock was misread, as RHEL 7's can
 * be.
 */
static bool keeps_ring_order(const union step *step)
{
	return step->type == EVENT_SWITCH || step->type == EVENT_WAKEUP ||
	       step->type == EVENT_MIGRATE;
}

/* Adds any item, and starts a run if need be. */
static int add_item(struct reel_stream *stream, const struct reel_chunk *chunk,
		    struct step_block *steps, const struct trace_item *item)
{
	union step *step = steps->steps + steps->count;
	bool follows = steps->count && steps->last_cpu == item->cpu;
	int ret;

	if (item->time_ns < chunk->first_ns)
		return error_set(stream->err, -EBADMSG, "a record is older than its header allows");
	if (item->time_ns < stream->trace_start_ns || item->time_ns >= stream->trace_end_ns)
		return 0;
	ret = decode_item(stream, steps, item, step);
	if (ret <= 0)
		return ret;
	if (follows && keeps_ring_order(step))
		step->time_ns = max_u64(step->time_ns, step[-1].time_ns);
	if ((!follows || step->time_ns < step[-1].time_ns) &&
	    merge_block_cut(&steps->block, &step->time_ns, item->cpu) < 0)
		return error_nomem(stream->err);
	merge_block_extend(&steps->block, 1);
	steps->count++;
	steps->last_cpu = item->cpu;
	stream->trace->switches += step->type == EVENT_SWITCH;
	return 0;
}

/* Adds the items that simply continue the last run, as nearly all do. Returns the first other. */
static const struct trace_item *add_run(const struct reel_stream *stream, struct step_block *steps,
					const struct trace_item *item, const struct trace_item *end)
{
	struct reel_trace *trace = stream->trace;
	const struct shape_plan *plans = trace->plans;
	const struct task *tasks = trace->tasks;
	union step *first = steps->steps + steps->count, *step = first;
	uint64_t end_ns = stream->trace_end_ns, switches = 0;

	if (!steps->count || steps->last_cpu != item->cpu)
		return item;
	for (; item < end && item->time_ns >= step[-1].time_ns && item->time_ns < end_ns &&
	       decode_slots(plans, tasks, item, step);
	     item++)
		switches += step++->type == EVENT_SWITCH;
	merge_block_extend(&steps->block, (size_t)(step - first));
	steps->count += (size_t)(step - first);
	trace->switches += switches;
	return item;
}

static int decode_items(struct reel_stream *stream, const struct reel_chunk *chunk,
			struct step_block *steps)
{
	int count;

	stream->trace->switches = 0;
	while ((count = read_items(stream)) > 0) {
		const struct trace_item *item = stream->trace->items, *end = item + count;

		while (item < end && (item = add_run(stream, steps, item, end)) < end) {
			int ret = add_item(stream, chunk, steps, item++);

			if (ret < 0)
				return ret;
		}
	}
	return count;
}

static enum gap_reason gap_reason_of(enum loss_reason reason)
{
	if (reason == LOSS_CPU_UNTRACED || reason == LOSS_READ_FAILED)
		return GAP_UNTRACED;
	return reason == LOSS_STALLED ? GAP_STALLED : GAP_LOST;
}

static int plan_losses(struct reel_stream *stream, struct reel_chunk *chunk)
{
	struct reel_trace *trace = stream->trace;
	uint64_t lost = 0;

	if (chunk->gaps_known)
		return 0;
	if (array_reserve(&trace->gaps, &trace->gap_capacity, trace->chunk.loss_count) < 0)
		return error_nomem(stream->err);
	for (size_t i = 0; i < trace->chunk.loss_count; i++) {
		const struct trace_loss *loss = &trace->chunk.losses[i];

		if (loss->start_ns < chunk->first_ns || loss->end_ns >= LIMIT_TIME_NS ||
		    loss->events > UINT64_MAX >> 24)
			return error_set(stream->err, -EBADMSG, "a loss is out of range");
		trace->gaps[i] =
			(struct agenda_item){ loss->start_ns, AGENDA_GAP,
					      .gap = { loss->end_ns, gap_reason_of(loss->reason),
						       (int32_t)loss->cpu, loss->events } };
		lost += loss->events;
	}
	chunk->gaps_known = true;
	chunk->part->source.lost_events =
		min_u64(chunk->part->source.lost_events + min_u64(lost, INT64_MAX), INT64_MAX);
	return reel_plan_add(stream, trace->gaps, trace->chunk.loss_count);
}

static int check_names(const struct reel_stream *stream)
{
	int ret = names_status(stream->sink->names);

	if (ret == -E2BIG)
		return error_set(stream->err, ret,
				 "it has more than %d thread names, which is the limit",
				 LIMIT_THREAD_NAMES);
	return ret < 0 ? error_nomem(stream->err) : 0;
}

/* Takes all of an open payload, or nothing. */
static int decode_chunk(struct reel_stream *stream, struct reel_chunk *chunk)
{
	struct reel_trace *trace = stream->trace;
	struct step_block *steps;
	int ret = settle(stream);

	if (ret < 0 || (ret = interpret_tables(stream)) < 0)
		return ret;
	steps = obtain_steps(trace, trace->chunk.record_count);
	if (!steps)
		return error_nomem(stream->err);
	ret = decode_items(stream, chunk, steps);
	if (ret < 0 || (ret = check_names(stream)) < 0 || (ret = plan_losses(stream, chunk)) < 0) {
		release_steps(&steps->block);
		return ret;
	}
	chunk->part->source.events += trace->chunk.record_count;
	chunk->part->source.switches += trace->switches;
	return merge_add(&trace->steps, &steps->block, stream->err);
}

/*
 * A loss may be reported long after it began. Taking the losses out early lets the chunk wait for
 * its first record, and with it all the chunks in between.
 */
static int preview_chunk(struct reel_stream *stream, struct reel_chunk *chunk)
{
	uint64_t first_ns = chunk->from_ns;
	int ret;

	while ((ret = read_items(stream)) > 0)
		while (ret--)
			first_ns = min_u64(first_ns, stream->trace->items[ret].time_ns);
	if (ret < 0 || (ret = plan_losses(stream, chunk)) < 0)
		return ret;
	chunk->first_ns = max_u64(chunk->first_ns, first_ns);
	return 0;
}

/* Opens a chunk for @use, and turns damage into a gap. */
static int with_chunk(struct reel_stream *stream, size_t index,
		      int (*use)(struct reel_stream *stream, struct reel_chunk *chunk))
{
	struct reel_chunk *chunk = &stream->run->trace.chunks[index];
	struct agenda_item gap;
	int ret;

	if (chunk->damaged)
		return 0;
	ret = reel_loader_load(&stream->trace->loader, stream->run, chunk, stream->err);
	if (!ret && !(ret = open_payload(stream)))
		ret = use(stream, chunk);
	if (ret != -EBADMSG)
		return ret;
	if (!chunk->damaged)
		reel_run_damage(stream->run, chunk, stream->err->text);
	gap = reel_plan_damage(&stream->run->trace, index);
	chunk->first_ns = max_u64(chunk->first_ns, chunk->from_ns);
	return reel_plan_add(stream, &gap, 1);
}

int reel_trace_new(struct reel_stream *stream, uint64_t to_ns)
{
	struct reel_lane *lane = &stream->run->trace;
	struct reel_trace *trace = calloc(1, sizeof(*trace));
	int ret = 0;

	if (!trace)
		return error_nomem(stream->err);
	stream->trace = trace;
	trace->known_names = calloc(KNOWN_NAMES, sizeof(*trace->known_names));
	if (!trace->known_names)
		return error_nomem(stream->err);
	trace->steps.stride = sizeof(union step);
	if (!reel_setup_can_decode(&stream->setup))
		trace->next = lane->count;
	/* After a seek, step over the chunks that hold nothing new enough. */
	while (stream->player.next && trace->next + 1 < lane->count &&
	       lane->chunks[trace->next + 1].whole_ns <= stream->start_ns &&
	       lane->chunks[trace->next].until_ns <= stream->start_ns)
		trace->next++;
	for (size_t i = trace->next; !ret && i < lane->count; i++)
		if (lane->chunks[i].first_ns + LATE_NS < lane->chunks[i].from_ns &&
		    lane->chunks[i].first_ns <= to_ns)
			ret = with_chunk(stream, i, preview_chunk);
	reel_lane_schedule(lane);
	return ret;
}

uint64_t reel_trace_due(const struct reel_stream *stream)
{
	const struct reel_lane *lane = &stream->run->trace;

	return stream->trace->next < lane->count ? lane->chunks[stream->trace->next].due_ns :
						   UINT64_MAX;
}

int reel_trace_load(struct reel_stream *stream)
{
	stream->run->trace.chunks[stream->trace->next].part->was_read = true;
	return with_chunk(stream, stream->trace->next++, decode_chunk);
}

static int foresee_record(struct reel_stream *stream, const struct trace_item *item)
{
	struct trace_chunk *chunk = &stream->trace->chunk;
	struct event event = { 0 };
	struct tracepoint_note note;

	if (tracepoints_decode(stream->setup.tracepoints, trace_chunk_record(chunk, item),
			       chunk->shapes[item->shape].size, &event,
			       &note) != TRACEPOINT_EVENT ||
	    event.type != EVENT_FORK)
		return 0;
	return membership_foresee_fork(stream->membership, stream->now_ns, item->time_ns,
				       event.tid);
}

static int foresee_chunk(struct reel_stream *stream, struct reel_chunk *chunk)
{
	const struct reel_trace *trace = stream->trace;
	int count = 0, ret = settle(stream);

	(void)chunk;
	if (ret < 0 || (ret = interpret_tables(stream)) < 0)
		return ret;
	for (size_t i = 0; i < trace->chunk.loss_count; i++)
		membership_foresee_gap(stream->membership, stream->now_ns,
				       trace->chunk.losses[i].start_ns);
	while (!ret && (count = read_items(stream)) > 0)
		for (const struct trace_item *item = trace->items; !ret && count--; item++)
			if (unlikely(trace->plans[item->shape].plan == PLAN_DECODE))
				ret = foresee_record(stream, item);
	return ret < 0 ? ret : count;
}

int reel_trace_foresee(struct reel_stream *stream)
{
	const struct reel_lane *lane = &stream->run->trace;
	struct reel_trace *trace = stream->trace;
	uint64_t now_ns = stream->now_ns;
	int ret = 0;

	if (!reel_setup_can_decode(&stream->setup))
		return 0;
	while (!ret && trace->foreseen < lane->count &&
	       lane->chunks[trace->foreseen].due_ns <
		       membership_trace_wanted_ns(stream->membership, now_ns)) {
		const struct reel_chunk *chunk = &lane->chunks[trace->foreseen++];

		/* Step over those that hold nothing new enough. */
		if (trace->foreseen < lane->count && chunk[1].whole_ns <= now_ns &&
		    chunk->until_ns <= now_ns)
			continue;
		ret = with_chunk(stream, trace->foreseen - 1, foresee_chunk);
		if (chunk->damaged)
			membership_foresee_gap(stream->membership, now_ns, chunk->first_ns);
	}
	return ret;
}

static int tell_membership(struct reel_stream *stream, const union step *step)
{
	int ret = reel_stream_flush(stream);

	if (ret < 0)
		return ret;
	if (step->type != STEP_NOTE)
		return membership_lifecycle(stream->membership, &step->event);
	return membership_note(stream->membership, step->time_ns, step->note->type,
			       &step->note->note);
}

/* Whether replay takes it as it is, and membership has no use for it. */
static inline bool is_plain(const union step *step)
{
	return step->type <= EVENT_MIGRATE;
}

/* Batches the earliest step, which is plain, and those of its run that may follow it at once. */
static inline int play_plain(struct reel_stream *stream, struct merge *steps, uint64_t limit_ns)
{
	const union step *first = merge_peek(steps, union step, time_ns), *step = first;
	size_t room = STREAM_BATCH_EVENTS - stream->batch_count;
	const union step *end = first + min_u64(merge_run_left(steps), room);
	struct event *event = stream->batch + stream->batch_count;

	limit_ns = min_u64(limit_ns, merge_lead_ns(steps));
	/* Tracing starts a little before a window, and stops a little after. */
	if (unlikely(step->time_ns < stream->pause_end_ns)) {
		step++;
	} else {
		do
			*event++ = step++->event;
		while (step < end && step->time_ns < limit_ns && is_plain(step));
	}
	stream->now_ns = step[-1].time_ns;
	stream->batch_count = (size_t)(event - stream->batch);
	merge_skip(steps, (size_t)(step - first));
	return unlikely(stream->batch_count == STREAM_BATCH_EVENTS) ? reel_stream_flush(stream) : 0;
}

int reel_trace_play(struct reel_stream *stream, uint64_t limit_ns)
{
	struct merge *steps = &stream->trace->steps;
	int ret = 0;

	while (!ret && merge_next_ns(steps) < limit_ns) {
		const union step *step = merge_peek(steps, union step, time_ns);

		if (likely(is_plain(step))) {
			ret = play_plain(stream, steps, limit_ns);
			continue;
		}
		stream->now_ns = step->time_ns;
		ret = tell_membership(stream, step) ?:
			      membership_deadline_ns(stream->membership) < limit_ns;
		merge_pop(steps);
	}
	return ret;
}
