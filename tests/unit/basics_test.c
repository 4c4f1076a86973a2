// SPDX-License-Identifier: Apache-2.0
#include <stdlib.h>

#include "analyze/model/event.h"
#include "analyze/model/names.h"
#include "format/base/buf.h"
#include "format/base/hash.h"
#include "format/base/intmap.h"
#include "format/base/pattern.h"
#include "format/base/text.h"
#include "format/base/units.h"
#include "tests/support/suite.h"

START_TEST(durations_parse_exactly)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} good[] = {
		{ "0", 0 },
		{ "0.1s", 100000000 },
		{ "10secs", 10000000000 },
		{ "1mins", 60000000000 },
		{ ".5ms", 500000 },
		{ "1.5hrs", 5400000000000 },
		{ "2weeks", 1209600000000000 },
		{ "1.000000001s", 1000000001 },
	};
	static const char *const bad[] = { "",	   "10",    "s",  "-1s",   "1e3s",
					   "10 s", "1m30s", ".s", "1s ms", "99999999999weeks" };
	struct error err;
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_ok(units_parse_duration(good[i].text, &ns, &err), err);
		ck_assert_uint_eq(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		ck_assert_int_lt(units_parse_duration(bad[i], &ns, &err), 0);
		assert_contains(err.text, bad[i]);
	}
}
END_TEST

START_TEST(sizes_parse_and_are_never_durations)
{
	struct error err;
	uint64_t bytes;

	assert_ok(units_parse_size("4096", &bytes, &err), err);
	ck_assert_uint_eq(bytes, 4096);
	assert_ok(units_parse_size("1.5MiB", &bytes, &err), err);
	ck_assert_uint_eq(bytes, 1572864);
	ck_assert_int_eq(units_parse_size("5m", &bytes, &err), -EINVAL);
	ck_assert_int_eq(units_parse_duration("5M", &bytes, &err), -EINVAL);
	ck_assert_int_eq(units_parse_size("99999999999T", &bytes, &err), -ERANGE);
}
END_TEST

#define assert_shown(call, expected)                \
	do {                                        \
		struct units_text text = call;      \
		ck_assert_str_eq(text.s, expected); \
	} while (0)

START_TEST(quantities_show_three_digits)
{
	assert_shown(units_duration(850), "850 ns");
	assert_shown(units_duration(14240000), "14.2 ms");
	assert_shown(units_duration(999960000), "1.00 s");
	assert_shown(units_duration(9000 * NS_PER_S), "2.50 h");
	assert_shown(units_size(1572864), "1.50 MiB");
	assert_shown(units_count(7), "7");
	assert_shown(units_count(0.25), "0.25");
	assert_shown(units_count(12340), "12.3 k");
	assert_shown(units_date(86400123456789), "1970-01-02 00:00:00.123");
	assert_shown(units_date(-1), "1969-12-31 23:59:59.999");
}
END_TEST

START_TEST(globs_respect_slashes)
{
	static const struct {
		const char *pattern, *path;
		bool matches;
	} cases[] = {
		{ "/a/*", "/a/b", true },
		{ "/a/*", "/a/b/c", false },
		{ "/a/*", "/a", false },
		{ "a/**", "/a/b/c", true },
		{ "/a/**", "/a", false },
		{ "**", "/", true },
		{ "/*", "/", false },
		{ "/", "/", true },
		{ "/", "/a", false },
		{ "**/c", "/c", true },
		{ "**/c", "/a/bc", false },
		{ "/a/**/c", "/a/c", true },
		{ "/a/**/c*", "/a/c/x/cd", true },
		{ "/a**c", "/ab/bc", true },
		{ "/p[0-9]?", "/p1x", true },
		{ "/p[!0-9]", "/p1", false },
		{ "/a?b", "/a/b", false },
		{ "/x[1]", "/x[1]", true },
		{ "/a\\x2d*", "/a\\x2db", true },
		{ "/[", "/a", false },
	};
	char path[2001] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_msg(pattern_match(cases[i].pattern, cases[i].path) == cases[i].matches,
			      "%s against %s", cases[i].pattern, cases[i].path);
	memset(path, 'a', sizeof(path) - 1);
	ck_assert(!pattern_match("**a*a**a*a**a*a**a*a**a*a**b", path));
	ck_assert(pattern_is_literal("/a/b") && !pattern_is_literal("/a/*"));
}
END_TEST

START_TEST(hostile_text_is_cleaned)
{
	char *clean =
		text_clean_dup("caf\xc3\xa9\n\033[2J\xff\xc0\x80\xe2\x80\xae\xed\xa0\x80\xc3");
	char small[6], *json = NULL;
	size_t size;
	FILE *out = open_memstream(&json, &size);

	ck_assert_str_eq(clean, "caf\xc3\xa9\\x0a\\x1b[2J\\xff\\xc0\\x80\\xe2\\x80\\xae"
				"\\xed\\xa0\\x80\\xc3");
	ck_assert_uint_eq(text_clean(small, sizeof(small), "abc\n", 4), 3);
	text_print_json(out, "</a>\"\n");
	fclose(out);
	ck_assert_str_eq(json, "\"\\u003c/a\\u003e\\\"\\\\x0a\"");
	free(json);
	free(clean);
}
END_TEST

START_TEST(varints_round_trip_and_stay_in_bounds)
{
	struct buf buf = { 0 };
	struct cursor cursor;

	for (int shift = 0; shift < 64; shift++)
		buf_put_varint(&buf, UINT64_MAX >> shift);
	buf_put_varint(&buf, zigzag_encode(INT64_MIN));
	buf_put_le(&buf, 0x010203, 3);
	ck_assert_uint_eq(load_uint(buf.data + buf.size - 3, 3, true), 0x030201);
	cursor = cursor_over(buf.data, buf.size);
	for (int shift = 0; shift < 64; shift++)
		ck_assert_uint_eq(cursor_varint(&cursor), UINT64_MAX >> shift);
	ck_assert(zigzag_decode(cursor_varint(&cursor)) == INT64_MIN);
	ck_assert_uint_eq(cursor_le(&cursor, 3), 0x010203);
	ck_assert(!cursor.failed);
	ck_assert_uint_eq(cursor_le(&cursor, 1), 0);
	ck_assert(cursor.failed);
	cursor = cursor_over("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10);
	ck_assert(!cursor_varint(&cursor) && cursor.failed);
	buf_done(&buf);
}
END_TEST

START_TEST(intmap_agrees_with_an_array)
{
	uint64_t model[500] = { 0 }, seed = 1, sum = 0;
	struct intmap map = { 0 };

	for (int i = 1; i < 20000; i++) {
		uint64_t key = test_random(&seed) % ARRAY_SIZE(model);
		const struct intmap_entry *entry = intmap_find(&map, key);

		ck_assert_uint_eq(entry ? entry->value : 0, model[key]);
		model[key] = test_random(&seed) % 2 ? (uint64_t)i : 0;
		if (model[key])
			intmap_obtain(&map, key)->value = model[key];
		else
			intmap_remove(&map, key);
	}
	intmap_for_each(entry, &map)
		sum += entry->value;
	for (size_t i = 0; i < ARRAY_SIZE(model); i++)
		sum -= model[i];
	ck_assert_uint_eq(sum, 0);
	intmap_done(&map);
}
END_TEST

static uint32_t longest_row(const struct intmap *map)
{
	uint32_t longest = 0, row = 0;

	for (uint32_t i = 0; i < map->capacity; i++) {
		row = map->slots[i].stored_key ? row + 1 : 0;
		longest = (uint32_t)max_u64(longest, row);
	}
	return longest;
}

/* Each key is aimed at the start of the map with the salt that it has just then. */
START_TEST(intmap_outruns_keys_that_are_made_to_collide)
{
	struct intmap map = { 0 };
	uint64_t key = 0;

	while (map.count < 4000) {
		while (map.capacity && intmap_home(&map, ++key) > map.capacity / 64)
			;
		intmap_obtain(&map, key)->value = key;
		ck_assert_uint_le(longest_row(&map), 257);
	}
	ck_assert_uint_gt(map.salts, 4);
	intmap_for_each(entry, &map)
		ck_assert_ptr_eq(intmap_find(&map, entry->value), entry);
	intmap_done(&map);
}
END_TEST

/* The example in the appendix of the SipHash paper. */
START_TEST(the_hash_is_siphash)
{
	const uint8_t bytes[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
		      zeros[16] = { 0 };

	ck_assert_uint_eq(hash_keyed(bytes, bytes, 15), 0xa129ca6149be45e5);
	ck_assert_uint_ne(hash_secretly(bytes, 15), hash_keyed(zeros, bytes, 15));
}
END_TEST

START_TEST(names_are_cut_as_the_kernel_cuts_them)
{
	struct names *names = names_new();
	uint32_t name = names_intern(names, "a-very-long-thread-name", 23);

	ck_assert_str_eq(names_text(names, name), "a-very-long-thr");
	ck_assert_uint_eq(names_intern(names, "a-very-long-thr\0junk", 20), name);
	ck_assert_uint_ne(names_intern(names, "a-very-long-thr", 14), name);
	ck_assert_uint_eq(names_intern(names, "", 16), NAME_UNKNOWN);
	for (size_t length = 1; length < NAME_BYTES; length++) {
		const char *text =
			names_text(names, names_intern(names, "0123456789abcdef", length));

		ck_assert(strlen(text) == length && !memcmp(text, "0123456789abcdef", length));
	}
	names_free(names);
}
END_TEST

TEST_MAIN(durations_parse_exactly, sizes_parse_and_are_never_durations,
	  quantities_show_three_digits, globs_respect_slashes, hostile_text_is_cleaned,
	  varints_round_trip_and_stay_in_bounds, intmap_agrees_with_an_array,
	  intmap_outruns_keys_that_are_made_to_collide, the_hash_is_siphash,
	  names_are_cut_as_the_kernel_cuts_them)
