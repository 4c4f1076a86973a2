// SPDX-License-Identifier: Apache-2.0
#include "format/base/buf.h"

#include <stdlib.h>

void buf_done(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

/* Unlike array_grow() it leaves new room untouched, so that only what is used is resident. */
bool buf_grow(struct buf *buf, size_t extra)
{
	size_t capacity = max_u64(max_u64(buf->size + extra, 64), buf->capacity * 2);
	uint8_t *data = NULL;

	if (!buf->failed && extra < SIZE_MAX / 4 && buf->capacity < SIZE_MAX / 4)
		data = realloc(buf->data, capacity);
	if (!data) {
		buf->failed = true;
		return false;
	}
	buf->data = data;
	buf->capacity = capacity;
	return true;
}

void buf_put(struct buf *buf, const void *data, size_t size)
{
	if (size && buf_reserve(buf, size)) {
		memcpy(buf->data + buf->size, data, size);
		buf->size += size;
	}
}

void buf_put_le(struct buf *buf, uint64_t value, size_t size)
{
	if (!buf_reserve(buf, size))
		return;
	for (; size--; value >>= 8)
		buf->data[buf->size++] = (uint8_t)value;
}

const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (cursor->failed || size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	return bytes;
}

uint64_t cursor_le(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return bytes ? load_uint(bytes, size, false) : 0;
}

uint64_t cursor_long_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		if (shift == 63 && byte > 1)
			break;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}
