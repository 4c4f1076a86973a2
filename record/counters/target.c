// SPDX-License-Identifier: Apache-2.0
#include "record/counters/target.h"

#include <fcntl.h>
#include <stdlib.h>

/* A sample that missed more than this share of its window, waiting to be opened, is partial. */
#define LATE_ONE_IN 10

/* clang-format off */
#define for_each_tally(tally, meter, target, how)                                      \
	for (struct tally * (tally) = (target)->tallies;                               \
	     (tally) < (target)->tallies + (meter)->plan.list.count; (tally)++)        \
		if ((tally)->event->method == (how))
/* clang-format on */

struct target *target_new(const struct meter *meter, struct cgroup *cgroup)
{
	struct target *target = calloc(1, target_size(&meter->plan));

	if (!target)
		return NULL;
	target->cgroup = cgroup;
	target->stale = true;
	target->threads = 1;
	for (size_t i = 0; i < meter->plan.list.count; i++) {
		target->tallies[i].event = &meter->plan.list.events[i];
		target->tallies[i].cgroup = cgroup->id;
		target->tallies[i].counter = (uint32_t)i + 1;
	}
	return target;
}

void target_free(struct meter *meter, struct target *target)
{
	target_release(meter, target);
	free(target);
}

/* Whether there could never be descriptors enough for its threads. */
static bool is_too_large(const struct meter *meter, const struct target *target)
{
	const struct counter_plan *plan = &meter->plan;

	return plan->fds_per_cgroup + (uint64_t)plan->fds_per_thread * target->threads >
	       plan->max_fds;
}

size_t target_cost(const struct meter *meter, const struct target *target)
{
	size_t threads = target->following ? target->followed : target->threads;

	if (!target->following && is_too_large(meter, target))
		threads = 0;
	return meter->plan.fds_per_cgroup + meter->plan.fds_per_thread * threads;
}

static struct tally *leader_of(struct target *target, const struct tally *tally)
{
	return &target->tallies[tally->event->leader];
}

static void fail_all(struct meter *meter, struct target *target, enum count_method method,
		     const char *operation, int code)
{
	for_each_tally(tally, meter, target, method)
		tally_fail(meter, tally, operation, code);
}

static void open_on_cpus(struct meter *meter, struct target *target, struct tally *tally,
			 int directory_fd)
{
	const struct cpus *online = &meter->plan.online;

	if (tally_reserve(tally, online->end) < 0) {
		tally_fail(meter, tally, "open counter", -ENOMEM);
		return;
	}
	for (uint32_t cpu = 0; cpu < online->end; cpu++) {
		const struct event_part *part = counter_event_part_on(tally->event, cpu);
		int ret = 0;

		if (part && cpus_has(online, cpu) && !tally_is_open(tally, cpu))
			ret = tally_open(meter, tally, leader_of(target, tally), cpu, part,
					 directory_fd, (int)cpu);
		if (ret < 0)
			tally_fail(meter, tally, "open counter", ret);
	}
}

static void open_cgroup_events(struct meter *meter, struct target *target)
{
	struct kernel *kernel = meter->kernel;
	int fd;

	for_each_tally(tally, meter, target, COUNT_BY_CGROUP)
		tally->missing = false;
	if (!meter->plan.fds_per_cgroup || target->parked)
		return;
	fd = kernel->open(kernel, target->cgroup->directory, O_RDONLY | O_DIRECTORY);
	if (fd < 0) {
		fail_all(meter, target, COUNT_BY_CGROUP, "open cgroup", fd);
		return;
	}
	for_each_tally(tally, meter, target, COUNT_BY_CGROUP)
		open_on_cpus(meter, target, tally, fd);
	kernel->close(kernel, fd);
}

static void open_on_threads(struct meter *meter, struct target *target, struct tally *tally,
			    const struct tid_list *members)
{
	const struct counter_event *event = tally->event;
	size_t slots = members->count * event->part_count;

	if (tally_reserve(tally, slots) < 0) {
		tally_fail(meter, tally, "open counter", -ENOMEM);
		return;
	}
	for (uint32_t slot = 0; slot < slots; slot++) {
		int ret = tally_open(meter, tally, leader_of(target, tally), slot,
				     &event->parts[slot % event->part_count],
				     (int)members->tids[slot / event->part_count], -1);

		if (ret < 0 && ret != -ESRCH)
			tally_fail(meter, tally, "open counter", ret);
	}
}

/* Closes the per-thread events, and keeps their gains if those are known to be the cgroup's. */
static void stop_following(struct meter *meter, struct target *target, bool keep, bool flawed)
{
	for_each_tally(tally, meter, target, COUNT_BY_THREADS) {
		bool counting = tally->start_ns;

		if (keep && counting)
			tally_retire(meter, tally, 0, tally->slots);
		else
			tally_release(meter, tally);
		tally->flawed |= flawed && counting;
	}
	lineage_done(&target->lineage);
	target->following = false;
	target->stale = true;
}

static int follow(struct meter *meter, struct target *target, const struct tid_list *members)
{
	const struct counter_plan *plan = &meter->plan;
	int ret;

	target->threads = members->count;
	if (is_too_large(meter, target) ||
	    meter->open_fds + plan->fds_per_thread * members->count > plan->max_fds)
		return -EMFILE;
	for_each_tally(tally, meter, target, COUNT_BY_THREADS) {
		tally->missing = false;
		open_on_threads(meter, target, tally, members);
	}
	target->following = true;
	target->followed = members->count;
	ret = lineage_start(&target->lineage, meter->kernel, members);
	if (ret < 0)
		stop_following(meter, target, true, true);
	return ret;
}

static void open_thread_events(struct meter *meter, struct target *target)
{
	struct tid_list members = { 0 };
	int ret;

	if (!meter->plan.fds_per_thread || target->following)
		return;
	ret = tid_list_read(&members, meter->kernel, target->cgroup->directory);
	if (ret >= 0)
		ret = follow(meter, target, &members);
	if (ret < 0)
		fail_all(meter, target, COUNT_BY_THREADS, "follow threads", ret);
	tid_list_done(&members);
}

void target_open(struct meter *meter, struct target *target)
{
	if (!target->stale)
		return;
	open_cgroup_events(meter, target);
	open_thread_events(meter, target);
	target->stale = false;
}

static void retire_orphans(struct meter *meter, struct target *target)
{
	for (size_t i = 0; i < meter->plan.list.count; i++) {
		struct tally *tally = &target->tallies[i];

		tally_retire_orphans(meter, tally, leader_of(target, tally));
	}
}

void target_start(struct meter *meter, struct target *target)
{
	uint64_t now_ns = kernel_now(meter->kernel);

	/* In this order, a member whose leader could not be enabled knows that it lacks a part. */
	for (size_t i = 0; i < meter->plan.list.count; i++) {
		struct tally *tally = &target->tallies[i];

		tally_retire_orphans(meter, tally, leader_of(target, tally));
		tally_start(meter, tally, now_ns);
	}
	target->counting = true;
}

static void review_threads(struct meter *meter, struct target *target,
			   const struct tid_list *members, const struct census *census)
{
	int verdict = lineage_review(&target->lineage, meter->kernel, target->cgroup->directory,
				     members, census);

	if (verdict < 0)
		fail_all(meter, target, COUNT_BY_THREADS, "follow threads", verdict);
	if (verdict == LINEAGE_OVER && target->counting)
		journal_error(meter->journal, kernel_now(meter->kernel), target->cgroup->id, 0,
			      "follow a thread that moved out", 0);
	if (verdict != LINEAGE_EXACT)
		stop_following(meter, target, verdict == LINEAGE_SHORT, true);
	else if (!members->count && target->followed)
		stop_following(meter, target, true, false);
}

static void set_parked(struct meter *meter, struct target *target, bool parked)
{
	if (target->parked == parked)
		return;
	for_each_tally(tally, meter, target, COUNT_BY_CGROUP) {
		tally_retire(meter, tally, 0, tally->slots);
		/* Whoever has arrived ran unseen until now. */
		tally->flawed |= !parked && tally->start_ns;
	}
	target->parked = parked;
	target->stale |= !parked;
}

void target_survey(struct meter *meter, struct target *target, const struct census *census)
{
	struct tid_list members = { 0 };
	int ret;

	if (!counter_plan_watches(&meter->plan))
		return;
	ret = tid_list_read(&members, meter->kernel, target->cgroup->directory);
	if (ret >= 0 || ret == -ENOENT || ret == -ENODEV) {
		target->threads = members.count;
		if (target->following)
			review_threads(meter, target, &members, census);
		if (meter->plan.quirks & QUIRK_BLOCKS_RMDIR)
			set_parked(meter, target, !members.count);
	} else {
		fail_all(meter, target, COUNT_BY_THREADS, "follow threads", ret);
		if (target->parked)
			fail_all(meter, target, COUNT_BY_CGROUP, "follow threads", ret);
	}
	tid_list_done(&members);
}

bool target_suspects(const struct target *target, const uint32_t *tids, size_t count)
{
	for (size_t i = 0; target->following && i < count; i++) {
		if (!intmap_find(&target->lineage.family, tids[i]))
			return true;
	}
	return count != target->threads;
}

void target_change_cpus(struct meter *meter, struct target *target, const struct cpus *gone,
			bool added)
{
	for_each_tally(tally, meter, target, COUNT_BY_CGROUP) {
		for (uint32_t cpu = 0; cpu < gone->end; cpu++) {
			if (cpus_has(gone, cpu))
				tally_retire(meter, tally, cpu, cpu + 1);
		}
		/* A CPU is at work before we hear of it. */
		tally->flawed |= added && tally->start_ns && !target->parked;
	}
	target->stale |= added;
}

/* Reads a tally that has descriptors, or could have. */
static void read_counts(struct meter *meter, struct target *target, struct tally *tally,
			struct record_counts *counts, uint64_t now_ns)
{
	uint64_t window_ns = sub_or_zero(counts->end_ns, counts->start_ns);

	if (!target->counting) {
		counts->status = COUNTS_SKIPPED;
		return;
	}
	if (tally->start_ns)
		counts->start_ns = tally->start_ns;
	counts->end_ns = now_ns;
	tally_read(meter, tally, counts);
	if (counts->status == COUNTS_FAILED && counts->origin == ORIGIN_THREADS &&
	    is_too_large(meter, target))
		counts->status = COUNTS_SKIPPED;
	if (counts->status == COUNTS_READ && tally->whole_ns &&
	    now_ns - tally->whole_ns < window_ns - window_ns / LATE_ONE_IN)
		counts->status = COUNTS_PARTIAL;
	tally->start_ns = now_ns;
	tally->whole_ns = 0;
}

/* Leaves whatever failed to be opened again for the next window. */
static void plan_retries(struct meter *meter, struct target *target)
{
	bool follow_anew = false;

	retire_orphans(meter, target);
	for (size_t i = 0; i < meter->plan.list.count; i++) {
		struct tally *tally = &target->tallies[i];

		target->stale |= tally->missing;
		follow_anew |= tally->missing && tally->event->method == COUNT_BY_THREADS;
	}
	/* A new event on one thread would miss the children that it already has. */
	if (follow_anew || !target->following) {
		for_each_tally(tally, meter, target, COUNT_BY_THREADS)
			tally_release(meter, tally);
		target->following = false;
		target->stale |= meter->plan.fds_per_thread != 0;
	}
}

void target_report(struct meter *meter, struct target *target, uint64_t start_ns, uint64_t end_ns,
		   bool partial)
{
	uint64_t now_ns = kernel_now(meter->kernel);

	for (size_t i = 0; i < meter->plan.list.count; i++) {
		struct tally *tally = &target->tallies[i];
		enum count_method method = tally->event->method;
		struct record record = { .type = RECORD_COUNTS, .time_ns = end_ns };
		struct record_counts *counts = &record.counts;

		*counts = (struct record_counts){
			.cgroup = tally->cgroup,
			.counter = tally->counter,
			.origin = method == COUNT_BY_THREADS ? ORIGIN_THREADS :
				  method == COUNT_BY_TRACE   ? ORIGIN_TRACE :
							       ORIGIN_CGROUP,
			.self_only = !meter->plan.can_count_cgroups ||
				     meter->plan.quirks & QUIRK_SELF_ONLY,
			.start_ns = min_u64(max_u64(start_ns, target->matched_ns), end_ns),
			.end_ns = end_ns,
		};
		if (method == COUNT_NOT_SUPPORTED)
			counts->status = COUNTS_NOT_SUPPORTED;
		else if (method == COUNT_NOT_POSSIBLE)
			counts->status = COUNTS_NOT_COUNTED;
		else if (method != COUNT_BY_TRACE)
			read_counts(meter, target, tally, counts, now_ns);
		if (partial && counts->status == COUNTS_READ)
			counts->status = COUNTS_PARTIAL;
		journal_add(meter->journal, &record);
	}
	plan_retries(meter, target);
}

void target_pause(struct meter *meter, struct target *target)
{
	/*
	 * Old kernels free a closed per-thread event only once the children that inherited it are
	 * gone, and hand it on until then. Opening new ones for each window would pile them up.
	 */
	for (size_t i = meter->plan.list.count; i--;) {
		struct tally *tally = &target->tallies[i];

		if (tally->event->method == COUNT_BY_THREADS)
			tally_stop(meter, tally);
		else
			tally_release(meter, tally);
	}
	plan_retries(meter, target);
	target->counting = false;
	target->stale = true;
}

void target_release(struct meter *meter, struct target *target)
{
	/* Members first, or the kernel would make each a group of its own. */
	for (size_t i = meter->plan.list.count; i--;)
		tally_release(meter, &target->tallies[i]);
	lineage_done(&target->lineage);
	target->counting = target->following = false;
	target->stale = true;
}
