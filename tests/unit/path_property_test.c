// SPDX-License-Identifier: Apache-2.0
/*
 * The whole path against a simulated scheduler: write, drop or damage, read, replay. PERFREEL_SEEDS
 * sets how many runs each test makes, and PERFREEL_SEED picks a single one.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/input/open.h"
#include "analyze/store/db.h"
#include "format/reader.h"
#include "tests/support/script.h"
#include "tests/support/story.h"

#define PAGE_BYTES 4096
#define MAX_GAPS 256

#define check(condition, fmt, ...) \
	((condition) ? (void)0 :   \
		       ck_abort_msg("seed %llu: " fmt, (unsigned long long)seed, ##__VA_ARGS__))

struct span {
	uint64_t start_ns;
	uint64_t end_ns;
};

static struct story story;
static struct script s; /* for its database */
static uint64_t seed, dice;
static struct span gaps[MAX_GAPS];
static size_t gap_count;

static bool next_seed(void)
{
	/* These bring rare cases, such as a move or the end of a growing run at a gap's edge. */
	static const uint64_t hard_seeds[] = { 16, 18, 25, 26, 31, 56, 63, 86, 121, 285 };
	static uint64_t next;
	const char *setting = getenv("PERFREEL_SEEDS"), *only = getenv("PERFREEL_SEED");
	uint64_t count = setting ? strtoull(setting, NULL, 10) : 10;

	story_done(&story);
	script_done(&s);
	if (next >= (only ? 1 : count + ARRAY_SIZE(hard_seeds)))
		return false;
	seed = next < count ? next : hard_seeds[next - count];
	dice = seed = only ? strtoull(only, NULL, 10) : seed;
	next++;
	return true;
}

static uint64_t roll(uint64_t sides)
{
	if (!sides)
		ck_abort_msg("a die needs a side");
	return test_random(&dice) % sides;
}

/* Adds the files to the database, from @from on. Returns whether any was damaged. */
static bool analyze_from(const char *const *paths, size_t count, struct moment from)
{
	struct pipeline_options range = { .from = from, .quiet = true };
	struct input_options options = { .quiet = true };
	struct input_list inputs = { 0 };
	struct error err;
	bool damaged;

	if (!s.db)
		assert_ok(db_create(-1, &s.db, &err), err);
	check(input_list_open(&inputs, (char *const *)paths, count, &options, &err) == 0 &&
		      pipeline_run(&inputs, &range, s.db, &damaged, &err) == 0,
	      "%s", err.text);
	input_list_done(&inputs);
	return damaged;
}

static bool analyze(const char *const *paths, size_t count)
{
	return analyze_from(paths, count, (struct moment){ MOMENT_NONE, 0 });
}

static sqlite3_stmt *select_rows(const char *sql)
{
	sqlite3_stmt *stmt;

	ck_assert_msg(!sqlite3_prepare_v2(s.db, sql, -1, &stmt, NULL), "%s", sqlite3_errmsg(s.db));
	return stmt;
}

static uint64_t column(sqlite3_stmt *stmt, int index)
{
	return (uint64_t)sqlite3_column_int64(stmt, index);
}

/*
 * Whether all of @span lies in troubled ticks, or with @until_key after one but before a key. A
 * tick's last records are stamped with its end, so losing them takes a nanosecond of the next.
 */
static bool is_near_trouble(struct span span, bool until_key)
{
	bool near = false;

	for (size_t i = 0; i < STORY_TICKS; i++) {
		const struct tick *tick = &story.ticks[i];

		near = tick->troubled || (near && until_key && i % STORY_TICKS_PER_KEY);
		if (!near && span.start_ns < tick->end_ns && span.end_ns > tick->start_ns + 1)
			return false;
	}
	return true;
}

static void check_gaps(void)
{
	sqlite3_stmt *row = select_rows("SELECT start_ns, end_ns, reason FROM gaps");

	for (gap_count = 0; sqlite3_step(row) == SQLITE_ROW; gap_count++) {
		check(gap_count < MAX_GAPS, "too many gaps");
		gaps[gap_count] = (struct span){ column(row, 0), column(row, 1) };
		check(is_near_trouble(gaps[gap_count], false),
		      "the gap (%s) from %s to %s is too wide", sql_text(row, 2), sql_text(row, 0),
		      sql_text(row, 1));
	}
	sqlite3_finalize(row);
}

static bool is_in_gap(const struct sim_wait *wait)
{
	for (size_t i = 0; i < gap_count; i++)
		if (wait->start_ns < gaps[i].end_ns && wait->end_ns >= gaps[i].start_ns)
			return true;
	return false;
}

/* A recording cannot know what it lacks at either end, but must cover all that was untroubled. */
static struct span check_extent(void)
{
	struct span extent = { (uint64_t)script_integer(&s, "SELECT min(start_ns) FROM sources"),
			       (uint64_t)script_integer(&s, "SELECT max(end_ns) FROM sources") };

	check(is_near_trouble((struct span){ 0, extent.start_ns }, false) &&
		      is_near_trouble((struct span){ extent.end_ns, UINT64_MAX }, false),
	      "it covers only %llu to %llu", (unsigned long long)extent.start_ns,
	      (unsigned long long)extent.end_ns);
	return extent;
}

/* Without attach events, a scan that finds a parent's tid used again looks like a move. */
static bool reuse_sows_doubt(void)
{
	return story.has_churn && !story.has_moves;
}

static void check_cgroup(const struct sim_wait *wait, const char *cgroup)
{
	check(strcmp(cgroup, "(unknown)") ?
		      strtoul(cgroup + 1, NULL, 10) == wait->cgroup :
		      reuse_sows_doubt() ||
			      is_near_trouble((struct span){ wait->end_ns, wait->end_ns + 1 },
					      true),
	      "the wait of %u until %llu was in /%u, not %s", wait->tid,
	      (unsigned long long)wait->end_ns, wait->cgroup, cgroup);
}

/* The waits in the database are exactly the true ones that no gap touches. */
static void check_waits(struct span extent)
{
	sqlite3_stmt *row =
		select_rows("SELECT start_ns, start_ns + wait_ns, tid, cgroup FROM waits"
			    " ORDER BY 2");
	bool more = sqlite3_step(row) == SQLITE_ROW;
	uint64_t found = 0, total_ns = 0;

	for (const struct sim_wait *wait = story.waits; wait < story.waits + story.wait_count;
	     wait++) {
		if (more && column(row, 0) == wait->start_ns && column(row, 1) == wait->end_ns &&
		    column(row, 2) == wait->tid) {
			check(!is_in_gap(wait), "the wait until %s crosses a gap",
			      sql_text(row, 1));
			check_cgroup(wait, sql_text(row, 3));
			found++;
			total_ns += wait->end_ns - wait->start_ns;
			more = sqlite3_step(row) == SQLITE_ROW;
			continue;
		}
		check(!more || column(row, 1) > wait->end_ns, "%s did not wait from %s to %s",
		      sql_text(row, 2), sql_text(row, 0), sql_text(row, 1));
		check(is_in_gap(wait) || wait->start_ns < extent.start_ns ||
			      wait->end_ns >= extent.end_ns ||
			      is_near_trouble((struct span){ wait->end_ns, UINT64_MAX }, false),
		      "the wait of %u from %llu to %llu is missing", wait->tid,
		      (unsigned long long)wait->start_ns, (unsigned long long)wait->end_ns);
	}
	check(!more, "a wait until %s was made up", sql_text(row, 1));
	sqlite3_finalize(row);
	check(found > 50, "too few waits are left for a test");
	ck_assert_int_eq(script_integer(&s, "SELECT sum(waits) FROM cgroup_latency"), found);
	ck_assert_int_eq(script_integer(&s, "SELECT sum(wait_ns) FROM blame"), total_ns);
}

static void check_counters(void)
{
	sqlite3_stmt *row = select_rows("SELECT cgroup, start_ns, value FROM counter_samples"
					" WHERE value IS NOT NULL");

	while (sqlite3_step(row) == SQLITE_ROW)
		check(column(row, 2) ==
			      story_count(strtoul(sql_text(row, 0) + 1, NULL, 10), column(row, 1)),
		      "%s did not count %s at %s", sql_text(row, 0), sql_text(row, 2),
		      sql_text(row, 1));
	sqlite3_finalize(row);
}

static void check_truth(void)
{
	check_gaps();
	check_waits(check_extent());
	check_counters();
}

static struct buf load(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct buf bytes = { 0 };
	char block[PAGE_BYTES];
	ssize_t size;

	while ((size = read(fd, block, sizeof(block))) > 0)
		buf_put(&bytes, block, (size_t)size);
	ck_assert(!size && !close(fd));
	return bytes;
}

static void store(const char *path, bool afresh, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (afresh ? O_TRUNC : O_APPEND), 0600);

	ck_assert(write(fd, data, size) == (ssize_t)size && !close(fd));
}

/* The first place at or after @offset where a chunk starts or the file ends. */
static size_t chunk_edge(const struct buf *file, size_t offset)
{
	struct chunk_framing framing;
	struct chunk_header header;
	size_t at = 0;

	while (at < offset &&
	       !chunk_unpack_header(file->data + at, file->size - at, &header, &framing))
		at += framing.header_bytes + header.frame_bytes;
	return at;
}

enum harm {
	FLIP,
	ZERO,
	JUNK,
	EXCISE,
	EXCISE_CHUNKS,
	CUT,
	CUT_CHUNKS,
	HARMS
};

/* Puts @size other bytes in place of those from @start to @end, and marks the ticks there. */
static void replace(size_t file, const struct buf *old, size_t start, size_t end, const void *data,
		    size_t size)
{
	store(story.paths[file], true, old->data, start);
	store(story.paths[file], false, data, size);
	store(story.paths[file], false, old->data + end, old->size - end);
	for (size_t i = 0; i < STORY_TICKS_PER_FILE; i++) {
		struct tick *tick = &story.ticks[file * STORY_TICKS_PER_FILE + i];

		tick->troubled |=
			start < tick->end_offset && max_u64(end, start + 1) > tick->start_offset;
	}
}

static void harm(size_t file, enum harm how)
{
	struct buf old = load(story.paths[file]);
	/* One time in four at the very start, where the formats and the cgroups are. */
	size_t start = roll(how >= CUT || roll(4) ? old.size : 200), size = 1 + roll(PAGE_BYTES);
	size_t end = min_u64(start + size, old.size);
	uint8_t data[PAGE_BYTES] = { old.data[start] ^ 1 << roll(8) };

	if (how == FLIP) {
		replace(file, &old, start, start + 1, data, 1);
	} else if (how == ZERO) {
		start -= start % PAGE_BYTES;
		end = min_u64(start + PAGE_BYTES, old.size);
		replace(file, &old, start, end, memset(data, 0, PAGE_BYTES), end - start);
	} else if (how == JUNK) {
		for (size_t i = 0; i < size; i++)
			data[i] = (uint8_t)roll(256);
		replace(file, &old, start, start, data, size);
	} else if (how == EXCISE || how == CUT) {
		replace(file, &old, start, how == CUT ? old.size : end, data, 0);
	} else {
		replace(file, &old, chunk_edge(&old, how == CUT_CHUNKS ? start : start & ~255UL),
			how == CUT_CHUNKS ? old.size : chunk_edge(&old, end), data, 0);
	}
	buf_done(&old);
}

START_TEST(undamaged_every_wait_is_found)
{
	while (next_seed()) {
		story_write(&story, seed, 0);
		check(!analyze(story.paths, STORY_FILES), "taken for damaged");
		check_truth();
		ck_assert_int_eq(script_integer(&s, "SELECT count(*) FROM waits"),
				 story.wait_count);
		assert_rows(&s, "SELECT avg(cgroup = '(unknown)') < 0.05 FROM waits", "1");
		assert_rows(&s, "SELECT count(*) FROM gaps", "0");
		assert_rows(&s, "SELECT count(value) FROM counter_samples", "60");
	}
}
END_TEST

START_TEST(what_the_recorder_misses_is_a_gap_and_no_damage)
{
	while (next_seed()) {
		story_write(&story, seed, 1 + roll(15));
		check(!analyze(story.paths, STORY_FILES), "taken for damaged");
		assert_rows(&s, "SELECT avg(cgroup = '(unknown)') < 0.05 FROM waits", "1");
		check_truth();
	}
}
END_TEST

START_TEST(damage_costs_only_its_neighborhood)
{
	int noticed = 0;

	while (next_seed()) {
		for (enum harm how = 0; how < HARMS; how++) {
			story_write(&story, seed, roll(2) ? 0 : roll(16));
			harm(roll(STORY_FILES), how);
			noticed += analyze(story.paths, STORY_FILES);
			check_truth();
			story_done(&story);
			script_done(&s);
		}
	}
	ck_assert_int_gt(noticed, 0);
}
END_TEST

START_TEST(a_missing_file_costs_only_itself)
{
	while (next_seed()) {
		size_t missing = roll(STORY_FILES);

		story_write(&story, seed, roll(16));
		for (size_t i = 0; i < STORY_TICKS_PER_FILE; i++)
			story.ticks[missing * STORY_TICKS_PER_FILE + i].troubled = true;
		story.paths[missing] = story.paths[STORY_FILES - 1];
		check(!analyze(story.paths, STORY_FILES - 1), "taken for damaged");
		check_truth();
	}
}
END_TEST

/* The first so many do not depend on where the windows are cut. */
#define WAIT_VIEWS 4

static const char *const views[] = {
	"SELECT start_ns, wait_ns, tid, comm, cgroup, cpu, kind FROM waits ORDER BY 1, 3",
	"SELECT cgroup, waits, total_ns, min_ns, p50_ns, p99_ns, max_ns FROM cgroup_latency ORDER BY 1",
	"SELECT cgroup, unmeasured, censored, max_censored_ns FROM cgroup_latency ORDER BY 1",
	"SELECT cgroup, cause, culprit, wait_ns FROM blame ORDER BY 1, 2, 3",
	"SELECT cgroup, run_ns FROM cgroup_latency ORDER BY 1",
	"SELECT start_ns, duration_ns, cgroup, waits, total_ns FROM window_latency ORDER BY 1, 3",
	"SELECT cgroup, start_ns, duration_ns, value, status FROM counter_samples ORDER BY 1, 2",
	"SELECT start_ns, end_ns, cpu, reason FROM gaps ORDER BY 1, 3",
};

/* Compares the first @count views with those of one replay of the story's files. */
static void check_views(size_t count)
{
	char *rows[ARRAY_SIZE(views)];

	for (size_t i = 0; i < count; i++)
		rows[i] = strdup(script_rows(&s, views[i]));
	script_forget_db(&s);
	analyze(story.paths, STORY_FILES);
	for (size_t i = 0; i < count; i++) {
		const char *expected = script_rows(&s, views[i]);
		size_t same = 0;

		while (expected[same] && expected[same] == rows[i][same])
			same++;
		check(expected[same] == rows[i][same], "%s gives\n%.200s, not\n%.200s", views[i],
		      rows[i] + sub_or_zero(same, 60), expected + sub_or_zero(same, 60));
		free(rows[i]);
	}
}

static void check_as_one_replay(void)
{
	check_views(ARRAY_SIZE(views));
}

START_TEST(files_read_alike_in_any_order_and_joined)
{
	while (next_seed()) {
		const char *paths[STORY_FILES], *joined = test_path("joined");
		size_t first = roll(STORY_FILES), stride = 1 + roll(STORY_FILES - 1);

		story_write(&story, seed, roll(16));
		for (size_t i = 0; i < STORY_FILES; i++) {
			struct buf bytes =
				load(paths[i] = story.paths[(first + i * stride) % STORY_FILES]);

			store(joined, !i, bytes.data, bytes.size);
			buf_done(&bytes);
		}
		check(!(seed % 2 ? analyze(&joined, 1) : analyze(paths, STORY_FILES)),
		      "taken for damaged");
		check_as_one_replay();
	}
}
END_TEST

/* Whether what is held ends between a loss and its scan, which may put a cgroup in doubt. */
static bool ends_before_scan(void)
{
	uint64_t end_ns = (uint64_t)script_integer(&s, "SELECT max(end_ns) FROM sources");

	for (const struct tick *tick = story.ticks; tick < story.ticks + STORY_TICKS; tick++)
		if (tick->lost_events && end_ns > tick->start_ns && end_ns <= tick->end_ns)
			return true;
	return false;
}

START_TEST(appending_a_growing_run_gives_what_one_replay_does)
{
	while (next_seed()) {
		bool scan_may_be_unwritten = false;

		story_write(&story, seed, seed % 2 ? roll(16) : 0);
		for (size_t i = 0; i < STORY_FILES; i++) {
			struct buf bytes = load(story.paths[i]);

			store(story.paths[i], true, bytes.data,
			      chunk_edge(&bytes, 1 + roll(bytes.size)));
			check(!analyze(story.paths, i + 1), "taken for damaged");
			scan_may_be_unwritten |= ends_before_scan();
			store(story.paths[i], true, bytes.data, bytes.size);
			if (i == STORY_FILES - 1 || roll(2))
				analyze(story.paths, i + 1);
			scan_may_be_unwritten |= ends_before_scan();
			buf_done(&bytes);
		}
		check_truth();
		if (!story.has_churn || (!scan_may_be_unwritten && !reuse_sows_doubt()))
			check_as_one_replay();
	}
}
END_TEST

START_TEST(appending_after_from_gives_the_waits_of_one_replay)
{
	while (next_seed()) {
		struct moment from = { MOMENT_OFFSET, (int64_t)(1 + roll(9 * NS_PER_S)) };

		story_write(&story, seed, seed % 2 ? roll(16) : 0);
		analyze_from(story.paths, STORY_FILES, from);
		analyze(story.paths, STORY_FILES);
		check_views(WAIT_VIEWS);
	}
}
END_TEST

START_TEST(appending_completes_a_copy_that_was_cut)
{
	while (next_seed()) {
		size_t cut = roll(STORY_FILES);
		struct buf bytes;

		story_write(&story, seed, 0);
		bytes = load(story.paths[cut]);
		store(story.paths[cut], true, bytes.data, bytes.size / 2 + roll(bytes.size / 2));
		analyze(story.paths, cut + 1);
		store(story.paths[cut], true, bytes.data, bytes.size);
		buf_done(&bytes);
		analyze(story.paths, STORY_FILES);
		check_truth();
		if (!reuse_sows_doubt())
			check_as_one_replay();
	}
}
END_TEST

TEST_MAIN(undamaged_every_wait_is_found, what_the_recorder_misses_is_a_gap_and_no_damage,
	  damage_costs_only_its_neighborhood, a_missing_file_costs_only_itself,
	  files_read_alike_in_any_order_and_joined,
	  appending_a_growing_run_gives_what_one_replay_does,
	  appending_after_from_gives_the_waits_of_one_replay,
	  appending_completes_a_copy_that_was_cut)
