// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/json_writer.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "analyze/output/number.h"
#include "format/base/buf.h"
#include "format/base/text.h"

static bool is_in_array(const struct json_writer *json)
{
	return json->arrays >> json->depth & 1;
}

static FILE *start_value(struct json_writer *json, const char *key)
{
	assert(!key == (!json->depth || is_in_array(json)));
	if (json->needs_comma)
		putc(',', json->out);
	if (key)
		fprintf(json->out, "\"%s\":", key);
	json->needs_comma = true;
	return json->out;
}

static void open_level(struct json_writer *json, const char *key, bool is_array)
{
	putc(is_array ? '[' : '{', start_value(json, key));
	json->depth++;
	assert(json->depth < 64);
	json->arrays = (json->arrays & ~(1ULL << json->depth)) | (uint64_t)is_array << json->depth;
	json->needs_comma = false;
}

void json_object(struct json_writer *json, const char *key)
{
	open_level(json, key, false);
}

void json_array(struct json_writer *json, const char *key)
{
	open_level(json, key, true);
}

void json_end(struct json_writer *json)
{
	assert(json->depth);
	putc(is_in_array(json) ? ']' : '}', json->out);
	json->needs_comma = --json->depth;
}

void json_text(struct json_writer *json, const char *key, const char *text)
{
	if (text)
		text_print_json(start_value(json, key), text);
	else
		fputs("null", start_value(json, key));
}

void json_int(struct json_writer *json, const char *key, int64_t value)
{
	fprintf(start_value(json, key), "%" PRId64, value);
}

void json_uint(struct json_writer *json, const char *key, uint64_t value)
{
	fprintf(start_value(json, key), "%" PRIu64, value);
}

void json_real(struct json_writer *json, const char *key, double value)
{
	fputs(isfinite(value) ? number_real(value).s : "null", start_value(json, key));
}

void json_bool(struct json_writer *json, const char *key, bool value)
{
	fputs(value ? "true" : "false", start_value(json, key));
}

void json_bytes(struct json_writer *json, const char *key, const uint8_t *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	FILE *out = start_value(json, key);

	putc('"', out);
	for (size_t at = 0; at < size; at += 3) {
		size_t taken = (size_t)min_u64(size - at, 3);
		uint64_t group = load_uint(data + at, taken, true) << 8 * (3 - taken);

		for (size_t i = 0; i <= taken; i++)
			putc_unlocked(digits[group >> (18 - 6 * i) & 63], out);
	}
	putc('"', out);
}
