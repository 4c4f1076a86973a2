/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses the source of the trace, and the size of its rings. */
#ifndef PERFREEL_RECORD_TRACE_CHOICE_H
#define PERFREEL_RECORD_TRACE_CHOICE_H

#include "record/trace/rings.h"

enum tracer_source {
	TRACER_AUTO,
	TRACER_BPF,
	TRACER_TRACEFS,
	TRACER_PERF,
};

struct tracer_config {
	const char *tracefs; /* borrowed */
	enum tracer_source source;
	size_t ring_bytes; /* for each CPU, rounded up to a power of two; 0 for the default */
};

/*
 * Fills and arms @rings with the source that was asked for, or else with the cheapest that works.
 * If BPF was tried and passed over, @why_not_bpf says why.
 */
int choose_source(struct rings *rings, struct kernel *kernel, const struct tracer_config *config,
		  struct error *why_not_bpf, struct error *err);

#endif
