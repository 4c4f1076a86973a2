/* SPDX-License-Identifier: Apache-2.0 */
/* Replays inputs into a database: all of them, or on failure none. */
#ifndef PERFREEL_ANALYZE_CLI_PIPELINE_H
#define PERFREEL_ANALYZE_CLI_PIPELINE_H

#include <sqlite3.h>

#include "analyze/input/foreign/name_table.h"
#include "analyze/input/input.h"
#include "analyze/model/moment.h"

struct pipeline_options {
	struct moment from;
	struct moment to;
	uint64_t interval_ns; /* or 0 */
	bool has_min_wait;
	uint64_t min_wait_ns; /* UINT64_MAX to keep no waits */
	unsigned int jobs;    /* how many inputs are replayed at once, or 0 to follow the CPUs */
	const struct name_table *names; /* for all cgroups of the database, or NULL */
	bool quiet;
	bool is_new; /* db_create_blank() has just made the database, in a file */
	/*
	 * If set, the replay is live: each window is committed as it closes, and then this is
	 * called with no transaction open. It may compact. It returns 0, or a -errno that ends the
	 * run.
	 */
	int (*synced)(void *context, sqlite3 *db, struct error *err);
	void *context;
};

/*
 * Sets *@damaged if an input was only partly read. A live replay fails with -EAGAIN once another
 * program has written to the database, and may then be started again.
 */
int pipeline_run(const struct input_list *inputs, const struct pipeline_options *options,
		 sqlite3 *db, bool *damaged, struct error *err);

#endif
