// SPDX-License-Identifier: Apache-2.0
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/store/packed.h"
#include "tests/support/suite.h"

static void check_as_printf(struct buf *list, uint64_t key, uint64_t value)
{
	char expected[64], text[64] = "";
	uint64_t key_read, value_read;
	const uint8_t *blob;
	size_t size, at = 0;
	int length = value == 1 ? sprintf(expected, "%" PRIu64 "C", key) :
				  sprintf(expected, "%" PRIu64 "B%" PRIu64 "A", key, value);

	sprintf(expected + length, "%s", length % 2 ? "F" : "");
	packed_put(list, key, value);
	blob = packed_end(list, &size);
	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02X", blob[i]);
	if (strcmp(text, expected) != 0)
		ck_abort_msg("%s is not %s", text, expected);
	if (packed_next(blob, size, &at, &key_read, &value_read) != 1 || key_read != key ||
	    value_read != value || packed_next(blob, size, &at, &key_read, &value_read))
		ck_abort_msg("%s is not read back", text);
}

START_TEST(numbers_are_spelt_as_printf_does_and_read_back)
{
	struct buf list = { 0 };
	uint64_t seed = 1, power = 1;

	/* Every group of four digits, in both halves of a word. */
	for (uint64_t group = 0; group < 10000; group++)
		check_as_printf(&list, group, group * 10000 + 9999 - group);
	for (int digits = 0; digits < 19; digits++, power *= 10)
		check_as_printf(&list, power - 1, power);
	for (int i = 0; i < 10000; i++)
		check_as_printf(&list, INT64_MAX >> i % 64, test_random(&seed) >> (1 + i % 63) | 1);
	buf_done(&list);
}
END_TEST

START_TEST(pairs_follow_each_other_and_zeros_are_left_out)
{
	struct buf list = { 0 };
	const void *blob;
	size_t size;

	ck_assert(packed_end(&list, &size) && !size);
	packed_put(&list, 12, 34);
	packed_put(&list, 7, 0);
	packed_put(&list, 5, 1);
	blob = packed_end(&list, &size);
	ck_assert_uint_eq(size, 4);
	ck_assert_mem_eq(blob, "\x12\xb3\x4a\x5c", 4);
	buf_done(&list);
}
END_TEST

START_TEST(other_blobs_are_refused)
{
	static const char *const blobs[] = {
		"\x12",	    "\xcf",	"\x1b\xaf",
		"\x1b\x2f", "\x1c\xff", "\x1c\x12",
		"\x1b\x2c", "\x1d\x2a", "\x1b\x99\x99\x99\x99\x99\x99\x99\x99\x99\x9a",
	};

	for (size_t i = 0; i < ARRAY_SIZE(blobs); i++) {
		uint64_t key, value;
		size_t at = 0;
		int ret;

		do
			ret = packed_next((const uint8_t *)blobs[i], strlen(blobs[i]), &at, &key,
					  &value);
		while (ret > 0);
		ck_assert_msg(ret == -EBADMSG, "blob %zu was taken", i);
	}
}
END_TEST

TEST_MAIN(numbers_are_spelt_as_printf_does_and_read_back,
	  pairs_follow_each_other_and_zeros_are_left_out, other_blobs_are_refused)
