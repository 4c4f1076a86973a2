// SPDX-License-Identifier: Apache-2.0
/* Windows, and whose turn it is. counters/target.c does the counting for each cgroup. */
#include "record/counters/counters.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#include "record/counters/cpu_clocks.h"
#include "record/counters/shared/shared.h"
#include "record/counters/target.h"

/* How often old kernels need a look at each cgroup's threads; the longest that rmdir waits. */
#define THREAD_CHECK_NS (250 * NS_PER_MS)

struct counters {
	struct counter_ctx ctx;
	struct cgroup_observer observer;
	struct error not_shared; /* why --counters auto fell back, or "" */

	/* Every target is in one of these two, in the order in which it got there. */
	struct target *admitted;
	struct target *waiting;
	size_t reserved; /* descriptors set aside for the admitted */

	bool in_window;
	bool running; /* in a window, or between two with no pause */
	uint64_t start_ns;
	struct intmap reported; /* cgroups that were unmatched in this window, and still exist */

	struct cpu_clocks cpu_clocks;
	struct process_scan scan;
	uint64_t check_ns; /* when the next is due */
};

/* Plans to share what can be, and loads the programs. */
static int plan_shared(struct counter_ctx *ctx, const struct counters_config *config,
		       struct error *err)
{
	int ret = counter_plan_init(&ctx->plan, ctx->kernel, config, true, err);

	if (ret < 0 || !ctx->plan.shares)
		return ret;
	return shared_new(ctx, config, &ctx->shared, err);
}

static int make_plan(struct counters *counters, const struct counters_config *config,
		     struct error *err)
{
	struct counter_ctx *ctx = &counters->ctx;
	int ret = config->mode == COUNTERS_CGROUP ? -EOPNOTSUPP : plan_shared(ctx, config, err);

	if (ret == 0 || (ret == -EINVAL && config->mode == COUNTERS_SHARED))
		return ret;
	if (config->mode == COUNTERS_SHARED)
		return error_prefix(err, ret, "--counters shared ('cgroup' needs no BPF)");
	if (config->mode == COUNTERS_AUTO)
		counters->not_shared = *err;
	counter_plan_done(&ctx->plan);
	return counter_plan_init(&ctx->plan, ctx->kernel, config, false, err);
}

int counters_new(struct kernel *kernel, const struct counters_config *config, struct counters **out,
		 struct error *err)
{
	struct counters *counters = calloc(1, sizeof(*counters));
	int ret;

	if (!counters)
		return error_nomem(err);
	counters->ctx.kernel = kernel;
	counters->check_ns = UINT64_MAX;
	ret = make_plan(counters, config, err);
	if (ret < 0) {
		counters_free(counters);
		return ret;
	}
	if (config->spec_count && !config->quiet)
		counter_plan_warn(&counters->ctx.plan);
	counter_ctx_read_packages(&counters->ctx);
	*out = counters;
	return 0;
}

static void free_targets(struct counter_ctx *ctx, struct target *list)
{
	struct target *target, *next;

	DL_FOREACH_SAFE(list, target, next)
		target_free(ctx, target);
}

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	free_targets(&counters->ctx, counters->admitted);
	free_targets(&counters->ctx, counters->waiting);
	shared_free(counters->ctx.shared);
	cpu_clocks_done(&counters->cpu_clocks, &counters->ctx);
	counter_ctx_done(&counters->ctx);
	intmap_done(&counters->reported);
	process_scan_done(&counters->scan);
	free(counters);
}

void counters_print_plan(const struct counters *counters, size_t cgroups, FILE *out)
{
	const struct counter_plan *plan = &counters->ctx.plan;

	counter_plan_print(plan, cgroups, target_size(plan), out);
	if (counters->not_shared.text[0])
		fprintf(out, "counters are not shared: %s\n", counters->not_shared.text);
}

static void note_error(struct counters *counters, uint32_t cgroup, const char *operation, int code)
{
	struct counter_ctx *ctx = &counters->ctx;

	journal_error(ctx->journal, kernel_now(ctx->kernel), cgroup, 0, operation, -code);
}

static void enlist(struct counters *counters, struct target *target, bool admitted)
{
	struct target **list = admitted ? &counters->admitted : &counters->waiting;

	target->admitted = admitted;
	target->reserved = admitted ? target_cost(&counters->ctx, target) : 0;
	counters->reserved += target->reserved;
	DL_APPEND(*list, target);
}

static void delist(struct counters *counters, struct target *target)
{
	struct target **list = target->admitted ? &counters->admitted : &counters->waiting;

	assert(counters->reserved >= target->reserved);
	counters->reserved -= target->reserved;
	DL_DELETE(*list, target);
}

/* Lets a waiting target open its events, if there are descriptors enough. */
static bool admit(struct counters *counters, struct target *target)
{
	struct counter_ctx *ctx = &counters->ctx;

	target_check_threads(ctx, target, NULL);
	if (counters->reserved + target_cost(ctx, target) > ctx->plan.max_fds)
		return false;
	delist(counters, target);
	enlist(counters, target, true);
	target_open(ctx, target);
	return true;
}

/* Sends those whose turn began longest ago to the back, until all that were skipped fit. */
static void make_room(struct counters *counters)
{
	struct counter_ctx *ctx = &counters->ctx;
	struct target *target;
	uint64_t wanted = 0;

	counters->reserved = 0;
	DL_FOREACH(counters->admitted, target) {
		target->reserved = target_cost(ctx, target);
		counters->reserved += target->reserved;
	}
	DL_FOREACH(counters->waiting, target)
		wanted += target->served ? 0 : target_cost(ctx, target);
	while ((target = counters->admitted) && target->served &&
	       counters->reserved + wanted > ctx->plan.max_fds) {
		target_release(ctx, target);
		delist(counters, target);
		enlist(counters, target, false);
	}
}

static void check_all_threads(struct counters *counters)
{
	struct counter_ctx *ctx = &counters->ctx;
	struct target *target;
	int ret;

	if (!counter_plan_watches(&ctx->plan))
		return;
	ret = ctx->plan.fds_per_thread ? process_scan_update(&counters->scan, ctx->kernel) : 0;
	if (ret < 0)
		note_error(counters, 0, "list processes", ret);
	DL_FOREACH(counters->admitted, target)
		target_check_threads(ctx, target, &counters->scan);
	counters->check_ns = kernel_now(ctx->kernel) + THREAD_CHECK_NS;
}

/* Inside a window, opens and starts what a change has made due. */
static void open_due(struct counters *counters, struct target *target)
{
	if (!counters->in_window || !target->stale)
		return;
	target_open(&counters->ctx, target);
	target_start(&counters->ctx, target);
}

/* A thread may have been running since long before, and the programs only look at a switch. */
static void flush_shared(struct counters *counters)
{
	if (counters->ctx.shared && counters->in_window)
		shared_flush(counters->ctx.shared);
}

static void on_moved(struct cgroup_observer *observer)
{
	flush_shared(container_of(observer, struct counters, observer));
}

static bool on_matched(struct cgroup_observer *observer, struct cgroup *cgroup)
{
	struct counters *counters = container_of(observer, struct counters, observer);
	struct counter_ctx *ctx = &counters->ctx;
	struct target *target;

	if (!ctx->plan.list.count)
		return true;
	cgroup->observer_data = target = target_new(ctx, cgroup);
	if (!target) {
		note_error(counters, cgroup->id, "count cgroup", -ENOMEM);
		return false;
	}
	enlist(counters, target, false);
	flush_shared(counters);
	target_share(ctx, target);
	if (!counters->in_window)
		return true;
	target->matched_ns = kernel_now(ctx->kernel);
	/* A window has one sample of each, so one that comes back waits for the next. */
	target->reported = intmap_find(&counters->reported, cgroup->id);
	if (!target->reported && admit(counters, target))
		target_start(ctx, target);
	return true;
}

static void on_unmatched(struct cgroup_observer *observer, struct cgroup *cgroup, bool removed)
{
	struct counters *counters = container_of(observer, struct counters, observer);
	struct target *target = cgroup->observer_data;
	struct counter_ctx *ctx = &counters->ctx;

	if (!target)
		return;
	if (counters->in_window && !target->reported) {
		if (!removed)
			flush_shared(counters);
		target_check_threads(ctx, target, NULL);
		if (removed || intmap_obtain(&counters->reported, cgroup->id))
			target_report(ctx, target, counters->start_ns, kernel_now(ctx->kernel),
				      true);
		else
			note_error(counters, cgroup->id, "count cgroup", -ENOMEM);
	}
	delist(counters, target);
	target_free(ctx, target);
	cgroup->observer_data = NULL;
}

/* Somebody may have been moved. A list of our own is newer than any event that we opened. */
static void on_members(struct cgroup_observer *observer, struct cgroup *cgroup,
		       const uint32_t *tids, size_t count)
{
	struct counters *counters = container_of(observer, struct counters, observer);
	struct target *target = cgroup->observer_data;

	if (!target || !target->counting || !by_thread_suspects(&target->by_thread, tids, count))
		return;
	target_check_threads(&counters->ctx, target, NULL);
	open_due(counters, target);
}

struct cgroup_observer *counters_start(struct counters *counters, struct journal *journal)
{
	const struct counter_plan *plan = &counters->ctx.plan;

	counters->ctx.journal = journal;
	counters->observer = (struct cgroup_observer){
		.matched = on_matched,
		.unmatched = on_unmatched,
		.members = counter_plan_watches(plan) ? on_members : NULL,
		.moved = on_moved,
	};
	journal_fact(journal, kernel_now(counters->ctx.kernel), "feature.cgroup_counters",
		     plan->can_count_cgroups ? "yes" : "no");
	if (plan->list.count)
		journal_fact(journal, kernel_now(counters->ctx.kernel), "counters",
			     plan->shares ? "shared" : "cgroup");
	if (counters->not_shared.text[0])
		journal_fact(journal, kernel_now(counters->ctx.kernel), "counters.fallback",
			     counters->not_shared.text);
	counters_write_keyframe(counters);
	return &counters->observer;
}

void counters_write_keyframe(struct counters *counters)
{
	const struct counter_ctx *ctx = &counters->ctx;
	struct record record = { .type = RECORD_COUNTER, .time_ns = kernel_now(ctx->kernel) };

	for (size_t i = 0; i < ctx->plan.list.count; i++) {
		const struct evsel *event = &ctx->plan.list.events[i];

		record.counter = (struct record_counter){
			.id = (uint32_t)i + 1,
			.flags = event->traits.flags,
			.name = event->name,
			.unit = event->traits.unit,
			.scale = event->traits.scale,
		};
		journal_add(ctx->journal, &record);
	}
}

void counters_prepare(struct counters *counters)
{
	struct counter_ctx *ctx = &counters->ctx;
	struct target *target;

	if (counters->in_window)
		return;
	if (!counters->running)
		check_all_threads(counters);
	make_room(counters);
	cpu_clocks_open(&counters->cpu_clocks, ctx);
	if (ctx->shared)
		shared_prepare(ctx->shared);
	DL_FOREACH(counters->waiting, target)
		target_share(ctx, target);
	DL_FOREACH(counters->admitted, target) {
		target_share(ctx, target);
		target_open(ctx, target);
	}
	/* In strict order, or small cgroups would starve a large one. */
	while (counters->waiting && admit(counters, counters->waiting))
		;
	if (counters->waiting && ctx->plan.fds_per_cgroup > ctx->plan.max_fds)
		note_error(counters, 0, "fit one cgroup in --max-fds", -EMFILE);
}

void counters_open_window(struct counters *counters, uint64_t start_ns)
{
	struct target *target;

	counters_prepare(counters);
	if (counters->ctx.shared)
		shared_start(counters->ctx.shared);
	DL_FOREACH(counters->admitted, target)
		target_start(&counters->ctx, target);
	counters->in_window = counters->running = true;
	counters->start_ns = start_ns;
}

static void report_all(struct counters *counters, struct target *list, uint64_t end_ns)
{
	struct target *target;

	DL_FOREACH(list, target) {
		if (!target->reported)
			target_report(&counters->ctx, target, counters->start_ns, end_ns,
				      target->matched_ns != 0);
		target->served = target->admitted;
		target->reported = false;
		target->matched_ns = 0;
	}
}

/* Finds the CPUs that went offline and came back unnoticed. */
static void check_cpus(struct counters *counters)
{
	struct cpus stopped = { 0 };
	struct target *target;

	cpu_clocks_check(&counters->cpu_clocks, &counters->ctx, &stopped);
	if (!stopped.end)
		return;
	note_error(counters, 0, "CPU hotplug", 0);
	if (counters->ctx.shared)
		shared_change_cpus(counters->ctx.shared, &stopped, true);
	DL_FOREACH(counters->admitted, target)
		target_change_cpus(&counters->ctx, target, &stopped, true);
}

void counters_close_window(struct counters *counters, uint64_t end_ns, bool pause)
{
	struct target *target;

	if (counters->in_window) {
		check_cpus(counters);
		if (counters->ctx.shared)
			shared_close_window(counters->ctx.shared);
		check_all_threads(counters);
		report_all(counters, counters->admitted, end_ns);
		report_all(counters, counters->waiting, end_ns);
		intmap_clear(&counters->reported);
		counters->in_window = false;
	}
	if (!pause)
		return;
	DL_FOREACH(counters->admitted, target)
		target_pause(&counters->ctx, target);
	if (counters->ctx.shared)
		shared_pause(counters->ctx.shared);
	cpu_clocks_done(&counters->cpu_clocks, &counters->ctx);
	counters->running = false;
	counters->check_ns = UINT64_MAX;
}

void counters_set_cpus(struct counters *counters, const struct cpus *online)
{
	struct counter_ctx *ctx = &counters->ctx;
	const struct cpus *before = &ctx->plan.online;
	struct cpus gone = { 0 };
	struct target *target;
	bool added = false;

	if (cpus_equal(before, online))
		return;
	for (uint32_t cpu = 0; cpu < before->end || cpu < online->end; cpu++) {
		added |= cpus_has(online, cpu) && !cpus_has(before, cpu);
		if (cpus_has(before, cpu) && !cpus_has(online, cpu))
			cpus_add(&gone, cpu);
	}
	counter_plan_set_cpus(&ctx->plan, ctx->kernel, online);
	counter_ctx_read_packages(ctx);
	if (counters->cpu_clocks.each)
		cpu_clocks_open(&counters->cpu_clocks, ctx);
	DL_FOREACH(counters->admitted, target)
		target_change_cpus(ctx, target, &gone, added);
	DL_FOREACH(counters->admitted, target)
		open_due(counters, target);
	if (ctx->shared)
		shared_change_cpus(ctx->shared, &gone, added);
	if (ctx->shared && counters->in_window && added) {
		shared_prepare(ctx->shared);
		shared_start(ctx->shared);
	}
}

uint64_t counters_deadline_ns(const struct counters *counters)
{
	return counters->check_ns;
}

void counters_work(struct counters *counters)
{
	struct target *target;

	if (kernel_now(counters->ctx.kernel) < counters->check_ns)
		return;
	check_all_threads(counters);
	DL_FOREACH(counters->admitted, target)
		open_due(counters, target);
}
