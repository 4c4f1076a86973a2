// SPDX-License-Identifier: Apache-2.0
/* The trace sources on a fake host: full rings, hotplug, old kernels and missing privilege. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/kernel/ring_page.h"
#include "record/trace/feed.h"
#include "tests/support/playback.h"
#include "tests/support/suite.h"

#define MS(ms) ((ms)*NS_PER_MS)
#define AT(ms) (FAKE_START_NS + MS(ms))
#define BURST 1000

static const struct {
	const char *source;
	unsigned int lacks;
} kernels[] = { { "tracefs", 0 }, { "perf", 0 }, { "perf", FAKE_LACKS_2_6_32 }, { "bpf", 0 } };

static struct playback *record(struct fake_host *host, const char *source, const char *flags,
			       uint64_t tolerance_ns)
{
	struct playback *playback;
	struct error err;
	char line[128];

	host->has_bpf |= !strcmp(source, "bpf");
	snprintf(line, sizeof(line), "-e none --source %s %s", source, flags);
	assert_ok(fake_host_record(host, line, test_path("out.reel"), &err), err);
	playback = playback_new(host, test_path("out.reel"));
	playback_check_trace(playback, tolerance_ns);
	ck_assert_str_eq(host->instance, "");
	return playback;
}

static void done(struct fake_host *host, struct playback *playback)
{
	playback_free(playback);
	fake_host_free(host);
}

static void assert_refused(struct fake_host *host, const char *flags, const char *remedy)
{
	struct error err;

	ck_assert_int_lt(fake_host_record(host, flags, test_path("out.reel"), &err), 0);
	assert_contains(err.text, remedy);
	ck_assert_int_lt(access(test_path("out.reel"), F_OK), 0);
	fake_host_free(host);
}

START_TEST(a_small_ring_wraps_without_loss)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct fake_host *host = fake_host_new(3);
		struct playback *playback;

		host->fake->lacks = kernels[i].lacks;
		fake_host_load(host, MS(1));
		playback = record(host, kernels[i].source, "-m 4K --time 2s", 0);
		ck_assert_uint_eq(playback->events, 6000);
		ck_assert_uint_eq(playback->loss_count, 0);
		done(host, playback);
	}
}
END_TEST

START_TEST(an_eager_poll_gives_way_to_a_timer)
{
	struct fake_host *host = fake_host_new(2);
	struct playback *playback;

	host->eager_poll = true;
	fake_host_load(host, MS(1));
	playback = record(host, "tracefs", "--time 3s", 0);
	ck_assert_uint_eq(playback->events, 6000);
	ck_assert_uint_lt(host->fake->calls[FAKE_POLL], 100);
	done(host, playback);
}
END_TEST

/* More than a small ring holds, with time passing and no thread awake. */
static void burst(struct fake_kernel *fake, void *host)
{
	for (int i = 0; i < BURST; i++) {
		fake_host_switch(host, 0);
		fake_kernel_advance(fake, NS_PER_US);
	}
}

START_TEST(a_full_ring_is_a_counted_loss)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct fake_host *host = fake_host_new(2);
		struct playback *playback;

		host->fake->lacks = kernels[i].lacks;
		fake_host_load(host, MS(10));
		fake_kernel_at(host->fake, AT(500), burst, host);
		playback = record(host, kernels[i].source, "-m 4K --time 2s", 0);
		ck_assert_uint_eq(playback->loss_count, 1);
		ck_assert_int_eq(playback->losses[0].reason, LOSS_RING_FULL);
		ck_assert_uint_le(playback->losses[0].end_ns, AT(510));
		ck_assert_uint_eq(playback->events + playback->lost_events, 400 + BURST);
		done(host, playback);
	}
}
END_TEST

/* No record follows the first burst for seconds, nor the second at all. */
START_TEST(loss_that_the_kernel_has_not_reported)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct fake_host *host = fake_host_new(2);
		struct playback *playback;

		host->fake->lacks = kernels[i].lacks;
		host->full_pages = true;
		fake_kernel_at(host->fake, AT(500), burst, host);
		fake_kernel_at(host->fake, AT(3500), burst, host);
		playback = record(host, kernels[i].source, "-m 4K --time 3.6s", 0);
		ck_assert_uint_eq(playback->loss_count, 2);
		ck_assert_uint_eq(playback->events + playback->lost_events, 2 * BURST);
		done(host, playback);
	}
}
END_TEST

static void stall(struct fake_kernel *fake, void *arg)
{
	(void)arg;
	fake_kernel_advance(fake, MS(3000));
}

START_TEST(loss_in_a_stall_says_so)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct fake_host *host = fake_host_new(1);
		struct playback *playback;

		host->fake->lacks = kernels[i].lacks;
		fake_host_load(host, MS(2));
		fake_kernel_at(host->fake, AT(500), stall, NULL);
		playback = record(host, kernels[i].source, "-m 4K --time 5s", 0);
		ck_assert_uint_eq(playback->loss_count, 1);
		ck_assert_int_eq(playback->losses[0].reason, LOSS_STALLED);
		ck_assert_uint_eq(playback->events + playback->lost_events, 2500);
		ck_assert(playback->times_ns[host->switch_count - 1]);
		done(host, playback);
	}
}
END_TEST

static void plug(struct fake_kernel *fake, void *online)
{
	fake_kernel_set_online(fake, 1, online);
}

START_TEST(a_cpu_comes_and_goes)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct fake_host *host = fake_host_new(2);
		struct playback *playback;

		host->fake->lacks = kernels[i].lacks;
		plug(host->fake, NULL);
		fake_host_load(host, MS(10));
		fake_kernel_at(host->fake, AT(1300), plug, host);
		fake_kernel_at(host->fake, AT(3300), plug, NULL);
		fake_kernel_at(host->fake, AT(5300), plug, host);
		/* Away and back between two looks at the online mask. */
		fake_kernel_at(host->fake, AT(7300), plug, NULL);
		fake_kernel_at(host->fake, AT(7400), plug, host);
		playback = record(host, kernels[i].source, "--time 9s", 0);
		ck_assert_uint_eq(playback_errors(playback, "CPU hotplug"), 4);
		ck_assert_uint_eq(playback->loss_count, strcmp(kernels[i].source, "perf") ? 1 : 4);
		ck_assert_int_eq(playback->losses[0].reason, LOSS_CPU_UNTRACED);
		ck_assert_uint_eq(host->switches[host->switch_count - 1].cpu, 1);
		ck_assert(playback->times_ns[host->switch_count - 1]);
		done(host, playback);
	}
}
END_TEST

START_TEST(a_foreign_clock_is_mapped)
{
	struct fake_host *host = fake_host_new(1);
	struct playback *playback;
	const struct record *knot;
	size_t last;

	host->fake->lacks = FAKE_LACKS_EL6;
	host->fake->trace_clock_offset_ns = -(int64_t)MS(77000);
	host->fake->trace_clock_ppm = 200;
	fake_host_load(host, MS(10));
	playback = record(host, "perf", "--time 20s", 201 * NS_PER_US);
	ck_assert_str_eq(playback_fact(playback, "trace_clock"), "mapped");
	ck_assert_str_eq(playback_fact(playback, "feature.use_clockid"), "no");
	ck_assert_str_eq(playback_fact(playback, "feature.sample_id_all"), "yes");
	ck_assert_uint_eq(playback->events, 2000);
	/* No jump at any knot, and the drift has been learnt by the end. */
	for (size_t i = 1; i < playback->events; i++)
		ck_assert(llabs((long long)(playback->times_ns[i] - playback->times_ns[i - 1] -
					    MS(10))) <= 2010);
	last = playback->events - 1;
	ck_assert(llabs((long long)(playback->times_ns[last] - host->switches[last].time_ns)) <
		  100);
	knot = playback_record(playback, RECORD_CLOCK, 0);
	ck_assert_uint_eq(knot->time_ns, AT(0));
	ck_assert_uint_eq(knot->clock.trace_ns, AT(200) - MS(77000));
	done(host, playback);
}
END_TEST

static void jump(struct fake_kernel *fake, void *forward)
{
	fake->trace_clock_offset_ns += forward ? (int64_t)MS(5000) : -(int64_t)MS(300);
}

START_TEST(a_jump_of_that_clock_is_a_loss)
{
	for (int forward = 0; forward < 2; forward++) {
		struct fake_host *host = fake_host_new(1);
		struct playback *playback;

		host->fake->lacks = FAKE_LACKS_EL6;
		fake_host_load(host, MS(10));
		fake_kernel_at(host->fake, AT(1500), jump, forward ? host : NULL);
		playback = record(host, "perf", "--time 4s", 0);
		ck_assert_uint_eq(playback_errors(playback, "trace clock step"), 1);
		ck_assert_uint_le(playback->losses[playback->loss_count - 1].end_ns, AT(2000));
		for (size_t i = 0; i < host->switch_count; i++)
			ck_assert(host->switches[i].time_ns > AT(2000) ||
				  playback->times_ns[i] < AT(2000));
		done(host, playback);
	}
}
END_TEST

START_TEST(old_instances_give_way_to_perf)
{
	struct fake_host *host = fake_host_new(2);
	struct playback *playback = record(host, "auto", "--time 1s", 0);

	ck_assert_str_eq(playback_fact(playback, "trace_source"), "tracefs");
	ck_assert_str_eq(playback_fact(playback, "feature.sched_process_exec"), "no");
	playback_free(playback);
	host->old_instances = true;
	host->fake->lacks = FAKE_LACKS_EL7;
	playback = record(host, "auto", "--time 1s", 0);
	ck_assert_str_eq(playback_fact(playback, "trace_source"), "perf");
	ck_assert_str_eq(playback_fact(playback, "trace_clock"), "monotonic");
	ck_assert_str_eq(playback_fact(playback, "feature.format_lost"), "no");
	playback_free(playback);
	unlink(test_path("out.reel"));
	assert_refused(host, "--source tracefs", "--source perf");
}
END_TEST

START_TEST(only_orphaned_instances_are_removed)
{
	static const struct {
		const char *name;
		bool stays;
	} instances[] = { { "perfreel-70-700", true },	{ "perfreel-70-699", false },
			  { "perfreel-71-700", false }, { "perfreel-72-700", false },
			  { "perfreel-72-700x", true }, { "rasdaemon", true } };
	struct fake_host *host = fake_host_new(1);
	struct playback *playback;

	fake_host_process(host, "70", 70, 'T', 700);
	fake_host_process(host, "71", 71, 'Z', 700);
	for (size_t i = 0; i < ARRAY_SIZE(instances); i++)
		fake_kernel_put(host->fake, "", FAKE_TRACEFS "/instances/%s/trace",
				instances[i].name);
	playback = record(host, "tracefs", "--time 1s", 0);
	for (size_t i = 0; i < ARRAY_SIZE(instances); i++)
		ck_assert_int_eq(!access(fake_kernel_path(host->fake, FAKE_TRACEFS "/instances/%s",
							  instances[i].name),
					 F_OK),
				 instances[i].stays);
	ck_assert(!host->record_cmd_changed);
	done(host, playback);
}
END_TEST

START_TEST(default_rings_fit_the_host)
{
	struct fake_host *host = fake_host_new(256);
	struct playback *playback = record(host, "tracefs", "--time 1s", 0);

	ck_assert_uint_eq(host->ring_bytes, 512 << 10);
	ck_assert(host->record_cmd_changed);
	done(host, playback);
	host = fake_host_new(2);
	host->lock_limit_bytes = 2 * (520 << 10) + 4 * (size_t)getpagesize();
	playback = record(host, "perf", "--time 1s", 0);
	ck_assert_str_eq(playback_fact(playback, "ring_bytes"), "524288");
	playback_free(playback);
	unlink(test_path("out.reel"));
	assert_refused(host, "--source perf -m 1M", "CAP_IPC_LOCK");
}
END_TEST

START_TEST(refusals_name_the_remedy)
{
	struct fake_host *host = fake_host_new(1);

	host->fake->perf_errno = EACCES;
	assert_refused(host, "--source perf", "perf_event_paranoid is 2");
	host = fake_host_new(1);
	fake_host_process(host, "self", 1, 'R', 5);
	assert_refused(host, "--time 1s", "--pid=host");
	host = fake_host_new(1);
	fake_kernel_put(host->fake, "proc /proc proc rw 0 0\n", "/proc/mounts");
	fake_kernel_fail(host->fake, FAKE_MOUNT, 1, EPERM);
	assert_refused(host, "--time 1s", "CAP_SYS_ADMIN");
	host = fake_host_new(1);
	fake_kernel_put(host->fake, "", "/proc/mounts");
	assert_refused(host, "--time 1s", "CONFIG_EVENT_TRACING");
	host = fake_host_new(1);
	unlink(fake_kernel_path(host->fake, FAKE_TRACEFS "/events/sched/sched_wakeup/format"));
	assert_refused(host, "--time 1s", "sched:sched_wakeup");
}
END_TEST

/* Lists each record's time and size, and how the page ended. */
static const char *list_page(const struct ring_page_layout *layout, const void *data, size_t size)
{
	static char text[256];
	struct ring_page page;
	const void *record;
	int ret = ring_page_open(&page, layout, data, size), at = 0;

	while (ret >= 0 && (ret = ring_page_next(&page, &record)) > 0)
		at += sprintf(text + at, "%llx:%d ", (unsigned long long)page.time_ns, ret);
	sprintf(text + at, "%s", ret ? "bad" : "end");
	return text;
}

static uint32_t entry(uint32_t type, uint32_t delta)
{
	return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? type << 27 | delta : delta << 5 | type;
}

START_TEST(every_kind_of_page_entry)
{
	/* A 32-bit kernel's page: short, extend, long, discarded, absolute, short, end padding. */
	uint32_t page[] = { 0,
			    0,
			    0,
			    entry(2, 1),
			    7,
			    7,
			    entry(30, 2),
			    2,
			    entry(0, 3),
			    16,
			    7,
			    7,
			    7,
			    entry(29, 1),
			    8,
			    7,
			    entry(31, 4),
			    6,
			    entry(1, 5),
			    7,
			    entry(29, 0),
			    7 };
	struct ring_page_layout layout;

	ck_assert_int_lt(ring_page_layout_parse(&layout, "commit", NATIVE_BIG_ENDIAN), 0);
	ck_assert_int_eq(ring_page_layout_parse(&layout,
						"field: local_t commit;\toffset:8;\tsize:4;\n"
						"field: char data;\toffset:12;\tsize:4084;\n",
						NATIVE_BIG_ENDIAN),
			 0);
	ck_assert_uint_eq(layout.size, 4096);
	memcpy(page, &(uint64_t){ 0x100 }, 8);
	page[2] = sizeof(page) - 12;
	ck_assert_str_eq(list_page(&layout, page, sizeof(page)),
			 "101:8 10000106:12 30000009:4 end");
	ck_assert_str_eq(list_page(&layout, page, sizeof(page) - 1), "bad");
	page[9] = 4000;
	ck_assert_str_eq(list_page(&layout, page, sizeof(page)), "101:8 bad");
}
END_TEST

TEST_MAIN(a_small_ring_wraps_without_loss, an_eager_poll_gives_way_to_a_timer,
	  a_full_ring_is_a_counted_loss, loss_that_the_kernel_has_not_reported,
	  loss_in_a_stall_says_so, a_cpu_comes_and_goes, a_foreign_clock_is_mapped,
	  a_jump_of_that_clock_is_a_loss, old_instances_give_way_to_perf,
	  only_orphaned_instances_are_removed, default_rings_fit_the_host, refusals_name_the_remedy,
	  every_kind_of_page_entry)
