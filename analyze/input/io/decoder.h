/* SPDX-License-Identifier: Apache-2.0 */
/* Streaming gzip, zstd and UTF-16 behind one call, with a bound on how far data may expand. */
#ifndef PERFREEL_ANALYZE_INPUT_IO_DECODER_H
#define PERFREEL_ANALYZE_INPUT_IO_DECODER_H

#include "format/base/buf.h"

/* Traces shrink some tens of times. Past the allowance, more than this is taken for an attack. */
#define DECODER_MAX_RATIO 500
#define DECODER_ALLOWANCE_BYTES (64 << 20)

enum encoding {
	ENCODING_PLAIN,
	ENCODING_GZIP,
	ENCODING_ZSTD,
	ENCODING_UTF16,
};

struct decoder;

enum encoding encoding_of(struct cursor head);

/* Returns NULL when memory runs out. */
struct decoder *decoder_new(enum encoding encoding);
void decoder_free(struct decoder *decoder); /* accepts NULL */

/*
 * Takes bytes from @in and appends to @out as far as its capacity goes. It needs more input when
 * it does neither. Returns 0, -EBADMSG for corrupt data, -EFBIG past the ratio, or -ENOMEM.
 */
int decoder_run(struct decoder *decoder, struct cursor *in, struct buf *out);
/* Whether the input may end here. */
bool decoder_is_complete(const struct decoder *decoder);
/* Bytes given for each byte taken so far. */
double decoder_ratio(const struct decoder *decoder);

#endif
