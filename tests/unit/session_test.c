// SPDX-License-Identifier: Apache-2.0
/* The whole recorder on a fake host: its schedule, its keys, and the faults that it outlives. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "record/schedule.h"
#include "record/sys/signals.h"
#include "tests/support/fake_bpf.h"
#include "tests/support/playback.h"
#include "tests/support/suite.h"

#define MS(ms) ((ms)*NS_PER_MS)
#define AT(ms) (FAKE_START_NS + MS(ms))

static struct playback *record(struct fake_host *host, const char *flags)
{
	struct playback *playback;
	struct error err;

	assert_ok(fake_host_record(host, flags, test_path("out.reel"), &err), err);
	playback = playback_new(host, test_path("out.reel"));
	playback_check_trace(playback, 0);
	return playback;
}

static void done(struct fake_host *host, struct playback *playback)
{
	playback_free(playback);
	fake_host_free(host);
}

static struct fake_host *busy_host(void)
{
	struct fake_host *host = fake_host_new(2);

	fake_host_load(host, MS(10));
	return host;
}

static void assert_window(const struct playback *playback, size_t nth, uint64_t start_ms,
			  uint64_t end_ms, bool complete)
{
	const struct record *close = playback_record(playback, RECORD_WINDOW_CLOSE, nth);

	ck_assert_ptr_nonnull(close);
	ck_assert_uint_eq(close->window.start_ns, AT(start_ms));
	ck_assert_uint_eq(close->time_ns, AT(end_ms));
	ck_assert_int_eq(close->window.complete, complete);
}

static void stall(struct fake_kernel *fake, void *ms)
{
	fake_kernel_advance(fake, MS((uintptr_t)ms));
}

static void ask_to_stop(struct fake_kernel *fake, void *host)
{
	(void)fake;
	self_pipe_wake(&((struct fake_host *)host)->signals, SIGNAL_STOP);
}

static void ask_to_rotate(struct fake_kernel *fake, void *host)
{
	(void)fake;
	self_pipe_wake(&((struct fake_host *)host)->signals, SIGNAL_ROTATE);
}

START_TEST(slots_lie_on_a_grid)
{
	struct schedule schedule = { .origin_ns = 7, .interval_ns = 60, .window_ns = 10 };

	ck_assert_uint_eq(schedule_slot(&schedule, 7).start_ns, 7);
	ck_assert_uint_eq(schedule_slot(&schedule, 16).end_ns, 17);
	ck_assert_uint_eq(schedule_slot(&schedule, 17).start_ns, 67);
	ck_assert_uint_eq(schedule_slot(&schedule, 6000010).start_ns, 6000007);
}
END_TEST

START_TEST(windows_abut_and_the_last_is_kept)
{
	struct fake_host *host = busy_host();
	struct playback *playback = record(host, "--time 2.5s -e task-clock --host box");
	const struct record *counts;
	uint64_t total_ns = 0;

	ck_assert_uint_eq(playback_count(playback, RECORD_WINDOW_CLOSE), 3);
	assert_window(playback, 0, 0, 1000, true);
	assert_window(playback, 1, 1000, 2000, true);
	assert_window(playback, 2, 2000, 2500, false);
	for (size_t i = 0; (counts = playback_record(playback, RECORD_COUNTS, i)); i++)
		for (uint32_t j = 0; j < counts->counts.count; j++)
			total_ns += counts->counts.readings[j].value;
	ck_assert_uint_eq(total_ns, MS(2500) * 2 * 2);
	ck_assert_uint_eq(playback->vouched_ns, MS(2500));
	ck_assert_uint_eq(playback->events, 500);
	ck_assert_uint_eq(playback->loss_count, 0);
	ck_assert_str_eq(playback_fact(playback, "host"), "box");
	ck_assert_str_eq(playback_fact(playback, "cpus"), "2");
	ck_assert_uint_eq(playback->chunks[0].identity.boot_id[15], 0xff);
	done(host, playback);
}
END_TEST

static void assert_host_is_left_alone(struct fake_kernel *fake, void *arg)
{
	struct fake_host *host = arg;
	static size_t calls;

	ck_assert(!fake_bpf_is_hooked());
	ck_assert(!host->hooked && !host->tracing_on);
	ck_assert_uint_eq(fake->open_events, 0);
	/* The second look comes 30 s after the first. */
	if (calls && fake->now_ns == AT(50000))
		ck_assert_uint_eq(fake->calls[FAKE_ANY], calls);
	calls = fake->calls[FAKE_ANY];
}

START_TEST(the_host_pays_nothing_between_windows)
{
	static const char *const flags[] = {
		"--perf_interval 1mins --perf_duration 10secs --time 130s --source tracefs",
		"--perf_interval 1mins --perf_duration 10secs --time 130s --source perf",
		"--perf_interval 1mins --perf_duration 10secs --time 130s --source bpf",
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct fake_host *host = fake_host_new(2);
		struct playback *playback;

		host->has_bpf = true;
		fake_host_load(host, MS(100));
		fake_kernel_at(host->fake, AT(20000), assert_host_is_left_alone, host);
		fake_kernel_at(host->fake, AT(50000), assert_host_is_left_alone, host);
		playback = record(host, flags[i]);
		ck_assert_uint_eq(playback_count(playback, RECORD_WINDOW_CLOSE), 3);
		assert_window(playback, 1, 60000, 70000, true);
		assert_window(playback, 2, 120000, 130000, true);
		ck_assert_uint_eq(playback->vouched_ns, MS(30000));
		ck_assert_uint_eq(playback->events, 600);
		ck_assert_uint_eq(playback->loss_count, 0);
		done(host, playback);
	}
}
END_TEST

START_TEST(sched_modes)
{
	static const struct {
		const char *flags;
		uint64_t traced_ms;
	} modes[] = { { "--window 800ms --time 2.9s --sched always", 2900 },
		      { "--window 800ms --time 2.9s --sched off", 0 },
		      { "--window 800ms --time 2.9s --source tracefs", 2400 },
		      { "--window 800ms --time 2.9s --source perf", 2400 } };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct fake_host *host = busy_host();
		struct playback *playback = record(host, modes[i].flags);

		assert_window(playback, 2, 2000, 2800, true);
		ck_assert_uint_eq(playback->vouched_ns, MS(modes[i].traced_ms));
		ck_assert_uint_eq(playback->events, modes[i].traced_ms / 10 * 2);
		ck_assert_uint_eq(playback->loss_count, 0);
		done(host, playback);
	}
}
END_TEST

START_TEST(lateness_does_not_add_up)
{
	struct fake_host *host = busy_host();
	struct playback *playback;

	fake_kernel_at(host->fake, AT(990), stall, (void *)50);
	playback = record(host, "--time 3s");
	assert_window(playback, 0, 0, 1040, true);
	assert_window(playback, 1, 1040, 2000, true);
	assert_window(playback, 2, 2000, 3000, true);
	ck_assert_uint_eq(playback_errors(playback, "recorder stalled"), 0);
	done(host, playback);
}
END_TEST

START_TEST(a_stall_is_an_error_and_windows_go_on)
{
	struct fake_host *host = busy_host();
	struct playback *playback;

	fake_kernel_at(host->fake, AT(600), stall, (void *)2000);
	playback = record(host, "--window 200ms --time 4s");
	assert_window(playback, 1, 3000, 3200, true);
	ck_assert_uint_eq(playback_errors(playback, "recorder stalled"), 1);
	ck_assert_uint_eq(playback_errors(playback, "window missed"), 1);
	done(host, playback);
}
END_TEST

START_TEST(lanes_are_sealed_each_second_and_keys_recur)
{
	struct fake_host *host = busy_host();
	struct playback *playback = record(host, "--interval 1m --time 25s");
	size_t keys = 0, lasts = 0;

	for (size_t i = 0; i < playback->chunk_count; i++) {
		const struct chunk_header *chunk = &playback->chunks[i];

		ck_assert_uint_le(chunk->until_ns - chunk->from_ns, MS(1050));
		if (chunk->flags & CHUNK_KEYFRAME && ++keys == 2)
			ck_assert_uint_le(chunk->from_ns - playback->chunks[0].from_ns, MS(1050));
		lasts += !!(chunk->flags & CHUNK_LAST);
	}
	ck_assert(playback->chunks[0].flags & CHUNK_KEYFRAME);
	ck_assert_uint_eq(keys, 4); /* at 0, 1, 11 and 21 s */
	ck_assert_uint_eq(lasts, 2);
	ck_assert_uint_eq(playback_count(playback, RECORD_FORMAT), 4 * keys);
	ck_assert_uint_eq(playback_count(playback, RECORD_WINDOW_OPEN), keys);
	done(host, playback);
}
END_TEST

START_TEST(rotation_by_age_and_by_signal)
{
	struct fake_host *host = busy_host();
	struct playback *playback;
	uint32_t files = 0;
	struct error err;

	fake_kernel_at(host->fake, AT(5500), ask_to_rotate, host);
	fake_kernel_at(host->fake, AT(6500), ask_to_stop, host);
	assert_ok(fake_host_record(host, "--rotate 4s", test_path("reels/"), &err), err);
	playback = playback_new(host, test_path("reels/*.reel"));
	playback_check_trace(playback, 0);
	for (size_t i = 0; i < playback->chunk_count; i++) {
		if (playback->chunks[i].file_seq == files) {
			ck_assert(playback->chunks[i].flags & CHUNK_KEYFRAME);
			files++;
		}
	}
	ck_assert_uint_eq(files, 3);
	ck_assert_uint_eq(playback->events, 1300);
	assert_window(playback, 6, 6000, 6500, false);
	done(host, playback);
}
END_TEST

static void bounce_cpu(struct fake_kernel *fake, void *arg)
{
	(void)arg;
	fake_kernel_set_online(fake, 1, false);
	fake_kernel_set_online(fake, 1, true);
}

START_TEST(counters_outlive_a_cpu_that_was_away_for_a_moment)
{
	struct fake_host *host = busy_host();
	const struct record_counts *counts;
	struct playback *playback;

	fake_kernel_at(host->fake, AT(1500), bounce_cpu, NULL);
	playback = record(host, "--time 4s -G /web -e task-clock");
	ck_assert_uint_eq(playback_errors(playback, "CPU hotplug"), 1);
	ck_assert_int_eq(playback_record(playback, RECORD_COUNTS, 1)->counts.status,
			 COUNTS_PARTIAL);
	counts = &playback_record(playback, RECORD_COUNTS, 3)->counts;
	ck_assert_int_eq(counts->status, COUNTS_READ);
	ck_assert_uint_eq(counts->count, 2);
	ck_assert_uint_eq(counts->readings[1].value, MS(1000));
	done(host, playback);
}
END_TEST

static void step_clock(struct fake_kernel *fake, void *arg)
{
	(void)arg;
	fake->wall_offset_ns -= 3600 * NS_PER_S;
}

START_TEST(a_clock_step_moves_labels_only)
{
	struct fake_host *host = busy_host();
	struct playback *playback;

	fake_kernel_at(host->fake, AT(1500), step_clock, NULL);
	playback = record(host, "--time 4s");
	assert_window(playback, 3, 3000, 4000, true);
	ck_assert_uint_eq(playback_errors(playback, "wall clock step"), 1);
	for (size_t i = 0; i < playback->chunk_count; i++) {
		const struct chunk_header *chunk = &playback->chunks[i];

		if (chunk->kind != CHUNK_INDEX && chunk->until_ns < AT(1500))
			ck_assert_uint_eq(chunk->wall_offset_ns, FAKE_WALL_OFFSET_NS);
		if (chunk->until_ns > AT(2500))
			ck_assert_uint_eq(chunk->wall_offset_ns, FAKE_WALL_OFFSET_NS - MS(3600000));
	}
	done(host, playback);
}
END_TEST

START_TEST(a_full_disk_ends_a_single_file_readably)
{
	struct fake_host *host = busy_host();
	struct rlimit old, tight;
	struct error err;
	int ret;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &old);
	tight = (struct rlimit){ 64 << 10, old.rlim_max };
	setrlimit(RLIMIT_FSIZE, &tight);
	ret = fake_host_record(host, "--sched off", test_path("out.reel"), &err);
	setrlimit(RLIMIT_FSIZE, &old);
	ck_assert_int_lt(ret, 0);
	assert_contains(err.text, "out.reel");
	fake_host_free(host);
}
END_TEST

/* Whichever call fails, the run is refused at the start, or goes on and hides no loss. */
static void fail_each_call(const char *flags, unsigned int lacks)
{
	struct fake_host *host = fake_host_new(1);
	size_t recorded = 0;
	bool failed = true;

	host->fake->lacks = lacks;
	host->has_bpf = true;
	fake_host_load(host, MS(100));
	for (size_t nth = 1; failed; nth++) {
		size_t failures = host->fake->failures;
		struct error err = { "" };
		struct playback *playback;
		int ret;

		host->switch_count = host->rings[0].head = host->rings[0].tail = 0;
		fake_kernel_fail(host->fake, FAKE_ANY, nth, EIO);
		ret = fake_host_record(host, flags, test_path("out.reel"), &err);
		failed = host->fake->failures > failures;
		ck_assert_uint_eq(host->fake->open_fds + host->fake->mapped_bytes, 0);
		if (ret < 0) {
			ck_assert(failed && *err.text);
			continue;
		}
		playback = playback_new(host, test_path("out.reel"));
		playback_check_trace(playback, 0);
		ck_assert_uint_eq(playback_count(playback, RECORD_WINDOW_CLOSE), 2);
		ck_assert_uint_eq(playback->vouched_ns, MS(1400));
		playback_free(playback);
		recorded++;
	}
	ck_assert_uint_gt(recorded, 20);
	fake_host_free(host);
}

#define TWO_WINDOWS "-G /web -e cs -m 4K --interval 2s --window 1.2s --time 2.2s"

START_TEST(each_kernel_call_fails_with_tracefs)
{
	fail_each_call(TWO_WINDOWS " --source tracefs", 0);
}
END_TEST

START_TEST(each_kernel_call_fails_with_bpf)
{
	fail_each_call(TWO_WINDOWS " --source bpf", 0);
}
END_TEST

START_TEST(each_kernel_call_fails_with_perf)
{
	fail_each_call(TWO_WINDOWS " --source perf", FAKE_LACKS_EL6);
}
END_TEST

TEST_MAIN(slots_lie_on_a_grid, windows_abut_and_the_last_is_kept,
	  the_host_pays_nothing_between_windows, sched_modes, lateness_does_not_add_up,
	  a_stall_is_an_error_and_windows_go_on, lanes_are_sealed_each_second_and_keys_recur,
	  rotation_by_age_and_by_signal, a_clock_step_moves_labels_only,
	  counters_outlive_a_cpu_that_was_away_for_a_moment,
	  a_full_disk_ends_a_single_file_readably, each_kernel_call_fails_with_tracefs,
	  each_kernel_call_fails_with_bpf, each_kernel_call_fails_with_perf)
