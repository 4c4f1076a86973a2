/* SPDX-License-Identifier: Apache-2.0 */
/* The table of measures, where their parts lie, and the way to call them. */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_H

#include "analyze/replay/measure.h"

/*
 * Each has a struct measure_ops called NAME_measure. They are called, and their parts laid out, in
 * this order. It is a macro so that the compiler can inline the hooks, drop the missing ones, and
 * know the offsets.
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
#define MEASURE_CALL(name, hook, ...) \
	if (name##_measure.hook)      \
		name##_measure.hook(__VA_ARGS__);
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a term of a sum */
#define MEASURE_SPACE(name, end, size) +part_space(MEASURE_##name < (end) ? name##_measure.size : 0)

MEASURES(MEASURE_OPS)

enum {
	MEASURES(MEASURE_INDEX) MEASURE_COUNT
};

/* Calls a hook of every measure that has it, with the arguments that follow. */
#define measures_call(hook, ...)                          \
	do {                                              \
		MEASURES(MEASURE_CALL, hook, __VA_ARGS__) \
	} while (0)

static inline size_t part_space(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

/* What a @type takes with the parts of the measures before @end. Their ops have that in @size. */
#define measures_space(type, size, end) \
	(part_space(sizeof(type)) MEASURES(MEASURE_SPACE, end, size))
#define measure_part(name, whole, size) \
	((void *)((char *)(whole) + measures_space(*(whole), size, MEASURE_##name)))

/* The parts of the measure called @name. */
#define measure_state(name, core) measure_part(name, core, size)
#define measure_thread(name, thread) measure_part(name, thread, thread_size)
#define measure_cpu(name, cpu) measure_part(name, cpu, cpu_size)
#define measure_group(name, group) measure_part(name, group, group_size)

/* With all of their parts. */
#define CORE_BYTES measures_space(struct core, size, MEASURE_COUNT)
#define THREAD_BYTES measures_space(struct thread, thread_size, MEASURE_COUNT)
#define CPU_BYTES measures_space(struct cpu, cpu_size, MEASURE_COUNT)
#define GROUP_BYTES measures_space(struct group, group_size, MEASURE_COUNT)

/* Lets go of the cgroups that nothing refers to any more. No window may have figures for them. */
void measures_release_groups(struct core *core);
void measures_done(struct core *core);

#endif
