// SPDX-License-Identifier: Apache-2.0
/* A file of perf stat: its runs and intervals, placed in time. */
#include "analyze/input/perf_stat/perf_stat.h"

#include <inttypes.h>
#include <time.h>

#include "analyze/input/io/scan.h"
#include "analyze/input/perf_stat/window.h"
#include "format/base/units.h"

#define LATE_START_NS (100 * NS_PER_MS) /* by which a busy host may stretch the first interval */
#define TYPICAL_ROW_BYTES 60
#define REMEDY "perf stat -x ';' -I 1000 -a -o stat.csv -- sleep 10"

/* Times count from the start of the first run. */
struct reading_stat {
	struct foreign *foreign;
	struct error *err;
	struct text_line line;
	struct stat_syntax syntax;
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
	bool lacks_share; /* a row was multiplexed, and has no times to show it */
	bool lacks_duration;
	bool lacks_top;	   /* the open interval is the first, and others came before it */
	bool may_lack_top; /* there are too few intervals to tell */
	struct stat_window window;
	struct cgroup_ids cgroups;
	struct batch batch;
};

static bool stat_recognizes(struct cursor head)
{
	struct stat_syntax syntax;

	return stat_syntax_init(&syntax, head);
}

/* What the head of a file tells. */
struct stat_head {
	size_t first_window_bytes; /* up to the end of its last row */
	uint64_t times_ns[3];	   /* of the first run's first intervals */
	size_t time_count;
};

static void read_head(struct stat_head *ahead, struct cursor head)
{
	const uint8_t *start = head.at;
	char text[STAT_HEAD_LINE_BYTES];
	struct stat_syntax syntax;

	*ahead = (struct stat_head){ 0 };
	stat_syntax_init(&syntax, head);
	for (const uint8_t *at = start; head_next_line(&head, text, sizeof(text)); at = head.at) {
		size_t end = (size_t)(at - start) + strlen(text), count = ahead->time_count;
		struct stat_line line = stat_syntax_read(&syntax, text);

		if (count == ARRAY_SIZE(ahead->times_ns) ||
		    (ahead->first_window_bytes && line.kind == STAT_LINE_DATE))
			break;
		if (line.kind != STAT_LINE_ROW)
			continue;
		if (line.row.has_time && (!count || line.row.time_ns > ahead->times_ns[count - 1]))
			ahead->times_ns[ahead->time_count++] = line.row.time_ns;
		if (ahead->time_count == line.row.has_time)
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
	if (stat_window_is_ambiguous(&reading->window))
		return fail(
			reading,
			"the table above does not tell whether the kinds of core shared one time, so they cannot be added; count with: " REMEDY);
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
	reading->lacks_share |= row->has_percent && !row->has_running && row->status == SAMPLE_OK;
	/* --summary adds the totals, with or without a label. */
	if (!row->has_time && reading->has_intervals) {
		reading->summary_rows++;
		return ret;
	}
	if (ret == 0 && row->has_time)
		ret = enter_interval(reading, row->time_ns);
	if (ret < 0)
		return ret;
	reading->window.target = reading->syntax.target;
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

static bool is_cut(const struct reading_stat *reading, const struct stat_line *line)
{
	return line->kind == STAT_LINE_BROKEN || infile_damage(reading->foreign->file) ||
	       (line->kind == STAT_LINE_STRAY && reading->has_rows) ||
	       (line->kind == STAT_LINE_ROW && reading->has_running && !line->row.has_running);
}

static int read_line(struct reading_stat *reading)
{
	char *text = reading->line.text;
	bool may_be_cut = reading->line.unfinished && stat_starts_as_row(text);
	bool lacks_brace = *skip_blanks(text) == '{' && !strchr(text, '}');
	struct stat_line line;

	if (reading->line.fault)
		return fail(reading, reading->line.fault);
	line = stat_syntax_read(&reading->syntax, text);
	if (may_be_cut && (lacks_brace || is_cut(reading, &line))) {
		foreign_damage(reading->foreign, reading->line.number,
			       "the file ends within this line");
		reading->window.is_cut = true;
		return 0;
	}
	switch (line.kind) {
	case STAT_LINE_STRAY:
		foreign_warn(reading->foreign, reading->line.number,
			     "skipped, since it is no row of perf stat: %.80s", text);
		return 0;
	case STAT_LINE_BROKEN:
		return fail(reading, line.text);
	case STAT_LINE_ROW:
		return take_row(reading, &line.row);
	case STAT_LINE_DATE:
		return start_run(reading, line.text);
	case STAT_LINE_ELAPSED:
		if (!reading->has_intervals)
			reading->window.duration_ns = line.elapsed_ns;
		return 0;
	default:
		return 0;
	}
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
	if (reading->lacks_share)
		foreign_warn(
			foreign, 0,
			"some events were counted for part of the time, and scaled by perf; the times behind that are kept only from perf stat -x");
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
	stat_syntax_init(&reading->syntax, head);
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
