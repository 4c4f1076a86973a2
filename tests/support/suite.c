// SPDX-License-Identifier: Apache-2.0
#include "tests/support/suite.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Only a test that hangs should get this far, even under emulation on a busy machine. */
#define TIMEOUT_S 600

static char suite_dir[PATH_MAX / 2];
static char directory[PATH_MAX];
static char **paths;
static size_t path_count, path_capacity;

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	return remove(path);
}

static void set_up(void)
{
	snprintf(directory, sizeof(directory), "%s/XXXXXX", suite_dir);
	ck_assert_ptr_nonnull(mkdtemp(directory));
}

static void tear_down(void)
{
	while (path_count)
		free(paths[--path_count]);
}

int suite_run(const char *name, const TTest *const *tests, size_t count)
{
	const char *tmp = getenv("TMPDIR");
	Suite *suite = suite_create(name);
	TCase *tcase = tcase_create("all");
	SRunner *runner;
	int failed;

	snprintf(suite_dir, sizeof(suite_dir), "%s/perfreel-test-XXXXXX", tmp ? tmp : "/tmp");
	if (!mkdtemp(suite_dir)) {
		perror(suite_dir);
		return EXIT_FAILURE;
	}
	tcase_set_timeout(tcase, TIMEOUT_S);
	tcase_add_checked_fixture(tcase, set_up, tear_down);
	for (size_t i = 0; i < count; i++)
		tcase_add_test(tcase, tests[i]);
	suite_add_tcase(suite, tcase);
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	nftw(suite_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const char *test_dir(void)
{
	return directory;
}

const char *test_path(const char *fmt, ...)
{
	char name[PATH_MAX];
	va_list args;

	va_start(args, fmt);
	vsnprintf(name, sizeof(name), fmt, args);
	va_end(args);
	ck_assert_int_eq(array_reserve(&paths, &path_capacity, path_count + 1), 0);
	ck_assert_int_gt(asprintf(&paths[path_count], "%s/%s", directory, name), 0);
	return paths[path_count++];
}

void test_write(const char *path, const char *text)
{
	char parent[PATH_MAX];
	FILE *file;

	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		snprintf(parent, sizeof(parent), "%.*s", (int)(slash - path), path);
		mkdir(parent, 0755);
	}
	file = fopen(path, "w");
	ck_assert_msg(file != NULL, "cannot write %s", path);
	fputs(text, file);
	ck_assert_int_eq(fclose(file), 0);
}

uint64_t test_random(uint64_t *state)
{
	/* A 64-bit linear congruence, with its weak low bits mixed with the high ones. */
	uint64_t value = *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;

	value = (value ^ value >> 33) * 0xff51afd7ed558ccdULL;
	return value ^ value >> 33;
}
