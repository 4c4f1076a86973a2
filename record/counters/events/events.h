/* SPDX-License-Identifier: Apache-2.0 */
/* The events of -e, from perf's syntax to what perf_event_open takes. Opens none of them. */
#ifndef PERFREEL_RECORD_COUNTERS_EVENTS_EVENTS_H
#define PERFREEL_RECORD_COUNTERS_EVENTS_EVENTS_H

#include "record/counters/events/pmu.h"
#include "record/counters/shared/maps.h"

#define EVENT_SPEC_BYTES 512 /* of one event as it is written, the NUL included */

enum event_modifier {
	MODIFIER_USER = 1 << 0,
	MODIFIER_KERNEL = 1 << 1,
	MODIFIER_HYPERVISOR = 1 << 2,
	MODIFIER_GUEST = 1 << 3,
	MODIFIER_HOST = 1 << 4,
	MODIFIER_NON_IDLE = 1 << 5,
	MODIFIER_PINNED = 1 << 6,
	MODIFIER_EXCLUSIVE = 1 << 7,
	MODIFIER_WEAK = 1 << 8, /* its group may be broken up */
};

enum count_method {
	COUNT_BY_CGROUP,
	COUNT_BY_THREADS,
	COUNT_BY_TRACE,
	COUNT_SHARED,
	COUNT_NOT_SUPPORTED, /* the host lacks it */
	COUNT_NOT_POSSIBLE,  /* the host has it, but no way to count it for a cgroup */
};

/* One event of -e: an event selector, as perf calls it. */
struct evsel {
	char *name;
	struct event_traits traits;
	uint32_t modifiers;
	uint32_t leader; /* the index of the first event of its group; its own outside a group */
	uint32_t part_count;
	struct event_part *parts; /* one for each kind of core on a hybrid CPU, else just one */

	/* The plan fills these in. */
	enum count_method method;
	uint32_t slot;	    /* with COUNT_SHARED: from 1 for an event that BPF reads, else 0 */
	enum own_count own; /* what BPF counts in its place, in slot 0 */
	bool competes;	    /* for a hardware counter, by itself or through its group */
	bool needs_leader;  /* the PMU takes it only in its group */
	bool starved;	    /* it leads a group that got no counters in a trial */
	bool incomplete;    /* some kind of core lacks it, or the kernel may miss a child */
};

/* Whether the kernel keeps it apart from software events and tracepoints. */
static inline bool evsel_on_core_pmu(const struct evsel *event)
{
	uint32_t type = event->parts->type;

	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

static inline bool evsel_is_opened(const struct evsel *event)
{
	return event->method == COUNT_BY_CGROUP || event->method == COUNT_BY_THREADS ||
	       event->method == COUNT_SHARED;
}

/* Whether BPF counts it at each occurrence, for which perf has to call it. */
static inline bool evsel_calls_bpf(const struct evsel *event)
{
	return event->method == COUNT_SHARED && !event->slot &&
	       (event->own == OWN_FAULTS || event->own == OWN_MIGRATIONS);
}

/* For a shared event. The clocks and the switches need none. */
static inline bool evsel_has_fd(const struct evsel *event)
{
	return event->slot || evsel_calls_bpf(event);
}

/* The part that counts on @cpu, or NULL. */
const struct event_part *evsel_part_on(const struct evsel *event, uint32_t cpu);

/* Starts zeroed. */
struct event_list {
	struct evsel *events;
	size_t count;
	size_t capacity;
};

/*
 * Parses @count arguments of -e, or the default events if there are none. @tracefs may be NULL.
 * Returns 0, -EINVAL for a bad event, or another -errno. The list needs its _done() either way.
 */
int event_list_parse(struct event_list *list, struct kernel *kernel, const char *tracefs,
		     const char *const *specs, size_t count, struct error *err);
void event_list_done(struct event_list *list);

/* Room for the fourth config word, which headers before Linux 6.3 lack. */
union event_attr {
	struct perf_event_attr attr;
	uint64_t words[17];
};

/*
 * Whether it is opened disabled, and enabled by itself. A group's leader does that for its members,
 * except on threads: there old kernels count a member's time as enabled while its leader is not.
 */
static inline bool event_is_switched(const struct evsel *event, bool leads)
{
	return leads || event->method == COUNT_BY_THREADS;
}

/* What reading such an event gives. */
struct perf_values {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* Describes one part of @event to the kernel. */
void event_fill_attr(const struct evsel *event, const struct event_part *part, bool leads,
		     union event_attr *out);

#endif
