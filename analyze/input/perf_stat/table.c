// SPDX-License-Identifier: Apache-2.0
/*
 * A row of the table is
 *
 *	[time] [part [CPUs]] value [unit] event [cgroup] [# metric] [( +- spread%)] [(percent%)]
 *
 * Values follow the locale. perf prints a count with no decimals and anything else with two or
 * six, so a mark that three digits follow sets thousands apart, whichever mark it is.
 */
#include "analyze/input/perf_stat/table.h"

#include <stdio.h>

#include "analyze/input/io/scan.h"
#include "format/base/limits.h"

#define GROUP_DIGITS 3
#define NUMBER_BYTES 40
#define NO_COUNT "no count stands where one should: a number, <not counted> or <not supported>"

/* With the no-break, narrow and thin spaces and the apostrophes of the locales, Latin-1's too. */
static const char *const marks[] = {
	",",	    ".",    " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99",
	"\xd9\xac", "\xa0",
};

/* The mark at @at, if digits follow it that may be part of the same number. */
static const char *mark_at(const char *at)
{
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		const char *next = at;

		if (scan_text(&next, marks[i]) && is_digit(*next))
			return *at == ' ' && strspn(next, DIGITS) != GROUP_DIGITS ? NULL : marks[i];
	}
	return NULL;
}

/* Copies the number at *@at without its grouping. Returns how many groups it had, or 0. */
static size_t ungroup(const char **at, char out[NUMBER_BYTES])
{
	size_t size = strspn(*at, DIGITS), digits, groups = 1;
	const char *grouping = size <= GROUP_DIGITS && **at != '0' ? mark_at(*at + size) : NULL;
	const char *mark;

	snprintf(out, NUMBER_BYTES, "%.*s", (int)size, *at);
	for (*at += size; size && (mark = mark_at(*at)) != NULL; *at += digits, size += digits) {
		const char *next = *at + strlen(mark);
		size_t count = strspn(next, DIGITS);
		/* India's groups have two digits, but for the last. */
		bool is_group = mark == grouping && (count == GROUP_DIGITS ||
						     (count == 2 && mark_at(next + count) == mark));

		if (!is_group && (strchr(out, '.') || !strchr(".,", *mark) ||
				  (mark == grouping && (groups > 1 || count == 4))))
			return 0;
		if (size + count + 1 >= NUMBER_BYTES || (is_group && strchr(out, '.')))
			return 0;
		if (!is_group)
			out[size++] = '.';
		groups += is_group;
		*at = next;
		digits = count;
		snprintf(out + size, NUMBER_BYTES - size, "%.*s", (int)count, next);
	}
	return size && size < NUMBER_BYTES ? groups : 0;
}

/* Ends the word at *@at, and steps to the next. */
static char *take_word(char **at)
{
	char *word = *at, *end = word + strcspn(word, " \t");

	*at = end + strspn(end, " \t");
	*end = '\0';
	return word;
}

/* "(50.00%)", or the "[50.00%]" and "(scaled from 50.00%)" of old versions. */
static void take_percent(const char *text, struct stat_row *row)
{
	for (; (text = strpbrk(text, "([")) != NULL; text++) {
		const char *at = skip_blanks(text + 1);
		char number[NUMBER_BYTES];
		size_t length;

		scan_text(&at, "scaled from ");
		length = strspn(at = skip_blanks(at), DIGITS ".,");
		snprintf(number, sizeof(number), "%.*s", (int)length, at);
		if (at[length] == '%' && decimal_parse(number, &row->percent))
			row->has_percent = true;
	}
}

/* Cuts off all that follows the names, and the "(msec)" that old versions put among them. */
static void take_remarks(char *line, struct stat_row *row)
{
	char *end = strstr(line, " (msec)");

	if (end)
		memset(end, ' ', strlen(" (msec)"));
	for (end = line + strspn(line, " \t"); *end; end++) {
		bool follows_blank = end == line || is_blank(end[-1]);

		if (follows_blank &&
		    ((*end == '#' && (!end[1] || is_blank(end[1]) || is_digit(end[1]))) ||
		     (strchr("([", *end) && strchr(end, '%') && strchr(" s" DIGITS, end[1]))))
			break;
	}
	take_percent(end, row);
	while (end > line && is_blank(end[-1]))
		end--;
	*end = '\0';
}

static void take_time(char **at, struct stat_row *row)
{
	const char *end = *at, *point = *at + strspn(*at, DIGITS);

	if (*point == '.' && strspn(point + 1, DIGITS) == 9 &&
	    (!point[10] || is_blank(point[10])) && scan_seconds(&end, &row->time_ns)) {
		row->has_time = true;
		take_word(at);
	}
}

/* A thread's name may hold blanks, so the part ends with the first word that can end one. */
static void take_part(char **at, struct stat_row *row)
{
	for (char *end = *at; *end && end - *at < 32; end += strspn(end, " \t")) {
		bool is_group, is_part;
		char after;

		end += strcspn(end, " \t");
		after = *end;
		*end = '\0';
		is_group = is_cpu_group(*at);
		is_part = is_group || is_cpu_or_thread(*at);
		*end = after;
		if (is_part &&
		    (!after || is_digit(*skip_blanks(end)) || *skip_blanks(end) == '<')) {
			row->part = *at;
			*at = end;
			take_word(at);
			if (is_group)
				take_word(at);
			return;
		}
		/* A count, and not the start of a name, if blanks pad the unit after it. */
		if (is_digit(**at) && (is_blank(end[after != 0]) || is_digit(end[-1])))
			return;
	}
}

/* An event that has no unit stands further off than a unit does, unless perf is older than units.
 */
static bool starts_with_unit(const char *names, bool is_close)
{
	size_t length = strcspn(names, " \t");
	char word[NUMBER_BYTES];

	snprintf(word, sizeof(word), "%.*s", (int)length, names);
	return names[length] && (is_known_unit(word) || (is_close && !strpbrk(word, "/:._-") &&
							 !is_spelled_as_event(word)));
}

static const char *take_count(char *at, struct stat_row *row)
{
	char number[NUMBER_BYTES];
	const char *end = at;
	size_t groups = 1;

	if (scan_text(&end, "<not counted>") || scan_text(&end, "<not supported>"))
		snprintf(number, sizeof(number), "%.*s", (int)(end - at), at);
	else
		groups = ungroup(&end, number);
	if (!groups || (*end && !is_blank(*end)) || !stat_row_parse_value(number, row))
		return NO_COUNT;
	at += skip_blanks(end) - at;
	if (starts_with_unit(at, at == end + 1))
		row->unit = take_word(&at);
	row->event = take_word(&at);
	row->cgroup = at;
	if (!*row->event || (is_digit(*row->event) && !strchr(row->event, ':')))
		return "no event's name follows the value";
	if (groups == 2 && !row->value.places && strcmp(row->unit, "msec") == 0)
		return "the value may have a decimal mark or a thousands separator; "
		       "write it as perf does, with two decimals";
	row->has_count = true;
	return NULL;
}

const char *stat_row_parse_table(char *line, struct stat_row *row)
{
	*row = STAT_ROW_EMPTY;
	take_remarks(line, row);
	line += strspn(line, " \t");
	take_time(&line, row);
	take_part(&line, row);
	return *line ? take_count(line, row) : NULL;
}

/* With -r it is "2.001 +- 0.002 seconds", with any number of decimals and never grouped. */
bool stat_table_parse_elapsed(const char *line, uint64_t *out_ns)
{
	char number[NUMBER_BYTES];
	struct decimal seconds;

	if (!strstr(line, " seconds time elapsed"))
		return false;
	line = skip_blanks(line);
	snprintf(number, sizeof(number), "%.*s", (int)strcspn(line, " \t"), line);
	*out_ns = 0;
	if (decimal_parse(number, &seconds) && seconds.whole < LIMIT_TIME_NS / NS_PER_S)
		*out_ns = seconds.whole * NS_PER_S + seconds.billionths;
	return true;
}
