// SPDX-License-Identifier: Apache-2.0
/*
 * perf stat -j prints flat objects, but not always valid JSON: numbers follow the locale, as in
 * 100,00, and some releases leave out a brace or a comma. So this reads keys and values alone.
 */
#include "analyze/input/io/scan.h"
#include "analyze/input/perf_stat/row.h"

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
		end += 1 + strspn(end + 1, DIGITS);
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

static const char *take_member(const char *key, const char *value, struct stat_row *row)
{
	if (strcmp(key, "counter-value") == 0) {
		row->has_count = true;
		return stat_row_parse_value(value, row) ? NULL : "counter-value is not a number";
	}
	if (strcmp(key, "interval") == 0) {
		row->has_time = true;
		return scan_seconds(&value, &row->time_ns) ? NULL : "interval is not a time";
	}
	if (strcmp(key, "event-runtime") == 0)
		return scan_uint(&value, &row->running_ns) ? NULL : "event-runtime is not a number";
	if (strcmp(key, "pcnt-running") == 0) {
		row->has_running = true;
		return decimal_parse(value, &row->percent) ? NULL : "pcnt-running is not a number";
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

	*row = (struct stat_row){ .part = "", .unit = "", .event = "", .cgroup = "" };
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
