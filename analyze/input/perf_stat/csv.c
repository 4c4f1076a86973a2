// SPDX-License-Identifier: Apache-2.0
/*
 * A row of perf stat -x is
 *
 *	[time] [part [CPUs]] value [unit] event [cgroup] [spread%] [running percent] [metric...]
 *
 * Nothing is quoted, and a comma may also be the decimal mark or lie within an event's name. So
 * each column is known by its look, and never by how many there are.
 */
#include "analyze/input/perf_stat/csv.h"

#include <ctype.h>
#include <stdio.h>

#include "analyze/input/io/scan.h"
#include "format/kernel/event_names.h"

#define TRIAL_BYTES 8192

struct columns {
	struct split_line fields;
	size_t at;
	const char *separator;
	bool by_comma;
};

static const char *column(const struct columns *columns, size_t ahead)
{
	return field(&columns->fields, columns->at + ahead);
}

/* Undoes the split after the column @ahead, which is not the last. */
static void join_next(struct columns *columns, size_t ahead)
{
	struct split_line *fields = &columns->fields;
	char **text = &fields->text[columns->at + ahead];
	char *end = text[0] + strlen(text[0]);
	size_t length = strlen(columns->separator);

	memmove(end + length, text[1], strlen(text[1]) + 1);
	memcpy(end, columns->separator, length);
	fields->count--;
	memmove(text + 1, text + 2, (fields->count - columns->at - ahead - 1) * sizeof(*text));
}

static bool looks_like_value(const char *text)
{
	struct decimal number;

	return strncmp(text, "<not", 4) == 0 || decimal_parse(text, &number);
}

static void take_time(struct columns *columns, struct stat_row *row)
{
	const char *text = column(columns, 0), *next = column(columns, 1);
	struct decimal time;

	if (strcmp(text, "summary") == 0) {
		columns->at++;
		return;
	}
	if (!decimal_parse(text, &time) || time.whole > UINT32_MAX)
		return;
	/* perf prints nine places, which no value has; a spreadsheet drops the zeros. */
	if (time.places != 9 && !is_cpu_group(next) &&
	    !(is_cpu_or_thread(next) && looks_like_value(column(columns, 2))) &&
	    !(looks_like_value(next) && (time.places || !columns->by_comma || *next == '<')))
		return;
	row->has_time = true;
	row->time_ns = time.whole * NS_PER_S + time.billionths;
	columns->at++;
}

static void take_part(struct columns *columns, struct stat_row *row)
{
	/* Some releases put an empty column first in a row of metrics. */
	if (!*column(columns, 0) &&
	    (is_cpu_group(column(columns, 1)) || is_cpu_or_thread(column(columns, 1))))
		columns->at++;
	if (is_cpu_group(column(columns, 0))) {
		row->part = column(columns, 0);
		columns->at += 2;
	} else if (is_cpu_or_thread(column(columns, 0))) {
		row->part = column(columns, 0);
		columns->at++;
	}
}

static bool take_value(struct columns *columns, struct stat_row *row)
{
	size_t places = digits_in(column(columns, 1));

	if ((columns->by_comma && digits_in(column(columns, 0)) && (places == 2 || places == 6)) ||
	    (strcmp(column(columns, 0), "<not") == 0 && *column(columns, 1)))
		join_next(columns, 0);
	return stat_row_parse_value(field(&columns->fields, columns->at++), row);
}

static bool is_spread(const char *text)
{
	return is_digit(*text) && strcmp(text + strspn(text, DIGITS ".,"), "%") == 0;
}

static bool is_percent(const char *text, struct decimal *out)
{
	return decimal_parse(text, out) && out->whole <= 100;
}

/* Reads the running time and its percentage, if they are the columns from @ahead on. */
static bool take_running(struct columns *columns, size_t ahead, bool strictly, struct stat_row *row)
{
	const char *running = column(columns, ahead);
	struct decimal percent;

	/* pandas makes 500.0 of 500. */
	if ((!digits_in(running) && strcmp(running + strspn(running, DIGITS), ".0") != 0) ||
	    !is_percent(column(columns, ahead + 1), &percent))
		return false;
	if (columns->by_comma && !percent.places && digits_in(column(columns, ahead + 2)) == 2) {
		join_next(columns, ahead + 1);
		decimal_parse(column(columns, ahead + 1), &percent);
	}
	if ((strictly && !percent.places) || !scan_uint(&running, &row->running_ns))
		return false;
	row->has_running = row->has_percent = true;
	row->percent = percent;
	return true;
}

/* Returns how many columns are names: the unit, the event and the cgroup. */
static size_t take_figures(struct columns *columns, struct stat_row *row)
{
	size_t count = columns->fields.count - columns->at;

	for (size_t ahead = 1; ahead < count; ahead++) {
		if (columns->by_comma && digits_in(column(columns, ahead)) &&
		    is_spread(column(columns, ahead + 1)) &&
		    !strchr(column(columns, ahead + 1), '.'))
			join_next(columns, ahead);
		if (is_spread(column(columns, ahead))) {
			take_running(columns, ahead + 1, false, row);
			return ahead;
		}
		if (take_running(columns, ahead, true, row))
			return ahead;
	}
	/* A spreadsheet makes 100 of 100.00. */
	for (size_t ahead = 2; ahead < count; ahead++)
		if (take_running(columns, ahead, false, row))
			return ahead;
	return count;
}

/* Before 3.14 there was no unit, so two names may be an event and its cgroup. */
static bool has_unit(const struct columns *columns, size_t names, const struct stat_row *row)
{
	const char *first = column(columns, 0);

	if (is_known_unit(first))
		return true;
	return names > (row->has_running ? 1 : 2) && !strchr(first, '/') &&
	       !generic_event_find(first);
}

/* Whether @event stops within the terms of "pmu/term,term/". */
static bool is_open_event(const char *event)
{
	const char *slash = strchr(event, '/');

	return slash && !strchr(slash + 1, '/') && strncmp(event, "mem:", 4) != 0;
}

static const char *take_names(struct columns *columns, size_t names, struct stat_row *row)
{
	if (names && has_unit(columns, names, row)) {
		row->unit = field(&columns->fields, columns->at++);
		names--;
	}
	for (; names > 1 && is_open_event(column(columns, 0)); names--)
		join_next(columns, 0);
	row->event = names ? column(columns, 0) : "";
	if (!*row->event || looks_like_value(row->event) || is_open_event(row->event))
		return "no event's name follows the value";
	while (names > 1 && !*column(columns, names - 1))
		names--;
	if (names > 1 && strcmp(columns->separator, ":") == 0 &&
	    (!generic_event_find(row->event) ||
	     !column(columns, 1)[strspn(column(columns, 1), "ukhHGpP")]))
		return "with -x : a cgroup cannot be told from the rest of an event's name; "
		       "use -x ';'";
	for (; names > 2 && row->has_running && *column(columns, 1) &&
	       !looks_like_value(column(columns, 2));
	     names--)
		join_next(columns, 1);
	if (names > 2)
		return "the columns after the event are not a cgroup, a running time and its "
		       "percentage";
	row->cgroup = names > 1 ? column(columns, 1) : "";
	return NULL;
}

/* The row that heads a group of metrics, such as TopdownL1, has a running time and no count. */
static bool holds_only_metrics(struct columns *columns)
{
	struct stat_row unused;

	if (columns->at >= columns->fields.count || *column(columns, 0))
		return false;
	return (!*column(columns, 1) && !*column(columns, 2)) ||
	       take_running(columns, is_spread(column(columns, 1)) ? 2 : 1, true, &unused);
}

const char *stat_row_parse_csv(char *line, const char *separator, struct stat_row *row)
{
	struct columns columns = { .separator = separator, .by_comma = !strcmp(separator, ",") };
	const char *fault;

	*row = STAT_ROW_EMPTY;
	/* The time is padded with spaces, which may also be the separator. */
	if (is_digit(line[strspn(line, " ")]) || strstr(line, " summary "))
		line += strspn(line, " ");
	fault = fields_split(&columns.fields, line, separator);
	if (fault || !columns.fields.count)
		return fault;
	take_time(&columns, row);
	take_part(&columns, row);
	if (holds_only_metrics(&columns))
		return NULL;
	if (!take_value(&columns, row))
		return "no count stands where one should: a number in plain digits, "
		       "<not counted> or <not supported>";
	row->has_count = true;
	return take_names(&columns, take_figures(&columns, row), row);
}

/* Prose and other tables can have the shape of a short row, as "2 errors" and "71,web" have. */
static bool is_convincing(const struct stat_row *row)
{
	if (!row->has_count || strpbrk(row->event, ";\t|") || strpbrk(row->unit, ",;\t|"))
		return false;
	return row->status != SAMPLE_OK || is_spelled_as_event(row->event) ||
	       (row->percent.places == 2 && (!*row->unit || row->percent.whole == 100));
}

static bool try_separator(const char *line, const char *text, size_t length, char *separator)
{
	char copy[TRIAL_BYTES];
	struct stat_row row;

	if (!length || length >= STAT_SEPARATOR_BYTES)
		return false;
	memcpy(separator, text, length);
	separator[length] = '\0';
	snprintf(copy, sizeof(copy), "%s", line);
	return !stat_row_parse_csv(copy, separator, &row) && is_convincing(&row);
}

static bool is_mark(char c)
{
	return c && !is_blank(c) && !isalnum((unsigned char)c);
}

bool stat_row_find_separator(const char *line, char separator[STAT_SEPARATOR_BYTES])
{
	const char *at = skip_blanks(line), *mark;

	for (const char *usual = ";\t|,"; *usual; usual++)
		if (try_separator(line, usual, 1, separator))
			return true;
	/* Any other is what follows the first column. */
	if (!scan_text(&at, "<not counted>") && !scan_text(&at, "<not supported>"))
		at += strspn(at, DIGITS ".,SNDCPULI-");
	mark = skip_blanks(at);
	for (size_t length = 1; is_mark(mark[length - 1]); length++)
		if (try_separator(line, mark, length, separator))
			return true;
	if (*at == ' ' && try_separator(line, " ", 1, separator))
		return true;
	*separator = '\0';
	return false;
}
