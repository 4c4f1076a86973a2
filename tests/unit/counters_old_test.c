// SPDX-License-Identifier: Apache-2.0
/* Counting on doubles of old kernels, where each event gives 1,000 counts a millisecond. */
#include <unistd.h>

#include "tests/support/counter_rig.h"
#include "tests/support/suite.h"

#define UPTIME_TICKS 5000

static void spawn(struct rig *rig, unsigned int tid, unsigned int tgid, unsigned int ppid,
		  unsigned int tick, unsigned int flags)
{
	char text[128];

	snprintf(text, sizeof(text), "%u (a) b) S %u 1 1 0 -1 %u 0 0 0 0 0 0 0 0 20 0 1 0 %u 0\n",
		 tid, ppid, flags, tick);
	fake_kernel_put(rig->fake, text, "/proc/%u/task/%u/stat", tid, tid);
	snprintf(text, sizeof(text), "Name:\ta\nTgid:\t%u\n", tgid);
	fake_kernel_put(rig->fake, text, "/proc/%u/status", tid);
}

static void reap(struct rig *rig, unsigned int tid)
{
	ck_assert_int_eq(unlink(fake_kernel_path(rig->fake, "/proc/%u/task/%u/stat", tid, tid)), 0);
}

/* Has the processes 10, 11 and 12, which are older than any event. */
static struct rig *old_rig(const char *release, bool has_controller)
{
	struct rig *rig = rig_new(2);

	fake_kernel_put(rig->fake, release, "/proc/sys/kernel/osrelease");
	fake_kernel_put(rig->fake, "50.00 7.00\n", "/proc/uptime");
	rig->fake->lacks = has_controller ? FAKE_LACKS_EL6 : FAKE_LACKS_2_6_32;
	rig->config.can_count_cgroups = has_controller;
	for (unsigned int pid = 10; pid <= 12; pid++)
		spawn(rig, pid, pid, 1, 100, 0);
	return rig;
}

static struct rig *el6_rig(void)
{
	return old_rig("2.6.32-642.el6.x86_64\n", true);
}

static struct rig *threads_rig(void)
{
	struct rig *rig = old_rig("2.6.32.69\n", false);

	rig_start(rig, "faults");
	return rig;
}

START_TEST(el6_keeps_software_cgroup_events_out_of_a_trace)
{
	struct rig *rig = el6_rig();
	struct rig_cgroup *web;

	rig_put_cqm(rig->fake);
	rig_start(rig, "task-clock,cs,migrations,faults,{branches,cs:k},llc_occupancy");
	web = rig_add(rig, "10\n");
	rig_window(rig, 10, false);
	ck_assert_uint_eq(rig_cgroup_events(rig), 2); /* of branches */
	for (int i = 0; i < 3; i++) {
		assert_sample(web, i, SAMPLE_OK, 0);
		ck_assert_int_eq(web->samples[i].origin, ORIGIN_TRACE);
	}
	assert_sample(web, 3, SAMPLE_OK, 10000);
	ck_assert_int_eq(web->samples[3].origin, ORIGIN_THREADS);
	assert_sample(web, 4, SAMPLE_OK, 20000);
	ck_assert(web->samples[4].flags & SAMPLE_SELF_ONLY);
	ck_assert_int_eq(web->samples[5].origin, ORIGIN_THREADS);
	assert_sample(web, 6, SAMPLE_NOT_COUNTED, 0);
	rig_free(rig);
}
END_TEST

START_TEST(migrations_come_from_the_trace_where_the_kernel_charges_the_wrong_thread)
{
	static const struct {
		const char *release;
		bool has_controller, tracing;
		enum counts_origin switches, migrations;
	} cases[] = {
		{ "2.6.32.69\n", false, true, ORIGIN_THREADS, ORIGIN_TRACE },
		{ "3.10.0-1160.el7.x86_64\n", true, true, ORIGIN_CGROUP, ORIGIN_TRACE },
		{ "3.10.0-1160.el7.x86_64\n", true, false, ORIGIN_CGROUP, ORIGIN_CGROUP },
		{ "4.2.0\n", true, true, ORIGIN_CGROUP, ORIGIN_CGROUP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rig *rig = old_rig(cases[i].release, cases[i].has_controller);
		struct rig_cgroup *web;

		rig->config.tracing = cases[i].tracing;
		rig_start(rig, "cs,migrations");
		web = rig_add(rig, "10\n");
		rig_window(rig, 10, false);
		ck_assert_int_eq(web->samples[0].origin, cases[i].switches);
		ck_assert_int_eq(web->samples[1].origin, cases[i].migrations);
		rig_free(rig);
	}
}
END_TEST

START_TEST(el6_lets_go_of_an_empty_cgroup)
{
	struct rig *rig = el6_rig();
	struct rig_cgroup *web, *empty;

	rig->config.tracing = false;
	rig_start(rig, "cs");
	web = rig_add(rig, "10\n");
	empty = rig_add(rig, "");
	rig_open(rig);
	ck_assert_uint_eq(rig_cgroup_events(rig), 2);
	rig_set_threads(rig, web, "");
	rig_run(rig, 250);
	ck_assert_uint_eq(rig_cgroup_events(rig), 0);
	rig_run(rig, 750);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_OK, 500000);
	assert_sample(empty, 0, SAMPLE_OK, 0);

	rig_open(rig);
	rig_run(rig, 100);
	rig_set_threads(rig, empty, "11\n");
	rig->observer->members(rig->observer, &empty->cgroup, (uint32_t[]){ 11 }, 1);
	rig_run(rig, 900);
	rig_close(rig, true);
	assert_sample(empty, 0, SAMPLE_PARTIAL, 1800000);
	ck_assert_uint_eq(counters_deadline_ns(rig->counters), UINT64_MAX);

	/* Events that are only prepared block it just the same. */
	counters_prepare(rig->counters);
	ck_assert_uint_eq(rig_cgroup_events(rig), 2);
	rig_set_threads(rig, empty, "");
	rig_run(rig, 250);
	ck_assert_uint_eq(rig_cgroup_events(rig), 0);
	rig_free(rig);
}
END_TEST

START_TEST(el7_counts_survive_bad_times)
{
	struct rig *rig = old_rig("3.10.0-1160.el7.x86_64\n", true);
	struct rig_cgroup *parent;

	rig_start(rig, "cs");
	parent = rig_add(rig, "");
	rig_window(rig, 10, false);
	rig_open(rig);
	rig_run(rig, 10);
	fake_kernel_sync(rig->fake);
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(rig->fake, event));)
		event->enabled_ns = event->running_ns = event->cpu ? 10 * NS_PER_MS : 0;
	rig_close(rig, false);
	assert_sample(parent, 0, SAMPLE_OK, 20000);
	ck_assert_uint_eq(parent->samples[0].enabled_ns, 0);
	ck_assert_uint_eq(parent->samples[0].flags & SAMPLE_SELF_ONLY, 0);
	rig_free(rig);
}
END_TEST

START_TEST(children_are_not_counted_twice)
{
	struct rig *rig = threads_rig();
	struct rig_cgroup *web = rig_add(rig, "11\n10\n10\n");

	rig_open(rig);
	ck_assert(fake_kernel_next_event(rig->fake, NULL)->attr.inherit);
	spawn(rig, 20, 20, 10, UPTIME_TICKS + 1, 0); /* a child */
	spawn(rig, 21, 20, 10, UPTIME_TICKS + 1, 0); /* its thread */
	rig_set_threads(rig, web, "10\n11\n20\n21\n22\n");
	rig_run(rig, 500);
	reap(rig, 10);
	spawn(rig, 11, 11, 1, 100, 4); /* exiting */
	rig_set_threads(rig, web, "20\n21\n");
	rig_run(rig, 500);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_OK, 2000000);
	ck_assert_int_eq(web->samples[0].origin, ORIGIN_THREADS);
	ck_assert(web->samples[0].flags & SAMPLE_SELF_ONLY);
	ck_assert_uint_eq(rig->fake->calls[FAKE_PERF_OPEN], 1 + 2);

	reap(rig, 20);
	reap(rig, 21);
	rig_set_threads(rig, web, "");
	rig_window(rig, 1000, false);
	assert_sample(web, 0, SAMPLE_OK, 500000);
	ck_assert_uint_eq(rig->fake->open_fds, 0);
	rig_free(rig);
}
END_TEST

START_TEST(a_thread_has_one_group_where_more_would_race_with_fork)
{
	for (int too_many = 0; too_many < 2; too_many++) {
		struct rig *rig = old_rig("2.6.32.69\n", false);
		struct rig_cgroup *web;
		size_t groups = 0;

		rig_start(rig, too_many ? "cs,cycles,instructions,branches" : NULL);
		web = rig_add(rig, "10\n");
		rig_window(rig, 10, false);
		for (struct fake_event *at = NULL; (at = fake_kernel_next_event(rig->fake, at));)
			groups += at->leader == at;
		ck_assert_uint_eq(groups, too_many ? 4 : 1);
		assert_sample(web, 3, too_many ? SAMPLE_PARTIAL : SAMPLE_OK, 10000);
		rig_free(rig);
	}
}
END_TEST

START_TEST(only_hardware_counts_of_threads_are_scaled)
{
	for (int hardware = 0; hardware < 2; hardware++) {
		struct rig *rig = old_rig("2.6.32\n", false);
		struct rig_cgroup *web;

		rig_start(rig, hardware ? "faults,branches" : "faults");
		web = rig_add(rig, "10\n");
		rig_open(rig);
		rig_run(rig, 10);
		for (struct fake_event *at = NULL; (at = fake_kernel_next_event(rig->fake, at));)
			at->enabled_ns += 10 * NS_PER_MS;
		rig_close(rig, false);
		assert_sample(web, 0, SAMPLE_OK, hardware ? 20000 : 10000);
		rig_free(rig);
	}
}
END_TEST

START_TEST(a_thread_that_moves_in_makes_a_partial_sample)
{
	struct rig *rig = threads_rig();
	struct rig_cgroup *web = rig_add(rig, "10\n");

	spawn(rig, 13, 10, 1, UPTIME_TICKS - 1, 0); /* a relative, but too old to have inherited */
	rig_open(rig);
	rig_set_threads(rig, web, "10\n13\n");
	rig_run(rig, 1000);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 1000000 + 750000);
	rig_window(rig, 1000, false);
	assert_sample(web, 0, SAMPLE_OK, 2000000);
	rig_free(rig);
}
END_TEST

START_TEST(a_thread_that_moves_out_is_not_counted_in_both)
{
	struct rig *rig = threads_rig();
	struct rig_cgroup *from = rig_add(rig, "10\n11\n"), *to = rig_add(rig, "");

	rig_open(rig);
	rig_set_threads(rig, from, "10\n");
	rig_set_threads(rig, to, "11\n");
	rig_run(rig, 1000);
	rig_close(rig, false);
	assert_sample(from, 0, SAMPLE_PARTIAL, 750000);
	ck_assert_uint_eq(from->samples[0].duration_ns, 750 * NS_PER_MS);
	assert_sample(to, 0, SAMPLE_PARTIAL, 750000);
	assert_contains(rig->operation, "moved out");
	rig_free(rig);
}
END_TEST

START_TEST(a_child_that_left_unseen_is_noticed)
{
	struct rig *rig = threads_rig();
	struct rig_cgroup *agent = rig_add(rig, "10\n");

	rig_open(rig);
	rig_run(rig, 990);
	spawn(rig, 20, 20, 10, UPTIME_TICKS + 99, 0);
	rig_close(rig, false);
	assert_sample(agent, 0, SAMPLE_NOT_COUNTED, 0);
	fake_kernel_put(rig->fake, "51.00 7.00\n", "/proc/uptime");
	rig_window(rig, 1000, false);
	assert_sample(agent, 0, SAMPLE_OK, 1000000);
	rig_free(rig);
}
END_TEST

static long fork_during_the_open(struct fake_kernel *fake, const struct fake_call *call)
{
	struct rig *rig = fake->ctx;

	if (call->kind == FAKE_PERF_OPEN) {
		spawn(rig, 20, 20, 10, UPTIME_TICKS, 0);
		rig_set_threads(rig, rig->cgroups, "10\n20\n");
	}
	return FAKE_PASS;
}

START_TEST(a_child_that_raced_the_open_is_not_trusted)
{
	struct rig *rig = threads_rig();
	struct rig_cgroup *web = rig_add(rig, "10\n");

	rig->fake->ctx = rig;
	rig->fake->hook = fork_during_the_open;
	rig_window(rig, 1000, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 1000000 + 750000);
	rig_free(rig);
}
END_TEST

START_TEST(nor_is_one_that_no_list_showed_until_later)
{
	struct rig *rig = threads_rig();
	struct rig_cgroup *web = rig_add(rig, "10\n");

	rig_open(rig);
	spawn(rig, 20, 20, 10, UPTIME_TICKS, 0);
	rig_set_threads(rig, web, "10\n20\n");
	rig_run(rig, 1000);
	rig_close(rig, false);
	assert_sample(web, 0, SAMPLE_PARTIAL, 1000000 + 750000);
	rig_free(rig);
}
END_TEST

START_TEST(thread_events_outlast_a_pause)
{
	struct rig *rig = old_rig("2.6.32\n", false);
	struct rig_cgroup *web;

	rig_start(rig, "faults,cs");
	web = rig_add(rig, "10\n");
	for (int i = 0; i < 3; i++) {
		rig_window(rig, 100, true);
		assert_sample(web, 0, SAMPLE_OK, 100000);
		for (struct fake_event *at = NULL; (at = fake_kernel_next_event(rig->fake, at));)
			ck_assert(!at->enabled);
		rig_run(rig, 500);
	}
	ck_assert_uint_eq(rig->fake->calls[FAKE_PERF_OPEN], 2 + 2);
	rig_set_threads(rig, web, "11\n12\n");
	rig_window(rig, 100, true);
	assert_sample(web, 0, SAMPLE_OK, 200000);
	ck_assert_uint_eq(rig->errors, 0);
	rig_free(rig);
}
END_TEST

START_TEST(threads_take_turns_and_a_giant_blocks_nobody)
{
	struct rig *rig = old_rig("2.6.32\n", false);
	struct rig_cgroup *giant, *pair, *single;

	rig->config.max_fds = 2;
	rig_start(rig, "faults");
	giant = rig_add(rig, "1\n2\n3\n");
	pair = rig_add(rig, "10\n11\n");
	single = rig_add(rig, "12\n");
	for (int window = 0; window < 4; window++) {
		rig_window(rig, 10, false);
		assert_sample(giant, 0, SAMPLE_SKIPPED, 0);
		assert_sample(window % 2 ? single : pair, 0, SAMPLE_OK, window % 2 ? 10000 : 20000);
		assert_sample(window % 2 ? pair : single, 0, SAMPLE_SKIPPED, 0);
	}
	rig_free(rig);
}
END_TEST

/* Returns whether the failure came to pass. */
static bool fail_one_call(size_t nth)
{
	struct rig *rig = el6_rig();
	struct rig_cgroup *web;
	bool failed;

	rig_start(rig, "{faults,minor-faults},branches");
	web = rig_add(rig, "10\n11\n");
	fake_kernel_fail(rig->fake, FAKE_ANY, nth, EIO);
	for (int window = 0; window < 4; window++) {
		if (window == 2)
			fake_kernel_fail(rig->fake, FAKE_ANY, 0, 0);
		rig_window(rig, 300, window == 0);
		for (int i = 0; i < 3; i++) {
			bool ok = web->samples[i].status == SAMPLE_OK;

			ck_assert_msg(ok ? web->samples[i].count == 600000 :
					   web->samples[i].count <= 600000 && window < 3,
				      "call %zu, window %d, event %d", nth, window, i);
		}
	}
	failed = rig->fake->failures;
	rig_free(rig);
	return failed;
}

START_TEST(no_failed_call_makes_a_silently_wrong_count)
{
	size_t nth = 1;

	while (fail_one_call(nth))
		nth++;
	ck_assert_uint_gt(nth, 40);
}
END_TEST

TEST_MAIN(el6_keeps_software_cgroup_events_out_of_a_trace, el6_lets_go_of_an_empty_cgroup,
	  migrations_come_from_the_trace_where_the_kernel_charges_the_wrong_thread,
	  el7_counts_survive_bad_times, children_are_not_counted_twice,
	  only_hardware_counts_of_threads_are_scaled,
	  a_thread_has_one_group_where_more_would_race_with_fork,
	  a_thread_that_moves_in_makes_a_partial_sample,
	  a_thread_that_moves_out_is_not_counted_in_both, a_child_that_left_unseen_is_noticed,
	  nor_is_one_that_no_list_showed_until_later, a_child_that_raced_the_open_is_not_trusted,
	  thread_events_outlast_a_pause, threads_take_turns_and_a_giant_blocks_nobody,
	  no_failed_call_makes_a_silently_wrong_count)
