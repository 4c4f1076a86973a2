// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/words.h"

#include "format/base/limits.h"
#include "format/base/text.h"

void vsay(struct buf *text, const char *fmt, va_list args)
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

struct buf *then(struct buf *text)
{
	if (text->size)
		say(text, " ");
	return text;
}

char *said_take(struct buf *text)
{
	char *copy = text->failed ? NULL : strdup(said(text));

	buf_clear(text);
	return copy;
}

struct units_text share_text(uint64_t part, uint64_t whole)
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

struct units_text fine_share_text(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	struct units_text text;

	if (!part || percent >= 9.95)
		return share_text(part, whole);
	if (percent < 0.05)
		return (struct units_text){ "<0.1%" };
	snprintf(text.s, sizeof(text.s), "%.1f%%", percent);
	return text;
}

struct units_text number_text(double number)
{
	struct units_text text = units_count(number);

	if (number > 0 && number < 0.1)
		snprintf(text.s, sizeof(text.s), "%.2g", number);
	return text;
}

struct units_text time_text(int64_t ns, bool epoch)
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

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += byte_width(*text++);
	return width;
}

size_t text_fit(const char *text, size_t width)
{
	size_t size = 0;

	while (text[size] && byte_width(text[size]) <= width)
		width -= byte_width(text[size++]);
	return size;
}

void say_elided(struct buf *out, const char *text, size_t width)
{
	size_t whole = text_width(text), head = width / 3;

	if (whole <= width)
		say(out, "%s", text);
	else
		say(out, "%.*s...%s", (int)text_fit(text, head), text,
		    text + text_fit(text, whole - (width - head - 4)));
}
