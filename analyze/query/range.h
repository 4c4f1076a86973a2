/* SPDX-License-Identifier: Apache-2.0 */
/* The windows that --from and --to take: whole, and every one that overlaps. */
#ifndef PERFREEL_ANALYZE_QUERY_RANGE_H
#define PERFREEL_ANALYZE_QUERY_RANGE_H

#include "analyze/model/moment.h"
#include "analyze/query/words.h"
#include "analyze/store/sql.h"

/* Zeroed, it is no bound. */
struct range_bound {
	struct moment moment;
	bool time_of_day; /* the moment counts from midnight UTC, of the day that the data has */
	bool is_strict;	  /* as --from, it takes no window that starts earlier, and so needs no scan
			   */
};

/* Takes what moment_parse() does, and a time of day such as "14:03" or "15:03:07.5+01:00". */
int range_bound_parse(const char *text, struct range_bound *out, struct error *err);

struct range {
	bool chosen;		/* there is a bound */
	int64_t from_ns, to_ns; /* as asked, or the ends of time */

	/* Of the windows taken. If there is no bound, only range_measure() fills these. */
	int64_t start_ns, end_ns;
	uint64_t windows;
	bool epoch; /* times are dates */
};

/* Fails if the bounds take no window. Reads nothing if there are none. */
void range_load(struct range *range, struct sql *sql, struct range_bound from,
		struct range_bound to);
void range_measure(struct range *range, struct sql *sql);

/* A time as short as it can be and still be typed back: without the date, if all has the same. */
struct units_text range_time_text(const struct range *range, int64_t ns);

/*
 * For a figure that need not be exact, of a range that may be weeks long: the windows whose id this
 * divides are about @most.
 */
static inline uint64_t range_stride(const struct range *range, uint64_t most)
{
	return range->windows / most | 1;
}

/* Appends "3 windows, from 2026-01-31 14:03:00.000 to 2026-01-31 14:03:03.000 UTC". */
void range_say(struct buf *out, const struct range *range);

/*
 * SQL that is true if a row with a window's start_ns and duration_ns is taken, where @w is its
 * alias. RANGE_VALUES() gives the parameters ?1 to ?4. What is not by window, such as a gap, is
 * taken if RANGE_MEETS(its start, its end).
 */
#define RANGE_TAKES(w)                                                                        \
	" (" w ".start_ns >= ?3 AND " w ".start_ns < ?2 AND " w ".start_ns + max(coalesce(" w \
	".duration_ns, 1), 1) > ?1) "
#define WINDOW_IN_RANGE RANGE_TAKES("w")
#define RANGE_MEETS(start, end) " (" start " < ?4 AND max(" end ", " start " + 1) > ?3) "
#define GAP_IN_RANGE RANGE_MEETS("g.start_ns", "g.end_ns")
#define ERROR_IN_RANGE RANGE_MEETS("time_ns", "time_ns")
#define RANGE_VALUES(range)                                               \
	SQL_INT((range)->from_ns), SQL_INT((range)->to_ns),               \
		SQL_INT((range)->chosen ? (range)->start_ns : INT64_MIN), \
		SQL_INT((range)->chosen ? (range)->end_ns : INT64_MAX)

#endif
