/* SPDX-License-Identifier: Apache-2.0 */
/* The table of threads, their states and their stints. */
#ifndef PERFREEL_ANALYZE_REPLAY_THREADS_H
#define PERFREEL_ANALYZE_REPLAY_THREADS_H

#include "analyze/replay/measures.h"

/* Its state is unknown. Gives NULL on failure. */
struct thread *threads_add(struct core *core, uint32_t tid);
/* @thread must not be a CPU's. */
void threads_remove(struct core *core, struct thread *thread);
void threads_renumber(struct core *core, struct thread *thread, uint32_t tid);
void threads_add_known(struct core *core, struct thread *thread);
/* Shortens the list of the known threads to those that are. */
void threads_prune_known(struct core *core);
/* Sends what every stint has gained. */
void threads_flush(struct core *core, bool last);
void threads_done(struct core *core);

void thread_rename(struct core *core, struct thread *thread, uint32_t name);
void thread_set_group(struct core *core, struct thread *thread, enum tree_role role,
		      struct group *group);

static inline void thread_note_name(struct core *core, struct thread *thread, uint32_t name)
{
	if (unlikely(name != thread->stint.name) && name != NAME_UNKNOWN)
		thread_rename(core, thread, name);
}

/* NULL for the idle task, and on failure. */
static inline struct thread *threads_obtain(struct core *core, uint32_t tid, uint32_t name)
{
	struct thread *thread = core->recent[tid % RECENT_THREADS].thread;

	if (!tid)
		return NULL;
	if (core->recent[tid % RECENT_THREADS].tid != tid) {
		thread = intmap_get(&core->threads, tid) ?: threads_add(core, tid);
		if (unlikely(!thread))
			return NULL;
		core->recent[tid % RECENT_THREADS].tid = tid;
		core->recent[tid % RECENT_THREADS].thread = thread;
	}
	thread_note_name(core, thread, name);
	return thread;
}

/* The one place where a state changes. @from is the thread's. */
static inline void thread_move(struct core *core, struct thread *thread, enum thread_state from,
			       enum thread_state to, uint16_t cpu)
{
	measures_call(leave, core, thread, from, to);
	if (unlikely(from == THREAD_UNKNOWN && to != THREAD_UNKNOWN && !thread->known_slot))
		threads_add_known(core, thread);
	thread->state = to;
	thread->cpu = cpu;
	measures_call(enter, core, thread, to);
}

#endif
