// SPDX-License-Identifier: Apache-2.0
#include "format/writer.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "format/base/buf.h"
#include "format/lane.h"

/* Keyframes past this go unlisted, so that memory stays flat in a file that never rotates. */
#define INDEX_MAX_BYTES (256 << 10)
/* Later on, a lack of memory only shortens the index. */
#define INDEX_FIRST_BYTES 4096

struct writer {
	int fd;
	struct reel_identity identity;
	uint32_t file_seq;
	uint64_t size_bytes;
	struct chunk_sink index_sink;
	struct buf index;
	uint32_t keyframes; /* listed in the index */
};

/* Leaves in *@done how much was written. */
static int write_parts(int fd, struct iovec *parts, int count, size_t *done)
{
	while (count) {
		struct pollfd writable = { .fd = fd, .events = POLLOUT };
		ssize_t written = writev(fd, parts, count);

		/* Whoever shares stdout with us may have made it non-blocking. */
		if (written < 0 && errno == EAGAIN && poll(&writable, 1, -1) >= 0)
			continue;
		if (written < 0 && errno == EINTR)
			continue;
		if (written <= 0)
			return written ? negative_errno() : -EIO;
		*done += (size_t)written;
		for (; count && (size_t)written >= parts->iov_len; count--)
			written -= (ssize_t)parts++->iov_len;
		if (count) {
			parts->iov_base = (char *)parts->iov_base + written;
			parts->iov_len -= (size_t)written;
		}
	}
	return 0;
}

/* Where this fails, as on a pipe, readers step over the fragment. */
static void take_back(struct writer *writer, size_t size)
{
	off_t end = lseek(writer->fd, 0, SEEK_CUR) - (off_t)size;

	if (size && end >= 0 && ftruncate(writer->fd, end) == 0)
		lseek(writer->fd, end, SEEK_SET);
	else
		writer->size_bytes += size;
}

static int append(struct writer *writer, const struct chunk *chunk)
{
	uint8_t header[CHUNK_HEADER_BYTES];
	struct iovec parts[] = { { header, sizeof(header) },
				 { (void *)chunk->frame, chunk->header.frame_bytes } };
	struct chunk stamped = *chunk;
	size_t done = 0;
	int ret;

	stamped.header.identity = writer->identity;
	stamped.header.file_seq = writer->file_seq;
	chunk_pack_header(&stamped, header);
	ret = write_parts(writer->fd, parts, ARRAY_SIZE(parts), &done);
	if (ret < 0)
		take_back(writer, done);
	else
		writer->size_bytes += done;
	return ret;
}

static int append_index(struct chunk_sink *sink, const struct chunk *chunk)
{
	return append(container_of(sink, struct writer, index_sink), chunk);
}

int writer_new(int fd, const struct reel_identity *identity, uint32_t file_seq, struct writer **out)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer || !buf_reserve(&writer->index, INDEX_FIRST_BYTES)) {
		free(writer);
		return -ENOMEM;
	}
	writer->fd = fd;
	writer->identity = *identity;
	writer->file_seq = file_seq;
	writer->index_sink.put = append_index;
	*out = writer;
	return 0;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	buf_done(&writer->index);
	free(writer);
}

static void list_keyframe(struct writer *writer, uint64_t offset, uint64_t time_ns)
{
	struct buf *index = &writer->index;

	if (index->size >= INDEX_MAX_BYTES || !buf_reserve(index, 2 * sizeof(uint64_t)))
		return;
	buf_put_le(index, offset, sizeof(offset));
	buf_put_le(index, time_ns, sizeof(time_ns));
	writer->keyframes++;
}

int writer_put(struct writer *writer, const struct chunk *chunk, struct error *err)
{
	uint64_t offset = writer->size_bytes;
	int ret = append(writer, chunk);

	if (ret < 0)
		return error_from_code(err, ret, "cannot write");
	if (chunk->header.flags & CHUNK_KEYFRAME)
		list_keyframe(writer, offset, chunk->header.from_ns);
	return 0;
}

int writer_finish(struct writer *writer, struct error *err)
{
	struct lane_batch batch = { .payload = writer->index.data,
				    .size = writer->index.size,
				    .items = writer->keyframes };
	struct lane *lane = NULL;
	int ret = lane_new(CHUNK_INDEX, &writer->index_sink, &lane);

	if (ret == 0)
		ret = lane_put(lane, &batch);
	lane_free(lane);
	return ret < 0 ? error_from_code(err, ret, "cannot write the index") : 0;
}

uint64_t writer_size_bytes(const struct writer *writer)
{
	return writer->size_bytes;
}
