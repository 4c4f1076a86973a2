/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A measure watches the core and sends results. It owns its state: a part of the core, and of each
 * thread, CPU and cgroup, all of which start zeroed. To add one, write a file in measures/ and name
 * it in measures.h.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURE_H
#define PERFREEL_ANALYZE_REPLAY_MEASURE_H

#include "analyze/replay/core.h"

/* Any hook may be NULL. Those marked "counts" are called only in time that counts. */
struct measure_ops {
	size_t size, thread_size, cpu_size, group_size;

	/*
	 * A thread's state, queue or cgroup is about to change, and then has. @state is the
	 * thread's, and is passed because the compiler often knows it.
	 */
	void (*leave)(struct core *core, struct thread *thread, enum thread_state state,
		      enum thread_state next);
	void (*enter)(struct core *core, struct thread *thread, enum thread_state state);
	/*
	 * From @since_ns until now @thread was really in @state, and it is about to leave the one
	 * that it was thought to be in. If @fresh, it was not known to exist.
	 */
	void (*revise)(struct core *core, struct thread *thread, enum thread_state state,
		       uint64_t since_ns, bool fresh);
	/* Counts. @thread is about to be queued by its waker, having left as @state if that is
	 * known. */
	void (*wake)(struct core *core, struct thread *thread, enum thread_state state);
	/* @thread has run for @ns more, in the input's own window. */
	void (*ran)(struct core *core, struct thread *thread, uint64_t ns);
	/* What @cpu has run until now is about to move to another cgroup. */
	void (*end_turn)(struct core *core, struct cpu *cpu);
	/* What it ran stops. If not @certain, it did at some time since it was last seen. */
	void (*end_run)(struct core *core, struct cpu *cpu, bool certain);
	void (*switch_out)(struct core *core, struct thread *thread);
	/* Counts. @thread has entered @cpu, after a wait of @wait_ns or NOT_SEEN. */
	void (*switch_in)(struct core *core, struct thread *thread, struct cpu *cpu,
			  uint64_t wait_ns);
	/* Counts. The wakeup before that switch-in was stamped after it: the wait was 0. */
	void (*wake_late)(struct core *core, struct thread *thread, enum wait_kind kind);
	void (*migrate)(struct core *core, struct thread *thread);
	/* Counts. A wait lasted at least @ns. Its end went unseen, or is still to come if @open. */
	void (*censor)(struct core *core, struct thread *thread, uint64_t ns, bool open);
	/* An event that the core has no use for, such as a reading of cpu.stat. */
	void (*take)(struct core *core, const struct event *event);

	/* The input opens or closes a window of its own. */
	void (*cross_recorded)(struct core *core, bool opens);
	/* Counts. The window of latency ends, and then each of its busy cgroups is sent. */
	void (*end_window)(struct core *core);
	void (*send_group)(struct core *core, struct group *group);
	/* Counting starts just where an earlier replay's stopped. */
	void (*resume)(struct core *core);
	/* All that is in doubt must be decided now. If @stops, so does counting. */
	void (*settle)(struct core *core, bool stops);
	/* Time to add to a stint, or send what is not by window: for one cgroup, or for the rest.
	 */
	void (*flush_thread)(struct core *core, struct thread *thread, bool last);
	void (*flush_group)(struct core *core, struct group *group);
	void (*flush)(struct core *core);

	void (*free_thread)(struct thread *thread);
	void (*free_group)(struct group *group);
	void (*done)(struct core *core); /* before the CPUs are freed, and after the above */
};

#endif
