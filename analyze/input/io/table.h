/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Two columns of a table as people save it: with tabs, commas, semicolons or bars, quotes,
 * comments, empty rows, a title, and other columns in any order.
 */
#ifndef PERFREEL_ANALYZE_INPUT_IO_TABLE_H
#define PERFREEL_ANALYZE_INPUT_IO_TABLE_H

#include "format/base/error.h"

struct table_format {
	/* What a header may call each column, in any case, with bars between. The first is its
	 * name. */
	const char *columns[2];
	/* If set, a table of just the two needs no header: this knows a value of the first. */
	bool (*is_key)(const char *text);
	int (*add_row)(void *context, const char *first, const char *second, struct error *err);
};

/* Fails at the first row that is broken or that add_row() refuses, naming the line. */
int table_read(const char *path, const struct table_format *format, void *context, bool quiet,
	       struct error *err);

#endif
