/* SPDX-License-Identifier: Apache-2.0 */
/* Sentences and tables that fit a terminal. All text given here has been through text_clean(). */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_LAYOUT_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_LAYOUT_H

#include <stdio.h>

#include "analyze/query/words.h"

#define LAYOUT_MAX_COLUMNS 400
#define TABLE_MAX_COLUMNS 12

/* The width to fit: that of $COLUMNS, or of the terminal, or else 100. */
size_t layout_columns(void);

/* Prints an empty line and a short title. */
void layout_title(FILE *out, const char *fmt, ...) printf_like(2, 3);
/*
 * Prints @lead and then @text, whose further lines start where its first did. Only a single word
 * ever passes the width.
 */
void layout_wrap(FILE *out, const char *lead, const char *text);

/*
 * Cells are added row by row, headings first. A first cell that is too wide gets a line of its own,
 * and a last cell that is aligned left wraps. Columns that do not fit follow below, with the first.
 */
struct text_table {
	const char *align; /* 'l' or 'r' for each column */
	struct buf cells;
};

void table_cell(struct text_table *table, const char *fmt, ...) printf_like(2, 3);
/* Adds a cell for each part of @cells between bars. */
void table_cells(struct text_table *table, const char *cells);
/* Adds a duration, or "-" unless it is @known; and a count. */
void table_duration(struct text_table *table, bool known, uint64_t ns);
void table_count(struct text_table *table, uint64_t count);
/* Prints the table and frees its cells. */
int table_finish(struct text_table *table, FILE *out, struct error *err);

#endif
