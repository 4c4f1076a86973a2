/* SPDX-License-Identifier: Apache-2.0 */
/* The table that perf stat prints for people, in any locale. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_TABLE_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_TABLE_H

#include "analyze/input/perf_stat/row.h"

/* Changes @line, and returns NULL or what is wrong with it. Sets @row's time even then. */
const char *stat_row_parse_table(char *line, struct stat_row *row);

/* Whether @line is the "seconds time elapsed" that ends a table. *@out_ns is 0 if it is garbled. */
bool stat_table_parse_elapsed(const char *line, uint64_t *out_ns);

#endif
