/* SPDX-License-Identifier: Apache-2.0 */
/* What people read: the report for a terminal, and the same as a web page. */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_REPORT_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_REPORT_H

#include <sqlite3.h>
#include <stdio.h>

#include "analyze/output/text/options.h"
#include "format/base/error.h"

int report_print(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err);

/* Writes one page that needs nothing else. Ignores @sort, @rows and @histogram. */
int report_html(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err);

#endif
