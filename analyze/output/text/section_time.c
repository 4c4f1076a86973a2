// SPDX-License-Identifier: Apache-2.0
/* The sections on where the threads' time went, and on quotas. */
#include "analyze/output/text/layout.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/quotas.h"
#include "analyze/query/wakers.h"

static void say_top_waker(void *cells, const struct waker_sum *waker)
{
	say(cells, "%s", waker->label);
}

static void add_waker(void *table, const struct waker_sum *waker)
{
	if (!((struct text_table *)table)->cells.size)
		table_cells(table, "WAKER|WAKEUPS|SLEPT");
	table_cell(table, "%s", waker->label);
	table_count(table, waker->wakeups);
	table_duration(table, true, waker->slept_ns);
}

/* A report on one cgroup has room for all its wakers. */
static int print_wakers(struct report *report, const struct row *row, struct error *err)
{
	struct text_table table = { .align = "lrr" };
	int ret = wakers_walk(&report->summary, row, report->limit, add_waker, &table);

	if (table.cells.size)
		layout_title(report->out, "Who ended its sleeps, which may be plain idleness");
	return table_finish(&table, report->out, err) ?: ret;
}

int section_states(struct report *report, struct error *err)
{
	bool with_wakers = report->active > 1 && !report->summary.range.chosen;
	struct text_table table = { .align = with_wakers ? "lrrrrrrl" : "lrrrrrr" };
	struct row **rows = report->summary.rows;
	bool has_unseen = false;
	int ret;

	for (size_t i = 0; i < report->shown; i++) {
		if (!row_has_states(rows[i]))
			continue;
		if (!table.cells.size) {
			layout_title(report->out, "Where the threads' time went");
			table_cells(&table,
				    "CGROUP|RUNNING|WAITING|ASLEEP|BLOCKED|STOPPED|UNKNOWN");
			if (with_wakers)
				table_cells(&table, "SLEEPS ENDED BY");
		}
		has_unseen |= row_has_unseen_threads(rows[i]);
		table_cell(&table, "%s", rows[i]->label);
		for (int j = 0; j < THREAD_STATES; j++)
			table_duration(&table, rows[i]->state_ns[states_shown[j]],
				       rows[i]->state_ns[states_shown[j]]);
		if (!with_wakers)
			continue;
		wakers_walk(&report->summary, rows[i], 1, say_top_waker, &table.cells);
		table_cells(&table, "");
	}
	ret = table_finish(&table, report->out, err) ?: report->summary.sql.status;
	if (has_unseen)
		layout_wrap(report->out, "  ",
			    "UNKNOWN: mostly threads with no event since the start or a gap.");
	return ret || report->active != 1 ? ret : print_wakers(report, rows[0], err);
}

static void quota_row(struct text_table *table, const struct row *row,
		      const struct quota_figures *quota)
{
	table_cell(table, "%s", row->label);
	table_cell(table, "%s", quota_text(quota, quota->quota_ns).s);
	table_cell(table, "%s", share_text(quota->throttled_periods, quota->periods).s);
	table_duration(table, quota->throttled_ns, quota->throttled_ns);
	if (quota->needed_quota_ns)
		table_cell(table, "%s", quota_text(quota, quota->needed_quota_ns).s);
	else
		table_cells(table, quota->suppressed ? "too suppressed to tell" :
						       "too few periods to tell");
}

int section_quotas(struct report *report, struct error *err)
{
	struct summary *summary = &report->summary;
	struct text_table table = { .align = "lrrrl" };
	struct quota_figures quota;
	size_t rows = 0;

	for (size_t i = 0; i < summary->row_count && rows < report->limit; i++) {
		struct row *row = summary->rows[i];

		if (!row->selected || row->paths->next ||
		    !(row->stat_throttled_ns || (row->has_quota && report->active == 1)) ||
		    !quota_figures_load(&quota, summary, row->paths, summary->range.start_ns,
					summary->range.end_ns))
			continue;
		if (!rows++) {
			layout_title(
				report->out,
				"CPU quotas (NEEDED, for 1%% of periods throttled, is an estimate from all the data)");
			table_cells(&table, "CGROUP|LIMIT|PERIODS THROTTLED|FOR|NEEDED");
		}
		row->mentioned = true;
		quota_row(&table, row, &quota);
	}
	return table_finish(&table, report->out, err) ?: summary->sql.status;
}
