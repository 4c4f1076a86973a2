/* SPDX-License-Identifier: Apache-2.0 */
/* Sentences and tables that fit a terminal. All text given here has been through text_clean(). */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_LAYOUT_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_LAYOUT_H

#include <stdio.h>

#include "analyze/query/words.h"

#define LAYOUT_COLUMNS 100
#define TABLE_MAX_COLUMNS 12

/* Prints @lead and then @text, whose further lines start where its first did. */
void layout_wrap(FILE *out, const char *lead, const char *text);

/*
 * Cells are added row by row, headings first. A first cell that is too wide gets a line of its own,
 * and a last cell that is aligned left wraps.
 */
struct text_table {
	const char *align; /* 'l' or 'r' for each column */
	struct buf cells;
};

void table_cell(struct text_table *table, const char *fmt, ...) printf_like(2, 3);
/* Adds a cell for each part of @cells between bars. */
void table_cells(struct text_table *table, const char *cells);
/* Prints the table and frees its cells. */
int table_finish(struct text_table *table, FILE *out, struct error *err);

#endif
