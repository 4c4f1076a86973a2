// SPDX-License-Identifier: Apache-2.0
/* Counting on the kernel's double, where each CPU gives 1,000 counts a millisecond by default. */
#include <stdlib.h>

#include "tests/support/counter_rig.h"
#include "tests/support/suite.h"

START_TEST(continuous_windows_miss_nothing)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;
	size_t opens;

	rig_start(rig, "task-clock,cs");
	web = rig_add(rig, "");
	counters_prepare(rig->counters);
	fake_kernel_advance(rig->fake, 50 * NS_PER_MS);
	rig_window(rig, 100, false);
	assert_sample(web, 0, SAMPLE_OK, 200 * NS_PER_MS);
	ck_assert_str_eq(web->samples[0].unit, "ns");
	ck_assert_uint_eq(web->samples[0].flags & SAMPLE_SELF_ONLY, 0);

	opens = rig->fake->calls[FAKE_PERF_OPEN];
	fake_kernel_advance(rig->fake, 3 * NS_PER_MS);
	rig_window(rig, 100, false);
	assert_sample(web, 1, SAMPLE_OK, 206000);
	ck_assert_uint_eq(web->samples[1].duration_ns, 103 * NS_PER_MS);
	ck_assert_uint_eq(rig->fake->calls[FAKE_PERF_OPEN], opens);
	ck_assert_uint_eq(counters_deadline_ns(rig->counters), UINT64_MAX);
	rig_free(rig);
}
END_TEST

START_TEST(a_pause_costs_and_counts_nothing)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;

	rig_start(rig, "cs");
	web = rig_add(rig, "");
	for (int i = 0; i < 3; i++) {
		rig_window(rig, 10, true);
		assert_sample(web, 0, SAMPLE_OK, 20000);
		ck_assert_uint_eq(rig->fake->open_fds, 0);
		rig_run(rig, 50);
	}
	rig_free(rig);
}
END_TEST

static unsigned int only_the_first_runs(struct fake_kernel *fake, const struct fake_event *event)
{
	(void)fake;
	return !event->cgroup ? 100 : strcmp(event->cgroup, "/cg/1") ? 0 : 50;
}

START_TEST(multiplexed_counts_are_scaled)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *busy, *idle;

	rig->fake->running_percent = 25;
	rig->fake->busy_percent = only_the_first_runs;
	rig_start(rig, "cycles,cs");
	busy = rig_add(rig, "");
	idle = rig_add(rig, "");
	rig_window(rig, 1000, false);
	assert_sample(busy, 0, SAMPLE_OK, 2 * NS_PER_S);
	ck_assert_uint_eq(busy->samples[0].raw, NS_PER_S / 2);
	assert_sample(idle, 0, SAMPLE_OK, 0);

	rig->fake->running_percent = 0;
	rig_window(rig, 1000, false);
	assert_sample(busy, 0, SAMPLE_NOT_COUNTED, 0);
	assert_sample(busy, 1, SAMPLE_OK, 1000000);
	rig_free(rig);
}
END_TEST

START_TEST(unsupported_events_cost_nothing)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;
	char *plan;

	rig->fake->hw_counters = 0;
	rig_start(rig, "{cycles,cs,faults}");
	web = rig_add(rig, "");
	rig_window(rig, 10, false);
	assert_sample(web, 0, SAMPLE_NOT_SUPPORTED, 0);
	assert_sample(web, 2, SAMPLE_OK, 20000);
	ck_assert_uint_eq(rig_cgroup_events(rig), 4);
	ck_assert_uint_eq(rig->errors, 0);
	plan = rig_plan(rig, 2000);
	assert_contains(plan, "not supported on this host");
	assert_contains(plan, "4 for each of 2000 cgroups = 8000, plus 2; at most 4096");
	assert_contains(plan, "1023 at a time, each at least once in 2 windows");
	free(plan);
	rig_free(rig);
}
END_TEST

START_TEST(none_opens_nothing)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;

	rig->fake->perf_errno = EACCES;
	rig->config.max_fds = 0;
	rig_start(rig, "none");
	web = rig_add(rig, "");
	rig_window(rig, 10, true);
	rig_remove(rig, web);
	ck_assert_uint_eq(web->sample_counts[0] + rig->errors + rig->fake->calls[FAKE_PERF_OPEN],
			  0);
	rig_free(rig);
}
END_TEST

START_TEST(start_up_refusals_name_the_remedy)
{
	static const char five[] = "{cycles,instructions,branches,branch-misses,bus-cycles}";
	struct rig *rig = rig_new(8);

	ck_assert_int_eq(rig_try(rig, five), -EINVAL);
	assert_contains(rig->err.text, "from cycles to bus-cycles cannot be counted all at once");
	rig->config.max_fds = 47;
	ck_assert_int_eq(rig_try(rig, NULL), -EINVAL);
	assert_contains(rig->err.text, "48 descriptors on 8 CPUs, and only 47");

	rig->fake->perf_errno = EPERM;
	ck_assert_int_eq(rig_try(rig, "cs"), -EPERM);
	assert_contains(rig->err.text, "seccomp");
	fake_kernel_put(rig->fake, "2\n", "/proc/sys/kernel/perf_event_paranoid");
	ck_assert_int_eq(rig_try(rig, "cs"), -EPERM);
	assert_contains(rig->err.text, "perf_event_paranoid is 2; run as root, grant CAP_PERFMON");
	rig_free(rig);
}
END_TEST

static size_t count_groups(struct rig *rig)
{
	size_t groups = 0;

	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(rig->fake, event));)
		groups += event->cgroup && event->leader == event;
	return groups;
}

START_TEST(groups_are_kept_unless_weak)
{
	static const struct {
		const char *spec;
		size_t groups;
	} cases[] = {
		{ "{cycles,instructions},branches", 2 },
		{ "{cycles,instructions,branches,branch-misses,bus-cycles}:W", 5 },
		{ "cycles,cs,faults,{branches,task-clock}", 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rig *rig = rig_new(1);
		struct rig_cgroup *web;

		rig_start(rig, cases[i].spec);
		web = rig_add(rig, "");
		rig_window(rig, 10, false);
		ck_assert_uint_eq(count_groups(rig), cases[i].groups);
		assert_sample(web, 2, SAMPLE_OK, 10000);
		rig_free(rig);
	}
}
END_TEST

START_TEST(cgroups_come_and_go_inside_a_window)
{
	struct rig *rig = rig_new(1);
	struct rig_cgroup *steady, *leaving, *coming, *brief;

	rig_start(rig, "cs");
	steady = rig_add(rig, "");
	leaving = rig_add(rig, "");
	rig_open(rig);
	rig_run(rig, 2);
	coming = rig_add(rig, "");
	brief = rig_add(rig, "");
	rig_run(rig, 95);
	rig_remove(rig, leaving);
	rig_remove(rig, brief);
	rig_run(rig, 3);
	rig_close(rig, false);
	assert_sample(steady, 0, SAMPLE_OK, 100000);
	assert_sample(leaving, 0, SAMPLE_PARTIAL, 97000);
	assert_sample(coming, 0, SAMPLE_PARTIAL, 98000);
	assert_sample(brief, 0, SAMPLE_PARTIAL, 95000);
	ck_assert_uint_eq(brief->samples[0].start_ns, FAKE_START_NS + 2 * NS_PER_MS);
	ck_assert_uint_eq(brief->samples[0].duration_ns, 95 * NS_PER_MS);
	ck_assert_uint_eq(rig->errors, 0);
	ck_assert_uint_eq(rig_cgroup_events(rig), 2);

	rig_window(rig, 100, false);
	assert_sample(coming, 0, SAMPLE_OK, 100000);
	ck_assert_uint_eq(leaving->sample_counts[0], 0);
	rig_free(rig);
}
END_TEST

START_TEST(a_cgroup_matched_twice_has_one_sample)
{
	struct rig *rig = rig_new(1);
	struct rig_cgroup *web;

	rig_start(rig, "cs");
	web = rig_add(rig, "");
	rig_open(rig);
	rig_run(rig, 10);
	rig->observer->unmatched(rig->observer, &web->cgroup, false);
	rig->observer->matched(rig->observer, &web->cgroup);
	rig_run(rig, 10);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 10000);
	rig_window(rig, 20, false);
	assert_sample(web, 0, SAMPLE_OK, 20000);
	rig_free(rig);
}
END_TEST

START_TEST(a_late_start_is_partial)
{
	struct rig *rig = rig_new(1);
	struct rig_cgroup *web;

	rig_start(rig, "cs");
	web = rig_add(rig, "");
	counters_open_window(rig->counters, rig->fake->now_ns - 20 * NS_PER_MS);
	rig_run(rig, 80);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 80000);
	rig_free(rig);
}
END_TEST

START_TEST(a_slow_retry_is_partial)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;
	uint64_t start_ns;

	rig_start(rig, "cs");
	web = rig_add(rig, "");
	fake_kernel_fail(rig->fake, FAKE_PERF_OPEN, 4, EBUSY); /* after two clocks and CPU 0 */
	rig_window(rig, 10, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 10000);

	/* As when an open waits for a lock. */
	start_ns = rig->fake->now_ns;
	fake_kernel_advance(rig->fake, 50 * NS_PER_MS);
	web->sample_counts[0] = 0;
	counters_open_window(rig->counters, start_ns);
	rig_run(rig, 50);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 150000);
	rig_free(rig);
}
END_TEST

static void take_turns(bool pause)
{
	enum {
		CGROUPS = 1000,
		AT_ONCE = 960 / 8,
		WINDOWS = 18
	};
	static unsigned int turns[CGROUPS], waited[CGROUPS];
	struct rig *rig = rig_new(2);

	rig->fake->fd_limit = 963;
	rig->config.max_fds = 962;
	rig_start(rig, "cs,faults,migrations,branches");
	for (int i = 0; i < CGROUPS; i++)
		rig_add(rig, "");
	for (int window = 0; window < WINDOWS; window++) {
		unsigned int counted = 0;

		counters_prepare(rig->counters);
		rig_window(rig, 10, pause);
		for (int i = 0; i < CGROUPS; i++) {
			const struct event_sample *sample = &rig->cgroups[i].samples[3];
			bool ok = sample->status == SAMPLE_OK && sample->count == 20000;

			counted += ok;
			turns[i] += ok;
			waited[i] = ok ? 0 : waited[i] + 1;
			if ((!ok && sample->status != SAMPLE_SKIPPED) ||
			    rig->cgroups[i].sample_counts[3] != 1 || waited[i] > CGROUPS / AT_ONCE)
				ck_abort_msg("cgroup %d in window %d", i, window);
		}
		ck_assert_uint_eq(counted, AT_ONCE);
		ck_assert_uint_eq(rig->errors, 0);
	}
	for (int i = 0; i < CGROUPS; i++)
		ck_assert(turns[i] == 2 || turns[i] == 3);
	rig_free(rig);
}

START_TEST(cgroups_take_fair_turns)
{
	take_turns(false);
}
END_TEST

START_TEST(turns_go_on_across_pauses)
{
	take_turns(true);
}
END_TEST

START_TEST(turns_reopen_no_more_than_they_must)
{
	struct rig *rig = rig_new(1);
	struct rig_cgroup *late;
	size_t opens;

	rig->config.max_fds = 11;
	rig_start(rig, "cs");
	for (int i = 0; i < 10; i++)
		rig_add(rig, "");
	rig_open(rig);
	late = rig_add(rig, "");
	rig_run(rig, 10);
	rig_close(rig, false);
	assert_sample(late, 0, SAMPLE_SKIPPED, 0);
	opens = rig->fake->calls[FAKE_PERF_OPEN];
	rig_window(rig, 10, false);
	assert_sample(late, 0, SAMPLE_OK, 10000);
	assert_sample(&rig->cgroups[0], 0, SAMPLE_SKIPPED, 0);
	ck_assert_uint_eq(rig->fake->calls[FAKE_PERF_OPEN], opens + 1);
	rig_free(rig);
}
END_TEST

static void set_online(struct rig *rig, uint32_t cpu, bool online)
{
	fake_kernel_set_online(rig->fake, cpu, online);
	counters_set_cpus(rig->counters, &rig->fake->online);
}

START_TEST(hotplug_is_followed)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;

	rig_start(rig, "cs,faults");
	web = rig_add(rig, "");
	rig_open(rig);
	rig_run(rig, 30);
	set_online(rig, 1, false);
	rig_run(rig, 70);
	rig_close(rig, false);
	assert_sample(web, 1, SAMPLE_OK, 130000);
	ck_assert_uint_eq(rig_cgroup_events(rig), 2);

	rig_open(rig);
	set_online(rig, 1, true);
	rig_run(rig, 10);
	set_online(rig, 1, false);
	rig_run(rig, 10);
	set_online(rig, 1, true);
	rig_run(rig, 80);
	rig_close(rig, false);
	assert_sample(web, 1, SAMPLE_PARTIAL, 190000);

	rig_window(rig, 100, false);
	assert_sample(web, 1, SAMPLE_OK, 200000);
	ck_assert_uint_eq(rig->errors, 0);
	rig_free(rig);
}
END_TEST

START_TEST(a_cpu_that_came_back_unnoticed_is_counted_again)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;

	rig_start(rig, "cs,faults");
	web = rig_add(rig, "");
	rig_open(rig);
	rig_run(rig, 30);
	fake_kernel_set_online(rig->fake, 1, false);
	fake_kernel_set_online(rig->fake, 1, true);
	rig_run(rig, 70);
	rig_close(rig, false);
	assert_sample(web, 1, SAMPLE_PARTIAL, 30000 + web->samples[1].duration_ns / 1000);
	ck_assert_str_eq(rig->operation, "CPU hotplug");
	rig_window(rig, 100, false);
	assert_sample(web, 1, SAMPLE_OK, 200000);
	rig_free(rig);
}
END_TEST

/* The CPUs' clocks move only at ticks, 10 ms apart. */
static long read_coarse_clock(struct fake_kernel *fake, const struct fake_call *call)
{
	uint64_t value_ns = (fake->now_ns - FAKE_START_NS) / (10 * NS_PER_MS) * (10 * NS_PER_MS);

	if (call->kind != FAKE_READ || call->size != sizeof(value_ns))
		return FAKE_PASS;
	memcpy(call->data, &value_ns, sizeof(value_ns));
	return sizeof(value_ns);
}

START_TEST(a_coarse_clock_is_not_taken_for_hotplug)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;

	rig_start(rig, "cs");
	web = rig_add(rig, "");
	rig->fake->hook = read_coarse_clock;
	rig_window(rig, 104, false);
	assert_sample(web, 0, SAMPLE_OK, 220000);
	ck_assert_uint_eq(rig->errors, 0);
	rig_free(rig);
}
END_TEST

START_TEST(new_cpus_cannot_break_the_budget)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *web;

	fake_kernel_set_online(rig->fake, 1, false);
	rig->config.max_fds = 1;
	rig_start(rig, "cs");
	web = rig_add(rig, "");
	rig_open(rig);
	set_online(rig, 1, true);
	rig_run(rig, 10);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 10000);
	rig_window(rig, 10, false);
	assert_sample(web, 0, SAMPLE_SKIPPED, 0);
	assert_contains(rig->operation, "--max-fds");
	rig_free(rig);
}
END_TEST

static long refuse_branches(struct fake_kernel *fake, const struct fake_call *call)
{
	(void)fake;
	return call->kind == FAKE_PERF_OPEN && call->event->attr.type == PERF_TYPE_HARDWARE &&
			       (!strcmp(call->path, "/cg/1") || call->event->cpu == 1) ?
		       -EBUSY :
		       FAKE_PASS;
}

START_TEST(a_failed_open_touches_only_its_samples)
{
	struct rig *rig = rig_new(2);
	struct rig_cgroup *first, *second;

	rig_start(rig, "{branches,cs}");
	first = rig_add(rig, "");
	second = rig_add(rig, "");
	rig->fake->hook = refuse_branches;
	rig_window(rig, 10, false);
	assert_sample(first, 0, SAMPLE_FAILED, 0);
	assert_sample(second, 0, SAMPLE_PARTIAL, 10000);
	assert_sample(first, 1, SAMPLE_OK, 20000);
	ck_assert_uint_eq(rig->errors, 3);
	ck_assert_uint_eq(rig->error.errnum, EBUSY);
	ck_assert_uint_eq(rig->error.counter, 1);

	rig->fake->hook = NULL;
	rig_window(rig, 10, false);
	assert_sample(first, 0, SAMPLE_OK, 20000);
	assert_sample(second, 0, SAMPLE_OK, 20000);
	rig_free(rig);
}
END_TEST

/* Returns whether the failure came to pass. */
static bool fail_one_call(size_t nth, bool pause)
{
	struct rig *rig = rig_new(2);
	unsigned int errors = 0, spoilt = 0;
	bool failed;

	rig_start(rig, "cs,faults,branches");
	rig_add(rig, "");
	rig_add(rig, "");
	fake_kernel_fail(rig->fake, FAKE_ANY, nth, EIO);
	for (int window = 0; window < 3; window++) {
		if (window == 2)
			fake_kernel_fail(rig->fake, FAKE_ANY, 0, 0);
		rig_window(rig, 10, pause);
		errors += rig->errors;
		for (int i = 0; i < 6; i++) {
			const struct event_sample *sample = &rig->cgroups[i / 3].samples[i % 3];

			ck_assert_uint_le(sample->count, 20000);
			ck_assert_int_eq(sample->status == SAMPLE_OK, sample->count == 20000);
			ck_assert(sample->status == SAMPLE_OK || window < 2);
			spoilt |= (sample->status != SAMPLE_OK) << (i / 3);
		}
	}
	failed = rig->fake->failures;
	ck_assert_int_eq(errors > 0, failed);
	ck_assert_uint_ne(spoilt, 3);
	rig_free(rig);
	return failed;
}

START_TEST(no_failed_call_makes_a_silently_short_count)
{
	for (int pause = 0; pause < 2; pause++) {
		size_t nth = 1;

		while (fail_one_call(nth, pause))
			nth++;
		ck_assert_uint_gt(nth, 40);
	}
}
END_TEST

/* Each package holds 10 units more than the one before. The cgroup never runs on CPU 0. */
static long read_occupancy(struct fake_kernel *fake, const struct fake_call *call)
{
	struct fake_event *event = NULL;
	uint64_t ran_ns = fake->now_ns - FAKE_START_NS;

	while (call->kind == FAKE_READ && (event = fake_kernel_next_event(fake, event))) {
		uint64_t words[3] = { 10 + 10 * (uint64_t)(event->cpu / 2), ran_ns, ran_ns };

		if (event->fd != call->fd || !event->cgroup)
			continue;
		if (!event->cpu)
			memset(words, 0, sizeof(words));
		memcpy(call->data, words, sizeof(words));
		return sizeof(words);
	}
	return FAKE_PASS;
}

START_TEST(a_gauge_counts_once_a_package)
{
	struct rig *rig = rig_new(4);
	struct rig_cgroup *web;

	rig_put_cqm(rig->fake);
	for (int cpu = 0; cpu < 4; cpu++)
		fake_kernel_put(rig->fake, cpu < 2 ? "0\n" : "1\n",
				"/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
	rig_start(rig, "intel_cqm/llc_occupancy/");
	rig->fake->hook = read_occupancy;
	web = rig_add(rig, "");
	for (int window = 0; window < 2; window++) {
		rig_window(rig, 10, false);
		assert_sample(web, 0, SAMPLE_OK, (10 + 20) * 65536);
	}
	ck_assert_str_eq(web->samples[0].event, "intel_cqm/llc_occupancy/");
	rig_window(rig, 0, false);
	assert_sample(web, 0, SAMPLE_NOT_COUNTED, 0);
	rig_free(rig);
}
END_TEST

/* Atoms have no bus-cycles, and neither kind takes the other's events. */
static long act_hybrid(struct fake_kernel *fake, const struct fake_call *call)
{
	const struct fake_event *event = call->event;
	uint64_t pmu;

	(void)fake;
	if (call->kind != FAKE_PERF_OPEN || event->attr.type == PERF_TYPE_SOFTWARE)
		return FAKE_PASS;
	pmu = event->attr.config >> 32 ?: 4;
	if (pmu != (event->cpu < 2 ? 4 : 10) ||
	    (pmu == 10 && (uint32_t)event->attr.config == PERF_COUNT_HW_BUS_CYCLES))
		return -ENOENT;
	return FAKE_PASS;
}

START_TEST(hybrid_cores_add_up)
{
	struct rig *rig = rig_new(4);
	struct rig_cgroup *web;

	rig_put_hybrid(rig->fake);
	rig->fake->hook = act_hybrid;
	rig_start(rig, "{cpu_atom/branches/,branches},bus-cycles");
	web = rig_add(rig, "");
	rig_window(rig, 10, false);
	assert_sample(web, 0, SAMPLE_OK, 20000);
	assert_sample(web, 1, SAMPLE_OK, 40000);
	assert_sample(web, 2, SAMPLE_PARTIAL, 20000);
	ck_assert_uint_eq(rig->errors, 0);
	rig_free(rig);
}
END_TEST

TEST_MAIN(continuous_windows_miss_nothing, a_pause_costs_and_counts_nothing,
	  multiplexed_counts_are_scaled, unsupported_events_cost_nothing, none_opens_nothing,
	  start_up_refusals_name_the_remedy, groups_are_kept_unless_weak,
	  cgroups_come_and_go_inside_a_window, a_cgroup_matched_twice_has_one_sample,
	  a_late_start_is_partial, a_slow_retry_is_partial, cgroups_take_fair_turns,
	  turns_go_on_across_pauses, turns_reopen_no_more_than_they_must, hotplug_is_followed,
	  a_coarse_clock_is_not_taken_for_hotplug, a_cpu_that_came_back_unnoticed_is_counted_again,
	  new_cpus_cannot_break_the_budget, a_failed_open_touches_only_its_samples,
	  no_failed_call_makes_a_silently_short_count, a_gauge_counts_once_a_package,
	  hybrid_cores_add_up)
