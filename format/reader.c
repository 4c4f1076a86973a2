// SPDX-License-Identifier: Apache-2.0
#include "format/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#define WINDOW_BYTES 4096
#define MARK_BYTES (CHUNK_SYNC_OFFSET + CHUNK_SYNC_BYTES)
#define FRAME_HAS_CHECKSUM 0x04 /* in the byte after zstd's magic number */

struct reader {
	int fd;
	bool live;
	uint64_t size;
	uint64_t offset;
	uint64_t window_offset;
	size_t window_bytes;
	uint8_t window[WINDOW_BYTES];
	ZSTD_DCtx *zstd; /* made on first use */
	struct buf chunk;
};

/* Where a header would start, going by the first sync mark that leaves room for one. */
static const uint8_t *find_mark(const uint8_t *data, size_t size)
{
	const uint8_t *mark;

	if (size < MARK_BYTES)
		return NULL;
	mark = memmem(data + CHUNK_SYNC_OFFSET, size - CHUNK_SYNC_OFFSET, CHUNK_SYNC,
		      CHUNK_SYNC_BYTES);
	return mark ? mark - CHUNK_SYNC_OFFSET : NULL;
}

bool reader_recognizes(const void *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	struct chunk_framing framing;
	struct chunk_header header;

	for (; (in.at = find_mark(in.at, cursor_left(&in))); in.at++) {
		int ret = chunk_unpack_header(in.at, cursor_left(&in), &header, &framing);

		/* A file that starts as a recording is one, however soon it is cut or damaged. */
		if (ret == 0 || ret == -ENOTSUP)
			return true;
		if (in.at == data &&
		    chunk_unpack_header(data, MARK_BYTES, &header, &framing) == -ENODATA)
			return true;
	}
	return false;
}

static bool is_locked(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

int reader_new(int fd, struct reader **out)
{
	/* The lock comes first: a file that was free then has its final size. */
	bool live = is_locked(fd);
	struct reader *reader;
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();
	reader = calloc(1, sizeof(*reader));
	if (!reader)
		return -ENOMEM;
	reader->fd = fd;
	reader->live = live;
	reader->size = (uint64_t)st.st_size;
	*out = reader;
	return 0;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	ZSTD_freeDCtx(reader->zstd);
	buf_done(&reader->chunk);
	free(reader);
}

bool reader_is_live(const struct reader *reader)
{
	return reader->live;
}

uint64_t reader_size_bytes(const struct reader *reader)
{
	return reader->size;
}

/* Returns how many bytes there were, or -errno. */
static ssize_t read_at(struct reader *reader, uint64_t offset, uint8_t *data, size_t size,
		       struct error *err)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(reader->fd, data + done, size - done, (off_t)(offset + done));

		if (got == 0)
			break;
		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			return error_from_errno(err, "cannot read at offset %" PRIu64,
						offset + done);
	}
	return (ssize_t)done;
}

/* Gives the bytes at @offset: at least @wanted of them, unless the file ends first. */
static int peek(struct reader *reader, uint64_t offset, size_t wanted, struct cursor *out,
		struct error *err)
{
	uint64_t left = sub_or_zero(reader->size, offset);

	if (offset < reader->window_offset ||
	    offset + min_u64(wanted, left) > reader->window_offset + reader->window_bytes) {
		size_t size = min_u64(WINDOW_BYTES, left);
		ssize_t got = read_at(reader, offset, reader->window, size, err);

		reader->window_offset = offset;
		reader->window_bytes = got < 0 ? 0 : (size_t)got;
		if (got < 0)
			return (int)got;
		if ((size_t)got < size) /* a recorder that ran out of disk took bytes back */
			reader->size = offset + (size_t)got;
	}
	*out = cursor_over(reader->window, reader->window_bytes);
	cursor_take(out, offset - reader->window_offset);
	return 0;
}

static int refuse(const struct chunk_framing *framing, struct error *err)
{
	if (framing->version > REEL_VERSION)
		return error_set(
			err, -ENOTSUP,
			"written in .reel format version %u, and this perfreel reads up to "
			"version %d; use a newer perfreel",
			framing->version, REEL_VERSION);
	return error_set(
		err, -ENOTSUP,
		"uses incompatible .reel features (0x%x) that this perfreel does not know; "
		"use a newer perfreel",
		framing->incompatible);
}

/* Says what starts at @offset. Only a READER_CHUNK gets its size. */
static int inspect(struct reader *reader, uint64_t offset, struct reader_item *item,
		   struct error *err)
{
	struct chunk_framing framing;
	struct cursor in;
	int ret = peek(reader, offset, CHUNK_HEADER_MAX_BYTES, &in, err);

	if (ret < 0)
		return ret;
	*item = (struct reader_item){ .offset = offset };
	ret = chunk_unpack_header(in.at, cursor_left(&in), &item->header, &framing);
	if (ret == -ENOTSUP)
		return refuse(&framing, err);
	if (ret < 0) {
		item->type = ret == -ENODATA ? READER_CUT : READER_JUNK;
		item->is_oversized = ret == -EMSGSIZE;
		return 0;
	}

	/* The tail shows whether the frame ends where it should, or other chunks lie in its place.
	 */
	item->size = (uint64_t)framing.header_bytes + item->header.frame_bytes;
	item->type = READER_CUT;
	if (offset + item->size > reader->size)
		return 0;
	ret = peek(reader, offset + item->size - CHUNK_TAIL_BYTES, CHUNK_TAIL_BYTES, &in, err);
	if (ret == 0 && cursor_left(&in) >= CHUNK_TAIL_BYTES)
		item->type =
			memcmp(in.at, framing.tail, CHUNK_TAIL_BYTES) ? READER_JUNK : READER_CHUNK;
	return ret;
}

/* Moves to the next whole chunk, or to the end. Each byte is searched once. */
static int resynchronize(struct reader *reader, struct error *err)
{
	for (reader->offset++; reader->offset + MARK_BYTES <= reader->size;) {
		struct reader_item item;
		const uint8_t *mark;
		struct cursor in;
		int ret = peek(reader, reader->offset, MARK_BYTES, &in, err);

		if (ret < 0)
			return ret;
		mark = find_mark(in.at, cursor_left(&in));
		if (!mark) {
			reader->offset += sub_or_zero(cursor_left(&in), MARK_BYTES) + 1;
			continue;
		}
		reader->offset += (uint64_t)(mark - in.at);
		ret = inspect(reader, reader->offset, &item, err);
		if (ret < 0 || item.type == READER_CHUNK)
			return ret;
		reader->offset++;
	}
	reader->offset = max_u64(reader->offset, reader->size);
	return 0;
}

void reader_seek(struct reader *reader, uint64_t offset)
{
	reader->offset = offset;
}

int reader_next(struct reader *reader, struct reader_item *item, struct error *err)
{
	while (reader->offset < reader->size) {
		int ret = inspect(reader, reader->offset, item, err);

		if (ret < 0)
			return ret;
		if (item->type == READER_CHUNK) {
			reader->offset += item->size;
			if (item->header.kind >= CHUNK_STATE && item->header.kind <= CHUNK_INDEX)
				return 1;
			continue;
		}
		ret = resynchronize(reader, err);
		if (ret < 0)
			return ret;
		if (reader->offset < reader->size)
			item->type = READER_JUNK;
		item->size = reader->offset - item->offset;
		item->header = (struct chunk_header){ 0 };
		return 1;
	}
	return 0;
}

/* Narrows @in from a whole chunk to its one zstd frame. Returns what is wrong, or NULL. */
static const char *find_frame(struct cursor *in, const struct chunk_header *expected)
{
	struct chunk_framing framing;
	struct chunk_header header;

	if (chunk_unpack_header(in->at, cursor_left(in), &header, &framing) < 0 ||
	    cursor_left(in) != (uint64_t)framing.header_bytes + header.frame_bytes ||
	    header.seq != expected->seq || header.payload_bytes != expected->payload_bytes ||
	    memcmp(in->end - CHUNK_TAIL_BYTES, framing.tail, CHUNK_TAIL_BYTES) != 0)
		return "it changed while the file was being read";
	cursor_take(in, framing.header_bytes);
	if (load_uint(in->at, 4, false) == CHUNK_PADDING_MAGIC) {
		cursor_take(in, 4);
		cursor_take(in, cursor_le(in, 4));
	}
	if (cursor_left(in) <= 4 || load_uint(in->at, 4, false) != ZSTD_MAGICNUMBER ||
	    !(in->at[4] & FRAME_HAS_CHECKSUM) ||
	    ZSTD_findFrameCompressedSize(in->at, cursor_left(in)) != cursor_left(in))
		return "it is not one zstd frame with a checksum";
	return NULL;
}

static const char *decompress_frame(struct reader *reader, const struct cursor *frame,
				    size_t payload_bytes, struct buf *payload)
{
	size_t size = ZSTD_decompressDCtx(reader->zstd, payload->data, payload_bytes, frame->at,
					  cursor_left(frame));

	if (ZSTD_getErrorCode(size) == ZSTD_error_checksum_wrong)
		return "its checksum is wrong";
	if (size != payload_bytes)
		return "it does not decompress";
	payload->size = size;
	return NULL;
}

int reader_load(struct reader *reader, const struct reader_item *item, struct buf *payload,
		struct error *err)
{
	struct cursor in;
	const char *fault;
	ssize_t got;

	buf_clear(payload);
	buf_clear(&reader->chunk);
	if (!reader->zstd)
		reader->zstd = ZSTD_createDCtx();
	/* One more, so that even an empty payload has an address. */
	if (!reader->zstd || !buf_reserve(&reader->chunk, item->size) ||
	    !buf_reserve(payload, item->header.payload_bytes + 1))
		return error_nomem(err);
	got = read_at(reader, item->offset, reader->chunk.data, item->size, err);
	if (got < 0)
		return (int)got;
	in = cursor_over(reader->chunk.data, (size_t)got);
	fault = find_frame(&in, &item->header);
	if (!fault)
		fault = decompress_frame(reader, &in, item->header.payload_bytes, payload);
	if (fault)
		return error_set(err, -EBADMSG, "the chunk at offset %" PRIu64 " is damaged: %s",
				 item->offset, fault);
	return 0;
}
