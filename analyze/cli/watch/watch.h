/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps a database current with a recorder's folder. docs/watch.md describes what users see. */
#ifndef PERFREEL_ANALYZE_CLI_WATCH_WATCH_H
#define PERFREEL_ANALYZE_CLI_WATCH_WATCH_H

#include <stdatomic.h>

#include "analyze/cli/watch/monitor.h"

struct watch_options {
	const char *folder;
	const char *db_path;
	uint64_t keep_ns;
	uint64_t older_than_ns;
	uint64_t min_wait_ns;
	const atomic_bool *stop;
};

/* Runs until *@options->stop. Once it has started, it outlives any failure and tries again. */
int watch_run(const struct watch_options *options, struct monitor *monitor, struct error *err);

#endif
