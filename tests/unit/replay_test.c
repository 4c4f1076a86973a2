// SPDX-License-Identifier: Apache-2.0
/* Each rule of docs/latency.md, on a small sequence of events. */
#include "tests/support/script.h"

#define WAITS "SELECT tid, start_ns, wait_ns, cpu, kind, cgroup FROM waits ORDER BY start_ns"
#define COUNTS \
	"SELECT cgroup, waits, unmeasured, censored, max_censored_ns FROM cgroup_latency ORDER BY 1"

static struct script s;

static void lifecycle(uint64_t ns, enum event_type type, uint32_t tid, uint32_t other_tid)
{
	script_add(&s, (struct event){ ns, type, .tid = tid, .other_tid = other_tid });
}

START_TEST(three_kinds_of_wait_and_the_idle_task_has_none)
{
	script_host(&s, 3);
	script_wakeup(&s, 100, 0, 1, 0, WAKEUP_PLAIN);
	script_wakeup(&s, 101, 0, 0, 0, WAKEUP_PLAIN);
	script_switch(&s, 110, 0, 0, SWITCH_RUNNABLE, 1);
	lifecycle(115, EVENT_FORK, 4, 1);
	script_wakeup(&s, 120, 0, 4, 0, WAKEUP_NEW);
	script_switch(&s, 150, 0, 1, SWITCH_RUNNABLE, 4);
	script_switch(&s, 190, 0, 4, SWITCH_ASLEEP, 1);
	script_switch(&s, 200, 0, 1, SWITCH_ASLEEP, 0);
	assert_rows(&s, WAITS, "1,100,10,0,wakeup,/a;4,120,30,0,new,/a;1,150,40,0,preempt,/a");
	assert_rows(
		&s,
		"SELECT cgroup, total_ns, mean_ns, min_ns, p50_ns, max_ns, run_ns FROM cgroup_latency",
		"/a,80,26,10,30,40,90");
	assert_rows(
		&s,
		"SELECT tid, comm, waits, total_ns, run_ns, switch_ins FROM task_latency ORDER BY 1",
		"1,t1,2,50,50,2;4,t4,1,30,40,1");
	assert_rows(&s, "SELECT tid, start_ns, run_ns FROM runs", "1,110,40;4,150,40;1,190,10");
	assert_rows(&s, "SELECT lo_ns, hi_ns, count FROM latency_histogram",
		    "10,11,1;30,31,1;40,41,1");
	script_done(&s);
}
END_TEST

START_TEST(a_wakeup_of_a_running_or_waiting_thread_starts_nothing)
{
	script_host(&s, 3);
	/* Before its first switch a CPU may be untraced, and have run the thread unseen. */
	script_switch(&s, 90, 0, 0, SWITCH_RUNNABLE, 0);
	script_wakeup(&s, 100, 0, 1, 0, WAKEUP_PLAIN);
	script_wakeup(&s, 105, 0, 1, 0, WAKEUP_PLAIN);
	script_switch(&s, 110, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 120, 1, 1, 0, WAKEUP_PLAIN);
	script_switch(&s, 130, 0, 1, SWITCH_ASLEEP, 0);
	/* Thread 2 was running before the trace began. */
	script_wakeup(&s, 140, 0, 2, 1, WAKEUP_PLAIN);
	script_switch(&s, 150, 1, 2, SWITCH_ASLEEP, 0);
	assert_rows(&s, WAITS, "1,100,10,0,wakeup,/a");
	assert_rows(&s, COUNTS, "/a,1,0,0,;/b,0,0,0,");
	script_done(&s);
}
END_TEST

START_TEST(a_wait_is_the_woken_threads_in_the_cgroup_where_it_ends)
{
	script_host(&s, 3);
	script_switch(&s, 90, 1, 0, SWITCH_RUNNABLE, 2);
	script_wakeup(&s, 100, 1, 1, 0, WAKEUP_PLAIN);
	script_switch(&s, 110, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 120, 1, 3, 0, WAKEUP_PLAIN);
	script_member(&s, 125, 3, B);
	script_switch(&s, 130, 0, 1, SWITCH_ASLEEP, 3);
	script_member(&s, 134, 3, A);
	script_switch(&s, 140, 0, 3, SWITCH_ASLEEP, 0);
	assert_rows(&s, WAITS, "1,100,10,0,wakeup,/a;3,120,10,0,wakeup,/b");
	assert_rows(&s, "SELECT cgroup, run_ns FROM task_latency WHERE tid = 3 ORDER BY 1",
		    "/a,6;/b,4");
	assert_rows(&s, "SELECT count(DISTINCT task_id) FROM task_latency WHERE tid = 3", "1");
	assert_rows(&s, "SELECT cgroup, waits, unmeasured FROM subtree_latency ORDER BY 1",
		    "/,2,1;/a,1,0;/b,1,1");
	script_done(&s);
}
END_TEST

START_TEST(a_reused_tid_is_a_new_thread)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	lifecycle(105, EVENT_EXIT, 1, 0);
	script_switch(&s, 110, 0, 1, SWITCH_RUNNABLE, 2);
	script_switch(&s, 120, 0, 2, SWITCH_ASLEEP, 1);
	script_switch(&s, 130, 0, 1, SWITCH_DEAD, 0);
	lifecycle(140, EVENT_FORK, 1, 2);
	script_wakeup(&s, 150, 0, 1, 0, WAKEUP_NEW);
	script_switch(&s, 155, 0, 0, SWITCH_RUNNABLE, 1);
	/* Thread 3's death went unseen. */
	script_wakeup(&s, 160, 0, 3, 0, WAKEUP_PLAIN);
	lifecycle(170, EVENT_FORK, 3, 1);
	script_wakeup(&s, 180, 0, 3, 0, WAKEUP_NEW);
	script_switch(&s, 187, 0, 1, SWITCH_ASLEEP, 3);
	assert_rows(&s, WAITS, "1,110,10,0,preempt,/a;1,150,5,0,new,/b;3,180,7,0,new,/b");
	assert_rows(&s, "SELECT count(DISTINCT task_id) FROM task_latency WHERE tid = 1", "2");
	script_done(&s);
}
END_TEST

START_TEST(exec_gives_a_thread_its_leaders_tid)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 2);
	script_switch(&s, 100, 1, 0, SWITCH_RUNNABLE, 1);
	lifecycle(105, EVENT_EXIT, 1, 0);
	/* The two swap ids before the leader has left its CPU. */
	script_switch(&s, 110, 1, 2, SWITCH_DEAD, 0);
	lifecycle(120, EVENT_EXEC, 1, 2);
	script_switch(&s, 130, 0, 1, SWITCH_RUNNABLE, 3);
	script_switch(&s, 145, 0, 3, SWITCH_ASLEEP, 1);
	assert_rows(&s, WAITS, "1,130,15,0,preempt,/b");
	assert_rows(&s, "SELECT omitted_switches FROM t_run", "0");
	assert_rows(&s, "SELECT run_ns FROM cgroup_latency WHERE cgroup = '/b'", "30");
	script_done(&s);
}
END_TEST

START_TEST(a_leader_that_dies_after_the_exec_takes_nobody_along)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	lifecycle(105, EVENT_EXIT, 1, 0);
	script_switch(&s, 110, 0, 1, SWITCH_RUNNABLE, 2);
	lifecycle(120, EVENT_EXEC, 1, 2);
	script_switch(&s, 125, 1, 0, SWITCH_RUNNABLE, 1);
	script_switch(&s, 126, 1, 1, SWITCH_DEAD, 0);
	script_switch(&s, 130, 0, 1, SWITCH_RUNNABLE, 3);
	script_switch(&s, 145, 0, 3, SWITCH_ASLEEP, 1);
	assert_rows(&s, WAITS, "1,130,15,0,preempt,/b");
	script_done(&s);
}
END_TEST

START_TEST(skew_neither_hides_a_first_wait_nor_starves_the_dead)
{
	script_host(&s, 3);
	lifecycle(90, EVENT_FORK, 8, 1);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 8);
	script_wakeup(&s, 103, 1, 8, 0, WAKEUP_NEW);
	script_switch(&s, 120, 0, 8, SWITCH_DEAD, 0);
	lifecycle(190, EVENT_FORK, 9, 1);
	script_switch(&s, 200, 0, 0, SWITCH_RUNNABLE, 9);
	script_switch(&s, 200, 0, 9, SWITCH_DEAD, 0);
	script_wakeup(&s, 200, 1, 9, 0, WAKEUP_NEW);
	script_tracing(&s, 900, false);
	assert_rows(&s, WAITS, "8,100,0,0,new,/a");
	assert_rows(&s, COUNTS, "/a,1,1,0,");
	script_done(&s);
}
END_TEST

START_TEST(no_wait_is_measured_across_or_within_lost_events)
{
	script_host(&s, 3);
	script_wakeup(&s, 100, 0, 1, 0, WAKEUP_PLAIN);
	script_gap(&s, 130, 200, 1, GAP_LOST);
	script_wakeup(&s, 150, 0, 2, 0, WAKEUP_PLAIN);
	script_switch(&s, 160, 0, 0, SWITCH_RUNNABLE, 2);
	script_switch(&s, 210, 0, 2, SWITCH_RUNNABLE, 1);
	script_switch(&s, 220, 0, 1, SWITCH_ASLEEP, 2);
	assert_rows(&s, WAITS, "2,210,10,0,preempt,/b");
	assert_rows(&s, COUNTS, "/a,0,0,1,30;/b,1,1,0,");
	assert_rows(&s, "SELECT start_ns, end_ns, cpu, reason, lost_events FROM gaps",
		    "130,200,1,lost,7");
	assert_rows(&s, "SELECT traced_ns, gap_ns FROM windows", "50,70");
	script_done(&s);
}
END_TEST

START_TEST(a_cpu_that_loses_events_runs_nobody_known)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_gap(&s, 110, 200, 0, GAP_LOST);
	script_switch(&s, 150, 0, 3, SWITCH_RUNNABLE, 1);
	script_switch(&s, 300, 0, 2, SWITCH_ASLEEP, 0);
	assert_rows(&s, "SELECT sum(run_ns), sum(waits), sum(censored) FROM cgroup_latency",
		    "10,0,0");
	assert_rows(&s, "SELECT omitted_switches FROM t_run", "0");
	script_done(&s);
}
END_TEST

START_TEST(a_starved_thread_is_a_lower_bound)
{
	script_host(&s, 3);
	script_tracing(&s, 50, true);
	script_wakeup(&s, 100, 0, 1, 0, WAKEUP_PLAIN);
	script_tracing(&s, 1100, false);
	assert_rows(&s, COUNTS, "/a,0,0,1,1000");
	assert_rows(&s, "SELECT total_ns, p99_ns, max_ns FROM cgroup_latency", "0,,");
	assert_rows(&s, "SELECT count(*) FROM blame", "0");
	script_done(&s);
}
END_TEST

START_TEST(a_long_wait_names_the_thread_that_ran_the_most)
{
	uint64_t ns = 100;

	script_host(&s, 3);
	script_switch(&s, ns, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, ns, 0, 2, 0, WAKEUP_PLAIN);
	for (int turn = 0; turn < 100; turn++) {
		script_switch(&s, ns += 1000, 0, 1, SWITCH_ASLEEP, 3);
		script_switch(&s, ns += 10, 0, 3, SWITCH_ASLEEP, turn < 99 ? 1 : 2);
	}
	assert_rows(&s, "SELECT culprit, comm, wait_ns FROM worst_wait_blame", "/a,t1,101000");
	script_done(&s);
}
END_TEST

START_TEST(an_omitted_switch_resets_only_its_two_threads)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 110, 0, 2, 0, WAKEUP_PLAIN);
	script_wakeup(&s, 120, 0, 3, 0, WAKEUP_PLAIN);
	script_switch(&s, 150, 0, 2, SWITCH_ASLEEP, 3);
	script_switch(&s, 160, 0, 3, SWITCH_ASLEEP, 1);
	assert_rows(&s, WAITS, "3,120,30,0,wakeup,/a");
	assert_rows(&s, COUNTS, "/a,1,2,0,;/b,0,0,1,0");
	assert_rows(&s, "SELECT cause, wait_ns FROM blame", "unknown,30");
	assert_rows(&s, "SELECT omitted_switches FROM t_run", "1");
	script_done(&s);
}
END_TEST

START_TEST(a_thread_that_ran_unseen_gets_no_long_wait)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 110, 0, 2, 0, WAKEUP_PLAIN);
	/* Both of thread 2's switches are omitted here. */
	script_wakeup(&s, 9000, 0, 2, 0, WAKEUP_PLAIN);
	script_switch(&s, 9010, 0, 3, SWITCH_ASLEEP, 2);
	assert_rows(&s, COUNTS, "/a,0,1,0,;/b,0,0,1,0");
	script_done(&s);
}
END_TEST

START_TEST(a_wait_made_negative_by_skew_is_zero)
{
	script_host(&s, 3);
	script_switch(&s, 90, 0, 1, SWITCH_ASLEEP, 0);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 103, 1, 1, 0, WAKEUP_PLAIN);
	script_switch(&s, 120, 0, 1, SWITCH_ASLEEP, 0);
	assert_rows(&s, WAITS, "1,100,0,0,wakeup,/a");
	assert_rows(&s, COUNTS, "/a,1,0,0,");
	script_done(&s);
}
END_TEST

START_TEST(waking_stands_in_even_before_the_switch_out)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_wakeup(&s, 110, 1, 1, 0, WAKEUP_WAKING);
	script_switch(&s, 112, 0, 1, SWITCH_ASLEEP, 0);
	script_switch(&s, 120, 0, 0, SWITCH_RUNNABLE, 1);
	/* This one only kept it running, as the next shows. */
	script_wakeup(&s, 130, 1, 1, 0, WAKEUP_WAKING);
	script_switch(&s, 140, 0, 1, SWITCH_ASLEEP, 0);
	script_wakeup(&s, 200, 1, 1, 0, WAKEUP_WAKING);
	script_switch(&s, 205, 0, 0, SWITCH_RUNNABLE, 1);
	assert_rows(&s, WAITS, "1,112,8,0,wakeup,/a;1,200,5,0,wakeup,/a");
	script_done(&s);
}
END_TEST

START_TEST(doubtful_states_are_settled_by_what_follows)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 1, SWITCH_AMBIGUOUS, 2);
	script_switch(&s, 110, 0, 2, SWITCH_AMBIGUOUS, 1);
	script_wakeup(&s, 150, 0, 2, 0, WAKEUP_PLAIN);
	/* Thread 1 is preempted but shown asleep, as success=0 then proves. */
	script_switch(&s, 160, 0, 1, SWITCH_ASLEEP, 2);
	script_wakeup(&s, 170, 0, 1, 0, WAKEUP_QUEUED);
	script_wakeup(&s, 171, 0, 3, 0, WAKEUP_QUEUED);
	script_switch(&s, 190, 0, 2, SWITCH_AMBIGUOUS, 1);
	assert_rows(&s, WAITS, "1,100,10,0,preempt,/a;2,150,10,0,wakeup,/b;1,160,30,0,preempt,/a");
	assert_rows(&s, COUNTS, "/a,2,0,0,;/b,1,1,0,");
	script_done(&s);
}
END_TEST

START_TEST(a_path_made_again_is_a_new_cgroup_of_the_same_name)
{
	script_host(&s, 3);
	script_wakeup(&s, 100, 0, 2, 0, WAKEUP_PLAIN);
	script_switch(&s, 110, 0, 0, SWITCH_RUNNABLE, 2);
	script_switch(&s, 120, 0, 2, SWITCH_DEAD, 0);
	script_add(&s, (struct event){ 130, EVENT_CGROUP_GONE, .cgroup = B });
	script_cgroup(&s, 3 * NS_PER_S, 4, ROOT, "/b");
	script_member(&s, 3 * NS_PER_S, 5, 4);
	script_wakeup(&s, 3 * NS_PER_S, 0, 5, 0, WAKEUP_PLAIN);
	script_switch(&s, 3 * NS_PER_S + 20, 0, 0, SWITCH_RUNNABLE, 5);
	script_switch(&s, 3 * NS_PER_S + 30, 0, 5, SWITCH_ASLEEP, 9);
	assert_rows(&s,
		    "SELECT first_ns, last_ns, removed, parent_id FROM cgroups WHERE cgroup = '/b'",
		    "100,130,1,1;3000000000,3000000030,0,1");
	assert_rows(&s, "SELECT cgroup, waits, total_ns FROM cgroup_latency ORDER BY 1",
		    "(unknown),0,0;/b,2,30");
	assert_rows(&s, "SELECT count(DISTINCT cgroup_id) FROM waits", "2");
	script_done(&s);
}
END_TEST

START_TEST(windows_are_half_open_and_a_clock_step_moves_only_labels)
{
	script_host(&s, 3);
	script_add(&s, (struct event){ 0, EVENT_CLOCK, .wall_offset_ns = 5000 });
	script_tracing(&s, 100, true);
	script_window(&s, 100, EVENT_WINDOW_OPEN, 100);
	script_switch(&s, 150, 0, 2, SWITCH_RUNNABLE, 1);
	script_add(&s, (struct event){ 170, EVENT_CLOCK, .wall_offset_ns = 9000 });
	script_window(&s, 200, EVENT_WINDOW_CLOSE, 100);
	script_window(&s, 200, EVENT_WINDOW_OPEN, 200);
	script_switch(&s, 200, 0, 1, SWITCH_ASLEEP, 2);
	script_window(&s, 250, EVENT_WINDOW_OPEN, 200);
	script_window(&s, 300, EVENT_WINDOW_CLOSE, 200);
	script_tracing(&s, 300, false);
	assert_rows(
		&s,
		"SELECT cgroup, start_ns, duration_ns, total_ns, run_ns FROM window_latency ORDER BY 2, 1",
		"/a,5100,100,0,50;/b,5100,100,0,50;/a,9200,100,0,0;/b,9200,100,50,100");
	script_done(&s);
}
END_TEST

START_TEST(a_pause_censors_in_the_window_that_it_ends)
{
	script_host(&s, 3);
	script_tracing(&s, 100, true);
	script_window(&s, 100, EVENT_WINDOW_OPEN, 100);
	script_switch(&s, 150, 0, 2, SWITCH_RUNNABLE, 1);
	script_window(&s, 200, EVENT_WINDOW_CLOSE, 100);
	script_gap(&s, 200, 1000, -1, GAP_PAUSED);
	script_window(&s, 1000, EVENT_WINDOW_OPEN, 1000);
	script_switch(&s, 1010, 0, 1, SWITCH_ASLEEP, 2);
	script_window(&s, 1100, EVENT_WINDOW_CLOSE, 1000);
	script_tracing(&s, 1100, false);
	assert_rows(
		&s,
		"SELECT start_ns, censored, max_censored_ns, unmeasured, run_ns FROM window_latency"
		" WHERE cgroup = '/b'",
		"100,1,50,0,50;1000,0,,0,90");
	assert_rows(&s, "SELECT kind, traced_ns, gap_ns FROM windows",
		    "recorded,100,0;recorded,100,0");
	script_done(&s);
}
END_TEST

START_TEST(a_wait_between_windows_is_in_the_totals_only)
{
	script_host(&s, 3);
	script_tracing(&s, 100, true);
	script_window(&s, 100, EVENT_WINDOW_OPEN, 100);
	script_wakeup(&s, 190, 0, 1, 0, WAKEUP_PLAIN);
	script_window(&s, 200, EVENT_WINDOW_CLOSE, 100);
	script_switch(&s, 230, 0, 0, SWITCH_RUNNABLE, 1);
	script_tracing(&s, 300, false);
	assert_rows(&s, "SELECT total_ns FROM cgroup_latency", "40");
	assert_rows(&s, "SELECT count(*) FROM window_latency", "0");
	assert_rows(&s, "SELECT kind, start_ns, duration_ns FROM windows",
		    "recorded,100,100;between,200,100");
	script_done(&s);
}
END_TEST

START_TEST(appending_a_later_part_alone_leaves_a_gap)
{
	sqlite3 *db;

	script_host(&s, 3);
	script_tracing(&s, 100, true);
	script_tracing(&s, 200, false);
	script_replay(&s);
	db = s.db;
	s.db = NULL;
	script_done(&s);
	s.db = db;
	script_tracing(&s, 250, true);
	script_tracing(&s, 300, false);
	script_replay(&s);
	script_replay(&s);
	assert_rows(&s, "SELECT start_ns, end_ns, reason FROM gaps", "200,250,missing");
	script_done(&s);
}
END_TEST

START_TEST(a_far_timestamp_makes_one_long_window)
{
	script_host(&s, 3);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_switch(&s, 3 * NS_PER_S + 100, 0, 1, SWITCH_ASLEEP, 2);
	script_switch(&s, 1000000000 * NS_PER_S, 0, 2, SWITCH_ASLEEP, 0);
	assert_rows(&s, "SELECT duration_ns / 1000000000 FROM windows", "1;1;1;1;999999995;0");
	script_done(&s);
}
END_TEST

static void sample(uint64_t ns, uint32_t cgroup, const char *event, enum counts_origin origin,
		   uint64_t count)
{
	struct event_sample value = { .cgroup = cgroup,
				      .origin = origin,
				      .start_ns = ns - NS_PER_S,
				      .duration_ns = NS_PER_S,
				      .count = count,
				      .event = event,
				      .unit = "" };

	script_add(&s, (struct event){ ns, EVENT_SAMPLE, .sample = &value });
}

START_TEST(counters_give_statistics_and_metrics)
{
	static const uint64_t cycles[] = { 200, 400, 400, 400, 500, 500, 700, 900 };

	script_host(&s, 3);
	for (uint64_t i = 0; i < ARRAY_SIZE(cycles); i++) {
		script_window(&s, i * NS_PER_S, EVENT_WINDOW_OPEN, i * NS_PER_S);
		sample((i + 1) * NS_PER_S, A, "cycles", ORIGIN_CGROUP, cycles[i]);
		sample((i + 1) * NS_PER_S, A, "instructions", ORIGIN_CGROUP, 1000);
		sample((i + 1) * NS_PER_S, A, "cache-misses", ORIGIN_CGROUP, 3);
		sample((i + 1) * NS_PER_S, A, "task-clock", ORIGIN_CGROUP, NS_PER_S / 4);
		script_window(&s, (i + 1) * NS_PER_S, EVENT_WINDOW_CLOSE, i * NS_PER_S);
	}
	assert_rows(&s,
		    "SELECT samples, total, mean, stddev, min, p50, p99, max FROM counter_stats"
		    " WHERE event = 'cycles'",
		    "8,4000,500.0,200.0,200.0,400.0,900.0,900.0");
	assert_rows(
		&s,
		"SELECT cpus_used, ipc, cache_mpki, branch_miss_ratio FROM cgroup_metrics LIMIT 1",
		"0.25,5.0,3.0,");
	/* A count cannot be divided. */
	script_forget_db(&s);
	s.options.from = (struct moment){ MOMENT_OFFSET, 6500 * NS_PER_MS };
	assert_rows(&s, "SELECT status, value FROM counter_samples WHERE event = 'cycles'",
		    "skipped,;ok,900");
	script_done(&s);
}
END_TEST

START_TEST(the_trace_can_stand_in_for_counters)
{
	script_host(&s, 3);
	script_tracing(&s, 0, true);
	script_window(&s, 0, EVENT_WINDOW_OPEN, 0);
	script_switch(&s, 100, 0, 1, SWITCH_RUNNABLE, 2);
	script_add(&s, (struct event){ 110, EVENT_MIGRATE, .tid = 1, .target_cpu = 1 });
	script_switch(&s, 120, 1, 0, SWITCH_RUNNABLE, 1);
	script_switch(&s, 150, 1, 1, SWITCH_ASLEEP, 0);
	script_switch(&s, 160, 0, 2, SWITCH_ASLEEP, 0);
	sample(NS_PER_S, A, "task-clock", ORIGIN_TRACE, 0);
	sample(NS_PER_S, A, "cpu-migrations", ORIGIN_TRACE, 0);
	sample(NS_PER_S, ROOT, "context-switches", ORIGIN_TRACE, 0);
	script_window(&s, NS_PER_S, EVENT_WINDOW_CLOSE, 0);
	script_window(&s, NS_PER_S, EVENT_WINDOW_OPEN, NS_PER_S);
	script_gap(&s, NS_PER_S + 5, NS_PER_S + 9, 0, GAP_LOST);
	sample(2 * NS_PER_S, A, "task-clock", ORIGIN_TRACE, 0);
	assert_rows(&s,
		    "SELECT event, value, status, origin FROM counter_samples ORDER BY start_ns, 1",
		    "context-switches,3,ok,trace;cpu-migrations,1,ok,trace;task-clock,130,ok,trace;"
		    "task-clock,0,partial,trace");
	script_done(&s);
}
END_TEST

START_TEST(a_count_from_the_trace_has_the_duration_that_it_covers)
{
	struct event_sample late = { .origin = ORIGIN_TRACE,
				     .status = SAMPLE_PARTIAL,
				     .start_ns = 900,
				     .duration_ns = 100,
				     .event = "task-clock",
				     .unit = "ns" };

	script_host(&s, 3);
	script_tracing(&s, 0, true);
	script_window(&s, 0, EVENT_WINDOW_OPEN, 0);
	script_switch(&s, 100, 0, 0, SWITCH_RUNNABLE, 1);
	script_switch(&s, 600, 0, 1, SWITCH_ASLEEP, 0);
	script_cgroup(&s, 700, 9, ROOT, "/new");
	late.cgroup = A;
	script_add(&s, (struct event){ 1000, EVENT_SAMPLE, .sample = &late });
	late.cgroup = 9;
	script_add(&s, (struct event){ 1000, EVENT_SAMPLE, .sample = &late });
	script_window(&s, 1000, EVENT_WINDOW_CLOSE, 0);
	assert_rows(&s, "SELECT cgroup, value, duration_ns FROM counter_samples ORDER BY 1",
		    "/a,500,1000;/new,0,300");
	script_done(&s);
}
END_TEST

TEST_MAIN(three_kinds_of_wait_and_the_idle_task_has_none,
	  a_leader_that_dies_after_the_exec_takes_nobody_along,
	  skew_neither_hides_a_first_wait_nor_starves_the_dead,
	  a_wakeup_of_a_running_or_waiting_thread_starts_nothing,
	  a_wait_is_the_woken_threads_in_the_cgroup_where_it_ends, a_reused_tid_is_a_new_thread,
	  exec_gives_a_thread_its_leaders_tid, no_wait_is_measured_across_or_within_lost_events,
	  a_cpu_that_loses_events_runs_nobody_known, a_starved_thread_is_a_lower_bound,
	  a_long_wait_names_the_thread_that_ran_the_most,
	  an_omitted_switch_resets_only_its_two_threads, a_thread_that_ran_unseen_gets_no_long_wait,
	  a_wait_made_negative_by_skew_is_zero, waking_stands_in_even_before_the_switch_out,
	  doubtful_states_are_settled_by_what_follows,
	  a_path_made_again_is_a_new_cgroup_of_the_same_name,
	  windows_are_half_open_and_a_clock_step_moves_only_labels,
	  a_pause_censors_in_the_window_that_it_ends, a_wait_between_windows_is_in_the_totals_only,
	  appending_a_later_part_alone_leaves_a_gap, a_far_timestamp_makes_one_long_window,
	  counters_give_statistics_and_metrics, the_trace_can_stand_in_for_counters,
	  a_count_from_the_trace_has_the_duration_that_it_covers)
