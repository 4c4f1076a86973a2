// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/repeats.h"

#include <stdlib.h>
#include <string.h>

#include "format/base/limits.h"

#define COPY_DELAY_NS (100 * NS_PER_US)
#define RECENT_EVENTS 4
#define THREAD_SLOTS 4096

struct repeats_cpu {
	struct event recent[RECENT_EVENTS];
	struct event last_switch;
	unsigned int count;
	bool last_was_repeated;
	bool follows_repeated; /* the last switch carries on from one that was repeated */
};

struct repeats {
	bool has_learnt;
	bool may_have_copies;
	bool has_late_copies;
	uint32_t cpu_count;
	/* By a tid's low bits. A collision only keeps a second wakeup, which replay ignores. */
	uint64_t switched_ns[THREAD_SLOTS];
	struct repeats_cpu cpus[LIMIT_CPUS];
};

struct repeats *repeats_new(void)
{
	return calloc(1, sizeof(struct repeats));
}

void repeats_free(struct repeats *repeats)
{
	free(repeats);
}

void repeats_rewind(struct repeats *repeats)
{
	repeats->has_learnt = true;
	memset(repeats->switched_ns, 0, sizeof(repeats->switched_ns));
	memset(repeats->cpus, 0, repeats->cpu_count * sizeof(*repeats->cpus));
}

static bool is_alike(const struct event *a, const struct event *b)
{
	return a->tid == b->tid && a->other_tid == b->other_tid && a->type == b->type &&
	       a->state == b->state;
}

static bool is_late_copy(const struct repeats *repeats, const struct event *first,
			 const struct event *event)
{
	return (repeats->has_late_copies || !repeats->has_learnt) && is_alike(first, event) &&
	       event->time_ns - first->time_ns <= COPY_DELAY_NS;
}

static bool repeats_recent(const struct repeats *repeats, const struct repeats_cpu *cpu,
			   const struct event *event)
{
	for (size_t i = 0; i < min_u64(cpu->count, RECENT_EVENTS); i++) {
		const struct event *recent = &cpu->recent[i];

		if (!is_alike(recent, event))
			continue;
		if (recent->time_ns == event->time_ns)
			return true;
		if (event->type != EVENT_SWITCH && is_late_copy(repeats, recent, event) &&
		    repeats->switched_ns[event->tid % THREAD_SLOTS] <= recent->time_ns)
			return true;
	}
	return false;
}

/*
 * A switch from A to B can truly come twice in a row, if B's switch-outs are not recorded. But if
 * one from B follows, also twice, they are recorded, and the trace has copies.
 */
static bool repeats_switch(struct repeats *repeats, struct repeats_cpu *cpu,
			   const struct event *event)
{
	if (event->type != EVENT_SWITCH || !is_late_copy(repeats, &cpu->last_switch, event))
		return false;
	repeats->has_late_copies |= cpu->follows_repeated;
	cpu->last_was_repeated = true;
	return true;
}

bool repeats_is_copy(struct repeats *repeats, const struct event *event)
{
	struct repeats_cpu *cpu = &repeats->cpus[event->cpu];

	if (repeats->has_learnt && !repeats->may_have_copies)
		return false;
	if (repeats_recent(repeats, cpu, event) || repeats_switch(repeats, cpu, event)) {
		repeats->may_have_copies = true;
		return true;
	}
	if (event->cpu >= repeats->cpu_count)
		repeats->cpu_count = event->cpu + 1U;
	cpu->recent[cpu->count++ % RECENT_EVENTS] = *event;
	if (event->type == EVENT_SWITCH) {
		cpu->follows_repeated =
			cpu->last_was_repeated && cpu->last_switch.next_tid == event->tid;
		cpu->last_was_repeated = false;
		cpu->last_switch = *event;
		repeats->switched_ns[event->tid % THREAD_SLOTS] = event->time_ns;
		repeats->switched_ns[event->next_tid % THREAD_SLOTS] = event->time_ns;
	}
	return false;
}
