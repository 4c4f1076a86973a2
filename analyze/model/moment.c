// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/moment.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "format/base/units.h"

/* Steps over @separator, if there is one, and two digits. Gives -1 where they are not. */
static int take_two_digits(const char **text, char separator)
{
	const char *at = *text + (**text == separator);

	if (!isdigit((unsigned char)at[0]) || !isdigit((unsigned char)at[1]))
		return -1;
	*text = at + 2;
	return (at[0] - '0') * 10 + at[1] - '0';
}

/* The seconds east of UTC. */
static bool parse_zone(const char *text, int *out)
{
	int sign, hours, minutes;

	text += *text == ' ';
	*out = 0;
	if (!*text || !strcmp(text, "Z") || !strcmp(text, "UTC"))
		return true;
	if (*text != '+' && *text != '-')
		return false;
	sign = *text == '-' ? -1 : 1;
	hours = take_two_digits(&text, *text);
	minutes = *text ? take_two_digits(&text, ':') : 0;
	*out = sign * (hours * 3600 + minutes * 60);
	return !*text && hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
}

static bool parse_date(const char *text, int64_t *out_ns)
{
	static const char *const layouts[] = { "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S",
					       "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d" };
	int64_t fraction_ns = 0, seconds;
	const char *rest = NULL;
	size_t layout = 0;
	struct tm tm;
	int zone, day;

	for (; !rest && layout < ARRAY_SIZE(layouts); layout++) {
		tm = (struct tm){ 0 };
		rest = strptime(text, layouts[layout], &tm);
	}
	if (!rest || tm.tm_year < 70 || tm.tm_year > 200)
		return false;
	if (*rest == '.' && layout <= 2)
		for (int64_t digit_ns = NS_PER_S / 10; isdigit((unsigned char)*++rest);
		     digit_ns /= 10)
			fraction_ns += (*rest - '0') * digit_ns;
	day = tm.tm_mday;
	seconds = timegm(&tm);
	/* timegm() turns February 30 into a day of March. */
	if (tm.tm_mday != day || !parse_zone(rest, &zone))
		return false;
	*out_ns = (seconds - zone) * (int64_t)NS_PER_S + fraction_ns;
	return true;
}

int moment_parse(const char *text, struct moment *out, struct error *err)
{
	bool since_epoch = *text == '@';
	char duration[64];
	uint64_t ns;

	out->kind = MOMENT_DATE;
	if (parse_date(text, &out->ns))
		return 0;
	snprintf(duration, sizeof(duration), "%s%s", text + since_epoch, since_epoch ? "s" : "");
	if (units_parse_duration(duration, &ns, err) < 0)
		return error_set(
			err, -EINVAL,
			"'%s' is neither an offset, such as 90s, nor a date and time, such as "
			"2026-01-31T12:00:00 (UTC) or 2026-01-31T13:00+01:00",
			text);
	*out = (struct moment){ since_epoch ? MOMENT_DATE : MOMENT_OFFSET, (int64_t)ns };
	return 0;
}

uint64_t moment_resolve(struct moment moment, uint64_t start_ns, int64_t wall_offset_ns,
			uint64_t otherwise)
{
	int64_t ns = moment.ns;

	if (moment.kind == MOMENT_NONE)
		return otherwise;
	if (moment.kind == MOMENT_OFFSET)
		return start_ns + (uint64_t)ns;
	if (moment.kind == MOMENT_DATE && __builtin_sub_overflow(ns, wall_offset_ns, &ns))
		return wall_offset_ns < 0 ? INT64_MAX : 0;
	return ns < 0 ? 0 : (uint64_t)ns;
}
