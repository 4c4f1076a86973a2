// SPDX-License-Identifier: Apache-2.0
#include "format/base/text.h"

#include <stdlib.h>
#include <string.h>

#include "format/base/util.h"

#define PIECE_BYTES 5

static bool is_harmless(uint32_t c)
{
	return c >= 0xa0 && c <= 0x10ffff && !(c >= 0xd800 && c <= 0xdfff) &&
	       !(c >= 0x2028 && c <= 0x202e) && !(c >= 0x2066 && c <= 0x2069);
}

/* The length of the character at @text, or 0 if it is invalid or could do harm. */
static size_t harmless_length(const unsigned char *text, size_t size)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
	uint32_t c = *text & (0x7fU >> length);

	if (*text < 0xc0 || *text >= 0xf8)
		return *text >= ' ' && *text < 0x7f;
	if (length > size)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (text[i] & 0x3f);
	}
	return c >= least[length] && is_harmless(c) ? length : 0;
}

/* Puts the clean form of the first character into @piece. Returns how many bytes that took. */
static size_t next_piece(char piece[PIECE_BYTES], const char *text, size_t size)
{
	size_t length = harmless_length((const unsigned char *)text, size);

	if (!length) {
		snprintf(piece, PIECE_BYTES, "\\x%02x", (unsigned char)*text);
		return 1;
	}
	memcpy(piece, text, length);
	piece[length] = '\0';
	return length;
}

size_t text_clean(char *out, size_t out_size, const char *text, size_t size)
{
	char piece[PIECE_BYTES];
	size_t length = 0;

	for (size_t at = 0; at < size;) {
		size_t piece_length;

		at += next_piece(piece, text + at, size - at);
		piece_length = strlen(piece);
		if (length + piece_length >= out_size)
			break;
		memcpy(out + length, piece, piece_length);
		length += piece_length;
	}
	out[length] = '\0';
	return length;
}

char *text_clean_dup(const char *text)
{
	size_t size = strlen(text), length = 0;
	char piece[PIECE_BYTES], *clean;

	for (size_t at = 0; at < size; length += strlen(piece))
		at += next_piece(piece, text + at, size - at);
	clean = malloc(length + 1);
	if (clean)
		text_clean(clean, length + 1, text, size);
	return clean;
}

/* Reads the bytes that the "\xNN" at @text spell, enough for one character. Returns how many. */
static size_t unspell(const char *text, unsigned char bytes[PIECE_BYTES - 1])
{
	size_t count = 0;

	for (; count < PIECE_BYTES - 1 && !strncmp(text, "\\x", 2); text += 4) {
		if (strspn(text + 2, "0123456789abcdef") < 2)
			break;
		bytes[count++] = (unsigned char)strtoul((char[]){ text[2], text[3], 0 }, NULL, 16);
	}
	return count;
}

char *text_escape(const char *text)
{
	size_t size = strlen(text), plain_until = 0;
	char *escaped = malloc(TEXT_CLEAN_SIZE(size)), *end = escaped;

	if (!escaped)
		return NULL;
	*end = '\0';
	for (size_t at = 0; at < size; end += strlen(end)) {
		unsigned char bytes[PIECE_BYTES - 1];
		size_t count = at < plain_until ? 0 : unspell(text + at, bytes);
		size_t length = count && *bytes != '\\' ? harmless_length(bytes, count) : 0;

		/* Cleaning never spells a harmless character, so this one can stay spelt. */
		if (length)
			plain_until = at + 4 * length;
		if (count && !length)
			snprintf(end, PIECE_BYTES, "\\x%02x", text[at++]);
		else
			at += next_piece(end, text + at, size - at);
	}
	return escaped;
}

static void print(FILE *out, const char *text, bool json)
{
	char piece[PIECE_BYTES];

	for (size_t at = 0, size = strlen(text); at < size;) {
		at += next_piece(piece, text + at, size - at);
		if (json && strchr("<>&", *piece)) {
			fprintf(out, "\\u%04x", *piece);
			continue;
		}
		if (json && (*piece == '"' || *piece == '\\'))
			putc('\\', out);
		fputs(piece, out);
	}
}

void text_print(FILE *out, const char *text)
{
	print(out, text, false);
}

void text_print_json(FILE *out, const char *text)
{
	putc('"', out);
	print(out, text, true);
	putc('"', out);
}
