// SPDX-License-Identifier: Apache-2.0
/* The recorder's helpers for files and CPU lists, on the real system calls. */
#include <dirent.h>
#include <stdlib.h>

#include "record/sys/cpus.h"
#include "tests/support/suite.h"

static struct kernel rooted_kernel(void)
{
	struct kernel kernel;

	kernel_init(&kernel);
	kernel.root = test_dir();
	return kernel;
}

START_TEST(files_are_read_whole)
{
	struct kernel kernel = rooted_kernel();
	static char large[20000];
	struct buf text = { 0 };
	long long number;

	memset(large, 'x', sizeof(large) - 1);
	test_write(test_path("a/7"), large);
	ck_assert_int_eq(kernel_read_file(&kernel, &text, "/a/%d", 7), 0);
	ck_assert_uint_eq(text.size, strlen(large));
	ck_assert(!strcmp((char *)text.data, large));
	ck_assert_int_eq(kernel_read_number(&kernel, &number, "/a/7"), -EINVAL);
	ck_assert_int_eq(kernel_write_file(&kernel, "-1\n", "/a/7"), 0);
	ck_assert_int_eq(kernel_read_number(&kernel, &number, "/a/7"), 0);
	ck_assert_int_eq(number, -1);
	ck_assert_int_eq(kernel_read_file(&kernel, &text, "/a/8"), -ENOENT);
	ck_assert_int_eq(kernel_read_file(&kernel, &text, "/a"), -EISDIR);
	ck_assert_int_eq(kernel_read_file(&kernel, &text, "/%9999d", 1), -ENAMETOOLONG);
	buf_done(&text);
}
END_TEST

static int add_up(void *sum, const struct dirent *entry)
{
	*(long *)sum += strtol(entry->d_name, NULL, 10) ?: -1000000;
	return 0;
}

static int refuse(void *count, const struct dirent *entry)
{
	(void)entry;
	return ++*(long *)count + 40;
}

START_TEST(folders_are_listed_whole)
{
	struct kernel kernel = rooted_kernel();
	long sum = 0, count = 0;

	for (int i = 1; i <= 400; i++)
		test_write(test_path("d/%d", i), "");
	ck_assert_int_eq(kernel_list_dir(&kernel, "/d", add_up, &sum), 0);
	ck_assert_int_eq(sum, 400 * 401 / 2);
	ck_assert_int_eq(kernel_list_dir(&kernel, "/d", refuse, &count), 41);
	ck_assert_int_eq(kernel_list_dir(&kernel, "/d/1", refuse, &count), -ENOTDIR);
}
END_TEST

START_TEST(cpu_lists)
{
	static const char *const bad[] = { "x", "1-", "3-1", "1,", "1 2", "8192", "0-99999999999" };
	struct cpus cpus, other;

	ck_assert_int_eq(cpus_parse(&cpus, "0-3,63-64,8191\n"), 0);
	ck_assert_uint_eq(cpus_count(&cpus), 7);
	ck_assert(cpus_has(&cpus, 64) && !cpus_has(&cpus, 4));
	other = cpus;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_int_eq(cpus_parse(&other, bad[i]), -EINVAL);
	ck_assert(cpus_equal(&cpus, &other));
	ck_assert_int_eq(cpus_parse(&other, "\n"), 0);
	ck_assert(!cpus_equal(&cpus, &other) && !other.end);
}
END_TEST

TEST_MAIN(files_are_read_whole, folders_are_listed_whole, cpu_lists)
