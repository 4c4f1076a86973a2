// SPDX-License-Identifier: Apache-2.0
#include <stdio.h>

#include "tests/support/imported.h"
#include "tests/support/suite.h"

#define FIELDS(prev, state, next)                                                \
	"prev_comm=a prev_pid=" #prev " prev_prio=120 prev_state=" state " ==> " \
	"next_comm=b next_pid=" #next " next_prio=120\n"
#define AT(cpu, ns) "  a-1 [00" #cpu "] d..2 0.00000000" #ns ": "
#define SWITCH(cpu, ns) AT(cpu, ns) "sched_switch: " FIELDS(1, "S", 2)
#define SWITCHED(cpu, ns) #ns " cpu" #cpu " a:1 S > b:2\n"

static struct imported expect(const char *text, const char *events)
{
	struct imported got = import_text(text);

	ck_assert_msg(got.status == 0, "%s: %s", text, got.err.text);
	ck_assert_str_eq(got.events, events);
	return got;
}

START_TEST(every_tool_has_its_own_columns)
{
	static const char *const heads[] = {
		"     a-1     [003]     1.500000: sched_switch: ",
		"     a-1     [003] d..2.  1.500000: sched_switch: ",
		"     a-1  (    1) [003] d..2  1.500000: sched_switch: ",
		"<...>-1 (-------) [003] .... 1.500000: sched_switch: ",
		"inst:   a-1 [003]1.500000000: sched_switch:      ",
		"   a-1 [003] 1.500000: (+12)   sched_switch: [FAILED TO PARSE] ",
		"   a-1       3d..2. 1500000us+: sched_switch: ",
		"   a-1       3d..2  1.500000: sched_switch: ",
		"   a     1 [003]  1.500000: sched:sched_switch: ",
		"   a  1/1   [003]  1.500000:    1   sched:sched_switch: ",
		"   :-1   -1 [003]  1.500000: sched:sched_switch: ",
		"[003] 1.500000: sched:sched_switch/period=1/: ",
		"a 1 [003] 1.500000: sched:sched_switch:k: ",
		"#a 1 [003] 1.500000: sched:sched_switch: ",
		"  a-1 [2] 3.4: b-1 [003] 1.500000: sched_switch: ",
		"\xef\xbb\xbf [x] a-b-1 [003] 1.500000: sched_switch: ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
		char text[256];

		snprintf(text, sizeof(text), "%s" FIELDS(1, "S", 2), heads[i]);
		ck_assert_str_eq(expect(text, "1500000000 cpu3 a:1 S > b:2\n").messages, "");
	}
}
END_TEST

START_TEST(every_syntax_of_every_event)
{
	static const char *const cases[][2] = {
		{ "switch: task a b:1 [120] (R) ==> c:d:2 [120]", "cpu0 a b:1 R > c:d:2" },
		{ "switch: a:1 [0] S ==> b:2 [0]", "cpu0 a:1 S > b:2" },
		{ "switch: task x:1 [-1] D|K ==> y:9 [1]:2 [0]", "cpu0 task x:1 B > y:9 [1]:2" },
		{ "switch: prev_comm=x prev_pid=7 prev_pid=1 prev_prio=9 prev_state=4096 "
		  "next_comm= next_pid=2 next_prio=1",
		  "cpu0 x prev_pid=7:1 R > :2" },
		{ "wakeup: comm=x pid=7 prio=1 pid=3 prio=120 target_cpu=002",
		  "wakeup x pid=7 prio=1:3 cpu2" },
		{ "wakeup: comm=x pid=3 prio=120 success=0 target_cpu=001", "queued x:3 cpu1" },
		{ "wakeup: task x:3 [120] success=1 [004]", "wakeup x:3 cpu4" },
		{ "wakeup: x:3 [120]<CANT FIND FIELD success> CPU:005", "wakeup x:3 cpu5" },
		{ "wakeup: task x:3 [120] success=1", "wakeup x:3 cpu65535" },
		{ "wakeup_new: x:3 [120] success=1 CPU:001", "new x:3 cpu1" },
		{ "waking: comm=x pid=3 prio=120 target_cpu=001", "waking x:3 cpu1" },
		{ "migrate_task: comm=x pid=3 prio=1 load=9 orig_cpu=0 dest_cpu=6",
		  "migrate x:3 cpu6" },
		{ "migrate_task: task x:3 [120] from: 1  to: 0", "migrate x:3 cpu0" },
		{ "process_fork: comm=x pid=3 child_comm=x child_pid=4", "fork 4 from 3" },
		{ "process_fork: parent_comm=x parent_pid=3 child_comm=x child_pid=4",
		  "fork 4 from 3" },
		{ "process_fork: parent u:1:3  child u:1:4", "fork 4 from 3" },
		{ "process_exec: filename=/a pid=9 pid=3 old_pid=4", "exec 3 from 4" },
		{ "process_exit: comm=x pid=3 prio=120 group_dead=true", "exit 3" },
		{ "process_exit: task x:3 [120]", "exit 3" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[512], events[256];

		snprintf(text, sizeof(text), AT(0, 1) "sched_%s\r\n" SWITCH(0, 2), cases[i][0]);
		snprintf(events, sizeof(events), "1 %s\n" SWITCHED(0, 2), cases[i][1]);
		expect(text, events);
	}
}
END_TEST

START_TEST(without_an_idle_cpu_the_release_tells_how_states_are_encoded)
{
#define BUSY(release, state)                                                       \
	"# os release : " release "\n" AT(0, 1) "sched_switch: " FIELDS(1, "S", 2) \
		AT(0, 2) "sched_switch: " FIELDS(2, state, 1)
	expect(BUSY("4.15.0-20-generic", "D"), "1 cpu0 a:1 R > b:2\n2 cpu0 a:2 S > b:1\n");
	expect(BUSY("4.18.0-553.el8", "R"), "1 cpu0 a:1 S > b:2\n2 cpu0 a:2 R > b:1\n");
	expect(BUSY("5.4.0", "D"), "1 cpu0 a:1 S > b:2\n2 cpu0 a:2 B > b:1\n");
}
END_TEST

START_TEST(the_idle_task_tells_how_states_are_encoded)
{
	/* What is shown, and what it means in an ordinary and in a shifted kernel. */
	static const char *const cases[][2] = {
		{ "R", "R?" },	  { "R+", "R?" },    { "S", "SR" },	  { "D", "BS" },
		{ "I", "SS" },	  { "X", "DT" },     { "Z", "DD" },	  { "x", "DD" },
		{ "P", "SD" },	  { "0", "R?" },     { "1", "SR" },	  { "16", "DT" },
		{ "32", "DD" },	  { "64", "SD" },    { "256", "R?" },	  { "T", "TB" },
		{ "1026", "SS" }, { "0x100", "R?" }, { "D|0x400", "SS" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		char text[512], events[256];

		snprintf(text, sizeof(text),
			 AT(0, 1) "sched_switch: " FIELDS(1, "%s", 0)
				 AT(0, 2) "sched_switch: " FIELDS(0, "%s", 1),
			 cases[i / 2][0], i % 2 ? "S" : "R");
		snprintf(events, sizeof(events), "1 cpu0 a:1 %c > b:0\n2 cpu0 a:0 R > b:1\n",
			 cases[i / 2][1][i % 2]);
		expect(text, events);
	}
}
END_TEST

START_TEST(waking_stands_in_only_without_any_wakeup)
{
#define WAKE(ns, name) AT(0, ns) "sched_" name ": comm=b pid=2 prio=120 target_cpu=000\n"
	ck_assert(expect(WAKE(1, "waking") SWITCH(0, 2) WAKE(3, "wakeup"),
			 SWITCHED(0, 2) "3 wakeup b:2 cpu0\n")
			  .result.has_wakeups);
	ck_assert(import_text(WAKE(1, "waking") SWITCH(0, 2)).result.has_wakeups);
	ck_assert(!import_text(WAKE(1, "wakeup_new") SWITCH(0, 2)).result.has_wakeups);
}
END_TEST

START_TEST(lines_are_sorted_and_scaffolding_is_passed_over)
{
	struct imported got = expect(
		"capturing trace... done\nTRACE:\nversion = 6\nCPU 2 is empty\ncpus=3\n"
		"# hostname : db7\n# os release : 4.4.1\n" SWITCH(
			1, 5) "\tffffffff81 __schedule+0x1 ([kernel.kallsyms])\n\n" SWITCH(0, 3)
			AT(0, 3) "<stack trace>\n => schedule\n    7f0012 main (/bin/a)\n" SWITCH(
				2, 3),
		SWITCHED(0, 3) SWITCHED(2, 3) SWITCHED(1, 5));

	ck_assert_str_eq(got.messages, "");
	ck_assert_str_eq(got.host, "db7");
	ck_assert_str_eq(got.kernel, "4.4.1");
	ck_assert_uint_eq(got.source.switches, 3);
}
END_TEST

START_TEST(a_loss_is_sent_at_its_start)
{
	static const char *const notices[] = { "CPU:0 [LOST 12 EVENTS]",
					       "CPU:0 [12 EVENTS DROPPED]",
					       AT(0, 7) "PERF_RECORD_LOST lost 12" };

	for (size_t i = 0; i < ARRAY_SIZE(notices); i++) {
		char text[1024];
		struct imported got;

		snprintf(text, sizeof(text), SWITCH(0, 1) SWITCH(1, 4) "%s\n" SWITCH(0, 7),
			 notices[i]);
		got = expect(text, SWITCHED(0, 1) "1 lost until 7 cpu0 12\n" SWITCHED(1, 4)
					   SWITCHED(0, 7));
		assert_contains(got.messages, "lost 12 events");
		ck_assert(!got.result.damaged);
	}
	assert_contains(expect(SWITCH(0, 1) SWITCH(1, 4) "CPU:0 [LOST EVENTS]\n",
			       SWITCHED(0, 1) "1 lost until 4 cpu0 0\n" SWITCHED(1, 4))
				.messages,
			"lost events");
}
END_TEST

START_TEST(an_overrun_lasts_until_every_cpu_has_begun)
{
	expect("# entries-in-buffer/entries-written: 3/10   #P:2\n" SWITCH(0, 1) SWITCH(1, 4)
		       SWITCH(0, 6),
	       "1 lost until 4 cpu-1 7\n" SWITCHED(0, 1) SWITCHED(1, 4) SWITCHED(0, 6));
	expect(SWITCH(0, 1) "##### CPU 1 buffer started ####\n" SWITCH(1, 4),
	       "1 lost until 4 cpu-1 0\n" SWITCHED(0, 1) SWITCHED(1, 4));
	expect("# latency: 0 us, #1/1, CPU#0 | (M:server)\n" SWITCH(0, 1), SWITCHED(0, 1));
}
END_TEST

START_TEST(a_broken_line_is_named_and_becomes_a_gap)
{
	static const char *const cases[][2] = {
		{ AT(0, 2) "sched_switch: prev_comm=a prev_pid=1 prev_pr", "sched_switch lacks" },
		{ AT(0, 2) "sched_switch: " FIELDS(4194304, "S", 2), "sched_switch lacks" },
		{ AT(0, 2) "sched_wakeup: comm=a pid=x prio=1", "sched_wakeup lacks" },
		{ AT(0, 2) "sched_swatch: " FIELDS(1, "S", 2), "name is missing" },
		{ "a-1 [9999] 0.2: sched_switch: " FIELDS(1, "S", 2), "valid [CPU]" },
		{ "garbage", "not a trace event" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[1024];
		struct imported got;

		snprintf(text, sizeof(text), SWITCH(0, 1) "%s\n" SWITCH(0, 3), cases[i][0]);
		got = expect(text, SWITCHED(0, 1) "1 damaged until 3 cpu-1 0\n" SWITCHED(0, 3));
		ck_assert(got.result.damaged);
		assert_contains(got.messages, "/in:2: ");
		assert_contains(got.messages, cases[i][1]);
	}
}
END_TEST

START_TEST(other_text_gets_a_warning_and_many_faults_a_count)
{
	struct imported got =
		expect("My trace\n" AT(0, 1) "print: two\nlines\n" SWITCH(0, 2), SWITCHED(0, 2));

	ck_assert(!got.result.damaged);
	assert_contains(got.messages, "in:1: skipped");
	assert_contains(got.messages, "in:3: skipped");
#define BAD "?\n" SWITCH(0, 2)
	got = import_text(SWITCH(0, 1) BAD BAD BAD BAD BAD BAD BAD BAD BAD BAD BAD BAD);
	assert_contains(got.messages, "2 more lines are broken");
	got = import_text(SWITCH(0, 2) AT(0, 3) "sched_swi");
	assert_contains(got.messages, "in:2: the file ends within this line");
}
END_TEST

START_TEST(text_after_the_last_event_is_no_damage)
{
	static const char *const trailers[] = {
		"$ ",
		"^C\n",
		"```\n\nAny idea?\n",
		"</script>\n</html>\n",
		"[root@db7 tracing]# ",
		"$ echo 'prev_pid==7 || next_pid==7' > filter\n$ grep -c prev_pid= trace\n",
		"$ grep -c sched_switch: trace\n2\n$ echo pid=$$ ==> x\n",
		"[ perf record: Woken up 1 times to write data ]\nreal\t0m1.0s\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(trailers); i++) {
		char text[512];

		snprintf(text, sizeof(text), "$ grep sched_wakeup trace\n" SWITCH(0, 1) "%s",
			 trailers[i]);
		ck_assert_msg(!expect(text, SWITCHED(0, 1)).result.damaged, "%s", trailers[i]);
	}
	ck_assert(import_text(SWITCH(0, 1) "  a-1 [000] d..2 0.00").result.damaged);
}
END_TEST

START_TEST(a_waker_is_named_only_where_it_is_certain)
{
	/* -1 is an interrupt, and 0 unknown. The wakeups are for CPU 1. */
	static const char *const cases[][2] = {
		{ "a-7 [000] d..2. 0.1: sched_waking", "7" },
		{ "a-7 (    5) [001] dN.3 0.1: sched_waking", "7" },
		{ "a-7   0d..2. 1us : sched_wakeup", "7" },
		{ "a-7 [000] d.h2. 0.1: sched_waking", "-1" },
		{ "a-7 [000] dNs2. 0.1: sched_waking", "-1" },
		{ "<idle>-0 [000] d.s2 0.1: sched_waking", "-1" },
		{ "a-7 [000] d.s2 0.1: sched_waking", "0" },
		{ "a-7 [001] d.h2. 0.1: sched_wakeup", "0" },
		{ "migration/1-7 [001] d..2. 0.1: sched_wakeup", "0" },
		{ "a 7 [000] 0.1: sched:sched_waking", "0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[512], details[64];

		snprintf(text, sizeof(text),
			 SWITCH(0, 1) "%s: comm=b pid=2 prio=120 target_cpu=001\n", cases[i][0]);
		snprintf(details, sizeof(details), "prio 120 > 120\nwakeup 2 by %s\n", cases[i][1]);
		ck_assert_str_eq(import_text(text).details, details);
	}
}
END_TEST

START_TEST(processes_priorities_and_blocks_are_passed_on)
{
	ck_assert_str_eq(
		import_text("a-7 (    5) [000] d..2 0.1: sched_switch: a:7 [-1] D ==> b:8 [49]\n"
			    "b-8 (-----) [000] d..2 0.2: sched_waking: a:7 [-1] CPU:000\n"
			    "b-8 (-----) [000] d..2 0.3: sched_blocked_reason: pid=7 iowait=1 "
			    "caller=folio_wait_bit_common+0x1c/0x40\n"
			    "b-8 (-----) [000] d.h2 0.4: sched_wakeup: a:7 [-1] CPU:000\n"
			    "b 6/8 [000] 0.5: sched:sched_switch: b:8 [49] T ==> a:7 [139]\n")
			.details,
		"7 of 5\nprio -1 > 49\nwaking 7 by 8\n7 blocked in folio_wait_bit_common for I/O\n"
		"wakeup 7 by 0\n8 of 6\nprio 49 > 139\n");
}
END_TEST

START_TEST(the_wall_clock_is_sent_only_when_known)
{
	struct input_options options = { .has_start = true, .start_ns = 1000 };
	struct imported got = import_bytes(SWITCH(0, 2), strlen(SWITCH(0, 2)), &options);

	ck_assert_str_eq(got.events, "2 clock 998\n" SWITCHED(0, 2));
	ck_assert_str_ne(got.uid, expect(SWITCH(0, 2), SWITCHED(0, 2)).uid);
	expect(SWITCH(0, 2) AT(0, 3) "tracing_mark_write: trace_event_clock_sync: realtime_ts=7\n",
	       "2 clock 6999997\n" SWITCHED(0, 2));
	expect("# reference time: 1970-01-01 00:00:09 = 9.000000 (TOD) = 2.5 (monotonic)\n" SWITCH(
		       0, 2),
	       "2 clock 6500000000\n" SWITCHED(0, 2));
}
END_TEST

START_TEST(an_unusable_trace_gets_a_command)
{
	assert_contains(import_text("# tracer: nop\n").err.text,
			"trace-cmd record -e sched_switch");
	assert_contains(import_text("a 1 0.5: sched:sched_switch: " FIELDS(1, "S", 2)).err.text,
			"in:1: events need a [CPU]");
}
END_TEST

static struct imported with_tasks(const char *table)
{
	static const char trace[] = SWITCH(0, 1) AT(0, 2) "sched_process_fork: comm=b pid=2 "
							  "child_comm=b child_pid=3\n";
	struct input_options options = { .tasks_path = test_path("tasks") };

	test_write(options.tasks_path, table);
	return import_bytes(trace, strlen(trace), &options);
}

START_TEST(a_tasks_table_is_read_as_people_save_it)
{
	static const char *const tables[] = {
		"tid\tcgroup\n2\t/a/b\n3\t/\n",
		"```csv\ntid,cgroup\n2,/a/b\n3,/\n```\n",
		"\xef\xbb\xbfTID;CGroup;note\r\n\r\n2;a/b/;x\r\n;;\r\n3;/;\r\n",
		"Threads by cgroup, tid\n\nnote,\"cgroup\", tid \n\"x,\"\"\",a//b,2.0\n,/,3",
		"# tid,cgroup\r2,0::/a/b\r# next\rtid,cgroup\r3,/\r2,a/b\r1,(unknown)\r",
	};

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		ck_assert_str_eq(with_tasks(tables[i]).events,
				 "1 2 in /a/b\n" SWITCHED(0, 1) "2 fork 3 from 0\n2 3 in /\n");
	assert_contains(with_tasks("tid,cgroup\n9,a\n").messages, "none of its threads");
}
END_TEST

START_TEST(a_doubtful_tasks_table_is_refused)
{
	static const char *const cases[][2] = {
		{ "pid,cgroup\n1,a\n", "no line is a header" },
		{ "tid,cgroup,TID\n", "tasks:1: the header has two" },
		{ "tid;cgroup\n1.000;a\n", "tasks:2: the tid \"1.000\"" },
		{ "tid,cgroup\n4194304,a\n", "tasks:2: the tid" },
		{ "tid,cgroup\n#N/A,a\n", "tasks:2: the tid" },
		{ "tid,cgroup\n1\n", "tasks:2: thread 1 has no cgroup" },
		{ "tid,cgroup\n1,a,b\n", "tasks:2: the row has 3 columns" },
		{ "tid,cgroup\n1,\"a\n", "tasks:2: a quote is not closed" },
		{ "tid,cgroup\n1,\"a\"b\n", "tasks:2: text follows" },
		{ "tid,cgroup\n1,a\n1,b\n", "tasks:3: thread 1 is in /b here and in /a above" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(with_tasks(cases[i][0]).err.text, cases[i][1]);
}
END_TEST

TEST_MAIN(text_after_the_last_event_is_no_damage, a_waker_is_named_only_where_it_is_certain,
	  processes_priorities_and_blocks_are_passed_on, every_tool_has_its_own_columns,
	  every_syntax_of_every_event, without_an_idle_cpu_the_release_tells_how_states_are_encoded,
	  the_idle_task_tells_how_states_are_encoded, waking_stands_in_only_without_any_wakeup,
	  lines_are_sorted_and_scaffolding_is_passed_over, a_loss_is_sent_at_its_start,
	  an_overrun_lasts_until_every_cpu_has_begun, a_broken_line_is_named_and_becomes_a_gap,
	  other_text_gets_a_warning_and_many_faults_a_count, the_wall_clock_is_sent_only_when_known,
	  an_unusable_trace_gets_a_command, a_tasks_table_is_read_as_people_save_it,
	  a_doubtful_tasks_table_is_refused)
