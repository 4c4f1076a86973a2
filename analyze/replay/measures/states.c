// SPDX-License-Identifier: Apache-2.0
/*
 * The time of every thread in each state, and so run time too, for each stint and for each cgroup
 * and window. A cgroup keeps how many threads are in each state, so that ending a window takes no
 * step for a thread. Times are on the clock's traced_ns, unless they are the core's.
 */
#include <stdlib.h>

#include "analyze/replay/measures.h"

/* What a row costs, in the steps of results_spend(). */
#define STATE_ROW_STEPS 16
#define MAX_CORRECTIONS (1 << 16)

/* Time that a window which has been sent gave to the wrong state. */
struct correction {
	uint32_t window;
	uint8_t from; /* or THREAD_STATES */
	uint8_t to;
	struct group *group;
	uint64_t ns;
};

struct states {
	uint64_t window_ns; /* when the window began */
	struct correction *corrections;
	size_t correction_count, correction_capacity;
	struct state_row *rows; /* of the window that is being sent */
	size_t row_count, row_capacity;
};

struct thread_times {
	uint64_t entered_ns;  /* its state and its stint have lasted since then */
	uint64_t credited_ns; /* its stint has the time up to here */
};

/* The time in a state so far is ns, plus the present for each thread that is in it. */
struct group_times {
	uint64_t ns[THREAD_STATES];
	uint32_t threads[THREAD_STATES];
};

static inline struct states *states_of(struct core *core)
{
	return measure_state(states, core);
}

static inline void states_enter(struct core *core, struct thread *thread, enum thread_state state)
{
	struct group_times *times = measure_group(states, thread_group(thread));
	struct thread_times *own = measure_thread(states, thread);
	uint64_t now_ns = core->clock.traced_ns;

	own->entered_ns = own->credited_ns = now_ns;
	times->ns[state] -= now_ns;
	times->threads[state]++;
}

static inline void states_leave(struct core *core, struct thread *thread, enum thread_state state,
				enum thread_state next)
{
	struct group_times *times = measure_group(states, thread_group(thread));
	struct thread_times *own = measure_thread(states, thread);
	uint64_t now_ns = core->clock.traced_ns;

	(void)next;
	thread->stint.figures.state_ns[state] += now_ns - own->credited_ns;
	own->credited_ns = now_ns;
	times->ns[state] += now_ns;
	times->threads[state]--;
}

static void states_flush_thread(struct core *core, struct thread *thread, bool last)
{
	struct stint_figures *figures = &thread->stint.figures;
	struct thread_times *own = measure_thread(states, thread);
	uint64_t now_ns = core->clock.traced_ns, any_ns = 0;

	figures->state_ns[thread->state] += now_ns - own->credited_ns;
	figures->run_ns = figures->state_ns[THREAD_RUNNING];
	own->credited_ns = now_ns;
	own->entered_ns = last ? now_ns : own->entered_ns;
	for (int state = 0; state < THREAD_STATES; state++)
		any_ns |= figures->state_ns[state];
	if (any_ns)
		core_stint(core, thread);
}

static struct state_row *add_state_row(struct core *core, struct group *group)
{
	struct states *states = states_of(core);

	if (!results_check(&core->results, array_reserve(&states->rows, &states->row_capacity,
							 states->row_count + 1)))
		return NULL;
	groups_announce(&core->groups, group);
	results_spend(&core->results, STATE_ROW_STEPS);
	states->rows[states->row_count] = (struct state_row){ .cgroup = group->id };
	return &states->rows[states->row_count++];
}

static void send_state_rows(struct core *core)
{
	struct states *states = states_of(core);
	struct results *results = &core->results;
	size_t size = states->row_count * sizeof(*states->rows);
	struct result *result = results_new(results, RESULT_STATES, size);

	if (result) {
		result->states.count = states->row_count;
		result->states.rows = memcpy(result + 1, states->rows, size);
		results_send(results, result);
	}
	for (const struct state_row *row = states->rows; states->row_count;
	     states->row_count--, row++) {
		result = row->ns[THREAD_RUNNING] ? results_new(results, RESULT_FIGURES, 0) : NULL;
		if (!result)
			continue;
		result->figures.cgroup = row->cgroup;
		result->figures.totals.run_ns = row->ns[THREAD_RUNNING];
		results_send(results, result);
	}
}

static int compare_corrections(const void *left, const void *right)
{
	const struct correction *a = left, *b = right;

	if (a->window != b->window)
		return a->window < b->window ? -1 : 1;
	return (a->group->id > b->group->id) - (a->group->id < b->group->id);
}

static void send_corrections(struct core *core)
{
	struct states *states = states_of(core);
	struct correction *first = states->corrections, *end;
	struct state_row *row = NULL;

	if (!states->correction_count)
		return;
	end = first + states->correction_count;
	qsort(first, states->correction_count, sizeof(*first), compare_corrections);
	for (const struct correction *each = first; each < end; each++) {
		if (!row || row->cgroup != each->group->id)
			row = add_state_row(core, each->group);
		if (!row)
			break;
		row->ns[each->to] += each->ns;
		if (each->from != THREAD_STATES)
			row->ns[each->from] -= each->ns;
		group_put(&core->groups, each->group);
		if (each + 1 == end || each[1].window != each->window) {
			send_state_rows(core);
			core_amend_window(core, each->window);
			row = NULL;
		}
	}
	states->correction_count = 0;
}

/* Notes @correction for each past window's share of the core's time from @since_ns on. */
static void correct_past(struct core *core, struct correction correction, uint64_t since_ns)
{
	struct states *states = states_of(core);

	for (size_t i = core->past_count; i-- && core->past[i].span.to_ns > since_ns;) {
		const struct past_window *past = &core->past[i];

		if (states->correction_count == MAX_CORRECTIONS)
			send_corrections(core);
		if (!results_check(&core->results,
				   array_reserve(&states->corrections, &states->correction_capacity,
						 states->correction_count + 1)))
			return;
		correction.window = past->number;
		correction.ns = past->span.to_ns - max_u64(past->span.from_ns, since_ns);
		group_get(correction.group);
		states->corrections[states->correction_count++] = correction;
		results_spend(&core->results, STATE_ROW_STEPS);
	}
}

static rarely_called void states_revise(struct core *core, struct thread *thread,
					enum thread_state state, uint64_t since_ns, bool fresh)
{
	const struct replay_clock *clock = &core->clock;
	struct group_times *times = measure_group(states, thread_group(thread));
	const struct thread_times *own = measure_thread(states, thread);
	uint64_t ns = sub_or_zero(clock->now_ns, max_u64(since_ns, clock->traced_since_ns));
	struct correction correction = { .from = fresh ? THREAD_STATES : thread->state,
					 .to = state,
					 .group = thread_group(thread) };
	uint64_t recent_ns;

	ns = min_u64(ns, HINDSIGHT_NS);
	if (!fresh)
		ns = min_u64(ns, clock->traced_ns - own->entered_ns);
	if (!ns || correction.from == state)
		return;
	recent_ns = min_u64(ns, clock->now_ns - core->sent_ns);
	thread->stint.figures.state_ns[state] += ns;
	times->ns[state] += recent_ns;
	if (!fresh) {
		thread->stint.figures.state_ns[thread->state] -= ns;
		times->ns[thread->state] -= recent_ns;
	}
	correct_past(core, correction, clock->now_ns - ns);
}

/* Gives whether @times had any, and starts them afresh. */
static bool take_times(struct group_times *times, uint64_t now_ns, uint64_t *out_ns)
{
	uint64_t any_ns = 0;

	for (int state = 0; state < THREAD_STATES; state++) {
		out_ns[state] = times->ns[state] + times->threads[state] * now_ns;
		times->ns[state] -= out_ns[state];
		any_ns |= out_ns[state];
	}
	return any_ns;
}

static void states_end_window(struct core *core)
{
	uint64_t now_ns = core->clock.traced_ns, ns[THREAD_STATES];
	bool traced = now_ns > states_of(core)->window_ns;

	send_corrections(core);
	states_of(core)->window_ns = now_ns;
	if (!traced)
		return;
	/* Even with no thread known, a correction may come for it. */
	core_window_number(core, core->window);
	for (struct group *group = core->groups.all; group; group = group->next) {
		struct state_row *row = take_times(measure_group(states, group), now_ns, ns) ?
						add_state_row(core, group) :
						NULL;

		results_spend(&core->results, 1);
		if (row)
			memcpy(row->ns, ns, sizeof(ns));
	}
	if (states_of(core)->row_count)
		send_state_rows(core);
}

static void states_done(struct core *core)
{
	free(states_of(core)->corrections);
	free(states_of(core)->rows);
}

const struct measure_ops states_measure = {
	.size = sizeof(struct states),
	.thread_size = sizeof(struct thread_times),
	.group_size = sizeof(struct group_times),
	.leave = states_leave,
	.enter = states_enter,
	.revise = states_revise,
	.end_window = states_end_window,
	.flush_thread = states_flush_thread,
	.done = states_done,
};
