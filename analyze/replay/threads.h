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
void threads_finish(struct core *core);
void threads_done(struct core *core);

void thread_rename(struct core *core, struct thread *thread, uint32_t name);
void thread_set_group(struct core *core, struct thread *thread, enum tree_role role,
		      struct group *group);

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
