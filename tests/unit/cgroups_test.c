// SPDX-License-Identifier: Apache-2.0
/* What the journal and the observer hear as trees of files change. Each record is a line. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "record/cgroups/cgroups.h"
#include "record/cgroups/files.h"
#include "record/cgroups/runtimes.h"
#include "tests/support/cgroup_host.h"
#include "tests/support/suite.h"

#define EXIT_ID 301
#define CLONE_ID 303

static struct fake_kernel *fake;
static struct cgroups *cgroups;
static struct journal *journal;
static struct error err;
static char *lines;
static size_t lines_size;
static FILE *out;
static int refusals;	    /* that the observer has yet to make */
static uint64_t unaware_ns; /* of the last scan */

static void print_record(const struct record *r)
{
	if (r->type == RECORD_TREE) {
		fprintf(out, "tree %u v%u\n", r->tree.role, r->tree.version);
	} else if (r->type == RECORD_CGROUP) {
		fprintf(out, "cgroup %u %s in %u%s%s\n", r->cgroup.id, r->cgroup.path,
			r->cgroup.parent, r->cgroup.matched ? " matched" : "",
			r->cgroup.kernel_id ? "" : " unread");
	} else if (r->type == RECORD_CGROUP_GONE) {
		fprintf(out, "gone %u\n", r->gone.id);
	} else if (r->type == RECORD_MEMBERS && (r->members.flags & MEMBERS_SCAN_END)) {
		fprintf(out, "end %u\n", r->members.cgroup);
	} else if (r->type == RECORD_MEMBERS) {
		unaware_ns = r->members.unaware_ns;
		fprintf(out, "%s%s %u:", r->members.flags & MEMBERS_FULL_SCAN ? "full" : "scan",
			r->members.flags & MEMBERS_AFTER_WRITE ? " written" : "",
			r->members.cgroup);
		for (uint32_t i = 0; i < r->members.count; i++)
			fprintf(out, " %u", r->members.tids[i]);
		fputc('\n', out);
	} else if (r->type == RECORD_SIGHTING) {
		fprintf(out, "sighting %u of %u in %" PRIu64 "\n", r->sighting.tid,
			r->sighting.tgid, r->sighting.kernel_id);
	} else if (r->type == RECORD_CPU_STAT) {
		fprintf(out,
			"stat %u: %" PRIu64 "/%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			r->cpu_stat.cgroup, r->cpu_stat.quota_ns / 1000,
			r->cpu_stat.period_ns / 1000, r->cpu_stat.periods,
			r->cpu_stat.throttled_periods, r->cpu_stat.throttled_ns);
		if (r->cpu_stat.burst_ns)
			fprintf(out, "burst %" PRIu64 "\n", r->cpu_stat.burst_ns);
	} else if (r->type == RECORD_PRESSURE) {
		fprintf(out, "pressure %u.%u over %llu ms: %" PRIu64, r->pressure.cgroup,
			r->pressure.resource, (r->time_ns - r->pressure.start_ns) / NS_PER_MS,
			r->pressure.some_ns);
		if (r->pressure.has_full)
			fprintf(out, " %" PRIu64, r->pressure.full_ns);
		fputc('\n', out);
	} else if (r->type == RECORD_CGROUP_INFO) {
		fprintf(out, "info %u: %u '%s'\n", r->info.cgroup, r->info.weight, r->info.name);
	} else if (r->type == RECORD_FREEZER) {
		fprintf(out, "%s %u\n", r->freezer.frozen ? "frozen" : "thawed", r->freezer.cgroup);
	} else if (r->type == RECORD_ERROR) {
		fprintf(out, "error %s %u\n", r->error.operation, r->error.errnum);
	}
}

static int put_chunk(struct chunk_sink *sink, const struct chunk *chunk)
{
	void *payload = malloc(chunk->header.payload_bytes + 1);
	size_t size = ZSTD_decompress(payload, chunk->header.payload_bytes, chunk->frame,
				      chunk->header.frame_bytes);
	struct record_list list = { 0 };

	(void)sink;
	ck_assert(!ZSTD_isError(size));
	assert_ok(record_list_decode(&list, payload, size, &err), err);
	for (size_t i = 0; i < list.count; i++)
		print_record(&list.records[i]);
	record_list_done(&list);
	free(payload);
	return 0;
}

static bool matched(struct cgroup_observer *observer, struct cgroup *cgroup)
{
	(void)observer;
	journal_flush(journal, fake->now_ns, false);
	fprintf(out, "+%s%s\n", cgroup->directory, refusals ? " refused" : "");
	if (!refusals)
		return true;
	refusals--;
	return false;
}

static void unmatched(struct cgroup_observer *observer, struct cgroup *cgroup, bool removed)
{
	(void)observer;
	journal_flush(journal, fake->now_ns, false);
	fprintf(out, "-%s%s\n", cgroup->directory, removed ? " removed" : "");
}

static struct cgroup_observer observer = { .matched = matched, .unmatched = unmatched };

/* The lines since the last call. */
static const char *heard(void)
{
	journal_flush(journal, fake->now_ns, false);
	fputc('\0', out);
	fflush(out);
	rewind(out);
	return lines;
}

/* Works as the main loop would, for @ms. */
static const char *heard_in(uint64_t ms)
{
	uint64_t end_ns = fake->now_ns + ms * NS_PER_MS;

	for (int turns = 0;; turns++) {
		struct pollfd fd = { cgroups_poll_fd(cgroups), POLLIN, 0 };
		uint64_t deadline_ns = cgroups_deadline_ns(cgroups);

		ck_assert_msg(turns < 10000, "the loop spins");
		if (poll(&fd, 1, 0) > 0 || deadline_ns <= fake->now_ns)
			cgroups_work(cgroups);
		else if (fake->now_ns < end_ns)
			fake_kernel_advance(fake, min_u64(deadline_ns, end_ns) - fake->now_ns);
		else
			return heard();
	}
}

#define expect(ms, text) ck_assert_str_eq(heard_in(ms), text)

static void v2_host(void)
{
	fake = fake_kernel_new(2);
	cgroup_host_mount(fake, 1, "/", "/cg", NULL);
	cgroup_host_make(fake, "/cg", "1\n");
	cgroup_host_make(fake, "/cg/web", "12\n0\n10\n12\n");
}

static void start(const char *pattern)
{
	static struct chunk_sink sink = { put_chunk };

	out = open_memstream(&lines, &lines_size);
	ck_assert_int_eq(journal_new(&sink, fake->now_ns, 0, &journal), 0);
	assert_ok(cgroups_new(&fake->kernel, &pattern, pattern != NULL, &cgroups, &err), err);
	cgroups_use_tracefs(cgroups, "/tracing");
	cgroups_start(cgroups, journal, &observer);
}

static void start_tracing(const char *pattern)
{
	start(pattern);
	cgroups_set_active(cgroups, true, true);
	heard_in(0);
}

static void stop(void)
{
	cgroups_free(cgroups);
	journal_free(journal);
	fclose(out);
	free(lines);
}

static void finish(void)
{
	stop();
	fake_kernel_free(fake);
}

START_TEST(start_and_key)
{
	v2_host();
	start(NULL);
	ck_assert_str_eq(heard(),
			 "tree 0 v2\ncgroup 1 / in 0\ncgroup 2 /web in 1 matched\n+/cg/web\n");
	ck_assert(cgroups_can_count(cgroups) && cgroups_matches(cgroups) == 1);
	cgroups_set_active(cgroups, true, true);
	expect(0, "full 1: 1\nfull 2: 10 12\nend 1\n");
	cgroups_write_keyframe(cgroups);
	expect(9000, "tree 0 v2\ncgroup 1 / in 0\ncgroup 2 /web in 1 matched\n"
		     "full 1: 1\nfull 2: 10 12\nend 1\n");
	cgroups_print_plan(cgroups, out);
	assert_contains(heard(), "1 of 2 cgroups");
	finish();
}
END_TEST

START_TEST(no_hierarchy_is_no_obstacle)
{
	fake = fake_kernel_new(1);
	start_tracing(NULL);
	cgroups_write_keyframe(cgroups);
	cgroups_open_window(cgroups, fake->now_ns);
	expect(60000, "");
	ck_assert(!cgroups_can_count(cgroups));
	cgroups_print_plan(cgroups, out);
	assert_contains(heard(), "none are mounted");
	finish();
}
END_TEST

START_TEST(changes_are_seen_at_once)
{
	v2_host();
	start_tracing("/jobs/*");
	cgroup_host_make(fake, "/cg/jobs/a", "20\n");
	expect(0, "cgroup 3 /jobs in 1\ncgroup 4 /jobs/a in 3 matched\n+/cg/jobs/a\nscan 4: 20\n");
	fake_kernel_put(fake, "10\n21\n", "/cg/web/cgroup.threads");
	expect(0, "scan written 2: 10 21\n");

	cgroup_host_remove(fake, "/cg/jobs/a");
	cgroup_host_make(fake, "/cg/jobs/a", "");
	expect(0, "-/cg/jobs/a removed\ngone 4\ncgroup 5 /jobs/a in 3 matched\n+/cg/jobs/a\n");

	ck_assert(!rename(fake_kernel_path(fake, "/cg/jobs"), fake_kernel_path(fake, "/cg/old")));
	expect(0,
	       "-/cg/jobs/a removed\ngone 5\ngone 3\ncgroup 6 /old in 1\ncgroup 7 /old/a in 6\n");

	cgroup_host_make(fake, "/cg/brief", "");
	cgroup_host_remove(fake, "/cg/brief");
	expect(0, "cgroup 8 /brief in 1 unread\nscan written 8:\ngone 8\n");
	finish();
}
END_TEST

START_TEST(a_scan_says_how_long_nobody_watched)
{
	v2_host();
	start_tracing("/none");
	ck_assert(cgroups_is_caught_up(cgroups));
	fake_kernel_advance(fake, 900 * NS_PER_MS);
	cgroups_note_watched(cgroups);
	fake_kernel_put(fake, "10\n", "/cg/web/cgroup.threads");
	ck_assert(!cgroups_is_caught_up(cgroups));
	fake_kernel_advance(fake, 700 * NS_PER_MS);
	expect(0, "scan written 2: 10\n");
	ck_assert_uint_eq(unaware_ns / NS_PER_MS, 700);

	cgroup_host_make(fake, "/cg/new", "20\n");
	fake_kernel_advance(fake, 300 * NS_PER_MS);
	expect(0, "cgroup 3 /new in 1\nscan 3: 20\n");
	ck_assert_uint_eq(unaware_ns / NS_PER_MS, 300);
	finish();
}
END_TEST

START_TEST(a_match_that_was_not_taken_is_told_again)
{
	v2_host();
	start("/jobs/*");
	cgroups_set_active(cgroups, true, false);
	heard_in(0);
	refusals = 2;
	cgroup_host_make(fake, "/cg/jobs/a", "20\n");
	assert_contains(heard_in(0), "+/cg/jobs/a refused\n");
	expect(500, "+/cg/jobs/a refused\n+/cg/jobs/a\n");
	expect(30000, "");
	finish();
}
END_TEST

START_TEST(default_matches_are_stable)
{
	v2_host();
	start(NULL);
	cgroups_set_active(cgroups, true, false);
	heard_in(0);
	cgroup_host_make(fake, "/cg/web", "");
	expect(60000, "");
	cgroup_host_make(fake, "/cg/web/a", "");
	expect(0, "cgroup 3 /web/a in 2\n-/cg/web\ncgroup 2 /web in 1\n");
	cgroup_host_make(fake, "/cg/web/a", "5\n");
	expect(0, "cgroup 3 /web/a in 2 matched\n+/cg/web/a\n");

	cgroup_host_make(fake, "/cg/web/a", "");
	cgroups_set_active(cgroups, false, false);
	cgroups_set_active(cgroups, true, false);
	expect(0, "-/cg/web/a\ncgroup 3 /web/a in 2\n");
	finish();
}
END_TEST

START_TEST(pause_costs_nothing_and_misses_nothing)
{
	size_t calls;

	v2_host();
	start_tracing("/web");
	cgroups_set_active(cgroups, false, false);
	calls = fake->calls[FAKE_ANY];
	cgroup_host_remove(fake, "/cg/web");
	cgroup_host_make(fake, "/cg/web", "7\n");
	expect(60000, "");
	ck_assert_uint_eq(fake->calls[FAKE_ANY], calls);
	cgroups_set_active(cgroups, true, true);
	expect(0, "-/cg/web removed\ngone 2\ncgroup 3 /web in 1 matched\n+/cg/web\n"
		  "full 1: 1\nfull 3: 7\nend 1\n");
	finish();
}
END_TEST

START_TEST(rescans_stand_in_for_inotify)
{
	v2_host();
	fake_kernel_put(fake, "2\n", "/proc/sys/fs/inotify/max_user_watches");
	start_tracing("/none");
	cgroup_host_make(fake, "/cg/web/a", "7\n");
	assert_contains(heard_in(250),
			"cgroup 3 /web/a in 2\nfull 1: 1\nfull 2: 10 12\nfull 3: 7\n");
	cgroup_host_remove(fake, "/cg/web/a");
	assert_contains(heard_in(250), "gone 3\n");
	assert_contains(lines, "error watch cgroups 28\n");
	finish();
}
END_TEST

START_TEST(storm_is_rate_limited)
{
	int scans = 0;

	v2_host();
	start_tracing("/none");
	for (int i = 0; i < 1200; i++) {
		fake_kernel_put(fake, "10\n", "/cg/web/cgroup.threads");
		scans += heard_in(0)[0] != '\0';
	}
	ck_assert(scans > 100 && scans < 1100);
	expect(100, "scan written 2: 10\n");
	finish();
}
END_TEST

START_TEST(quotas_on_v2)
{
	v2_host();
	cgroup_host_make(fake, "/cg/web/a", "");
	fake_kernel_put(fake, "max 100000\n", "/cg/web/cpu.max");
	fake_kernel_put(fake, "usage_usec 9\nnr_periods 5\nnr_throttled 2\nthrottled_usec 7\n",
			"/cg/web/cpu.stat");
	start("/web/a");
	cgroups_set_active(cgroups, true, false);
	ck_assert_ptr_null(strstr(heard_in(2000), "stat"));

	fake_kernel_put(fake, "20000 100000\n", "/cg/web/cpu.max");
	assert_contains(heard_in(0), "stat 2: 20000/100000 5 2 7000\n");
	expect(100, "stat 2: 20000/100000 5 2 7000\n");
	heard_in(2000);
	cgroups_open_window(cgroups, fake->now_ns);
	cgroups_open_window(cgroups, fake->now_ns);
	expect(1000, "stat 2: 20000/100000 5 2 7000\n");
	expect(10, "stat 2: 20000/100000 5 2 7000\n");
	fake_kernel_put(fake, "populated 0\n", "/cg/web/cgroup.events");
	expect(0, "stat 2: 20000/100000 5 2 7000\n");
	fake_kernel_put(fake, "max 100000\n", "/cg/web/cpu.max");
	expect(0, "stat 2: 0/100000 5 2 7000\n");
	finish();
}
END_TEST

static void hybrid_host(void)
{
	v2_host();
	cgroup_host_mount(fake, 2, "/", "/cpu", "cpu");
	cgroup_host_make(fake, "/cpu/web", "10\n");
	fake_kernel_put(fake, "-1\n", "/cpu/cpu.cfs_quota_us");
	fake_kernel_put(fake, "5000\n", "/cpu/web/cpu.cfs_quota_us");
	fake_kernel_put(fake, "50000\n", "/cpu/web/cpu.cfs_period_us");
	fake_kernel_put(fake, "nr_periods 3\nnr_throttled 0\nthrottled_time 44\n",
			"/cpu/web/cpu.stat");
}

START_TEST(quotas_follow_the_cpu_hierarchy)
{
	hybrid_host();
	start(NULL);
	assert_contains(heard(), "tree 1 v1\ncgroup 3 / in 0\ncgroup 4 /web in 3\n");
	cgroups_set_active(cgroups, true, true);
	ck_assert_str_eq(heard(), "full 1: 1\nfull 2: 10 12\nend 1\nfull 4: 10\nend 3\n"
				  "stat 4: 5000/50000 3 0 44\n");
	heard_in(0);
	fake_kernel_put(fake, "populated 0\n", "/cg/web/cgroup.events");
	expect(0, "stat 4: 5000/50000 3 0 44\nscan 2: 10 12\n");
	finish();
}
END_TEST

static long restore_the_list(struct fake_kernel *kernel, const struct fake_call *call)
{
	if (call->kind == FAKE_CLOSE)
		fake_kernel_put(kernel, "20\n22\n", "/cg/tasks");
	return FAKE_PASS;
}

START_TEST(a_v1_list_that_a_fork_cut_short_is_made_whole)
{
	struct fake_kernel *kernel = fake_kernel_new(2);
	struct cgroup_files files = { .kernel = &kernel->kernel };

	fake_kernel_put(kernel, "22\n", "/cg/tasks");
	kernel->hook = restore_the_list;
	ck_assert_int_eq(cgroup_files_read_threads(&files, "/cg", 1, true), 0);
	ck_assert_uint_eq(files.threads.count, 2);
	ck_assert_uint_eq(files.threads.tids[0], 20);
	cgroup_files_done(&files);
	fake_kernel_free(kernel);
}
END_TEST

START_TEST(bind_mount_keeps_whole_paths)
{
	fake = fake_kernel_new(1);
	cgroup_host_mount(fake, 1, "/pods/a", "/cg", "cpu");
	cgroup_host_make(fake, "/cg/x", "4\n");
	start("/**");
	ck_assert_str_eq(heard(), "tree 0 v1\ncgroup 1 / in 0 unread\ncgroup 2 /pods in 1 unread\n"
				  "cgroup 3 /pods/a in 2 matched\ncgroup 4 /pods/a/x in 3 matched\n"
				  "+/cg\n+/cg/x\n");
	cgroups_set_active(cgroups, true, true);
	expect(0, "full 4: 4\nend 1\n");
	finish();
}
END_TEST

START_TEST(early_v2_lists_only_processes)
{
	v2_host();
	unlink(fake_kernel_path(fake, "/cg/web/cgroup.threads"));
	fake_kernel_put(fake, "30\n99\n", "/cg/web/cgroup.procs");
	fake_kernel_put(fake, "", "/proc/30/task/30/stat");
	fake_kernel_put(fake, "", "/proc/30/task/31/stat");
	start(NULL);
	cgroups_set_active(cgroups, true, true);
	assert_contains(heard(), "full 2: 30 31\n");
	finish();
}
END_TEST

static void add_tracepoints(void)
{
	fake_kernel_put(fake, "301\n", "/tracing/events/sched/sched_process_exit/id");
	fake_kernel_put(fake, "302\n", "/tracing/events/sched/sched_process_exec/id");
	fake_kernel_put(fake, "303\n", "/tracing/events/task/task_newtask/id");
}

static void emit(uint64_t id, int cpu, uint32_t type, const void *body, size_t size)
{
	struct fake_event *event = NULL;

	do
		event = fake_kernel_next_event(fake, event);
	while (event && (event->attr.config != id || event->cpu != cpu));
	ck_assert(event && event->enabled);
	fake_kernel_emit(fake, event, type, body, size);
}

static void emit_birth(int cpu, const char *path, uint64_t id)
{
	struct {
		uint64_t id;
		char path[24];
	} body = { id, "" };

	snprintf(body.path, sizeof(body.path), "%s", path);
	emit(EXIT_ID, cpu, PERF_RECORD_CGROUP, &body, sizeof(body));
}

static long take_filters(struct fake_kernel *kernel, const struct fake_call *call)
{
	(void)kernel;
	return call->kind == FAKE_IOCTL && call->request == PERF_EVENT_IOC_SET_FILTER ? 0 :
											FAKE_PASS;
}

START_TEST(side_band_sees_what_is_gone)
{
	struct {
		uint32_t tgid, tid;
		uint64_t time_ns, cgroup;
	} sample = { 50, 51, FAKE_START_NS, 9001 };
	struct stat st;

	v2_host();
	add_tracepoints();
	fake->hook = take_filters;
	start_tracing("/none");
	ck_assert(fake->open_events == 6 && cgroups_max_fds(cgroups) >= 6 + 2);

	cgroup_host_make(fake, "/cg/brief/a", "");
	cgroup_host_remove(fake, "/cg/brief");
	emit_birth(0, "/brief/a", 9001);
	emit_birth(1, "/brief", 9000);
	emit(EXIT_ID, 1, PERF_RECORD_SAMPLE, &sample, sizeof(sample));
	expect(0, "cgroup 3 /brief in 1 unread\ncgroup 4 /brief/a in 3\ncgroup 3 /brief in 1\n"
		  "sighting 51 of 50 in 9001\ngone 4\ngone 3\n");

	cgroup_host_make(fake, "/cg/stays", "");
	ck_assert_int_eq(stat(fake_kernel_path(fake, "/cg/stays"), &st), 0);
	emit_birth(0, "/stays", st.st_ino);
	expect(0, "cgroup 5 /stays in 1\n");

	/* Around the ring's end, too. */
	for (int i = 0; i < 1100; i++) {
		emit(EXIT_ID, 0, PERF_RECORD_SAMPLE, &sample, sizeof(sample));
		cgroups_drain(cgroups);
		ck_assert_str_eq(heard(), "sighting 51 of 50 in 9001\n");
	}
	emit(CLONE_ID, 0, PERF_RECORD_SAMPLE, "", 0);
	cgroups_drain(cgroups);
	expect(250, "full 1: 1\nfull 2: 10 12\nend 1\n");
	finish();
}
END_TEST

START_TEST(side_band_follows_hotplug_and_pauses)
{
	struct cpus steady;

	v2_host();
	add_tracepoints();
	start_tracing(NULL);
	fake_kernel_set_online(fake, 1, false);
	heard_in(10000);
	ck_assert_uint_eq(fake->open_events, 2);
	fake_kernel_set_online(fake, 1, true);
	cgroups_request_scan(cgroups);
	heard_in(250);
	ck_assert_uint_eq(fake->open_events, 4);

	/* Away and back between two looks at the online mask. */
	fake_kernel_set_online(fake, 1, false);
	steady = fake->online;
	fake_kernel_set_online(fake, 1, true);
	cgroups_note_hotplug(cgroups, &steady);
	ck_assert_uint_eq(fake->open_events, 4);
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(fake, event));)
		ck_assert(event->enabled && !event->detached);
	cgroups_set_active(cgroups, false, false);
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(fake, event));)
		ck_assert(!event->enabled);
	stop();

	fake->lacks = FAKE_LACKS_EL7;
	start_tracing(NULL);
	ck_assert_uint_eq(fake->open_events, 0);
	finish();
}
END_TEST

START_TEST(any_call_may_fail)
{
	size_t nth = 0;

	hybrid_host();
	add_tracepoints();
	do {
		start(NULL);
		heard();
		fake->failures = 0;
		fake_kernel_fail(fake, FAKE_ANY, ++nth, EIO);
		cgroups_set_active(cgroups, true, true);
		fake_kernel_fail(fake, FAKE_ANY, 0, 0);
		heard();
		ck_assert_msg(!strstr(lines, "gone"), "%s", lines);
		/* A scan that ends is whole. */
		ck_assert(!strstr(lines, "end 1") || strstr(lines, "full 1: 1\nfull 2: 10 12\n"));
		assert_contains(heard_in(10000), "full 2: 10 12\nend 1\nfull 4: 10\nend 3\n");
		assert_contains(lines, "stat 4: 5000/50000 3 0 44\n");
		stop();
	} while (fake->failures);
	ck_assert_uint_gt(nth, 20);
	fake_kernel_free(fake);
}
END_TEST

START_TEST(burst_and_weights_on_both_versions)
{
	hybrid_host();
	fake_kernel_put(fake, "2000\n", "/cpu/web/cpu.cfs_burst_us");
	fake_kernel_put(fake, "512\n", "/cpu/web/cpu.shares");
	start(NULL);
	cgroups_set_active(cgroups, true, false);
	assert_contains(heard_in(0), "stat 4: 5000/50000 3 0 44\nburst 2000000\ninfo 4: 50 ''\n");
	fake_kernel_put(fake, "2\n", "/cpu/web/cpu.shares");
	expect(0, "info 4: 1 ''\n");
	cgroups_write_keyframe(cgroups);
	assert_contains(heard(), "info 4: 1 ''\n");
	stop();

	ck_assert_int_eq(unlink(fake_kernel_path(fake, "/proc/self/mountinfo")), 0);
	cgroup_host_mount(fake, 1, "/", "/cg", NULL);
	fake_kernel_put(fake, "20000 100000\n", "/cg/web/cpu.max");
	fake_kernel_put(fake, "nr_periods 5\n", "/cg/web/cpu.stat");
	start_tracing(NULL);
	fake_kernel_put(fake, "7000\n", "/cg/web/cpu.max.burst");
	expect(0, "stat 2: 20000/100000 5 0 0\nburst 7000000\n");
	fake_kernel_put(fake, "250\n", "/cg/web/cpu.weight");
	expect(0, "info 2: 250 ''\n");
	finish();
}
END_TEST

static void put_stalls(const char *directory, const char *resource, int some_us, int full_us)
{
	char text[128];

	snprintf(
		text, sizeof(text),
		"some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n",
		some_us, full_us);
	fake_kernel_put(fake, text, "%s/%s.pressure", directory, resource);
}

static void host_with_pressure(void)
{
	static const char *const resources[] = { "cpu", "memory", "io" };

	v2_host();
	fake_kernel_put(fake, "", "/proc/pressure/cpu");
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
		put_stalls("/cg", resources[i], 100, 10);
		put_stalls("/cg/web", resources[i], 100, 10);
	}
	start_tracing(NULL);
	cgroups_open_window(cgroups, fake->now_ns);
}

static const char *close_window_after(uint64_t ms, bool pause)
{
	heard_in(ms);
	cgroups_close_window(cgroups, fake->now_ns, pause);
	return heard();
}

START_TEST(pressure_is_what_a_window_gained)
{
	host_with_pressure();
	put_stalls("/cg", "cpu", 150, 10);
	put_stalls("/cg", "io", 109, 12);
	put_stalls("/cg/web", "io", 107, 13);
	ck_assert_str_eq(close_window_after(1000, false), "pressure 1.0 over 1000 ms: 50000\n"
							  "pressure 1.2 over 1000 ms: 9000 2000\n"
							  "pressure 2.2 over 1000 ms: 7000 3000\n");
	put_stalls("/cg", "io", 110, 12);
	ck_assert_str_eq(close_window_after(100, false), "");
	ck_assert_str_eq(close_window_after(100, true), "pressure 1.2 over 200 ms: 1000 0\n");

	/* What a pause gained is nobody's. */
	put_stalls("/cg", "io", 500, 12);
	heard_in(1000);
	cgroups_open_window(cgroups, fake->now_ns);
	ck_assert_str_eq(close_window_after(1000, false), "");

	put_stalls("/cg/web", "memory", 104, 10);
	heard_in(300);
	fake_kernel_put(fake, "populated 0\n", "/cg/web/cgroup.events");
	assert_contains(heard_in(0), "pressure 2.1 over 300 ms: 4000 0\n");
	finish();
}
END_TEST

START_TEST(a_parent_that_did_not_stall_saves_its_childrens_reads)
{
	size_t opens;

	host_with_pressure();
	heard_in(1000);
	opens = fake->calls[FAKE_OPEN];
	cgroups_close_window(cgroups, fake->now_ns, false);
	ck_assert_uint_eq(fake->calls[FAKE_OPEN] - opens, PRESSURE_RESOURCES);
	finish();
}
END_TEST

#define ID_A "aa2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7"
#define ID_B "bb2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7"
#define UUID "e0c87794-5be1-4ecc-a935-f0123456789a"
#define UUID_FOR_SYSTEMD "e0c87794_5be1_4ecc_a935_f0123456789a"

START_TEST(names_come_from_the_files_of_each_runtime)
{
	static const char *const cases[][2] = {
		{ "/kubepods/burstable/pod" UUID "/" ID_A, "shop/web-0/nginx-proxy" },
		{ "/k.slice/cri-containerd-" ID_A ".scope", "shop/web-0/nginx-proxy" },
		{ "/k.slice/crio-conmon-" ID_A ".scope", "" },
		{ "/kubepods/pod" UUID, "shop/web-0" },
		{ "/k.slice/kubepods-burstable-pod" UUID_FOR_SYSTEMD ".slice", "shop/web-0" },
		{ "/docker/" ID_B, "db_1" },
		{ "/system.slice/docker-" ID_B ".scope", "db_1" },
		{ "/mesos/" UUID, "thermos-www.1" },
		{ "/docker/0" ID_B, "" },
		{ "/system.slice/podman.service", "" },
		{ "/", "" },
	};
	struct runtimes runtimes = { 0 };

	fake = fake_kernel_new(1);
	runtimes.kernel = &fake->kernel;
	fake_kernel_put(fake, "", "/var/log/containers/web-0_shop_nginx-proxy-" ID_A ".log");
	fake_kernel_put(fake, "", "/var/log/pods/shop_web-0_" UUID "/nginx-proxy/0.log");
	fake_kernel_put(fake, "",
			"/var/lib/mesos/slaves/S0/frameworks/F/executors/thermos-www.1/runs/" UUID
			"/stdout");
	fake_kernel_put(
		fake,
		"{\"Args\":[\"}\\\"}\"],\"Config\":{\"Labels\":{\"Name\":\"/label\"}},\"Name\":\"/db_1\"}",
		"/var/lib/docker/containers/" ID_B "/config.v2.json");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = runtimes_name(&runtimes, cases[i][0]);

		ck_assert_str_eq(name ?: "", cases[i][1]);
		free(name);
	}
	runtimes_done(&runtimes);
	fake_kernel_free(fake);
}
END_TEST

START_TEST(a_name_that_comes_late_is_found_and_one_that_never_does_is_given_up)
{
	size_t opens;

	v2_host();
	start_tracing("/none");
	cgroup_host_make(fake, "/cg/" ID_A, "");
	ck_assert_ptr_null(strstr(heard_in(700), "info"));
	fake_kernel_put(fake, "", "/var/log/containers/web_shop_app-" ID_A ".log");
	expect(300, "info 3: 0 'shop/web/app'\n");
	cgroups_write_keyframe(cgroups);
	assert_contains(heard(), "info 3: 0 'shop/web/app'\n");

	cgroup_host_make(fake, "/cg/" ID_B, "");
	heard_in(200 * 1000);
	opens = fake->calls[FAKE_OPEN];
	fake_kernel_put(fake, "", "/var/log/containers/web_shop_late-" ID_B ".log");
	ck_assert_ptr_null(strstr(heard_in(200 * 1000), "info"));
	ck_assert_uint_gt(fake->calls[FAKE_OPEN], opens); /* though rescans went on */
	finish();
}
END_TEST

START_TEST(both_freezers_are_followed)
{
	v2_host();
	cgroup_host_make(fake, "/cg/db", "20\n");
	cgroup_host_mount(fake, 2, "/", "/freezer", "freezer");
	cgroup_host_make(fake, "/freezer/web", "10\n12\n");
	cgroup_host_make(fake, "/freezer/db", "21\n");
	start_tracing("/none");
	heard_in(0);
	fake_kernel_put(fake, "FROZEN\n", "/freezer/db/freezer.state");
	expect(0, "");
	fake_kernel_put(fake, "FREEZING\n", "/freezer/web/freezer.state");
	assert_contains(heard_in(0), "frozen ");
	fake_kernel_put(fake, "1\n", "/cg/web/cgroup.freeze");
	fake_kernel_put(fake, "THAWED\n", "/freezer/web/freezer.state");
	expect(0, "");
	cgroups_write_keyframe(cgroups);
	assert_contains(heard(), "frozen ");
	fake_kernel_put(fake, "0\n", "/cg/web/cgroup.freeze");
	assert_contains(heard_in(0), "thawed ");
	finish();
}
END_TEST

TEST_MAIN(a_v1_list_that_a_fork_cut_short_is_made_whole, start_and_key, no_hierarchy_is_no_obstacle,
	  changes_are_seen_at_once, a_scan_says_how_long_nobody_watched,
	  a_match_that_was_not_taken_is_told_again, default_matches_are_stable,
	  pause_costs_nothing_and_misses_nothing, rescans_stand_in_for_inotify,
	  storm_is_rate_limited, quotas_on_v2, quotas_follow_the_cpu_hierarchy,
	  bind_mount_keeps_whole_paths, early_v2_lists_only_processes, side_band_sees_what_is_gone,
	  side_band_follows_hotplug_and_pauses, any_call_may_fail,
	  burst_and_weights_on_both_versions, pressure_is_what_a_window_gained,
	  a_parent_that_did_not_stall_saves_its_childrens_reads,
	  names_come_from_the_files_of_each_runtime,
	  a_name_that_comes_late_is_found_and_one_that_never_does_is_given_up,
	  both_freezers_are_followed)
