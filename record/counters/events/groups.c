// SPDX-License-Identifier: Apache-2.0
#include "record/counters/events/groups.h"

#include "record/counters/events/trial.h"

/* Every PMU has this many counters. */
#define SURE_COUNTERS 2

/* Of the events from @first to @end, those that are counted like the first one opened stay. */
static int settle_group(struct event_list *list, struct kernel *kernel, const struct cpus *online,
			size_t first, size_t end, struct error *err)
{
	struct evsel *events = list->events;
	uint32_t modifiers = 0;
	size_t leader = first;
	int ret;

	while (leader < end - 1 && !evsel_is_opened(&events[leader]))
		leader++;
	for (size_t i = first; i < end; i++) {
		bool stays = i > leader && events[i].method == events[leader].method;

		events[i].leader = (uint32_t)(stays ? leader : i);
		modifiers |= events[i].modifiers;
	}
	if (leader == end - 1)
		return 0;
	ret = trial_group(list, kernel, online, leader, end);
	if (ret < 0 || ret == GROUP_FITS)
		return ret < 0 ? error_nomem(err) : 0;
	/* Whoever holds the counters may let go, so that group stays, and its samples tell. */
	if (ret == GROUP_NEVER_RUNS && !(modifiers & MODIFIER_WEAK)) {
		events[leader].starved = true;
		return 0;
	}
	if (!(modifiers & MODIFIER_WEAK))
		return error_set(
			err, -EINVAL,
			"the group from %s to %s cannot be counted all at once on this host; split it, or let it be split with {...}:W",
			events[first].name, events[end - 1].name);
	for (size_t i = first; i < end; i++)
		events[i].leader = (uint32_t)(events[i].needs_leader ? leader : i);
	return 0;
}

int groups_settle(struct event_list *list, struct kernel *kernel, const struct cpus *online,
		  struct error *err)
{
	int ret = 0;

	for (size_t first = 0, end = 0; ret >= 0 && first < list->count; first = end) {
		while (end < list->count && list->events[end].leader == first)
			end++;
		ret = settle_group(list, kernel, online, first, end, err);
	}
	return ret;
}

bool groups_has(const struct event_list *list, size_t index)
{
	bool grouped = list->events[index].leader != index;

	for (size_t i = index + 1; !grouped && i < list->count; i++)
		grouped = list->events[i].leader == index;
	return grouped;
}

/*
 * Software events never compete for a counter, so putting them in one group changes no count.
 * At each switch between cgroups the kernel then has one group to find instead of several.
 */
static void join_software_events(struct event_list *list)
{
	size_t leader = SIZE_MAX;

	for (size_t i = 0; i < list->count; i++) {
		struct evsel *event = &list->events[i];

		if (groups_has(list, i) || event->method != COUNT_BY_CGROUP ||
		    event->parts->type != PERF_TYPE_SOFTWARE ||
		    event->modifiers & (MODIFIER_PINNED | MODIFIER_EXCLUSIVE))
			continue;
		leader = min_u64(leader, i);
		event->leader = (uint32_t)leader;
	}
}

/* A thread with just one group of events has nothing to rotate. */
static void join_thread_events(struct event_list *list)
{
	size_t leader = SIZE_MAX, hardware = 0;

	for (size_t i = 0; i < list->count; i++)
		hardware +=
			evsel_is_opened(&list->events[i]) && evsel_on_core_pmu(&list->events[i]);
	for (size_t i = 0; i < list->count; i++) {
		if (!evsel_is_opened(&list->events[i]))
			continue;
		leader = min_u64(leader, i);
		/* Such a kernel accepts a group that is too large, and then never counts it. */
		if (hardware > SURE_COUNTERS)
			list->events[i].incomplete = true;
		else
			list->events[i].leader = (uint32_t)leader;
	}
}

static void mark_competitors(struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		uint32_t type = list->events[i].parts->type;

		if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)
			list->events[list->events[i].leader].competes = true;
	}
	for (size_t i = 0; i < list->count; i++)
		list->events[i].competes = list->events[list->events[i].leader].competes;
}

void groups_join(struct event_list *list, bool one_for_threads)
{
	join_software_events(list);
	if (one_for_threads)
		join_thread_events(list);
	mark_competitors(list);
}
