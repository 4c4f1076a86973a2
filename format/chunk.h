/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The unit of a .reel file: a header in a zstd skippable frame, then one checksummed zstd frame.
 * Every header identifies the format and the run, so any chunk can be found and read alone.
 * docs/format.md is the specification.
 *
 * A run writes two lanes of chunks, interleaved in its files. Each lane numbers its chunks and
 * states which stretch of time it vouches for, so a reader knows exactly what a hole cost.
 */
#ifndef PERFREEL_FORMAT_CHUNK_H
#define PERFREEL_FORMAT_CHUNK_H

#include "format/base/util.h"

#define REEL_VERSION 1
#define REEL_ID_BYTES 16

enum chunk_kind {
	CHUNK_STATE = 1, /* records: format/record.h */
	CHUNK_TRACE = 2, /* tracepoint payloads: format/codec/codec.h */
	CHUNK_INDEX = 3, /* ends a closed file; only a shortcut, in no lane and with no times */
};

enum chunk_flag {
	/* State: starts a key, which restates all that is needed to read on from here. */
	CHUNK_KEYFRAME = 1 << 0,
	/* The recorder could not write the chunks that came just before this one in its lane. */
	CHUNK_AFTER_DROP = 1 << 1,
	/* The last chunk of its lane: the run ended in order. */
	CHUNK_LAST = 1 << 2,
};

struct reel_identity {
	uint8_t boot_id[REEL_ID_BYTES];
	uint8_t run_id[REEL_ID_BYTES];
};

/* Times are nanoseconds on the recording host's CLOCK_MONOTONIC. */
struct chunk_header {
	struct reel_identity identity;
	uint32_t file_seq; /* which file of the run, from 0 */
	uint8_t kind;
	uint8_t flags;
	uint64_t seq; /* within the lane, from 0, running on across files */
	/*
	 * The lane was recording throughout [from_ns, until_ns), and all that it saw then is in
	 * this chunk or an earlier one. The span is empty in a chunk that was closed by size. It
	 * starts at the previous chunk's until_ns, unless there was a pause or a drop in between.
	 */
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t first_ns;	/* nothing in this chunk is older */
	uint64_t whole_ns;	/* nothing in the lane's earlier chunks is this new */
	int64_t wall_offset_ns; /* add it to a time for the epoch; changes only at a clock step */
	uint32_t items;		/* records or events */
	uint32_t payload_bytes;
	uint32_t frame_bytes;
};

/* A sealed chunk on its way to a file. */
struct chunk {
	struct chunk_header header; /* the writer fills identity and file_seq */
	const void *frame;
};

/* Copies or writes @chunk. Returns 0, or -errno if the chunk was dropped. */
struct chunk_sink {
	int (*put)(struct chunk_sink *sink, const struct chunk *chunk);
};

/* The rest is for the writer and the reader. */

#define CHUNK_HEADER_BYTES 136 /* as this version writes it */
#define CHUNK_HEADER_MAX_BYTES 512
#define CHUNK_SYNC "perfreel"
#define CHUNK_SYNC_OFFSET 8
#define CHUNK_SYNC_BYTES 8
#define CHUNK_TAIL_BYTES 4  /* a frame's own checksum, which its header repeats */
#define CHUNK_MAX_RATIO 128 /* of payload_bytes to frame_bytes */
#define CHUNK_PADDING_MAGIC 0x184d2a50
#define CHUNK_PADDING_MIN_BYTES 8

/* What a header says about itself and its frame. */
struct chunk_framing {
	uint32_t header_bytes;
	uint32_t version;
	uint32_t incompatible;
	uint8_t tail[CHUNK_TAIL_BYTES];
};

void chunk_pack_header(const struct chunk *chunk, uint8_t out[CHUNK_HEADER_BYTES]);

/*
 * Checks and decodes the header at the start of @size untrusted bytes. Returns 0, -EBADMSG if
 * there is none, -ENODATA if they end inside what may be one, -EMSGSIZE if its chunk is past a
 * limit, or -ENOTSUP if it is too new, with @framing saying why.
 */
int chunk_unpack_header(const void *data, size_t size, struct chunk_header *header,
			struct chunk_framing *framing);

#endif
