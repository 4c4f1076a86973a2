// SPDX-License-Identifier: Apache-2.0
/* The table of threads, and their stints. */
#include <stdlib.h>

#include "analyze/replay/state.h"
#include "format/base/limits.h"

struct thread *threads_add(struct replay *replay, uint32_t tid)
{
	struct thread *thread;

	if (replay->threads.count >= LIMIT_LIVE_THREADS) {
		replay_over_limit(replay, "threads alive at once", LIMIT_LIVE_THREADS);
		return NULL;
	}
	thread = calloc(1, sizeof(*thread));
	if (!thread || intmap_set(&replay->threads, tid, thread) < 0) {
		free(thread);
		replay_fail(replay, -ENOMEM);
		return NULL;
	}
	thread->cpu = CPU_UNKNOWN;
	thread->stint.tid = tid;
	for (int role = 0; role < TREE_ROLES; role++)
		thread->groups[role] = group_get(replay->unknown);
	return thread;
}

static void thread_free(struct thread *thread)
{
	free(thread->claim.parts.items);
	free(thread);
}

void threads_remove(struct replay *replay, struct thread *thread)
{
	thread_end_stint(replay, thread);
	intmap_remove(&replay->threads, thread->stint.tid);
	for (int role = 0; role < TREE_ROLES; role++)
		group_put(replay, thread->groups[role]);
	thread_free(thread);
}

void threads_renumber(struct replay *replay, struct thread *thread, uint32_t tid)
{
	if (intmap_set(&replay->threads, tid, thread) < 0) {
		replay_fail(replay, -ENOMEM);
		return;
	}
	thread_end_stint(replay, thread);
	intmap_remove(&replay->threads, thread->stint.tid);
	thread->stint.tid = tid;
	/* A row of task_latency has one tid, so this is a new task there. */
	thread->stint.task = 0;
}

void thread_set_group(struct replay *replay, struct thread *thread, enum tree_role role,
		      struct group *group)
{
	struct group *old = thread->groups[role];

	if (role == TREE_NAMES) {
		thread_end_stint(replay, thread);
		thread->stint.cgroup = group->id;
	}
	thread->groups[role] = group_get(group);
	group_put(replay, old);
}

void thread_end_stint(struct replay *replay, struct thread *thread)
{
	struct stint *stint = &thread->stint;
	struct result *result = stint->id ? replay_result(replay, RESULT_STINT, 0) : NULL;

	if (!result)
		return;
	stint->task = stint->task ? stint->task : stint->id;
	result->stint = *stint;
	replay_send(replay, result);
	*stint = (struct stint){
		.task = stint->task, .tid = stint->tid, .name = stint->name, .cgroup = stint->cgroup
	};
}

void threads_finish(struct replay *replay)
{
	intmap_for_each(entry, &replay->threads)
		thread_end_stint(replay, entry->ptr);
}

void threads_done(struct replay *replay)
{
	intmap_for_each(entry, &replay->threads)
		thread_free(entry->ptr);
	intmap_done(&replay->threads);
}
