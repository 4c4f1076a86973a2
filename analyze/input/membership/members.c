// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership/members.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#include "format/base/limits.h"

/* An exit is remembered, so that a scan that raced with it does not bring the thread back. */
#define EXIT_MEMORY_NS (5 * NS_PER_S)
#define MAX_EXITED (1 << 15)
/* A scan misses a thread that moves from where it has yet to look to where it has looked. */
#define SCANS_TO_RETIRE 2

void members_done(struct member_table *members)
{
	intmap_for_each(entry, &members->by_tid)
		free(entry->ptr);
	intmap_done(&members->by_tid);
}

static int too_many(struct member_table *members)
{
	return error_set(members->registry->err, -E2BIG,
			 "more threads than the limit of %d at a time", LIMIT_LIVE_THREADS);
}

int members_obtain(struct member_table *members, uint32_t tid, struct member **out)
{
	struct member *thread = members_find(members, tid);

	if (!thread) {
		if (members->by_tid.count - members->exited_count >= LIMIT_LIVE_THREADS)
			return too_many(members);
		thread = calloc(1, sizeof(*thread));
		if (!thread || intmap_set(&members->by_tid, tid, thread) < 0) {
			free(thread);
			return error_nomem(members->registry->err);
		}
		thread->tid = tid;
	}
	*out = thread;
	return 0;
}

void members_release(struct member_table *members, struct member *thread)
{
	if (thread->state != MEMBER_FORESEEN || thread->places[TREE_NAMES].ahead ||
	    thread->places[TREE_QUOTAS].ahead)
		return;
	intmap_remove(&members->by_tid, thread->tid);
	free(thread);
}

void members_set_group(struct member *thread, uint32_t role, struct member_cgroup *group)
{
	struct place *place = &thread->places[role];

	assert(!group || group->role == role);
	if (place->group)
		DL_DELETE(place->group->places, place);
	place->group = group;
	if (group)
		DL_APPEND(group->places, place);
}

void members_set_exposed(struct member_table *members, struct member *thread, bool exposed)
{
	if (exposed && !thread->prev_exposed) {
		DL_APPEND2(members->exposed, thread, prev_exposed, next_exposed);
		members->exposures++;
	} else if (!exposed && thread->prev_exposed) {
		DL_DELETE2(members->exposed, thread, prev_exposed, next_exposed);
		thread->prev_exposed = NULL;
	}
}

/* Back to MEMBER_FORESEEN. */
static void reset(struct member_table *members, struct member *thread)
{
	if (thread->state == MEMBER_LIVE) {
		DL_DELETE(members->live, thread);
		members->live_count--;
	} else if (thread->state == MEMBER_EXITED) {
		DL_DELETE(members->exited, thread);
		members->exited_count--;
	}
	members_set_exposed(members, thread, false);
	thread->state = MEMBER_FORESEEN;
	thread->born_ns = 0;
	thread->sure_tgid = 0;
	thread->missed_scans = 0;
	for (uint32_t role = 0; role < TREE_ROLES; role++)
		members_set_group(thread, role, NULL);
}

int members_set_live(struct member_table *members, struct member *thread)
{
	if (thread->state != MEMBER_LIVE) {
		if (members->live_count >= LIMIT_LIVE_THREADS)
			return too_many(members);
		reset(members, thread);
		thread->state = MEMBER_LIVE;
		DL_APPEND(members->live, thread);
		members->live_count++;
	}
	members_set_exposed(members, thread, true);
	return 0;
}

void members_set_exited(struct member_table *members, struct member *thread)
{
	reset(members, thread);
	thread->state = MEMBER_EXITED;
	thread->exit_ns = members->registry->now_ns;
	DL_APPEND(members->exited, thread);
	members->exited_count++;
	members_set_exposed(members, thread, true);
}

int members_move(struct member_table *members, struct member *thread, uint32_t role,
		 struct member_cgroup *group)
{
	struct event event = { .type = EVENT_MEMBER, .state = (uint8_t)role, .tid = thread->tid };
	struct place *place = &thread->places[role];
	bool told = thread->state == MEMBER_LIVE && place->group == group &&
		    place->since_ns >= members->gap_end_ns;
	int ret = members_set_live(members, thread);

	if (ret < 0 || told)
		return ret;
	/* With its cgroup in doubt, the tid may be another thread's. */
	if (!group)
		thread->sure_tgid = 0;
	thread->moved[role] |= place->group && place->group != group;
	members_set_group(thread, role, group);
	ret = registry_define(members->registry, group);
	if (ret < 0)
		return ret;
	event.cgroup = group ? group->stream_id : CGROUP_UNKNOWN;
	return registry_send(members->registry, event);
}

int members_tell_tgid(struct member_table *members, struct member *thread, uint32_t tgid)
{
	assert(thread->state == MEMBER_LIVE);
	if (!tgid || tgid == thread->sure_tgid)
		return 0;
	thread->sure_tgid = tgid;
	return registry_send(
		members->registry,
		(struct event){ .type = EVENT_THREAD, .tid = thread->tid, .tgid = tgid });
}

int members_forget(struct member_table *members, struct member *thread, bool retire)
{
	struct event event = { .type = EVENT_RETIRE, .tid = thread->tid };

	reset(members, thread);
	thread->tgid = 0;
	members_release(members, thread);
	return retire ? registry_send(members->registry, event) : 0;
}

int members_expire(struct member_table *members)
{
	int ret = 0;

	while (ret == 0 && members->exited &&
	       (members->exited_count > MAX_EXITED ||
		members->registry->now_ns - members->exited->exit_ns > EXIT_MEMORY_NS))
		ret = members_forget(members, members->exited,
				     members->exited->exit_ns <= members->gap_end_ns);
	return ret;
}

int members_end_scan(struct member_table *members, bool partial)
{
	int ret = 0;

	/* The count includes the scan that last had the thread. */
	for (struct member *thread = members->live, *next; thread && ret == 0; thread = next) {
		next = thread->next;
		if (++thread->missed_scans > SCANS_TO_RETIRE)
			ret = members_forget(members, thread,
					     !partial || thread->places[TREE_NAMES].group);
	}
	return ret < 0 ? ret : members_expire(members);
}
