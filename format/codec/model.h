/* SPDX-License-Identifier: Apache-2.0 */
/* What the trace encoder and decoder must agree on: the columns, and what a record implies. */
#ifndef PERFREEL_FORMAT_CODEC_MODEL_H
#define PERFREEL_FORMAT_CODEC_MODEL_H

#include "format/base/buf.h"
#include "format/codec/codec.h"

#define CODEC_BIG_ENDIAN 1 /* the payload's only flag */
#define SHAPE_HEADER_BYTES 8
#define TIME_CLASSES 4

/* In payload order, which puts columns of like bytes side by side for the compressor. */
enum codec_column {
	COLUMN_LOSSES,
	COLUMN_SHAPES,
	COLUMN_TASKS,
	COLUMN_FORMS,
	COLUMN_RUNS,
	COLUMN_PIDS,
	COLUMN_TARGETS,
	COLUMN_TASK_REFS, /* one for each task slot */
	COLUMN_RECORDS = COLUMN_TASK_REFS + 2,
	COLUMN_TIME_HIGH,
	COLUMN_TIME_LOW = COLUMN_TIME_HIGH + TIME_CLASSES,
	COLUMNS = COLUMN_TIME_LOW + TIME_CLASSES,
};

/* Where a slot's task comes from. */
enum guess {
	GUESS_NONE,	  /* its column */
	GUESS_RUNNING,	  /* the one that runs on this CPU */
	GUESS_NAMED,	  /* the one that this CPU last woke or otherwise named */
	GUESS_PREVIOUS,	  /* the one that ran before */
	GUESS_SUCCESSOR,  /* the one that last ran after the running one */
	GUESS_PARTNER,	  /* the one that the running one last named */
	GUESS_NEXT_NAMED, /* the one that was last named after the named one */
	GUESS_NEW,	  /* the first in the table that is still unused */
	GUESSES,
};

/* A form is a shape and a mode. The mode's low bits hold a guess for each task slot. */
#define GUESS_BITS 3
#define MODE_PID (1 << 6)    /* the pid is in its column, and not that of the running task */
#define MODE_TARGET (1 << 7) /* the target is in its column, and not the task's last */

/* The state starts zeroed in each payload. */
struct model_cpu {
	uint64_t time_ns;
	uint32_t running;
	uint32_t previous;
	uint32_t named;
	uint32_t switched; /* its last record was a switch */
};

struct model_task {
	uint32_t successor;
	uint32_t partner;
	uint32_t next_named;
	uint32_t target;
};

static inline unsigned int model_time_class(const struct model_cpu *cpu, bool is_switch)
{
	return cpu->switched * 2 + is_switch;
}

/* For any @guess but GUESS_NONE and GUESS_NEW. */
static inline uint32_t model_guess(const struct model_cpu *cpu, const struct model_task *tasks,
				   enum guess guess)
{
	switch (guess) {
	case GUESS_RUNNING:
		return cpu->running;
	case GUESS_NAMED:
		return cpu->named;
	case GUESS_PREVIOUS:
		return cpu->previous;
	case GUESS_SUCCESSOR:
		return tasks[cpu->running].successor;
	case GUESS_PARTNER:
		return tasks[cpu->running].partner;
	default:
		return tasks[cpu->named].next_named;
	}
}

static inline void model_switch(struct model_cpu *cpu, struct model_task *tasks, uint32_t next)
{
	tasks[cpu->running].successor = next;
	cpu->previous = cpu->running;
	cpu->running = next;
}

static inline void model_name(struct model_cpu *cpu, struct model_task *tasks, uint32_t task)
{
	if (task != cpu->named)
		tasks[cpu->named].next_named = task;
	tasks[cpu->running].partner = task;
	cpu->named = task;
}

static inline uint32_t model_pid(const uint8_t *tasks, uint32_t task, bool big_endian)
{
	return load_uint(tasks + (size_t)task * TRACE_TASK_BYTES + TRACE_TASK_PID_AT, 4,
			 big_endian);
}

#endif
