// SPDX-License-Identifier: Apache-2.0
/* The estimate of throttling, on a modelled CPU whose true throttled time is known. */
#include "tests/support/script.h"

#define MS NS_PER_MS
#define PERIOD_MS 100
#define PHASE_MS 37
#define SLICE_MS 3

enum {
	POD = ROOT + 1,
	CAPPED,
	RIVAL
};
enum {
	CAPPED_TID = 1,
	FIRST_RIVAL_TID,
	FIRST_NAPPER_TID = 100
};

struct model {
	uint32_t limited; /* the cgroup with the quota */
	uint64_t quota_ms;
	uint32_t rivals;
	uint64_t length_ms;
	uint64_t read_every_ms;
	uint32_t nappers; /* one wakes every few ms while the quota is spent, as from Linux 6.18 */
};

static struct script s;

/* A napper takes the CPU from @current for 30 us, and is then parked or sleeps again. */
static void nap(uint64_t ns, uint32_t tid, uint32_t current, enum switch_state state)
{
	script_switch(&s, ns, 0, current, SWITCH_RUNNABLE, tid);
	script_switch(&s, ns + 30 * NS_PER_US, 0, tid, state, current);
}

static void run_nappers(struct model model, uint64_t ms, uint32_t current, bool spent,
			uint32_t *parked)
{
	uint32_t tid = FIRST_NAPPER_TID + *parked;

	if (spent && ms % 3 == 0 && *parked < model.nappers) {
		script_member(&s, ms * MS, tid, POD);
		script_wakeup(&s, ms * MS + 1, 0, tid, 0, WAKEUP_PLAIN);
		nap(ms * MS + 2, tid, current, SWITCH_RUNNABLE);
		++*parked;
	}
	for (uint64_t ns = ms * MS + 1; !spent && *parked; ns += 31 * NS_PER_US)
		nap(ns, FIRST_NAPPER_TID + --*parked, current, SWITCH_ASLEEP);
}

/* Round robin on one CPU, a millisecond at a time. Returns the time throttled. */
static int64_t run(struct model model)
{
	struct record_cpu_stat stat = {
		model.limited, model.quota_ms * MS, PERIOD_MS * MS, 0, 0, 0, 0
	};
	uint64_t used_ms = 0, throttled_ms = 0, slice_end_ms = 0;
	uint32_t current = 0, turn = 0, parked = 0;

	script_cgroup(&s, 0, ROOT, 0, "/");
	script_cgroup(&s, 0, POD, ROOT, "/pod");
	script_cgroup(&s, 0, CAPPED, POD, "/pod/capped");
	script_cgroup(&s, 0, RIVAL, ROOT, "/rival");
	script_tracing(&s, 0, true);
	for (uint32_t tid = CAPPED_TID; tid <= CAPPED_TID + model.rivals; tid++) {
		script_member(&s, 0, tid, tid == CAPPED_TID ? CAPPED : RIVAL);
		script_wakeup(&s, 0, 0, tid, 0, WAKEUP_NEW);
	}
	for (uint64_t ms = 0; ms < model.length_ms; ms++) {
		uint32_t next = current;
		bool spent;

		if (ms % PERIOD_MS == PHASE_MS) {
			stat.periods++;
			stat.throttled_periods += throttled_ms > 0;
			stat.throttled_ns += throttled_ms * MS;
			used_ms = throttled_ms = 0;
		}
		if (ms % model.read_every_ms == 0)
			script_add(&s,
				   (struct event){ ms * MS, EVENT_CPU_STAT, .cpu_stat = &stat });
		if (ms % 1000 == 0)
			script_window(&s, ms * MS, EVENT_WINDOW_OPEN, ms * MS);
		spent = used_ms >= model.quota_ms;
		if (ms >= slice_end_ms || !current || (spent && current == CAPPED_TID)) {
			next = CAPPED_TID + turn++ % (1 + model.rivals);
			if (next == CAPPED_TID && spent)
				next = model.rivals ? CAPPED_TID + turn++ % (1 + model.rivals) : 0;
			slice_end_ms = ms + SLICE_MS;
		}
		if (next != current)
			script_switch(&s, ms * MS, 0, current, SWITCH_RUNNABLE, next);
		current = next;
		run_nappers(model, ms, current, spent, &parked);
		used_ms += current == CAPPED_TID;
		throttled_ms += spent;
	}
	script_tracing(&s, model.length_ms * MS, false);
	return (int64_t)stat.throttled_ns;
}

static int64_t estimate_ns(void)
{
	return script_integer(&s, "SELECT sum(wait_ns) FROM blame WHERE cause = 'throttled'"
				  " AND cgroup != '/pod'");
}

static void assert_near(struct model model, int64_t percent)
{
	int64_t truth_ns = run(model);

	ck_assert_int_gt(truth_ns, 0);
	ck_assert_int_le(estimate_ns(), truth_ns + truth_ns * percent / 100);
	ck_assert_int_ge(estimate_ns(), truth_ns - truth_ns * percent / 100);
	assert_rows(
		&s,
		"SELECT DISTINCT cgroup FROM blame WHERE cause = 'throttled' AND cgroup != '/pod'",
		"/pod/capped");
	script_done(&s);
}

START_TEST(alone_and_among_rivals)
{
	for (uint32_t rivals = 0; rivals <= 3; rivals++) {
		assert_near((struct model){ CAPPED, 20, rivals, 3060, 1000, 0 }, 3);
		assert_near((struct model){ POD, 20, rivals, 3060, 250, 0 }, 3);
	}
}
END_TEST

START_TEST(threads_that_wake_under_a_spent_quota_do_not_end_the_throttling)
{
	for (uint32_t rivals = 0; rivals <= 3; rivals++) {
		assert_near((struct model){ POD, 20, rivals, 3060, 1000, 8 }, 3);
		assert_near((struct model){ POD, 20, rivals, 3060, 1000, 30 }, 3);
	}
}
END_TEST

/* A thread gets @burst_ms of work every @every_ms, under a quota of 20 ms. */
static void run_bursts(uint64_t burst_ms, uint64_t every_ms)
{
	struct record_cpu_stat stat = { CAPPED, .quota_ns = 20 * MS, .period_ns = PERIOD_MS * MS };
	uint64_t left_ms = 0, used_ms = 0;
	bool running = false;

	script_cgroup(&s, 0, ROOT, 0, "/");
	script_cgroup(&s, 0, CAPPED, ROOT, "/capped");
	script_member(&s, 0, CAPPED_TID, CAPPED);
	script_tracing(&s, 0, true);
	for (uint64_t ms = 0; ms <= 20000; ms++) {
		stat.periods = ms / PERIOD_MS;
		if (ms % 1000 == 0) {
			script_add(&s,
				   (struct event){ ms * MS, EVENT_CPU_STAT, .cpu_stat = &stat });
			script_window(&s, ms * MS, EVENT_WINDOW_OPEN, ms * MS);
		}
		if (running && (!left_ms || used_ms == 20)) {
			script_switch(&s, ms * MS, 0, CAPPED_TID,
				      left_ms ? SWITCH_RUNNABLE : SWITCH_ASLEEP, 0);
			running = false;
		}
		if (ms % every_ms == 0 && !left_ms)
			script_wakeup(&s, ms * MS, 0, CAPPED_TID, 0, WAKEUP_PLAIN);
		left_ms += ms % every_ms == 0 ? burst_ms : 0;
		used_ms = ms % PERIOD_MS == PHASE_MS ? 0 : used_ms;
		if (!running && left_ms && used_ms < 20) {
			script_switch(&s, ms * MS, 0, 0, SWITCH_RUNNABLE, CAPPED_TID);
			running = true;
		}
		left_ms -= running;
		used_ms += running;
	}
}

#define ADVICE \
	"SELECT needed_quota_ns / 1000000, needed_burst_ns / 1000000, suppressed FROM quota_advice"

/* The advice is the burst of work, or what it has over the quota, with a margin of 5% and 5 ms. */
START_TEST(the_needed_quota_is_what_a_burst_would_have_used)
{
	run_bursts(70, 530);
	assert_rows(&s, ADVICE, "78,,0");
	script_done(&s);
	run_bursts(30, 530);
	assert_rows(&s, ADVICE, "36,15,0");
	script_done(&s);
}
END_TEST

START_TEST(a_backlog_that_never_ends_gives_no_advice)
{
	run_bursts(30, 100);
	assert_rows(&s, ADVICE, ",,1");
	script_done(&s);
}
END_TEST

/* The cgroup is removed before cpu.stat is read again, or read at all. */
START_TEST(without_a_last_reading)
{
	for (uint32_t rivals = 0; rivals <= 1; rivals++) {
		assert_near((struct model){ CAPPED, 20, rivals, 1960, 1000, 0 }, 10);
		assert_near((struct model){ CAPPED, 20, rivals, 960, 1000, 0 }, 10);
	}
}
END_TEST

START_TEST(a_quota_that_is_never_reached_gets_none)
{
	for (uint64_t quota_ms = 53; quota_ms < 100; quota_ms += 20) {
		ck_assert_int_eq(run((struct model){ CAPPED, quota_ms, 1, 2900, 1000, 0 }), 0);
		ck_assert_int_eq(estimate_ns(), 0);
		script_done(&s);
	}
}
END_TEST

START_TEST(cpu_stat_is_kept_for_each_window)
{
	run((struct model){ POD, 20, 0, 2060, 500, 0 });
	assert_rows(&s, "SELECT cgroup, quota_ns, periods, throttled_ns FROM cpu_stats",
		    "/pod,20000000,10,737000000;/pod,20000000,10,800000000");
	assert_rows(&s, "SELECT throttled_ns FROM cgroup_metrics WHERE cgroup = '/pod' LIMIT 2",
		    "737000000;800000000");
	script_done(&s);
}
END_TEST

TEST_MAIN(alone_and_among_rivals, threads_that_wake_under_a_spent_quota_do_not_end_the_throttling,
	  the_needed_quota_is_what_a_burst_would_have_used,
	  a_backlog_that_never_ends_gives_no_advice, without_a_last_reading,
	  a_quota_that_is_never_reached_gets_none, cpu_stat_is_kept_for_each_window)
