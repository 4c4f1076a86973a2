/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which generic event a counter's name stands for, and what it covers: "armv8_pmuv3_0/cycles/u" is
 * cycles, in user space, on that kind of core. A ratio may divide only counts of one scope.
 */
#ifndef PERFREEL_ANALYZE_MODEL_EVENT_SCOPE_H
#define PERFREEL_ANALYZE_MODEL_EVENT_SCOPE_H

#include "format/base/util.h"

struct event_scope {
	const char *generic; /* the canonical name, or NULL if it is no generic event */
	char pmu[64];	     /* the kind of core, or "" for all */
	char modes[8];	     /* those of perf's modifiers "ukhIGH" that narrow it, or "" */
};

struct event_scope event_scope_of(const char *name);

#endif
