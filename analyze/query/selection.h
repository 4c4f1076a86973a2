/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The part of a database that an export takes. Whatever reads it goes in an order made of names and
 * times alone, never of row ids, so that the same data always gives the same bytes.
 */
#ifndef PERFREEL_ANALYZE_QUERY_SELECTION_H
#define PERFREEL_ANALYZE_QUERY_SELECTION_H

#include "analyze/query/range.h"

/* Of a window w of a run r. In any other input, a window without a length is an instant. */
#define UNKNOWN_DURATION "w.duration_ns IS NULL AND r.kind = 'perf stat'"

/* Starts zeroed but for the first four. */
struct selection {
	struct sql sql;	    /* keeps the first failure of all that reads the selection */
	const char *cgroup; /* as in struct scope */
	struct range_bound from, to;

	struct range range;
	struct buf paths; /* a JSON array of ids; empty for all */
};

/* Fails if --cgroup, or --from and --to, take nothing. Both return the status. */
int selection_load(struct selection *selection);
int selection_done(struct selection *selection);

/* What makes a database unfit for some export, or calls for a notice. */
enum peculiarity {
	HAS_NO_DATE,
	HAS_NO_DURATION,
	HAS_RECUT_WINDOWS, /* analyze --interval cut a recording's trace apart from its counters */
	HAS_THINNED_WAITS,
};

bool selection_has(struct selection *selection, enum peculiarity peculiarity);

/* The parameters ?1 to ?5, for range.h's conditions and for these. */
#define SELECTION_VALUES(selection)        \
	RANGE_VALUES(&(selection)->range), \
		(selection)->paths.size ? SQL_TEXT(said(&(selection)->paths)) : SQL_NULL
#define SELECTED_PATH(id) " (?5 IS NULL OR " id " IN (SELECT value FROM json_each(?5))) "
/* For a view with a host and a cgroup. */
#define SELECTED_CGROUP                                                            \
	" (?5 IS NULL OR (host, cgroup) IN (SELECT p.host, p.cgroup FROM v_path p" \
	" WHERE p.id IN (SELECT value FROM json_each(?5)))) "
#define SELECTED_WINDOWS " (SELECT id FROM t_window w WHERE" RANGE_TAKES("w") ") "

#endif
