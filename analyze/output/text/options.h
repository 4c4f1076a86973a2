/* SPDX-License-Identifier: Apache-2.0 */
/* What a report shows, and in which order. */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_OPTIONS_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_OPTIONS_H

#include "analyze/query/scope.h"

#define REPORT_DEFAULT_ROWS 15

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
	struct scope scope;
	enum report_sort sort;
	size_t rows;	/* of each table; 0 for REPORT_DEFAULT_ROWS */
	bool json;	/* for scripts, and by default with all rows */
	bool histogram; /* for each row; a report of one row always has it */
};

#endif
