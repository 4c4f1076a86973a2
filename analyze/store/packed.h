/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The blob in which a row holds many numbers by key, such as the counts of a histogram. It is
 * decimal, with a digit in each half byte, so that plain SQL reads it: hex() gives the digits, and
 * the replace() calls of views.sed make JSON of them.
 *
 * Keys that lie close together share a series: KEY 'B' VALUE, then for each further value its step
 * from the key before and VALUE, and at last 'A'. A step is a sum of 'D' (1), 'E' (2) and 'F' (5).
 * KEY 'C' is short for KEY 'B' 1 'A'. A value of 0 is left out, and a 0 fills the last byte. So
 * {12: 34, 15: 6, 70: 1} is x'12B34ED6A70C'.
 */
#ifndef PERFREEL_ANALYZE_STORE_PACKED_H
#define PERFREEL_ANALYZE_STORE_PACKED_H

#include "format/base/buf.h"

/* Starts zeroed but for the first, which it borrows and which must be empty. */
struct packed_writer {
	struct buf *room;
	uint64_t key; /* the latest */
};

/* Keys must differ, and take the least room when they ascend. */
void packed_put(struct packed_writer *writer, uint64_t key, uint64_t value);

/* Gives the blob, valid until the room is next written, or NULL if memory ran out. */
const void *packed_end(struct packed_writer *writer, size_t *out_size);

/* Starts zeroed. */
struct packed_reader {
	size_t at;
	uint64_t key;
	uint64_t value;
	bool in_series;
};

/* Steps to the next key and value of an untrusted blob. Returns 1, 0 at the end, or -EBADMSG. */
int packed_next(struct packed_reader *reader, const uint8_t *blob, size_t size);

#endif
