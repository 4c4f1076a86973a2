/* SPDX-License-Identifier: Apache-2.0 */
/* Reading text, the same in every locale. A scan steps past what it matches, and only then. */
#ifndef PERFREEL_ANALYZE_INPUT_IO_SCAN_H
#define PERFREEL_ANALYZE_INPUT_IO_SCAN_H

#include <string.h>

#include "format/base/util.h"

#define DIGITS "0123456789"
#define FIELDS_MAX 256

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline const char *skip_blanks(const char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

static inline __attribute__((always_inline)) bool scan_text(const char **at, const char *text)
{
	size_t length = strlen(text);

	/* For a literal, this leaves one comparison for each byte and nothing else. */
#pragma GCC unroll 16
	for (size_t i = 0; i < length; i++)
		if ((*at)[i] != text[i])
			return false;
	*at += length;
	return true;
}

/* Decimal digits whose value fits. */
static inline bool scan_uint(const char **at, uint64_t *out)
{
	const char *next = *at;
	uint64_t value = 0;

	if (!is_digit(*next))
		return false;
	for (; is_digit(*next); next++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, (unsigned int)(*next - '0'), &value))
			return false;
	*at = next;
	*out = value;
	return true;
}

/* Seconds with a point and a fraction, as nanoseconds below LIMIT_TIME_NS. */
bool scan_seconds(const char **at, uint64_t *out_ns);

struct split_line {
	size_t count; /* without the empty ones at the end */
	char *text[FIELDS_MAX];
};

/*
 * Splits @line in place, trimming blanks and undoing a spreadsheet's quotes. Returns NULL, or why
 * it cannot.
 */
const char *fields_split(struct split_line *fields, char *line, const char *separator);

static inline const char *field(const struct split_line *fields, size_t index)
{
	return index < fields->count ? fields->text[index] : "";
}

#endif
