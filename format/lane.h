/* SPDX-License-Identifier: Apache-2.0 */
/* Compresses payloads into the numbered chunks of one lane. One thread for each lane. */
#ifndef PERFREEL_FORMAT_LANE_H
#define PERFREEL_FORMAT_LANE_H

#include "format/chunk.h"

struct lane;

/* What goes into one chunk. Times as in struct chunk_header. */
struct lane_batch {
	const void *payload;
	size_t size;
	/* Ascending offsets at which the payload turns to bytes of another kind. Only a hint. */
	const size_t *seams;
	size_t seam_count;
	uint32_t items;
	uint8_t flags;	   /* CHUNK_KEYFRAME, CHUNK_LAST */
	uint64_t first_ns; /* the oldest and the newest item; ignored without items */
	uint64_t last_ns;
	uint64_t until_ns; /* 0 for a chunk closed by size, which vouches for no more time */
	int64_t wall_offset_ns;
};

/* Borrows @sink. Returns 0 or -ENOMEM. */
int lane_new(enum chunk_kind kind, struct chunk_sink *sink, struct lane **out);
void lane_free(struct lane *lane); /* accepts NULL */

/* Recording starts, or resumes after a pause, at @from_ns. */
void lane_resume(struct lane *lane, uint64_t from_ns);

/*
 * Seals @batch and hands it to the sink. On -errno the batch is lost, its number is used again,
 * and the next chunk that gets through says CHUNK_AFTER_DROP.
 */
int lane_put(struct lane *lane, const struct lane_batch *batch);

/* Notes that items as new as @last_ns were lost before they reached a batch. */
void lane_drop(struct lane *lane, uint64_t last_ns);

#endif
