/* SPDX-License-Identifier: Apache-2.0 */
/* What every keyframe of a run restates, and all else needs: facts, formats and counters. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_SETUP_H
#define PERFREEL_ANALYZE_INPUT_REEL_SETUP_H

#include "analyze/input/reel/run.h"
#include "analyze/input/tracepoint/tracepoint.h"
#include "format/base/intmap.h"

struct reel_fact {
	struct record_fact fact;
	UT_hash_handle hh;
	char text[];
};

/* Starts zeroed. */
struct reel_setup {
	struct reel_fact *facts; /* by key */
	size_t fact_bytes;
	struct intmap counters; /* by id: struct record_counter */
	struct tracepoints *tracepoints;
	bool big_endian;
	bool has_bad_format;
};

/*
 * Reads the state lane as far as its first whole keyframe. Formats are learnt only with @names,
 * which is borrowed.
 */
int reel_setup_read(struct reel_setup *setup, struct reel_run *run, struct names *names,
		    struct error *err);
void reel_setup_done(struct reel_setup *setup);

/* Whether the formats are enough to trust what is decoded with them. */
bool reel_setup_can_decode(const struct reel_setup *setup);

const char *reel_setup_fact(const struct reel_setup *setup, const char *key, const char *fallback);

/* These copy. They return 1 for news, 0 for a restatement, or -errno. */
int reel_setup_add_fact(struct reel_setup *setup, const struct record_fact *fact,
			struct error *err);
int reel_setup_add_counter(struct reel_setup *setup, const struct record_counter *counter,
			   struct error *err);

/* Decodes a state chunk. Returns 0, -EBADMSG once the damage is reported, or another -errno. */
int reel_load_records(struct reel_loader *loader, struct reel_run *run, struct reel_chunk *chunk,
		      struct record_list *list, struct error *err);

#endif
