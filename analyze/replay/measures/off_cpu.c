// SPDX-License-Identifier: Apache-2.0
/* A row for each stretch in which a thread was blocked or stopped. */
#include <stdlib.h>

#include "analyze/replay/measures.h"

#define OFF_CPU_BATCH 256

struct off_cpu {
	size_t row_count;
	struct off_cpu_row rows[OFF_CPU_BATCH];
};

/*
 * A row is complete only when its thread next leaves a queue, since the function may be told as
 * late as that. The few threads that have one keep it apart, to stay small.
 */
struct stretch {
	bool open;    /* the thread is in it */
	bool pending; /* it has ended, and is yet to be sent */
	uint64_t since_ns;
	struct off_cpu_row row;
};

static inline bool has_rows(enum thread_state state)
{
	return state == THREAD_BLOCKED || state == THREAD_STOPPED;
}

static inline struct stretch **stretch_of(const struct thread *thread)
{
	return measure_thread(off_cpu, thread);
}

static void off_cpu_send_rows(struct core *core)
{
	struct off_cpu *off_cpu = measure_state(off_cpu, core);
	size_t size = off_cpu->row_count * sizeof(*off_cpu->rows);
	struct result *result = size ? results_new(&core->results, RESULT_OFF_CPU, size) : NULL;

	if (result) {
		result->off_cpu.count = off_cpu->row_count;
		result->off_cpu.rows = memcpy(result + 1, off_cpu->rows, size);
		results_send(&core->results, result);
	}
	off_cpu->row_count = 0;
}

static void queue_row(struct core *core, struct stretch *stretch)
{
	struct off_cpu *off_cpu = measure_state(off_cpu, core);

	if (!stretch || !stretch->pending)
		return;
	stretch->pending = false;
	off_cpu->rows[off_cpu->row_count++] = stretch->row;
	if (off_cpu->row_count == OFF_CPU_BATCH)
		off_cpu_send_rows(core);
}

static void begin_stretch(struct core *core, struct thread *thread, enum thread_state state,
			  uint64_t since_ns)
{
	struct stretch **stretch = stretch_of(thread);

	if (!*stretch)
		*stretch = calloc(1, sizeof(**stretch));
	if (results_check(&core->results, *stretch ? 0 : -ENOMEM))
		**stretch = (struct stretch){ .open = true,
					      .since_ns = since_ns,
					      .row = { .state = state, .cut = true } };
}

/* Fills the row as of now, if it is to be kept. */
static void measure_stretch(struct core *core, struct thread *thread, struct stretch *stretch)
{
	uint64_t ns = core->clock.now_ns - stretch->since_ns;

	if (!core->clock.counting || !ns || ns < core->min_wait_ns)
		return;
	stretch->pending = true;
	stretch->row.start_ns = clock_label(&core->clock, stretch->since_ns);
	stretch->row.duration_ns = ns;
	stretch->row.stint = core_stint(core, thread)->id;
	stretch->row.window = core_window_number(core, core->window);
}

static out_of_line void follow_stretch(struct core *core, struct thread *thread)
{
	struct stretch *stretch = *stretch_of(thread);

	if (stretch && stretch->open) {
		if (stretch->row.state == thread->state)
			return;
		stretch->open = false;
		stretch->row.cut &= thread->state == THREAD_UNKNOWN;
		measure_stretch(core, thread, stretch);
	}
	if (thread->state != THREAD_WAITING)
		queue_row(core, stretch);
	if (has_rows(thread->state))
		begin_stretch(core, thread, thread->state, core->clock.now_ns);
}

static inline void off_cpu_enter(struct core *core, struct thread *thread, enum thread_state state)
{
	const struct stretch *stretch = *stretch_of(thread);

	if (unlikely(has_rows(state) || (stretch && (stretch->open || stretch->pending))))
		follow_stretch(core, thread);
}

static inline void off_cpu_wake(struct core *core, struct thread *thread, enum thread_state state)
{
	struct stretch *stretch = *stretch_of(thread);

	(void)core;
	if (likely(!has_rows(state) || !stretch))
		return;
	stretch->row.cut = false;
	stretch->row.waker_tid = waker_tid(&thread->waker);
	stretch->row.waker_cgroup = thread->waker.cgroup;
	stretch->row.waker_name = thread->waker.name;
}

static void off_cpu_revise(struct core *core, struct thread *thread, enum thread_state state,
			   uint64_t since_ns, bool fresh)
{
	struct stretch *stretch = *stretch_of(thread);

	(void)fresh;
	queue_row(core, stretch);
	if (stretch)
		stretch->open = false;
	if (has_rows(state))
		begin_stretch(core, thread, state, since_ns);
}

static inline void off_cpu_take(struct core *core, const struct event *event)
{
	struct thread *thread =
		event->type == EVENT_BLOCKED ? intmap_get(&core->threads, event->tid) : NULL;
	struct stretch *stretch = thread ? *stretch_of(thread) : NULL;

	if (!stretch || stretch->row.state != THREAD_BLOCKED)
		return;
	stretch->row.function = event->name ?: stretch->row.function;
	stretch->row.io = event->state ?: stretch->row.io;
}

static void off_cpu_settle(struct core *core, bool stops)
{
	for (size_t i = 0; i < core->known_count; i++) {
		struct thread *thread = core->known[i];
		struct stretch *stretch = *stretch_of(thread);

		if (stops && stretch && stretch->open)
			measure_stretch(core, thread, stretch);
		queue_row(core, stretch);
	}
}

static void off_cpu_free_thread(struct thread *thread)
{
	free(*stretch_of(thread));
}

const struct measure_ops off_cpu_measure = {
	.size = sizeof(struct off_cpu),
	.thread_size = sizeof(struct stretch *),
	.enter = off_cpu_enter,
	.revise = off_cpu_revise,
	.wake = off_cpu_wake,
	.take = off_cpu_take,
	.settle = off_cpu_settle,
	.flush = off_cpu_send_rows,
	.free_thread = off_cpu_free_thread,
};
