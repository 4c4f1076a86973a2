// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures.h"

#include <assert.h>
#include <stdlib.h>

#define MEASURE_ADDRESS(name, ...) &name##_measure,

static_assert(MEASURE_COUNT <= MAX_MEASURES, "the core has no room for so many measures");

static size_t place_part(size_t *size, size_t part_size)
{
	size_t at = *size;

	*size += (part_size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	return at;
}

int measures_init(struct core *core)
{
	static const struct measure_ops *const table[] = { MEASURES(MEASURE_ADDRESS) };

	core->thread_size = sizeof(struct thread);
	core->cpu_size = sizeof(struct cpu);
	core->groups.group_size = sizeof(struct group);
	for (size_t i = 0; i < MEASURE_COUNT; i++) {
		struct measure *m = core->measures[i] = calloc(1, table[i]->size);

		if (!m)
			return -ENOMEM;
		m->ops = table[i];
		m->core = core;
		m->thread_at = place_part(&core->thread_size, m->ops->thread_size);
		m->cpu_at = place_part(&core->cpu_size, m->ops->cpu_size);
		m->group_at = place_part(&core->groups.group_size, m->ops->group_size);
	}
	return 0;
}

void measures_release_groups(struct core *core)
{
	while (core->groups.unused) {
		measures_call(core, flush_group, core->groups.unused);
		measures_call(core, free_group, core->groups.unused);
		groups_release_unused(&core->groups);
	}
}

void measures_done(struct core *core)
{
	for (struct group *group = core->groups.all; group; group = group->next)
		measures_call(core, free_group, group);
	if (core->measures[MEASURE_COUNT - 1])
		measures_call(core, done);
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		free(core->measures[i]);
}
