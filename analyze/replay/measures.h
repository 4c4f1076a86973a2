/* SPDX-License-Identifier: Apache-2.0 */
/* The table of measures, and the way to call them. */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_H

#include "analyze/replay/measure.h"

/*
 * Each has a struct measure_ops called NAME_measure. They are called, and their parts laid out, in
 * this order. It is a macro so that the compiler can inline the hooks and drop the missing ones.
 */
/* clang-format off */
#define MEASURES(row, ...)       \
	row(states, __VA_ARGS__)   \
	row(quota, __VA_ARGS__)    \
	row(counters, __VA_ARGS__) \
	row(blame, __VA_ARGS__)    \
	row(waits, __VA_ARGS__)    \
	row(off_cpu, __VA_ARGS__)  \
	row(wakers, __VA_ARGS__)
/* clang-format on */

#define MEASURE_OPS(name, ...) extern const struct measure_ops name##_measure;
#define MEASURE_INDEX(name, ...) MEASURE_##name,
#define MEASURE_CALL(name, core, hook, ...) \
	if (name##_measure.hook)            \
		name##_measure.hook((core)->measures[MEASURE_##name], ##__VA_ARGS__);

MEASURES(MEASURE_OPS)

enum {
	MEASURES(MEASURE_INDEX) MEASURE_COUNT
};

#define measures_call(core, ...)                          \
	do {                                              \
		MEASURES(MEASURE_CALL, core, __VA_ARGS__) \
	} while (0)

/* Also sets the sizes of the core's threads, CPUs and cgroups. Returns 0 or -ENOMEM. */
int measures_init(struct core *core);
/* Lets go of the cgroups that nothing refers to any more. No window may have figures for them. */
void measures_release_groups(struct core *core);
void measures_done(struct core *core);

#endif
