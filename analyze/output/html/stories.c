// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/html/stories.h"

#include "analyze/output/html/cells.h"
#include "analyze/query/lanes.h"

#define MOST_RUNS 24000 /* in the lanes of all stories together */
#define MOST_RUNS_EACH 3000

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
	json_uint(json, "minWait", lanes.min_wait_ns);
	json_end(json);
	lanes_done(&lanes);
}

/* A row of several paths has no one host whose CPUs could be shown. */
static void put_finding(struct page *page, const struct finding *finding, size_t runs)
{
	const struct range *range = &page->summary.range;
	const struct row *row = finding->row;
	struct story story = {
		.path = row && !row->paths->next ? row->paths : NULL,
		.culprit = row && row->culprit_count ? row->culprits[0].row : NULL,
		.state = "waiting",
		.span = { range->chosen ? range->start_ns : INT64_MIN,
			  range->chosen ? range->end_ns : INT64_MAX },
	};

	json_object(&page->json, NULL);
	page_put_said(page, "text", &finding->text);
	page_put_said(page, "detail", &finding->detail);
	page_put_index(page, "node", tree_index_of(&page->tree, row));
	put_lanes(page, &story, runs);
	json_end(&page->json);
}

void stories_put(struct page *page, const struct findings *findings)
{
	size_t runs = (size_t)min_u64(MOST_RUNS / (findings->count + 1), MOST_RUNS_EACH);

	json_array(&page->json, "incidents");
	json_end(&page->json);
	json_array(&page->json, "findings");
	for (size_t i = 0; i < findings->count; i++)
		put_finding(page, &findings->list[i], runs);
	json_end(&page->json);
}
