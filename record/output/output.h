/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Where chunks go: a file, stdout, or a folder of rotated files. A thread of its own does the
 * writing, behind a bounded queue, so a slow or full disk drops chunks and blocks nobody.
 */
#ifndef PERFREEL_RECORD_OUTPUT_OUTPUT_H
#define PERFREEL_RECORD_OUTPUT_OUTPUT_H

#include "format/base/error.h"
#include "format/chunk.h"
#include "record/output/folder.h"

struct output;

struct output_config {
	const char *target; /* FILE, DIR/ or "-" */
	const char *host;   /* goes into the names of rotated files */
	struct reel_identity identity;
	struct output_bound rotate; /* for a folder */
	struct output_bound keep;
	bool is_folder; /* even without a slash at its end */
	bool force;	/* replace an existing FILE */
};

/* Fails at once on a bad target, or on a folder that another recorder holds. */
int output_new(const struct output_config *config, struct output **out, struct error *err);
void output_free(struct output *output); /* accepts NULL; removes a file that holds nothing */

/* Any thread may put. */
struct chunk_sink *output_sink(struct output *output);

/* Whether the file is due for rotation, or a new one is needed after a failed write. */
bool output_wants_rotation(struct output *output, uint64_t now_ns);
/* Makes the next CHUNK_KEYFRAME chunk the first of a new file. Does nothing unless to a folder. */
void output_rotate(struct output *output, uint64_t now_ns);

/* A failure since the last call that recording outlives: its errno and a literal, or 0. */
int output_take_failure(struct output *output, const char **out_operation);
/* Whether nothing more can ever be written, as to a closed pipe or a FILE on a full disk. */
bool output_is_dead(struct output *output);

/* Writes what is queued, then syncs and closes. Reports why the output died, if it did. */
int output_finish(struct output *output, struct error *err);
uint64_t output_written_bytes(struct output *output);

#endif
