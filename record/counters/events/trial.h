/* SPDX-License-Identifier: Apache-2.0 */
/* Finds out what the PMU takes, by opening events on one CPU and closing them again. */
#ifndef PERFREEL_RECORD_COUNTERS_EVENTS_TRIAL_H
#define PERFREEL_RECORD_COUNTERS_EVENTS_TRIAL_H

#include "record/counters/events/events.h"

/* Drops the parts of @event that the host lacks. Returns 1, 0 if it lacks all, or -errno. */
int trial_event(struct evsel *event, struct kernel *kernel, const struct cpus *online);

/* Whether the PMU takes the events from @first to @end that @first leads, at once; or -ENOMEM. */
int trial_group(const struct event_list *list, struct kernel *kernel, const struct cpus *online,
		size_t first, size_t end);

#endif
