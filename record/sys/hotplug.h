/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Notices a CPU that went offline and came back between two looks at the online mask. That ends
 * its counters without a word. It also makes sysfs build the CPU's topology folder anew, so a file
 * that is held open in there tells.
 */
#ifndef PERFREEL_RECORD_SYS_HOTPLUG_H
#define PERFREEL_RECORD_SYS_HOTPLUG_H

#include "record/sys/cpus.h"

/* Starts zeroed. Holds a descriptor for each online CPU. */
struct hotplug {
	struct pollfd *fds;
	uint32_t *cpus; /* for each of fds */
	size_t count;
};

/* Watches @online from now on, in place of what it watched. Returns 0 or -errno. */
int hotplug_watch(struct hotplug *hotplug, struct kernel *kernel, const struct cpus *online);
void hotplug_done(struct hotplug *hotplug, struct kernel *kernel);

/* Takes the CPUs that have been offline since hotplug_watch() out of @cpus. 0 or -errno. */
int hotplug_filter(struct hotplug *hotplug, struct kernel *kernel, struct cpus *cpus);

#endif
