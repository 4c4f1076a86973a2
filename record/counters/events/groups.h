/* SPDX-License-Identifier: Apache-2.0 */
/* Decides which events are opened as one group, once each has its method. */
#ifndef PERFREEL_RECORD_COUNTERS_EVENTS_GROUPS_H
#define PERFREEL_RECORD_COUNTERS_EVENTS_GROUPS_H

#include "record/counters/events/events.h"

/* Whether the event at @index is in a group with another. */
bool groups_has(const struct event_list *list, size_t index);

/* Checks the groups of -e against the PMU, and splits those that may be. */
int groups_settle(struct event_list *list, struct kernel *kernel, const struct cpus *online,
		  struct error *err);
/* Adds groups of our own. With @one_for_threads, a thread's events make a single one if they can.
 */
void groups_join(struct event_list *list, bool one_for_threads);

#endif
