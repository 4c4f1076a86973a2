/* SPDX-License-Identifier: Apache-2.0 */
/* The PMUs that sysfs describes, and the terms between the slashes of "pmu/.../". */
#ifndef PERFREEL_RECORD_COUNTERS_EVENTS_PMU_H
#define PERFREEL_RECORD_COUNTERS_EVENTS_PMU_H

#include "format/base/error.h"
#include "record/sys/cpus.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"
#define PMU_NAME_BYTES 64
#define PMU_MAX_CORE_KINDS 8
#define PMU_CONFIG_WORDS 4
#define PMU_TYPE_SHIFT 32 /* where a generic event's config names one PMU */

/* An event as one PMU counts it. */
struct event_part {
	uint32_t type;
	bool exclude_guest; /* the PMU takes no event without that */
	uint64_t config[PMU_CONFIG_WORDS];
	char pmu[PMU_NAME_BYTES]; /* "" unless it is bound to @cpus */
	struct cpus cpus;
};

/* What sysfs says about an event's values. */
struct event_traits {
	uint32_t flags; /* enum counter_flag */
	char unit[32];
	char scale[128];
};

struct pmu_event {
	struct event_part part;
	struct event_traits traits;
	char name[128]; /* from a "name=" term, or "" */
};

struct pmu_names {
	size_t count;
	char names[PMU_MAX_CORE_KINDS][PMU_NAME_BYTES]; /* sorted */
};

static inline bool event_part_runs_on(const struct event_part *part, uint32_t cpu)
{
	return !part->pmu[0] || cpus_has(&part->cpus, cpu);
}

/* Reads the CPUs of a bound part again, since sysfs lists only those that are online. */
void event_part_refresh(struct event_part *part, struct kernel *kernel);

/* The PMUs that name their CPUs. More than one makes a hybrid CPU. */
int pmu_find_cores(struct kernel *kernel, struct pmu_names *out, struct error *err);
/* The same, or the one core PMU of a CPU that names none. perf calls these "default_core". */
int pmu_find_default_cores(struct kernel *kernel, struct pmu_names *out, struct error *err);
/* The PMUs that have an event called @name. */
int pmu_find_event(struct kernel *kernel, const char *name, struct pmu_names *out,
		   struct error *err);

/* Whether @pmu counts for a whole package, and so not for a cgroup. */
bool pmu_is_uncore(struct kernel *kernel, const char *pmu);

/* Encodes comma-separated @terms for @pmu. Returns 0, -EINVAL or another -errno. */
int pmu_parse(struct kernel *kernel, const char *pmu, const char *terms, struct pmu_event *out,
	      struct error *err);

/* Parses "r1a8" or "r0x1a8". */
bool pmu_parse_raw(const char *text, uint64_t *out_config);

#endif
