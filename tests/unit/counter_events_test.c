// SPDX-License-Identifier: Apache-2.0
/* Event names and perf's syntax, on sysfs trees made here. Encodings are those of the kernel's ABI.
 */
#include <stdlib.h>

#include "format/kernel/event_names.h"
#include "record/counters/events/events.h"
#include "tests/support/counter_rig.h"
#include "tests/support/suite.h"

static struct fake_kernel *fake;
static struct event_list list;
static struct error err;

static void set_up(void)
{
	static const char *const files[][3] = {
		{ "cpu", "type", "4" },
		{ "cpu", "format/event", "config:0-7,32-35" },
		{ "cpu", "format/umask", "config:8-15" },
		{ "cpu", "format/edge", "config:18" },
		{ "cpu", "format/ldlat", "config1:0-15" },
		{ "cpu", "format/spread", "config2:1,6-7,44" },
		{ "cpu", "format/filter", "config3:0-63" },
		{ "cpu", "format/broken", "config:9-2" },
		{ "cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
		{ "cpu", "events/asking", "event=0x10,umask=?,period=2000" },
		{ "cpu", "events/odd", "nothing=1" },
		{ "cpu", "events/twin", "event=1" },
		{ "cpu", "events/unscaled", "event=1" },
		{ "cpu", "events/unscaled.scale", "0,5" },
		{ "msr", "type", "8" },
		{ "msr", "events/twin", "config=1" },
		{ "power", "type", "11" },
		{ "power", "cpumask", "0" },
		{ "power", "events/energy-pkg", "config=2" },
	};

	fake = fake_kernel_new(4);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		rig_put_pmu(fake, files[i][0], files[i][1], files[i][2]);
	rig_put_cqm(fake);
	fake_kernel_put(fake, "300\n", "/t/events/sched/sched_switch/id");
	fake_kernel_put(fake, "301\n", "/t/events/sched/sched_wakeup/id");
	fake_kernel_put(fake, "302\n", "/t/events/sched/sched_waking/id");
	fake_kernel_put(fake, "0\n", "/t/events/sched/enable");
}

static void tear_down(void)
{
	event_list_done(&list);
	fake_kernel_free(fake);
}

static int try_parse(const char *spec)
{
	event_list_done(&list);
	return event_list_parse(&list, &fake->kernel, "/t", &spec, spec != NULL, &err);
}

/* Returns the names, with a space between groups and a '+' within one. */
static const char *parse(const char *spec)
{
	static char names[512];
	int length = 0;

	assert_ok(try_parse(spec), err);
	names[0] = '\0';
	for (size_t i = 0; i < list.count; i++)
		length += sprintf(names + length, "%s%s",
				  !i			     ? "" :
				  list.events[i].leader == i ? " " :
							       "+",
				  list.events[i].name);
	return names;
}

static union event_attr attr_of(const char *spec)
{
	union event_attr attr;

	parse(spec);
	event_fill_attr(list.events, list.events->parts, true, &attr);
	return attr;
}

START_TEST(names_and_aliases)
{
	static const struct {
		const char *typed, *name;
		uint32_t type, config;
	} cases[] = {
		{ "cpu-cycles", "cycles", 0, 0 },
		{ "branch-instructions", "branches", 0, 4 },
		{ "branch-misses", "branch-misses", 0, 5 },
		{ "idle-cycles-backend", "stalled-cycles-backend", 0, 8 },
		{ "faults", "page-faults", 1, 2 },
		{ "cs", "context-switches", 1, 3 },
		{ "migrations", "cpu-migrations", 1, 4 },
		{ "l1d", "L1-dcache-loads", 3, 0 },
		{ "l1-dcache-loads", "L1-dcache-loads", 3, 0 },
		{ "L1-data-write-miss", "L1-dcache-store-misses", 3, 0x10100 },
		{ "L2-misses", "LLC-load-misses", 3, 0x10002 },
		{ "d-tlb-miss-speculative-read", "dTLB-prefetch-misses", 3, 0x10203 },
		{ "Instruction-TLB-Reference", "iTLB-loads", 3, 4 },
		{ "bpu-load-misses", "branch-load-misses", 3, 0x10005 },
		{ "node-stores", "node-stores", 3, 0x106 },
	};
	static const char *const unknown[] = { "", "iTLB-stores", "LLC-", "LLC-loads-loads",
					       "load" };
	size_t count;
	const struct generic_event *all = generic_events(&count);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct generic_event *event = generic_event_find(cases[i].typed);

		ck_assert_msg(event != NULL, "%s", cases[i].typed);
		ck_assert_str_eq(event->name, cases[i].name);
		ck_assert_uint_eq(event->type, cases[i].type);
		ck_assert_uint_eq(event->config, cases[i].config);
	}
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		ck_assert_ptr_null(generic_event_find(unknown[i]));
	for (size_t i = 0; i < count; i++)
		ck_assert_ptr_eq(generic_event_find(all[i].name), &all[i]);
	ck_assert_str_eq(all[53 - 3].name, "node-prefetch-misses");
}
END_TEST

START_TEST(lists_groups_and_spellings)
{
	static const char *const cases[][2] = {
		{ NULL,
		  "task-clock context-switches cpu-migrations page-faults cycles instructions" },
		{ "none", "" },
		{ " cs, ,context-switches,faults ,", "context-switches page-faults" },
		{ "cs:k,cpu-cycles:upp,r1A8,r0x1a8:u", "cs:k cpu-cycles:upp r1A8 r0x1a8:u" },
		{ "cs,{cycles,branches},faults", "context-switches cycles+branches page-faults" },
		{ "{cycles,branches:k,cpu/event=1/}:u", "cycles:u+branches:ku+cpu/event=1/u" },
		{ "cycles,{cycles,cs,faults}", "cycles context-switches+page-faults" },
		{ "cpu/event=1,umask=2/k,cs", "cpu/event=1,umask=2/k context-switches" },
		{ "cpu/event=1,name=mine/,cpu/cycles,name='a b'/", "mine a b" },
		{ "llc_occupancy,mem-loads:u", "llc_occupancy mem-loads:u" },
		{ "sched:sched_wak*,sched:sched_switch:k",
		  "sched:sched_wakeup sched:sched_waking sched:sched_switch:k" },
	};

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_str_eq(parse(cases[i][0]), cases[i][1]);
	tear_down();
}
END_TEST

START_TEST(encodings)
{
	static const struct {
		const char *spec;
		uint32_t type;
		uint64_t config, config1, config2;
	} cases[] = {
		{ "r1a8", 4, 0x1a8, 0, 0 },
		{ "cpu/r1a8/", 4, 0x1a8, 0, 0 },
		{ "cpu/event=0x3c1,umask=16,edge/", 4, 0x3000410c1, 0, 0 },
		{ "cpu/event=010, period=5/", 4, 10, 0, 0 },
		{ "cpu/config=0x12,config1=3,spread=0xb/", 4, 0x12, 3, 0x100000000042 },
		{ "cpu/mem-loads/", 4, 0x1cd, 3, 0 },
		{ "cpu/mem-loads,ldlat=4/", 4, 0x1cd, 4, 0 },
		{ "cpu/ldlat=4,mem-loads/", 4, 0x1cd, 4, 0 },
		{ "cpu/asking,umask=7/", 4, 0x710, 0, 0 },
		{ "cpu/instructions/", 0, 1, 0, 0 },
		{ "sched:sched_switch", 2, 300, 0, 0 },
		{ "intel_cqm/llc_occupancy/", 9, 1, 0, 0 },
	};
	union event_attr attr;

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		attr = attr_of(cases[i].spec);
		ck_assert_uint_eq(attr.attr.type, cases[i].type);
		ck_assert_uint_eq(attr.attr.config, cases[i].config);
		ck_assert_uint_eq(attr.attr.config1, cases[i].config1);
		ck_assert_uint_eq(attr.attr.config2, cases[i].config2);
	}
	ck_assert_uint_eq(list.events->traits.flags, COUNTER_GAUGE | COUNTER_PER_PACKAGE);
	ck_assert_str_eq(list.events->traits.unit, "Bytes");
	ck_assert_str_eq(list.events->traits.scale, "65536");
	attr = attr_of("cpu/filter=9/");
	ck_assert_uint_eq(attr.attr.size, 136);
	ck_assert_uint_eq(attr.words[128 / 8], 9);
	tear_down();
}
END_TEST

START_TEST(modifiers)
{
	struct perf_event_attr attr;

	set_up();
	attr = attr_of("cycles").attr;
	ck_assert(!attr.exclude_user && !attr.exclude_kernel && !attr.exclude_hv);
	ck_assert(!attr.exclude_guest && !attr.exclude_host && attr.disabled);
	attr = attr_of("cycles:uD").attr;
	ck_assert(!attr.exclude_user && attr.exclude_kernel && attr.exclude_hv && attr.pinned);
	attr = attr_of("{cycles:k}:h").attr;
	ck_assert(attr.exclude_user && !attr.exclude_kernel && !attr.exclude_hv);
	attr = attr_of("cpu/event=1/GIepp").attr;
	ck_assert(attr.exclude_host && !attr.exclude_guest && attr.exclude_idle && attr.exclusive);
	ck_assert(!attr.precise_ip && !attr.exclude_user);
	parse("task-clock:u");
	ck_assert_str_eq(list.events->traits.unit, "ns");
	tear_down();
}
END_TEST

START_TEST(hybrid_cpus_get_a_part_for_each_kind)
{
	const struct event_part *core, *atom;

	fake = fake_kernel_new(4);
	rig_put_hybrid(fake);
	parse("instructions,r3c,mem-stores,cs,cpu_atom/instructions/");
	core = evsel_part_on(&list.events[0], 1);
	atom = evsel_part_on(&list.events[0], 2);
	ck_assert_uint_eq(core->config[0], 0x400000001);
	ck_assert_uint_eq(atom->config[0], 0xa00000001);
	ck_assert_uint_eq(atom->type, PERF_TYPE_HARDWARE);
	atom = evsel_part_on(&list.events[1], 3);
	ck_assert(atom->type == 10 && atom->config[0] == 0x3c);
	ck_assert_uint_eq(evsel_part_on(&list.events[2], 0)->config[0], 0xcd);
	ck_assert_uint_eq(evsel_part_on(&list.events[2], 3)->config[0], 0xd0);
	ck_assert_uint_eq(list.events[3].part_count, 1);
	ck_assert_ptr_null(evsel_part_on(&list.events[4], 0));
	ck_assert_uint_eq(evsel_part_on(&list.events[4], 2)->config[0], 0xa00000001);
	tear_down();
}
END_TEST

START_TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "cs,cylces", "event 'cylces': unknown event (did you mean 'cycles'?)" },
		{ "task_clock", "did you mean 'task-clock'" },
		{ "cylces:u", "did you mean 'cycles'" },
		{ "llc_ocupancy", "did you mean 'llc_occupancy'" },
		{ "zzzzzz", "unknown event; see --list" },
		{ "sched:sched_swich", "did you mean 'sched_switch'" },
		{ "shed:sched_switch", "did you mean 'sched'" },
		{ "sched:zz*", "unknown tracepoint; see" },
		{ "..:sched_switch", "unknown tracepoint" },
		{ "cycles:x", "'x' is not one of the modifiers" },
		{ "cycles:", "nothing follows" },
		{ "cpv/event=1/", "no PMU 'cpv' (did you mean 'cpu'?)" },
		{ "../event=1/", "no PMU" },
		{ "cpu/evnt=1/", "did you mean 'event'" },
		{ "cpu/mem-lods/", "did you mean 'mem-loads'" },
		{ "intel_cqm/llc_occupancy.unit/", "has no event or term" },
		{ "cpu/cycles,edge/", "has no event or term 'cycles'" },
		{ "cpu/event=1", "closing '/'" },
		{ "cpu/umask=256/", "too large for the 8 bits of term 'umask'" },
		{ "cpu/umask=-1/", "needs a number" },
		{ "cpu/broken=1/", "unknown format 'config:9-2'" },
		{ "cpu/asking/", "umask=NUMBER" },
		{ "cpu/odd/", "unknown term 'nothing'" },
		{ "cpu/unscaled/", "bad scale" },
		{ "cpu/mem-loads,twin/", "second event" },
		{ "cpu/name=/", "term 'name' needs" },
		{ "cpu/event=1,name=a/,cpu/event=2,name=a/", "already called 'a'" },
		{ "twin", "both cpu and msr have it" },
		{ "power/energy-pkg/", "uncore PMU" },
		{ "energy-pkg", "uncore PMU" },
		{ "r10000000000000000", "unknown event" },
		{ "{cycles", "is not of the form" },
		{ "{cycles}u", "is not of the form" },
		{ "{cs,{cycles}", "brace" },
		{ "none,cs", "'none' cannot go with" },
		{ ",", "use -e none" },
	};
	char long_name[EVENT_SPEC_BYTES + 1] = "";

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_msg(try_parse(cases[i][0]) == -EINVAL, "%s", cases[i][0]);
		assert_contains(err.text, cases[i][1]);
	}
	memset(long_name, 'x', EVENT_SPEC_BYTES);
	ck_assert_int_eq(try_parse(long_name), -EINVAL);
	assert_contains(err.text, "is longer than");
	ck_assert_int_lt(event_list_parse(&list, &fake->kernel, NULL,
					  &(const char *){ "sched:sched_switch" }, 1, &err),
			 0);
	assert_contains(err.text, "need tracefs");
	tear_down();
}
END_TEST

START_TEST(a_failed_read_never_changes_an_encoding)
{
	size_t failed = 0;

	set_up();
	for (size_t nth = 1;; nth++) {
		int ret;

		fake_kernel_fail(fake, FAKE_ANY, nth, EIO);
		ret = try_parse("llc_occupancy,cpu/mem-loads,edge/,sched:sched_wak*");
		if (fake->failures == failed)
			break;
		failed++;
		ck_assert_int_eq(ret, -EIO);
	}
	ck_assert_uint_gt(failed, 20);
	ck_assert_uint_eq(list.count, 4);
	tear_down();
}
END_TEST

static char *listing(const char *tracefs)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	assert_ok(counters_list(&fake->kernel, tracefs, out, &err), err);
	fclose(out);
	return text;
}

START_TEST(the_list_shows_what_the_host_has)
{
	char *text;

	set_up();
	text = listing("/t");
	assert_contains(text, "  cycles or cpu-cycles\n");
	assert_contains(text, "  LLC-load-misses\n");
	assert_contains(text, "  intel_cqm/llc_occupancy/  in Bytes  (gauge)\n");
	assert_contains(text, "power is an uncore PMU");
	assert_contains(text, "  sched:sched_switch\n");
	ck_assert(!strstr(text, "enable") && !strstr(text, "per-pkg"));
	free(text);

	fake->hw_counters = 0;
	text = listing(NULL);
	assert_contains(text, "Hardware events:\n  (none on this host)\n");
	assert_contains(text, "  task-clock\n");
	free(text);

	fake->perf_errno = EACCES;
	text = listing(NULL);
	assert_contains(text, "  task-clock  (not tried");
	free(text);
	tear_down();
}
END_TEST

TEST_MAIN(names_and_aliases, lists_groups_and_spellings, encodings, modifiers,
	  hybrid_cpus_get_a_part_for_each_kind, mistakes_are_named,
	  a_failed_read_never_changes_an_encoding, the_list_shows_what_the_host_has)
