// SPDX-License-Identifier: Apache-2.0
#include "record/output/output.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "format/lane.h"
#include "format/reader.h"
#include "tests/support/suite.h"

#define MAX_CHUNKS 256
#define OLD_NAME "d/web-00000007-20200101T000000Z.reel"

/* For what the disk thread does in its own time. The suite's timeout ends a wait in vain. */
#define await(condition)     \
	while (!(condition)) \
	usleep(1000)

static struct error err;
static struct output *output;
static struct lane *lanes[CHUNK_TRACE + 1];
static uint64_t now_ns = NS_PER_S;
static glob_t files;
static struct chunk_header headers[MAX_CHUNKS];

static int try_open(struct output_config config)
{
	int ret;

	if (!config.host)
		config.host = "web";
	ck_assert_int_eq(chdir(test_dir()), 0);
	ret = output_new(&config, &output, &err);
	for (int kind = CHUNK_STATE; ret == 0 && kind <= CHUNK_TRACE; kind++) {
		ck_assert_int_eq(lane_new(kind, output_sink(output), &lanes[kind]), 0);
		lane_resume(lanes[kind], now_ns);
	}
	return ret;
}

#define must_open(...) assert_ok(try_open((struct output_config){ __VA_ARGS__ }), err)
#define assert_refused(why, ...)                                                      \
	do {                                                                          \
		ck_assert_int_lt(try_open((struct output_config){ __VA_ARGS__ }), 0); \
		assert_contains(err.text, why);                                       \
	} while (0)

static void discard(void)
{
	for (int kind = CHUNK_STATE; kind <= CHUNK_TRACE; kind++)
		lane_free(lanes[kind]);
	output_free(output);
}

static int finish(void)
{
	int ret = output_finish(output, &err);

	discard();
	return ret;
}

/* A tenth of a second's worth, which does not compress. */
static int put_span(enum chunk_kind kind, size_t size, uint8_t flags, bool vouches)
{
	static uint64_t payload[1 << 14];
	uint64_t seed = now_ns += 100 * NS_PER_MS;

	for (size_t i = 0; i <= size / sizeof(*payload); i++)
		payload[i] = test_random(&seed);
	return lane_put(lanes[kind],
			&(struct lane_batch){ payload, size, NULL, 0, 1, flags, now_ns - 1,
					      now_ns - 1, vouches ? now_ns : 0, 0 });
}

static int put(enum chunk_kind kind, size_t size, uint8_t flags)
{
	return put_span(kind, size, flags, true);
}

/* Does as the recorder's main loop does. */
static void record(int chunks, size_t size)
{
	put(CHUNK_STATE, 10, CHUNK_KEYFRAME);
	while (chunks--) {
		if (output_wants_rotation(output, now_ns)) {
			output_rotate(output, now_ns);
			ck_assert(!output_wants_rotation(output, now_ns));
			put(CHUNK_STATE, 10, CHUNK_KEYFRAME);
		}
		ck_assert_int_eq(put(CHUNK_TRACE, size, 0), 0);
	}
}

/* Fills headers[] from a file that must be sound. Returns how many chunks it has. */
static size_t read_file(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct buf payload = { 0 };
	struct reader_item item;
	struct reader *reader;
	size_t count = 0;

	ck_assert_int_eq(reader_new(fd, &reader), 0);
	while (reader_next(reader, &item, &err) > 0) {
		ck_assert(item.type == READER_CHUNK && count < MAX_CHUNKS);
		assert_ok(reader_load(reader, &item, &payload, &err), err);
		headers[count++] = item.header;
	}
	reader_free(reader);
	buf_done(&payload);
	close(fd);
	return count;
}

static size_t list_files(const char *pattern)
{
	globfree(&files);
	return glob(pattern, 0, NULL, &files) == 0 ? files.gl_pathc : 0;
}

static struct stat stat_of(const char *path)
{
	struct stat st;

	ck_assert_msg(lstat(path, &st) == 0, "%s is missing", path);
	return st;
}

static rlim_t set_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	setrlimit(resource, &(struct rlimit){ value, limit.rlim_max });
	return limit.rlim_cur;
}

START_TEST(a_file_is_private_and_never_rotates)
{
	umask(0);
	must_open(.target = "a.reel", .rotate.bytes = 1);
	record(3, 1000);
	output_rotate(output, now_ns);
	put(CHUNK_STATE, 10, CHUNK_KEYFRAME);
	assert_ok(output_finish(output, &err), err);
	ck_assert_uint_eq(output_written_bytes(output), stat_of("a.reel").st_size);
	discard();
	ck_assert_uint_eq(stat_of("a.reel").st_mode & 0777, 0600);
	ck_assert_uint_eq(read_file("a.reel"), 6);
	ck_assert_int_eq(headers[5].kind, CHUNK_INDEX);
}
END_TEST

START_TEST(an_old_file_needs_force_and_outlives_a_failed_start)
{
	test_write(test_path("a.reel"), "old");
	assert_refused("use -f", .target = "a.reel");
	must_open(.target = "a.reel", .force = true);
	discard();
	ck_assert_int_eq(stat_of("a.reel").st_size, 3);
	ck_assert_uint_eq(list_files(".perfreel*"), 0);

	ck_assert_int_eq(link("a.reel", "hard"), 0);
	must_open(.target = "a.reel", .force = true);
	record(1, 10);
	await(output_written_bytes(output));
	assert_refused("another recorder", .target = "a.reel", .force = true);
	assert_ok(finish(), err);
	ck_assert_uint_eq(read_file("a.reel"), 3);
	ck_assert_int_eq(stat_of("hard").st_size, 3);
}
END_TEST

START_TEST(nothing_recorded_leaves_no_file)
{
	must_open(.target = "a.reel");
	discard();
	must_open(.target = "x/y/");
	discard();
	ck_assert_uint_eq(stat_of("x/y").st_mode & 0777, 0700);
	ck_assert_uint_eq(list_files("*.reel") + list_files("x/y/*"), 0);
}
END_TEST

START_TEST(only_a_folder_of_mode_2750_shares_its_files)
{
	static const mode_t cases[][2] = {
		{ 02750, 0640 },
		{ 0750, 0600 },
		{ 02770, 0600 },
		{ 02755, 0600 },
	};

	ck_assert_int_eq(mkdir(test_path("d"), 0700), 0);
	umask(077);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_int_eq(chmod(test_path("d"), cases[i][0]), 0);
		must_open(.target = "d/");
		ck_assert_uint_eq(list_files("d/*"), 1);
		ck_assert_uint_eq(stat_of(files.gl_pathv[0]).st_mode & 0777, cases[i][1]);
		discard();
	}
}
END_TEST

START_TEST(bad_targets_are_refused_with_the_cause)
{
	int terminal = posix_openpt(O_RDWR | O_NOCTTY);

	test_write(test_path("real/victim"), "precious");
	ck_assert_int_eq(symlink("real/victim", test_path("link")), 0);
	ck_assert_int_eq(symlink("real/new", test_path("dangling")), 0);
	ck_assert_int_eq(symlink("real", test_path("dir")), 0);
	assert_refused("symbolic link", .target = "link", .force = true);
	assert_refused("symbolic link", .target = "dangling");
	assert_refused("No such file", .target = "dangling/");
	assert_refused("-o real/", .target = "real");
	assert_refused("No such file", .target = "none/a.reel");
	assert_refused("Not a directory", .target = "real/victim/");
	assert_refused("Bad file descriptor", .target = "/dev/fd/999");
	if (terminal >= 0) {
		dup2(terminal, STDOUT_FILENO);
		assert_refused("terminal", .target = "-");
	}
	ck_assert_uint_eq(list_files("real/*"), 1);
	ck_assert_int_eq(stat_of("real/victim").st_size, 8);

	/* To a folder, a link of our own is followed and another user's is not. */
	must_open(.target = "dir/a.reel");
	discard();
	must_open(.target = "dir/");
	ck_assert_uint_eq(list_files("real/web-*.reel"), 1);
	discard();
	if (geteuid() == 0 && lchown("dir", 65534, 65534) == 0) {
		assert_refused("another user's symbolic link", .target = "dir/a.reel");
		assert_refused("another user's symbolic link", .target = "dir/");
	}
	must_open(.target = "/dev/null");
	record(1, 10);
	assert_ok(finish(), err);
}
END_TEST

static void expect_rotated(size_t count, size_t chunks_in_each)
{
	ck_assert_uint_eq(list_files("d/web-*.reel"), count);
	for (size_t i = 0; i < count; i++) {
		ck_assert_uint_eq(read_file(files.gl_pathv[i]), 1 + chunks_in_each + 1);
		ck_assert(headers[0].flags == CHUNK_KEYFRAME && headers[0].file_seq == i);
		ck_assert_uint_eq(headers[1].seq, i * chunks_in_each);
		ck_assert_int_eq(headers[1 + chunks_in_each].kind, CHUNK_INDEX);
	}
}

START_TEST(files_rotate_by_size)
{
	must_open(.target = "d/", .rotate.bytes = 4000);
	record(12, 1000);
	assert_ok(finish(), err);
	expect_rotated(3, 4);
}
END_TEST

START_TEST(files_rotate_by_age)
{
	must_open(.target = "d/", .rotate.ns = 60 * NS_PER_S);
	record(9, 10);
	ck_assert(!output_wants_rotation(output, 60 * NS_PER_S));
	/* The file began at 1 s, a little after the tick at which it was asked for. */
	ck_assert(output_wants_rotation(output, 61 * NS_PER_S - NS_PER_MS));
	assert_ok(finish(), err);
	expect_rotated(1, 9);
}
END_TEST

START_TEST(a_restart_continues_and_a_rival_is_refused)
{
	test_write(test_path(OLD_NAME), "x");
	must_open(.target = "d/");
	assert_refused("another recorder", .target = "d/", .host = "other");
	record(1, 10);
	assert_ok(finish(), err);
	ck_assert_uint_eq(list_files("d/web-00000008-*.reel"), 1);
	must_open(.target = "d/", .host = "../a b");
	ck_assert_uint_eq(list_files("d/_._a_b-00000001-*.reel"), 1);
	discard();
}
END_TEST

START_TEST(keep_bounds_the_size_and_deletes_only_its_own_oldest)
{
	static const char *const others[] = { "d/notes.reel",
					      "d/web-1-00000001-20200101T000000Z.reel",
					      "d/db-00000001-20200101T000000Z.reel",
					      OLD_NAME ".saved" };
	off_t total = 0;

	test_write(test_path(OLD_NAME), "x");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		test_write(test_path("%s", others[i]), "x");
	ck_assert_int_eq(symlink("notes.reel", test_path("d/web-00000001-20200101T000000Z.reel")),
			 0);
	must_open(.target = "d/", .rotate.ns = 1000 * NS_PER_S, .keep.bytes = 20000);
	record(100, 1000);
	assert_ok(finish(), err);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		stat_of(others[i]);
	ck_assert_int_eq(unlink("d/web-00000001-20200101T000000Z.reel"), 0);
	ck_assert_int_lt(access(OLD_NAME, F_OK), 0);
	for (size_t i = list_files("d/web-0*.reel"); i--;)
		total += stat_of(files.gl_pathv[i]).st_size;
	ck_assert(total > 10000 && total <= 20000);
	ck_assert_uint_eq(headers[read_file(files.gl_pathv[files.gl_pathc - 1]) - 2].seq, 99);
}
END_TEST

START_TEST(keep_bounds_the_age)
{
	const struct timespec old[2] = { { time(NULL) - 7200, 0 }, { time(NULL) - 7200, 0 } };

	test_write(test_path(OLD_NAME), "x");
	test_write(test_path("d/web-00000008-20200101T000000Z.reel"), "x");
	ck_assert_int_eq(utimensat(AT_FDCWD, test_path(OLD_NAME), old, 0), 0);
	must_open(.target = "d/", .keep.ns = 3600 * NS_PER_S);
	record(1, 10);
	assert_ok(finish(), err);
	ck_assert_uint_eq(list_files("d/*"), 2);
	assert_contains(files.gl_pathv[0], "00000008");
}
END_TEST

START_TEST(a_file_on_a_full_disk_stays_readable)
{
	rlim_t old;

	must_open(.target = "a.reel");
	old = set_limit(RLIMIT_FSIZE, 50000);
	record(2, 20000);
	put(CHUNK_TRACE, 20000, 0);
	await(output_is_dead(output));
	set_limit(RLIMIT_FSIZE, old);
	ck_assert_int_lt(put(CHUNK_STATE, 10, CHUNK_KEYFRAME), 0);
	ck_assert_int_eq(finish(), -EFBIG);
	assert_contains(err.text, "a.reel");
	ck_assert_uint_eq(read_file("a.reel"), 3);
}
END_TEST

START_TEST(a_folder_resumes_with_a_key_and_owns_up_to_the_loss)
{
	const char *operation;
	uint64_t lost_until_ns;

	must_open(.target = "d/");
	set_limit(RLIMIT_FSIZE, 50000);
	record(3, 20000);
	await(output_wants_rotation(output, now_ns));
	ck_assert_int_eq(output_take_failure(output, &operation), EFBIG);
	ck_assert_int_eq(output_take_failure(output, &operation), 0);
	ck_assert(!output_is_dead(output));
	put(CHUNK_STATE, 10, 0);
	put_span(CHUNK_TRACE, 10, 0, false);
	lost_until_ns = now_ns;
	output_rotate(output, now_ns);
	put(CHUNK_STATE, 10, CHUNK_KEYFRAME);
	put_span(CHUNK_TRACE, 10, 0, false);
	put(CHUNK_TRACE, 10, 0);
	assert_ok(output_finish(output, &err), err);
	ck_assert_int_eq(output_take_failure(output, &operation), EFBIG);
	discard();

	ck_assert_uint_eq(list_files("d/*"), 2);
	ck_assert_uint_eq(read_file(files.gl_pathv[0]), 3);
	ck_assert_uint_eq(read_file(files.gl_pathv[1]), 4);
	ck_assert(headers[0].flags == (CHUNK_KEYFRAME | CHUNK_AFTER_DROP) && headers[0].seq == 1);
	ck_assert(headers[1].flags == CHUNK_AFTER_DROP && headers[1].seq == 2);
	ck_assert(headers[2].flags == 0 && headers[2].seq == 3 && headers[2].file_seq == 1);
	ck_assert_uint_eq(headers[2].from_ns, lost_until_ns);
}
END_TEST

START_TEST(without_a_next_file_the_current_one_goes_on)
{
	const char *operation;
	rlim_t old;
	int errnum;

	must_open(.target = "d/");
	record(1, 10);
	old = set_limit(RLIMIT_NOFILE, 3);
	output_rotate(output, now_ns);
	put(CHUNK_STATE, 10, CHUNK_KEYFRAME);
	await(output_wants_rotation(output, now_ns + NS_PER_S));
	set_limit(RLIMIT_NOFILE, old);
	errnum = output_take_failure(output, &operation);
	ck_assert_int_eq(errnum, EMFILE);
	ck_assert(!output_wants_rotation(output, now_ns));
	assert_ok(finish(), err);
	ck_assert_uint_eq(list_files("d/*"), 1);
	ck_assert_uint_eq(read_file(files.gl_pathv[0]), 4);
}
END_TEST

static void *drain(void *pipe_fd)
{
	int fd = open("piped.reel", O_WRONLY | O_CREAT, 0600);
	char block[4096];

	for (ssize_t got; (got = read(*(int *)pipe_fd, block, sizeof(block))) > 0;)
		write_all(fd, block, (size_t)got);
	close(fd);
	return NULL;
}

/* Non-blocking, as ssh may leave it. */
static int open_pipe(void)
{
	char target[32];
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	snprintf(target, sizeof(target), "/dev/fd/%d", ends[1]);
	must_open(.target = target);
	close(ends[1]);
	return ends[0];
}

START_TEST(a_stalled_pipe_drops_chunks_and_blocks_nobody)
{
	int fd = open_pipe();
	const char *operation;
	size_t accepted = 0;
	pthread_t thread;

	while (put(CHUNK_TRACE, 100000, 0) == 0)
		ck_assert_uint_lt(++accepted, 100);
	ck_assert_int_eq(output_take_failure(output, &operation), ENOBUFS);
	ck_assert_int_eq(put(CHUNK_STATE, 100000, 0), 0);
	ck_assert_int_eq(put(CHUNK_TRACE, 100000, CHUNK_LAST), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, drain, &fd), 0);
	assert_ok(finish(), err);
	pthread_join(thread, NULL);
	ck_assert_uint_eq(read_file("piped.reel"), accepted + 3);
	ck_assert_uint_eq(headers[accepted + 1].seq, accepted);
	ck_assert_uint_eq(headers[accepted + 1].flags, CHUNK_LAST | CHUNK_AFTER_DROP);
	ck_assert_uint_gt(headers[accepted + 1].from_ns, headers[accepted - 1].until_ns);
}
END_TEST

START_TEST(a_closed_pipe_ends_the_output_without_a_signal)
{
	close(open_pipe());
	put(CHUNK_STATE, 10, CHUNK_KEYFRAME);
	await(output_is_dead(output));
	ck_assert_int_eq(finish(), -EPIPE);
}
END_TEST

TEST_MAIN(a_file_is_private_and_never_rotates, an_old_file_needs_force_and_outlives_a_failed_start,
	  nothing_recorded_leaves_no_file, only_a_folder_of_mode_2750_shares_its_files,
	  bad_targets_are_refused_with_the_cause, files_rotate_by_size, files_rotate_by_age,
	  a_restart_continues_and_a_rival_is_refused,
	  keep_bounds_the_size_and_deletes_only_its_own_oldest, keep_bounds_the_age,
	  a_file_on_a_full_disk_stays_readable, a_folder_resumes_with_a_key_and_owns_up_to_the_loss,
	  without_a_next_file_the_current_one_goes_on,
	  a_stalled_pipe_drops_chunks_and_blocks_nobody,
	  a_closed_pipe_ends_the_output_without_a_signal)
