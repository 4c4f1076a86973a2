// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/packed.h"

#include <endian.h>

#define MAX_PAIR_BYTES 64 /* with what put_digits() writes past its end */
#define EIGHT_DIGITS 100000000
#define MAX_STEP 15 /* a longer one takes as much room as a new series */

enum mark {
	MARK_END = 0xa,
	MARK_VALUE = 0xb,
	MARK_ONE = 0xc,
	MARK_STEP_1 = 0xd,
	MARK_STEP_2 = 0xe,
	MARK_STEP_5 = 0xf,
	MARK_NONE, /* past the end of a blob */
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

static inline uint8_t *put_step(uint8_t *at, uint64_t step)
{
	for (; step >= 5; step -= 5)
		*at++ = MARK_STEP_5;
	for (; step >= 2; step -= 2)
		*at++ = MARK_STEP_2;
	*at = MARK_STEP_1;
	return at + step;
}

/* A series has at least three places before @at. */
static inline uint8_t *end_series(uint8_t *at)
{
	if (at[-2] == MARK_VALUE && at[-1] == 1) {
		at[-2] = MARK_ONE;
		return at - 1;
	}
	*at = MARK_END;
	return at + 1;
}

/* Until packed_end(), each digit and mark has a whole byte. */
void packed_put(struct packed_writer *writer, uint64_t key, uint64_t value)
{
	struct buf *room = writer->room;
	uint8_t *at;

	if (!value || !buf_reserve(room, MAX_PAIR_BYTES))
		return;
	at = room->data + room->size;
	if (room->size && key - writer->key - 1 < MAX_STEP) {
		at = put_step(at, key - writer->key);
	} else {
		at = put_number(room->size ? end_series(at) : at, key);
		*at++ = MARK_VALUE;
	}
	room->size = (size_t)(put_number(at, value) - room->data);
	writer->key = key;
}

const void *packed_end(struct packed_writer *writer, size_t *out_size)
{
	struct buf *room = writer->room;
	uint8_t *data = buf_reserve(room, 2) && !room->failed ? room->data : NULL;
	size_t size = 0;

	if (data && room->size) {
		uint8_t *end = end_series(data + room->size);

		*end++ = 0;
		size = (size_t)(end - data) / 2;
	}
	for (size_t i = 0; i < size; i++)
		data[i] = (uint8_t)(data[2 * i] << 4 | data[2 * i + 1]);
	buf_clear(room);
	*out_size = size;
	return data;
}

static inline unsigned int half_at(const uint8_t *blob, size_t size, size_t at)
{
	return at / 2 >= size ? MARK_NONE : at % 2 ? blob[at / 2] & 0xfU : blob[at / 2] >> 4;
}

/* Gives the mark that follows the number, or MARK_NONE if there is no number below 2^63. */
static inline unsigned int take_number(const uint8_t *blob, size_t size, size_t *at, uint64_t *out)
{
	size_t next = *at;
	uint64_t number = 0;
	unsigned int half;

	for (; (half = half_at(blob, size, next)) < MARK_END; next++) {
		if (number > INT64_MAX / 10)
			return MARK_NONE;
		number = number * 10 + half;
	}
	if (next == *at || number > INT64_MAX)
		return MARK_NONE;
	*at = next;
	*out = number;
	return half;
}

static inline bool is_step(unsigned int mark)
{
	return mark >= MARK_STEP_1 && mark <= MARK_STEP_5;
}

int packed_next(struct packed_reader *reader, const uint8_t *blob, size_t size)
{
	static const uint8_t steps[] = { [MARK_STEP_1] = 1, [MARK_STEP_2] = 2, [MARK_STEP_5] = 5 };
	size_t *at = &reader->at;
	unsigned int mark;

	if (reader->in_series) {
		for (; is_step(mark = half_at(blob, size, *at)); ++*at)
			reader->key += steps[mark];
	} else if (*at == 2 * size || (*at + 1 == 2 * size && !half_at(blob, size, *at))) {
		return 0;
	} else {
		mark = take_number(blob, size, at, &reader->key);
		++*at;
		reader->value = 1;
		if (mark != MARK_VALUE)
			return mark == MARK_ONE ? 1 : -EBADMSG;
	}
	mark = take_number(blob, size, at, &reader->value);
	reader->in_series = is_step(mark);
	*at += mark == MARK_END;
	return reader->in_series || mark == MARK_END ? 1 : -EBADMSG;
}
