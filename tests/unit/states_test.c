// SPDX-License-Identifier: Apache-2.0
/* Thread states, wakers and blame by process, on small sequences of events. */
#include <stdio.h>

#include "tests/support/script.h"

#define MS NS_PER_MS
#define TIMES(tid) \
	"SELECT state, sum(time_ns) FROM task_time WHERE tid = " #tid " GROUP BY 1 ORDER BY 1"
#define OFF_CPU                                                                           \
	"SELECT tid, start_ns, duration_ns, state, function, io, waker_tid, waker_cgroup" \
	" FROM off_cpu ORDER BY start_ns"

static struct script s;

static void host(void)
{
	script_host(&s, 4);
	script_tracing(&s, 0, true);
}

static void wake(uint64_t ns, uint32_t tid, uint32_t waker)
{
	script_add(&s, (struct event){ ns, EVENT_WAKEUP, .tid = tid, .waker = waker });
}

/* Thread @tid is woken at @ns, waits 10, runs 20 and leaves in @state. */
static void cycle(uint64_t ns, uint32_t tid, uint32_t waker, enum switch_state state)
{
	wake(ns, tid, waker);
	script_switch(&s, ns + 10, 0, 0, SWITCH_RUNNABLE, tid);
	script_switch(&s, ns + 30, 0, tid, state, 0);
}

START_TEST(every_state_has_its_time)
{
	host();
	cycle(100, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	cycle(200, 1, WAKER_INTERRUPT, SWITCH_BLOCKED);
	script_add(&s, (struct event){ 230, EVENT_BLOCKED, BLOCKED_IO_YES, .tid = 1, .name = 9 });
	cycle(400, 1, 2, SWITCH_STOPPED);
	cycle(700, 1, 3, SWITCH_DEAD);
	script_tracing(&s, 1000, false);
	assert_rows(&s, TIMES(1),
		    "blocked,170;running,80;sleeping,70;stopped,270;unknown,100;waiting,40");
	assert_rows(&s, TIMES(2), "unknown,1000");
	assert_rows(&s, "SELECT time_ns FROM cgroup_time WHERE cgroup = '/a' AND state = 'unknown'",
		    "1100");
	assert_rows(&s, OFF_CPU, "1,230,170,blocked,t9,1,2,/b;1,430,270,stopped,,,3,/a");
	assert_rows(&s, "SELECT waker_tid, waker_cgroup FROM waits ORDER BY start_ns",
		    ",;,;2,/b;3,/a");
	assert_rows(&s, "SELECT cgroup, waker_cgroup, wakeups, slept_ns FROM wakers ORDER BY 2",
		    "/a,,1,70;/a,/a,1,270;/a,/b,1,170");
	script_done(&s);
}
END_TEST

START_TEST(the_waker_is_the_one_that_began_the_wakeup)
{
	host();
	cycle(100, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	script_switch(&s, 150, 1, 0, SWITCH_RUNNABLE, 2);
	script_add(&s, (struct event){ 195, EVENT_WAKING, .cpu = 1, .tid = 1, .waker = 2 });
	cycle(200, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	cycle(300, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	assert_rows(&s, "SELECT start_ns, waker_tid FROM waits ORDER BY 1", "100,;200,2;300,");
	assert_rows(&s, "SELECT waker_comm, wakeups, slept_ns FROM wakers", "t2,1,70");
	script_done(&s);
}
END_TEST

START_TEST(a_pause_is_no_part_of_a_life_and_a_loss_is_unknown)
{
	host();
	cycle(0, 1, WAKER_UNKNOWN, SWITCH_BLOCKED);
	script_gap(&s, 100, 200, 1, GAP_LOST);
	cycle(300, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	script_gap(&s, 400, 900, -1, GAP_PAUSED);
	script_tracing(&s, 1000, false);
	assert_rows(&s, TIMES(1), "blocked,70;running,40;sleeping,70;unknown,300;waiting,20");
	assert_rows(&s, "SELECT start_ns, duration_ns, cut FROM off_cpu", "30,70,1");
	script_done(&s);
}
END_TEST

START_TEST(a_sleeper_in_a_frozen_cgroup_is_stopped)
{
	host();
	cycle(0, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	script_add(&s, (struct event){ 100, EVENT_FREEZER, true, .cgroup = ROOT });
	cycle(110, 3, WAKER_UNKNOWN, SWITCH_ASLEEP);
	script_add(&s, (struct event){ 600, EVENT_FREEZER, false, .cgroup = ROOT });
	script_tracing(&s, 1000, false);
	assert_rows(&s, TIMES(1), "running,20;sleeping,470;stopped,500;waiting,10");
	assert_rows(&s, TIMES(3), "running,20;sleeping,400;stopped,470;unknown,100;waiting,10");
	script_done(&s);
}
END_TEST

static void leave_runnable_and_be_woken(enum switch_state state)
{
	host();
	s.options.interval_ns = 100 * MS;
	cycle(0, 1, WAKER_UNKNOWN, state);
	cycle(30 + 250 * MS, 1, 2, SWITCH_DEAD);
}

START_TEST(a_frozen_task_that_is_shown_as_runnable_did_not_wait)
{
	leave_runnable_and_be_woken(SWITCH_RUNNABLE);
	assert_rows(&s, "SELECT waits, total_ns FROM cgroup_latency", "2,20");
	assert_rows(&s, TIMES(1), "running,40;stopped,250000000;waiting,20");
	assert_rows(&s, "SELECT time_ns FROM window_time WHERE state = 'stopped' ORDER BY start_ns",
		    "99999970;100000000;50000030");
	assert_rows(&s, "SELECT time_ns FROM window_time WHERE state = 'waiting' ORDER BY start_ns",
		    "10;10");
	assert_rows(&s, OFF_CPU, "1,30,250000000,stopped,,,2,/b");
	script_done(&s);

	leave_runnable_and_be_woken(SWITCH_PREEMPTED);
	assert_rows(&s, TIMES(1), "running,40;waiting,250000020");
	script_done(&s);
}
END_TEST

START_TEST(a_wakeup_shows_no_freeze_where_a_switch_was_omitted)
{
	host();
	cycle(0, 1, WAKER_UNKNOWN, SWITCH_RUNNABLE);
	script_switch(&s, 100 * MS, 0, 2, SWITCH_ASLEEP, 0);
	cycle(250 * MS, 1, 2, SWITCH_DEAD);
	assert_rows(&s, OFF_CPU, "");
	script_done(&s);
}
END_TEST

START_TEST(what_is_learnt_late_reaches_earlier_windows)
{
	for (uint64_t interval_ns = 100; interval_ns <= 1000; interval_ns *= 10) {
		host();
		s.options.interval_ns = interval_ns;
		/* Thread 1 has had CPU 0 all along. Thread 2 leaves CPU 1 unseen. */
		wake(10, 2, WAKER_UNKNOWN);
		script_switch(&s, 20, 1, 0, SWITCH_RUNNABLE, 2);
		script_switch(&s, 350, 0, 1, SWITCH_ASLEEP, 0);
		script_switch(&s, 450, 1, 0, SWITCH_RUNNABLE, 0);
		script_tracing(&s, 500, false);
		assert_rows(&s, TIMES(1), "running,350;sleeping,150");
		assert_rows(&s, TIMES(2), "unknown,490;waiting,10");
		assert_rows(&s, "SELECT cgroup, run_ns FROM cgroup_latency ORDER BY 1",
			    "/a,350;/b,0");
		script_done(&s);
	}
}
END_TEST

START_TEST(a_late_wakeup_counts_across_the_edge_of_a_window)
{
	host();
	s.options.interval_ns = 1000;
	cycle(0, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	script_switch(&s, 990, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 1010, 1, 1, 0, WAKEUP_PLAIN);
	assert_rows(&s, "SELECT waits, unmeasured, min_ns FROM cgroup_latency", "2,0,0");
	script_done(&s);
}
END_TEST

/* The one query of docs/latency.md. */
static const char *documented_query(void)
{
	static char text[1 << 15];
	FILE *file = fopen("docs/latency.md", "r");
	char *query;

	ck_assert(file && fread(text, 1, sizeof(text) - 1, file) && !fclose(file));
	query = strstr(text, "```sql") + strlen("```sql");
	*strchr(query, ';') = '\0';
	return query;
}

/* Thread 1 is blocked until 2 wakes it, and 2 was blocked until 3 did, which waited behind 4. */
START_TEST(the_chain_behind_a_block_can_be_followed)
{
	script_cgroup(&s, 0, 4, 0, "/shop/web");
	host();
	script_member(&s, 0, 1, 4);
	cycle(0, 2, WAKER_UNKNOWN, SWITCH_BLOCKED);
	cycle(100, 1, WAKER_UNKNOWN, SWITCH_BLOCKED);
	script_switch(&s, 190, 0, 0, SWITCH_RUNNABLE, 4);
	wake(200, 3, WAKER_INTERRUPT);
	script_switch(&s, 900, 0, 4, SWITCH_ASLEEP, 3);
	wake(910, 2, 3);
	script_switch(&s, 920, 0, 3, SWITCH_ASLEEP, 2);
	wake(930, 1, 2);
	assert_rows(&s, documented_query(),
		    "1,/shop/web,blocked,800;2,/b,blocked,880;3,/a,waiting,700");
	script_done(&s);
}
END_TEST

static void describe(uint32_t tid, uint32_t tgid, uint32_t allowed_cpus)
{
	script_add(&s, (struct event){ 0, EVENT_THREAD, .tid = tid, .tgid = tgid,
				       .allowed_cpus = allowed_cpus });
}

START_TEST(blame_names_the_process_and_what_decides_the_remedy)
{
	host();
	describe(1, 1, 1);
	describe(2, 2, 2);
	describe(4, 2, 2);
	script_switch(&s, 1, 1, 2, SWITCH_ASLEEP, 0);
	script_add(&s, (struct event){ 10, EVENT_SWITCH, .next_tid = 4, .next_name = 4,
				       .next_prio = prio_from_kernel(49) });
	wake(100, 1, WAKER_INTERRUPT);
	script_switch(&s, 400, 0, 4, SWITCH_ASLEEP, 3);
	script_switch(&s, 450, 0, 3, SWITCH_ASLEEP, 1);
	assert_rows(&s,
		    "SELECT cgroup, culprit, culprit_comm, culprit_pid, culprit_prio, wait_ns"
		    " FROM window_task_blame ORDER BY 2",
		    "/a,/a,t3,,,50;/a,/b,t2,2,49,300");
	assert_rows(&s, "SELECT comm FROM worst_wait_blame ORDER BY wait_ns", "t3;t4");
	assert_rows(&s, "SELECT pid, prio FROM task_latency WHERE tid = 4", "2,49");
	script_done(&s);
}
END_TEST

/* The pause after a window comes before the window's counts, at the same instant. */
START_TEST(a_counter_from_the_trace_is_whole_in_a_window_that_a_pause_ends)
{
	struct event_sample sample = {
		A, SAMPLE_OK, ORIGIN_TRACE, .duration_ns = 800, .event = "task-clock", .unit = "ns"
	};

	host();
	script_window(&s, 0, EVENT_WINDOW_OPEN, 0);
	cycle(100, 1, WAKER_UNKNOWN, SWITCH_ASLEEP);
	script_gap(&s, 800, 1000, -1, GAP_PAUSED);
	script_add(&s, (struct event){ 800, EVENT_SAMPLE, .sample = &sample });
	script_window(&s, 800, EVENT_WINDOW_CLOSE, 0);
	assert_rows(&s, "SELECT value, status FROM counter_samples", "20,ok");
	script_done(&s);
}
END_TEST

START_TEST(nothing_lies_between_windows_that_touch)
{
	host();
	script_window(&s, 0, EVENT_WINDOW_OPEN, 0);
	script_switch(&s, 10, 0, 0, SWITCH_RUNNABLE, 1);
	script_window(&s, 100, EVENT_WINDOW_CLOSE, 0);
	script_window(&s, 100, EVENT_WINDOW_OPEN, 100);
	script_window(&s, 200, EVENT_WINDOW_CLOSE, 100);
	assert_rows(&s, "SELECT window_id, kind FROM windows", "1,recorded;2,recorded");
	script_done(&s);
}
END_TEST

START_TEST(a_name_that_shows_only_at_the_last_switch_is_kept)
{
	host();
	script_switch(&s, 10, 0, 0, SWITCH_RUNNABLE, 1);
	script_add(&s, (struct event){ 30, EVENT_SWITCH, SWITCH_DEAD, .tid = 1, .name = 9 });
	assert_rows(&s, "SELECT tid, comm, run_ns FROM task_latency", "1,t9,20");
	script_done(&s);
}
END_TEST

START_TEST(names_weights_and_pressure_reach_their_views)
{
	struct event_cgroup_info named = { A, .name = "shop/web" }, weighted = { A, .weight = 50 };
	struct event_pressure pressure = { A, RESOURCE_IO, 0, 30, PRESSURE_UNKNOWN };

	script_cgroup(&s, 0, ROOT, 0, "/");
	script_cgroup(&s, 0, A, ROOT, "/a");
	script_add(&s, (struct event){ 0, EVENT_CGROUP_INFO, .cgroup_info = &named });
	script_window(&s, 0, EVENT_WINDOW_OPEN, 0);
	script_add(&s, (struct event){ 50, EVENT_CGROUP_INFO, .cgroup_info = &weighted });
	script_add(&s, (struct event){ 100, EVENT_PRESSURE, .pressure = &pressure });
	script_window(&s, 100, EVENT_WINDOW_CLOSE, 0);
	assert_rows(&s, "SELECT name, weight FROM cgroups WHERE cgroup = '/a'", "shop/web,50");
	assert_rows(&s, "SELECT cgroup, duration_ns, resource, some_ns, full_ns FROM pressure",
		    "/a,100,io,30,");
	script_done(&s);
}
END_TEST

TEST_MAIN(a_name_that_shows_only_at_the_last_switch_is_kept,
	  nothing_lies_between_windows_that_touch, the_chain_behind_a_block_can_be_followed,
	  every_state_has_its_time, the_waker_is_the_one_that_began_the_wakeup,
	  a_pause_is_no_part_of_a_life_and_a_loss_is_unknown,
	  a_sleeper_in_a_frozen_cgroup_is_stopped,
	  a_frozen_task_that_is_shown_as_runnable_did_not_wait,
	  a_wakeup_shows_no_freeze_where_a_switch_was_omitted,
	  what_is_learnt_late_reaches_earlier_windows,
	  a_late_wakeup_counts_across_the_edge_of_a_window,
	  blame_names_the_process_and_what_decides_the_remedy,
	  a_counter_from_the_trace_is_whole_in_a_window_that_a_pause_ends,
	  names_weights_and_pressure_reach_their_views)
