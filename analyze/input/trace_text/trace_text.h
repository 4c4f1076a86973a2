/* SPDX-License-Identifier: Apache-2.0 */
/* Events as ftrace, trace-cmd report, perf script or systrace prints them. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_TEXT_TRACE_TEXT_H
#define PERFREEL_ANALYZE_INPUT_TRACE_TEXT_TRACE_TEXT_H

#include "analyze/input/foreign/foreign.h"

extern const struct foreign_kind trace_text_kind;

#endif
