/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of perf stat -x. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_CSV_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_CSV_H

#include "analyze/input/perf_stat/row.h"

#define STAT_SEPARATOR_BYTES 8

/* Changes @line, and returns NULL or what is wrong with it. */
const char *stat_row_parse_csv(char *line, const char *separator, struct stat_row *row);

/* Returns whether @line is a row with a count, and sets @separator. */
bool stat_row_find_separator(const char *line, char separator[STAT_SEPARATOR_BYTES]);

#endif
