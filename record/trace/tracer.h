/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The sched trace of the whole host, as the trace lane. A thread of its own drains the rings and
 * seals a chunk every second. After tracer_begin() nothing fails: trouble becomes an error record
 * or a loss, and is put right at the next seal. One thread makes all these calls.
 */
#ifndef PERFREEL_RECORD_TRACE_TRACER_H
#define PERFREEL_RECORD_TRACE_TRACER_H

#include <stdio.h>

#include "record/trace/choice.h"

struct tracer;

struct tracer_totals {
	uint64_t events;
	uint64_t lost_events; /* as far as the kernel counted them */
	uint64_t losses;
};

/* Chooses a source and arms it, so that whatever is missing shows now. */
int tracer_new(struct kernel *kernel, const struct tracer_config *config, struct tracer **out,
	       struct error *err);
void tracer_free(struct tracer *tracer); /* accepts NULL */

size_t tracer_max_fds(const struct tracer *tracer);
/* Prints its part of --dry-run. */
void tracer_print_plan(const struct tracer *tracer, FILE *out);

/* Journals its facts and starts the thread. Borrows @sink and @journal. */
int tracer_begin(struct tracer *tracer, struct chunk_sink *sink, struct journal *journal,
		 int64_t wall_offset_ns, struct error *err);

/* The slow parts of starting and stopping. While disarmed, the host pays nothing. */
void tracer_arm(struct tracer *tracer);
void tracer_disarm(struct tracer *tracer);

/* These are quick, and return when the stretch of trace begins or ends. Flush after a stop. */
uint64_t tracer_start(struct tracer *tracer);
uint64_t tracer_stop(struct tracer *tracer);

/* Seals all that has happened. @last ends the lane. */
void tracer_flush(struct tracer *tracer, bool last);

/* For the chunks sealed from now on. */
void tracer_set_wall_offset(struct tracer *tracer, int64_t wall_offset_ns);
/* Journals its share of a keyframe. */
void tracer_write_keyframe(struct tracer *tracer);
struct tracer_totals tracer_totals(struct tracer *tracer);

#endif
