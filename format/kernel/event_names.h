/* SPDX-License-Identifier: Apache-2.0 */
/* perf's generic hardware, software and cache events, by name. */
#ifndef PERFREEL_FORMAT_KERNEL_EVENT_NAMES_H
#define PERFREEL_FORMAT_KERNEL_EVENT_NAMES_H

#include "format/base/util.h"

struct generic_event {
	const char *name; /* canonical, as in "cycles" or "L1-dcache-load-misses" */
	uint32_t type;	  /* perf_event_attr.type and .config */
	uint64_t config;
};

/* Looks up a canonical name or any of perf's aliases, in any case. Returns NULL for all else. */
const struct generic_event *generic_event_find(const char *name);
/* The other name of a hardware or software event, or NULL. */
const char *generic_event_alias(const struct generic_event *event);
/* The whole table, for listing. Its first 51 are fields 3 to 53 of PerfStatistics, in order. */
const struct generic_event *generic_events(size_t *out_count);

#endif
