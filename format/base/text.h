/* SPDX-License-Identifier: Apache-2.0 */
/* Untrusted bytes, such as thread and cgroup names, as harmless text. */
#ifndef PERFREEL_FORMAT_BASE_TEXT_H
#define PERFREEL_FORMAT_BASE_TEXT_H

#include <stddef.h>
#include <stdio.h>

/* The most that text_clean() makes of @size bytes, the NUL included. */
#define TEXT_CLEAN_SIZE(size) (4 * (size) + 1)

/*
 * Copies @size bytes as valid UTF-8 that cannot steer a terminal: each byte of a control
 * character, a line separator, a direction override or an invalid sequence becomes "\xNN". Clean
 * text is left as it is. Stops at a whole character when @out is full. Returns the length.
 */
size_t text_clean(char *out, size_t out_size, const char *text, size_t size);

/* The same for a string, on the heap. Returns NULL when memory runs out. */
char *text_clean_dup(const char *text);

/*
 * Like text_clean_dup(), but no two strings give the same text: a backslash that would be taken for
 * the start of an escaped byte is itself escaped. Others stay, as in systemd's "\x2d". So, unlike
 * cleaning, it may be done only once.
 */
char *text_escape(const char *text);

/* Writes @text cleaned. */
void text_print(FILE *out, const char *text);

/* Writes @text cleaned, as a quoted JSON string that is also safe inside an HTML script element. */
void text_print_json(FILE *out, const char *text);

#endif
