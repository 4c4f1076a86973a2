/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of perf stat -j. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_JSON_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_JSON_H

#include "analyze/input/perf_stat/row.h"

/* Changes @line, and returns NULL or what is wrong with it. */
const char *stat_row_parse_json(char *line, struct stat_row *row);

#endif
