// SPDX-License-Identifier: Apache-2.0
#include <stdio.h>
#include <string.h>

#include "tests/support/imported.h"
#include "tests/support/suite.h"

#define DATE "# started on Thu Jan  1 00:00:"
#define TITLE " Performance counter stats for 'a b':\n\n"

static struct imported expect(const char *text, const char *events)
{
	struct imported got = import_text(text);

	ck_assert_msg(got.status == 0, "%s: %s", text, got.err.text);
	ck_assert_msg(strcmp(got.events, events) == 0, "%s gives\n%s", text, got.events);
	return got;
}

static void expect_samples(const char *const cases[][2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char events[256];

		snprintf(events, sizeof(events), "0 open\n%s\n0 close\n", cases[i][1]);
		ck_assert(!expect(cases[i][0], events).result.damaged);
	}
}

START_TEST(columns_are_known_by_their_look)
{
	static const char *const cases[][2] = {
		{ "7,cs", "/ context-switches 7" },
		{ "```\n$ perf stat -x, true\n7,cs\nroot@db7:~# \n```", "/ context-switches 7" },
		{ "7,cpu-cycles,a/b", "/a/b cycles 7" },
		{ "7,,cycles", "/ cycles 7" },
		{ "7,,cycles,a", "/a cycles 7" },
		{ "7,,cycles,500,100.00", "/ cycles 7" },
		{ "7,,cycles,42,500,100.00", "/42 cycles 7" },
		{ "7,,cycles,42,500,100,00,3,GHz", "/42 cycles 7" },
		{ "7,,cycles,,500,99.00,1.2,GHz,,", "/ cycles 7" },
		{ "7,,cycles,a,b,500,100.00", "/a,b cycles 7" },
		{ "7,,cycles,0.20%,500,100.00", "/ cycles 7" },
		{ "7,,cycles,a,0,20%,500,100,00", "/a cycles 7" },
		{ "7.0,,cycles,500.0,100.0", "/ cycles 7" },
		{ "7,,cycles,500,100", "/ cycles 7" },
		{ "7,,cpu/event=1,umask=2/u,a/b,500,100.00", "/a/b cpu/event=1,umask=2/u 7" },
		{ "7,cpu/event=1,umask=2/", "/ cpu/event=1,umask=2/ 7" },
		{ "7,,mem:0x10/8:w,a,500,100.00", "/a mem:0x10/8:w 7" },
		{ "9007199254740993,,cycles", "/ cycles 9007199254740993" },
		{ "1.25,Joules,power/energy-pkg/,500,100.00", "/ power/energy-pkg/ 1.25Joules" },
		{ "3,widgets,uncore/x/,500,100.00", "/ uncore/x/ 3widgets" },
		{ "1.500001,task-clock-msecs", "/ task-clock 1500001ns" },
		{ "1,50,msec,task-clock:u,500,100,00", "/ task-clock:u 1500000ns" },
		{ "1500000,,task-clock,1500000,100.00", "/ task-clock 1500000ns" },
		{ "2,,task-clock,2000000,100.00", "/ task-clock 2000000ns" },
		{ "1,50;msec;cpu-clock;a;500;100,00", "/a cpu-clock 1500000ns" },
		{ "7\t\tcycles\ta\t500\t100.00\r\n", "/a cycles 7" },
		{ "7  cycles a 500 100.00 0.5 insn per cycle", "/a cycles 7" },
		{ "7 @ @cycles @a  @ 500 @100.00@@", "/a cycles 7" },
		{ "7::::cycles::a::500::100.00", "/a cycles 7" },
		{ "7::cycles:web:500:100.00", "/web cycles 7" },
		{ "\"7\",\"\",\"cpu/a=1,b=2/\",\"a\"", "/a cpu/a=1,b=2/ 7" },
		{ "  summary,7,,cycles,500,100.00", "/ cycles 7" },
		{ "{\"counter-value\" : \"1,500000\", \"unit\" : \"msec\", \"event\" : \"task-clock\", "
		  "\"cgroup\" : \"a\\x2d\\\"\", \"pcnt-running\" : 100,00}\n{\"metric-value\" : 1}",
		  "/a\\x2d\" task-clock 1500000ns" },
	};

	expect_samples(cases, ARRAY_SIZE(cases));
}
END_TEST

START_TEST(parts_are_summed_and_statuses_kept)
{
	static const char *const cases[][2] = {
		{ "Counts\n3,odd.name\n4,r01c0\n", "/ odd.name 3\n/ r01c0 4" },
		{ "CPU0,3,cycles\nCPU1,4,cycles\n", "/ cycles 7" },
		{ "S0-D0-C0,2,3,,cycles,5,100.00\n,S0-D0-C0,2,,,,,,1.3,x\nS0-D0-C1,2,4,,cycles,5,100.00",
		  "/ cycles 7" },
		{ "N0,8,3,,cycles,5,100.00\n,,,,,1.3,x\nN1,8,4,,cycles,5,100.00", "/ cycles 7" },
		{ "a b-10,3,,cycles,5,100.00\nc-11,4,,cycles,5,100.00", "/ cycles 7" },
		{ "3,,cpu_atom/cycles/u,5,100.00\n4,,cpu_core/cycles:u/,5,100.00", "/ cycles:u 7" },
		{ "<not counted>,,cpu_atom/cycles/,0,0.00\n7,,cpu_core/cycles/,5,100.00",
		  "/ cycles 7" },
		/* A command spent a quarter of its time on one kind of core: 100 + 600 cycles. */
		{ "400,,cpu_atom/cycles/,250,25.00\n800,,cpu_core/cycles/,750,75.00",
		  "/ cycles 700" },
		{ "5000,,cpu_atom/cycles/,2,0.00\n500,,cpu_core/cycles/,998,99.00",
		  "/ cycles 509" },
		/* A whole host, whose kinds of core count side by side. */
		{ "400,,cpu_atom/cycles/,540,54.00\n800,,cpu_core/cycles/,1000,100.00",
		  "/ cycles 1200" },
		{ "400,,cpu_atom/cycles/,200,40.00\n800,,cpu_core/cycles/,400,40.00",
		  "/ cycles 1200" },
		{ "7,,cycles,5,100.00\n,5,100.00,,,,TopdownL1 (cpu_core)\n,,,,,9.1,%  tma_retiring",
		  "/ cycles 7" },
		{ "CPU0,7,,cycles,5,50.00\nCPU1,<not counted>,,cycles,0,0.00",
		  "/ cycles 7 partial" },
		{ "<not counted>,,cycles,a,0,100.00", "/a cycles 0" },
		{ "<not counted>,cycles,a", "/a cycles 0" },
		{ "<not counted>,cycles,a\n5,cs,a\n<not counted>,cycles,b",
		  "/a cycles 0 not_counted\n/a context-switches 5\n/b cycles 0" },
		{ "<not counted>  cycles a 0 0.00", "/a cycles 0 not_counted" },
		{ "<not counted>,,cycles,0,100.00", "/ cycles 0 not_counted" },
		{ "<not counted>,msec,task-clock,0,100.00\n<not counted>,,cycles,0,100.00",
		  "/ task-clock 0ns\n/ cycles 0" },
		{ "1.00,msec,task-clock,5,100.00\n<not counted>,,cycles,0,100.00",
		  "/ task-clock 1000000ns\n/ cycles 0 not_counted" },
		{ "<not supported>,,cycles,a,0,100.00,,,,", "/a cycles 0 not_supported" },
	};

	expect_samples(cases, ARRAY_SIZE(cases));
	expect("1.000000000,3,,cycles,5,100.00\n2.000000000,<not counted>,,cycles,0,100.00\n"
	       "3.000000000,<not counted>,,cycles,0,0.00\n",
	       "0 open\n/ cycles 3\n1000000000 close\n1000000000 open\n/ cycles 0\n"
	       "2000000000 close\n2000000000 open\n/ cycles 0 not_counted\n3000000000 close\n");
	assert_contains(expect("7,cycles\n8,cycles\n", "0 open\n/ cycles 7\n0 close\n").messages,
			"in:2: skipped, since a row above counts the same cycles");
	assert_contains(import_text("7,cycles\n1,cs\n8,cycles\n2,cs\n").err.text,
			"in:4: the rows above have come again");
}
END_TEST

START_TEST(the_table_is_read_in_every_locale)
{
	static const char *const values[][2] = {
		{ "1234567", "1234.50" },
		{ "1,234,567", "1,234.50" },
		{ "1.234.567", "1.234,50" },
		{ "1 234 567", "1 234,50" },
		{ "1\u202f234\u202f567", "1\u202f234,50" },
		{ "1\u00a0234\u00a0567", "1\u00a0234,50" },
		{ "1\240234\240567", "1234,50" },
		{ "1\u2019234\u2019567", "1'234.50" },
		{ "12,34,567", "1,234.500000" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		char text[512];

		snprintf(text, sizeof(text),
			 "3 workers\n" TITLE "  %s msec task-clock  a/b #  0,750 CPUs utilized\n"
			 "  %s      cycles   a/b\n\n  2,001 +- 0,002 seconds time elapsed\n\n"
			 "  0,500000000 seconds user\n7 passed\n$ ",
			 values[i][1], values[i][0]);
		ck_assert(!expect(text,
				  "0 open\n/a/b task-clock 1234500000ns\n/a/b cycles 1234567\n"
				  "2001000000 close\n")
				   .result.damaged);
	}
}
END_TEST

START_TEST(the_tables_columns_are_those_of_any_version)
{
	static const char *const cases[][2] = {
		{ "   12.345      cs", "/ context-switches 12345" },
		{ "   7      cycles:u   #  1.6 GHz  ( +-  0.40% )  (50.00%)", "/ cycles:u 7" },
		{ TITLE "  7 cycles a  # 1.6 GHz  [50.00%]", "/a cycles 7" },
		{ TITLE "  7  cycles  (scaled from 50.00%)", "/ cycles 7" },
		{ TITLE "  1.500001  task-clock-msecs  # 0.9 CPUs", "/ task-clock 1500001ns" },
		{ TITLE "  1.500001  task-clock (msec) a b # 0.9 CPUs",
		  "/a b task-clock 1500001ns" },
		{ TITLE "  1,500,001  task-clock  # 0.9 CPUs", "/ task-clock 1500001ns" },
		{ TITLE "  1,001.25 Joules power/energy-pkg/",
		  "/ power/energy-pkg/ 1001.25Joules" },
		{ TITLE "  3 widgets uncore/x/", "/ uncore/x/ 3widgets" },
		{ TITLE "  3   odd  web-12", "/web-12 odd 3" },
		{ TITLE "CPU0  3  cycles\nCPU0   # 1.3 x\nCPU1  4  cycles", "/ cycles 7" },
		{ TITLE "S0-D0-C0 2 300 cycles\nS0-D0-C1  2  1,000  cycles", "/ cycles 1300" },
		{ TITLE "  a b-10   3   cycles\n  7z-11   4   cycles", "/ cycles 7" },
		{ TITLE
		  "  7  cycles\n     # 1.3 stalls\n  TopdownL1  # 9.1 % tma\n  5.189 (-0.293) #",
		  "/ cycles 7" },
		{ TITLE "  <not supported>  cycles", "/ cycles 0 not_supported" },
		{ TITLE "  <not counted> msec task-clock  a", "/a task-clock 0ns" },
		{ TITLE "  <not counted>  cycles  a  (0.00%)", "/a cycles 0 not_counted" },
		{ TITLE "  400  cpu_atom/cycles/  (25.00%)\n  800  cpu_core/cycles/  (75.00%)",
		  "/ cycles 700" },
		{ " Performance counter stats for 'system wide':\n"
		  "  400  cpu_atom/cycles/  (25.00%)\n  800  cpu_core/cycles/  (75.00%)",
		  "/ cycles 1200" },
		{ "{\"counter-value\" : 1.2345e+4, \"event\" : \"cs\", \"event-runtime\" : 1E3}",
		  "/ context-switches 12345" },
	};

	expect_samples(cases, ARRAY_SIZE(cases));
}
END_TEST

START_TEST(what_the_command_prints_between_intervals_is_skipped)
{
	static const char *const forms[] = {
		"0.500000000,3,,cycles,5,100.00\n%s\n1.250000000,4,,cycles,5,100.00\n",
		"0.500000000 3  cycles 5 100.00\n%s\n1.250000000 4  cycles 5 100.00\n",
		"#  time  counts unit events\n  0.500000000  3  cycles\n%s\n  1.250000000  4  cycles\n",
		("{\"interval\":5e-1,\"counter-value\":3,\"event\":\"cycles\"}\n%s\n"
		 "{\"interval\":1.25,\"counter-value\":4,\"event\":\"cycles\"}\n"),
	};
	static const char *const strays[] = {
		"listening on port 8080",
		"200 requests, 3 errors",
		"1.5 s elapsed",
		"^C",
		"12:00:01,INFO,started,200",
		"{\"level\":\"info\",\"event\":\"start\"}",
		"{\"msg\":\"polling\",\"interval\":5}",
		"{\"logger\":\"metrics\",\"port\":9100}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms) * ARRAY_SIZE(strays); i++) {
		const char *form = forms[i % ARRAY_SIZE(forms)], *hole = strstr(form, "%s");
		char text[512];

		snprintf(text, sizeof(text), "%.*s%s%s", (int)(hole - form), form,
			 strays[i / ARRAY_SIZE(forms)], hole + 2);
		assert_contains(expect(text, "0 open\n/ cycles 3\n500000000 close\n"
					     "500000000 open\n/ cycles 4\n1250000000 close\n")
					.messages,
				": skipped, since it is no row");
	}
}
END_TEST

START_TEST(intervals_are_windows_and_totals_are_not_counted_again)
{
	static const char *const texts[] = {
		"  0.500000000,3,,cycles,5,100.00\n# time\n  1.250000000,4,,cycles,5,100.00\n"
		"  summary,7,,cycles,10,100.00\n",
		"0,5;3;;cycles;5;100\n1,25;4;;cycles;5;100\n7;;cycles;10;100\n",
		"{\"interval\" : 0.500000000, \"cpu\": \"0\", \"counter-value\" : \"3.000000\", "
		"\"event\" : \"cycles\", \"event-runtime\" : 5}\n"
		"{\"interval\":1.25,\"counter-value\":4,\"event\":\"cycles\"}\n"
		"{\"counter-value\" : \"7.000000\", \"event\" : \"cycles\"}\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_contains(expect(texts[i], "0 open\n/ cycles 3\n500000000 close\n"
						 "500000000 open\n/ cycles 4\n1250000000 close\n")
					.messages,
				"1 rows of totals");
}
END_TEST

START_TEST(time_comes_from_the_text_or_from_flags)
{
	struct input_options options = { .has_start = true, .start_ns = 5, .duration_ns = 20 };
	const char *text = DATE "09 1970\n\n7,cycles\n" DATE "11 1970\n\n8,cycles\n";

	assert_contains(import_text("7,cycles\n").messages, "give --duration");
	ck_assert_str_eq(import_bytes(text, strlen(text), &options).events,
			 "0 clock 5\n0 open\n/ cycles 7\n20 close\n"
			 "2000000000 open\n/ cycles 8\n2000000020 close\n");
	assert_contains(expect(DATE "09 1970\nCPU0,40,ns,duration_time\nCPU1,40,ns,duration_time\n",
			       "0 clock 9000000000\n0 open\n/ duration_time 40ns\n40 close\n")
				.messages,
			"taken as UTC");
}
END_TEST

START_TEST(a_file_without_its_top_does_not_begin_at_0)
{
	const char *text = "60.000000000,1,cycles\n61.000000000,2,cycles\n61.500000000,3,cycles\n";
	struct input_options options = { .duration_ns = NS_PER_S };
	struct imported got = import_text(text);

	assert_contains(got.events, "60000000000 open\n/ cycles 1\n60000000000 close\n"
				    "60000000000 open\n/ cycles 2\n61000000000 close\n");
	assert_contains(got.messages, "were cut off");
	assert_contains(import_bytes(text, strlen(text), &options).events,
			"59000000000 open\n/ cycles 1\n60000000000 close\n");
	/* One interval does not show it. */
	text = "60.000000000,1,cycles\n";
	assert_contains(import_text(text).messages, "taken to begin at 0");
	ck_assert_str_eq(import_bytes(text, strlen(text), &options).events,
			 "59000000000 open\n/ cycles 1\n60000000000 close\n");
}
END_TEST

START_TEST(a_cut_file_is_read_as_far_as_it_goes)
{
	struct imported got = expect(
		"8 bytes (8 B, 8 B) copied, 0.1 s, 80 B/s\nCPU0,3,,cycles,5,100.00\nCPU1,4,,cyc",
		"0 open\n/ cycles 3 partial\n0 close\n");

	ck_assert(got.result.damaged);
	assert_contains(got.messages, "in:1: skipped");
	assert_contains(got.messages, "in:3: the file ends within this line");
}
END_TEST

START_TEST(doubt_is_an_error_with_its_line)
{
	static const char *const cases[][2] = {
		{ "7.0E+09,,cycles,5.0E+02,1.0E+02\n", "in:1: no count stands" },
		{ "[{\"counter-value\" : 1}]\n", "jq -c" },
		{ "7,cycles\nnonsense\n", "in:2: the line is no row" },
		{ "7,cycles\nnonsense,,cs\n", "in:2: no count stands" },
		{ "1.000000000,7,cycles\nbusy... 2.000000000,7,cycles\n", "in:2: no count stands" },
		{ "1.000000000,7,cycles\n2.000000000,x,odd\n", "in:2: no count stands" },
		{ "CPU0;3;;cycles;a;n/a;100.00\nCPU1;4;;cycles;a;5;100.00\n", "in:1: the columns" },
		{ "6.3E+09,,cycles,5,100.00\n7,,cs,5,100.00\n", "in:1: no count stands" },
		{ "7,cycles\n#N/A,,cs,5,100.00\n", "in:2: no count stands" },
		{ "1.50,sec,task-clock,5,100.00\n", "in:1: a clock's unit" },
		{ "7,cycles\n8,,,\n", "in:2: no event's name" },
		{ "7,cycles\n8,,cs,a,b,c\n", "in:2: the columns after" },
		{ "7;;cycles\n1,234;;cs\n", "in:2: the value may have" },
		{ "7;;cycles\n1.234;;cs\n", "in:2: the value may have" },
		{ "7;;cycles\n99999999999999999999;;cs\n", "in:2: no count stands" },
		{ "7;;cycles\n9999999999999999999;;cs\n", "in:2: the value is too large" },
		{ "7::cycles:5:100.00\n7::sched:sched_switch:5:100.00\n", "in:2: with -x :" },
		{ "2.000000000,7,cycles\n1.000000000,7,cycles\n", "in:2: the time goes back" },
		{ "7,cycles\n1.000000000,7,cycles\n", "in:2: this row has a time" },
		{ "7,cycles\n" DATE "01 1970\n", "in:2: this run cannot be placed" },
		{ "# started on Monday\n7,cycles\n", "in:1: the date" },
		{ "{\"counter-value\" : \"x\"}\n", "in:1: counter-value is not a number" },
		{ "{\"counter-value\" : \"1\"}\n", "in:1: it lacks an event" },
		{ "{\"counter-value\" : \"1\", \"event\n", "in:1: it is not a JSON object" },
		{ DATE "01 1970\n", "has no counts; make some with: perf stat -x" },
		{ TITLE "  1,500 msec task-clock\n", "in:3: the value may have" },
		{ TITLE "  12,34,5  cycles\n", "in:3: no count stands" },
		{ TITLE "  1,234.567,890  cycles\n", "in:3: no count stands" },
		{ TITLE "  1,2345  cycles\n", "in:3: no count stands" },
		{ TITLE "  1.2e+06  cycles\n", "in:3: no count stands" },
		{ TITLE "  n/a  cycles\n", "in:3: no count stands" },
		{ TITLE "  7  cycles\n  1e1 seconds time elapsed\n", "in:4: the time is not" },
		{ TITLE "  7  cycles\n  1  cs\n" TITLE "  8  cycles\n  2  cs\n",
		  "have come again" },
		{ "1.000000000  4  cpu_atom/cycles/  (25.00%)\n1.000000000  8  cpu_core/cycles/  (75.00%)\n",
		  "kinds of core" },
		{ "{\"counter-value\" : \"1\", \"interval\" : 2.5s}\n", "in:1: interval is not" },
		{ "{\"counter-value\" : \"1\", \"event-runtime\" : 5.5}\n",
		  "in:1: event-runtime is" },
		{ "{\"counter-value\" : 1e99}\n", "in:1: counter-value is not" },
		{ "tid\tcgroup\n71\tweb-1\tworker\t2622862\t1654023\t3\t0\n",
		  "is not a recording" },
		{ "71,mesos/web_1\n", "is not a recording" },
		{ "2 errors\n3,apples\n", "is not a recording" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(import_text(cases[i][0]).err.text, cases[i][1]);
}
END_TEST

TEST_MAIN(the_table_is_read_in_every_locale, the_tables_columns_are_those_of_any_version,
	  what_the_command_prints_between_intervals_is_skipped, columns_are_known_by_their_look,
	  parts_are_summed_and_statuses_kept,
	  intervals_are_windows_and_totals_are_not_counted_again,
	  time_comes_from_the_text_or_from_flags, a_cut_file_is_read_as_far_as_it_goes,
	  a_file_without_its_top_does_not_begin_at_0, doubt_is_an_error_with_its_line)
