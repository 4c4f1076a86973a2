/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A failure in words. Functions return 0 or -errno and fill a struct error: the layer that fails
 * names the cause and the remedy, its callers add context, and main() prints the result once.
 */
#ifndef PERFREEL_FORMAT_BASE_ERROR_H
#define PERFREEL_FORMAT_BASE_ERROR_H

#include "format/base/util.h"

struct error {
	char text[1024];
};

void error_format(struct error *err, const char *fmt, ...) printf_like(2, 3);
void error_format_errno(struct error *err, int errnum, const char *fmt, ...) printf_like(3, 4);
void error_format_prefix(struct error *err, const char *fmt, ...) printf_like(2, 3);

/* These are macros so that the compiler and the static analyzer see what they return. */

/* Sets the text. Returns @code, a -errno. */
#define error_set(err, code, ...) (error_format(err, __VA_ARGS__), (code))

/* Sets the text, followed by ": " and the description of @code, a -errno. Returns @code. */
#define error_from_code(err, code, ...) (error_format_errno(err, -(code), __VA_ARGS__), (code))

/* The same for the current errno. Returns -errno. */
#define error_from_errno(err, ...) (error_format_errno(err, errno, __VA_ARGS__), negative_errno())

/* Puts context and ": " in front of the text. Returns @code. */
#define error_prefix(err, code, ...) (error_format_prefix(err, __VA_ARGS__), (code))

#define error_nomem(err) error_set(err, -ENOMEM, "out of memory")

static inline int negative_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Prints "PROGRAM: text" as one line on stderr, with anything untrusted in it made harmless. */
void message(const char *fmt, ...) printf_like(1, 2);

#endif
