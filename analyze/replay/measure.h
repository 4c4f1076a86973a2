/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A measure watches the core and sends results. It owns its state: a struct that begins with a
 * struct measure, and a part of each thread, CPU and cgroup, all of which start zeroed. To add one,
 * write a file in measures/ and name it in measures.h.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURE_H
#define PERFREEL_ANALYZE_REPLAY_MEASURE_H

#include "analyze/replay/core.h"

struct measure {
	const struct measure_ops *ops;
	struct core *core;
	size_t thread_at, cpu_at, group_at; /* where its parts lie */
};

/* Any hook may be NULL. Those marked "counts" are called only in time that counts. */
struct measure_ops {
	size_t size, thread_size, cpu_size, group_size;

	/*
	 * A thread's state, queue or cgroup is about to change, and then has. @state is the
	 * thread's, and is passed because the compiler often knows it.
	 */
	void (*leave)(struct measure *m, struct thread *thread, enum thread_state state,
		      enum thread_state next);
	void (*enter)(struct measure *m, struct thread *thread, enum thread_state state);
	/*
	 * From @since_ns until now @thread was really in @state, and it is about to leave the one
	 * that it was thought to be in. If @fresh, it was not known to exist.
	 */
	void (*revise)(struct measure *m, struct thread *thread, enum thread_state state,
		       uint64_t since_ns, bool fresh);
	/* Counts. @thread is about to be queued by its waker, having left as @state if that is
	 * known. */
	void (*wake)(struct measure *m, struct thread *thread, enum thread_state state);
	/* @thread has run for @ns more, in the input's own window. */
	void (*ran)(struct measure *m, struct thread *thread, uint64_t ns);
	/* What @cpu has run until now is about to move to another cgroup. */
	void (*end_turn)(struct measure *m, struct cpu *cpu);
	/* What it ran stops. If not @certain, it did at some time since it was last seen. */
	void (*end_run)(struct measure *m, struct cpu *cpu, bool certain);
	void (*switch_out)(struct measure *m, struct thread *thread);
	/* Counts. @thread has entered @cpu, after a wait of @wait_ns or NOT_SEEN. */
	void (*switch_in)(struct measure *m, struct thread *thread, struct cpu *cpu,
			  uint64_t wait_ns);
	/* Counts. The wakeup before that switch-in was stamped after it: the wait was 0. */
	void (*wake_late)(struct measure *m, struct thread *thread, enum wait_kind kind);
	void (*migrate)(struct measure *m, struct thread *thread);
	/* Counts. A wait lasted at least @ns. Its end went unseen, or is still to come if @open. */
	void (*censor)(struct measure *m, struct thread *thread, uint64_t ns, bool open);
	/* An event that the core has no use for, such as a reading of cpu.stat. */
	void (*take)(struct measure *m, const struct event *event);

	/* The input opens or closes a window of its own. */
	void (*cross_recorded)(struct measure *m, bool opens);
	/* Counts. The window of latency ends, and then each of its busy cgroups is sent. */
	void (*end_window)(struct measure *m);
	void (*send_group)(struct measure *m, struct group *group);
	/* Counting starts just where an earlier replay's stopped. */
	void (*resume)(struct measure *m);
	/* All that is in doubt must be decided now. If @stops, so does counting. */
	void (*settle)(struct measure *m, bool stops);
	/* Time to add to a stint, or send what is not by window: for one cgroup, or for the rest.
	 */
	void (*flush_thread)(struct measure *m, struct thread *thread, bool last);
	void (*flush_group)(struct measure *m, struct group *group);
	void (*flush)(struct measure *m);

	void (*free_thread)(struct measure *m, struct thread *thread);
	void (*free_group)(struct measure *m, struct group *group);
	void (*done)(struct measure *m); /* before the CPUs are freed, and after the above */
};

static inline void *measure_thread(const struct measure *m, const struct thread *thread)
{
	return (char *)thread + m->thread_at;
}

static inline void *measure_cpu(const struct measure *m, const struct cpu *cpu)
{
	return (char *)cpu + m->cpu_at;
}

static inline void *measure_group(const struct measure *m, const struct group *group)
{
	return (char *)group + m->group_at;
}

/* The measure of the same replay that has @ops. */
static inline struct measure *measure_find(const struct measure *m, const struct measure_ops *ops)
{
	struct measure *const *other = m->core->measures;

	while ((*other)->ops != ops)
		other++;
	return *other;
}

#endif
