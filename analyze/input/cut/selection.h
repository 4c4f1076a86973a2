/* SPDX-License-Identifier: Apache-2.0 */
/* Finds which chunks of a run the replay of a stretch of time depends on, by reading it once. */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_SELECTION_H
#define PERFREEL_ANALYZE_INPUT_CUT_SELECTION_H

#include "analyze/input/reel/run.h"

struct lane_selection {
	struct reel_lane *lane;
	size_t first;
	size_t end;
	/* Only bytes that are no chunk can show that a lane lacks its head or its tail. */
	bool junk_before;
	bool junk_after;
};

struct selection {
	struct lane_selection state;
	struct lane_selection trace;
	bool is_closed; /* or else the recorder had not finished its last file */
};

/* Runs the input, which marks the chunks that are damaged. Returns 0 or -errno. */
int selection_find(struct selection *selection, struct reel_run *run, uint64_t from_ns,
		   uint64_t to_ns, struct error *err);

#endif
