/* SPDX-License-Identifier: Apache-2.0 */
/* Whether each CPU of a foreign trace is there from the start to the end, where no header says. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_CPU_SPANS_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_CPU_SPANS_H

#include "analyze/input/foreign/coverage.h"
#include "analyze/input/foreign/trace.h"

/* All CPUs are traced in [@from_ns, @to_ns]. Where that is not all the trace, the CPU is why. */
struct common_span {
	uint64_t from_ns;
	uint64_t to_ns;
	uint32_t late_cpu;
	uint32_t early_cpu;
};

struct common_span cpus_common_span(const struct trace *trace, const struct coverage *coverage);

/* Whether CPU @id ran a thread unseen before its first event, or one thread all along. */
bool cpu_began_unseen(const struct trace *trace, const struct coverage *coverage, uint32_t id);

/* Whether CPU @id runs threads and has no event at all, as after perf record -C. */
bool cpu_is_untraced(const struct trace *trace, uint32_t id);

#endif
