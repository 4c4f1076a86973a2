// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/text/layout.h"

#define GUTTER 2
#define MIN_NAME_COLUMNS 12
#define MIN_PROSE_COLUMNS 28

/* Prints @text from column @indent, where the cursor stands, and ends the line. */
static void wrap_from(FILE *out, size_t indent, const char *text)
{
	size_t room = max_u64(sub_or_zero(LAYOUT_COLUMNS, indent), 2);

	for (;;) {
		size_t size = text_fit(text, room), cut = size;

		/* A number stays with its unit. */
		while (text[size] && cut &&
		       (text[cut] != ' ' || (text[cut - 1] >= '0' && text[cut - 1] <= '9')))
			cut--;
		if (cut)
			size = cut;
		fprintf(out, "%.*s\n", (int)size, text);
		text += size + strspn(text + size, " ");
		if (!*text)
			return;
		fprintf(out, "%*s", (int)indent, "");
	}
}

void layout_wrap(FILE *out, const char *lead, const char *text)
{
	fputs(lead, out);
	wrap_from(out, text_width(lead), text);
}

void table_cell(struct text_table *table, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsay(&table->cells, fmt, args);
	va_end(args);
	buf_put_u8(&table->cells, 0);
}

void table_cells(struct text_table *table, const char *cells)
{
	for (; *cells; cells++)
		buf_put_u8(&table->cells, *cells == '|' ? 0 : (uint8_t)*cells);
	buf_put_u8(&table->cells, 0);
}

static const char *next_cell(const char *cell)
{
	return cell + strlen(cell) + 1;
}

static void measure(const struct text_table *table, size_t columns, size_t *widths)
{
	const char *start = (const char *)table->cells.data, *end = start + table->cells.size;
	size_t column = 0, room = LAYOUT_COLUMNS - GUTTER;

	for (const char *cell = start; cell < end; cell = next_cell(cell), column++)
		widths[column % columns] = max_u64(widths[column % columns], text_width(cell));
	if (table->align[columns - 1] == 'l')
		widths[columns - 1] = min_u64(widths[columns - 1], MIN_PROSE_COLUMNS);
	for (column = 1; column < columns; column++)
		room = sub_or_zero(room, widths[column] + GUTTER);
	widths[0] = min_u64(widths[0], max_u64(room, MIN_NAME_COLUMNS));
}

/* Returns the cell after the row. */
static const char *print_row(FILE *out, const char *align, const size_t *widths, const char *cell)
{
	size_t at = 0, start = GUTTER;

	for (size_t column = 0; align[column]; cell = next_cell(cell), column++) {
		size_t width = text_width(cell), from = start;

		start += widths[column] + GUTTER;
		if (!width)
			continue;
		if (align[column] == 'r')
			from += widths[column] - width;
		fprintf(out, "%*s", (int)(from - at), "");
		at = from + width;
		if (width > widths[column] || at > LAYOUT_COLUMNS) {
			wrap_from(out, from, cell);
			at = 0;
		} else {
			fputs(cell, out);
		}
	}
	if (at)
		fputc('\n', out);
	return cell;
}

int table_finish(struct text_table *table, FILE *out, struct error *err)
{
	const char *cell = (const char *)table->cells.data;
	size_t widths[TABLE_MAX_COLUMNS] = { 0 };
	int ret = table->cells.failed ? error_nomem(err) : 0;

	if (!ret && cell) {
		measure(table, strlen(table->align), widths);
		while (cell < (const char *)table->cells.data + table->cells.size)
			cell = print_row(out, table->align, widths, cell);
	}
	buf_done(&table->cells);
	table->cells = (struct buf){ 0 };
	return ret;
}
