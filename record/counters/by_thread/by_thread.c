// SPDX-License-Identifier: Apache-2.0
#include "record/counters/by_thread/by_thread.h"

bool by_thread_is_too_large(const struct counter_ctx *ctx, const struct by_thread *method)
{
	const struct counter_plan *plan = &ctx->plan;

	return plan->fds_per_cgroup + (uint64_t)plan->fds_per_thread * method->threads >
	       plan->max_fds;
}

size_t by_thread_fds(const struct counter_ctx *ctx, const struct by_thread *method)
{
	if (method->following)
		return ctx->plan.fds_per_thread * method->followed;
	return by_thread_is_too_large(ctx, method) ? 0 : ctx->plan.fds_per_thread * method->threads;
}

static void open_on_threads(struct counter_ctx *ctx, struct counter *counters,
			    struct counter *counter, const struct tid_list *members)
{
	const struct evsel *event = counter->event;
	size_t slots = members->count * event->part_count;

	if (counter_reserve(counter, slots) < 0) {
		counter_fail(ctx, counter, "open counter", -ENOMEM);
		return;
	}
	for (uint32_t slot = 0; slot < slots; slot++) {
		int ret = counter_open(ctx, counter, &counters[counter->event->leader], slot,
				       &event->parts[slot % event->part_count],
				       (int)members->tids[slot / event->part_count], -1);

		if (ret < 0 && ret != -ESRCH)
			counter_fail(ctx, counter, "open counter", ret);
	}
}

void by_thread_forget(struct by_thread *method)
{
	heirs_done(&method->heirs);
	method->following = false;
}

/* Closes the events, and keeps their gains if those are known to be the cgroup's. */
static void stop_following(struct counter_ctx *ctx, struct by_thread *method, bool keep,
			   bool flawed)
{
	for_each_counter(counter, ctx, method->counters, COUNT_BY_THREADS) {
		bool counting = counter->start_ns;

		if (keep && counting)
			counter_retire(ctx, counter, 0, counter->slots);
		else
			counter_release(ctx, counter);
		counter->flawed |= flawed && counting;
	}
	by_thread_forget(method);
}

static int follow(struct counter_ctx *ctx, struct by_thread *method, const struct tid_list *members)
{
	const struct counter_plan *plan = &ctx->plan;
	int ret;

	method->threads = members->count;
	if (by_thread_is_too_large(ctx, method) ||
	    ctx->open_fds + plan->fds_per_thread * members->count > plan->max_fds)
		return -EMFILE;
	for_each_counter(counter, ctx, method->counters, COUNT_BY_THREADS) {
		counter->missing = false;
		open_on_threads(ctx, method->counters, counter, members);
	}
	method->following = true;
	method->followed = members->count;
	ret = heirs_start(&method->heirs, ctx->kernel, members);
	if (ret < 0)
		stop_following(ctx, method, true, true);
	return ret;
}

void by_thread_open(struct counter_ctx *ctx, struct by_thread *method)
{
	struct tid_list members = { 0 };
	int ret;

	if (!ctx->plan.fds_per_thread || method->following)
		return;
	ret = heirs_read_members(&members, ctx->kernel, method->cgroup->directory);
	if (ret >= 0)
		ret = follow(ctx, method, &members);
	if (ret < 0)
		counter_fail_each(ctx, method->counters, COUNT_BY_THREADS, "follow threads", ret);
	tid_list_done(&members);
}

bool by_thread_review(struct counter_ctx *ctx, struct by_thread *method,
		      const struct tid_list *members, const struct process_scan *scan,
		      bool counting)
{
	int verdict;

	method->threads = members->count;
	if (!method->following)
		return false;
	verdict =
		heirs_review(&method->heirs, ctx->kernel, method->cgroup->directory, members, scan);
	if (verdict < 0)
		counter_fail_each(ctx, method->counters, COUNT_BY_THREADS, "follow threads",
				  verdict);
	if (verdict == HEIRS_OVER && counting)
		journal_error(ctx->journal, kernel_now(ctx->kernel), method->cgroup->id, 0,
			      "follow a thread that moved out", 0);
	if (verdict != HEIRS_EXACT)
		stop_following(ctx, method, verdict == HEIRS_SHORT, true);
	else if (!members->count && method->followed)
		stop_following(ctx, method, true, false);
	return !method->following;
}

bool by_thread_suspects(const struct by_thread *method, const uint32_t *tids, size_t count)
{
	for (size_t i = 0; method->following && i < count; i++) {
		if (!intmap_find(&method->heirs.tids, tids[i]))
			return true;
	}
	return count != method->threads;
}

/* A new event on just one thread would miss the children that it already has. */
bool by_thread_plan_retry(struct counter_ctx *ctx, struct by_thread *method)
{
	for_each_counter(counter, ctx, method->counters, COUNT_BY_THREADS)
		method->following &= !counter->missing;
	if (method->following)
		return false;
	for_each_counter(counter, ctx, method->counters, COUNT_BY_THREADS)
		counter_release(ctx, counter);
	return ctx->plan.fds_per_thread;
}
