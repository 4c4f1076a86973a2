// SPDX-License-Identifier: Apache-2.0
/* Each test is a story in time order. Times are milliseconds; cgroups are the recorder's ids. */
#include <stdio.h>
#include <stdlib.h>

#include "format/base/limits.h"
#include "tests/support/member_model.h"
#include "tests/support/suite.h"

#define FULL MEMBERS_FULL_SCAN
#define WRITTEN MEMBERS_AFTER_WRITE
#define THREAD 0x10000ULL
#define INTO_CGROUP 0x200000000ULL
#define INODE(id) (1000 + (id))

enum {
	NOBODY = -1,
	UNKNOWN,
	ROOT,
	WEB,
	BATCH,
	NEW,
	CPU_ROOT,
	CPU_WEB,
};

static struct member_model model;
static struct model_step steps[256];
static size_t step_count;
static struct {
	int line;
	int role;
	int cgroup;
} wanted[ARRAY_SIZE(steps)];

static struct model_step *step(enum model_step_kind kind, uint64_t ms)
{
	ck_assert(step_count < ARRAY_SIZE(steps));
	ck_assert(!step_count || steps[step_count - 1].time_ns <= ms * NS_PER_MS);
	steps[step_count] = (struct model_step){ .kind = kind, .time_ns = ms * NS_PER_MS };
	return &steps[step_count++];
}

static struct record *record(uint64_t ms, enum record_type type)
{
	struct record *added = &step(STEP_RECORD, ms)->record;

	added->type = type;
	return added;
}

static struct record_cgroup *made(uint64_t ms, uint32_t id, uint32_t parent, const char *path)
{
	struct record_cgroup *cgroup = &record(ms, RECORD_CGROUP)->cgroup;

	*cgroup = (struct record_cgroup){ .id = id, .parent = parent, .path = path };
	cgroup->kernel_id = INODE(id);
	cgroup->role = id == CPU_ROOT || id == CPU_WEB ? TREE_QUOTAS : TREE_NAMES;
	return cgroup;
}

static void removed(uint64_t ms, uint32_t id)
{
	record(ms, RECORD_CGROUP_GONE)->gone.id = id;
}

static void add_scan(uint64_t begin_ms, uint64_t ms, uint32_t cgroup, uint32_t flags,
		     const uint32_t *tids)
{
	struct record_members *members = &record(ms, RECORD_MEMBERS)->members;
	uint32_t *room = steps[step_count - 1].tids;

	*members = (struct record_members){ cgroup, flags, begin_ms * NS_PER_MS, 0, room, 0 };
	for (; *tids; tids++)
		room[members->count++] = *tids;
}

#define slow_scan(begin_ms, ms, cgroup, flags, ...) \
	add_scan(begin_ms, ms, cgroup, flags, (const uint32_t[]){ __VA_ARGS__, 0 })
#define scan(ms, ...) slow_scan(ms, ms, __VA_ARGS__)
#define scan_end(ms) scan(ms, ROOT, FULL | MEMBERS_SCAN_END, 0)

/* The recorder had not been watching for the @ms before the last scan. */
static void held_up(uint64_t ms)
{
	steps[step_count - 1].record.members.unaware_ns = ms * NS_PER_MS;
}

static void sighted(uint64_t ms, uint32_t tid, uint32_t cgroup)
{
	record(ms, RECORD_SIGHTING)->sighting =
		(struct record_sighting){ .tid = tid, .tgid = tid, .kernel_id = INODE(cgroup) };
}

static void lifecycle(uint64_t ms, enum event_type type, uint32_t tid, uint32_t other_tid)
{
	step(STEP_LIFECYCLE, ms)->event =
		(struct event){ .type = type, .tid = tid, .other_tid = other_tid };
}

static void forks(uint64_t ms, uint32_t parent, uint32_t child, uint64_t flags)
{
	if (model.has_attach)
		step(STEP_NEWTASK, ms)->note =
			(struct tracepoint_note){ .tid = child, .clone_flags = flags };
	lifecycle(ms, EVENT_FORK, child, parent);
}

static void exits(uint64_t ms, uint32_t tid)
{
	lifecycle(ms, EVENT_EXIT, tid, 0);
}

static struct tracepoint_note *attach(uint64_t ms, uint32_t tid, const char *path)
{
	struct tracepoint_note *note = &step(STEP_ATTACH, ms)->note;

	*note = (struct tracepoint_note){ .tid = tid, .path = path };
	return note;
}

static void gap(uint64_t ms, uint64_t end_ms)
{
	step(STEP_GAP, ms)->end_ns = end_ms * NS_PER_MS;
}

static void want(int line, enum model_step_kind kind, uint64_t ms, uint32_t id, int role,
		 int cgroup)
{
	wanted[step_count].line = line;
	wanted[step_count].role = role;
	wanted[step_count].cgroup = cgroup;
	step(kind, ms)->id = id;
}

#define is_in(ms, tid, cgroup) want(__LINE__, STEP_PEEK, ms, tid, TREE_NAMES, cgroup)
#define has_quota_of(ms, tid, cgroup) want(__LINE__, STEP_PEEK, ms, tid, TREE_QUOTAS, cgroup)
#define looks_up(ms, id, cgroup) want(__LINE__, STEP_LOOKUP, ms, id, 0, cgroup)

static void keyframe(uint64_t ms)
{
	record(ms, RECORD_TREE)->tree = (struct record_tree){ TREE_NAMES, 2, 0, "" };
	made(ms, ROOT, 0, "/");
	made(ms, WEB, ROOT, "/web");
	made(ms, BATCH, ROOT, "/batch");
	record(ms, RECORD_TREE)->tree = (struct record_tree){ TREE_QUOTAS, 1, 3, "cpu" };
	made(ms, CPU_ROOT, 0, "/");
	made(ms, CPU_WEB, CPU_ROOT, "/web");
}

/* Threads 1 to 4 are in the root, and 9 is in /batch. */
static void begin(bool has_attach)
{
	model.has_attach = has_attach;
	gap(1000, 1000);
	keyframe(1000);
	scan(1005, ROOT, FULL, 1, 2, 3, 4);
	scan(1005, BATCH, FULL, 9);
	scan_end(1005);
	scan(1005, CPU_ROOT, FULL, 1, 2, 3, 4, 9);
}

static void play(void)
{
	assert_ok(member_model_run(&model, steps, step_count), model.err);
	for (size_t i = 0; i < step_count; i++)
		ck_assert_msg(!wanted[i].line || steps[i].seen[wanted[i].role] == wanted[i].cgroup,
			      "line %d: found %d, not %d", wanted[i].line,
			      steps[i].seen[wanted[i].role], wanted[i].cgroup);
}

static void refused(int code, const char *words)
{
	ck_assert_int_eq(member_model_run(&model, steps, step_count), code);
	assert_contains(model.err.text, words);
}

START_TEST(first_scan_reaches_back_to_the_start)
{
	gap(1000, 1000);
	keyframe(1000);
	is_in(1001, 9, BATCH);
	forks(1002, 9, 10, 0);
	is_in(1002, 10, BATCH);
	exits(1003, 10);
	is_in(1004, 3, NOBODY);
	scan(1010, WEB, WRITTEN, 3);
	scan(1050, BATCH, FULL, 9);
	scan(1050, WEB, FULL, 3);
	is_in(1050, 3, WEB);
	play();
}
END_TEST

START_TEST(attach_moves_a_thread_in_its_own_hierarchy)
{
	begin(true);
	attach(2000, 2, "/web")->hierarchy_id = 3;
	attach(2000, 2, "/batch")->hierarchy_id = 7;
	is_in(2000, 2, ROOT);
	has_quota_of(2000, 2, CPU_WEB);
	attach(2001, 2, "/web");
	forks(2002, 2, 20, 0);
	is_in(2002, 20, WEB);
	has_quota_of(2002, 20, CPU_WEB);
	attach(2003, 2, "/never/seen");
	is_in(2003, 2, UNKNOWN);
	is_in(2003, 1, ROOT);
	play();
}
END_TEST

START_TEST(stale_scan_does_not_undo_an_attach)
{
	begin(true);
	attach(2005, 2, "/web");
	exits(2006, 3);
	slow_scan(2000, 2010, ROOT, FULL, 1, 2, 3);
	is_in(2011, 2, WEB);
	is_in(2011, 3, NOBODY);
	scan(2020, ROOT, FULL, 2);
	is_in(2020, 2, ROOT);
	play();
}
END_TEST

START_TEST(whole_process_moves_with_its_leader)
{
	begin(true);
	forks(1500, 1, 20, 0);
	forks(1501, 20, 21, THREAD);
	forks(1502, 1, 30, 0);
	attach(2000, 20, "/web");
	is_in(2000, 21, WEB);
	is_in(2000, 30, ROOT);
	is_in(2000, 9, BATCH);
	attach(2001, 30, "/web");
	attach(2002, 9, "/web");
	scan(2010, WEB, WRITTEN, 9, 20, 21, 30);
	/* These are older than the trace, so nothing says that they are one process. */
	attach(3000, 2, "/batch");
	is_in(3000, 3, BATCH);
	is_in(3000, 4, ROOT);
	scan(3010, BATCH, WRITTEN, 2, 3);
	play();
}
END_TEST

START_TEST(leader_moves_alone)
{
	begin(true);
	forks(1500, 1, 20, 0);
	forks(1501, 20, 21, THREAD);
	attach(2000, 20, "/web");
	scan(2010, WEB, WRITTEN, 20);
	is_in(2020, 21, ROOT);
	attach(2500, 21, "/web");
	scan(2510, WEB, WRITTEN, 20, 21);
	play();
}
END_TEST

START_TEST(clone_into_cgroup_is_dated_at_birth)
{
	begin(true);
	forks(2000, 1, 20, INTO_CGROUP);
	is_in(2000, 20, WEB);
	has_quota_of(2000, 20, CPU_ROOT);
	forks(2001, 1, 21, INTO_CGROUP);
	is_in(2001, 21, NEW);
	forks(2002, 1, 22, INTO_CGROUP);
	is_in(2002, 22, UNKNOWN);
	sighted(2003, 21, NEW);
	exits(2003, 21);
	made(2010, NEW, ROOT, "/brief");
	removed(2010, NEW);
	scan(3500, WEB, FULL, 20);
	/* The scan can win the race with the fork event. */
	scan(4000, BATCH, 0, 23);
	forks(4001, 1, 23, INTO_CGROUP);
	is_in(4001, 23, BATCH);
	play();
}
END_TEST

START_TEST(birth_is_not_dated_from_a_later_move)
{
	begin(true);
	forks(2000, 1, 20, INTO_CGROUP);
	is_in(2000, 20, UNKNOWN);
	attach(2100, 20, "/web");
	is_in(2100, 20, WEB);
	scan(2101, WEB, WRITTEN, 20);
	play();
}
END_TEST

START_TEST(polled_move_precedes_the_workers)
{
	begin(false);
	forks(1990, 2, 19, 0);
	is_in(1990, 19, ROOT);
	forks(2000, 2, 20, 0);
	is_in(2000, 20, WEB);
	is_in(2000, 2, WEB);
	has_quota_of(2000, 20, CPU_ROOT);
	scan(2020, WEB, WRITTEN, 2, 20);
	scan(2500, ROOT, FULL, 1, 19);
	play();
}
END_TEST

START_TEST(scan_under_way_dates_a_polled_move)
{
	begin(false);
	forks(2001, 2, 20, 0);
	is_in(2001, 20, WEB);
	slow_scan(2000, 2002, WEB, WRITTEN, 2);
	scan(2200, BATCH, WRITTEN, 2, 20);
	play();
}
END_TEST

START_TEST(short_lived_child_follows_a_launcher)
{
	begin(false);
	forks(2000, 1, 20, 0);
	is_in(2000, 20, ROOT);
	forks(2002, 20, 21, 0);
	is_in(2002, 21, WEB);
	exits(2003, 21);
	scan(2020, WEB, WRITTEN, 20);
	/* But not into the cgroup that it leaves for. */
	forks(2030, 20, 22, 0);
	is_in(2030, 22, UNKNOWN);
	exits(2031, 22);
	scan(2040, BATCH, WRITTEN, 20);
	play();
}
END_TEST

START_TEST(launcher_that_may_have_passed_through_is_in_doubt)
{
	begin(false);
	forks(2000, 1, 20, 0);
	forks(2002, 20, 21, 0);
	is_in(2002, 21, UNKNOWN);
	exits(2003, 21);
	scan(2020, BATCH, WRITTEN, 0);
	scan(2020, WEB, WRITTEN, 20);
	forks(2030, 20, 22, 0);
	is_in(2030, 22, WEB);
	play();
}
END_TEST

START_TEST(short_lived_child_of_a_shell_is_in_doubt)
{
	begin(false);
	forks(1500, 2, 20, 0);
	is_in(1500, 20, ROOT);
	exits(1501, 20);
	forks(2000, 2, 21, 0);
	is_in(2000, 21, UNKNOWN);
	is_in(2000, 2, ROOT);
	exits(2001, 21);
	scan(2020, WEB, WRITTEN, 2);
	is_in(2020, 2, WEB);
	play();
}
END_TEST

START_TEST(late_scan_dates_a_launchers_move)
{
	begin(false);
	forks(2000, 1, 20, 0);
	forks(2050, 20, 21, 0);
	is_in(2050, 21, WEB);
	forks(2060, 1, 30, 0);
	forks(2070, 30, 31, 0);
	is_in(2070, 31, UNKNOWN);
	exits(2071, 31);
	scan(3000, WEB, 0, 20, 21, 30);
	held_up(1000);
	play();
}
END_TEST

START_TEST(late_scan_leaves_other_children_in_doubt)
{
	begin(false);
	forks(1700, 2, 20, 0);
	is_in(1700, 20, ROOT);
	forks(2100, 2, 21, 0);
	is_in(2100, 21, UNKNOWN);
	forks(2100, 3, 22, 0);
	is_in(2100, 22, UNKNOWN);
	forks(2200, 2, 23, 0);
	is_in(2200, 23, UNKNOWN);
	exits(2201, 23);
	scan(3000, WEB, WRITTEN, 2, 20, 21);
	held_up(1000);
	scan(3000, BATCH, 0, 3, 22);
	held_up(1000);
	is_in(3000, 21, WEB);
	is_in(3000, 22, BATCH);
	play();
}
END_TEST

START_TEST(late_scan_leaves_those_that_moved_in_doubt)
{
	begin(false);
	is_in(1999, 2, ROOT);
	is_in(2000, 2, UNKNOWN);
	is_in(2000, 3, ROOT);
	is_in(2000, 9, BATCH);
	has_quota_of(2000, 2, CPU_ROOT);
	forks(2100, 1, 20, 0);
	is_in(2100, 20, UNKNOWN);
	/* This one was forked before its parent moved. */
	forks(2900, 2, 21, 0);
	is_in(2900, 21, ROOT);
	scan(3000, BATCH, WRITTEN, 2, 9, 20);
	held_up(1000);
	is_in(3000, 2, BATCH);
	is_in(3000, 20, BATCH);
	scan(3500, ROOT, FULL, 1, 3, 4, 21);
	/* A short wait is no reason for doubt. */
	is_in(3999, 3, ROOT);
	scan(4000, WEB, WRITTEN, 3);
	held_up(200);
	play();
}
END_TEST

START_TEST(late_scan_finds_the_rest_of_a_process)
{
	begin(true);
	forks(1500, 2, 20, THREAD);
	attach(2000, 2, "/web");
	is_in(2000, 20, WEB);
	scan(3000, WEB, WRITTEN, 2, 20);
	held_up(1010);
	play();
}
END_TEST

START_TEST(path_made_again_is_a_new_cgroup)
{
	begin(true);
	attach(2000, 2, "/web")->kernel_id = INODE(NEW);
	is_in(2000, 2, NEW);
	attach(2001, 3, "/web");
	is_in(2001, 3, NEW);
	attach(2002, 4, "/web");
	is_in(2002, 4, WEB);
	removed(2010, WEB);
	looks_up(2010, WEB, WEB);
	made(2010, NEW, ROOT, "/web");
	scan(2010, NEW, 0, 2, 3);
	looks_up(2011, WEB, UNKNOWN);
	is_in(2011, 4, UNKNOWN);
	made(2012, WEB, ROOT, "/web");
	looks_up(2012, WEB, UNKNOWN);
	play();
}
END_TEST

START_TEST(removal_takes_children_and_frees_threads)
{
	begin(false);
	made(2000, NEW, BATCH, "/batch/job");
	removed(3000, BATCH);
	is_in(3001, 9, WEB);
	looks_up(3001, NEW, UNKNOWN);
	scan(3005, WEB, WRITTEN, 9);
	play();
	ck_assert_uint_eq(model.counts[EVENT_CGROUP_GONE], 2);
}
END_TEST

START_TEST(exec_from_another_thread_keeps_its_cgroup)
{
	begin(true);
	forks(1500, 1, 20, 0);
	forks(1501, 20, 21, THREAD);
	attach(1502, 21, "/web");
	exits(2000, 20);
	lifecycle(2001, EVENT_EXEC, 20, 21);
	slow_scan(1999, 2002, ROOT, FULL, 20);
	slow_scan(1999, 2002, WEB, FULL, 21);
	forks(2003, 20, 22, 0);
	is_in(2003, 20, WEB);
	is_in(2003, 21, NOBODY);
	is_in(2003, 22, WEB);
	play();
}
END_TEST

START_TEST(untraced_exec_is_found_by_a_later_scan)
{
	begin(false);
	exits(2000, 9);
	scan(2500, BATCH, FULL, 9);
	is_in(2500, 9, BATCH);
	play();
}
END_TEST

START_TEST(reused_tid_starts_afresh)
{
	begin(true);
	exits(2000, 9);
	forks(2001, 1, 9, 0);
	slow_scan(1999, 2002, BATCH, FULL, 9);
	is_in(2002, 9, ROOT);
	play();
}
END_TEST

START_TEST(gap_is_mended_from_its_end)
{
	begin(true);
	exits(1999, 4);
	gap(2000, 60000);
	is_in(60000, 2, WEB);
	is_in(60000, 30, BATCH);
	scan(60040, ROOT, FULL, 1);
	scan(60040, WEB, FULL, 2);
	scan(60040, BATCH, FULL, 30);
	scan_end(60040);
	is_in(60041, 3, UNKNOWN);
	scan(70000, ROOT, FULL, 1);
	scan_end(70000);
	is_in(70000, 3, NOBODY);
	is_in(70000, 9, NOBODY);
	is_in(70000, 30, BATCH);
	play();
	/* Thread 4 too, since the gap may have swallowed its last switch. */
	ck_assert_uint_eq(model.counts[EVENT_RETIRE], 3);
}
END_TEST

START_TEST(tids_handed_out_in_a_gap_are_in_doubt)
{
	begin(true);
	forks(1500, 1, 20, 0);
	forks(1600, 1, 8, 0);
	gap(2000, 2100);
	is_in(2100, 8, ROOT);
	is_in(2100, 9, UNKNOWN);
	is_in(2100, 20, ROOT);
	forks(2200, 1, 10, 0);
	play();
}
END_TEST

START_TEST(tids_wrap_around_in_a_gap)
{
	begin(true);
	forks(1600, 1, 8, 0);
	exits(1700, 4);
	gap(2000, 2100);
	is_in(2100, 9, UNKNOWN);
	is_in(2100, 2, UNKNOWN);
	is_in(2100, 8, ROOT);
	forks(2200, 8, 4, 0);
	play();
}
END_TEST

START_TEST(next_scan_clears_or_places_a_suspect)
{
	begin(true);
	forks(1400, 1, 11, 0);
	forks(1500, 1, 12, 0);
	forks(1600, 1, 8, 0);
	gap(2000, 2100);
	is_in(2100, 8, ROOT);
	is_in(2100, 9, WEB);
	is_in(2100, 11, ROOT);
	is_in(2100, 12, UNKNOWN);
	exits(2110, 8);
	exits(2110, 12);
	forks(2200, 1, 20, 0);
	scan(2300, ROOT, FULL, 1, 2, 3, 4, 11, 20);
	scan(2300, WEB, FULL, 9);
	scan_end(2300);
	play();
}
END_TEST

START_TEST(scan_says_nothing_of_a_tids_earlier_owner)
{
	begin(true);
	forks(1600, 1, 8, 0);
	gap(2000, 2100);
	is_in(2100, 9, BATCH);
	exits(2150, 9);
	forks(2200, 1, 9, 0);
	scan(2300, ROOT, FULL, 1, 2, 3, 4, 8, 9);
	scan_end(2300);
	play();
}
END_TEST

START_TEST(later_gap_may_hide_the_fork_of_what_a_scan_finds)
{
	begin(true);
	gap(2000, 2100);
	is_in(2100, 1, ROOT);
	is_in(2100, 9, UNKNOWN);
	gap(2200, 2250);

	scan(2300, ROOT, FULL, 1, 2, 3, 4);
	scan(2300, WEB, FULL, 9);
	scan_end(2300);
	is_in(2300, 9, WEB);
	play();
}
END_TEST

START_TEST(tids_may_lap_before_a_fork_that_is_not_the_next)
{
	begin(true);
	forks(1300, 9, 20, 0);
	forks(1400, 1, 8, 0);
	gap(1500, 2500);
	gap(3000, 3100);
	forks(3050, 1, 11, 0);
	is_in(3100, 20, UNKNOWN);
	is_in(3100, 1, ROOT);
	forks(3200, 1, 30, 0);
	exits(3300, 20);
	forks(4950, 1, 10, 0);
	scan(4990, ROOT, FULL, 1, 2, 3, 4, 8, 10);
	scan_end(4990);
	play();
}
END_TEST

START_TEST(tids_may_lap_in_a_later_gap)
{
	begin(true);
	forks(1300, 9, 20, 0);
	forks(1400, 1, 8, 0);
	gap(2000, 3000);
	is_in(3000, 20, UNKNOWN);
	exits(3050, 20);
	gap(3100, 4500);
	forks(4950, 1, 10, 0);
	scan(4990, ROOT, FULL, 1, 2, 3, 4, 8, 10);
	scan_end(4990);
	play();
}
END_TEST

START_TEST(next_fork_bounds_the_suspects_however_late)
{
	begin(true);
	forks(1300, 9, 20, 0);
	forks(1400, 1, 8, 0);
	gap(2000, 3000);
	is_in(3000, 20, BATCH);
	exits(3050, 20);
	forks(4950, 1, 10, 0);
	scan(4990, ROOT, FULL, 1, 2, 3, 4, 8, 10);
	scan_end(4990);
	play();
}
END_TEST

START_TEST(last_gap_before_a_scan_is_mended_too)
{
	begin(true);
	gap(2000, 2100);
	is_in(2100, 9, UNKNOWN);
	gap(2200, 2250);
	is_in(2250, 9, UNKNOWN);
	gap(2400, 2450);
	is_in(2450, 9, WEB);
	scan(2500, ROOT, FULL, 1, 2, 3, 4);
	scan(2500, WEB, FULL, 9);
	scan_end(2500);
	play();
}
END_TEST

START_TEST(gap_on_a_host_without_forks_costs_no_cgroup)
{
	begin(true);
	gap(2000, 2100);
	is_in(2100, 1, ROOT);
	is_in(2100, 9, BATCH);
	play();
}
END_TEST

START_TEST(restated_records_change_nothing)
{
	begin(true);
	for (uint64_t ms = 5000; ms <= 20000; ms += 5000) {
		keyframe(ms);
		scan(ms, ROOT, FULL, 1, 2, 3, 4);
		scan(ms, BATCH, FULL, 9);
		scan_end(ms);
	}
	made(21000, WEB, ROOT, "/web")->matched = true;
	play();
	ck_assert_uint_eq(model.counts[EVENT_CGROUP], 5 + 1);
	ck_assert_uint_eq(model.counts[EVENT_MEMBER], 2 * 5);
	ck_assert_uint_eq(model.counts[EVENT_RETIRE] + model.counts[EVENT_CGROUP_GONE], 0);
}
END_TEST

START_TEST(lost_records_are_made_up_for_by_keyframes)
{
	begin(true);
	made(2000, NEW, ROOT, "/removed-unseen");
	made(2000, 40, 39, "/lost/child");
	scan(2000, 40, 0, 50);
	looks_up(2000, 40, UNKNOWN);
	is_in(2000, 50, NOBODY);
	keyframe(5000);
	keyframe(10000);
	looks_up(10001, NEW, NEW);
	keyframe(15000);
	looks_up(15001, NEW, UNKNOWN);
	looks_up(15001, WEB, WEB);
	play();
}
END_TEST

START_TEST(namespace_trusts_only_inodes)
{
	record(1000, RECORD_FACT)->fact = (struct record_fact){ "cgroups.view", "namespace" };
	begin(true);
	attach(2000, 2, "/web")->kernel_id = 77;
	is_in(2000, 2, UNKNOWN);
	attach(2001, 3, "/docker/abc/web")->kernel_id = INODE(WEB);
	is_in(2001, 3, WEB);
	for (uint64_t ms = 3000; ms < 6000; ms += 1000)
		scan_end(ms);
	/* It is alive, where the recorder cannot see. */
	is_in(6000, 2, UNKNOWN);
	play();
}
END_TEST

START_TEST(misfit_is_refused)
{
	begin(true);
	made(2000, NEW, WEB, "/batch/x");
	refused(-EBADMSG, "cgroup 4 does not fit");
}
END_TEST

START_TEST(depth_is_limited)
{
	static char paths[LIMIT_CGROUP_DEPTH + 2][2 * LIMIT_CGROUP_DEPTH + 4];

	made(1000, 10, 0, "/");
	for (uint32_t depth = 1; depth <= LIMIT_CGROUP_DEPTH + 1; depth++) {
		for (uint32_t i = 0; i < depth; i++)
			memcpy(&paths[depth][2 * i], "/a", 3);
		made(1000, 10 + depth, 9 + depth, paths[depth]);
	}
	refused(-E2BIG, "deeper than the limit of 64");
}
END_TEST

START_TEST(numbers_are_limited)
{
	static uint32_t tids[LIMIT_LIVE_THREADS + 1];
	struct record added = { .type = RECORD_CGROUP, .cgroup.path = "/" };
	struct membership *m;
	int ret = 0;

	assert_ok(membership_new(&model.sink, true, &model.err, &m), model.err);
	while (ret == 0 && ++added.cgroup.id <= LIMIT_LIVE_CGROUPS + 1)
		ret = membership_foresee(m, &added);
	ck_assert_int_eq(ret, -E2BIG);
	ck_assert_uint_eq(added.cgroup.id, LIMIT_LIVE_CGROUPS + 1);

	for (uint32_t i = 0; i < ARRAY_SIZE(tids); i++)
		tids[i] = i + 1;
	added = (struct record){ .type = RECORD_MEMBERS,
				 .members = { 1, 0, 0, ARRAY_SIZE(tids), tids, 0 } };
	ck_assert_int_eq(membership_foresee(m, &added), -E2BIG);
	assert_contains(model.err.text, "more threads than the limit");
	membership_free(m);
}
END_TEST

START_TEST(any_input_keeps_the_promises)
{
	size_t members = 0, removals = 0, retirements = 0;
	uint64_t seed = 1;

	for (int round = 0; round < 1500; round++) {
		uint8_t bytes[1800];
		int ret;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (uint8_t)test_random(&seed);
		model = (struct member_model){ .has_attach = round & 1 };
		model.fail_put = round % 5 ? 0 : round / 5;
		ret = member_model_run_bytes(&model, bytes, sizeof(bytes));
		if (model.fail_put && model.events >= model.fail_put)
			ck_assert_int_eq(ret, -EPIPE);
		else
			ck_assert(ret == 0 || ret == -EBADMSG);
		members += model.counts[EVENT_MEMBER];
		removals += model.counts[EVENT_CGROUP_GONE];
		retirements += model.counts[EVENT_RETIRE];
	}
	ck_assert(members > 1000 && removals > 1000 && retirements > 1000);
}
END_TEST

START_TEST(process_is_told_only_where_it_is_sure)
{
	static const uint32_t tgids[] = {
		[2] = 2, [3] = 3, [20] = 20, [21] = 20, [22] = 20, [24] = 3, [25] = 0
	};

	begin(true);
	forks(1100, 1, 20, 0);
	forks(1110, 20, 21, THREAD);
	forks(1120, 21, 22, THREAD);
	forks(1130, 1, 23, THREAD); /* of a process that is older than the trace */
	lifecycle(1140, EVENT_EXEC, 2, 2);
	sighted(1150, 3, ROOT);
	forks(1160, 3, 24, THREAD);
	lifecycle(1170, EVENT_FORK, 25, 20); /* without task_newtask */
	play();
	for (size_t tid = 0; tid < ARRAY_SIZE(tgids); tid++)
		ck_assert_uint_eq(model.tgids[tid], tgids[tid]);
}
END_TEST

TEST_MAIN(first_scan_reaches_back_to_the_start, attach_moves_a_thread_in_its_own_hierarchy,
	  stale_scan_does_not_undo_an_attach, whole_process_moves_with_its_leader,
	  leader_moves_alone, clone_into_cgroup_is_dated_at_birth,
	  birth_is_not_dated_from_a_later_move, polled_move_precedes_the_workers,
	  scan_under_way_dates_a_polled_move, short_lived_child_follows_a_launcher,
	  launcher_that_may_have_passed_through_is_in_doubt,
	  short_lived_child_of_a_shell_is_in_doubt, late_scan_dates_a_launchers_move,
	  late_scan_leaves_other_children_in_doubt, late_scan_leaves_those_that_moved_in_doubt,
	  late_scan_finds_the_rest_of_a_process, path_made_again_is_a_new_cgroup,
	  removal_takes_children_and_frees_threads, exec_from_another_thread_keeps_its_cgroup,
	  untraced_exec_is_found_by_a_later_scan, reused_tid_starts_afresh,
	  gap_is_mended_from_its_end, tids_handed_out_in_a_gap_are_in_doubt,
	  tids_wrap_around_in_a_gap, next_scan_clears_or_places_a_suspect,
	  scan_says_nothing_of_a_tids_earlier_owner,
	  later_gap_may_hide_the_fork_of_what_a_scan_finds,
	  tids_may_lap_before_a_fork_that_is_not_the_next, tids_may_lap_in_a_later_gap,
	  next_fork_bounds_the_suspects_however_late, last_gap_before_a_scan_is_mended_too,
	  gap_on_a_host_without_forks_costs_no_cgroup, restated_records_change_nothing,
	  lost_records_are_made_up_for_by_keyframes, namespace_trusts_only_inodes,
	  misfit_is_refused, depth_is_limited, numbers_are_limited,
	  process_is_told_only_where_it_is_sure, any_input_keeps_the_promises)
