// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/packed.h"

#include <endian.h>

#define MAX_PAIR_BYTES 64 /* with what put_digits() writes past its end */
#define EIGHT_DIGITS 100000000

enum mark {
	MARK_END = 0xa,
	MARK_VALUE = 0xb,
	MARK_ONE = 0xc,
	MARK_FILLER = 0xf,
};

/*
 * Writes a byte for each digit of a @value below EIGHT_DIGITS, without leading zeros unless
 * @padded. A wide host has millions of numbers, and a loop over digits would end in a mispredicted
 * branch for each. So this halves the digits three times, in the lanes of one word, dividing by
 * multiplication.
 */
static inline uint8_t *put_digits(uint8_t *at, uint32_t value, bool padded)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
	uint64_t digits = tens | (twos - 10 * tens) << 8;
	int zeros = padded ? 0 : __builtin_ctzll(digits | 1ULL << 56) / 8;
	uint64_t text = htole64(digits >> 8 * zeros);

	memcpy(at, &text, sizeof(text));
	return at + sizeof(text) - zeros;
}

static inline uint8_t *put_number(uint8_t *at, uint64_t value)
{
	uint64_t high = value / EIGHT_DIGITS;

	if (likely(!high))
		return put_digits(at, (uint32_t)value, false);
	if (high >= EIGHT_DIGITS)
		at = put_digits(at, (uint32_t)(high / EIGHT_DIGITS), false);
	at = put_digits(at, high % EIGHT_DIGITS, high >= EIGHT_DIGITS);
	return put_digits(at, value % EIGHT_DIGITS, true);
}

/* Until packed_end(), each digit and mark has a whole byte. */
void packed_put(struct buf *list, uint64_t key, uint64_t value)
{
	uint8_t *at;

	if (!value || !buf_reserve(list, MAX_PAIR_BYTES))
		return;
	at = put_number(list->data + list->size, key);
	if (value == 1) {
		*at++ = MARK_ONE;
	} else {
		*at++ = MARK_VALUE;
		at = put_number(at, value);
		*at++ = MARK_END;
	}
	list->size = (size_t)(at - list->data);
}

const void *packed_end(struct buf *list, size_t *out_size)
{
	uint8_t *data;
	size_t size;

	buf_put_u8(list, MARK_FILLER);
	data = list->failed ? NULL : list->data;
	size = data ? list->size / 2 : 0;
	for (size_t i = 0; i < size; i++)
		data[i] = (uint8_t)(data[2 * i] << 4 | data[2 * i + 1]);
	buf_clear(list);
	*out_size = size;
	return data;
}

static inline unsigned int half_at(const uint8_t *blob, size_t size, size_t at)
{
	return at / 2 >= size ? MARK_FILLER : at % 2 ? blob[at / 2] & 0xfU : blob[at / 2] >> 4;
}

/* Returns the mark that follows the number, or 0 if there is no number below 2^63. */
static inline unsigned int take_number(const uint8_t *blob, size_t size, size_t *at, uint64_t *out)
{
	size_t next = *at;
	uint64_t number = 0;
	unsigned int half;

	while ((half = half_at(blob, size, next++)) < MARK_END) {
		if (number > INT64_MAX / 10)
			return 0;
		number = number * 10 + half;
	}
	if (next == *at + 1 || number > INT64_MAX)
		return 0;
	*at = next;
	*out = number;
	return half;
}

int packed_next(const uint8_t *blob, size_t size, size_t *at, uint64_t *out_key,
		uint64_t *out_value)
{
	unsigned int mark;

	if (*at + 1 >= 2 * size && half_at(blob, size, *at) == MARK_FILLER)
		return 0;
	mark = take_number(blob, size, at, out_key);
	*out_value = 1;
	if (mark == MARK_ONE ||
	    (mark == MARK_VALUE && take_number(blob, size, at, out_value) == MARK_END))
		return 1;
	return -EBADMSG;
}
