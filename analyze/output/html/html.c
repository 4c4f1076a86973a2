// SPDX-License-Identifier: Apache-2.0
/* The web page: a fixed text, with the figures as one object that script/data.mjs describes. */
#include <assert.h>
#include <float.h>
#include <inttypes.h>

#include "analyze/output/html/lines.h"
#include "analyze/output/html/stories.h"
#include "analyze/output/text/report.h"
#include "analyze/query/faults.h"
#include "analyze/query/identity.h"
#include "analyze/query/worst.h"

#define MOST_NODES 2500
#define MOST_WAITS 1500
#define WAITS_PER_ROW 10
#define MOST_ERRORS 100

static const unsigned char markup[] = {
#include "analyze/output/html/page.html.inc"
};
static const unsigned char style[] = {
#include "analyze/output/html/page.css.inc"
};
static const unsigned char script[] = {
#include "page-script.js.inc"
};

struct page_writer {
	struct page page;
	struct findings findings;
	struct node_line *lines;
	struct buf text;
	uint64_t errors;
};

static void put_words(struct page *page)
{
	const struct summary *summary = &page->summary;
	struct json_writer *json = &page->json;

	json_array(json, "causes");
	for (int i = 0; i < CAUSES; i++)
		json_text(json, NULL, cause_name(causes_shown[i]));
	json_end(json);
	json_array(json, "states");
	for (int i = 0; i < THREAD_STATES; i++)
		json_text(json, NULL, thread_state_name(states_shown[i]));
	json_end(json);
	json_array(json, "marks");
	for (int mark = 0; mark < MARKS; mark++)
		json_text(json, NULL, counter_marks[mark].word);
	json_end(json);
	json_array(json, "events");
	for (size_t i = 0; i < min_u64(summary->event_count, LINES_MAX_EVENTS); i++) {
		json_object(json, NULL);
		page_put_said(page, "name", &summary->events[i].name);
		page_put_said(page, "unit", &summary->events[i].unit);
		json_bool(json, "gauge", summary->events[i].gauge);
		json_end(json);
	}
	json_end(json);
}

static void put_gaps(struct page *page, const struct timeline_host *host)
{
	struct json_writer *json = &page->json;

	json_array(json, "holes");
	for (size_t i = 0; i < host->hole_count; i++) {
		json_object(json, NULL);
		page_put_span(page, host->holes[i]);
		json_end(json);
	}
	json_end(json);
	json_array(json, "gaps");
	for (size_t i = 0; i < host->gap_count; i++) {
		const struct timeline_gap *gap = &host->gaps[i];

		json_object(json, NULL);
		page_put_span(page, gap->span);
		json_text(json, "reason", gap->reason);
		json_uint(json, "count", gap->count);
		json_uint(json, "lost", gap->lost_events);
		json_bool(json, "uncounted", gap->uncounted);
		json_end(json);
	}
	json_end(json);
}

static void put_hosts(struct page *page)
{
	const struct timeline *timeline = &page->timeline;
	struct json_writer *json = &page->json;

	json_array(json, "hosts");
	for (size_t i = 0; i < timeline->host_count; i++) {
		const struct timeline_host *host = &timeline->hosts[i];
		const struct tree_node *node = tree_host(&page->tree, host->host);

		json_object(json, NULL);
		json_text(json, "name", host->host->name);
		json_text(json, "label", host->host->label);
		page_put_index(page, "node", node ? node->index : TREE_NONE);
		page_put_amounts(page, "covered", host->covered_ns, timeline->bin_count);
		page_put_amounts(page, "lossy", host->gap_ns, timeline->bin_count);
		put_gaps(page, host);
		json_end(json);
	}
	json_end(json);
}

/* Its parents' names and this one make the whole path, after "HOST:" if there are several. */
static void say_node_name(struct buf *out, const struct page *page, const struct tree_node *node)
{
	size_t from = node->parent ? node->parent->path_size : 0;

	assert(node->host || node->kind != NODE_HOST);
	if (node->kind == NODE_ALL)
		say(out, "All %scgroups", page->summary.scope->cgroup ? "selected " : "");
	else if (node->kind == NODE_OWN)
		say(out, " (own threads)");
	else if (node->kind == NODE_HOST ||
		 (node->kind == NODE_CULPRIT && node->host && page->summary.hosts.count > 1))
		say(out, "%s:", node->host->name);
	say(out, "%.*s", (int)(node->path_size - from), node->path + from);
}

static void say_node_label(struct buf *out, const struct page *page, const struct tree_node *node)
{
	assert(node->host || node->kind != NODE_HOST);
	if (node->kind == NODE_HOST)
		say(out, "%s", node->host->label);
	else if (node->row)
		say(out, "%s%s", node->row->label, node->kind == NODE_OWN ? " (own threads)" : "");
	else if (node->kind == NODE_ALL)
		say_node_name(out, page, node);
}

static void put_node(struct page_writer *writer, const struct tree_node *node)
{
	static const char *const kinds[] = {
		[NODE_ALL] = "all",	  [NODE_HOST] = "host", [NODE_PARENT] = "parent",
		[NODE_CGROUP] = "cgroup", [NODE_OWN] = "own",	[NODE_CULPRIT] = "culprit",
	};
	const struct node_line *line = &writer->lines[node->index];
	const struct tree_node *holder = node;
	struct page *page = &writer->page;
	struct buf *text = &writer->text;

	while (holder->only_child)
		holder = holder->only_child;
	json_object(&page->json, NULL);
	json_text(&page->json, "kind", kinds[node->kind]);
	page_put_index(page, "parent", node->parent ? node->parent->index : TREE_NONE);
	page_put_index(page, "host",
		       node->host ? timeline_host_index(&page->timeline, node->host) : TREE_NONE);
	page_put_index(page, "line", holder->index);
	buf_clear(text);
	say_node_name(text, page, node);
	page_put_said(page, "name", text);
	buf_clear(text);
	say_node_label(text, page, node);
	page_put_said(page, "label", text);
	buf_clear(text);
	identity_describe(text, node->row ? node->row->name : "");
	page_put_said(page, "owner", text);
	page_put_bytes(page, "whole", &line->whole);
	page_put_bytes(page, "cells", &line->cells);
	page_put_bytes(page, "counters", &line->counters);
	json_end(&page->json);
}

static void put_wait(void *context, const struct long_wait *wait)
{
	struct page *page = context;
	const struct tree_node *node = tree_home_of(&page->tree, wait->row);

	json_object(&page->json, NULL);
	page_put_index(page, "node", node ? node->index : 0);
	page_put_time(page, "start", wait->start_ns);
	json_uint(&page->json, "wait", wait->wait_ns);
	json_text(&page->json, "thread", wait->thread);
	json_text(&page->json, "meanwhile", wait->meanwhile);
	json_end(&page->json);
}

static void put_error(void *context, const struct fault_group *group)
{
	struct page_writer *writer = context;
	struct page *page = &writer->page;
	struct buf *text = &writer->text;

	if (writer->errors++ >= MOST_ERRORS)
		return;
	buf_clear(text);
	say(text, "%s", group->what);
	if (group->cgroups)
		say(text, " in %s", group->cgroup);
	if (group->cgroups > 1)
		say(text, " and %" PRIu64 " more", group->cgroups - 1);
	if (group->error)
		say(text, ": %s", strerror(group->error));
	json_object(&page->json, NULL);
	json_text(&page->json, "host", group->host);
	page_put_time(page, "time", group->first_ns);
	page_put_said(page, "text", text);
	json_uint(&page->json, "count", group->count);
	json_end(&page->json);
}

static void put_header(struct page_writer *writer)
{
	struct page *page = &writer->page;
	const struct summary *summary = &page->summary;
	struct json_writer *json = &page->json;

	page->origin_ns = page->timeline.bins[0].span.start_ns;
	buf_clear(&writer->text);
	say(&writer->text, "%" PRId64, page->origin_ns);
	page_put_said(page, "origin", &writer->text);
	json_bool(json, "epoch", page->timeline.epoch);
	page_put_said(page, "heading", &writer->findings.heading);
	page_put_said(page, "caveats", &writer->findings.caveats);
	json_bool(json, "traced", summary->traced);
	json_bool(json, "noQuotas", summary->blind.no_quotas);
	json_bool(json, "noWakeups", summary->blind.no_wakeups);
}

static void put_data(struct page_writer *writer)
{
	struct page *page = &writer->page;
	struct summary *summary = &page->summary;
	struct json_writer *json = &page->json;

	json_object(json, NULL);
	put_header(writer);
	put_words(page);
	page_put_bins(page, &page->timeline);
	put_hosts(page);
	json_array(json, "nodes");
	for (size_t i = 0; i < page->tree.count; i++)
		put_node(writer, page->tree.nodes[i]);
	json_end(json);
	stories_put(page, &writer->findings);
	json_array(json, "worst");
	worst_walk(summary, MOST_WAITS, WAITS_PER_ROW, put_wait, page);
	json_end(json);
	json_array(json, "errors");
	faults_walk_errors(summary, put_error, writer);
	json_end(json);
	json_object(json, "leftOut");
	json_uint(json, "cgroups", page->tree.rows_left_out);
	json_uint(json, "events", sub_or_zero(summary->event_count, LINES_MAX_EVENTS));
	json_uint(json, "incidents",
		  sub_or_zero(writer->findings.incidents.total, STORIES_MAX_INCIDENTS));
	json_uint(json, "errors", sub_or_zero(writer->errors, MOST_ERRORS));
	json_end(json);
	json_end(json);
}

/* The rows of incidents and findings get room first, and more detail, as do the sums of hosts. */
static void load_figures(struct page_writer *writer)
{
	const struct incidents *incidents = &writer->findings.incidents;
	struct page *page = &writer->page;
	struct summary *summary = &page->summary;

	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->rank = 0;
	for (size_t i = 0; i < writer->findings.count; i++)
		if (writer->findings.list[i].row)
			writer->findings.list[i].row->rank = DBL_MAX;
	for (size_t i = 0; i < min_u64(incidents->count, STORIES_MAX_INCIDENTS); i++)
		incidents->list[i].path->row->rank = DBL_MAX;
	tree_load(&page->tree, summary, MOST_NODES);
	timeline_load(&page->timeline, summary, lines_bins(summary, &page->tree));
	writer->lines = calloc(page->tree.count + 1, sizeof(*writer->lines));
	sql_check(&summary->sql, writer->lines ? 0 : -ENOMEM);
	if (summary->sql.status)
		return;
	for (size_t i = 0; i < page->tree.count; i++) {
		const struct tree_node *node = page->tree.nodes[i];

		writer->lines[i].favored =
			!node->path_size || (node->row && node->row->rank == DBL_MAX);
	}
	lines_fill(writer->lines, summary, &page->tree, &page->timeline);
}

int report_html(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err)
{
	struct page_writer writer = { .page.json.out = out };
	struct summary *summary = &writer.page.summary;
	int ret = summary_load(summary, db, &options->scope, err) ?:
			  findings_load(&writer.findings, summary);

	if (!ret)
		load_figures(&writer);
	if (!ret && !summary->sql.status) {
		fprintf(out,
			"%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">",
			markup, style);
		put_data(&writer);
		fprintf(out, "</script>\n<script type=\"module\">\n%s</script>\n", script);
	}
	ret = ret ?: summary->sql.status;
	lines_free(writer.lines, writer.page.tree.count);
	buf_done(&writer.text);
	timeline_done(&writer.page.timeline);
	tree_done(&writer.page.tree);
	findings_done(&writer.findings);
	summary_done(summary);
	return ret;
}
