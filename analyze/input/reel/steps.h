/* SPDX-License-Identifier: Apache-2.0 */
/* Turns the records of one trace chunk into steps: events, and notes for membership. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_STEPS_H
#define PERFREEL_ANALYZE_INPUT_REEL_STEPS_H

#include "analyze/input/reel/stream.h"

#define READ_ITEMS 256
#define STEP_NOTE UINT8_MAX /* in place of an event's type */

struct step_note {
	struct step_note *next;
	enum tracepoint_result type;
	struct tracepoint_note note;
	char path[];
};

union step {
	struct event event;
	struct {
		uint64_t time_ns;
		uint8_t type;
		const struct step_note *note;
	};
};

struct reel_trace {
	size_t next;	 /* chunk */
	size_t foreseen; /* likewise, for membership */
	struct reel_loader loader;
	struct merge steps;
	size_t held_steps, peak_steps; /* the room in their blocks */

	/* Of the chunk being decoded. */
	struct trace_chunk chunk;
	struct shape_plan *plans;
	size_t plan_capacity;
	struct step_task *tasks;
	size_t task_capacity;
	struct agenda_item *gaps;
	size_t gap_capacity;
	uint64_t switches;
	struct trace_item items[READ_ITEMS];
};

/* These work on stream->trace, and return -EBADMSG for damage, or another -errno. */

/* Opens the payload that the loader holds. */
int steps_open(struct reel_stream *stream);
/* Reads the next records into the items. Returns how many, or 0 at the end. */
int steps_read(struct reel_stream *stream);
/* Fills the plans and the tasks of a payload that was just opened. */
int steps_interpret(struct reel_stream *stream);
/* Gives all of such a payload as a list of blocks of union step, which may be empty. */
int steps_decode(struct reel_stream *stream, const struct reel_chunk *chunk,
		 struct merge_block **out);

#endif
