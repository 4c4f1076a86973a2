// SPDX-License-Identifier: Apache-2.0
/* The rules of the kernel's PMU drivers, on a double that follows them. */
#include <stdlib.h>

#include "tests/support/counter_rig.h"
#include "tests/support/suite.h"

static struct rig_cgroup *count_10_ms(struct rig *rig, const char *events)
{
	struct rig_cgroup *cgroup;

	rig_start(rig, events);
	cgroup = rig_add(rig, "");
	rig_window(rig, 10, false);
	ck_assert_uint_eq(rig->errors, 0);
	return cgroup;
}

static struct rig *intel(void)
{
	struct rig *rig = rig_new(1);

	rig->fake->pmu_rules = FAKE_INTEL_TOPDOWN;
	rig_put_pmu(rig->fake, "cpu", "type", "4");
	rig_put_pmu(rig->fake, "cpu", "format/event", "config:0-7");
	rig_put_pmu(rig->fake, "cpu", "format/umask", "config:8-15");
	rig_put_pmu(rig->fake, "cpu", "events/slots", "event=0x00,umask=0x4");
	rig_put_pmu(rig->fake, "cpu", "events/topdown-retiring", "event=0x00,umask=0x80");
	rig_put_pmu(rig->fake, "cpu", "events/topdown-be-bound", "event=0x00,umask=0x83");
	return rig;
}

START_TEST(top_down_events_count_behind_their_leader)
{
	struct rig *rig = intel();
	struct rig_cgroup *web = count_10_ms(rig, "{slots,topdown-retiring},topdown-be-bound");

	assert_sample(web, 1, SAMPLE_OK, 10000);
	assert_sample(web, 2, SAMPLE_NOT_SUPPORTED, 0);
	rig_free(rig);
}
END_TEST

START_TEST(splitting_a_weak_group_leaves_them_there)
{
	struct rig *rig = intel();
	struct rig_cgroup *web = count_10_ms(rig, "{slots,topdown-retiring,r1,r2,r3,r4}:W");

	assert_sample(web, 1, SAMPLE_OK, 10000);
	assert_sample(web, 5, SAMPLE_OK, 10000);
	rig_free(rig);
}
END_TEST

START_TEST(an_event_of_one_kind_of_core_is_partial_unless_that_kind_is_named)
{
	struct rig *rig = rig_new(4);
	struct rig_cgroup *web;

	rig_put_hybrid(rig->fake);
	rig_put_pmu(rig->fake, "cpu_core", "events/mem-loads-aux", "event=0x03");
	web = count_10_ms(rig, "mem-loads-aux,cpu_core/mem-loads-aux/,mem-stores,"
			       "default_core/mem-loads-aux/,default_core/event=7/");
	assert_sample(web, 0, SAMPLE_PARTIAL, 20000);
	assert_sample(web, 1, SAMPLE_OK, 20000);
	assert_sample(web, 2, SAMPLE_OK, 40000);
	assert_sample(web, 3, SAMPLE_PARTIAL, 20000);
	assert_sample(web, 4, SAMPLE_OK, 40000);
	rig_free(rig);
}
END_TEST

START_TEST(default_core_is_the_core_pmu)
{
	struct rig *rig = intel();
	struct rig_cgroup *web;

	ck_assert_int_eq(rig_try(rig, "default_core/umsk=1/"), -EINVAL);
	assert_contains(rig->err.text, "did you mean 'umask'");
	web = count_10_ms(rig, "default_core/event=0xd1,period=0x186a3,umask=0x20,name=l3-miss/");
	assert_sample(web, 0, SAMPLE_OK, 10000);
	ck_assert_str_eq(rig->events[0].name, "l3-miss");
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(rig->fake, event));)
		ck_assert(!event->cgroup ||
			  (event->attr.type == 4 && event->attr.config == 0x20d1));
	rig_free(rig);
}
END_TEST

static bool has_hint(struct rig *rig, const char *events)
{
	char *plan;
	bool has;

	assert_ok(rig_try(rig, events), rig->err);
	plan = rig_plan(rig, 1);
	has = strstr(plan, "nmi_watchdog");
	free(plan);
	return has;
}

START_TEST(a_group_that_gets_no_counters_has_a_hint_or_is_split)
{
	static const struct {
		enum fake_pmu_rule rule;
		const char *fits, *too_large, *weak;
	} cases[] = {
		{ FAKE_NMI_WATCHDOG, "{r1,r2,r3}", "{r1,r2,r3,r4}", "{r1,r2,r3,r4}:W" },
		{ FAKE_ARM_SKIPS_DISABLED, "{r1,r2,r3,r4}", "{r1,r2,r3,r4,r5}",
		  "{r1,r2,r3,r4,r5}:W" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rig *rig = rig_new(1);
		struct rig_cgroup *web;

		rig->fake->pmu_rules = cases[i].rule;
		ck_assert(!has_hint(rig, cases[i].fits));
		ck_assert(has_hint(rig, cases[i].too_large));
		web = count_10_ms(rig, cases[i].weak);
		assert_sample(web, 3, SAMPLE_OK, 10000);
		rig_free(rig);
	}
}
END_TEST

START_TEST(such_a_group_stops_nothing_and_counts_once_the_watchdog_lets_go)
{
	struct rig *rig = rig_new(1);
	struct rig_cgroup *web;

	rig->fake->pmu_rules = FAKE_NMI_WATCHDOG;
	web = count_10_ms(rig, "{r1,r2,r3,r4},faults");
	assert_sample(web, 3, SAMPLE_NOT_COUNTED, 0);
	assert_sample(web, 4, SAMPLE_OK, 10000);
	rig->fake->pmu_rules = 0;
	rig_window(rig, 10, false);
	assert_sample(web, 3, SAMPLE_OK, 10000);
	rig_free(rig);
}
END_TEST

START_TEST(apple_counts_the_host_alone)
{
	struct rig *rig = rig_new(4);
	struct rig_cgroup *web;

	rig->fake->pmu_rules = FAKE_APPLE_NO_GUESTS;
	rig_put_hybrid(rig->fake);
	web = count_10_ms(rig, "{branches,branch-misses:u},branches:G");
	assert_sample(web, 0, SAMPLE_OK, 40000);
	assert_sample(web, 1, SAMPLE_OK, 40000);
	assert_sample(web, 2, SAMPLE_NOT_SUPPORTED, 0);
	rig_free(rig);
}
END_TEST

TEST_MAIN(top_down_events_count_behind_their_leader, splitting_a_weak_group_leaves_them_there,
	  an_event_of_one_kind_of_core_is_partial_unless_that_kind_is_named,
	  default_core_is_the_core_pmu, a_group_that_gets_no_counters_has_a_hint_or_is_split,
	  such_a_group_stops_nothing_and_counts_once_the_watchdog_lets_go,
	  apple_counts_the_host_alone)
