/* SPDX-License-Identifier: Apache-2.0 */
/* What watch tells monitoring: metrics in a file and over HTTP, and the latest PerfStatistics. */
#ifndef PERFREEL_ANALYZE_CLI_WATCH_PUBLISHER_H
#define PERFREEL_ANALYZE_CLI_WATCH_PUBLISHER_H

#include "analyze/cli/watch/server.h"
#include "analyze/query/scope.h"

struct publisher;

struct publisher_options {
	const char *db_path;
	const char *metrics_path; /* or NULL */
	bool listens;
	struct server_address address;
	bool quiet;
};

/* How watch itself is doing. */
struct watch_health {
	int64_t latest_ns;  /* the end of the latest window, or 0 */
	bool has_caught_up; /* at least once; until then totals would look like a burst */
	uint64_t failures;
	uint64_t saved, saves_skipped, saves_failed;
};

/* Borrows @options, and starts to listen. */
int publisher_new(const struct publisher_options *options, struct publisher **out,
		  struct error *err);
void publisher_free(struct publisher *publisher); /* accepts NULL */

/* Adds the windows of @scope, which follow those added before, to the totals. @db never changes. */
int publisher_add(struct publisher *publisher, sqlite3 *db, const struct scope *scope,
		  struct error *err);
/* Takes @health, and replaces the file of metrics if that is due, or else if @now. */
int publisher_update(struct publisher *publisher, const struct watch_health *health, bool now,
		     struct error *err);

#endif
