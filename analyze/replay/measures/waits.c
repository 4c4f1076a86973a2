// SPDX-License-Identifier: Apache-2.0
/* Waits: for each cgroup and window, for each stint, and one by one. */
#include "analyze/replay/measures.h"

#define WAIT_ROW_BATCH 1024
#define PENDING_BUCKETS 256

struct waits {
	size_t row_count;
	struct wait_row rows[WAIT_ROW_BATCH];
};

struct cpu_waits {
	bool has_row; /* it awaits the end of the run */
	uint64_t run_since_ns;
	struct wait_row row;
	/* The last switch-in here that counted as unmeasured, until a late wakeup takes it back. */
	uint64_t unmeasured_stint, unmeasured_ns;
};

struct group_waits {
	uint16_t pending_count;
	struct wait_totals totals;
	struct histogram histogram;
	/* Buckets yet to be counted there. A quiet cgroup's never are, which spares the cache. */
	uint16_t pending[PENDING_BUCKETS];
};

static inline struct group_waits *waits_of(struct core *core, const struct thread *thread)
{
	return measure_group(waits, group_make_busy(&core->groups, thread_group(thread)));
}

static rarely_called void waits_send_rows(struct core *core)
{
	struct waits *waits = measure_state(waits, core);
	size_t size = waits->row_count * sizeof(*waits->rows);
	struct result *result = size ? results_new(&core->results, RESULT_WAITS, size) : NULL;

	if (result) {
		result->waits.count = waits->row_count;
		result->waits.rows = memcpy(result + 1, waits->rows, size);
		results_send(&core->results, result);
	}
	waits->row_count = 0;
}

static inline void set_waker(struct wait_row *row, const struct thread *thread)
{
	row->waker_tid = waker_tid(&thread->waker);
	row->waker_cgroup = thread->waker.cgroup;
}

static inline void start_row(struct core *core, struct thread *thread, struct cpu *cpu,
			     uint64_t wait_ns)
{
	struct cpu_waits *own = measure_cpu(waits, cpu);
	uint64_t known_ns = wait_ns == NOT_SEEN ? 0 : wait_ns;

	if (known_ns < core->min_wait_ns)
		return;
	own->has_row = true;
	own->run_since_ns = core->clock.now_ns;
	own->row = (struct wait_row){
		.start_ns = clock_label(&core->clock, core->clock.now_ns - known_ns),
		.wait_ns = wait_ns,
		.stint = thread->stint.id,
		.window = core_window_number(core, core->window),
		.cpu = cpu->id,
		.kind = thread->kind,
	};
	if (thread->kind != WAIT_PREEMPT && wait_ns != NOT_SEEN)
		set_waker(&own->row, thread);
}

static inline void waits_end_run(struct core *core, struct cpu *cpu, bool certain)
{
	struct waits *waits = measure_state(waits, core);
	struct cpu_waits *own = measure_cpu(waits, cpu);

	if (!own->has_row)
		return;
	own->has_row = false;
	own->row.run_ns = certain ? core->clock.now_ns - own->run_since_ns : NOT_SEEN;
	waits->rows[waits->row_count++] = own->row;
	if (waits->row_count == WAIT_ROW_BATCH)
		waits_send_rows(core);
}

/* The first part of each run under way has a row from an earlier replay. */
static void waits_resume(struct core *core)
{
	core_for_each_cpu(cpu, core) {
		if (!cpu->current || core->min_wait_ns)
			continue;
		core_stint(core, cpu->current);
		start_row(core, cpu->current, cpu, NOT_SEEN);
	}
}

static void waits_settle(struct core *core, bool stops)
{
	core_for_each_cpu(cpu, core)
		if (stops)
			waits_end_run(core, cpu, true);
}

static out_of_line void count_pending(struct core *core, struct group_waits *own)
{
	for (size_t i = 0; i < own->pending_count; i++)
		results_check(&core->results,
			      histogram_add_bucket(&own->histogram, own->pending[i], 1));
	own->pending_count = 0;
}

static inline void count_wait(struct core *core, struct thread *thread, uint64_t wait_ns)
{
	struct stint_figures *figures = &thread->stint.figures;
	struct group_waits *own = waits_of(core, thread);

	histogram_add_totals(&own->histogram, 1, wait_ns, wait_ns, wait_ns);
	own->pending[own->pending_count++] = (uint16_t)histogram_bucket(wait_ns);
	if (unlikely(own->pending_count == PENDING_BUCKETS))
		count_pending(core, own);
	figures->waits++;
	figures->total_ns += wait_ns;
	figures->max_ns = max_u64(figures->max_ns, wait_ns);
}

static inline void waits_switch_in(struct core *core, struct thread *thread, struct cpu *cpu,
				   uint64_t wait_ns)
{
	core_stint(core, thread)->figures.switch_ins++;
	start_row(core, thread, cpu, wait_ns);
	if (likely(wait_ns != NOT_SEEN)) {
		count_wait(core, thread, wait_ns);
	} else if (!(thread->flags & THREAD_CENSORED)) {
		struct cpu_waits *own = measure_cpu(waits, cpu);

		own->unmeasured_stint = thread->stint.id;
		own->unmeasured_ns = core->clock.now_ns;
		waits_of(core, thread)->totals.unmeasured++;
		thread->stint.figures.unmeasured++;
	}
}

/* The switch-in was counted in a window that has been sent. */
static void amend_unmeasured(struct core *core, struct thread *thread)
{
	static const struct pair zero = { 0, 1 };
	const struct past_window *past = &core->past[core->past_count - 1];
	struct result *result = results_new(&core->results, RESULT_FIGURES, 0);

	if (!result)
		return;
	while (past > core->past && past->span.from_ns > thread->since_ns)
		past--;
	result->figures = (struct result_figures){ thread->stint.cgroup, .bucket_count = 1,
						   .totals.unmeasured = UINT64_MAX, .waits = 1,
						   .pairs = &zero };
	results_send(&core->results, result);
	core_amend_window(core, past->number);
	thread->stint.figures.waits++;
}

static rarely_called void waits_wake_late(struct core *core, struct thread *thread,
					  enum wait_kind kind)
{
	struct group_waits *own = measure_group(waits, thread_group(thread));
	struct cpu_waits *on_cpu = measure_cpu(waits, core->cpus[thread->cpu]);

	if (!thread->stint.id || on_cpu->unmeasured_stint != thread->stint.id ||
	    on_cpu->unmeasured_ns != thread->since_ns ||
	    thread->since_ns < core->clock.counting_since_ns)
		return;
	on_cpu->unmeasured_stint = 0;
	if (thread->since_ns < core->sent_ns && core->past_count) {
		amend_unmeasured(core, thread);
	} else if (own->totals.unmeasured) {
		own->totals.unmeasured--;
		count_wait(core, thread, 0);
	} else {
		return;
	}
	thread->stint.figures.unmeasured--;
	on_cpu->row.wait_ns = 0;
	on_cpu->row.kind = kind;
	set_waker(&on_cpu->row, thread);
}

static void waits_censor(struct core *core, struct thread *thread, uint64_t ns, bool open)
{
	struct wait_totals *totals = &waits_of(core, thread)->totals;
	uint64_t *max_ns = open ? &totals->max_open_ns : &totals->max_censored_ns;

	totals->open += open;
	totals->censored += !open;
	*max_ns = max_u64(*max_ns, ns);
}

static void waits_send_group(struct core *core, struct group *group)
{
	struct group_waits *own = measure_group(waits, group);
	const struct histogram *histogram = &own->histogram;
	uint32_t buckets = own->pending_count;
	struct result *result;
	struct pair *pair;

	histogram_for_each(bucket, histogram)
		buckets++;
	result = results_new(&core->results, RESULT_FIGURES, buckets * sizeof(*pair));
	if (!result)
		return;
	pair = (struct pair *)(result + 1);
	result->figures = (struct result_figures){
		.cgroup = group->id,
		.bucket_count = buckets,
		.totals = own->totals,
		.waits = histogram->count,
		.total_ns = histogram->total_ns,
		.min_ns = histogram->min_ns,
		.max_ns = histogram->max_ns,
		.pairs = pair,
	};
	histogram_for_each(bucket, histogram)
		*pair++ = (struct pair){ bucket, histogram_at(histogram, bucket) };
	for (size_t i = 0; i < own->pending_count; i++)
		*pair++ = (struct pair){ own->pending[i], 1 };
	results_send(&core->results, result);
	own->pending_count = 0;
	own->totals = (struct wait_totals){ 0 };
	histogram_clear(&own->histogram);
}

static void waits_free_group(struct group *group)
{
	struct group_waits *own = measure_group(waits, group);

	histogram_done(&own->histogram);
}

const struct measure_ops waits_measure = {
	.size = sizeof(struct waits),
	.cpu_size = sizeof(struct cpu_waits),
	.group_size = sizeof(struct group_waits),
	.end_run = waits_end_run,
	.switch_in = waits_switch_in,
	.wake_late = waits_wake_late,
	.censor = waits_censor,
	.send_group = waits_send_group,
	.resume = waits_resume,
	.settle = waits_settle,
	.flush = waits_send_rows,
	.free_group = waits_free_group,
};
