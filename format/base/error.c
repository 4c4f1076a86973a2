// SPDX-License-Identifier: Apache-2.0
#include "format/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "format/base/text.h"

static void append(struct error *err, const char *text)
{
	size_t length = strlen(err->text);

	snprintf(err->text + length, sizeof(err->text) - length, ": %.*s",
		 (int)(sizeof(err->text) - length), text);
}

/* Goes through a copy, since an argument may be the old text. */
printf_like(2, 0) static void format(struct error *err, const char *fmt, va_list args)
{
	struct error fresh;
	int saved = errno;

	vsnprintf(fresh.text, sizeof(fresh.text), fmt, args);
	*err = fresh;
	errno = saved;
}

void error_format(struct error *err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	format(err, fmt, args);
	va_end(args);
}

void error_format_errno(struct error *err, int errnum, const char *fmt, ...)
{
	int saved = errno;
	va_list args;

	va_start(args, fmt);
	format(err, fmt, args);
	va_end(args);
	append(err, strerror(errnum));
	errno = saved;
}

void error_format_prefix(struct error *err, const char *fmt, ...)
{
	struct error cause = *err;
	va_list args;

	va_start(args, fmt);
	format(err, fmt, args);
	va_end(args);
	append(err, cause.text);
}

void message(const char *fmt, ...)
{
	struct error raw;
	char clean[TEXT_CLEAN_SIZE(sizeof(raw.text))];
	va_list args;

	va_start(args, fmt);
	format(&raw, fmt, args);
	va_end(args);
	text_clean(clean, sizeof(clean), raw.text, strlen(raw.text));
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, clean);
}
