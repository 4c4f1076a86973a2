/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the chunks of a .reel file and checks them. Damage is stepped over and reported, so it
 * costs only the chunks that it touches. The file is untrusted.
 */
#ifndef PERFREEL_FORMAT_READER_H
#define PERFREEL_FORMAT_READER_H

#include "format/base/buf.h"
#include "format/base/error.h"
#include "format/chunk.h"

struct reader;

#define READER_LIMITS "the limit of 16 MiB, or of 128 times its compressed size"

enum reader_item_type {
	READER_CHUNK,
	READER_JUNK, /* bytes that are no chunk */
	READER_CUT,  /* the file ends inside a chunk */
};

struct reader_item {
	enum reader_item_type type;
	bool is_oversized; /* the READER_JUNK starts as a chunk that is past READER_LIMITS */
	uint64_t offset;
	uint64_t size;
	struct chunk_header header; /* of a READER_CHUNK: checked, though its payload is not yet */
};

/* Whether @data holds a chunk header anywhere. The first bytes of a file may be damaged. */
bool reader_recognizes(const void *data, size_t size);

/* Borrows @fd, which must be seekable, and reads it up to its present size. 0 or -errno. */
int reader_new(int fd, struct reader **out);
void reader_free(struct reader *reader); /* accepts NULL */

/*
 * Steps to the next item, reading headers only. Returns 1, 0 at the end, or -errno: -ENOTSUP for
 * a version or an incompatible feature that is too new, which @err names. Chunks of unknown kinds
 * are stepped over.
 */
int reader_next(struct reader *reader, struct reader_item *item, struct error *err);

/* Makes reader_next() go on from @offset, where an earlier reader of the file found an item. */
void reader_seek(struct reader *reader, uint64_t offset);

/*
 * Replaces the contents of @payload with those of the chunk @item. Returns 0, -EBADMSG if the
 * chunk is damaged, or another -errno. Does not move reader_next().
 */
int reader_load(struct reader *reader, const struct reader_item *item, struct buf *payload,
		struct error *err);

/* Whether a recorder had the file locked at reader_new(), so that a READER_CUT is no damage. */
bool reader_is_live(const struct reader *reader);
uint64_t reader_size_bytes(const struct reader *reader);

#endif
