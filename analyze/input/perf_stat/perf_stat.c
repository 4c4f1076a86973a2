// SPDX-License-Identifier: Apache-2.0
/* A file of perf stat -x or -j: its runs and intervals, placed in time. */
#include "analyze/input/perf_stat/perf_stat.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "analyze/input/io/scan.h"
#include "analyze/input/perf_stat/window.h"
#include "format/base/units.h"

#define HEAD_LINE_BYTES 8192
#define LATE_START_NS (100 * NS_PER_MS) /* by which a busy host may stretch the first interval */
#define TYPICAL_ROW_BYTES 60
#define REMEDY "perf stat -x ';' -I 1000 -a -o stat.csv -- sleep 10"

/* Times count from the start of the first run. */
struct reading_stat {
	struct foreign *foreign;
	struct error *err;
	struct text_line line;
	char separator[STAT_SEPARATOR_BYTES];
	bool has_rows;
	bool has_running; /* the last row has */
	bool has_date;
	int64_t date_ns;      /* of the first run */
	uint64_t run_ns;      /* when this run started, by its date */
	uint64_t base_ns;     /* the same, but not before the last one ended */
	bool has_intervals;   /* in this run */
	uint64_t interval_ns; /* when the open interval ends */
	uint64_t sent_ns;     /* when the last window ended */
	uint64_t summary_rows;
	bool lacks_duration;
	bool lacks_top;	   /* the open interval is the first, and others came before it */
	bool may_lack_top; /* there are too few intervals to tell */
	struct stat_window window;
	struct cgroup_ids cgroups;
	struct batch batch;
};

static bool is_json(const char *text)
{
	text = skip_blanks(text);
	return *text == '{' || (*text == '"' && strstr(text, "\" : "));
}

static bool stat_recognizes(struct cursor head)
{
	char text[HEAD_LINE_BYTES], separator[STAT_SEPARATOR_BYTES];
	bool is_dated = false;

	if (memchr(head.at, '\0', (size_t)min_u64(cursor_left(&head), 512)))
		return false;
	while (head_next_line(&head, text, sizeof(text))) {
		if (strstr(text, "Performance counter stats for") || strstr(text, " counts unit "))
			return false;
		if (is_json(text) ? strstr(text, "\"counter-value\"") != NULL :
				    stat_row_find_separator(text, separator))
			return true;
		is_dated |= strstr(text, "# started on ") == text;
	}
	return is_dated;
}

/* What the head of a file tells. */
struct stat_head {
	char separator[STAT_SEPARATOR_BYTES]; /* the first row may be too plain to tell it by */
	size_t first_window_bytes;	      /* up to the end of its last row */
	uint64_t times_ns[3];		      /* of the first run's first intervals */
	size_t time_count;
};

static void read_head(struct stat_head *ahead, struct cursor head)
{
	const uint8_t *start = head.at;
	char text[HEAD_LINE_BYTES];
	struct stat_row row;

	*ahead = (struct stat_head){ 0 };
	for (struct cursor rest = head;
	     head_next_line(&rest, text, sizeof(text)) && !is_json(text);)
		if (stat_row_find_separator(text, ahead->separator))
			break;
	for (const uint8_t *at = start; head_next_line(&head, text, sizeof(text)); at = head.at) {
		size_t end = (size_t)(at - start) + strlen(text), count = ahead->time_count;

		if (count == ARRAY_SIZE(ahead->times_ns) ||
		    (ahead->first_window_bytes && strstr(text, "# started on ")))
			break;
		if (is_json(text) ?
			    stat_row_parse_json(text, &row) != NULL :
			    !*ahead->separator || stat_row_parse_csv(text, ahead->separator, &row))
			continue;
		if (row.has_count && row.has_time &&
		    (!count || row.time_ns > ahead->times_ns[count - 1]))
			ahead->times_ns[ahead->time_count++] = row.time_ns;
		if (row.has_count && ahead->time_count == row.has_time)
			ahead->first_window_bytes = end;
	}
}

static int stat_open(struct foreign *foreign, struct cursor *head, struct error *err)
{
	struct stat_head ahead;

	(void)err;
	read_head(&ahead, *head);
	if (ahead.first_window_bytes)
		head->end = head->at + ahead.first_window_bytes;
	foreign->input.info.has_windows = true;
	foreign->input.info.events = foreign->size_hint / TYPICAL_ROW_BYTES;
	return 0;
}

static int fail(const struct reading_stat *reading, const char *cause)
{
	return error_set(reading->err, -EBADMSG, "%s:%" PRIu64 ": %s",
			 reading->foreign->input.info.path, reading->line.number, cause);
}

static int send_window(struct reading_stat *reading)
{
	uint64_t start_ns = reading->sent_ns, duration_ns = reading->window.duration_ns;

	if (!reading->window.totals)
		return 0;
	if (reading->has_intervals && !reading->lacks_top)
		duration_ns = reading->interval_ns - start_ns;
	else if (!duration_ns)
		duration_ns = reading->foreign->options->duration_ns;
	if (reading->lacks_top) {
		duration_ns = min_u64(duration_ns, reading->interval_ns);
		start_ns = reading->sent_ns = reading->interval_ns - duration_ns;
		if (!duration_ns)
			foreign_warn(reading->foreign, 0,
				     "its first intervals were cut off, so the first that is left "
				     "has no length and no rates; give that with --duration");
	} else {
		reading->lacks_duration |= !duration_ns;
	}
	reading->lacks_top = false;
	if (duration_ns >= LIMIT_TIME_NS - start_ns)
		return fail(reading, "the time is too large");
	reading->sent_ns += duration_ns;
	return stat_window_send(&reading->window, &reading->cgroups, start_ns, duration_ns);
}

/* Reads ctime()'s "Thu May  2 10:04:18 2019" as UTC. The program never leaves the C locale. */
static bool parse_date(const char *text, int64_t *out_ns)
{
	struct tm date = { 0 };

	if (!strptime(text, "%a %b %d %T %Y", &date) || date.tm_year < 70 || date.tm_year > 200)
		return false;
	*out_ns = (int64_t)timegm(&date) * (int64_t)NS_PER_S;
	return true;
}

/* perf stat --append starts each run with a date. They share a zone, so they place the runs. */
static int start_run(struct reading_stat *reading, const char *date)
{
	int ret = send_window(reading);
	int64_t date_ns;

	if (ret < 0)
		return ret;
	if (!parse_date(date, &date_ns))
		return fail(reading, "the date is not as perf prints it");
	if (!reading->has_rows) {
		reading->has_date = true;
		reading->date_ns = date_ns;
	}
	if (!reading->has_date || date_ns < reading->date_ns + (int64_t)reading->run_ns)
		return fail(reading, "this run cannot be placed after the one above; "
				     "give each in a file of its own");
	reading->run_ns = (uint64_t)(date_ns - reading->date_ns);
	reading->sent_ns = max_u64(reading->run_ns, reading->sent_ns);
	reading->base_ns = reading->sent_ns;
	reading->has_intervals = false;
	return 0;
}

static int send_clock(struct reading_stat *reading)
{
	const struct input_options *options = reading->foreign->options;
	struct event event = { .type = EVENT_CLOCK, .wall_offset_ns = options->start_ns };

	if (!options->has_start && !reading->has_date)
		return 0;
	/* The date may be hours off, so this is said even when quiet. */
	if (!options->has_start) {
		event.wall_offset_ns = reading->date_ns;
		message("%s: its start, %.19s, names no time zone and is taken as UTC; "
			"--start corrects that",
			reading->foreign->input.info.path, units_date(reading->date_ns).s);
	}
	return batch_add(&reading->batch, &event);
}

static int enter_interval(struct reading_stat *reading, uint64_t time_ns)
{
	int ret = 0;

	if (time_ns >= LIMIT_TIME_NS - reading->base_ns)
		return fail(reading, "the time is too large");
	time_ns += reading->base_ns;
	if (!reading->has_intervals && reading->window.totals)
		return fail(reading, "this row has a time and those above have none; "
				     "give each run in a file of its own");
	if (reading->has_intervals && time_ns < reading->interval_ns)
		return fail(reading, "the time goes back; give each run in a file of its own");
	if (reading->has_intervals && time_ns > reading->interval_ns) {
		ret = send_window(reading);
		foreign_progress(reading->foreign, reading->batch.sink);
	}
	reading->has_intervals = true;
	reading->interval_ns = time_ns;
	return ret;
}

static int take_row(struct reading_stat *reading, const struct stat_row *row)
{
	int ret = reading->has_rows ? 0 : send_clock(reading);

	reading->has_rows = true;
	reading->has_running = row->has_running;
	/* --summary adds the totals, with or without a label. */
	if (!row->has_time && reading->has_intervals) {
		reading->summary_rows++;
		return ret;
	}
	if (ret == 0 && row->has_time)
		ret = enter_interval(reading, row->time_ns);
	if (ret < 0)
		return ret;
	ret = stat_window_add(&reading->window, row, reading->err);
	if (ret == -EBADMSG)
		return error_prefix(reading->err, ret, "%s:%" PRIu64,
				    reading->foreign->input.info.path, reading->line.number);
	if (ret != -EEXIST)
		return ret;
	foreign_warn(reading->foreign, reading->line.number,
		     "skipped, since a row above counts the same %s", row->event);
	return 0;
}

static bool starts_as_row(const char *text)
{
	text += strspn(text, " \"");
	return *text == '{' || *text == '<' || strncmp(text, "CPU", 3) == 0 ||
	       is_digit(text[*text == 'S' || *text == 'N']);
}

/*
 * A title, or what the counted command printed, may precede the rows. But text with figures in
 * columns is a row, however broken, and must not be skipped. Returns its separator, or 0.
 */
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

/* Whether @text, which comes before any row, is one. If so, the separator is known. */
static bool is_first_row(struct reading_stat *reading, const char *text)
{
	char own[STAT_SEPARATOR_BYTES] = "", copy[HEAD_LINE_BYTES];
	struct stat_row row;

	if (!stat_row_find_separator(text, own))
		memcpy(own, (char[]){ separator_of_columns(text), 0 }, 2);
	if (!*reading->separator)
		memcpy(reading->separator, own, sizeof(own));
	if (*own || !*reading->separator || *reading->separator == ' ')
		return *own;
	snprintf(copy, sizeof(copy), "%s", text);
	return !stat_row_parse_csv(copy, reading->separator, &row);
}

/* Returns NULL or the fault. For a line that is skipped, @row has no count. */
static const char *parse_line(struct reading_stat *reading, struct stat_row *row)
{
	char *text = reading->line.text;

	if (is_json(text)) {
		if (reading->line.unfinished && !strchr(text, '}'))
			return "a brace is missing";
		return stat_row_parse_json(text, row);
	}
	if (!reading->has_rows && !is_first_row(reading, text)) {
		foreign_warn(reading->foreign, reading->line.number,
			     "skipped, since it is no row of perf stat: %.80s", text);
		return NULL;
	}
	if (!*reading->separator)
		return "the line is no row of perf stat; its -o keeps other output apart";
	return stat_row_parse_csv(text, reading->separator, row);
}

static int read_line(struct reading_stat *reading)
{
	const char *fault = reading->line.fault, *text = skip_blanks(reading->line.text);
	bool may_be_cut = reading->line.unfinished && starts_as_row(text);
	struct stat_row row = { 0 };

	if (fault)
		return fail(reading, fault);
	scan_text(&text, "\"");
	if (scan_text(&text, "# started on "))
		return start_run(reading, text);
	/* A thread's name, or a spreadsheet's #N/A, may also start a row. */
	if ((*text == '#' && (is_blank(text[1]) || !separator_of_columns(text))) ||
	    !text[strspn(text, " \t,;|\"")])
		return 0;
	fault = parse_line(reading, &row);
	if (may_be_cut && (fault || infile_damage(reading->foreign->file) ||
			   (row.has_count && reading->has_running && !row.has_running))) {
		foreign_damage(reading->foreign, reading->line.number,
			       "the file ends within this line");
		reading->window.is_cut = true;
		return 0;
	}
	if (fault)
		return fail(reading, fault);
	return row.has_count ? take_row(reading, &row) : 0;
}

static int finish(struct reading_stat *reading)
{
	struct foreign *foreign = reading->foreign;
	struct event_source source = { .path = foreign->input.info.path, .kernel = "" };
	int ret;

	if (!reading->has_rows)
		return error_set(reading->err, -ENODATA,
				 "%s has no counts; make some with: " REMEDY, source.path);
	reading->window.is_cut |= infile_damage(foreign->file) != NULL;
	ret = send_window(reading);
	if (ret < 0)
		return ret;
	if (reading->summary_rows)
		foreign_warn(foreign, 0,
			     "%" PRIu64 " rows of totals repeat the intervals, "
			     "and were skipped",
			     reading->summary_rows);
	if (reading->lacks_duration)
		foreign_warn(foreign, 0,
			     "it does not say how long it counted, so there are no rates; "
			     "give --duration");
	if (reading->may_lack_top && !reading->has_date)
		foreign_warn(foreign, 0,
			     "its first interval is taken to begin at 0; if rows were cut off "
			     "the top, give its length with --duration");
	if (reading->window.shared_time)
		foreign_warn(
			foreign, 0,
			"the kinds of core shared the counted time, and perf scaled each to all "
			"of it, so their values are weighted by their shares, not added");
	source.end_ns = reading->sent_ns;
	return batch_send(&reading->batch,
			  &(struct event){ .type = EVENT_SOURCE, .source = &source });
}

static int look_ahead(struct reading_stat *reading)
{
	struct stat_head ahead;
	struct cursor head;
	const uint64_t *times_ns = ahead.times_ns;
	uint64_t interval_ns = min_u64(reading->foreign->options->duration_ns, LIMIT_TIME_NS);
	int ret = infile_peek(reading->foreign->file, FOREIGN_HEAD_BYTES, &head, reading->err);

	if (ret < 0)
		return ret;
	read_head(&ahead, head);
	memcpy(reading->separator, ahead.separator, sizeof(ahead.separator));
	/* A last interval may be short, so only a third shows that the second is whole. */
	if (ahead.time_count == 3)
		interval_ns = times_ns[1] - times_ns[0];
	reading->lacks_top = interval_ns && times_ns[0] > interval_ns / 4 * 7 + LATE_START_NS;
	reading->may_lack_top = !interval_ns && ahead.time_count;
	return 0;
}

static int stat_run(struct foreign *foreign, struct sink *sink, struct error *err)
{
	struct reading_stat reading = { .foreign = foreign,
					.err = err,
					.cgroups = { .batch = &reading.batch, .err = err },
					.batch.sink = sink };
	int ret = infile_seek(foreign->file, 0, err);

	if (ret == 0)
		ret = look_ahead(&reading);
	while (ret == 0 && (ret = infile_line(foreign->file, &reading.line, err)) > 0)
		ret = read_line(&reading);
	if (ret == 0)
		ret = finish(&reading);
	stat_window_clear(&reading.window);
	cgroup_ids_done(&reading.cgroups);
	return ret;
}

const struct foreign_kind perf_stat_kind = {
	.name = "perf stat",
	.recognizes = stat_recognizes,
	.open = stat_open,
	.run = stat_run,
};
