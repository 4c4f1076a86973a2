// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_stat/syntax.h"

#include <stdio.h>

#include "analyze/input/foreign/foreign.h"
#include "analyze/input/io/scan.h"
#include "analyze/input/perf_stat/json.h"
#include "analyze/input/perf_stat/table.h"
#include "analyze/model/event_scope.h"

#define TITLE "Performance counter stats for "
#define DATE "# started on "

static bool is_json(const char *text)
{
	text = skip_blanks(text);
	return *text == '{' || (*text == '"' && strstr(text, "\" : "));
}

/* Text with figures in columns is a row, however broken. Returns its separator, or 0. */
static char separator_of_columns(const char *text)
{
	for (const char *separator = ";\t|,"; *separator; separator++) {
		size_t columns = 0, figures = 0;

		for (const char *at = text; (at = strchr(at, *separator)) != NULL; at++) {
			columns += at[1] && at[1] != ' ' && at[1] != *separator;
			figures += is_digit(at[1]);
		}
		if (columns >= 3 && figures)
			return *separator;
	}
	return 0;
}

static bool names_an_event(const char *text, const char *separators)
{
	for (size_t length; *(text += strspn(text, separators)); text += length) {
		char word[64];

		length = strcspn(text, separators);
		snprintf(word, sizeof(word), "%.*s", (int)length, text);
		if (event_scope_of(word).generic)
			return true;
	}
	return false;
}

/* As a spreadsheet leaves a row. To know it for one lets the message name the line and the cause.
 */
static bool is_mangled_row(const char *text)
{
	char separator[] = { separator_of_columns(text), '\0' };

	return *separator && stat_starts_as_row(text) && names_an_event(text, separator);
}

/* A part of a table, pasted without its title. */
static bool is_table_row(const char *text)
{
	char copy[STAT_HEAD_LINE_BYTES];
	struct stat_row row;

	snprintf(copy, sizeof(copy), "%s", text);
	return !stat_row_parse_table(copy, &row) && row.has_count &&
	       is_spelled_as_event(row.event) && !strpbrk(row.cgroup, " \t;|") &&
	       !strchr(skip_blanks(text), '\t');
}

bool stat_syntax_init(struct stat_syntax *syntax, struct cursor head)
{
	char text[STAT_HEAD_LINE_BYTES];
	bool is_likely = false;

	*syntax = (struct stat_syntax){ 0 };
	if (memchr(head.at, '\0', (size_t)min_u64(cursor_left(&head), 512)))
		return false;
	syntax->has_titles = memmem(head.at, cursor_left(&head), TITLE, strlen(TITLE)) != NULL;
	while (head_next_line(&head, text, sizeof(text))) {
		syntax->is_table =
			strstr(text, TITLE) || is_table_row(text) ||
			(*text == '#' && strstr(text, " counts ") && strstr(text, " events"));
		if (syntax->is_table ||
		    (is_json(text) ? strstr(text, "\"counter-value\"") != NULL :
				     !syntax->has_titles &&
					     stat_row_find_separator(text, syntax->separator)))
			return true;
		is_likely |= strstr(text, DATE) == text || is_mangled_row(text);
	}
	return is_likely;
}

bool stat_starts_as_row(const char *text)
{
	text += strspn(text, " \t\"");
	return *text == '{' || *text == '<' || strncmp(text, "CPU", 3) == 0 ||
	       is_digit(text[*text == 'S' || *text == 'N']);
}

/* To skip a broken row would make a sum wrong, so whatever is left of one counts as one. */
static bool may_be_csv_row(const struct stat_syntax *syntax, const char *text)
{
	const char *separator = syntax->separator, *start = text + strspn(text, " \"");
	const char *end = start + strspn(start, DIGITS ".");
	bool has_number = end > start, has_point = memchr(start, '.', (size_t)(end - start));

	if (*separator == ' ')
		return has_point && end - start > 10;
	if (strstr(text, separator) && names_an_event(text, separator))
		return true;
	has_number &= scan_text(&end, separator) && *end != ' ';
	if (syntax->has_times)
		return has_number && has_point;
	return has_number || separator_of_columns(text);
}

static struct stat_line line_of(enum stat_line_kind kind, const char *text)
{
	return (struct stat_line){ .kind = kind, .text = text };
}

static struct stat_line parsed(const char *fault, const struct stat_row *row)
{
	if (fault)
		return line_of(STAT_LINE_BROKEN, fault);
	return (struct stat_line){ .kind = row->has_count ? STAT_LINE_ROW : STAT_LINE_EMPTY,
				   .row = *row };
}

static struct stat_line read_csv(struct stat_syntax *syntax, char *text)
{
	char own[STAT_SEPARATOR_BYTES] = "", copy[STAT_HEAD_LINE_BYTES];
	struct stat_row row;

	if (!*syntax->separator && !stat_row_find_separator(text, syntax->separator))
		memcpy(syntax->separator, (char[]){ separator_of_columns(text), 0 }, 2);
	if (!*syntax->separator)
		return line_of(STAT_LINE_STRAY, text);
	if (!may_be_csv_row(syntax, text) && !stat_row_find_separator(text, own)) {
		snprintf(copy, sizeof(copy), "%s", text);
		if (stat_row_parse_csv(copy, syntax->separator, &row) ||
		    (row.has_count && (*syntax->separator == ' ' || syntax->has_times) &&
		     !row.has_running && !row.has_time))
			return line_of(STAT_LINE_STRAY, text);
	}
	return parsed(stat_row_parse_csv(text, syntax->separator, &row), &row);
}

static struct stat_line read_json(char *text)
{
	/* The command may log in JSON too, so these are only what no other program would write. */
	static const char *const marks[] = { "\"counter-value",	 "\"event-runtime",
					     "\"metric-value\"", "\"metric-unit\"",
					     "\"metricgroup\"",	 "{\"interval\" : " };
	struct stat_row row;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strstr(text, marks[i]))
			return parsed(stat_row_parse_json(text, &row), &row);
	return line_of(STAT_LINE_STRAY, text);
}

/* The times of the command, or a run of -r --table, as in "5.189 (-0.293) ##". */
static bool is_table_remark(const char *text)
{
	const char *second = text + strspn(text, " \t" DIGITS ".,");

	return scan_text(&second, "seconds ") || scan_text(&second, "(+") ||
	       scan_text(&second, "(-");
}

/* Whether @text, which gave @row or @fault, is a row, though it may be broken. */
static bool is_of_table(const struct stat_syntax *syntax, const char *text,
			const struct stat_row *row, const char *fault)
{
	const char *after_time = row->has_time ? skip_blanks(strchr(text, '.') + 10) : text;
	bool is_placed = row->has_time || syntax->below_title;

	if (!fault)
		return is_placed ||
		       (!syntax->has_titles && !syntax->has_times && strstr(text, "  "));
	if (is_placed && (*row->part || stat_starts_as_row(after_time)))
		return true;
	return (is_placed || !syntax->has_titles) && strstr(text, "  ") &&
	       names_an_event(text, " \t");
}

static struct stat_line read_table(struct stat_syntax *syntax, char *text)
{
	const char *title = strstr(text, TITLE), *fault;
	char copy[STAT_HEAD_LINE_BYTES];
	struct stat_line line = { .kind = STAT_LINE_ELAPSED };

	if (title) {
		syntax->below_title = syntax->has_titles = true;
		syntax->target =
			strstr(title, "for 'system wide") || strstr(title, "for 'CPU(s) ") ?
				STAT_TARGET_CPUS :
				STAT_TARGET_TASKS;
		return line_of(STAT_LINE_EMPTY, NULL);
	}
	if (stat_table_parse_elapsed(text, &line.elapsed_ns)) {
		syntax->below_title = false;
		return line.elapsed_ns ? line :
					 line_of(STAT_LINE_BROKEN, "the time is not a number");
	}
	if (is_table_remark(text))
		return line_of(STAT_LINE_EMPTY, NULL);
	snprintf(copy, sizeof(copy), "%s", text);
	fault = stat_row_parse_table(copy, &line.row);
	/* Names of groups of metrics, such as TopdownL1, stand alone before theirs. */
	if (!is_of_table(syntax, text, &line.row, fault))
		return line_of(fault && strstr(text, "  # ") ? STAT_LINE_EMPTY : STAT_LINE_STRAY,
			       text);
	return parsed(stat_row_parse_table(text, &line.row), &line.row);
}

/* A prompt, or what comes along when rows are copied from a terminal or a web page. */
static bool is_of_shell(const char *text)
{
	static const char *const starts[] = { "$",  "%",    ">",    "^C", "```",
					      "</", "real", "user", "sys" };
	const char *sign = strpbrk(text, "$#");

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (scan_text(&text, starts[i]))
			return true;
	return sign && (!sign[1] || sign[1] == ' ');
}

struct stat_line stat_syntax_read(struct stat_syntax *syntax, char *text)
{
	const char *start = skip_blanks(text);
	struct stat_line line;

	scan_text(&start, "\"");
	if (scan_text(&start, DATE)) {
		syntax->has_rows = syntax->has_times = false;
		return line_of(STAT_LINE_DATE, start);
	}
	/* A thread's name, or a spreadsheet's #N/A, may also start a row. */
	if ((*start == '#' && (is_blank(start[1]) || !separator_of_columns(start))) ||
	    !start[strspn(start, " \t,;|\"")])
		return line_of(STAT_LINE_EMPTY, NULL);
	if (syntax->is_table)
		line = read_table(syntax, text);
	else
		line = is_json(text) ? read_json(text) : read_csv(syntax, text);
	/* Without -I, perf prints all rows at once, when the command can add nothing. */
	if (line.kind == STAT_LINE_STRAY && syntax->has_rows && !syntax->has_times &&
	    !syntax->is_table && !is_of_shell(start))
		return line_of(STAT_LINE_BROKEN,
			       "the line is no row of perf stat; its -o keeps other output apart");
	if (line.kind == STAT_LINE_ROW) {
		syntax->has_rows = true;
		syntax->has_times |= line.row.has_time;
	}
	return line;
}
