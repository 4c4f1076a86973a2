// SPDX-License-Identifier: Apache-2.0
#include <inttypes.h>
#include <stdio.h>

#include "analyze/store/pair_text.h"
#include "tests/support/suite.h"

static void check_as_printf(struct buf *json, uint64_t key, uint64_t value)
{
	char expected[64];
	const char *text;

	snprintf(expected, sizeof(expected), "{\"%" PRIu64 "\":%" PRIu64 "}", key, value);
	pair_text_put(json, key, value);
	text = pair_text_end(json);
	if (strcmp(text, expected) != 0)
		ck_abort_msg("%s is not %s", text, expected);
}

START_TEST(numbers_are_spelt_as_printf_does)
{
	struct buf json = { 0 };
	uint64_t seed = 1, power = 1;

	/* Every group of four digits, in both halves of a word. */
	for (uint64_t group = 0; group < 10000; group++)
		check_as_printf(&json, group, group * 10000 + 9999 - group);
	for (int digits = 0; digits < 20; digits++, power *= 10)
		check_as_printf(&json, power, power - 1);
	for (int i = 0; i < 10000; i++)
		check_as_printf(&json, UINT64_MAX >> i % 64, test_random(&seed) >> i % 64);
	buf_done(&json);
}
END_TEST

START_TEST(pairs_are_read_back)
{
	struct buf json = { 0 };
	uint64_t key, value;
	const char *text;

	ck_assert_str_eq(pair_text_end(&json), "{}");
	pair_text_put(&json, 7, 0);
	pair_text_put(&json, 0, INT64_MAX);
	text = pair_text_end(&json);
	ck_assert_int_eq(pair_text_next(&text, &key, &value), 1);
	ck_assert(key == 7 && value == 0);
	ck_assert_int_eq(pair_text_next(&text, &key, &value), 1);
	ck_assert(key == 0 && value == INT64_MAX);
	ck_assert_int_eq(pair_text_next(&text, &key, &value), 0);
	buf_done(&json);
}
END_TEST

START_TEST(other_text_is_refused)
{
	static const char *const texts[] = {
		"",	      "{",	  "{1:2}",	"{\"1\":}",
		"{\"1\":-2}", "{\"1\":2", "{\"1\":2}x", "{\"1\":99999999999999999999}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = texts[i];
		uint64_t key, value;
		int ret;

		do
			ret = pair_text_next(&text, &key, &value);
		while (ret > 0);
		ck_assert_msg(ret == -EBADMSG, "%s was taken", texts[i]);
	}
}
END_TEST

TEST_MAIN(numbers_are_spelt_as_printf_does, pairs_are_read_back, other_text_is_refused)
