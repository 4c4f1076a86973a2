// SPDX-License-Identifier: Apache-2.0
/* Opening, decoding and sorting: what all foreign inputs go through. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "analyze/input/foreign/sorter.h"
#include "analyze/input/io/infile.h"
#include "format/base/limits.h"
#include "tests/support/imported.h"
#include "tests/support/suite.h"

#define ROWS "3,cycles\n4,instructions\n"
#define SAMPLES "0 open\n/ cycles 3\n/ instructions 4\n0 close\n"

static void append_gzip(const char *path, const char *text)
{
	gzFile file = gzopen(path, "ab");

	ck_assert(file && gzputs(file, text) > 0 && gzclose(file) == Z_OK);
}

static void pipe_to_stdin(const void *data, size_t size)
{
	int ends[2];

	ck_assert(pipe(ends) == 0 && write_all(ends[1], data, size) == 0);
	ck_assert(close(ends[1]) == 0 && dup2(ends[0], STDIN_FILENO) == 0 && close(ends[0]) == 0);
}

START_TEST(the_encoding_and_the_route_change_nothing)
{
	struct imported plain = import_text(ROWS), got;
	char packed[256], wide[2 * sizeof(ROWS)] = "\xff\xfe";
	size_t size = ZSTD_compress(packed, sizeof(packed), ROWS, strlen(ROWS), 1);

	pipe_to_stdin(packed, size);
	got = import_path("-", NULL);
	ck_assert_str_eq(got.events, SAMPLES);
	ck_assert_str_eq(got.uid, plain.uid);
	append_gzip(test_path("two.gz"), "3,cycles\n4,ins");
	append_gzip(test_path("two.gz"), "tructions\n");
	ck_assert_str_eq(import_path(test_path("two.gz"), NULL).events, SAMPLES);
	for (size_t i = 0; i < strlen(ROWS); i++)
		wide[2 + 2 * i] = ROWS[i];
	ck_assert_str_eq(import_bytes(wide, sizeof(wide), NULL).events, SAMPLES);
}
END_TEST

START_TEST(a_cut_archive_is_damage)
{
	struct imported got;
	int fd;

	append_gzip(test_path("cut.gz"), ROWS);
	fd = open(test_path("cut.gz"), O_WRONLY);
	ck_assert(fd >= 0 && ftruncate(fd, lseek(fd, -4, SEEK_END)) == 0 && close(fd) == 0);
	got = import_path(test_path("cut.gz"), NULL);
	ck_assert_str_eq(got.events, SAMPLES);
	ck_assert(got.result.damaged);
	assert_contains(got.messages, "cut short");
}
END_TEST

START_TEST(expansion_is_bounded)
{
	size_t size = 1 << 20, frame_size;
	char *zeros = calloc(1, size), frame[256];
	int fd = open(test_path("bomb"), O_WRONLY | O_CREAT, 0600);
	struct infile *file;
	struct error err;

	frame_size = ZSTD_compress(frame, sizeof(frame), zeros, size, 1);
	for (int i = 0; i < 100; i++)
		ck_assert_int_eq(write_all(fd, frame, frame_size), 0);
	assert_ok(infile_open(test_path("bomb"), &file, &err), err);
	assert_ok(infile_decode(file, &err), err);
	ck_assert_int_eq(infile_seek(file, UINT32_MAX, &err), -EFBIG);
	assert_contains(err.text, "decompress it first");
	infile_free(file);
	free(zeros);
	close(fd);
}
END_TEST

START_TEST(lines_are_bounded)
{
	size_t size = (size_t)3 * LIMIT_LINE_BYTES;
	char *text = malloc(size);

	memset(text, 'x', size);
	memcpy(text, ROWS, sizeof(ROWS) - 1);
	assert_contains(import_bytes(text, size, NULL).err.text, "in:3: the line is longer");
	text[1000] = '\0';
	assert_contains(import_bytes(text, 2000, NULL).err.text, "in:3: the line holds a NUL");
	free(text);
}
END_TEST

START_TEST(a_pipe_can_be_made_seekable)
{
	struct infile *file;
	struct error err;
	char text[4] = "";
	bool is_copy;
	int fd;

	pipe_to_stdin("abcdef", 6);
	assert_ok(infile_open("-", &file, &err), err);
	setenv("TMPDIR", test_path("missing"), 1);
	ck_assert_int_eq(infile_make_seekable(file, &err), -ENOENT);
	assert_contains(err.text, "TMPDIR");
	setenv("TMPDIR", test_dir(), 1);
	assert_ok(infile_take_fd(file, &fd, &is_copy, &err), err);
	ck_assert(is_copy && pread(fd, text, 3, 2) == 3);
	ck_assert_str_eq(text, "cde");
	infile_free(file);
	close(fd);
}
END_TEST

START_TEST(a_folder_is_read_to_any_depth_and_copies_once)
{
	struct imported got;

	test_write(test_path("d/notes"), "hello\n");
	assert_contains(import_path(test_path("d"), NULL).err.text, "holds no recording");
	test_write(test_path("d/x/y/stat"), ROWS);
	append_gzip(test_path("d/x/y/stat.gz"), ROWS);
	ck_assert(symlink("..", test_path("d/x/loop")) == 0 &&
		  symlink("no", test_path("d/z")) == 0);
	got = import_path(test_path("d"), NULL);
	ck_assert_str_eq(got.events, SAMPLES);
	assert_contains(got.messages, "notes is not a recording");
	assert_contains(got.messages, "stat.gz is a copy of");
	assert_contains(got.messages, "z is not a regular file");
}
END_TEST

START_TEST(a_table_that_no_input_needs_gets_a_notice)
{
	struct input_options options = { .tasks_path = test_path("tasks") };

	test_write(options.tasks_path, "tid,cgroup\n");
	assert_contains(import_bytes(ROWS, strlen(ROWS), &options).messages, "--tasks is not used");
}
END_TEST

START_TEST(other_files_are_named_for_what_they_are)
{
	assert_contains(import_text("").err.text, "in is empty");
	assert_contains(import_text("\x17\x08\x44tracing6").err.text, "trace-cmd report -t -i /");
	assert_contains(import_text("SQLite format 3").err.text, "perfreel report /");
	assert_contains(import_text("\x1f\x8b\x08junk junk junk").err.text, "cannot be read");
	assert_contains(import_path(test_path("no"), NULL).err.text, "cannot open");
}
END_TEST

START_TEST(the_sort_is_stable_across_runs)
{
	const uint32_t count = 3 * SORTER_RUN_ITEMS + 5;
	struct sched_item item = { 0 }, last = { 0 };
	uint32_t taken = 0;
	uint64_t seed = 1;
	struct error err;
	struct sorter *sorter = sorter_new(&err);
	int ret = 0;

	for (item.event.tid = 1; ret == 0 && item.event.tid <= count; item.event.tid++) {
		item.event.time_ns = test_random(&seed) % 1000;
		ret = sorter_add(sorter, &item);
	}
	assert_ok(ret, err);
	assert_ok(sorter_rewind(sorter), err);
	for (; sorter_next(sorter, &item) > 0; last = item)
		taken += item.event.time_ns > last.event.time_ns ||
			 (item.event.time_ns == last.event.time_ns &&
			  item.event.tid > last.event.tid);
	ck_assert_uint_eq(taken, count);
	sorter_free(sorter);
}
END_TEST

TEST_MAIN(the_encoding_and_the_route_change_nothing, a_cut_archive_is_damage, expansion_is_bounded,
	  lines_are_bounded, a_pipe_can_be_made_seekable,
	  a_folder_is_read_to_any_depth_and_copies_once, a_table_that_no_input_needs_gets_a_notice,
	  other_files_are_named_for_what_they_are, the_sort_is_stable_across_runs)
