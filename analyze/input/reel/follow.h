/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Adds to a run the chunks that its recorder goes on to write, from file to file. It takes only
 * what is sound and in order. At anything else it stops, and leaves that to a later reading of the
 * whole files.
 */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_FOLLOW_H
#define PERFREEL_ANALYZE_INPUT_REEL_FOLLOW_H

#include "analyze/input/reel/run.h"

struct reel_follower {
	struct reel_run *run;
	struct reel_part *part; /* the newest */
	uint64_t offset;	/* in it, of what has not been taken */
	size_t chunks;		/* taken so far */
	unsigned int idle_polls;
};

/* Returns whether @run, which is sorted, may have more to come. */
bool reel_follower_init(struct reel_follower *follower, struct reel_run *run);

/*
 * Takes what is new, or else sleeps for a moment. All before @played_ns has been sent, so no chunk
 * may reach back there. Returns 1 to be called again, 0 once the run has ended, fallen silent or
 * grown as long as it should in memory, or -errno.
 */
int reel_follower_poll(struct reel_follower *follower, uint64_t played_ns, struct error *err);

#endif
