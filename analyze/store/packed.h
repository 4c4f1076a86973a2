/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The blob in which a row holds many numbers by key, such as the counts of a histogram. It is
 * decimal, with a digit in each half byte, so that plain SQL reads it: hex() gives the digits, and
 * replace() makes JSON of them. That takes half the room of the JSON.
 *
 * A pair is KEY 'B' VALUE 'A', or KEY 'C' for a value of 1. An 'F' fills the last byte. A value of
 * 0 is left out. So {12: 34, 5: 1} is x'12B34A5C'.
 */
#ifndef PERFREEL_ANALYZE_STORE_PACKED_H
#define PERFREEL_ANALYZE_STORE_PACKED_H

#include "format/base/buf.h"

/* Adds a pair to @list, which starts empty. */
void packed_put(struct buf *list, uint64_t key, uint64_t value);

/* Gives the blob, valid until @list is next written, or NULL if memory ran out. Empties @list. */
const void *packed_end(struct buf *list, size_t *out_size);

/* Steps through an untrusted blob, from a *@at of 0. Returns 1, 0 at the end, or -EBADMSG. */
int packed_next(const uint8_t *blob, size_t size, size_t *at, uint64_t *out_key,
		uint64_t *out_value);

#endif
