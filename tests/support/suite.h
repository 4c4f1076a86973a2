/* SPDX-License-Identifier: Apache-2.0 */
/* What every Check program shares. Tests run from the top of the source tree. */
#ifndef PERFREEL_TESTS_SUPPORT_SUITE_H
#define PERFREEL_TESTS_SUPPORT_SUITE_H

#include <check.h>

#include "format/base/error.h"

/* Defines main(), to run the tests listed. Each gets a process and an empty test_dir(). */
#define TEST_MAIN(...)                                                \
	int main(void)                                                \
	{                                                             \
		const TTest *tests[] = { __VA_ARGS__ };               \
		return suite_run(__FILE__, tests, ARRAY_SIZE(tests)); \
	}

int suite_run(const char *name, const TTest *const *tests, size_t count);

/* Fails the test, with the text of the struct error @err, unless @call gives 0 or more. */
#define assert_ok(call, err) ck_assert_msg((call) >= 0, "%s: %s", #call, (err).text)

#define assert_contains(text, part) \
	ck_assert_msg(strstr(text, part) != NULL, "\"%s\" lacks \"%s\"", text, part)

/* A folder that is removed after the test. */
const char *test_dir(void);

/* A path in test_dir(). Valid until the test ends. */
const char *test_path(const char *fmt, ...) printf_like(1, 2);

/* Writes a file, making the folders above it. */
void test_write(const char *path, const char *text);

/* The next number of a seeded sequence, the same on every machine. */
uint64_t test_random(uint64_t *state);

#endif
