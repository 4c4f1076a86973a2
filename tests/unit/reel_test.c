// SPDX-License-Identifier: Apache-2.0
/* Synthetic recordings, read back as a stream of events. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "format/base/limits.h"
#include "tests/support/suite.h"
#include "tests/support/synth.h"
#include "tests/support/tape.h"

#define WEB 2 /* the cgroup of threads 7 and 8 */

#define play(...) assert_ok(tape_play(&tape, (const char *[]){ __VA_ARGS__, NULL }), tape.err)

#define assert_lines(word, expected)                        \
	do {                                                \
		char *lines = tape_grep(&tape, word, true); \
		ck_assert_str_eq(lines, expected);          \
		free(lines);                                \
	} while (0)

static struct tape tape;

static struct synth *start(struct synth_options options)
{
	struct synth *s;

	options.start_ns = 1000;
	s = synth_new(&options);
	synth_member(s, 1000, synth_cgroup(s, 1000, "/web"), 7);
	synth_member(s, 1000, WEB, 8);
	synth_counter(s, 1000, "cycles", "");
	return s;
}

static struct synth *start_at(const char *path)
{
	return start((struct synth_options){ .path = path });
}

/* A window of 1000 ns from @at, with one wait in it. */
static void busy_window(struct synth *s, uint64_t at)
{
	synth_window_open(s, at);
	synth_wakeup(s, 1, at + 100, 7, 0);
	synth_switch(s, 0, at + 200, 0, SYNTH_RUNNING, 7);
	synth_switch(s, 0, at + 300, 7, SYNTH_SLEEPING, 0);
	synth_count(s, at + 1000, WEB, 1, at);
	synth_window_close(s, at + 1000);
}

static void flip(const char *path, uint64_t offset, uint8_t bits)
{
	int fd = open(path, O_RDWR);
	uint8_t byte;

	ck_assert_int_eq(pread(fd, &byte, 1, (off_t)offset), 1);
	byte ^= bits;
	ck_assert_int_eq(pwrite(fd, &byte, 1, (off_t)offset), 1);
	close(fd);
}

/* Appends bytes @from to @to of @source, as far as it goes, to @path. */
static void copy(const char *path, const char *source, uint64_t from, uint64_t to)
{
	static char data[1 << 16];
	int in = open(source, O_RDONLY), out = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	ssize_t size = pread(in, data, min_u64(to - from, sizeof(data)), (off_t)from);

	ck_assert_int_eq(write(out, data, (size_t)size), size);
	close(in);
	close(out);
}

static uint64_t file_size(const char *path)
{
	int fd = open(path, O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);

	close(fd);
	return (uint64_t)size;
}

static void capture_messages(void)
{
	int fd = open(test_path("messages"), O_WRONLY | O_CREAT | O_TRUNC, 0600);

	ck_assert_int_eq(dup2(fd, STDERR_FILENO), STDERR_FILENO);
	close(fd);
}

static const char *messages(void)
{
	static char text[4096];
	int fd = open(test_path("messages"), O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text) - 1);

	ck_assert_int_ge(size, 0);
	text[size] = '\0';
	close(fd);
	return text;
}

START_TEST(sends_every_kind_of_event_in_order)
{
	const char *path = test_path("a");
	struct synth *s = start((struct synth_options){ .path = path, .wall_offset_ns = 50 });

	synth_window_open(s, 1000);
	synth_switch(s, 0, 1500, 0, SYNTH_RUNNING, 7);
	synth_fork(s, 0, 1600, 7, 9, 0);
	synth_exec(s, 0, 1700, 7, 7);
	synth_migrate(s, 1, 1200, 7, 1, 0);
	synth_wakeup(s, 1, 1100, 7, 1); /* cannot really be older than the record before it */
	synth_exit(s, 1, 1150, 8);	/* can, if that one interrupted it */
	synth_flush(s, 2000);
	synth_wall_offset(s, -70);
	synth_fact(s, 2100, "late", "news");
	synth_record(s, &(struct record){ RECORD_ERROR, 2200, .error = { WEB, 1, 5, 1, "read" } });
	synth_record(s, &(struct record){ RECORD_CPU_STAT, 3000,
					  .cpu_stat = { WEB, .throttled_ns = 33 } });
	synth_count(s, 3000, WEB, 1, 44);
	synth_window_close(s, 3000);
	synth_finish(s, 3000);

	play(path);
	assert_lines("1000 member 7", "1000 member 7 2\n");
	assert_lines("00 s", "1500 switch cpu0 0 runnable 7 task-7\n3000 sample 2 cycles 44\n"
			     "3000 source a 1000..3000 events=7 switches=1 lost=0\n");
	assert_lines(" ex", "1150 exit 8\n1700 exec 7 7\n");
	assert_lines("error", "2200 error 2 cycles read 5\n");
	assert_lines(" 7 1\n", "1200 wakeup 7 1\n");
	assert_lines("migrate", "1200 migrate 7 0\n");
	assert_lines("fork", "1600 fork 9 7\n");
	assert_lines("clock", "1000 clock 50\n2000 clock -70\n");
	assert_lines("tracing", "1000 tracing on\n3000 tracing off\n");
	assert_lines("window", "1000 window open 1000\n3000 window close 1000\n");
	assert_lines("cpu.stat", "3000 cpu.stat 2 33\n");
	assert_lines("late", "2100 fact late=news\n");
	assert_lines("gap", "");
	ck_assert(!tape.damaged);
	ck_assert_uint_eq(tape.info.start_ns, 1000);
	ck_assert_uint_eq(tape.info.end_ns, 3000);
	ck_assert_uint_eq(tape.progress_done, 2000);
	ck_assert_uint_eq(tape.progress_total, 2000);
}
END_TEST

START_TEST(reads_every_kernel_and_machine_alike)
{
	for (unsigned int i = 0; i < SYNTH_KERNELS * 4; i++) {
		const char *path = test_path("%u", i);
		struct synth *s = start((struct synth_options){
			path, .kernel = i / 4, .big_endian = i & 1, .short_longs = i & 2 });

		synth_wakeup(s, 1, 1100, 7, 1);
		synth_switch(s, 1, 1200, 8, SYNTH_PREEMPTED, 7);
		synth_switch(s, 1, 1300, 7, SYNTH_BLOCKED, 8);
		synth_switch(s, 1, 1400, 8, SYNTH_DEAD, 0);
		synth_finish(s, 2000);
		play(path);
		assert_lines("wakeup", "1100 wakeup 7 1\n");
		assert_lines(" cpu1 ", "1200 switch cpu1 8 runnable 7 task-7\n"
				       "1300 switch cpu1 7 blocked 8 task-8\n"
				       "1400 switch cpu1 8 dead 0 swapper\n");
	}
}
END_TEST

START_TEST(merges_many_cpus_across_chunks_closed_by_size)
{
	enum {
		CPUS = 256,
		EACH = 1200
	};
	const char *path = test_path("a");
	struct synth *s = start_at(path);
	uint64_t seed = 1;
	size_t lines = 0;
	char *text;

	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		for (uint64_t i = 0; i < EACH; i++)
			synth_wakeup(s, cpu, 1000 + i * 100 + test_random(&seed) % 103, 7, cpu);
	synth_finish(s, NS_PER_S);
	play(path);
	text = tape_grep(&tape, "wakeup", true);
	for (const char *at = text; *at; at++)
		lines += *at == '\n';
	ck_assert_uint_eq(lines, CPUS * EACH);
	free(text);
}
END_TEST

START_TEST(follows_a_change_of_name)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	synth_switch(s, 0, 1100, 0, SYNTH_RUNNING, 7);
	synth_switch(s, 1, 1200, 0, SYNTH_RUNNING, 65536 + 7);
	synth_flush(s, 2000);
	synth_comm(s, 7, "renamed");
	synth_switch(s, 0, 2100, 0, SYNTH_RUNNING, 7);
	synth_finish(s, 3000);
	play(path);
	assert_lines("runnable", "1100 switch cpu0 0 runnable 7 task-7\n"
				 "1200 switch cpu1 0 runnable 65543 task-65543\n"
				 "2100 switch cpu0 0 runnable 7 renamed\n");
}
END_TEST

/* Idle never sleeps, so its 1 shows what the earlier switch's 1 meant. */
START_TEST(looks_ahead_for_the_shifted_encoding)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	synth_switch(s, 0, 1100, 7, SYNTH_SLEEPING, 8);
	synth_switch(s, 1, 1200, 0, SYNTH_SLEEPING, 7);
	synth_switch(s, 1, 1300, 7, SYNTH_BLOCKED, 0);
	synth_finish(s, 2000);
	play(path);
	assert_lines(" switch ", "1100 switch cpu0 7 runnable 8 task-8\n"
				 "1200 switch cpu1 0 runnable 7 task-7\n"
				 "1300 switch cpu1 7 asleep 0 swapper\n");
}
END_TEST

/* Every record goes back in time, so each is a run of its own and no chunk can be let go. */
START_TEST(refuses_chunks_that_all_overlap)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	for (uint32_t i = 0; i < 12 << 18; i++)
		synth_exit(s, 0, NS_PER_MS - i % (1 << 18), 7);
	synth_finish(s, NS_PER_S);
	ck_assert_int_eq(tape_play(&tape, (const char *[]){ path, NULL }), -E2BIG);
	assert_contains(tape.err.text, "256 MiB, which is the limit");
	assert_contains(tape.err.text, "/a: its chunks overlap");
}
END_TEST

START_TEST(rotated_files_read_as_one_in_any_order)
{
	const char *one = test_path("one"), *joined = test_path("joined");
	const char *files[] = { test_path("0"), test_path("1"), test_path("2") };
	struct synth *whole = start_at(one), *parts = start_at(files[0]);
	char *expected, *text;

	for (uint64_t i = 1; i <= 3; i++) {
		busy_window(whole, i * 1000);
		busy_window(parts, i * 1000);
		if (i < 3) {
			synth_key(whole, i * 1000 + 1000);
			synth_rotate(parts, i * 1000 + 1000, files[i]);
		}
	}
	synth_finish(whole, 4000);
	synth_finish(parts, 4000);
	play(one);
	expected = tape_grep(&tape, " source ", false);
	copy(joined, files[1], 0, UINT64_MAX);
	copy(joined, files[0], 0, UINT64_MAX);
	for (int i = 0; i < 2; i++) {
		play(files[2], i ? joined : files[0], files[1], files[2]);
		text = tape_grep(&tape, " source ", false);
		ck_assert_str_eq(text, expected);
		ck_assert(!tape.damaged);
		free(text);
	}
	free(expected);

	play(files[1]);
	assert_lines("gap", "");
	assert_lines("member 7", "2000 member 7 2\n");
	assert_lines("00 s", "2200 switch cpu0 0 runnable 7 task-7\n"
			     "2300 switch cpu0 7 asleep 0 swapper\n3000 sample 2 cycles 2000\n"
			     "3000 source 1 2000..3000 events=3 switches=2 lost=0\n");
	play(files[2], files[0]);
	assert_lines("gap", "2000 gap missing cpu-1 3001\n");
	ck_assert(!tape.damaged);
}
END_TEST

START_TEST(a_file_deleted_while_being_read_is_a_gap)
{
	const char *files[] = { test_path("0"), test_path("1") };
	struct synth *s = start_at(files[0]);
	char *gaps;

	busy_window(s, 1000);
	synth_rotate(s, 2000, files[1]);
	busy_window(s, 2000);
	synth_finish(s, 3000);
	capture_messages();
	tape.doomed = files[0];
	play(files[0], files[1]);
	assert_lines("wakeup", "2100 wakeup 7 0\n");
	assert_lines("cycles 2000", "3000 sample 2 cycles 2000\n");
	gaps = tape_grep(&tape, "gap", true);
	assert_contains(gaps, "1000 gap damaged");
	free(gaps);
	assert_contains(messages(), "/0 was deleted while it was being read");
	ck_assert(tape.damaged);
}
END_TEST

START_TEST(tells_runs_apart)
{
	const char *a = test_path("a"), *b = test_path("b"), *both = test_path("both");

	synth_finish(start((struct synth_options){ a, .host = "zeta" }), 2000);
	synth_finish(start((struct synth_options){ b, .host = "alpha" }), 2000);
	copy(both, a, 0, UINT64_MAX);
	copy(both, b, 0, UINT64_MAX);
	play(both);
	ck_assert_uint_eq(tape.runs, 2);
	assert_lines("host=", "1000 fact host=alpha\n1000 fact host=zeta\n");
}
END_TEST

START_TEST(pauses_are_gaps_without_events)
{
	const char *first = test_path("0"), *second = test_path("1");
	struct synth *s = start_at(first);

	busy_window(s, 1000);
	synth_wakeup(s, 0, 2001, 8, 0);
	synth_pause(s, 2000);
	synth_rotate(s, 3000, second);
	synth_resume(s, NS_PER_S);
	synth_wakeup(s, 0, NS_PER_S - 1, 8, 0);
	synth_wakeup(s, 0, NS_PER_S, 8, 1);
	synth_pause(s, 2 * NS_PER_S);
	synth_finish(s, 3 * NS_PER_S);
	play(first, second);
	assert_lines("gap", "2000 gap paused cpu-1 1000000000\n"
			    "2000000000 gap paused cpu-1 3000000000\n");
	assert_lines("wakeup 8", "1000000000 wakeup 8 1\n");
	play(second);
	assert_lines("gap", "3000 gap paused cpu-1 1000000000\n"
			    "2000000000 gap paused cpu-1 3000000000\n");
	ck_assert(!tape.damaged);
}
END_TEST

START_TEST(a_slow_teardown_is_no_pause)
{
	static const char *const cases[][3] = {
		{ "window", "1000", "" },
		{ "always", "9000", "" },
		{ "window", "9000", "2000 gap paused cpu-1 1000000000\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *path = test_path("a");
		struct synth *s = start_at(path);

		synth_fact(s, 1000, "sched", cases[i][0]);
		synth_fact(s, 1000, "interval_ns", cases[i][1]);
		synth_fact(s, 1000, "window_ns", "1000");
		busy_window(s, 1000);
		synth_pause(s, 2000);
		synth_finish(s, NS_PER_S);
		play(path);
		assert_lines("gap", cases[i][2]);
		unlink(path);
	}
}
END_TEST

START_TEST(a_loss_reported_late_comes_on_time)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	busy_window(s, 1000);
	for (uint64_t i = 1; i <= 5; i++)
		synth_flush(s, i * NS_PER_S);
	synth_loss(s, &(struct trace_loss){ 1, LOSS_RING_FULL, 1150, 5 * NS_PER_S + 1, 12 });
	synth_loss(s, &(struct trace_loss){ 0, LOSS_STALLED, 5 * NS_PER_S, 5 * NS_PER_S, 1 });
	synth_loss(s, &(struct trace_loss){ 3, LOSS_CPU_UNTRACED, 1160, 1170, 0 });
	synth_finish(s, 6 * NS_PER_S);
	play(path);
	assert_lines("gap", "1150 gap lost cpu1 5000000001\n1160 gap untraced cpu3 1170\n"
			    "5000000000 gap stalled cpu0 5000000000\n");
	assert_lines("lost=", "6000000000 source a 1000..6000000000 events=3 switches=2 lost=13\n");
	ck_assert(!tape.damaged);
}
END_TEST

START_TEST(repairs_windows_around_a_drop)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	synth_window_open(s, 1000);
	synth_flush(s, 1500);
	synth_drop(s, true);
	synth_window_close(s, 2000);
	synth_window_open(s, 2200);
	synth_flush(s, 2500);
	synth_drop(s, false);
	synth_count(s, 3000, WEB, 1, 44);
	synth_window_close(s, 3000);
	synth_finish(s, 3000);
	play(path);
	assert_lines("gap", "1500 gap dropped cpu-1 2500\n");
	assert_lines("window", "1000 window open 1000\n2200 window cut 1000\n"
			       "2200 window open 2200\n3000 window close 2200\n");
	assert_lines("sample", "3000 sample 2 cycles 44\n");
	ck_assert(!tape.damaged);
}
END_TEST

START_TEST(an_unfinished_run_ends_where_both_lanes_do)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);
	int fd;

	synth_window_open(s, 1000);
	synth_key(s, 1500);
	synth_flush(s, 2000);
	synth_window_close(s, 2500);
	synth_flush(s, 3000);
	synth_kill(s);
	play(path);
	assert_lines("gap", "3000 gap unfinished cpu-1 3000\n");
	ck_assert(!tape.damaged);

	/* The last chunk is half written, by a recorder that still holds the file. */
	ck_assert_int_eq(truncate(path, (off_t)file_size(path) - 3), 0);
	fd = open(path, O_RDONLY);
	ck_assert_int_eq(flock(fd, LOCK_EX), 0);
	play(path);
	assert_lines("gap", "2000 gap unfinished cpu-1 2000\n");
	assert_lines("window", "1000 window open 1000\n2000 window cut 1000\n");
	ck_assert_uint_eq(tape.info.end_ns, 2000);
	ck_assert(!tape.damaged);

	close(fd);
	capture_messages();
	play(path);
	assert_lines("gap", "2000 gap damaged cpu-1 3000\n");
	assert_lines("trace cut", "2000 trace cut\n");
	assert_contains(messages(), "/a: the file is cut short in the chunk at offset ");
	ck_assert(tape.damaged);
}
END_TEST

/* Four windows with a key after the second. @ends gets the offset after each flush. */
static const char *record_four_windows(uint64_t ends[4])
{
	const char *path = test_path("whole");
	struct synth *s = start((struct synth_options){ path, .kernel = SYNTH_LINUX_EL6 });

	for (uint64_t i = 0; i < 4; i++) {
		busy_window(s, i * 1001 + 1000);
		if (i == 1)
			synth_key(s, i * 1001 + 2001);
		else
			synth_flush(s, i * 1001 + 2001);
		ends[i] = synth_offset(s);
	}
	synth_finish(s, 5004);
	return path;
}

START_TEST(a_bad_payload_costs_its_own_events)
{
	uint64_t ends[4];
	const char *path = record_four_windows(ends);

	capture_messages();
	flip(path, ends[1] - 12, 1);
	play(path);
	assert_lines("gap", "2101 gap damaged cpu-1 3002\n");
	assert_lines("wakeup", "1100 wakeup 7 0\n3102 wakeup 7 0\n4103 wakeup 7 0\n");
	assert_lines("cycles 2001", "3001 sample 2 cycles 2001\n");
	assert_contains(messages(), "/whole: the chunk at offset ");
	ck_assert(tape.damaged);
}
END_TEST

START_TEST(two_damaged_copies_make_a_whole)
{
	uint64_t ends[4];
	const char *path = record_four_windows(ends), *twin = test_path("twin");
	char *expected, *text;

	play(path);
	expected = tape_grep(&tape, " source ", false);
	copy(twin, path, 0, UINT64_MAX);
	flip(path, ends[1] - 12, 1);
	flip(twin, ends[2] - 12, 1);
	capture_messages();
	play(path, twin);
	text = tape_grep(&tape, " source ", false);
	ck_assert_str_eq(text, expected);
	assert_contains(messages(), "/twin: the chunk at offset ");
	free(text);
	free(expected);
}
END_TEST

START_TEST(a_run_past_a_limit_is_named)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	for (int i = 0; i < 5000; i++) {
		char key[16];

		snprintf(key, sizeof(key), "fact%d", i);
		synth_fact(s, 1000, key, "");
	}
	synth_finish(s, 2000);
	ck_assert_int_eq(tape_play(&tape, (const char *[]){ path, NULL }), -E2BIG);
	assert_contains(tape.err.text, "/a: it states more than");
}
END_TEST

START_TEST(a_later_key_stands_in_for_the_first)
{
	uint64_t ends[4];
	const char *path = record_four_windows(ends);

	capture_messages();
	flip(path, 20, 1);
	play(path);
	assert_lines("gap", "1000 gap damaged cpu-1 2001\n");
	assert_lines("2201 ", "2201 switch cpu0 0 runnable 7 task-7\n");
	assert_lines("cycles 2001", "3001 sample 2 cycles 2001\n");
	assert_contains(messages(), "/whole: the file is damaged at offset 0;");
	ck_assert(tape.damaged);
}
END_TEST

START_TEST(without_formats_the_trace_is_a_gap)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	synth_record(s, &(struct record){ RECORD_FORMAT, 1000,
					  .format = { "sched", "sched_waking", "name: [" } });
	busy_window(s, 1000);
	synth_finish(s, 2000);
	capture_messages();
	play(path);
	assert_lines("gap", "1000 gap damaged cpu-1 2000\n");
	assert_lines("wakeup", "");
	assert_lines("sample", "2000 sample 2 cycles 1000\n");
	assert_contains(messages(), "misdescribes sched_waking");
	ck_assert(tape.damaged);
}
END_TEST

START_TEST(a_sound_checksum_does_not_excuse_a_bad_record)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);

	busy_window(s, 1000);
	synth_wakeup(s, 0, 1900, LIMIT_TID, 0);
	synth_flush(s, 2000);
	synth_exit(s, 0, 2100, LIMIT_TID);
	synth_flush(s, 3000);
	busy_window(s, 3000);
	synth_finish(s, 4000);
	capture_messages();
	play(path);
	assert_lines("gap", "1100 gap damaged cpu-1 2000\n2100 gap damaged cpu-1 3000\n");
	assert_lines("wakeup", "3100 wakeup 7 0\n");
	assert_contains(messages(), "a record does not fit its format");
}
END_TEST

START_TEST(chunks_cut_out_cleanly_are_damage)
{
	uint64_t ends[4];
	const char *whole = record_four_windows(ends), *path = test_path("a");

	copy(path, whole, 0, ends[0]);
	copy(path, whole, ends[1], UINT64_MAX);
	capture_messages();
	play(path);
	assert_lines("gap", "2001 gap damaged cpu-1 3002\n");
	assert_contains(messages(), "/a: chunks are missing before the one at offset ");
	ck_assert(tape.damaged);
}
END_TEST

/* Whether @time_ns lies in a gap of the tape, or after an unfinished end. */
static bool is_excused(uint64_t time_ns)
{
	char *gaps = tape_grep(&tape, " gap ", true);
	bool excused = !tape.runs || time_ns < tape.info.start_ns || time_ns >= tape.info.end_ns;

	for (char *at = gaps; *at; at++) {
		uint64_t start_ns = strtoull(at, &at, 10);
		uint64_t end_ns = strtoull(strchr(strstr(at, "cpu"), ' '), &at, 10);

		excused |= start_ns <= time_ns && time_ns <= end_ns;
	}
	free(gaps);
	return excused;
}

/* Nothing is made up, and what is absent is accounted for. */
static void assert_salvaged(const struct tape *whole, uint64_t offset)
{
	static const char *const words[] = { " switch ", " wakeup ", " sample " };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		char *all = tape_grep(whole, words[i], true);
		char *some = tape_grep(&tape, words[i], true);
		const char *kept = some;

		for (char *line = all, *end; (end = strchr(line, '\n')); line = end + 1) {
			size_t size = (size_t)(end + 1 - line);

			if (!strncmp(line, kept, size))
				kept += size;
			else if (!is_excused(strtoull(line, NULL, 10)))
				ck_abort_msg("at %zu, lost %.*s", (size_t)offset, (int)size, line);
		}
		if (*kept)
			ck_abort_msg("at %zu, made up %s", (size_t)offset, kept);
		free(all);
		free(some);
	}
}

START_TEST(survives_a_cut_at_every_byte)
{
	uint64_t ends[4];
	const char *path = record_four_windows(ends);
	struct tape whole = { 0 };

	assert_ok(tape_play(&whole, (const char *[]){ path, NULL }), whole.err);
	capture_messages();
	for (uint64_t size = file_size(path) - 1; size > 0; size--) {
		char *unfinished;

		ck_assert_int_eq(truncate(path, (off_t)size), 0);
		play(path);
		assert_salvaged(&whole, size);
		unfinished = tape_grep(&tape, "gap unfinished", true);
		ck_assert_msg(tape.damaged || *unfinished || tape.text.size == whole.text.size,
			      "a cut at %zu went unnoticed", (size_t)size);
		for (size_t i = 0; i < 4; i++)
			if (size >= ends[i])
				ck_assert_uint_ge(tape.info.end_ns, i * 1001 + 2001);
		free(unfinished);
	}
	tape_done(&whole);
}
END_TEST

START_TEST(survives_a_flipped_bit_in_every_byte)
{
	uint64_t ends[4], seed = 1;
	const char *path = record_four_windows(ends);
	struct tape whole = { 0 };

	assert_ok(tape_play(&whole, (const char *[]){ path, NULL }), whole.err);
	capture_messages();
	for (uint64_t offset = file_size(path); offset--;) {
		uint8_t bit = 1 << test_random(&seed) % 8;

		flip(path, offset, bit);
		play(path);
		assert_salvaged(&whole, offset);
		ck_assert_uint_eq(tape.info.end_ns - tape.info.start_ns, 4004);
		ck_assert_msg(tape.damaged ||
				      (tape.text.size == whole.text.size &&
				       !memcmp(tape.text.data, whole.text.data, whole.text.size)),
			      "a flip at %zu went unnoticed", (size_t)offset);
		flip(path, offset, bit);
	}
	tape_done(&whole);
}
END_TEST

START_TEST(seeks_without_reading_the_rest)
{
	const char *path = test_path("a");
	struct synth *s = start_at(path);
	uint64_t early = 0, late = 0;

	for (uint64_t second = 1; second <= 200; second++) {
		busy_window(s, second * NS_PER_S - 5000);
		if (second % 30)
			synth_flush(s, second * NS_PER_S);
		else
			synth_key(s, second * NS_PER_S);
		early = second == 50 ? synth_offset(s) : early;
		late = second == 150 ? synth_offset(s) : late;
	}
	synth_finish(s, 200 * NS_PER_S);
	flip(path, early - 12, 1);
	flip(path, late - 12, 1);
	tape.from_ns = 101 * NS_PER_S;
	tape.to_ns = 103 * NS_PER_S;
	play(path);
	ck_assert(!tape.damaged);
	assert_lines("clock", "90000000000 clock 0\n103000000000 clock 0\n");
	assert_lines("tracing", "90000000000 tracing on\n");
	assert_lines("member 7", "90000000000 member 7 2\n");
	assert_lines("90999995100", "90999995100 wakeup 7 0\n");
	assert_lines("102999995100", "102999995100 wakeup 7 0\n");
	assert_lines("103999995100", "");
}
END_TEST

TEST_MAIN(sends_every_kind_of_event_in_order, reads_every_kernel_and_machine_alike,
	  merges_many_cpus_across_chunks_closed_by_size, rotated_files_read_as_one_in_any_order,
	  follows_a_change_of_name, looks_ahead_for_the_shifted_encoding,
	  refuses_chunks_that_all_overlap, a_file_deleted_while_being_read_is_a_gap,
	  tells_runs_apart, pauses_are_gaps_without_events, a_slow_teardown_is_no_pause,
	  a_loss_reported_late_comes_on_time, repairs_windows_around_a_drop,
	  an_unfinished_run_ends_where_both_lanes_do, a_bad_payload_costs_its_own_events,
	  two_damaged_copies_make_a_whole, a_run_past_a_limit_is_named,
	  a_later_key_stands_in_for_the_first, without_formats_the_trace_is_a_gap,
	  a_sound_checksum_does_not_excuse_a_bad_record, chunks_cut_out_cleanly_are_damage,
	  survives_a_cut_at_every_byte, survives_a_flipped_bit_in_every_byte,
	  seeks_without_reading_the_rest)
