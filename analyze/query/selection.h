/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The part of a database that an export takes. Whatever reads it goes in an order made of names and
 * times alone, never of row ids, so that the same data always gives the same bytes.
 */
#ifndef PERFREEL_ANALYZE_QUERY_SELECTION_H
#define PERFREEL_ANALYZE_QUERY_SELECTION_H

#include "analyze/store/sql.h"

/* Of a window w of a run r. In any other input, a window without a length is an instant. */
#define UNKNOWN_DURATION "w.duration_ns IS NULL AND r.kind = 'perf stat'"

struct selection {
	struct sql sql;	    /* keeps the first failure of all that reads the selection */
	const char *cgroup; /* a glob, or NULL for all */
};

/* What makes a database unfit for some export, or calls for a notice. */
enum peculiarity {
	HAS_NO_DATE,
	HAS_NO_DURATION,
	HAS_RECUT_WINDOWS, /* analyze --interval cut a recording's trace apart from its counters */
	HAS_THINNED_WAITS,
};

bool selection_has(struct selection *selection, enum peculiarity peculiarity);

/* Fails if the glob matches nothing. Returns the status. */
int selection_check(struct selection *selection);

/* The parameters of a query on the selection: ?1 is the glob. */
#define SELECTION_VALUES(selection) SQL_TEXT((selection)->cgroup)

#endif
