// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership/roster.h"

#include <stdlib.h>
#include <utlist.h>

#include "format/base/limits.h"

/* An exit is remembered, so that a scan that raced with it does not bring the thread back. */
#define EXIT_MEMORY_NS (5 * NS_PER_S)
#define MAX_EXITED (1 << 15)
/* A scan misses a thread that moves from where it has yet to look to where it has looked. */
#define SCANS_TO_RETIRE 2

void roster_done(struct roster *roster)
{
	intmap_for_each(entry, &roster->by_tid)
		free(entry->ptr);
	intmap_done(&roster->by_tid);
}

static int too_many(struct roster *roster)
{
	return error_set(roster->registry->err, -E2BIG,
			 "more threads than the limit of %d at a time", LIMIT_LIVE_THREADS);
}

int roster_obtain(struct roster *roster, uint32_t tid, struct thread **out)
{
	struct thread *thread = roster_find(roster, tid);

	if (!thread) {
		if (roster->by_tid.count - roster->exited_count >= LIMIT_LIVE_THREADS)
			return too_many(roster);
		thread = calloc(1, sizeof(*thread));
		if (!thread || intmap_set(&roster->by_tid, tid, thread) < 0) {
			free(thread);
			return error_nomem(roster->registry->err);
		}
		thread->tid = tid;
	}
	*out = thread;
	return 0;
}

void roster_release(struct roster *roster, struct thread *thread)
{
	if (thread->state != THREAD_FORESEEN || thread->places[TREE_NAMES].ahead ||
	    thread->places[TREE_QUOTAS].ahead)
		return;
	intmap_remove(&roster->by_tid, thread->tid);
	free(thread);
}

void roster_set_group(struct thread *thread, uint32_t role, struct group *group)
{
	struct place *place = &thread->places[role];

	if (place->group)
		DL_DELETE(place->group->places, place);
	place->group = group;
	if (group)
		DL_APPEND(group->places, place);
}

void roster_set_exposed(struct roster *roster, struct thread *thread, bool exposed)
{
	if (exposed && !thread->prev_exposed) {
		DL_APPEND2(roster->exposed, thread, prev_exposed, next_exposed);
		roster->exposures++;
	} else if (!exposed && thread->prev_exposed) {
		DL_DELETE2(roster->exposed, thread, prev_exposed, next_exposed);
		thread->prev_exposed = NULL;
	}
}

/* Back to THREAD_FORESEEN. */
static void reset(struct roster *roster, struct thread *thread)
{
	if (thread->state == THREAD_LIVE) {
		DL_DELETE(roster->live, thread);
		roster->live_count--;
	} else if (thread->state == THREAD_EXITED) {
		DL_DELETE(roster->exited, thread);
		roster->exited_count--;
	}
	roster_set_exposed(roster, thread, false);
	thread->state = THREAD_FORESEEN;
	thread->born_ns = 0;
	thread->missed_scans = 0;
	for (uint32_t role = 0; role < TREE_ROLES; role++)
		roster_set_group(thread, role, NULL);
}

int roster_set_live(struct roster *roster, struct thread *thread)
{
	if (thread->state != THREAD_LIVE) {
		if (roster->live_count >= LIMIT_LIVE_THREADS)
			return too_many(roster);
		reset(roster, thread);
		thread->state = THREAD_LIVE;
		DL_APPEND(roster->live, thread);
		roster->live_count++;
	}
	roster_set_exposed(roster, thread, true);
	return 0;
}

void roster_set_exited(struct roster *roster, struct thread *thread)
{
	reset(roster, thread);
	thread->state = THREAD_EXITED;
	thread->exit_ns = roster->registry->now_ns;
	DL_APPEND(roster->exited, thread);
	roster->exited_count++;
	roster_set_exposed(roster, thread, true);
}

int roster_move(struct roster *roster, struct thread *thread, uint32_t role, struct group *group)
{
	struct event event = { .type = EVENT_MEMBER, .state = (uint8_t)role, .tid = thread->tid };
	struct place *place = &thread->places[role];
	bool told = thread->state == THREAD_LIVE && place->group == group &&
		    place->since_ns >= roster->gap_end_ns;
	int ret = roster_set_live(roster, thread);

	if (ret < 0 || told)
		return ret;
	place->moved |= place->group && place->group != group;
	roster_set_group(thread, role, group);
	ret = registry_define(roster->registry, group);
	if (ret < 0)
		return ret;
	event.cgroup = group ? group->stream_id : CGROUP_UNKNOWN;
	return registry_send(roster->registry, event);
}

int roster_forget(struct roster *roster, struct thread *thread, bool retire)
{
	struct event event = { .type = EVENT_RETIRE, .tid = thread->tid };

	reset(roster, thread);
	thread->tgid = 0;
	roster_release(roster, thread);
	return retire ? registry_send(roster->registry, event) : 0;
}

int roster_expire(struct roster *roster)
{
	int ret = 0;

	while (ret == 0 && roster->exited &&
	       (roster->exited_count > MAX_EXITED ||
		roster->registry->now_ns - roster->exited->exit_ns > EXIT_MEMORY_NS))
		ret = roster_forget(roster, roster->exited,
				    roster->exited->exit_ns <= roster->gap_end_ns);
	return ret;
}

int roster_end_scan(struct roster *roster, bool partial)
{
	int ret = 0;

	/* The count includes the scan that last had the thread. */
	for (struct thread *thread = roster->live, *next; thread && ret == 0; thread = next) {
		next = thread->next;
		if (++thread->missed_scans > SCANS_TO_RETIRE)
			ret = roster_forget(roster, thread,
					    !partial || thread->places[TREE_NAMES].group);
	}
	return ret < 0 ? ret : roster_expire(roster);
}
