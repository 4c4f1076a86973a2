/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Appends chunks to one file or pipe. One thread for each writer. Written bytes never change, so
 * a killed recorder loses only the chunks that it had not sealed.
 */
#ifndef PERFREEL_FORMAT_WRITER_H
#define PERFREEL_FORMAT_WRITER_H

#include "format/base/error.h"
#include "format/chunk.h"

struct writer;

/* Borrows @fd. Returns 0 or -ENOMEM. */
int writer_new(int fd, const struct reel_identity *identity, uint32_t file_seq,
	       struct writer **out);
void writer_free(struct writer *writer); /* accepts NULL */

/* After a failure a regular file is cut back to its last whole chunk. */
int writer_put(struct writer *writer, const struct chunk *chunk, struct error *err);
/* Appends the index. The caller syncs and closes the descriptor. */
int writer_finish(struct writer *writer, struct error *err);
uint64_t writer_size_bytes(const struct writer *writer);

#endif
