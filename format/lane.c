// SPDX-License-Identifier: Apache-2.0
#include "format/lane.h"

#include <stdlib.h>
#include <zstd.h>

#include "format/base/buf.h"
#include "format/base/limits.h"

/* Payloads are packed already, so entropy coding does most of what is left to do. */
#define COMPRESSION_LEVEL 1
/* A zstd block has entropy tables of its own, which a shorter one would not pay for. */
#define MIN_BLOCK_BYTES 4096

struct lane {
	struct chunk_sink *sink;
	enum chunk_kind kind;
	ZSTD_CCtx *zstd;
	struct buf frame;
	uint64_t seq;
	uint64_t from_ns; /* where the next span starts */
	uint64_t whole_ns;
	bool dropped;
};

int lane_new(enum chunk_kind kind, struct chunk_sink *sink, struct lane **out)
{
	struct lane *lane = calloc(1, sizeof(*lane));

	if (!lane)
		return -ENOMEM;
	lane->sink = sink;
	lane->kind = kind;
	lane->zstd = ZSTD_createCCtx();
	if (!lane->zstd) {
		free(lane);
		return -ENOMEM;
	}
	ZSTD_CCtx_setParameter(lane->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(lane->zstd, ZSTD_c_checksumFlag, 1);
	*out = lane;
	return 0;
}

void lane_free(struct lane *lane)
{
	if (!lane)
		return;
	ZSTD_freeCCtx(lane->zstd);
	buf_done(&lane->frame);
	free(lane);
}

void lane_resume(struct lane *lane, uint64_t from_ns)
{
	lane->from_ns = max_u64(lane->from_ns, from_ns);
}

void lane_drop(struct lane *lane, uint64_t last_ns)
{
	lane->dropped = true;
	lane_resume(lane, last_ns + 1);
}

/* Readers bound the compression ratio, so a frame that beats it gets a skippable one in front. */
static void pad_frame(struct buf *frame, size_t payload_bytes)
{
	size_t needed = (payload_bytes + CHUNK_MAX_RATIO - 1) / CHUNK_MAX_RATIO;
	size_t size = frame->size, padding;

	if (size >= needed)
		return;
	padding = max_u64(needed - size, CHUNK_PADDING_MIN_BYTES);
	memmove(frame->data + padding, frame->data, size);
	memset(frame->data, 0, padding);
	frame->size = 0;
	buf_put_le(frame, CHUNK_PADDING_MAGIC, 4);
	buf_put_le(frame, padding - CHUNK_PADDING_MIN_BYTES, 4);
	frame->size = padding + size;
}

/* One frame, whose blocks end at the seams. With ample room, anything but 0 is a failure. */
static size_t compress_blocks(ZSTD_CCtx *zstd, const struct lane_batch *batch, ZSTD_outBuffer *out)
{
	ZSTD_inBuffer in = { batch->payload, 0, 0 };
	size_t status;

	ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
	status = ZSTD_CCtx_setPledgedSrcSize(zstd, batch->size);
	for (size_t i = 0; !status && i < batch->seam_count; i++) {
		in.size = batch->seams[i];
		if (in.size - in.pos >= MIN_BLOCK_BYTES && in.size < batch->size)
			status = ZSTD_compressStream2(zstd, out, &in, ZSTD_e_flush);
	}
	in.size = batch->size;
	return status ?: ZSTD_compressStream2(zstd, out, &in, ZSTD_e_end);
}

static int compress_payload(struct lane *lane, const struct lane_batch *batch)
{
	struct buf *frame = &lane->frame;
	ZSTD_outBuffer out;

	if (batch->size > LIMIT_CHUNK_BYTES)
		return -EMSGSIZE;
	buf_clear(frame);
	if (!buf_reserve(frame, ZSTD_compressBound(batch->size)))
		return -ENOMEM;
	out = (ZSTD_outBuffer){ frame->data, frame->capacity, 0 };
	if (compress_blocks(lane->zstd, batch, &out))
		return -ENOMEM;
	frame->size = out.pos;
	pad_frame(frame, batch->size);
	return 0;
}

int lane_put(struct lane *lane, const struct lane_batch *batch)
{
	struct chunk chunk = { .header = {
				       .kind = (uint8_t)lane->kind,
				       .flags = batch->flags |
						(lane->dropped ? CHUNK_AFTER_DROP : 0),
				       .seq = lane->seq,
				       .from_ns = lane->from_ns,
				       .until_ns = max_u64(lane->from_ns, batch->until_ns),
				       .first_ns = batch->items ? batch->first_ns : lane->from_ns,
				       .whole_ns = lane->whole_ns,
				       .wall_offset_ns = batch->wall_offset_ns,
				       .items = batch->items,
				       .payload_bytes = (uint32_t)batch->size,
			       } };
	int ret = compress_payload(lane, batch);

	if (ret == 0) {
		chunk.header.frame_bytes = (uint32_t)lane->frame.size;
		chunk.frame = lane->frame.data;
		ret = lane->sink->put(lane->sink, &chunk);
	}
	lane->from_ns = chunk.header.until_ns;
	lane->dropped = ret < 0;
	if (ret < 0) {
		if (batch->items)
			lane_drop(lane, batch->last_ns);
		return ret;
	}
	lane->seq++;
	if (batch->items)
		lane->whole_ns = max_u64(lane->whole_ns, batch->last_ns + 1);
	return 0;
}
