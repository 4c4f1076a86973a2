/* SPDX-License-Identifier: Apache-2.0 */
/* The source `perf`: tracepoints sampled into perf's rings. */
#ifndef PERFREEL_RECORD_TRACE_PERF_PERF_H
#define PERFREEL_RECORD_TRACE_PERF_PERF_H

#include "record/trace/source.h"

source_new_fn perf_source_new;

#endif
