// SPDX-License-Identifier: Apache-2.0
#include "format/chunk.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/base/buf.h"
#include "format/base/limits.h"

#define HEADER_MAGIC 0x184d2a52 /* one of the sixteen that zstd skips */
#define SKIPPABLE_PREFIX_BYTES 8
#define CHECKSUM_BYTES 8
/* Every version keeps the magic, size, sync mark, version and flags, and ends with the checksum. */
#define HEADER_MIN_BYTES 36
#define FRAME_MIN_BYTES 13
#define FRAME_MAX_BYTES (LIMIT_CHUNK_BYTES + LIMIT_CHUNK_BYTES / 128)

static void put_le(uint8_t **at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*(*at)++ = (uint8_t)(value >> 8 * i);
}

static void put_bytes(uint8_t **at, const void *data, size_t size)
{
	*at = mempcpy(*at, data, size);
}

void chunk_pack_header(const struct chunk *chunk, uint8_t out[CHUNK_HEADER_BYTES])
{
	const struct chunk_header *header = &chunk->header;
	const uint8_t *frame_end = (const uint8_t *)chunk->frame + header->frame_bytes;
	uint8_t *at = out;

	put_le(&at, HEADER_MAGIC, 4);
	put_le(&at, CHUNK_HEADER_BYTES - SKIPPABLE_PREFIX_BYTES, 4);
	put_bytes(&at, CHUNK_SYNC, CHUNK_SYNC_BYTES);
	put_le(&at, REEL_VERSION, 2);
	put_le(&at, 0, 4); /* incompatible features */
	put_le(&at, 0, 4); /* compatible features */
	put_le(&at, header->kind, 1);
	put_le(&at, header->flags, 1);
	put_le(&at, header->file_seq, 4);
	put_bytes(&at, header->identity.boot_id, REEL_ID_BYTES);
	put_bytes(&at, header->identity.run_id, REEL_ID_BYTES);
	put_le(&at, header->seq, 8);
	put_le(&at, header->from_ns, 8);
	put_le(&at, header->until_ns, 8);
	put_le(&at, header->first_ns, 8);
	put_le(&at, header->whole_ns, 8);
	put_le(&at, (uint64_t)header->wall_offset_ns, 8);
	put_le(&at, header->items, 4);
	put_le(&at, header->payload_bytes, 4);
	put_le(&at, header->frame_bytes, 4);
	put_bytes(&at, frame_end - CHUNK_TAIL_BYTES, CHUNK_TAIL_BYTES);
	put_le(&at, XXH64(out, CHUNK_HEADER_BYTES - CHECKSUM_BYTES, 0), CHECKSUM_BYTES);
}

/* Checks what all versions share. Returns the size of the header, -EBADMSG or -ENODATA. */
static int check_envelope(const uint8_t *data, size_t size)
{
	uint8_t magic[4], *at = magic;
	uint64_t body_bytes;

	put_le(&at, HEADER_MAGIC, sizeof(magic));
	if (memcmp(data, magic, min_u64(size, sizeof(magic))) != 0)
		return -EBADMSG;
	if (size < CHUNK_SYNC_OFFSET + CHUNK_SYNC_BYTES)
		return -ENODATA;
	if (memcmp(data + CHUNK_SYNC_OFFSET, CHUNK_SYNC, CHUNK_SYNC_BYTES) != 0)
		return -EBADMSG;
	body_bytes = load_uint(data + sizeof(magic), 4, false);
	if (body_bytes < HEADER_MIN_BYTES - SKIPPABLE_PREFIX_BYTES ||
	    body_bytes > CHUNK_HEADER_MAX_BYTES - SKIPPABLE_PREFIX_BYTES)
		return -EBADMSG;
	if (size < SKIPPABLE_PREFIX_BYTES + body_bytes)
		return -ENODATA;
	size = SKIPPABLE_PREFIX_BYTES + body_bytes - CHECKSUM_BYTES;
	if (XXH64(data, size, 0) != load_uint(data + size, CHECKSUM_BYTES, false))
		return -EBADMSG;
	return (int)size + CHECKSUM_BYTES;
}

/* A checksum shows that a header is whole, not that it is honest. */
static bool is_in_range(const struct chunk_header *header)
{
	const int64_t max_offset_ns = LIMIT_TIME_NS;

	return header->seq < LIMIT_TIME_NS && header->from_ns <= header->until_ns &&
	       header->until_ns < LIMIT_TIME_NS && header->first_ns < LIMIT_TIME_NS &&
	       header->whole_ns < LIMIT_TIME_NS && header->wall_offset_ns < max_offset_ns &&
	       header->wall_offset_ns > -max_offset_ns && header->frame_bytes >= FRAME_MIN_BYTES;
}

static bool is_oversized(const struct chunk_header *header)
{
	return header->frame_bytes > FRAME_MAX_BYTES || header->payload_bytes > LIMIT_CHUNK_BYTES ||
	       header->payload_bytes > (uint64_t)header->frame_bytes * CHUNK_MAX_RATIO;
}

static void unpack_fields(struct cursor *in, struct chunk_header *header)
{
	header->kind = (uint8_t)cursor_le(in, 1);
	header->flags = (uint8_t)cursor_le(in, 1);
	header->file_seq = (uint32_t)cursor_le(in, 4);
	memcpy(header->identity.boot_id, cursor_take(in, REEL_ID_BYTES), REEL_ID_BYTES);
	memcpy(header->identity.run_id, cursor_take(in, REEL_ID_BYTES), REEL_ID_BYTES);
	header->seq = cursor_le(in, 8);
	header->from_ns = cursor_le(in, 8);
	header->until_ns = cursor_le(in, 8);
	header->first_ns = cursor_le(in, 8);
	header->whole_ns = cursor_le(in, 8);
	header->wall_offset_ns = (int64_t)cursor_le(in, 8);
	header->items = (uint32_t)cursor_le(in, 4);
	header->payload_bytes = (uint32_t)cursor_le(in, 4);
	header->frame_bytes = (uint32_t)cursor_le(in, 4);
}

int chunk_unpack_header(const void *data, size_t size, struct chunk_header *header,
			struct chunk_framing *framing)
{
	int header_bytes = size ? check_envelope(data, size) : -ENODATA;
	struct cursor in = cursor_over(data, size);

	if (header_bytes < 0)
		return header_bytes;
	cursor_take(&in, CHUNK_SYNC_OFFSET + CHUNK_SYNC_BYTES);
	framing->header_bytes = (uint32_t)header_bytes;
	framing->version = (uint32_t)cursor_le(&in, 2);
	framing->incompatible = (uint32_t)cursor_le(&in, 4);
	cursor_le(&in, 4); /* compatible features need no understanding */
	if (framing->version > REEL_VERSION || framing->incompatible)
		return -ENOTSUP;
	if (!framing->version || header_bytes < CHUNK_HEADER_BYTES)
		return -EBADMSG;
	unpack_fields(&in, header);
	memcpy(framing->tail, cursor_take(&in, CHUNK_TAIL_BYTES), CHUNK_TAIL_BYTES);
	if (!is_in_range(header))
		return -EBADMSG;
	return is_oversized(header) ? -EMSGSIZE : 0;
}
