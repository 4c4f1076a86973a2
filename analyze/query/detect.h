/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the incidents of a database that is being written, and stores them. They depend on the data
 * alone, not on how it was split among updates.
 */
#ifndef PERFREEL_ANALYZE_QUERY_DETECT_H
#define PERFREEL_ANALYZE_QUERY_DETECT_H

#include <sqlite3.h>

#include "format/base/error.h"

/* Finds them all, as after an upgrade. A transaction is open. */
int detect_all(sqlite3 *db, struct error *err);

struct detector;

/* For one connection, which must outlive it. Gives NULL if memory runs out. */
struct detector *detector_new(void);
void detector_free(struct detector *detector); /* accepts NULL */

/*
 * Call before each commit. @from_ns is the earliest start of a window that was written since the
 * last update. If that said @more, and these only follow the ones seen, the cost is theirs;
 * otherwise it is that of all from a quarter of an hour before.
 *
 * With @more to come, an incident that goes on is explained anew only as it grows by an eighth.
 */
int detector_update(struct detector *detector, sqlite3 *db, int64_t from_ns, bool more,
		    struct error *err);

#endif
