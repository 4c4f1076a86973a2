// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_stat/row.h"

#include <ctype.h>
#include <strings.h>

#include "analyze/input/io/scan.h"
#include "format/kernel/event_names.h"

bool decimal_parse(const char *text, struct decimal *out)
{
	uint32_t unit = NS_PER_S;

	*out = (struct decimal){ 0 };
	if (!scan_uint(&text, &out->whole))
		return false;
	if ((*text != '.' && *text != ',') || !is_digit(text[1]))
		return !*text;
	out->has_comma = *text++ == ',';
	for (; is_digit(*text); text++, out->places++) {
		unit /= 10;
		out->billionths += unit * (uint32_t)(*text - '0');
	}
	return !*text;
}

bool stat_row_parse_value(const char *text, struct stat_row *row)
{
	row->status = SAMPLE_OK;
	if (strcmp(text, "<not counted>") == 0)
		row->status = SAMPLE_NOT_COUNTED;
	else if (strcmp(text, "<not supported>") == 0)
		row->status = SAMPLE_NOT_SUPPORTED;
	return row->status != SAMPLE_OK || decimal_parse(text, &row->value);
}

size_t digits_in(const char *text)
{
	size_t count = strspn(text, DIGITS);

	return text[count] ? 0 : count;
}

bool is_cpu_group(const char *text)
{
	return (*text == 'S' || *text == 'N') && is_digit(text[1]) &&
	       !text[strspn(text, "SNDCLI-" DIGITS)];
}

bool is_cpu_or_thread(const char *text)
{
	const char *dash = strrchr(text, '-');

	return (scan_text(&text, "CPU") && digits_in(text)) ||
	       (dash && dash != text && digits_in(dash + 1));
}

bool is_spelled_as_event(const char *event)
{
	size_t word = strspn(event, "abcdefghijklmnopqrstuvwxyzL_-" DIGITS);

	if (generic_event_find(event) || strstr(event, "-clock-msecs"))
		return true;
	if (*event == 'r' && word > 2 && !event[1 + strspn(event + 1, DIGITS "abcdef")])
		return true;
	if (!word || is_digit(*event) || strchr(event, ' '))
		return false;
	return (event[word] == ':' && isalpha((unsigned char)event[word + 1])) ||
	       (event[word] == '/' && event[strlen(event) - 1] == '/');
}

bool is_known_unit(const char *text)
{
	static const char *const units[] = { "",   "msec",  "ns",    "Joules", "MiB",
					     "MB", "Bytes", "bytes", "mWatts", "C" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strcasecmp(text, units[i]) == 0)
			return true;
	return false;
}
