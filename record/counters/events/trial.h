/* SPDX-License-Identifier: Apache-2.0 */
/* Finds out what the PMU takes, by opening events on one CPU and closing them again. */
#ifndef PERFREEL_RECORD_COUNTERS_EVENTS_TRIAL_H
#define PERFREEL_RECORD_COUNTERS_EVENTS_TRIAL_H

#include "record/counters/events/events.h"

/*
 * Drops the parts that the host lacks from the event at @index, whose leader has been tried.
 * Returns 1, 0 if it lacks all, or -errno.
 */
int trial_event(struct event_list *list, size_t index, struct kernel *kernel,
		const struct cpus *online);

enum group_verdict {
	GROUP_FITS,
	GROUP_REFUSED,
	GROUP_NEVER_RUNS, /* the kernel takes it, and then has no counters enough */
};

/* Tries the events from @first to @end that @first leads, at once. Returns a verdict or -ENOMEM. */
int trial_group(const struct event_list *list, struct kernel *kernel, const struct cpus *online,
		size_t first, size_t end);

#endif
