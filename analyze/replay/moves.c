// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/moves.h"

#include <stdlib.h>

rarely_called struct cpu *core_add_cpu(struct core *core, uint32_t id)
{
	struct cpu *cpu = calloc(1, CPU_BYTES);

	if (!cpu || array_reserve(&core->cpus, &core->cpu_capacity, id + 1)) {
		free(cpu);
		results_fail(&core->results, -ENOMEM);
		return NULL;
	}
	cpu->id = (uint16_t)id;
	cpu->since_ns = max_u64(core->clock.started_ns, core->clock.dark_until_ns);
	core->cpu_count++;
	return core->cpus[id] = cpu;
}

void moves_credit_cpus(struct core *core)
{
	core_for_each_cpu(cpu, core)
		cpu_credit(core, cpu);
}

void core_free_cpus(struct core *core)
{
	for (size_t id = 0; id < core->cpu_capacity; id++)
		free(core->cpus[id]);
	free(core->cpus);
}

rarely_called void move_lose_track(struct core *core, struct thread *thread)
{
	thread_move(core, thread, thread->state, THREAD_UNKNOWN, thread->cpu);
	thread->flags &= ~(THREAD_FROZEN | THREAD_WAKING);
}

rarely_called void move_lose_run(struct core *core, struct cpu *cpu, bool certain)
{
	struct thread *thread = cpu->current;

	move_end_run(core, cpu, certain);
	if (thread && !certain)
		measures_call(revise, core, thread, THREAD_UNKNOWN, thread->since_ns, false);
	if (thread)
		move_lose_track(core, thread);
}

rarely_called void move_forget(struct core *core, struct thread *thread)
{
	if (thread->state == THREAD_RUNNING) {
		move_lose_run(core, core->cpus[thread->cpu], false);
	} else if (thread->state != THREAD_UNKNOWN) {
		measures_call(revise, core, thread, THREAD_UNKNOWN, thread->since_ns, false);
		move_lose_track(core, thread);
	}
}

/* How long @thread had surely waited by @seen_ns. An untraced CPU may have taken it at any time. */
static uint64_t waited_ns(const struct core *core, const struct thread *thread, uint64_t seen_ns)
{
	bool sure = !core->lacks_cpus && !(thread->flags & THREAD_DOUBTFUL);

	return sure ? sub_or_zero(seen_ns, thread->since_ns) : 0;
}

rarely_called void move_censor(struct core *core, struct thread *thread, uint64_t seen_ns)
{
	uint64_t ns = waited_ns(core, thread, seen_ns);

	assert(thread->state == THREAD_WAITING);
	measures_call(revise, core, thread, THREAD_UNKNOWN, thread->since_ns + ns, false);
	move_lose_track(core, thread);
	if (thread->flags & THREAD_DOUBTFUL)
		return;
	thread->flags |= THREAD_CENSORED;
	if (core->clock.counting)
		measures_call(censor, core, thread, ns, false);
}

rarely_called void move_freeze(struct core *core, struct thread *thread)
{
	move_to(core, thread, thread->state, THREAD_STOPPED, thread->cpu);
	thread->flags |= THREAD_FROZEN;
}

void moves_count_open(struct core *core)
{
	for (size_t i = 0; i < core->known_count; i++) {
		struct thread *thread = core->known[i];

		if (thread->state == THREAD_WAITING && !(thread->flags & THREAD_DOUBTFUL))
			measures_call(censor, core, thread,
				      waited_ns(core, thread, core->clock.now_ns), true);
	}
}

static void lose_cpu(struct core *core, struct cpu *cpu, uint64_t end_ns)
{
	if (cpu->known)
		cpu->lost_ns = core->clock.now_ns;
	move_lose_run(core, cpu, true);
	cpu->since_ns = max_u64(cpu->since_ns, end_ns);
}

void moves_lose(struct core *core, int32_t id, uint64_t end_ns)
{
	for (size_t i = 0; i < core->known_count; i++) {
		struct thread *thread = core->known[i];

		if (thread->state == THREAD_WAITING)
			move_censor(core, thread, core->clock.now_ns);
		else if (thread_is_off_queue(thread))
			move_lose_track(core, thread);
	}
	if (id < 0) {
		core_for_each_cpu(cpu, core)
			lose_cpu(core, cpu, end_ns);
	} else if (core_obtain_cpu(core, (uint32_t)id)) {
		lose_cpu(core, core->cpus[id], end_ns);
	}
	threads_prune_known(core);
}
