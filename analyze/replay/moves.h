/* SPDX-License-Identifier: Apache-2.0 */
/* The moves of the state machine, each of which tells the measures, and the table of CPUs. */
#ifndef PERFREEL_ANALYZE_REPLAY_MOVES_H
#define PERFREEL_ANALYZE_REPLAY_MOVES_H

#include <assert.h>

#include "analyze/replay/threads.h"

struct cpu *core_add_cpu(struct core *core, uint32_t id);
/* Accounts the run time so far, on every CPU. */
void moves_credit_cpus(struct core *core);
void core_free_cpus(struct core *core);

/* NULL for CPU_UNKNOWN, and on failure. */
static inline struct cpu *core_obtain_cpu(struct core *core, uint32_t id)
{
	if (likely(id < core->cpu_capacity && core->cpus[id]))
		return core->cpus[id];
	return id == CPU_UNKNOWN ? NULL : core_add_cpu(core, id);
}

/* @id if there is such a CPU, or else CPU_UNKNOWN. */
static inline uint16_t core_queue(struct core *core, uint32_t id)
{
	return core_obtain_cpu(core, id) ? (uint16_t)id : CPU_UNKNOWN;
}

static inline void cpu_credit(struct core *core, struct cpu *cpu)
{
	uint64_t ns = core->clock.now_ns - cpu->credited_ns;

	cpu->credited_ns = core->clock.now_ns;
	if (cpu->current && ns)
		measures_call(ran, core, cpu->current, ns);
}

/* In these three, @from is the thread's state. */

static inline void move_to(struct core *core, struct thread *thread, enum thread_state from,
			   enum thread_state to, uint16_t cpu)
{
	thread_move(core, thread, from, to, cpu);
	thread->flags &= THREAD_LASTING_FLAGS;
	thread->since_ns = core->clock.now_ns;
}

static inline void move_start_wait(struct core *core, struct thread *thread, enum thread_state from,
				   enum wait_kind kind, uint16_t cpu)
{
	assert(from != THREAD_WAITING);
	thread->kind = kind;
	move_to(core, thread, from, THREAD_WAITING, cpu);
}

/* @thread is NULL for the idle task. */
static inline void move_start_run(struct core *core, struct cpu *cpu, struct thread *thread,
				  enum thread_state from)
{
	assert(!cpu->known);
	if (thread)
		move_to(core, thread, from, THREAD_RUNNING, cpu->id);
	else
		core->idle_cpus++;
	cpu->known = true;
	cpu->current = thread;
	cpu->since_ns = cpu->credited_ns = core->clock.now_ns;
}

/*
 * Leaves @cpu unknown, and the state of its thread for the caller to change. If not @certain, the
 * run ended at some time since it began.
 */
static inline void move_end_run(struct core *core, struct cpu *cpu, bool certain)
{
	if (certain)
		cpu_credit(core, cpu);
	measures_call(end_run, core, cpu, certain);
	if (!cpu->current && cpu->known) {
		cpu->idle_ns += certain ? core->clock.now_ns - cpu->since_ns : 0;
		core->idle_cpus--;
	}
	cpu->known = false;
	cpu->current = NULL;
	cpu->since_ns = max_u64(cpu->since_ns, core->clock.now_ns);
}

/* The same, and its thread becomes unknown. */
void move_lose_run(struct core *core, struct cpu *cpu, bool certain);
/* @thread, which is no CPU's, is unknown from now on. */
void move_lose_track(struct core *core, struct thread *thread);
/* Whatever @thread was thought to be doing, it is not, and has not been for nobody knows how long.
 */
void move_forget(struct core *core, struct thread *thread);
/* Gives up on a wait that is known to have lasted until @seen_ns. */
void move_censor(struct core *core, struct thread *thread, uint64_t seen_ns);
/* Stops @thread until its cgroup thaws, when it will be as it has left_as. */
void move_freeze(struct core *core, struct thread *thread);

/* Counts the waits under way as open. */
void moves_count_open(struct core *core);
/* Events of CPU @id, or of all if it is negative, may be missing from now until @end_ns. */
void moves_lose(struct core *core, int32_t id, uint64_t end_ns);

#endif
