/* SPDX-License-Identifier: Apache-2.0 */
/* Replays inputs into a database: all of them, or on failure none. */
#ifndef PERFREEL_ANALYZE_CLI_PIPELINE_H
#define PERFREEL_ANALYZE_CLI_PIPELINE_H

#include <sqlite3.h>

#include "analyze/input/input.h"
#include "analyze/model/moment.h"

struct pipeline_options {
	struct moment from;
	struct moment to;
	uint64_t interval_ns; /* or 0 */
	bool has_min_wait;
	uint64_t min_wait_ns; /* UINT64_MAX to keep no waits */
	unsigned int jobs;    /* how many inputs are replayed at once, or 0 to follow the CPUs */
	bool quiet;
};

/* Sets *@damaged if an input was only partly read. */
int pipeline_run(const struct input_list *inputs, const struct pipeline_options *options,
		 sqlite3 *db, bool *damaged, struct error *err);

#endif
