/* SPDX-License-Identifier: Apache-2.0 */
/* Sentences and tables that fit a terminal. All text given here has been through text_clean(). */
#ifndef PERFREEL_ANALYZE_OUTPUT_TEXT_LAYOUT_H
#define PERFREEL_ANALYZE_OUTPUT_TEXT_LAYOUT_H

#include <stdio.h>

#include "format/base/buf.h"
#include "format/base/error.h"
#include "format/base/units.h"

#define LAYOUT_COLUMNS 100
#define TABLE_MAX_COLUMNS 12

/* Appends to the string in @text. */
void say(struct buf *text, const char *fmt, ...) printf_like(2, 3);
/* The same for text that nobody has cleaned yet. */
void say_clean(struct buf *text, const char *raw);
/* The string so far; "" if it is empty or memory ran out. */
const char *said(const struct buf *text);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* "81%". Only nothing is "0%" and only all is "100%". */
struct units_text layout_share(uint64_t part, uint64_t whole);
/* As units_count(), but a small number is not rounded to 0. */
struct units_text layout_number(double number);
/* A date in UTC, or seconds as the trace gave them. */
struct units_text layout_time(int64_t ns, bool epoch);

/* The columns that @text takes. Errs on the wide side, and does not depend on the locale. */
size_t layout_width(const char *text);
/* Appends @text, with "..." for its middle if it is wider than @width. */
void layout_elide(struct buf *out, const char *text, size_t width);
/* Prints @lead and then @text, whose further lines start where its first did. */
void layout_wrap(FILE *out, const char *lead, const char *text);

/*
 * Cells are added row by row, headings first. A first cell that is too wide gets a line of its own,
 * and a last cell that is aligned left wraps.
 */
struct table {
	const char *align; /* 'l' or 'r' for each column */
	struct buf cells;
};

void table_cell(struct table *table, const char *fmt, ...) printf_like(2, 3);
/* Adds a cell for each part of @cells between bars. */
void table_cells(struct table *table, const char *cells);
/* Prints the table and frees its cells. */
int table_finish(struct table *table, FILE *out, struct error *err);

#endif
