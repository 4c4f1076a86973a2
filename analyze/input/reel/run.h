/* SPDX-License-Identifier: Apache-2.0 */
/* One run of the recorder, as the chunk headers of its files describe it. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_RUN_H
#define PERFREEL_ANALYZE_INPUT_REEL_RUN_H

#include <sys/stat.h>

#include "analyze/input/input.h"
#include "format/base/hash.h"
#include "format/reader.h"

#define REEL_KIND "reel" /* in struct input_info */

/* Runs that were joined with cat share a file. */
struct reel_file {
	unsigned int users;
	int fd; /* or -1, to open the path again */
	dev_t device;
	ino_t inode;
	char path[];
};

/* Has one user and no descriptor. Returns NULL when memory runs out. */
struct reel_file *reel_file_new(const char *path, const struct stat *st);
void reel_file_put(struct reel_file *file);

/* A run's share of one file. */
struct reel_part {
	struct reel_part *next;
	struct reel_file *file;
	uint32_t last_file_seq;
	bool has_junk; /* bytes that are no whole chunk, from the first offset to the last */
	uint64_t first_junk;
	uint64_t last_junk;
	bool was_read;
	bool was_deleted; /* since it was scanned, and that is reported */
	struct event_source source;
};

struct reel_part *reel_part_new(struct reel_file *file); /* or NULL */

/* As in struct chunk_header, without what the whole run shares. */
struct reel_chunk {
	struct reel_part *part;
	uint64_t offset;
	uint64_t seq;
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t first_ns; /* moves up once its losses are taken out */
	uint64_t stated_first_ns;
	uint64_t whole_ns;
	uint64_t due_ns; /* nothing in this chunk or a later one is older */
	int64_t wall_offset_ns;
	uint32_t size;
	uint32_t payload_bytes;
	uint32_t items;
	uint32_t file_seq;
	uint32_t files_missing; /* how many of the run's earlier files were not given */
	uint8_t flags;
	bool damaged; /* and reported */
	bool gaps_known;
	bool was_wanted; /* something has tried to load it */
};

/* Whether nothing is missing between @chunk and the one before it in its lane, which must exist. */
static inline bool reel_chunk_follows_on(const struct reel_chunk *chunk)
{
	return chunk->seq == chunk[-1].seq + 1 && !(chunk->flags & CHUNK_AFTER_DROP);
}

/* In the order of their numbers, once the run is sorted. */
struct reel_lane {
	struct reel_chunk *chunks;
	size_t count;
	size_t capacity;
};

static inline bool reel_lane_has_ended(const struct reel_lane *lane)
{
	return lane->count && lane->chunks[lane->count - 1].flags & CHUNK_LAST;
}

struct reel_run {
	struct input input;
	struct reel_identity identity;
	struct reel_part *parts;
	struct reel_lane state;
	struct reel_lane trace;
	uint64_t closed_files; /* one more than the last file number with an index */
	bool is_traced;	       /* it has a trace lane, though none of that may be left */
	char *host;
	const atomic_bool *follow_until; /* as in struct input_options */
	UT_hash_handle hh;
};

void reel_run_free(struct reel_run *run);

/* These return 0 or -ENOMEM. The second is for a sorted run, and a chunk that comes next in it. */
int reel_run_add_chunk(struct reel_run *run, struct reel_part *part,
		       const struct reader_item *item);
int reel_run_append_chunk(struct reel_run *run, struct reel_part *part,
			  const struct reader_item *item);

/* Orders the chunks and the parts. Of several copies of a chunk it keeps a sound one. */
int reel_run_sort(struct reel_run *run, struct error *err);

/* Says on stderr that @chunk is lost, and why. */
void reel_run_damage(struct reel_run *run, struct reel_chunk *chunk, const char *cause);

/* Sets due_ns from first_ns. */
void reel_lane_schedule(struct reel_lane *lane);

/* Reads payloads, keeping one file open. Starts zeroed. */
struct reel_loader {
	const struct reel_file *file;
	int own_fd;
	struct reader *reader;
	struct buf payload;
};

/* Returns 0, -EBADMSG once the damage is reported, or another -errno. */
int reel_loader_load(struct reel_loader *loader, struct reel_run *run, struct reel_chunk *chunk,
		     struct error *err);
void reel_loader_done(struct reel_loader *loader);

#endif
