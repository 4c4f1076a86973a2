/* SPDX-License-Identifier: Apache-2.0 */
/* What watch does with each window once the database has it: judge, save, publish and show. */
#ifndef PERFREEL_ANALYZE_CLI_WATCH_MONITOR_H
#define PERFREEL_ANALYZE_CLI_WATCH_MONITOR_H

#include "analyze/cli/watch/publisher.h"
#include "analyze/cli/watch/saver.h"
#include "analyze/query/triggers.h"

/* Starts zeroed but for the first four. */
struct monitor {
	struct publisher_options publishing;
	struct saver saver; /* unused unless it has a folder */
	struct triggers triggers;
	bool quiet;

	struct publisher *publisher;
	struct watch_health health;
	bool shows_table;
	bool is_behind;
	bool is_starved;
	int64_t seen_ns;  /* windows up to here have been dealt with */
	int64_t told_ns;  /* and incidents that start up to here */
	int64_t shown_ns; /* where the table on the screen ends */

	/* These two are on the monotonic clock. */
	int64_t last_window_ns;
	int64_t table_due_ns;
};

/* What @db holds already is not dealt with again. Call monitor_done() even after a failure. */
int monitor_init(struct monitor *monitor, sqlite3 *db, struct error *err);
/* Saves what is pending, and writes the metrics a last time. */
void monitor_done(struct monitor *monitor);

/* Deals with the windows that are new. These tell of a failure on stderr, and go on. */
void monitor_take_windows(struct monitor *monitor, sqlite3 *db);
/* Call it now and then while the folder has nothing more. */
void monitor_idle(struct monitor *monitor, sqlite3 *db);
void monitor_fail(struct monitor *monitor, const struct error *err);
/* Updates the metrics, and their file if that is due or else if @now. */
void monitor_publish(struct monitor *monitor, bool now);

#endif
