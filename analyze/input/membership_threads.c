// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership_threads.h"

#include <stdlib.h>
#include <utlist.h>

#include "format/limits.h"

/* An exit is remembered, so that a scan that raced with it does not bring the thread back. */
#define EXIT_MEMORY_NS (5 * NS_PER_S)
#define MAX_EXITED (1 << 15)
/* A scan misses a thread that moves from where it has yet to look to where it has looked. */
#define SCANS_TO_RETIRE 2

void threads_done(struct threads *threads)
{
	intmap_for_each(entry, &threads->by_tid)
		free(entry->ptr);
	intmap_done(&threads->by_tid);
}

static int too_many(struct threads *threads)
{
	return error_set(threads->groups->err, -E2BIG,
			 "more threads than the limit of %d at a time", LIMIT_LIVE_THREADS);
}

int threads_obtain(struct threads *threads, uint32_t tid, struct thread **out)
{
	struct thread *thread = threads_find(threads, tid);

	if (!thread) {
		if (threads->by_tid.count - threads->exited_count >= LIMIT_LIVE_THREADS)
			return too_many(threads);
		thread = calloc(1, sizeof(*thread));
		if (!thread || intmap_set(&threads->by_tid, tid, thread) < 0) {
			free(thread);
			return error_nomem(threads->groups->err);
		}
		thread->tid = tid;
	}
	*out = thread;
	return 0;
}

void threads_release(struct threads *threads, struct thread *thread)
{
	if (thread->state != THREAD_FORESEEN || thread->places[TREE_NAMES].ahead ||
	    thread->places[TREE_QUOTAS].ahead)
		return;
	intmap_remove(&threads->by_tid, thread->tid);
	free(thread);
}

void thread_set_group(struct thread *thread, uint32_t role, struct group *group)
{
	struct place *place = &thread->places[role];

	if (place->group)
		DL_DELETE(place->group->places, place);
	place->group = group;
	if (group)
		DL_APPEND(group->places, place);
}

/* Back to THREAD_FORESEEN. */
static void reset(struct threads *threads, struct thread *thread)
{
	if (thread->state == THREAD_LIVE) {
		DL_DELETE(threads->live, thread);
		threads->live_count--;
	} else if (thread->state == THREAD_EXITED) {
		DL_DELETE(threads->exited, thread);
		threads->exited_count--;
	}
	thread->state = THREAD_FORESEEN;
	thread->born_ns = 0;
	for (uint32_t role = 0; role < TREE_ROLES; role++)
		thread_set_group(thread, role, NULL);
}

int threads_set_live(struct threads *threads, struct thread *thread)
{
	thread->missed_scans = 0;
	if (thread->state == THREAD_LIVE)
		return 0;
	if (threads->live_count >= LIMIT_LIVE_THREADS)
		return too_many(threads);
	reset(threads, thread);
	thread->state = THREAD_LIVE;
	DL_APPEND(threads->live, thread);
	threads->live_count++;
	return 0;
}

void threads_set_exited(struct threads *threads, struct thread *thread)
{
	reset(threads, thread);
	thread->state = THREAD_EXITED;
	thread->exit_ns = threads->groups->now_ns;
	DL_APPEND(threads->exited, thread);
	threads->exited_count++;
}

int threads_move(struct threads *threads, struct thread *thread, uint32_t role, struct group *group)
{
	struct event event = { .type = EVENT_MEMBER, .state = (uint8_t)role, .tid = thread->tid };
	struct place *place = &thread->places[role];
	bool told = thread->state == THREAD_LIVE && place->group == group &&
		    place->since_ns >= threads->gap_end_ns;
	int ret = threads_set_live(threads, thread);

	if (ret < 0 || told)
		return ret;
	thread_set_group(thread, role, group);
	ret = groups_define(threads->groups, group);
	if (ret < 0)
		return ret;
	event.cgroup = group ? group->stream_id : CGROUP_UNKNOWN;
	return groups_send(threads->groups, event);
}

static int forget(struct threads *threads, struct thread *thread, bool retire)
{
	struct event event = { .type = EVENT_RETIRE, .tid = thread->tid };

	reset(threads, thread);
	thread->tgid = 0;
	threads_release(threads, thread);
	return retire ? groups_send(threads->groups, event) : 0;
}

int threads_expire(struct threads *threads)
{
	int ret = 0;

	while (ret == 0 && threads->exited &&
	       (threads->exited_count > MAX_EXITED ||
		threads->groups->now_ns - threads->exited->exit_ns > EXIT_MEMORY_NS))
		ret = forget(threads, threads->exited,
			     threads->exited->exit_ns <= threads->gap_end_ns);
	return ret;
}

int threads_end_scan(struct threads *threads, bool partial)
{
	int ret = 0;

	/* The count includes the scan that last had the thread. */
	for (struct thread *thread = threads->live, *next; thread && ret == 0; thread = next) {
		next = thread->next;
		if (++thread->missed_scans > SCANS_TO_RETIRE)
			ret = forget(threads, thread, !partial || thread->places[TREE_NAMES].group);
	}
	return ret < 0 ? ret : threads_expire(threads);
}
