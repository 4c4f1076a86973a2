/* SPDX-License-Identifier: Apache-2.0 */
/* Sets of CPUs, as sysfs lists them. */
#ifndef PERFREEL_RECORD_SYS_CPUS_H
#define PERFREEL_RECORD_SYS_CPUS_H

#include "format/base/limits.h"
#include "record/sys/kernel.h"

struct cpus {
	uint64_t bits[LIMIT_CPUS / 64];
	uint32_t end; /* one past the highest */
};

static inline bool cpus_has(const struct cpus *cpus, uint32_t cpu)
{
	return cpu < cpus->end && (cpus->bits[cpu / 64] >> (cpu % 64) & 1);
}

void cpus_add(struct cpus *cpus, uint32_t cpu);
void cpus_remove(struct cpus *cpus, uint32_t cpu);
uint32_t cpus_count(const struct cpus *cpus);
bool cpus_equal(const struct cpus *a, const struct cpus *b);
/* Parses a list such as "0-3,8". Returns 0 or -EINVAL. */
int cpus_parse(struct cpus *cpus, const char *list);
/* Reads the list in the file @path. Returns 0 or -errno. */
int cpus_read(struct cpus *cpus, struct kernel *kernel, const char *path);

#define CPUS_ONLINE "/sys/devices/system/cpu/online"
#define CPUS_POSSIBLE "/sys/devices/system/cpu/possible"

#endif
