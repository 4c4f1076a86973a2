/* SPDX-License-Identifier: Apache-2.0 */
/* What the columns before an event's name tell of the thread that was current. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_TEXT_CURRENT_H
#define PERFREEL_ANALYZE_INPUT_TRACE_TEXT_CURRENT_H

#include "analyze/input/trace_text/line.h"

/* Adds the waker to a wakeup, and the process to a switch, where @line has them for certain. */
void trace_line_add_current(const struct trace_line *line, struct sched_item *item);

#endif
