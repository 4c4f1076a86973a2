/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Merges old windows into longer ones and drops the oldest, in one transaction. The cost follows
 * what has come of age since the last time, not the size of the database.
 */
#ifndef PERFREEL_ANALYZE_STORE_COMPACT_H
#define PERFREEL_ANALYZE_STORE_COMPACT_H

#include "analyze/store/sql.h"

#define COMPACT_DEFAULT_AGE_NS (3600 * NS_PER_S)
#define COMPACT_DEFAULT_INTERVAL_NS (60 * NS_PER_S)

/* Ages count back from the end of the latest window. */
struct compact_options {
	uint64_t older_than_ns;
	uint64_t interval_ns;
	uint64_t keep_ns; /* or 0 for all */
	/* Rewrites the file if much of it is then free. Otherwise later writes use that room. */
	bool shrink;
	/* Called after an upgrade of the schema, before anything is merged. May be NULL. */
	int (*upgraded)(sqlite3 *db, struct error *err);
};

struct compact_outcome {
	uint64_t merged; /* windows, which became */
	uint64_t made;
	uint64_t dropped;
	bool committed; /* so a failure was only one to shrink */
};

/* No transaction may be open. A live store on the same connection can go on afterwards. */
int compact_run(sqlite3 *db, const struct compact_options *options, struct compact_outcome *out,
		struct error *err);

#endif
