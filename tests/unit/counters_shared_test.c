// SPDX-License-Identifier: Apache-2.0
/* Shared counters on the kernel's double, where "branches" gives 1,000 counts a millisecond. */
#include "tests/support/counter_rig.h"
#include "tests/support/fake_shared.h"
#include "tests/support/suite.h"

enum {
	IDLE = 1,
	WEB,
	DB,
	WORKER
};
enum {
	CLOCK,
	SWITCHES,
	FAULTS,
	BRANCHES
};

static struct rig *rig;
static struct rig_cgroup *web, *db;

static void make_rig(uint32_t cpus)
{
	rig = rig_new(cpus);
	rig->config.hierarchy = HIERARCHY_V2;
	fake_shared_start(rig->fake);
}

static void start(void)
{
	rig_start(rig, "task-clock,cs,faults,branches");
	web = rig_add(rig, "");
	db = rig_add(rig, "");
}

static void run(uint32_t cpu, uint32_t cgroup, unsigned int ms)
{
	fake_shared_switch(cpu, cgroup, false);
	rig_run(rig, ms);
}

START_TEST(gains_go_to_whoever_had_the_cpu_and_to_its_ancestors)
{
	make_rig(2);
	fake_shared_set_parent(WORKER, WEB);
	start();
	rig_open(rig);
	run(0, WEB, 3);
	fake_shared_fault(0);
	run(0, IDLE, 5);
	fake_shared_fault(0);
	run(1, WORKER, 7);
	fake_shared_fault(1);
	run(1, DB, 10);
	rig_close(rig, false);
	assert_sample(web, CLOCK, SAMPLE_OK, 10 * NS_PER_MS);
	assert_sample(web, SWITCHES, SAMPLE_OK, 2);
	assert_sample(web, FAULTS, SAMPLE_OK, 2);
	assert_sample(web, BRANCHES, SAMPLE_OK, 10000);
	assert_sample(db, CLOCK, SAMPLE_OK, 10 * NS_PER_MS);
	assert_sample(db, SWITCHES, SAMPLE_OK, 0);
	ck_assert_uint_eq(rig_cgroup_events(rig), 0);

	/* The thread never leaves, and the other cgroup's old gains lie in the half that is read.
	 */
	for (int i = 0; i < 2; i++) {
		rig_window(rig, 20, false);
		assert_sample(db, BRANCHES, SAMPLE_OK, 20000);
		assert_sample(web, BRANCHES, SAMPLE_OK, 0);
	}
	rig_free(rig);
}
END_TEST

START_TEST(multiplexing_is_made_up_for_on_each_cpu)
{
	make_rig(2);
	start();
	rig_open(rig);
	run(0, WEB, 10);
	run(0, IDLE, 0);
	fake_kernel_sync(rig->fake);
	rig->fake->running_percent = 50;
	run(1, WEB, 10);
	run(1, IDLE, 0);
	rig_close(rig, false);
	assert_sample(web, BRANCHES, SAMPLE_OK, 20000);
	ck_assert_uint_eq(web->samples[BRANCHES].raw, 15000);

	rig_open(rig);
	run(0, WEB, 10);
	run(0, DB, 0);
	fake_kernel_sync(rig->fake);
	rig->fake->running_percent = 0;
	run(1, WEB, 10);
	rig_close(rig, false);
	assert_sample(web, BRANCHES, SAMPLE_PARTIAL, 10000);
	assert_sample(db, BRANCHES, SAMPLE_NOT_COUNTED, 0);
	assert_sample(db, CLOCK, SAMPLE_OK, 10 * NS_PER_MS);
	rig_free(rig);
}
END_TEST

START_TEST(a_pause_holds_nothing_and_counts_for_nobody)
{
	make_rig(1);
	start();
	fake_shared_switch(0, WEB, false);
	for (int i = 0; i < 3; i++) {
		counters_prepare(rig->counters);
		run(0, DB, 5);
		run(0, WEB, 5);
		rig_window(rig, 10, true);
		assert_sample(web, CLOCK, SAMPLE_OK, 10 * NS_PER_MS);
		assert_sample(web, BRANCHES, SAMPLE_OK, 10000);
		assert_sample(db, CLOCK, SAMPLE_OK, 0);
		ck_assert_uint_eq(fake_shared_held() + rig->fake->open_events, 0);
		rig_run(rig, 100);
	}
	rig_free(rig);
}
END_TEST

START_TEST(a_cgroup_that_comes_goes_or_loses_its_thread_gets_its_own_part)
{
	struct rig_cgroup *worker;

	make_rig(2);
	start();
	rig_open(rig);
	fake_shared_switch(1, WORKER, false);
	run(0, WEB, 10);
	worker = rig_add(rig, "");
	fake_shared_move(WEB, DB);
	rig->observer->moved(rig->observer);
	rig_run(rig, 20);
	rig->observer->unmatched(rig->observer, &db->cgroup, false);
	rig_run(rig, 30);
	rig_close(rig, false);
	assert_sample(web, BRANCHES, SAMPLE_OK, 10000);
	assert_sample(db, BRANCHES, SAMPLE_PARTIAL, 20000);
	assert_sample(worker, BRANCHES, SAMPLE_PARTIAL, 50000);
	ck_assert_uint_eq(worker->samples[BRANCHES].duration_ns, 50 * NS_PER_MS);
	rig_free(rig);
}
END_TEST

START_TEST(an_unreported_switch_is_repaired_and_owned_up_to)
{
	make_rig(1);
	start();
	rig_open(rig);
	run(0, DB, 1);
	fake_shared_switch(0, WEB, true);
	rig_run(rig, 200);
	run(0, IDLE, 1);
	rig_close(rig, false);
	assert_sample(web, BRANCHES, SAMPLE_OK, 201000);
	assert_sample(db, BRANCHES, SAMPLE_PARTIAL, 0);
	rig_free(rig);
}
END_TEST

static void check_hotplug(bool noticed)
{
	make_rig(3);
	start();
	rig_open(rig);
	run(1, WEB, 10);
	run(1, IDLE, 0);
	for (int online = 0; online <= 1; online++) {
		fake_kernel_set_online(rig->fake, 1, online);
		if (noticed)
			counters_set_cpus(rig->counters, &rig->fake->online);
		rig_run(rig, 5);
	}
	run(1, WEB, 10);
	rig_close(rig, false);
	assert_sample(web, BRANCHES, SAMPLE_PARTIAL, noticed ? 20000 : 10000);
	rig_open(rig);
	fake_shared_fault(1);
	rig_run(rig, 50);
	rig_close(rig, false);
	assert_sample(web, BRANCHES, SAMPLE_OK, 50000);
	assert_sample(web, FAULTS, SAMPLE_OK, 1);
	rig_free(rig);
}

START_TEST(a_cpu_that_comes_back_is_counted_again)
{
	check_hotplug(true);
	check_hotplug(false);
}
END_TEST

START_TEST(no_failed_call_makes_a_silently_wrong_count)
{
	size_t nth = 1;

	for (bool struck = true; struck; nth++) {
		make_rig(2);
		fake_shared_switch(0, WEB, false);
		fake_shared_switch(1, WEB, false);
		rig_start(rig, "task-clock,{branches,branch-misses}");
		fake_kernel_fail(rig->fake, FAKE_ANY, nth, EIO);
		web = rig_add(rig, "");
		for (int window = 0; window < 5; window++) {
			if (window == 3)
				fake_kernel_fail(rig->fake, FAKE_ANY, 0, 0);
			rig_window(rig, 10, window == 1);
			for (size_t i = 0; i < 3; i++) {
				const struct event_sample *sample = &web->samples[i];
				uint64_t whole = i ? 20000 : 20 * NS_PER_MS;

				ck_assert_msg(
					sample->status == SAMPLE_OK ?
						sample->count == whole :
						window < 4 && sample->count <= whole,
					"call %zu, window %d, event %zu: status %d, count %llu",
					nth, window, i, sample->status,
					(unsigned long long)sample->count);
			}
		}
		struck = rig->fake->failures;
		rig_free(rig);
	}
	ck_assert_uint_gt(nth, 50);
}
END_TEST

START_TEST(where_sharing_cannot_be_had_auto_falls_back_and_shared_says_why)
{
	make_rig(1);
	fake_kernel_put(rig->fake, "5.15.0\n", "/proc/sys/kernel/osrelease");
	rig->config.mode = COUNTERS_SHARED;
	ck_assert_int_eq(rig_try(rig, "cs"), -EOPNOTSUPP);
	assert_contains(rig->err.text, "needs Linux 6.1");

	fake_kernel_put(rig->fake, "6.1.0\n", "/proc/sys/kernel/osrelease");
	fake_kernel_fail(rig->fake, FAKE_BPF_LOAD, 1, EPERM);
	ck_assert_int_eq(rig_try(rig, "cs"), -EPERM);
	assert_contains(rig->err.text, "CAP_BPF");

	rig->config.mode = COUNTERS_AUTO;
	fake_kernel_fail(rig->fake, FAKE_BPF_LOAD, 1, ENOMEM);
	assert_ok(rig_try(rig, "cs"), rig->err);
	fake_kernel_fail(rig->fake, FAKE_BPF_LOAD, 1, EINVAL);
	start();
	rig_window(rig, 10, false);
	ck_assert_uint_eq(rig_cgroup_events(rig), 2 * 4);
	rig_free(rig);
}
END_TEST

START_TEST(auto_counts_by_threads_where_sharing_takes_too_many_descriptors)
{
	make_rig(4);
	rig->config.can_count_cgroups = false;
	rig->config.max_fds = 3;
	assert_ok(rig_try(rig, "faults"), rig->err);
	rig->config.mode = COUNTERS_SHARED;
	ck_assert_int_eq(rig_try(rig, "faults"), -EINVAL);
	assert_contains(rig->err.text, "--max-fds");
	rig_free(rig);
}
END_TEST

START_TEST(a_gauge_takes_turns_while_the_rest_is_shared)
{
	make_rig(1);
	rig_put_cqm(rig->fake);
	fake_kernel_put(rig->fake, "0\n",
			"/sys/devices/system/cpu/cpu0/topology/physical_package_id");
	rig->config.max_fds = 3;
	rig_start(rig, "branches,llc_occupancy");
	web = rig_add(rig, "");
	db = rig_add(rig, "");
	fake_shared_switch(0, DB, false);
	rig_window(rig, 10, false);
	ck_assert_int_eq(web->samples[1].status, SAMPLE_OK);
	assert_sample(db, 1, SAMPLE_SKIPPED, 0);
	assert_sample(db, 0, SAMPLE_OK, 10000);
	rig_free(rig);
}
END_TEST

TEST_MAIN(gains_go_to_whoever_had_the_cpu_and_to_its_ancestors,
	  multiplexing_is_made_up_for_on_each_cpu, a_pause_holds_nothing_and_counts_for_nobody,
	  a_cgroup_that_comes_goes_or_loses_its_thread_gets_its_own_part,
	  an_unreported_switch_is_repaired_and_owned_up_to, a_cpu_that_comes_back_is_counted_again,
	  no_failed_call_makes_a_silently_wrong_count,
	  where_sharing_cannot_be_had_auto_falls_back_and_shared_says_why,
	  auto_counts_by_threads_where_sharing_takes_too_many_descriptors,
	  a_gauge_takes_turns_while_the_rest_is_shared)
