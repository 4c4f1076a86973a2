// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/html/stories.h"

#include "analyze/output/html/cells.h"
#include "analyze/query/holders.h"
#include "analyze/query/lanes.h"

#define MOST_RUNS 16000 /* in the lanes of all stories together */
#define MOST_RUNS_EACH 3000
#define INCIDENT_BINS 48
#define INCIDENT_CELL_BYTES 120
#define MOST_HOLDERS 5

struct story {
	const struct row_path *path;
	const struct row *culprit; /* or NULL */
	const char *state;
	struct time_span span;
};

static void put_lane_threads(struct page *page, const struct story *story,
			     const struct lanes *lanes)
{
	struct json_writer *json = &page->json;

	json_array(json, "threads");
	for (size_t i = 0; i < lanes->thread_count; i++) {
		const struct lane_thread *thread = &lanes->threads[i];

		json_object(json, NULL);
		json_text(json, "name", thread->name);
		page_put_index(page, "node", tree_index_of(&page->tree, thread->path->row));
		json_text(json, "role",
			  path_is_same(thread->path, story->path) ? "victim" :
			  thread->path->row == story->culprit	  ? "culprit" :
								    "other");
		json_end(json);
	}
	json_end(json);
}

/* A run is four varints: its CPU, its thread, its start within the span, and its length. */
static void put_lane_runs(struct page *page, const struct lanes *lanes)
{
	struct buf runs = { 0 };

	for (const struct lane_run *run = lanes->runs; run != lanes->runs + lanes->run_count;
	     run++) {
		buf_put_varint(&runs, run->cpu);
		buf_put_varint(&runs, run->thread);
		buf_put_varint(&runs,
			       (uint64_t)run->span.start_ns - (uint64_t)lanes->span.start_ns);
		buf_put_varint(&runs, (uint64_t)run->span.end_ns - (uint64_t)run->span.start_ns);
	}
	page_put_bytes(page, "runs", &runs);
	buf_done(&runs);
}

static void put_lanes(struct page *page, const struct story *story, size_t limit)
{
	struct json_writer *json = &page->json;
	struct lanes lanes = { 0 };

	if (story->path)
		lanes_load(&lanes, &page->summary, story->path, story->state, story->span, limit);
	if (page->summary.sql.status || lanes.focus.end_ns == lanes.focus.start_ns) {
		json_text(json, "lanes", NULL);
		lanes_done(&lanes);
		return;
	}
	json_object(json, "lanes");
	json_object(json, "focus");
	page_put_span(page, lanes.focus);
	json_text(json, "thread", lanes.thread);
	json_text(json, "state", lanes.state);
	json_int(json, "cpu", lanes.cpu);
	json_end(json);
	json_object(json, "span");
	page_put_span(page, lanes.span);
	json_end(json);
	put_lane_threads(page, story, &lanes);
	put_lane_runs(page, &lanes);
	json_uint(json, "shortest", lanes.left_out_ns);
	json_uint(json, "horizon", lanes.horizon_ns);
	json_uint(json, "minWait", lanes.min_wait_ns);
	json_end(json);
	lanes_done(&lanes);
}

static void put_sentences(struct page *page, const struct finding *finding)
{
	page_put_said(page, "text", &finding->text);
	page_put_said(page, "detail", &finding->detail);
	page_put_said(page, "advice", &finding->remedy);
	page_put_index(page, "node", tree_index_of(&page->tree, finding->row));
}

/* The state in which a thread is delayed by @cause. */
static const char *state_of(const char *cause)
{
	return cause && (!strcmp(cause, "blocked") || !strcmp(cause, "stopped")) ? cause :
										   "waiting";
}

/* A row of several paths has no one host whose CPUs could be shown. */
static void put_finding(struct page *page, const struct finding *finding, size_t runs)
{
	const struct range *range = &page->summary.range;
	const struct row *row = finding->row;
	struct story story = {
		.path = row && !row->paths->next ? row->paths : NULL,
		.culprit = finding->culprit,
		.state = state_of(finding->cause),
		.span = { range->chosen ? range->start_ns : INT64_MIN,
			  range->chosen ? range->end_ns : INT64_MAX },
	};

	json_object(&page->json, NULL);
	put_sentences(page, finding);
	put_lanes(page, &story, runs);
	json_end(&page->json);
}

/* The windows of the incident itself get one more cell, with all the detail that a cell may have.
 */
static void put_incident_cells(struct page *page, const struct row_path *path,
			       const struct timeline *timeline)
{
	struct sums in_bin = { 0 }, during = { 0 };
	struct buf cells = { 0 }, whole = { 0 };
	struct cell cell = { .sums = &in_bin, .out = &cells, .weight = 1 };
	struct sql *sql = &page->summary.sql;

	for (size_t bin = 0; bin < timeline->bin_count; bin++) {
		int64_t start_ns = timeline->bins[bin].span.start_ns;

		timeline_sum_path(timeline, &page->summary, bin, path, &in_bin);
		sql_check(sql, tree_blame(&page->tree, NULL, &in_bin, &cell.blame));
		cells_put(&cell, 1, bin, INCIDENT_CELL_BYTES);
		if (start_ns >= timeline->middle.start_ns && start_ns < timeline->middle.end_ns)
			sql_check(sql, sums_merge(&during, &in_bin));
		sums_clear(&in_bin);
	}
	cell.sums = &during;
	cell.out = &whole;
	sql_check(sql, tree_blame(&page->tree, NULL, &during, &cell.blame));
	cells_put(&cell, 1, 0, 4 * (size_t)INCIDENT_CELL_BYTES);
	page_put_bytes(page, "cells", &cells);
	page_put_bytes(page, "whole", &whole);
	free(cell.blame.culprits);
	buf_done(&cells);
	buf_done(&whole);
	sums_done(&in_bin);
	sums_done(&during);
}

static void put_holder(void *context, const struct cpu_holder *holder)
{
	struct page *page = context;
	struct json_writer *json = &page->json;

	json_object(json, NULL);
	json_text(json, "comm", holder->comm);
	json_uint(json, "pid", holder->pid);
	json_text(json, "cgroup", holder->path->label);
	page_put_index(page, "node", tree_index_of(&page->tree, holder->path->row));
	json_bool(json, "realtime", holder->realtime);
	json_bool(json, "pinned", holder->pinned);
	json_uint(json, "low", holder->wait_ns);
	json_uint(json, "high", holder->most_ns);
	json_end(json);
}

static void put_surroundings(struct page *page, const struct story *story)
{
	struct timeline timeline = { 0 };

	timeline_load_around(&timeline, &page->summary, story->path->host, story->span,
			     INCIDENT_BINS);
	if (!page->summary.sql.status) {
		page_put_bins(page, &timeline);
		page_put_amounts(page, "covered", timeline.hosts[0].covered_ns, timeline.bin_count);
		json_object(&page->json, "windows");
		page_put_span(page, timeline.middle);
		json_end(&page->json);
		put_incident_cells(page, story->path, &timeline);
		json_array(&page->json, "processes");
		holders_walk(&page->summary, story->path, timeline.middle, MOST_HOLDERS, put_holder,
			     page);
		json_end(&page->json);
	}
	timeline_done(&timeline);
}

static void put_incident(struct page *page, const struct incident *incident, size_t runs)
{
	const struct story story = { incident->path,
				     incident->culprit ? incident->culprit->row : NULL,
				     state_of(incident->cause),
				     { incident->start_ns, incident->end_ns } };
	struct json_writer *json = &page->json;
	struct finding finding = { 0 };

	finding_of_incident(&finding, &page->summary, incident);
	json_object(json, NULL);
	json_uint(json, "id", incident->id);
	page_put_span(page, story.span);
	put_sentences(page, &finding);
	json_uint(json, "host", timeline_host_index(&page->timeline, incident->path->host));
	json_text(json, "cgroup", incident->path->label);
	json_text(json, "cause", incident->cause);
	json_text(json, "culprit", incident->culprit ? incident->culprit->label : "");
	json_uint(json, "delay", incident->delay_ns);
	json_uint(json, "p99", incident->p99_ns);
	json_uint(json, "usualP99", incident->usual_p99_ns);
	put_surroundings(page, &story);
	put_lanes(page, &story, runs);
	json_end(json);
	finding_done(&finding);
}

void stories_put(struct page *page, const struct findings *findings)
{
	size_t incidents = (size_t)min_u64(findings->incidents.count, STORIES_MAX_INCIDENTS);
	size_t runs =
		(size_t)min_u64(MOST_RUNS / (incidents + findings->count + 1), MOST_RUNS_EACH);

	json_array(&page->json, "incidents");
	for (size_t i = 0; i < incidents; i++)
		put_incident(page, &findings->incidents.list[i], runs);
	json_end(&page->json);
	json_array(&page->json, "findings");
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->list[i];

		/* One without a row says that all is well, or else what the text leaves out. */
		if (!finding->incident && (finding->row || !incidents))
			put_finding(page, finding, runs);
	}
	json_end(&page->json);
}
