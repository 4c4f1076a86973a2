/* SPDX-License-Identifier: Apache-2.0 */
/* State records to the payload of a chunk, and back. */
#ifndef PERFREEL_FORMAT_RECORD_H
#define PERFREEL_FORMAT_RECORD_H

#include "format/base/buf.h"
#include "format/base/error.h"
#include "format/record_layout.h"

#define RECORD_MAX_PER_CHUNK (1 << 20)

/* Builds the payload of one state chunk. Starts zeroed. */
struct record_encoder {
	struct buf payload;
	uint32_t items;
	uint64_t first_ns; /* the oldest and the newest time_ns */
	uint64_t last_ns;
	uint64_t previous_ns;
};

/* Returns 0, or -ENOMEM with the payload as it was. */
int record_encode(struct record_encoder *encoder, const struct record *record);
void record_encoder_clear(struct record_encoder *encoder);
void record_encoder_done(struct record_encoder *encoder);

/* The records of one state chunk. Starts zeroed. It owns all that they point to. */
struct record_list {
	struct record *records;
	size_t count;
	void *storage;
};

/*
 * Decodes a whole untrusted payload, checking ranges against format/base/limits.h. Unknown types
 * and trailing fields are stepped over. Replaces what @list held. Returns 0, or -EBADMSG or -ENOMEM
 * with @list empty.
 */
int record_list_decode(struct record_list *list, const void *payload, size_t size,
		       struct error *err);
/* The same for the types whose bits are set in @types. The others are stepped over unchecked. */
int record_list_decode_types(struct record_list *list, const void *payload, size_t size,
			     uint64_t types, struct error *err);
void record_list_done(struct record_list *list);

#endif
