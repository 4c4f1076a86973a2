/* SPDX-License-Identifier: Apache-2.0 */
/* What a recording that was cut from another says about itself, as facts in each keyframe. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_EXCERPT_H
#define PERFREEL_ANALYZE_INPUT_REEL_EXCERPT_H

#include "analyze/input/reel/setup.h"

#define EXCERPT_PREFIX "cut."
#define EXCERPT_FROM EXCERPT_PREFIX "from_ns"
#define EXCERPT_TO EXCERPT_PREFIX "to_ns"
#define EXCERPT_ORIGIN EXCERPT_PREFIX "origin_ns"
#define EXCERPT_RUN EXCERPT_PREFIX "run"

struct reel_excerpt {
	uint64_t from_ns; /* only this time counts */
	uint64_t to_ns;
	uint64_t origin_ns;		 /* when the original began */
	char run[2 * REEL_ID_BYTES + 1]; /* the original's id, or "" if that is not told */
};

bool reel_excerpt_has_fact(const char *key);

/* Adds its facts at @time_ns. Returns 0 or -ENOMEM. */
int reel_excerpt_encode(const struct reel_excerpt *excerpt, uint64_t time_ns,
			struct record_encoder *encoder);

/* Narrows @info to what the facts of @setup say, if they are those of a cut. */
void reel_excerpt_apply(const struct reel_setup *setup, struct input_info *info);

/*
 * Cuts of one run, and the run itself, may share time. Leaves that to the earliest of the @count
 * @inputs, which are sorted by host and start.
 */
void reel_excerpts_separate(struct input *const *inputs, size_t count, bool quiet);

#endif
