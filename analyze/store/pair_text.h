/* SPDX-License-Identifier: Apache-2.0 */
/* The JSON in which a row holds many numbers by key, such as {"12":34,"5":6}. It has no spaces. */
#ifndef PERFREEL_ANALYZE_STORE_PAIR_TEXT_H
#define PERFREEL_ANALYZE_STORE_PAIR_TEXT_H

#include "format/base/buf.h"

/* Adds to the object in @json, which starts empty. */
void pair_text_put(struct buf *json, uint64_t key, uint64_t value);
/* Gives the text, valid until @json is next written, or NULL if memory ran out. Empties @json. */
const char *pair_text_end(struct buf *json);

/* Steps through untrusted text, from *@text on. Returns 1, 0 at the end, or -EBADMSG. */
int pair_text_next(const char **text, uint64_t *key, uint64_t *value);

#endif
