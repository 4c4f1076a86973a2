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
	struct thread *thread = tid ? intmap_get(&core->threads, tid) : NULL;

	if (unlikely(!thread) && tid)
		thread = threads_add(core, tid);
	if (thread)
		thread_note_name(core, thread, name);
	return thread;
}

/* The one place where a state changes. */
static inline void thread_move(struct core *core, struct thread *thread, enum thread_state state,
			       uint16_t cpu)
{
	measures_call(core, leave, thread, state);
	if (unlikely(!thread->known_slot) && state != THREAD_UNKNOWN)
		threads_add_known(core, thread);
	thread->state = state;
	thread->cpu = cpu;
	measures_call(core, enter, thread);
}

#endif
