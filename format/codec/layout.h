/* SPDX-License-Identifier: Apache-2.0 */
/* How the encoder packs one kind of record. A wrong layout costs space, and never a field. */
#ifndef PERFREEL_FORMAT_CODEC_LAYOUT_H
#define PERFREEL_FORMAT_CODEC_LAYOUT_H

#include "format/codec/codec.h"

#define LAYOUT_BYTES 256
#define LAYOUT_WORDS 4 /* of 4 bytes */

struct layout {
	uint16_t type;
	uint32_t min_size; /* a shorter record goes verbatim */
	struct trace_slots slots;
	uint8_t comm_at; /* with a nameless slot, the field that says where the comm lies */
	/* If only a few words are kept, where they lie. Otherwise the count is 0. */
	uint8_t word_count;
	uint8_t word_at[LAYOUT_WORDS];
	uint32_t word_keep[LAYOUT_WORDS]; /* those words of @keep */
	/* Zero over the slots and over what no field covers. Bytes beyond it are all kept. */
	uint8_t keep[LAYOUT_BYTES];
};

/* Returns 0 or -EBADMSG. */
int layout_parse(struct layout *layout, const char *format, struct error *err);

#endif
