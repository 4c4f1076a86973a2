/* SPDX-License-Identifier: Apache-2.0 */
/* Figures and names as words, the same in every output and locale. */
#ifndef PERFREEL_ANALYZE_QUERY_WORDS_H
#define PERFREEL_ANALYZE_QUERY_WORDS_H

#include <stdarg.h>
#include <stdio.h>

#include "format/base/buf.h"
#include "format/base/units.h"

/* Appends to the string in @text. */
void say(struct buf *text, const char *fmt, ...) printf_like(2, 3);
void vsay(struct buf *text, const char *fmt, va_list args) printf_like(2, 0);
/* The same for text that nobody has cleaned yet. */
void say_clean(struct buf *text, const char *raw);
/* The string so far; "" if it is empty or memory ran out. */
const char *said(const struct buf *text);
/* A copy of it on the heap, or NULL if memory ran out. Leaves @text empty. */
char *said_take(struct buf *text);

/* Starts a further sentence. Gives @text. */
struct buf *then(struct buf *text);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* "81%". Only nothing is "0%" and only all is "100%". */
struct units_text share_text(uint64_t part, uint64_t whole);
/* The same, but a small share has a decimal: "0.4%". */
struct units_text fine_share_text(uint64_t part, uint64_t whole);
/* As units_count(), but a small number is not rounded to 0. */
struct units_text number_text(double number);
/* A date in UTC, or seconds as the trace gave them. */
struct units_text time_text(int64_t ns, bool epoch);

/* The columns that @text takes. Errs on the wide side, and does not depend on the locale. */
size_t text_width(const char *text);
/* How many bytes of whole characters fit in @width. */
size_t text_fit(const char *text, size_t width);
/* Appends @text, with "..." for its middle if it is wider than @width. */
void say_elided(struct buf *out, const char *text, size_t width);

#endif
