// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/pair_text.h"

#include <ctype.h>
#include <endian.h>

#define MAX_PAIR_BYTES 64 /* with what put_digits() writes past its end */
#define EIGHT_DIGITS 100000000

/*
 * Writes the digits of a @value below EIGHT_DIGITS, without leading zeros unless @padded. A wide
 * host has millions of numbers, and a loop over digits would end in a mispredicted branch for each.
 * So this halves the digits three times, in the lanes of one word, dividing by multiplication.
 */
static inline char *put_digits(char *at, uint32_t value, bool padded)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
	uint64_t digits = tens | (twos - 10 * tens) << 8;
	int zeros = padded ? 0 : __builtin_ctzll(digits | 1ULL << 56) / 8;
	uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * zeros);

	memcpy(at, &text, sizeof(text));
	return at + sizeof(text) - zeros;
}

static inline char *put_number(char *at, uint64_t value)
{
	uint64_t high = value / EIGHT_DIGITS;

	if (likely(!high))
		return put_digits(at, (uint32_t)value, false);
	if (high >= EIGHT_DIGITS)
		at = put_digits(at, (uint32_t)(high / EIGHT_DIGITS), false);
	at = put_digits(at, high % EIGHT_DIGITS, high >= EIGHT_DIGITS);
	return put_digits(at, value % EIGHT_DIGITS, true);
}

void pair_text_put(struct buf *json, uint64_t key, uint64_t value)
{
	char *at;

	if (!buf_reserve(json, MAX_PAIR_BYTES))
		return;
	at = (char *)json->data + json->size;
	*at++ = json->size ? ',' : '{';
	*at++ = '"';
	at = put_number(at, key);
	*at++ = '"';
	*at++ = ':';
	json->size = (size_t)(put_number(at, value) - (char *)json->data);
}

const char *pair_text_end(struct buf *json)
{
	bool failed;

	if (!json->size)
		buf_put_u8(json, '{');
	buf_put(json, "}", 2);
	failed = json->failed;
	buf_clear(json);
	return failed ? NULL : (const char *)json->data;
}

static bool take_number(const char **text, const char *before, uint64_t *out)
{
	size_t length = strlen(before);
	const char *at = *text + length;

	if (strncmp(*text, before, length) || !isdigit((unsigned char)*at))
		return false;
	for (*out = 0; isdigit((unsigned char)*at); at++) {
		if (*out > INT64_MAX / 10)
			return false;
		*out = *out * 10 + (uint64_t)(*at - '0');
	}
	*text = at;
	return true;
}

int pair_text_next(const char **text, uint64_t *key, uint64_t *value)
{
	if (!strcmp(*text, "}") || !strcmp(*text, "{}"))
		return 0;
	if (!take_number(text, **text == '{' ? "{\"" : ",\"", key) ||
	    !take_number(text, "\":", value))
		return -EBADMSG;
	return 1;
}
