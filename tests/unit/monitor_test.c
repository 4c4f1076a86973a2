// SPDX-License-Identifier: Apache-2.0
/* What watch does for a window costs the same of a long database, counted in SQLite's steps. */
#include "analyze/cli/watch/monitor.h"

#include "analyze/store/compact.h"
#include "tests/support/script.h"

#define LIVE_WINDOWS 5

struct meter {
	struct monitor monitor;
	uint64_t steps;
	uint64_t window_steps; /* from the last commit but one to the last */
};

static int count_step(void *context)
{
	((struct meter *)context)->steps++;
	return 0;
}

static int take_window(void *context, sqlite3 *db, struct error *err)
{
	struct meter *meter = context;

	(void)err;
	monitor_take_windows(&meter->monitor, db);
	meter->window_steps = meter->steps;
	meter->steps = 0;
	return 0;
}

/* In each second /a waits behind a job, which has a cgroup of its own for that long. */
static void add_seconds(struct script *script, uint32_t from, uint32_t to)
{
	for (uint32_t second = from; second < to; second++) {
		uint64_t ns = second * NS_PER_S;
		uint32_t job = 100 + second;
		char path[32];

		snprintf(path, sizeof(path), "/job%u", second);
		script_window(script, ns, EVENT_WINDOW_OPEN, ns);
		script_cgroup(script, ns, job, ROOT, path);
		script_member(script, ns, job, job);
		script_wakeup(script, ns + 5, 0, job, 0, WAKEUP_PLAIN);
		script_switch(script, ns + 10, 0, 0, SWITCH_RUNNABLE, job);
		script_wakeup(script, ns + 20, 0, 1, 0, WAKEUP_PLAIN);
		script_switch(script, ns + 30, 0, job, SWITCH_DEAD, 1);
		script_switch(script, ns + 40, 0, 1, SWITCH_ASLEEP, 0);
		script_add(script, (struct event){ ns + 50, EVENT_CGROUP_GONE, .cgroup = job });
		script_window(script, ns + NS_PER_S, EVENT_WINDOW_CLOSE, ns);
	}
}

static uint64_t steps_after(uint32_t seconds)
{
	struct meter meter = { .monitor = { .publishing = { .listens = true,
							    .address.host = "127.0.0.1",
							    .quiet = true },
					    .quiet = true } };
	struct script script = { 0 };
	struct error err;

	script_host(&script, 1);
	script_tracing(&script, 0, true);
	add_seconds(&script, 0, seconds);
	script_replay(&script);
	add_seconds(&script, seconds, seconds + LIVE_WINDOWS);
	assert_ok(triggers_parse(&meter.monitor.triggers, "max>1s", &err), err);
	assert_ok(monitor_init(&meter.monitor, script.db, &err), err);
	sqlite3_progress_handler(script.db, 1, count_step, &meter);
	script.options.synced = take_window;
	script.options.context = &meter;
	script_replay(&script);
	/* The last window is committed with the end of the input. */
	ck_assert_int_eq(meter.monitor.seen_ns, SECONDS(seconds + LIVE_WINDOWS - 1));
	ck_assert_uint_eq(meter.monitor.health.failures, 0);
	monitor_done(&meter.monitor);
	script_done(&script);
	return meter.window_steps;
}

START_TEST(a_window_costs_the_same_after_many_windows_and_cgroups)
{
	uint64_t early = steps_after(50), late = steps_after(1000);

	ck_assert_uint_gt(early, 1000);
	ck_assert_uint_le(late, early + early / 10);
}
END_TEST

static uint64_t steps_to_drop_half_of(uint32_t seconds)
{
	struct compact_options options = { .older_than_ns = COMPACT_DEFAULT_AGE_NS,
					   .interval_ns = COMPACT_DEFAULT_INTERVAL_NS,
					   .keep_ns = seconds / 2 * NS_PER_S };
	struct compact_outcome outcome;
	struct script script = { 0 };
	struct meter meter = { 0 };
	struct error err;

	script_host(&script, 1);
	script_tracing(&script, 0, true);
	add_seconds(&script, 0, seconds);
	script_replay(&script);
	sqlite3_progress_handler(script.db, 1, count_step, &meter);
	assert_ok(compact_run(script.db, &options, &outcome, &err), err);
	ck_assert_uint_eq(outcome.dropped, seconds / 2);
	script_done(&script);
	return meter.steps;
}

START_TEST(a_cgroup_is_dropped_at_the_same_cost_among_many)
{
	ck_assert_uint_le(steps_to_drop_half_of(1000), 11 * steps_to_drop_half_of(100));
}
END_TEST

TEST_MAIN(a_window_costs_the_same_after_many_windows_and_cgroups,
	  a_cgroup_is_dropped_at_the_same_cost_among_many)
