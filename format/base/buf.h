/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Little-endian bytes and varints: a buffer that grows and a cursor that cannot overrun. Both
 * remember a failure and ignore what follows it, so a caller checks once, at the end.
 */
#ifndef PERFREEL_FORMAT_BASE_BUF_H
#define PERFREEL_FORMAT_BASE_BUF_H

#include <string.h>

#include "format/base/util.h"

#define VARINT_MAX_BYTES 10

/* Starts zeroed. */
struct buf {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed; /* memory ran out */
};

void buf_done(struct buf *buf);
bool buf_grow(struct buf *buf, size_t extra);
void buf_put(struct buf *buf, const void *data, size_t size);
/* The low @size bytes of @value, at most 8. */
void buf_put_le(struct buf *buf, uint64_t value, size_t size);

static inline void buf_clear(struct buf *buf)
{
	buf->size = 0;
	buf->failed = false;
}

/* Returns whether there is now room for @extra more bytes. */
static inline bool buf_reserve(struct buf *buf, size_t extra)
{
	return likely(buf->capacity - buf->size >= extra) || buf_grow(buf, extra);
}

static inline void buf_put_u8(struct buf *buf, uint8_t value)
{
	if (buf_reserve(buf, 1))
		buf->data[buf->size++] = value;
}

/* For a caller that has made room for VARINT_MAX_BYTES. */
static inline void buf_put_reserved_varint(struct buf *buf, uint64_t value)
{
	uint8_t *data = buf->data;
	size_t size = buf->size;

	for (; value >= 0x80; value >>= 7)
		data[size++] = (uint8_t)(value | 0x80);
	data[size] = (uint8_t)value;
	buf->size = size + 1;
}

static inline void buf_put_varint(struct buf *buf, uint64_t value)
{
	if (buf_reserve(buf, VARINT_MAX_BYTES))
		buf_put_reserved_varint(buf, value);
}

static inline uint64_t zigzag_encode(int64_t value)
{
	return value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
}

static inline int64_t zigzag_decode(uint64_t value)
{
	return (int64_t)((value >> 1) ^ -(value & 1));
}

/* After a failure every read gives 0 or NULL. */
struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed; /* a read ran past the end, or a varint was too long */
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ data, size ? (const uint8_t *)data + size : data, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over @size bytes and returns them. */
const void *cursor_take(struct cursor *cursor, uint64_t size);
uint64_t cursor_le(struct cursor *cursor, size_t size);
uint64_t cursor_long_varint(struct cursor *cursor);

static inline uint64_t cursor_varint(struct cursor *cursor)
{
	if (likely(cursor->at < cursor->end && *cursor->at < 0x80))
		return *cursor->at++;
	return cursor_long_varint(cursor);
}

/* An unsigned integer of @size bytes, at most 8, at any alignment. */
static inline uint64_t load_uint(const void *data, size_t size, bool big_endian)
{
	const uint8_t *bytes = data;
	uint64_t value = 0;

	if (big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)) {
		uint32_t word;

		if (size == sizeof(word))
			return memcpy(&word, data, sizeof(word)), word;
		if (size == sizeof(value))
			return memcpy(&value, data, sizeof(value)), value;
	}
	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

#endif
