/* SPDX-License-Identifier: Apache-2.0 */
/* What people read: the report for a terminal, and the same as a web page. */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_REPORT_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_REPORT_H

#include <sqlite3.h>
#include <stdio.h>

#include "format/base/error.h"

#define REPORT_DEFAULT_ROWS 15
#define REPORT_MAX_GROUPS 64

enum report_sort {
	SORT_WORST, /* the cgroups that were chosen for counting first, then as SORT_TOTAL */
	SORT_TOTAL,
	SORT_WAITS,
	SORT_P50,
	SORT_P99,
	SORT_MAX,
	SORT_CPU,
	SORT_NAME,
};

/* All zero gives the report that analyze prints. */
struct report_options {
	const char *cgroup; /* a glob, or NULL for all */
	bool has_depth;
	uint32_t depth; /* deeper cgroups count as their ancestor at this depth */
	bool fleet;	/* merge hosts, and paths that differ only in container ids */
	const char *groups[REPORT_MAX_GROUPS]; /* globs, each of which becomes one row */
	size_t group_count;
	enum report_sort sort;
	size_t rows;	/* of each table; 0 for REPORT_DEFAULT_ROWS */
	bool histogram; /* for each row; a report of one row always has it */
};

int report_print(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err);

/* Writes one page that needs nothing else. Ignores @sort, @rows and @histogram. */
int report_html(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err);

#endif
