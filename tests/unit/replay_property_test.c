// SPDX-License-Identifier: Apache-2.0
/* Replay against a simulated scheduler, whose waits and blame are known. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/script.h"
#include "tests/support/sim.h"

#define CGROUPS 12
#define MAX_TID 512
#define END_NS (40 * NS_PER_MS)

static struct script s;
static uint64_t pending_ns[MAX_TID][CGROUPS + 1];
static uint64_t blame_ns[CGROUPS + 1][CGROUPS + 1]; /* by victim and culprit; 0 is idle */
static uint64_t waits, total_ns;

static void on_event(struct sim *sim, const struct event *event)
{
	(void)sim;
	script_add(&s, *event);
}

static void on_behind(struct sim *sim, uint32_t tid, uint32_t cgroup, uint64_t ns)
{
	(void)sim;
	pending_ns[tid][cgroup] += ns;
}

static void on_wait(struct sim *sim, const struct sim_wait *wait)
{
	(void)sim;
	waits++;
	total_ns += wait->end_ns - wait->start_ns;
	for (int culprit = 0; culprit <= CGROUPS; culprit++) {
		blame_ns[wait->cgroup][culprit] += pending_ns[wait->tid][culprit];
		pending_ns[wait->tid][culprit] = 0;
	}
}

/* Cgroup N is "/N". Seeds differ in the length of their run queues, from 1 to 200. */
static void simulate(uint64_t seed)
{
	struct sim sim = { .seed = seed,
			   .cpus = 1 + seed % 4,
			   .cgroups = CGROUPS,
			   .threads = 400,
			   .start_ns = 1000,
			   .step_ns = 4000,
			   .busy_percent = 1 + seed * 7 % 50,
			   .exit_percent = 2,
			   .event = on_event,
			   .wait = on_wait,
			   .behind = on_behind };
	char path[16];

	memset(pending_ns, 0, sizeof(pending_ns));
	memset(blame_ns, 0, sizeof(blame_ns));
	waits = total_ns = 0;
	script_cgroup(&s, 0, CGROUPS + 1, 0, "/");
	for (uint32_t id = 1; id <= CGROUPS; id++) {
		snprintf(path, sizeof(path), "/%u", id);
		script_cgroup(&s, 0, id, CGROUPS + 1, path);
	}
	script_tracing(&s, sim.start_ns, true);
	sim_start(&sim);
	sim_run(&sim, END_NS);
	script_tracing(&s, sim.now_ns + 1, false);
	sim_done(&sim);
	s.options.interval_ns = 3 * NS_PER_MS;
}

static int64_t blamed_ns(int victim, int culprit)
{
	char sql[256];

	snprintf(
		sql, sizeof(sql),
		"SELECT sum(wait_ns) FROM blame WHERE cgroup = '/%d' AND CASE cause WHEN 'idle' THEN '/0'"
		" WHEN 'self' THEN cgroup ELSE culprit END = '/%d'",
		victim, culprit);
	return script_integer(&s, sql);
}

START_TEST(waits_and_blame_are_exact)
{
	for (uint64_t seed = 0; seed < 8; seed++) {
		simulate(seed);
		ck_assert_uint_gt(waits, 1000);
		ck_assert_int_eq(script_integer(&s, "SELECT sum(waits) FROM cgroup_latency"),
				 waits);
		ck_assert_int_eq(script_integer(&s, "SELECT sum(wait_ns) FROM waits"), total_ns);
		for (int victim = 1; victim <= CGROUPS; victim++)
			for (int culprit = 0; culprit <= CGROUPS; culprit++)
				ck_assert_int_eq(blamed_ns(victim, culprit),
						 blame_ns[victim][culprit]);
		script_done(&s);
	}
}
END_TEST

static void assert_blame_sums(void)
{
	assert_rows(&s,
		    "SELECT count(*) FROM cgroup_latency l WHERE total_ns !="
		    " (SELECT total(wait_ns) FROM blame WHERE cgroup = l.cgroup)",
		    "0");
	assert_rows(
		&s,
		"SELECT count(*) FROM (SELECT window_id, cgroup, total_ns FROM window_latency"
		" WHERE total_ns EXCEPT SELECT window_id, cgroup, sum(wait_ns) FROM window_blame"
		" GROUP BY 1, 2)",
		"0");
}

/* Drops events and adds gaps and quotas at random, so that no rule of the stream holds but order.
 */
static void disturb(uint64_t seed)
{
	struct script whole = s;

	s = (struct script){ .options = whole.options };
	for (size_t i = 0; i < whole.count; i++) {
		uint64_t ns = whole.events[i].time_ns, dice = test_random(&seed) % 2000;
		struct record_cpu_stat stat = { .cgroup = 1 + i % (CGROUPS + 1),
						.period_ns = NS_PER_MS,
						.quota_ns = 50000,
						.periods = ns / NS_PER_MS,
						.throttled_ns = ns / 2 };

		if (dice > 40 || !event_is_sched(&whole.events[i]))
			script_add(&s, whole.events[i]);
		else if (dice < 2)
			script_gap(&s, ns, ns + 50000, (int)dice - 1, GAP_LOST);
		else if (dice < 10)
			script_member(&s, ns, whole.events[i].tid, (uint32_t)dice);
		else if (dice < 30)
			script_add(&s, (struct event){ ns, EVENT_CPU_STAT, .cpu_stat = &stat });
	}
	script_done(&whole);
}

START_TEST(blame_sums_to_the_total_whatever_happens)
{
	int64_t throttled_ns = 0;

	for (uint64_t seed = 0; seed < 8; seed++) {
		simulate(seed);
		disturb(seed);
		assert_blame_sums();
		assert_rows(&s, "SELECT count(*) FROM blame WHERE wait_ns <= 0", "0");
		throttled_ns += script_integer(
			&s, "SELECT sum(wait_ns) FROM blame WHERE cause = 'throttled'");
		script_done(&s);
	}
	ck_assert_int_gt(throttled_ns, 0);
}
END_TEST

/* Every thread's life, from the start or its fork to its death or the end, by tid. */
static void sum_lives(uint64_t *lives_ns)
{
	uint64_t start_ns = 0, end_ns = s.events[s.count - 1].time_ns;

	for (const struct event *event = s.events; event < s.events + s.count; event++) {
		if (event->type == EVENT_TRACING && event->state)
			start_ns = event->time_ns;
		else if (event->type == EVENT_MEMBER || event->type == EVENT_FORK)
			lives_ns[event->tid] += end_ns - max_u64(event->time_ns, start_ns);
		else if (event->type == EVENT_SWITCH && event->state == SWITCH_DEAD)
			lives_ns[event->tid] -= end_ns - event->time_ns;
	}
}

/* Some sleeps become blocks and stops, some wakeups go missing, and one CPU loses events. */
static void vary_states(uint64_t seed)
{
	static const uint8_t sleeps[] = { SWITCH_ASLEEP, SWITCH_BLOCKED, SWITCH_STOPPED,
					  SWITCH_AMBIGUOUS };
	struct script whole = s;

	s = (struct script){ .options = whole.options };
	for (size_t i = 0; i < whole.count; i++) {
		struct event event = whole.events[i];
		uint64_t dice = test_random(&seed) % 1000;

		if (event.type == EVENT_SWITCH && event.state == SWITCH_ASLEEP)
			event.state = sleeps[dice % ARRAY_SIZE(sleeps)];
		if (event.type == EVENT_WAKEUP && dice < 2)
			script_gap(&s, event.time_ns, event.time_ns + 50000, 0, GAP_LOST);
		if (event.type != EVENT_WAKEUP || dice > 30)
			script_add(&s, event);
	}
	script_done(&whole);
}

#define DIFFERENCES(a, b)                                                                \
	"SELECT (SELECT count(*) FROM (" a " EXCEPT " b ")) + (SELECT count(*) FROM (" b \
	" EXCEPT " a "))"

static void assert_states_agree(void)
{
	assert_rows(&s,
		    DIFFERENCES("SELECT cgroup, state, time_ns FROM cgroup_time",
				"SELECT cgroup, state, sum(time_ns) FROM task_time GROUP BY 1, 2"),
		    "0");
	assert_rows(
		&s,
		DIFFERENCES("SELECT cgroup, state, time_ns FROM cgroup_time",
			    "SELECT cgroup, state, sum(time_ns) FROM window_time GROUP BY 1, 2"),
		"0");
	assert_rows(&s,
		    DIFFERENCES("SELECT cgroup, time_ns FROM cgroup_time WHERE state = 'running'",
				"SELECT cgroup, run_ns FROM cgroup_latency WHERE run_ns"),
		    "0");
}

START_TEST(states_sum_to_the_traced_life)
{
	for (uint64_t seed = 0; seed < 4; seed++) {
		uint64_t lives_ns[MAX_TID] = { 0 };
		const char *text;
		char *rest;

		simulate(seed);
		vary_states(seed);
		sum_lives(lives_ns);
		text = script_rows(&s, "SELECT tid, sum(time_ns) FROM task_time GROUP BY tid");
		for (; *text; text = rest + (*rest == ';')) {
			uint64_t tid = strtoull(text, &rest, 10);

			lives_ns[tid] -= strtoull(rest + 1, &rest, 10);
		}
		for (uint32_t tid = 0; tid < MAX_TID; tid++)
			ck_assert_msg(!lives_ns[tid], "thread %u", tid);
		assert_rows(&s, "SELECT count(DISTINCT state) FROM cgroup_time", "6");
		assert_states_agree();
		script_done(&s);
	}
}
END_TEST

START_TEST(no_total_depends_on_the_interval_whatever_happens)
{
	static const char *const totals[] = {
		"SELECT * FROM cgroup_latency ORDER BY cgroup",
		"SELECT * FROM blame ORDER BY cgroup, cause, culprit",
		"SELECT * FROM cgroup_time ORDER BY cgroup, state",
		"SELECT cgroup, culprit, sum(wait_ns) FROM task_blame GROUP BY 1, 2 ORDER BY 1, 2",
		"SELECT cgroup, needed_quota_ns FROM quota_advice ORDER BY cgroup",
	};

	for (uint64_t seed = 0; seed < 4; seed++) {
		char *expected[ARRAY_SIZE(totals)];

		simulate(seed);
		disturb(seed);
		assert_states_agree();
		for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
			expected[i] = strdup(script_rows(&s, totals[i]));
		script_forget_db(&s);
		s.options.interval_ns = NS_PER_S;
		for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
			ck_assert_msg(!strcmp(script_rows(&s, totals[i]), expected[i]), "%s",
				      totals[i]);
			free(expected[i]);
		}
		script_done(&s);
	}
}
END_TEST

START_TEST(percentiles_are_within_one_percent_of_the_waits_view)
{
	simulate(3);
	assert_rows(
		&s,
		"WITH w AS (SELECT cgroup, wait_ns, count(*) OVER (PARTITION BY cgroup) AS n,"
		"  row_number() OVER (PARTITION BY cgroup ORDER BY wait_ns) AS rank FROM waits),"
		" p AS (SELECT cgroup, 500 AS at, p50_ns AS ns FROM cgroup_latency"
		"  UNION SELECT cgroup, 900, p90_ns FROM cgroup_latency"
		"  UNION SELECT cgroup, 950, p95_ns FROM cgroup_latency"
		"  UNION SELECT cgroup, 990, p99_ns FROM cgroup_latency"
		"  UNION SELECT cgroup, 999, p999_ns FROM cgroup_latency)"
		"SELECT sum(abs(ns - wait_ns) <= wait_ns / 100) FROM p JOIN w USING (cgroup)"
		" WHERE rank = (n * at + 999) / 1000",
		"60");
	script_done(&s);
}
END_TEST

static const char *const views[] = {
	"SELECT * FROM cgroup_latency ORDER BY cgroup",
	"SELECT * FROM subtree_window_latency ORDER BY window_id, cgroup",
	"SELECT * FROM blame ORDER BY cgroup, cause, culprit",
	"SELECT * FROM window_blame ORDER BY window_id, cgroup, cause, culprit",
	"SELECT * FROM windows",
	"SELECT * FROM cgroups",
};

static void remember(char **expected)
{
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		expected[i] = strdup(script_rows(&s, views[i]));
	script_forget_db(&s);
}

static void assert_unchanged(char **expected)
{
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		ck_assert_msg(!strcmp(script_rows(&s, views[i]), expected[i]), "%s", views[i]);
		free(expected[i]);
	}
}

START_TEST(appending_the_rest_gives_what_one_replay_does)
{
	static const int64_t cuts_ns[] = { 7654321, 12 * NS_PER_MS, 12 * NS_PER_MS + 999 };
	char *expected[ARRAY_SIZE(views)];

	simulate(5);
	remember(expected);
	for (size_t i = 0; i < ARRAY_SIZE(cuts_ns); i++) {
		s.options.to = (struct moment){ MOMENT_OFFSET, cuts_ns[i] };
		script_replay(&s);
	}
	s.options.to.kind = MOMENT_NONE;
	script_replay(&s);
	script_replay(&s);
	assert_unchanged(expected);
	ck_assert_int_eq(script_integer(&s, "SELECT count(*) FROM waits"), waits);
	assert_rows(&s, "SELECT sum(run_ns) - (SELECT sum(run_ns) FROM cgroup_latency) FROM runs",
		    "0");
	script_done(&s);
}
END_TEST

static int count_sync(void *context, sqlite3 *db, struct error *err)
{
	(void)db, (void)err;
	++*(int *)context;
	return 0;
}

START_TEST(syncing_after_each_window_gives_what_one_replay_does)
{
	static const char *const more[] = {
		"SELECT tid, cgroup, sum(waits), sum(total_ns), sum(run_ns) FROM task_latency GROUP BY 1, 2",
		"SELECT tid, cgroup, state, sum(time_ns) FROM task_time GROUP BY 1, 2, 3",
		"SELECT * FROM window_time ORDER BY window_id, cgroup, state",
		"SELECT start_ns, duration_ns, tid, state, cut FROM off_cpu ORDER BY 1",
		"SELECT cgroup, start_ns, wait_ns FROM worst_waits ORDER BY 1, 2",
		"SELECT count(*), sum(start_ns), sum(run_ns) FROM runs",
	};
	char *expected[ARRAY_SIZE(views)], *expected_more[ARRAY_SIZE(more)];
	int syncs = 0;

	simulate(5);
	vary_states(5);
	for (size_t i = 0; i < ARRAY_SIZE(more); i++)
		expected_more[i] = strdup(script_rows(&s, more[i]));
	remember(expected);
	s.options.synced = count_sync;
	s.options.context = &syncs;
	assert_unchanged(expected);
	for (size_t i = 0; i < ARRAY_SIZE(more); i++) {
		ck_assert_msg(!strcmp(script_rows(&s, more[i]), expected_more[i]), "%s", more[i]);
		free(expected_more[i]);
	}
	ck_assert_int_ge(syncs, END_NS / s.options.interval_ns);
	script_done(&s);
}
END_TEST

START_TEST(min_wait_thins_the_waits_view_and_nothing_else)
{
	char *expected[ARRAY_SIZE(views)];
	int64_t long_waits;

	simulate(1);
	long_waits = script_integer(&s, "SELECT count(*) FROM waits WHERE wait_ns >= 100000");
	ck_assert(long_waits > 0 && (uint64_t)long_waits < waits);
	remember(expected);
	s.options.has_min_wait = true;
	s.options.min_wait_ns = 100000;
	assert_unchanged(expected);
	ck_assert_int_eq(script_integer(&s, "SELECT count(*) FROM waits"), long_waits);
	script_done(&s);
}
END_TEST

START_TEST(a_range_holds_the_waits_that_end_in_it)
{
	int64_t expected;

	simulate(2);
	expected = script_integer(&s, "SELECT sum(wait_ns) FROM waits"
				      " WHERE start_ns + wait_ns BETWEEN 10001000 AND 20000999");
	script_forget_db(&s);
	s.options.from = (struct moment){ MOMENT_OFFSET, 10 * NS_PER_MS };
	s.options.to = (struct moment){ MOMENT_OFFSET, 20 * NS_PER_MS };
	ck_assert_int_eq(script_integer(&s, "SELECT sum(total_ns) FROM cgroup_latency"), expected);
	assert_rows(&s, "SELECT min(start_ns), sum(duration_ns), sum(complete) FROM windows",
		    "10001000,10000000,2");
	assert_blame_sums();
	script_done(&s);
}
END_TEST

TEST_MAIN(syncing_after_each_window_gives_what_one_replay_does, waits_and_blame_are_exact,
	  blame_sums_to_the_total_whatever_happens, states_sum_to_the_traced_life,
	  no_total_depends_on_the_interval_whatever_happens,
	  percentiles_are_within_one_percent_of_the_waits_view,
	  appending_the_rest_gives_what_one_replay_does,
	  min_wait_thins_the_waits_view_and_nothing_else, a_range_holds_the_waits_that_end_in_it)
