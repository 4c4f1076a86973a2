/* SPDX-License-Identifier: Apache-2.0 */
/* The report for a terminal. */
#ifndef PERFREEL_ANALYZE_OUTPUT_REPORT_H
#define PERFREEL_ANALYZE_OUTPUT_REPORT_H

#include <sqlite3.h>
#include <stdio.h>

#include "format/error.h"

/* All zero gives the report that analyze prints. */
struct report_options {
	const char *cgroup; /* a glob, or NULL for all */
};

int report_print(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err);

#endif
