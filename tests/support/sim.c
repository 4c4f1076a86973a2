// SPDX-License-Identifier: Apache-2.0
#include "tests/support/sim.h"

#include <stdlib.h>
#include <utlist.h>

#include "tests/support/suite.h"

#define FIRST_TID 100

struct sim_thread {
	struct sim_thread *prev, *next;
	uint32_t tid;
	uint32_t cgroup;
	uint32_t cpu;
	bool runnable;
	bool unborn;
	uint64_t queued_ns;
};

struct sim_cpu {
	struct sim_thread *current;
	struct sim_thread *queue;
	uint64_t told_ns;
};

struct sim_state {
	struct sim_thread *threads;
	struct sim_cpu *cpus;
	uint32_t runnable;
};

static uint32_t pick(struct sim *sim, uint64_t count)
{
	return (uint32_t)(test_random(&sim->seed) % count);
}

static void tick(struct sim *sim)
{
	sim->now_ns += 1 + pick(sim, sim->step_ns);
}

static void emit(struct sim *sim, struct event event)
{
	event.time_ns = sim->now_ns;
	sim->event(sim, &event);
}

/* Call before anything on the CPU changes. */
static struct sim_cpu *settle(struct sim *sim, uint32_t id)
{
	struct sim_cpu *cpu = &sim->state->cpus[id];

	for (struct sim_thread *thread = cpu->queue; thread && sim->behind; thread = thread->next)
		sim->behind(sim, thread->tid, cpu->current ? cpu->current->cgroup : 0,
			    sim->now_ns - cpu->told_ns);
	cpu->told_ns = sim->now_ns;
	return cpu;
}

static void enqueue(struct sim *sim, struct sim_thread *thread, uint32_t id)
{
	struct sim_cpu *cpu = settle(sim, id);

	thread->cpu = id;
	DL_APPEND(cpu->queue, thread);
}

static void switch_cpu(struct sim *sim, uint32_t id, enum switch_state state)
{
	struct sim_thread *prev, *next;
	struct sim_cpu *cpu;

	tick(sim);
	cpu = settle(sim, id);
	prev = cpu->current;
	next = cpu->queue;
	if (!next && (!prev || state == SWITCH_RUNNABLE))
		return;
	emit(sim, (struct event){ .type = EVENT_SWITCH,
				  .cpu = (uint16_t)id,
				  .state = prev ? state : SWITCH_RUNNABLE,
				  .tid = prev ? prev->tid : 0,
				  .name = prev ? prev->cgroup : 0,
				  .next_tid = next ? next->tid : 0,
				  .next_name = next ? next->cgroup : 0 });
	cpu->current = next;
	if (next) {
		DL_DELETE(cpu->queue, next);
		if (sim->wait)
			sim->wait(sim, &(struct sim_wait){ next->queued_ns, sim->now_ns, next->tid,
							   next->cgroup });
	}
	if (prev && state == SWITCH_RUNNABLE) {
		prev->queued_ns = sim->now_ns;
		enqueue(sim, prev, id);
	} else if (prev) {
		prev->runnable = false;
		prev->unborn = state == SWITCH_DEAD;
		sim->state->runnable--;
	}
}

/* A dead thread's tid goes to a child of whoever runs on the waking CPU. */
static void wake(struct sim *sim, struct sim_thread *thread)
{
	uint32_t from = pick(sim, sim->cpus),
		 to = pick(sim, 8) ? thread->cpu : pick(sim, sim->cpus);
	const struct sim_thread *waker = sim->state->cpus[from].current;
	struct event event = { .cpu = (uint16_t)from, .tid = thread->tid };

	if (thread->runnable || (thread->unborn && !waker))
		return;
	if (thread->unborn) {
		event.name = thread->cgroup = waker->cgroup;
		event.type = EVENT_FORK;
		event.other_tid = waker->tid;
		tick(sim);
		emit(sim, event);
	}
	event.name = thread->cgroup;
	event.type = EVENT_WAKEUP;
	event.state = thread->unborn ? WAKEUP_NEW : WAKEUP_PLAIN;
	event.target_cpu = to;
	tick(sim);
	emit(sim, event);
	thread->unborn = false;
	thread->runnable = true;
	thread->queued_ns = sim->now_ns;
	sim->state->runnable++;
	enqueue(sim, thread, to);
	if (!sim->state->cpus[to].current)
		switch_cpu(sim, to, SWITCH_RUNNABLE);
}

static void migrate(struct sim *sim, uint32_t from, uint32_t to)
{
	struct sim_thread *thread = sim->state->cpus[from].queue;
	struct sim_cpu *cpu;

	if (!thread || from == to)
		return;
	tick(sim);
	emit(sim, (struct event){ .type = EVENT_MIGRATE,
				  .cpu = (uint16_t)to,
				  .tid = thread->tid,
				  .name = thread->cgroup,
				  .target_cpu = to });
	cpu = settle(sim, from);
	DL_DELETE(cpu->queue, thread);
	enqueue(sim, thread, to);
}

static void step(struct sim *sim)
{
	uint32_t cpu = pick(sim, sim->cpus), dice = pick(sim, 100);
	const struct sim_thread *current = sim->state->cpus[cpu].current;

	if (dice < 4) {
		migrate(sim, cpu, pick(sim, sim->cpus));
	} else if (dice < 25) {
		switch_cpu(sim, cpu, SWITCH_RUNNABLE);
	} else if (sim->state->runnable * 100ULL <= (uint64_t)sim->threads * sim->busy_percent) {
		wake(sim, &sim->state->threads[pick(sim, sim->threads)]);
	} else if (dice < 25 + sim->exit_percent && current && current->tid % 2) {
		tick(sim);
		emit(sim, (struct event){ .type = EVENT_EXIT,
					  .cpu = (uint16_t)cpu,
					  .tid = current->tid,
					  .name = current->cgroup });
		switch_cpu(sim, cpu, SWITCH_DEAD);
	} else {
		switch_cpu(sim, cpu, SWITCH_ASLEEP);
	}
}

void sim_start(struct sim *sim)
{
	struct sim_state *state = sim->state = calloc(1, sizeof(*state));

	if (!state)
		abort();
	state->threads = calloc(sim->threads, sizeof(*state->threads));
	state->cpus = calloc(sim->cpus, sizeof(*state->cpus));
	if (!state->threads || !state->cpus)
		abort();
	sim->now_ns = sim->start_ns;
	for (uint32_t i = 0; i < sim->threads; i++) {
		struct sim_thread *thread = &state->threads[i];

		*thread = (struct sim_thread){ .tid = FIRST_TID + i,
					       .cgroup = 1 + i % sim->cgroups,
					       .cpu = pick(sim, sim->cpus) };
		emit(sim, (struct event){ .type = EVENT_MEMBER,
					  .tid = thread->tid,
					  .cgroup = thread->cgroup });
	}
}

void sim_run(struct sim *sim, uint64_t end_ns)
{
	while (sim->now_ns < end_ns)
		step(sim);
}

uint32_t sim_thread(const struct sim *sim, uint32_t index, uint32_t *out_cgroup)
{
	const struct sim_thread *thread = &sim->state->threads[index];

	*out_cgroup = thread->cgroup;
	return thread->unborn ? 0 : thread->tid;
}

void sim_done(struct sim *sim)
{
	free(sim->state->threads);
	free(sim->state->cpus);
	free(sim->state);
}
