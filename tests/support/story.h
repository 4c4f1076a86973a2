/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run of the simulated scheduler, written to rotated files in test_dir() as a recorder would
 * write it, and kept beside them as the truth. The seed also picks the kernel and the machine.
 */
#ifndef PERFREEL_TESTS_SUPPORT_STORY_H
#define PERFREEL_TESTS_SUPPORT_STORY_H

#include "tests/support/sim.h"

#define STORY_CGROUPS 5 /* cgroup N is "/N" */
#define STORY_FILES 3
#define STORY_TICKS 48
#define STORY_TICKS_PER_KEY 8
#define STORY_TICKS_PER_FILE (STORY_TICKS / STORY_FILES)
#define STORY_MAX_TID 128

/* What befalls the recorder. */
enum mishap {
	MISHAP_LOSS = 1 << 0,  /* a CPU's ring overflows */
	MISHAP_PAUSE = 1 << 1, /* tracing stops for a while */
	MISHAP_DROP = 1 << 2,  /* the disk stalls, and chunks are dropped */
	MISHAP_KILL = 1 << 3,  /* before the last tick is written */
};

/* A quarter of a second, which is a chunk of each lane. */
struct tick {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t start_offset; /* in its file */
	uint64_t end_offset;
	bool lost_events;
	bool troubled; /* by a mishap, or as a test sees fit */
};

struct story {
	struct sim sim;
	struct synth *synth;
	uint64_t dice;
	uint32_t tids[STORY_MAX_TID * 2]; /* by the simulator's, which are in no kernel's order */
	uint32_t last_tid;
	uint32_t freed_tid;
	struct {
		uint32_t home;
		bool alive;
		uint64_t passed_ns; /* when the tid was last handed out, or stepped over */
	} threads[STORY_MAX_TID];
	bool has_churn; /* threads come and go several times a second, and tids are used again */
	bool has_moves;

	const char *paths[STORY_FILES];
	struct tick ticks[STORY_TICKS];
	struct sim_wait *waits; /* in the order of their ends */
	size_t wait_count;
	size_t wait_capacity;
};

void story_write(struct story *story, uint64_t seed, unsigned int mishaps);
void story_done(struct story *story);

/* What the counter "cycles" gained in a window. */
static inline uint64_t story_count(uint32_t cgroup, uint64_t window_start_ns)
{
	return window_start_ns + cgroup;
}

#endif
