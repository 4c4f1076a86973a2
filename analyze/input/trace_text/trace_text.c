// SPDX-License-Identifier: Apache-2.0
/* A file of trace text: its events, and the headers, stacks and reports of loss among them. */
#include "analyze/input/trace_text/trace_text.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/input/foreign/send.h"
#include "analyze/input/io/scan.h"
#include "analyze/input/trace_text/current.h"

#define HEAD_LINE_BYTES 512
#define TYPICAL_LINE_BYTES 150

struct reading_text {
	struct foreign *foreign;
	struct trace *trace;
	struct text_line line;
	bool started;	   /* an event has been seen */
	bool in_free_text; /* the last one was not the scheduler's, and may run over many lines */
	bool overrun;
	bool is_sampled;
	uint64_t overwritten;
	uint64_t stray_line; /* the first since the last event that is none, or 0 */
	uint64_t stray_count;
	const char *stray_fault;
	uint64_t unusable; /* the first line with a switch but no CPU or no time in seconds */
};

static bool starts_with(const char *text, const char *prefix)
{
	return scan_text(&text, prefix);
}

static bool text_recognizes(struct cursor head)
{
	char text[HEAD_LINE_BYTES];
	struct trace_line line;

	if (memchr(head.at, '\0', (size_t)min_u64(cursor_left(&head), HEAD_LINE_BYTES)))
		return false;
	while (head_next_line(&head, text, sizeof(text)))
		if (trace_line_split(text, &line) || starts_with(text, "# tracer: ") ||
		    starts_with(text, "# captured on") || strstr(text, "sched_switch: "))
			return true;
	return false;
}

/* perf script --header names the host and its kernel. The first switch identifies the run. */
static int text_open(struct foreign *foreign, struct cursor *head, struct error *err)
{
	char text[HEAD_LINE_BYTES];
	struct trace_line line;

	(void)err;
	for (struct cursor rest = *head, before = rest; head_next_line(&rest, text, sizeof(text));
	     before = rest) {
		const char *at = text;

		if (strstr(text, " ==> ") && trace_line_split(text, &line) && line.sched) {
			*head = cursor_over(before.at, strlen(text));
			break;
		}
		if (scan_text(&at, "# hostname : "))
			snprintf(foreign->host, sizeof(foreign->host), "%.255s", at);
		else if (scan_text(&at, "# os release : "))
			snprintf(foreign->kernel, sizeof(foreign->kernel), "%.255s", at);
	}
	foreign->input.info.events = foreign->size_hint / TYPICAL_LINE_BYTES;
	return 0;
}

static void set_wall_clock(struct trace *trace, uint64_t wall_ns, uint64_t time_ns)
{
	trace->has_wall_offset = true;
	trace->wall_offset_ns = (int64_t)wall_ns - (int64_t)time_ns;
}

/* perf script --header prints how each event was opened. */
static void read_attr(struct reading_text *reading, const char *text)
{
	const char *at = strstr(text, "sample_freq } = ");
	uint64_t period = 1;

	if (!strstr(text, "sched_switch") && !strstr(text, "sched_wak"))
		return;
	if (at && scan_text(&at, "sample_freq } = "))
		scan_uint(&at, &period);
	reading->is_sampled |=
		strstr(text, ", freq = 1") || (period > 1 && !strstr(text, "PERIOD"));
	reading->overrun |= strstr(text, "write_backward = 1") != NULL;
	reading->trace->reports_overwrites = true;
}

static void read_comment(struct reading_text *reading, const char *at)
{
	uint64_t kept, written, wall_ns, time_ns;

	if (scan_text(&at, "# latency: ") && strchr(at, '#'))
		at = strchr(at, '#') + 1;
	else
		scan_text(&at, "# entries-in-buffer/entries-written: ");
	if (scan_uint(&at, &kept) && scan_text(&at, "/") && scan_uint(&at, &written)) {
		reading->trace->reports_overwrites = true;
		reading->overrun |= written > kept;
		reading->overwritten += min_u64(sub_or_zero(written, kept), UINT32_MAX);
	} else if (starts_with(at, "# event : ")) {
		read_attr(reading, at);
	} else if (starts_with(at, "##### CPU ") && strstr(at, " buffer started ")) {
		reading->overrun = true;
	} else if (starts_with(at, "# reference time: ") && (at = strstr(at, " = ")) != NULL &&
		   scan_text(&at, " = ") && scan_seconds(&at, &wall_ns) &&
		   scan_text(&at, " (TOD) = ") && scan_seconds(&at, &time_ns)) {
		set_wall_clock(reading->trace, wall_ns, time_ns);
	}
}

/* "CPU:1 [LOST 12 EVENTS]" or "CPU:1 [12 EVENTS DROPPED]", each also without the number. */
static bool read_loss(struct trace *trace, const char *at)
{
	uint64_t cpu, lost = 0;

	at = strstr(at, "CPU:");
	if (!at || !scan_text(&at, "CPU:") || !scan_uint(&at, &cpu) || cpu >= LIMIT_CPUS ||
	    !scan_text(&at, " ["))
		return false;
	scan_text(&at, "LOST ");
	scan_uint(&at, &lost);
	if (!starts_with(skip_blanks(at), "EVENTS"))
		return false;
	trace_lose(trace, (uint32_t)cpu, lost);
	return true;
}

/* A command that is pasted along may name a field too, in a filter or for grep. */
static bool has_field(const char *text, const char *name)
{
	const char *at = strstr(text, name);

	return at && scan_text(&at, name) && *at != '=' && !is_blank(*at);
}

static bool has_event_fields(const char *text)
{
	return has_field(text, " prev_pid=") || has_field(text, " next_pid=") ||
	       has_field(text, "prio=") || strstr(text, "] ==> ") ||
	       (strstr(text, " ==> ") && strstr(text, " ["));
}

/* A frame of a call stack, or what trace-cmd and atrace print around a trace. */
static bool is_scaffolding(const char *text)
{
	static const char *const starts[] = {
		"=> ", "cpus=", "version = ", "TRACE:", "capturing trace",
	};
	const char *at = skip_blanks(text);
	size_t address = strspn(at, DIGITS "abcdef");

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(at, starts[i]))
			return true;
	if (starts_with(at, "CPU ") && strstr(at, " is empty"))
		return true;
	if (at == text || strstr(at, "pid=") || strstr(at, "sched_switch:"))
		return false;
	return *text == '\t' || (address >= 4 && (!at[address] || at[address] == ' '));
}

static void broken(struct reading_text *reading, const char *cause)
{
	foreign_damage(reading->foreign, reading->line.number, "%s%s",
		       reading->line.unfinished ? "the file ends within this line: " : "", cause);
	trace_break(reading->trace);
}

/* Text after the last event is a prompt or a closing tag. Before another, it may have been one. */
static void note_stray(struct reading_text *reading, const char *fault)
{
	if (reading->stray_count++)
		return;
	reading->stray_line = reading->line.number;
	reading->stray_fault = fault;
}

static void end_strays(struct reading_text *reading)
{
	if (!reading->stray_count)
		return;
	if (reading->stray_count == 1)
		foreign_damage(reading->foreign, reading->stray_line, "%s", reading->stray_fault);
	else
		foreign_damage(reading->foreign, reading->stray_line,
			       "%s, and %" PRIu64 " more before the next event are none",
			       reading->stray_fault, reading->stray_count - 1);
	reading->stray_count = 0;
	trace_break(reading->trace);
}

/* As "a-1 [003] d..2 12.3". */
static bool is_start_of_event(const char *text)
{
	const char *at = strchr(text, '[');

	return at && at > text && is_blank(at[-1]) && strspn(at + 1, DIGITS) == 3;
}

static void read_other_line(struct reading_text *reading, const char *text)
{
	reading->trace->reports_overwrites |= starts_with(text, "cpus=");
	if (!*skip_blanks(text) || read_loss(reading->trace, text) || is_scaffolding(text))
		return;
	if (strstr(text, "sched_switch:") && !reading->unusable)
		reading->unusable = reading->line.number;
	if (has_event_fields(text) || (reading->line.unfinished && is_start_of_event(text)))
		broken(reading, "the event lacks a valid [CPU], below 8192, or time in seconds");
	else if (!reading->started ||
		 ((reading->in_free_text || strstr(text, " chunks!")) && !is_start_of_event(text)))
		foreign_warn(reading->foreign, reading->line.number,
			     "skipped, since it is no event: %.80s", text);
	else
		note_stray(reading, "the line is not a trace event");
}

static int read_other_event(struct reading_text *reading, const struct trace_line *line)
{
	const char *at = line->rest;
	uint64_t number;

	/* What an old ring buffer shows for its unused pages. */
	if (!line->time_ns)
		return 0;
	if (scan_text(&at, "PERF_RECORD_LOST lost ") && scan_uint(&at, &number)) {
		trace_lose(reading->trace, line->cpu, number);
	} else if ((at = strstr(at, ": trace_event_clock_sync: realtime_ts=")) != NULL) {
		at = strchr(at, '=') + 1;
		if (scan_uint(&at, &number) && number < LIMIT_TIME_NS / NS_PER_MS)
			set_wall_clock(reading->trace, number * NS_PER_MS, line->time_ns);
	} else if (strstr(line->rest, " prev_prio=") || strstr(line->rest, " next_prio=") ||
		   (reading->line.unfinished && !strchr(line->rest, ' '))) {
		broken(reading, "the event's name is missing or garbled");
		return 0;
	}
	return trace_saw(reading->trace, line->cpu, line->time_ns);
}

static int read_event(struct reading_text *reading, const struct trace_line *line)
{
	struct sched_item item;
	const char *fault;

	end_strays(reading);
	reading->started = true;
	reading->in_free_text = !line->sched;
	if (!line->sched)
		return read_other_event(reading, line);
	fault = trace_line_decode(line, reading->trace->batch.sink->names, &item);
	if (fault) {
		broken(reading, fault);
		return 0;
	}
	reading->is_sampled |= line->period > 1;
	trace_line_add_current(line, &item);
	return trace_add(reading->trace, &item);
}

static int read_line(struct reading_text *reading)
{
	const char *text = reading->line.text;
	struct trace_line line;

	if (reading->line.is_too_long)
		note_stray(reading, reading->line.fault);
	else if (reading->line.fault)
		broken(reading, reading->line.fault);
	else if ((text[0] == '#' && is_blank(text[1])) || !trace_line_split(text, &line))
		(text[0] == '#' ? read_comment : read_other_line)(reading, text);
	else
		return read_event(reading, &line);
	return 0;
}

/* Each time is then the distance from the event before, so they lie near 0 and in no order. */
static bool has_delta_times(const struct trace *trace)
{
	return trace->steps_back * 8 > trace->source.events &&
	       trace->source.start_ns < NS_PER_S / 10;
}

static int finish(struct reading_text *reading)
{
	struct foreign *foreign = reading->foreign;
	struct trace *trace = reading->trace;
	int ret;

	if (reading->unusable && !trace->source.switches)
		return error_set(trace->err, -EBADMSG,
				 "%s:%" PRIu64 ": events need a [CPU] and a time in seconds; use "
				 "perf script -F comm,tid,cpu,time,event,trace, or a trace_clock "
				 "such as mono",
				 trace->source.path, reading->unusable);
	if (reading->is_sampled)
		return trace_refuse_sampled(trace);
	if (has_delta_times(trace))
		return error_set(trace->err, -EBADMSG,
				 "%s has the times between events, as with --deltatime, not their "
				 "own; make it again with: perf script --ns",
				 trace->source.path);
	if (reading->stray_count)
		foreign_warn(foreign, reading->stray_line,
			     "the text after the last event is skipped");
	if (infile_damage(foreign->file))
		trace_break(trace);
	ret = reading->overrun ? trace_lose_head(trace, reading->overwritten) : 0;
	return ret < 0 ? ret : trace_send(trace, TRACE_CMD_REMEDY);
}

static int text_run(struct foreign *foreign, struct sink *sink, struct error *err)
{
	struct reading_text reading = { .foreign = foreign,
					.trace = trace_new(foreign, sink, err) };
	int ret = reading.trace ? infile_seek(foreign->file, 0, err) : error_nomem(err);

	while (ret == 0 && (ret = infile_line(foreign->file, &reading.line, err)) > 0) {
		ret = read_line(&reading);
		if (reading.line.number % 65536 == 0)
			foreign_progress(foreign, sink);
	}
	if (ret == 0)
		ret = finish(&reading);
	trace_free(reading.trace);
	return ret;
}

const struct foreign_kind trace_text_kind = {
	.name = "trace text",
	.recognizes = text_recognizes,
	.open = text_open,
	.run = text_run,
};
