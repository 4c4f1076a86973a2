/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Streams JSON that is also safe inside an HTML script element. A @key is a plain word, and NULL in
 * an array or at the top. A failed write is left to ferror().
 */
#ifndef PERFREEL_ANALYZE_OUTPUT_JSON_WRITER_H
#define PERFREEL_ANALYZE_OUTPUT_JSON_WRITER_H

#include <stdio.h>

#include "format/base/util.h"

/* Starts zeroed but for the first. */
struct json_writer {
	FILE *out;
	unsigned int depth;
	uint64_t arrays; /* a bit for each depth */
	bool needs_comma;
};

void json_object(struct json_writer *json, const char *key);
void json_array(struct json_writer *json, const char *key);
/* Ends the innermost of those. */
void json_end(struct json_writer *json);

/* Cleans @text. NULL is null. */
void json_text(struct json_writer *json, const char *key, const char *text);
void json_int(struct json_writer *json, const char *key, int64_t value);
void json_uint(struct json_writer *json, const char *key, uint64_t value);
/* What is not finite is null. */
void json_real(struct json_writer *json, const char *key, double value);
void json_bool(struct json_writer *json, const char *key, bool value);
/* In base64, without padding. */
void json_bytes(struct json_writer *json, const char *key, const uint8_t *data, size_t size);

#endif
