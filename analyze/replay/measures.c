// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures.h"

void measures_release_groups(struct core *core)
{
	while (core->groups.unused) {
		measures_call(flush_group, core, core->groups.unused);
		measures_call(free_group, core->groups.unused);
		groups_release_unused(&core->groups);
	}
}

void measures_done(struct core *core)
{
	for (struct group *group = core->groups.all; group; group = group->next)
		measures_call(free_group, group);
	measures_call(done, core);
}
