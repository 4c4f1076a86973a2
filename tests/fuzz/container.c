// SPDX-License-Identifier: Apache-2.0
/*
 * The framing of a .reel file. Each input is read as it is, and again with the checksum and the
 * tail of every header put right, which takes mutations past both.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/reader.h"

#define FRAME_BYTES_AT 120
#define TAIL_AT 124

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void repair_header(uint8_t *header, size_t left)
{
	uint64_t size = 8 + load_uint(header + 4, 4, false), end, checksum;

	if (size < 32 || size > left || size > CHUNK_HEADER_MAX_BYTES)
		return;
	if (size >= CHUNK_HEADER_BYTES) {
		end = size + load_uint(header + FRAME_BYTES_AT, 4, false);
		if (end <= left)
			memmove(header + TAIL_AT, header + end - CHUNK_TAIL_BYTES,
				CHUNK_TAIL_BYTES);
	}
	checksum = XXH64(header, size - sizeof(checksum), 0);
	for (size_t i = 0; i < sizeof(checksum); i++)
		header[size - sizeof(checksum) + i] = (uint8_t)(checksum >> 8 * i);
}

static void read_all(const struct buf *file)
{
	int fd = memfd_create("reel", MFD_CLOEXEC);
	struct buf payload = { 0 };
	struct reader_item item;
	struct reader *reader;
	struct error err;
	uint64_t end = 0;

	if (fd < 0 || write_all(fd, file->data, file->size) < 0 || reader_new(fd, &reader) < 0)
		abort();
	while (reader_next(reader, &item, &err) > 0) {
		if (!item.size || item.offset < end || item.offset + item.size > file->size)
			abort();
		end = item.offset + item.size;
		if (item.type == READER_CHUNK && reader_load(reader, &item, &payload, &err) == 0 &&
		    (payload.size != item.header.payload_bytes ||
		     !reader_recognizes(file->data + item.offset, item.size)))
			abort();
	}
	buf_done(&payload);
	reader_free(reader);
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buf file = { 0 };

	reader_recognizes(data, size);
	buf_put(&file, data, size);
	read_all(&file);
	for (size_t at = 0; at + CHUNK_SYNC_OFFSET + CHUNK_SYNC_BYTES <= file.size; at++)
		if (!memcmp(file.data + at + CHUNK_SYNC_OFFSET, CHUNK_SYNC, CHUNK_SYNC_BYTES))
			repair_header(file.data + at, file.size - at);
	read_all(&file);
	buf_done(&file);
	return 0;
}
