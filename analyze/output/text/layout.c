// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/text/layout.h"

#include <stdarg.h>

#include "format/base/limits.h"
#include "format/base/text.h"

#define GUTTER 2
#define MIN_NAME_COLUMNS 12
#define MIN_PROSE_COLUMNS 28

static printf_like(2, 0) void vsay(struct buf *text, const char *fmt, va_list args)
{
	va_list copy;
	int size;

	va_copy(copy, args);
	size = vsnprintf(NULL, 0, fmt, copy);
	va_end(copy);
	if (size < 0 || !buf_reserve(text, (size_t)size + 1)) {
		text->failed = true;
		return;
	}
	text->size +=
		(size_t)vsnprintf((char *)text->data + text->size, (size_t)size + 1, fmt, args);
}

void say(struct buf *text, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsay(text, fmt, args);
	va_end(args);
}

void say_clean(struct buf *text, const char *raw)
{
	size_t size = strnlen(raw, TEXT_CLEAN_SIZE(LIMIT_PATH_BYTES));

	if (buf_reserve(text, TEXT_CLEAN_SIZE(size)))
		text->size += text_clean((char *)text->data + text->size, TEXT_CLEAN_SIZE(size),
					 raw, size);
}

const char *said(const struct buf *text)
{
	return text->size && !text->failed ? (const char *)text->data : "";
}

struct units_text layout_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)min_u64(part, whole) / (double)whole : 0;
	struct units_text text;

	if (part && percent < 0.5)
		return (struct units_text){ "<1%" };
	if (part < whole && percent >= 99.5)
		return (struct units_text){ ">99%" };
	snprintf(text.s, sizeof(text.s), "%d%%", (int)(percent + 0.5));
	return text;
}

struct units_text layout_number(double number)
{
	struct units_text text = units_count(number);

	if (number > 0 && number < 0.1)
		snprintf(text.s, sizeof(text.s), "%.2g", number);
	return text;
}

struct units_text layout_time(int64_t ns, bool epoch)
{
	uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
	struct units_text text;

	if (epoch)
		return units_date(ns);
	snprintf(text.s, sizeof(text.s), "%s%llu.%06llu", ns < 0 ? "-" : "", size / NS_PER_S,
		 size % NS_PER_S / NS_PER_US);
	return text;
}

/* A character's width goes to its first byte. Every wide one takes three bytes or four. */
static size_t byte_width(char byte)
{
	uint8_t value = (uint8_t)byte;

	return value >= 0xe1 ? 2 : (value & 0xc0) != 0x80;
}

size_t layout_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += byte_width(*text++);
	return width;
}

/* How many bytes of whole characters fit in @width. */
static size_t fit(const char *text, size_t width)
{
	size_t size = 0;

	while (text[size] && byte_width(text[size]) <= width)
		width -= byte_width(text[size++]);
	return size;
}

void layout_elide(struct buf *out, const char *text, size_t width)
{
	size_t whole = layout_width(text), head = width / 3;

	if (whole <= width)
		say(out, "%s", text);
	else
		say(out, "%.*s...%s", (int)fit(text, head), text,
		    text + fit(text, whole - (width - head - 4)));
}

/* Prints @text from column @indent, where the cursor stands, and ends the line. */
static void wrap_from(FILE *out, size_t indent, const char *text)
{
	size_t room = max_u64(sub_or_zero(LAYOUT_COLUMNS, indent), 2);

	for (;;) {
		size_t size = fit(text, room), cut = size;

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
	wrap_from(out, layout_width(lead), text);
}

void table_cell(struct table *table, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsay(&table->cells, fmt, args);
	va_end(args);
	buf_put_u8(&table->cells, 0);
}

void table_cells(struct table *table, const char *cells)
{
	for (; *cells; cells++)
		buf_put_u8(&table->cells, *cells == '|' ? 0 : (uint8_t)*cells);
	buf_put_u8(&table->cells, 0);
}

static const char *next_cell(const char *cell)
{
	return cell + strlen(cell) + 1;
}

static void measure(const struct table *table, size_t columns, size_t *widths)
{
	const char *start = (const char *)table->cells.data, *end = start + table->cells.size;
	size_t column = 0, room = LAYOUT_COLUMNS - GUTTER;

	for (const char *cell = start; cell < end; cell = next_cell(cell), column++)
		widths[column % columns] = max_u64(widths[column % columns], layout_width(cell));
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
		size_t width = layout_width(cell), from = start;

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

int table_finish(struct table *table, FILE *out, struct error *err)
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
