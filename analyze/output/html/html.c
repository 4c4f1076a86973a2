// SPDX-License-Identifier: Apache-2.0
/* The web page: a fixed text, with the figures as one object that data.js describes. */
#include <inttypes.h>

#include "analyze/output/text/report.h"
#include "analyze/query/findings.h"
#include "analyze/query/identity.h"
#include "analyze/query/query.h"
#include "analyze/query/series.h"
#include "analyze/query/worst.h"
#include "format/base/text.h"

#define MAX_WORST 3000
#define WORST_PER_ROW 10
#define GAP_RESOLUTION 2000 /* gaps closer than this part of the recording are drawn as one */

static const unsigned char markup[] = {
#include "analyze/output/html/page.html.inc"
};
static const unsigned char style[] = {
#include "analyze/output/html/page.css.inc"
};
static const unsigned char data_js[] = {
#include "analyze/output/html/data.js.inc"
};
static const unsigned char charts_js[] = {
#include "analyze/output/html/charts.js.inc"
};
static const unsigned char page_js[] = {
#include "analyze/output/html/page.js.inc"
};

struct gap {
	int64_t start_ns, end_ns;
	bool open;
};

struct page {
	struct summary summary;
	struct findings findings;
	struct series series;
	FILE *out;
	int64_t origin_ns;
	uint64_t gap_resolution_ns;
	struct gap gaps[2]; /* the one being merged, of losses and of pauses */
	bool epoch;
};

static void put_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, "\"%s\":", key);
	text_print_json(out, text);
	fputc(',', out);
}

static void put_base64(FILE *out, const char *key, const struct buf *bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	fprintf(out, "\"%s\":\"", key);
	for (size_t at = 0; at < bytes->size; at += 3) {
		size_t size = (size_t)min_u64(bytes->size - at, 3);
		uint64_t group = load_uint(bytes->data + at, size, true) << 8 * (3 - size);

		for (size_t i = 0; i <= size; i++)
			putc_unlocked(digits[group >> (18 - 6 * i) & 63], out);
	}
	fputs("\",", out);
}

/* Nanoseconds since the epoch are too many for JavaScript's numbers. */
static int64_t relative(const struct page *page, int64_t ns)
{
	return (int64_t)((uint64_t)ns - (uint64_t)page->origin_ns);
}

static int put_lines(struct page *page, struct error *err)
{
	struct buf owner = { 0 };
	FILE *out = page->out;
	int ret = 0;

	fputs("\"lines\":[", out);
	for (size_t i = 0; i < page->series.line_count && !ret; i++) {
		const struct line *line = &page->series.lines[i];
		const struct row *row = line->row;
		bool hosts = row && row->host && page->summary.hosts.count > 1;

		buf_clear(&owner);
		identity_describe(&owner, row ? row->name : "");
		ret = owner.failed ? error_nomem(err) : 0;
		fputs("\n{", out);
		put_text(out, "host", hosts ? row->host->name : "");
		put_text(out, "name", row ? row->name : "(other cgroups)");
		put_text(out, "label", row ? row->label : "(other cgroups)");
		put_text(out, "owner", said(&owner));
		put_base64(out, "whole", &line->whole);
		put_base64(out, "cells", &line->cells);
		put_base64(out, "counters", &line->counter_cells);
		fprintf(out, "\"coarse\":%d},", line->coarse);
	}
	fputs("],\n", out);
	buf_done(&owner);
	return ret;
}

static void put_events(struct page *page)
{
	FILE *out = page->out;

	fputs("\"events\":[", out);
	for (size_t i = 0; i < page->series.event_count; i++) {
		const struct counter_event *event = &page->summary.events[i];

		fputc('{', out);
		put_text(out, "name", said(&event->name));
		put_text(out, "unit", said(&event->unit));
		fprintf(out, "\"gauge\":%s},", event->gauge ? "true" : "false");
	}
	fprintf(out, "],\"eventsLeftOut\":%zu,\"marks\":[",
		page->summary.event_count - page->series.event_count);
	for (int mark = 0; mark < MARKS; mark++)
		fprintf(out, "\"%s\",", counter_marks[mark].word);
	fputs("],\n", out);
}

static void put_findings(struct page *page)
{
	FILE *out = page->out;

	put_text(out, "heading", said(&page->findings.heading));
	put_text(out, "caveats", said(&page->findings.caveats));
	fputs("\"findings\":[", out);
	for (size_t i = 0; i < page->findings.count; i++) {
		const struct finding *finding = &page->findings.list[i];
		bool has_line = finding->row && finding->row->index + 1 < page->series.line_count;

		fputc('{', out);
		put_text(out, "text", said(&finding->text));
		put_text(out, "detail", said(&finding->detail));
		fprintf(out, "\"line\":%d},", has_line ? (int)finding->row->index : -1);
	}
	fprintf(out, "],\"traced\":%d,\"noQuotas\":%d,\"noWakeups\":%d,\n", page->summary.traced,
		page->summary.blind.no_quotas, page->summary.blind.no_wakeups);
}

static void put_wait(void *context, const struct long_wait *wait)
{
	struct page *page = context;

	fputs("\n{", page->out);
	put_text(page->out, "thread", wait->thread);
	put_text(page->out, "meanwhile", wait->meanwhile);
	fprintf(page->out, "\"line\":%" PRIu64 ",\"start\":%" PRId64 ",\"wait\":%" PRIu64 "},",
		min_u64(wait->row->index, page->series.line_count - 1),
		relative(page, wait->start_ns), wait->wait_ns);
}

static void close_gap(struct page *page, bool paused)
{
	struct gap *gap = &page->gaps[paused];

	if (gap->open)
		fprintf(page->out, "[%" PRId64 ",%" PRId64 ",%d],", relative(page, gap->start_ns),
			relative(page, gap->end_ns), paused);
	gap->open = false;
}

static int add_gap(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct page *page = context;
	bool paused = sqlite3_column_int(stmt, 2);
	struct gap *gap = &page->gaps[paused];
	int64_t start_ns, end_ns;

	if (query_time(stmt, 0, &start_ns, err) || query_time(stmt, 1, &end_ns, err))
		return -EBADMSG;
	if (start_ns > gap->end_ns &&
	    (uint64_t)start_ns - (uint64_t)gap->end_ns > page->gap_resolution_ns)
		close_gap(page, paused);
	if (!gap->open)
		*gap = (struct gap){ start_ns, end_ns, true };
	gap->end_ns = end_ns > gap->end_ns ? end_ns : gap->end_ns;
	return 0;
}

static int put_time(struct page *page, struct error *err)
{
	const struct series *series = &page->series;
	FILE *out = page->out;
	int ret;

	page->origin_ns = series->bin_count ? series->bins[0].start_ns : 0;
	fprintf(out, "\"origin\":\"%" PRId64 "\",\"epoch\":%d,\"bins\":[", page->origin_ns,
		page->epoch);
	for (size_t i = 0; i < series->bin_count; i++) {
		int64_t end_ns = relative(page, series->bins[i].end_ns);

		fprintf(out, "[%" PRId64 ",%" PRId64 ",%" PRIu64 "],",
			relative(page, series->bins[i].start_ns), end_ns,
			series->bins[i].traced_ns / max_u64(series->bins[i].hosts, 1));
		page->gap_resolution_ns = (uint64_t)end_ns / GAP_RESOLUTION;
	}
	fputs("],\n\"gaps\":[", out);
	ret = query_each(page->summary.sql.db,
			 "SELECT start_ns, end_ns, reason = 'paused' FROM gaps ORDER BY start_ns",
			 NULL, add_gap, page, err);
	close_gap(page, false);
	close_gap(page, true);
	fputs("],\n", out);
	return ret;
}

static int read_clock(void *context, sqlite3_stmt *stmt, struct error *err)
{
	(void)err;
	((struct page *)context)->epoch = sqlite3_column_int(stmt, 0);
	return 0;
}

/* The data is a script of its own, so that it may have commas at the ends of its lists. */
static int put_page(struct page *page, struct error *err)
{
	FILE *out = page->out;
	int ret;

	fprintf(out, "%s<style>\n%s</style>\n<script>\nconst DATA = {\n", markup, style);
	put_findings(page);
	put_events(page);
	ret = put_time(page, err) ?: put_lines(page, err);
	fputs("\"worst\":[", out);
	ret = ret ?: worst_walk(&page->summary, MAX_WORST, WORST_PER_ROW, put_wait, page);
	fprintf(out, "]};\n</script>\n<script>\n%s%s%s</script>\n", data_js, charts_js, page_js);
	return ret;
}

int report_html(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err)
{
	struct page page = { .out = out };
	int ret = summary_load(&page.summary, db, &options->scope, err);

	if (!ret)
		ret = findings_load(&page.findings, &page.summary);
	if (!ret)
		ret = series_load(&page.series, &page.summary, err);
	if (!ret)
		ret = findings_add_contrast(&page.findings, &page.summary);
	if (!ret)
		ret = query_each(db, "SELECT min(clock = 'epoch') FROM sources", NULL, read_clock,
				 &page, err);
	if (!ret)
		ret = put_page(&page, err);
	series_done(&page.series);
	findings_done(&page.findings);
	summary_done(&page.summary);
	return ret;
}
