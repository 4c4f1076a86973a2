// SPDX-License-Identifier: Apache-2.0
/*
 * perf stat -j prints flat objects, but not always valid JSON: numbers follow the locale, as in
 * 100,00, and some releases leave out a brace or a comma. So this reads keys and values alone.
 */
#include "analyze/input/perf_stat/json.h"

#include <stdlib.h>

#include "analyze/input/io/scan.h"
#include "format/base/limits.h"

#define MAX_EXPONENT 30

/* Ends the string that *@at opens, and steps past it. Returns NULL if it is not closed. */
static char *take_string(char **at)
{
	char *start = *at + 1, *out = start, *in = start;

	for (; *in != '"'; in++) {
		/* perf escapes nothing, so the \x2d of a systemd unit is the cgroup's own. */
		if (*in == '\\' && in[1] && strchr("\"\\/", in[1]))
			in++;
		if (!*in)
			return NULL;
		*out++ = *in;
	}
	*out = '\0';
	*at = in + 1;
	return start;
}

static char *take_value(char **at)
{
	char *start = *at, *end = start + strcspn(start, ",} \t");

	if (*start == '"')
		return take_string(at);
	if (*end == ',' && is_digit(end[1]))
		end += 1 + strcspn(end + 1, ",} \t");
	*at = *end ? end + 1 : end;
	*end = '\0';
	return start;
}

static bool names_a_part(const char *key)
{
	static const char *const keys[] = {
		"cpu", "core", "cache", "cluster", "die", "socket", "node", "thread",
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return false;
}

/* perf writes no exponent, but what passed through jq or Python may have one. Moves the point. */
static bool parse_number(const char *text, struct decimal *out)
{
	size_t length = strcspn(text, "eE"), whole = strspn(text, DIGITS);
	char digits[128], *end;
	long exponent;
	size_t point;

	if (!text[length])
		return decimal_parse(text, out);
	exponent = strtol(text + length + 1, &end, 10);
	if (*end || !is_digit(end[-1]) || exponent > MAX_EXPONENT || exponent < -MAX_EXPONENT ||
	    !whole || length > MAX_EXPONENT || (whole < length && text[whole] != '.'))
		return false;
	memset(digits, '0', sizeof(digits) - 1);
	digits[sizeof(digits) - 1] = '\0';
	memcpy(digits + MAX_EXPONENT + 1, text, whole);
	memcpy(digits + MAX_EXPONENT + 1 + whole, text + whole + 1, sub_or_zero(length, whole + 1));
	point = (size_t)((long)whole + exponent + MAX_EXPONENT);
	memmove(digits, digits + 1, point);
	digits[point] = '.';
	return decimal_parse(digits, out);
}

static const char *take_member(const char *key, const char *value, struct stat_row *row)
{
	struct decimal number;

	if (strcmp(key, "counter-value") == 0) {
		row->has_count = true;
		if (stat_row_parse_value(value, row) || parse_number(value, &row->value))
			return NULL;
		return "counter-value is not a number";
	}
	if (strcmp(key, "interval") == 0) {
		if (!parse_number(value, &number) || number.whole >= LIMIT_TIME_NS / NS_PER_S)
			return "interval is not a time";
		row->has_time = true;
		row->time_ns = number.whole * NS_PER_S + number.billionths;
	} else if (strcmp(key, "event-runtime") == 0) {
		if (!parse_number(value, &number) || number.billionths || number.has_comma)
			return "event-runtime is not a whole number";
		row->running_ns = number.whole;
	} else if (strcmp(key, "pcnt-running") == 0) {
		row->has_running = row->has_percent = true;
		return parse_number(value, &row->percent) ? NULL : "pcnt-running is not a number";
	}
	if (strcmp(key, "unit") == 0)
		row->unit = value;
	else if (strcmp(key, "event") == 0)
		row->event = value;
	else if (strcmp(key, "cgroup") == 0)
		row->cgroup = value;
	else if (names_a_part(key))
		row->part = value;
	return NULL;
}

const char *stat_row_parse_json(char *line, struct stat_row *row)
{
	bool has_metric = false;

	*row = STAT_ROW_EMPTY;
	while (*(line += strspn(line, "{}, \t"))) {
		const char *key = *line == '"' ? take_string(&line) : NULL, *value, *fault;

		line += strspn(line, " \t");
		if (!key || *line++ != ':')
			return "it is not a JSON object of keys and values";
		line += strspn(line, " \t");
		value = take_value(&line);
		fault = value ? take_member(key, value, row) : "a string is not closed";
		if (fault)
			return fault;
		has_metric |= strcmp(key, "metric-value") == 0 || strcmp(key, "metricgroup") == 0;
	}
	if (row->has_count ? !*row->event : *row->event || !has_metric)
		return "it lacks an event or a counter-value";
	return NULL;
}
