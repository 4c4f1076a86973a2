// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/io/scan.h"

#include "format/base/limits.h"

#define NS_DIGITS 9
#define NO_BREAK_SPACE "\xc2\xa0"

bool scan_seconds(const char **at, uint64_t *out_ns)
{
	const char *next = *at;
	uint64_t seconds, fraction = 0;

	if (!scan_uint(&next, &seconds) || seconds >= LIMIT_TIME_NS / NS_PER_S || *next++ != '.' ||
	    !is_digit(*next))
		return false;
#pragma GCC unroll 9
	for (size_t i = 0; i < NS_DIGITS; i++)
		fraction = fraction * 10 + (is_digit(*next) ? (unsigned int)(*next++ - '0') : 0);
	while (is_digit(*next))
		next++;
	*at = next;
	*out_ns = seconds * NS_PER_S + fraction;
	return true;
}

static char *skip_padding(char *at, const char *separator)
{
	for (;;) {
		if (is_blank(*at) && strncmp(at, separator, strlen(separator)) != 0)
			at++;
		else if (strncmp(at, NO_BREAK_SPACE, 2) == 0)
			at += 2;
		else
			return at;
	}
}

/* Ends the text that starts at @start before the padding that precedes @end. */
static void cut_padding(const char *start, char *end)
{
	for (;;) {
		if (end > start && is_blank(end[-1]))
			end--;
		else if (end - start >= 2 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)
			end -= 2;
		else
			break;
	}
	*end = '\0';
}

/* Moves the quoted text at @start over its opening quote. Returns what follows it, or NULL. */
static char *unquote(char *start)
{
	char *out = start, *at = start + 1;

	for (; *at != '"' || *++at == '"'; at++) {
		if (!*at)
			return NULL;
		*out++ = *at;
	}
	cut_padding(start, out);
	return at;
}

const char *fields_split(struct split_line *fields, char *line, const char *separator)
{
	fields->count = 0;
	for (size_t index = 0; line; index++) {
		char *start = skip_padding(line, separator), *end;

		if (*start == '"') {
			line = unquote(start);
			if (!line)
				return "a quote is not closed";
			line = skip_padding(line, separator);
			end = strstr(line, separator);
			if (*line && end != line)
				return "text follows a closing quote";
		} else {
			end = strstr(start, separator);
			cut_padding(start, end ? end : start + strlen(start));
		}
		line = end ? end + strlen(separator) : NULL;
		if (index < FIELDS_MAX)
			fields->text[index] = skip_padding(start, "\n");
		else if (*start)
			return "there are more than 256 columns";
		if (*start)
			fields->count = index + 1;
	}
	return NULL;
}
