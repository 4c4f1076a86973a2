// SPDX-License-Identifier: Apache-2.0
#include "record/counters/target.h"

#include <stdlib.h>

#include "record/counters/shared/shared.h"

/* A sample that missed more than this share of its window, waiting to be opened, is partial. */
#define LATE_ONE_IN 10

struct target *target_new(const struct counter_ctx *ctx, struct cgroup *cgroup)
{
	struct target *target = calloc(1, target_size(&ctx->plan));

	if (!target)
		return NULL;
	target->cgroup = cgroup;
	target->stale = true;
	target->by_cgroup =
		(struct by_cgroup){ .counters = target->counters, .directory = cgroup->directory };
	target->by_thread =
		(struct by_thread){ .counters = target->counters, .cgroup = cgroup, .threads = 1 };
	for (size_t i = 0; i < ctx->plan.list.count; i++) {
		target->counters[i].event = &ctx->plan.list.events[i];
		target->counters[i].cgroup = cgroup->id;
		target->counters[i].id = (uint32_t)i + 1;
	}
	return target;
}

void target_free(struct counter_ctx *ctx, struct target *target)
{
	if (target->shared_ns)
		shared_remove(ctx->shared, target->cgroup);
	target_release(ctx, target);
	free(target);
}

size_t target_cost(const struct counter_ctx *ctx, const struct target *target)
{
	return ctx->plan.fds_per_cgroup + by_thread_fds(ctx, &target->by_thread);
}

void target_share(struct counter_ctx *ctx, struct target *target)
{
	int ret;

	if (!ctx->shared || target->shared_ns)
		return;
	ret = shared_add(ctx->shared, target->cgroup);
	if (ret == 0)
		target->shared_ns = kernel_now(ctx->kernel);
	else
		journal_error(ctx->journal, kernel_now(ctx->kernel), target->cgroup->id, 0,
			      "count cgroup", -ret);
}

void target_open(struct counter_ctx *ctx, struct target *target)
{
	if (!target->stale)
		return;
	by_cgroup_open(ctx, &target->by_cgroup);
	by_thread_open(ctx, &target->by_thread);
	target->stale = false;
}

void target_start(struct counter_ctx *ctx, struct target *target)
{
	uint64_t now_ns = kernel_now(ctx->kernel);

	/* In this order, a member whose leader could not be enabled knows that it lacks a part. */
	for (size_t i = 0; i < ctx->plan.list.count; i++) {
		struct counter *counter = &target->counters[i];

		counter_retire_orphans(ctx, counter, &target->counters[counter->event->leader]);
		counter_start(ctx, counter, now_ns);
	}
	target->counting = true;
}

void target_check_threads(struct counter_ctx *ctx, struct target *target,
			  const struct process_scan *scan)
{
	struct tid_list members = { 0 };
	int ret;

	if (!counter_plan_watches(&ctx->plan))
		return;
	ret = heirs_read_members(&members, ctx->kernel, target->cgroup->directory);
	if (ret >= 0 || ret == -ENOENT || ret == -ENODEV) {
		target->stale |=
			by_thread_review(ctx, &target->by_thread, &members, scan, target->counting);
		if (ctx->plan.quirks & QUIRK_BLOCKS_RMDIR)
			target->stale |=
				by_cgroup_set_parked(ctx, &target->by_cgroup, !members.count);
	} else {
		counter_fail_each(ctx, target->counters, COUNT_BY_THREADS, "follow threads", ret);
		if (target->by_cgroup.parked)
			counter_fail_each(ctx, target->counters, COUNT_BY_CGROUP, "follow threads",
					  ret);
	}
	tid_list_done(&members);
}

void target_change_cpus(struct counter_ctx *ctx, struct target *target, const struct cpus *gone,
			bool added)
{
	by_cgroup_change_cpus(ctx, &target->by_cgroup, gone, added);
	target->stale |= added;
}

static bool is_short(uint64_t counted_ns, uint64_t window_ns)
{
	return counted_ns < window_ns - window_ns / LATE_ONE_IN;
}

static void read_shared(struct counter_ctx *ctx, const struct target *target, size_t index,
			struct record_counts *counts)
{
	uint64_t window_ns = sub_or_zero(counts->end_ns, counts->start_ns);

	counts->self_only = false;
	if (!target->shared_ns) {
		counts->status = COUNTS_FAILED;
		return;
	}
	shared_read(ctx->shared, target->cgroup, index, counts);
	counts->start_ns = min_u64(max_u64(counts->start_ns, target->shared_ns), counts->end_ns);
	if (counts->status == COUNTS_READ && is_short(counts->end_ns - counts->start_ns, window_ns))
		counts->status = COUNTS_PARTIAL;
}

/* Reads a counter that has descriptors, or could have. */
static void read_counts(struct counter_ctx *ctx, struct target *target, struct counter *counter,
			struct record_counts *counts, uint64_t now_ns)
{
	uint64_t window_ns = sub_or_zero(counts->end_ns, counts->start_ns);

	if (!target->counting) {
		counts->status = COUNTS_SKIPPED;
		return;
	}
	if (counter->start_ns)
		counts->start_ns = counter->start_ns;
	counts->end_ns = now_ns;
	counter_read(ctx, counter, counts);
	if (counts->status == COUNTS_FAILED && counts->origin == ORIGIN_THREADS &&
	    by_thread_is_too_large(ctx, &target->by_thread))
		counts->status = COUNTS_SKIPPED;
	if (counts->status == COUNTS_READ && counter->whole_ns &&
	    is_short(now_ns - counter->whole_ns, window_ns))
		counts->status = COUNTS_PARTIAL;
	counter->start_ns = now_ns;
	counter->whole_ns = 0;
}

/* Leaves whatever failed to be opened again for the next window. */
static void plan_retries(struct counter_ctx *ctx, struct target *target)
{
	for (size_t i = 0; i < ctx->plan.list.count; i++) {
		struct counter *counter = &target->counters[i];

		counter_retire_orphans(ctx, counter, &target->counters[counter->event->leader]);
		target->stale |= counter->missing;
	}
	target->stale |= by_thread_plan_retry(ctx, &target->by_thread);
}

void target_report(struct counter_ctx *ctx, struct target *target, uint64_t start_ns,
		   uint64_t end_ns, bool partial)
{
	uint64_t now_ns = kernel_now(ctx->kernel);

	for (size_t i = 0; i < ctx->plan.list.count; i++) {
		struct counter *counter = &target->counters[i];
		enum count_method method = counter->event->method;
		struct record record = { .type = RECORD_COUNTS, .time_ns = end_ns };
		struct record_counts *counts = &record.counts;

		*counts = (struct record_counts){
			.cgroup = counter->cgroup,
			.counter = counter->id,
			.origin = method == COUNT_BY_THREADS ? ORIGIN_THREADS :
				  method == COUNT_BY_TRACE   ? ORIGIN_TRACE :
							       ORIGIN_CGROUP,
			.self_only =
				!ctx->plan.can_count_cgroups || ctx->plan.quirks & QUIRK_SELF_ONLY,
			.start_ns = min_u64(max_u64(start_ns, target->matched_ns), end_ns),
			.end_ns = end_ns,
		};
		if (method == COUNT_NOT_SUPPORTED)
			counts->status = COUNTS_NOT_SUPPORTED;
		else if (method == COUNT_NOT_POSSIBLE)
			counts->status = COUNTS_NOT_COUNTED;
		else if (method == COUNT_SHARED)
			read_shared(ctx, target, i, counts);
		else if (method != COUNT_BY_TRACE)
			read_counts(ctx, target, counter, counts, now_ns);
		if (partial && counts->status == COUNTS_READ)
			counts->status = COUNTS_PARTIAL;
		journal_add(ctx->journal, &record);
	}
	plan_retries(ctx, target);
}

void target_pause(struct counter_ctx *ctx, struct target *target)
{
	/*
	 * Old kernels free a closed per-thread event only once the children that inherited it are
	 * gone, and hand it on until then. Opening new ones for each window would pile them up.
	 */
	for (size_t i = ctx->plan.list.count; i--;) {
		struct counter *counter = &target->counters[i];

		if (counter->event->method == COUNT_BY_THREADS)
			counter_stop(ctx, counter);
		else
			counter_release(ctx, counter);
	}
	plan_retries(ctx, target);
	target->counting = false;
	target->stale = true;
}

void target_release(struct counter_ctx *ctx, struct target *target)
{
	/* Members first, or the kernel would make each a group of its own. */
	for (size_t i = ctx->plan.list.count; i--;)
		counter_release(ctx, &target->counters[i]);
	by_thread_forget(&target->by_thread);
	target->counting = false;
	target->stale = true;
}
