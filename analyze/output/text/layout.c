// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/text/layout.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DEFAULT_COLUMNS 100
#define MIN_COLUMNS 40
#define MIN_INDENT 4
#define GUTTER 2
#define MIN_NAME_COLUMNS 12
#define MIN_PROSE_COLUMNS 16

size_t layout_columns(void)
{
	unsigned long columns = strtoul(getenv("COLUMNS") ?: "", NULL, 10);
	struct winsize size;

	if (!columns && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
		columns = size.ws_col;
	return columns ? (size_t)min_u64(max_u64(columns, MIN_COLUMNS), LAYOUT_MAX_COLUMNS) :
			 DEFAULT_COLUMNS;
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* A number stays with its unit, "pod" or "docker" with its id, and "/" with "(root)". */
static bool may_break(const char *text, size_t at)
{
	const char *next = text + at + 1;

	return text[at] == ' ' && !(is_digit(text[at - 1]) && strcspn(next, " ,.:;)") <= 2) &&
	       strspn(next, "0123456789abcdef") < 8 && strncmp(next, "(root)", 6) != 0;
}

/* How many bytes go on a line with @room. A word is never split, so that a path can be pasted. */
static size_t line_size(const char *text, size_t room)
{
	size_t size = text_fit(text, room);

	if (!text[size])
		return size;
	for (size_t cut = size; cut; cut--)
		if (may_break(text, cut))
			return cut;
	for (size_t cut = size; cut; cut--)
		if (text[cut] == ' ')
			return cut;
	return size + strcspn(text + size, " ");
}

/* Prints @text from column @indent, which the cursor at @at has not passed, and ends the line. */
static void wrap_from(FILE *out, size_t at, size_t indent, const char *text)
{
	size_t columns = layout_columns();

	do {
		size_t size, width, from = indent;

		text += strspn(text, " ");
		size = line_size(text, sub_or_zero(columns, indent));
		width = text_width(text) - text_width(text + size);
		/* A word that is too long for its column starts further left. */
		if (indent + width > columns && indent > MIN_INDENT)
			from = (size_t)max_u64(sub_or_zero(columns, width), MIN_INDENT);
		if (at && at >= from && from < indent) {
			fputc('\n', out);
			at = 0;
		}
		fprintf(out, "%*s%.*s\n", (int)(from - at), "", (int)size, text);
		text += size + strspn(text + size, " ");
		at = 0;
	} while (*text);
}

void layout_wrap(FILE *out, const char *lead, const char *text)
{
	fputs(lead, out);
	wrap_from(out, text_width(lead), text_width(lead), text);
}

void layout_title(FILE *out, const char *fmt, ...)
{
	char text[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	fputc('\n', out);
	layout_wrap(out, "", text);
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

void table_duration(struct text_table *table, bool known, uint64_t ns)
{
	table_cell(table, "%s", known ? units_duration(ns).s : "-");
}

void table_count(struct text_table *table, uint64_t count)
{
	if (count < 1000000)
		table_cell(table, "%" PRIu64, count);
	else
		table_cell(table, "%s", units_count((double)count).s);
}

static const char *next_cell(const char *cell)
{
	return cell + strlen(cell) + 1;
}

static void measure(const struct text_table *table, size_t columns, size_t *widths)
{
	const char *start = (const char *)table->cells.data, *end = start + table->cells.size;
	size_t column = 0;

	for (const char *cell = start; cell < end; cell = next_cell(cell), column++)
		widths[column % columns] = max_u64(widths[column % columns], text_width(cell));
	if (table->align[columns - 1] == 'l')
		widths[columns - 1] = min_u64(widths[columns - 1], MIN_PROSE_COLUMNS);
}

/* The first column, and those from @first up to @end. */
struct table_part {
	const char *align;
	size_t widths[TABLE_MAX_COLUMNS];
	size_t first, end;
};

/* Takes as many more columns as fit, and gives the first the room that they leave. */
static void next_part(struct table_part *part, size_t name_width)
{
	size_t room = layout_columns() - GUTTER,
	       least = (size_t)min_u64(name_width, MIN_NAME_COLUMNS);

	for (part->first = part->end; part->align[part->end]; part->end++) {
		size_t width = part->widths[part->end];

		if (!part->align[part->end + 1] && part->align[part->end] == 'l' &&
		    room < least + width + GUTTER)
			width = (size_t)min_u64(width, MIN_NAME_COLUMNS);
		if (part->end > part->first && room < least + width + GUTTER)
			break;
		room = sub_or_zero(room, width + GUTTER);
	}
	part->widths[0] = min_u64(name_width, max_u64(room, least));
}

/* Returns the cell after the row. */
static const char *print_row(FILE *out, const struct table_part *part, const char *cell)
{
	size_t at = 0, start = GUTTER;

	for (size_t column = 0; part->align[column]; cell = next_cell(cell), column++) {
		size_t width = text_width(cell), from = start;

		if (column && (column < part->first || column >= part->end))
			continue;
		start += part->widths[column] + GUTTER;
		if (!width)
			continue;
		if (part->align[column] == 'r')
			from += sub_or_zero(part->widths[column], width);
		if (width > part->widths[column] || from + width > layout_columns()) {
			wrap_from(out, at, from, cell);
			at = 0;
		} else {
			fprintf(out, "%*s%s", (int)(from - at), "", cell);
			at = from + width;
		}
	}
	if (at)
		fputc('\n', out);
	return cell;
}

int table_finish(struct text_table *table, FILE *out, struct error *err)
{
	const char *start = (const char *)table->cells.data;
	struct table_part part = { .align = table->align, .end = 1 };
	int ret = table->cells.failed ? error_nomem(err) : 0;
	size_t name_width;

	assert(strlen(table->align) > 1 && strlen(table->align) <= TABLE_MAX_COLUMNS);
	if (!ret && start)
		measure(table, strlen(table->align), part.widths);
	name_width = part.widths[0];
	while (!ret && start && part.align[part.end]) {
		next_part(&part, name_width);
		for (const char *cell = start; cell < start + table->cells.size;)
			cell = print_row(out, &part, cell);
	}
	buf_done(&table->cells);
	table->cells = (struct buf){ 0 };
	return ret;
}
