// SPDX-License-Identifier: Apache-2.0
#include "record/options.h"

#include "tests/support/suite.h"

static struct options options;
static struct error err;

static int parse(const char *flags)
{
	static char line[256], *argv[32];
	char *rest = line;
	int argc = 0;

	options_done(&options);
	snprintf(line, sizeof(line), "perfreel-record %s", flags);
	while (rest)
		argv[argc++] = strsep(&rest, " ");
	argv[argc] = NULL;
	return options_parse(&options, argc, argv, &err);
}

START_TEST(defaults)
{
	assert_ok(parse("-o x"), err);
	ck_assert_uint_eq(options.interval_ns, NS_PER_S);
	ck_assert_uint_eq(options.window_ns, NS_PER_S);
	ck_assert_uint_eq(options.max_fds, 16384);
	ck_assert(options.sched == SCHED_WINDOW && !options.command && !options.to_folder);
	assert_ok(parse("-o x --interval 5m"), err);
	ck_assert_uint_eq(options.window_ns, 300 * NS_PER_S);
}
END_TEST

START_TEST(mesos_defaults_complete_half_a_duty_cycle)
{
	static const struct {
		const char *flags;
		uint64_t window_s, interval_s;
	} cases[] = {
		{ "-o x --mesos-defaults", 1, 1 },
		{ "-o x --mesos-defaults --window 30s", 30, 60 },
		{ "-o x --mesos-defaults --interval 5m", 10, 300 },
		{ "-o x --mesos-defaults --interval 2s", 2, 2 },
		{ "-o x --mesos-defaults --window 2m --interval 3m", 120, 180 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(parse(cases[i].flags), err);
		ck_assert_uint_eq(options.window_ns, cases[i].window_s * NS_PER_S);
		ck_assert_uint_eq(options.interval_ns, cases[i].interval_s * NS_PER_S);
	}
}
END_TEST

START_TEST(spellings_of_mesos_and_perf)
{
	assert_ok(parse("--perf_events=cycles,cs --perf_interval=1mins --perf_duration 0.5secs "
			"-G /a,b --for-each-cgroup c,d -m 1M -fqo x --max-fds 9 -- ls -l --"),
		  err);
	ck_assert_str_eq(options.events.items[0], "cycles,cs");
	ck_assert_uint_eq(options.interval_ns, 60 * NS_PER_S);
	ck_assert_uint_eq(options.window_ns, 500 * NS_PER_MS);
	ck_assert_uint_eq(options.cgroups.count, 3);
	ck_assert_str_eq(options.cgroups.items[0], "/a,b");
	ck_assert_str_eq(options.cgroups.items[2], "d");
	ck_assert(options.force && options.quiet && options.max_fds == 9);
	ck_assert_uint_eq(options.ring_bytes, 1 << 20);
	ck_assert_str_eq(options.command[1], "-l");
	ck_assert_str_eq(options.command[2], "--");
}
END_TEST

START_TEST(a_folder_is_always_bounded)
{
	assert_ok(parse("-o d/"), err);
	ck_assert(options.rotate.bytes == 64 << 20 && options.keep.bytes == 1 << 30);
	assert_ok(parse("-o . --keep 10M"), err);
	ck_assert_uint_eq(options.rotate.bytes, (10 << 20) / 4);
	assert_ok(parse("-o d/ --keep 10m"), err);
	ck_assert_uint_eq(options.rotate.ns, 150 * NS_PER_S);
	assert_ok(parse("-o d/ --rotate 1h"), err);
	ck_assert(options.rotate.ns == 3600 * NS_PER_S && options.keep.bytes == 1 << 30);
}
END_TEST

START_TEST(some_actions_need_no_output)
{
	assert_ok(parse("--dry-run"), err);
	ck_assert_int_eq(options.action, ACTION_DRY_RUN);
	assert_ok(parse("--list"), err);
	ck_assert_int_eq(options.action, ACTION_LIST);
	assert_ok(parse("--window 9s -h --bogus"), err);
	ck_assert_int_eq(options.action, ACTION_HELP);
}
END_TEST

START_TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "-q", "-o FILE" },
		{ "-o", "-o needs a value" },
		{ "-o x --frob", "'--frob'" },
		{ "-o x reboot", "put -- before" },
		{ "-o -- reboot", "put -- before" },
		{ "-o x --window 2s", "(2.00 s) is longer than the interval (1.00 s)" },
		{ "-o x --interval 0", "--interval: '0'" },
		{ "-o x --time 10", "--time: " },
		{ "-o x --sched never", "'never' is not window, always or off" },
		{ "-o x --source dtrace", "'dtrace'" },
		{ "-o x --rotate 1M", "need a folder" },
		{ "-o d/ --keep lots", "'lots'" },
		{ "-o d/ --keep 7", "needs a unit" },
		{ "-o d/ --rotate 3600", "needs a unit" },
		{ "-o d/ --keep 0", "'0'" },
		{ "-o x --max-fds -1", "'-1'" },
		{ "-o x --max-fds 9x", "'9x'" },
		{ "-o x -m 2G", "-m: '2G'" },
		{ "-o x --host=", "--host" },
		{ "-o x --for-each-cgroup a,,b", "empty" },
		{ "--output=", "empty" },
		{ "-o - -- true", "share stdout" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_msg(parse(cases[i][0]) == -EINVAL, "%s is accepted", cases[i][0]);
		assert_contains(err.text, cases[i][1]);
	}
}
END_TEST

TEST_MAIN(defaults, mesos_defaults_complete_half_a_duty_cycle, spellings_of_mesos_and_perf,
	  a_folder_is_always_bounded, some_actions_need_no_output, mistakes_are_named)
