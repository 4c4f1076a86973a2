/* SPDX-License-Identifier: Apache-2.0 */
/* One event as ftrace, trace-cmd report, perf script or systrace prints it. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_TEXT_LINE_H
#define PERFREEL_ANALYZE_INPUT_TRACE_TEXT_LINE_H

#include "analyze/input/foreign/item.h"
#include "analyze/model/names.h"

struct trace_line {
	uint64_t time_ns;
	uint16_t cpu;
	uint64_t period; /* how many events a sample of perf stands for, or 0 */
	const char *text;
	const char *cpu_column;		  /* where the columns of the current thread end */
	const char *flags;		  /* as "d.h2.", or NULL */
	const char *rest;		  /* all that follows the time */
	const struct sched_syntax *sched; /* NULL for an event of no use to replay */
	const char *fields;		  /* of a scheduler event */
};

/* Finds the CPU, the time and the event's name. Returns false if @text is no event. */
bool trace_line_split(const char *text, struct trace_line *line);

/* Reads the fields of a scheduler event. Returns NULL, or what is wrong with them. */
const char *trace_line_decode(const struct trace_line *line, struct names *names,
			      struct sched_item *item);

#endif
