// SPDX-License-Identifier: Apache-2.0
/* The terminal report: which rows it shows, and the order of its sections. */
#include <math.h>

#include "analyze/output/text/layout.h"
#include "analyze/output/text/report.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/counters.h"
#include "analyze/query/identity.h"

/* Without a trace, rows are ranked by CPU time if that was counted, or else by the first event. */
static double counted(const struct summary *summary, const struct row *row)
{
	int clock = counters_find(summary, "task-clock");

	return fabs(counters_get(row, clock < 0 ? 0 : clock).value);
}

static double sort_value(const struct report *report, const struct row *row)
{
	const struct summary *summary = &report->summary;

	if (!summary->traced && report->options->sort != SORT_NAME)
		return counted(summary, row);
	switch (report->options->sort) {
	case SORT_WORST:
	case SORT_TOTAL:
		return (double)row->total_ns + (double)row->max_censored_ns;
	case SORT_WAITS:
		return (double)row->waits;
	case SORT_P50:
		return (double)row->percentile_ns[P50];
	case SORT_P99:
		return (double)row->percentile_ns[P99];
	case SORT_MAX:
		return (double)max_u64(row->max_ns, row->max_censored_ns);
	case SORT_CPU:
		return (double)row->run_ns;
	default:
		return 0;
	}
}

static void sort_rows(struct report *report)
{
	struct summary *summary = &report->summary;

	for (size_t i = 0; i < summary->row_count; i++) {
		struct row *row = summary->rows[i];
		bool active =
			row->selected && (row_is_traced(row) || row->matched || row->counters);

		/* Rows that go first lie above 0 and the others below, each in their own order. */
		row->rank = sort_value(report, row) + 1;
		if (report->options->sort == SORT_WORST && !(row->matched && row_is_traced(row)))
			row->rank = -1 / row->rank;
		row->rank = active ? row->rank : -2;
		report->active += active;
	}
	summary_sort(summary);
	report->shown = (size_t)min_u64(report->active, report->limit);
}

/* Counters are by window, so with a trace to rank by, only those that are shown get read. */
static int choose_rows(struct report *report)
{
	struct summary *summary = &report->summary;
	int ret;

	if (summary->traced)
		sort_rows(report);
	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->wanted =
			summary->traced ? i < report->shown : summary->rows[i]->selected;
	ret = counters_load(summary);
	if (!summary->traced)
		sort_rows(report);
	for (size_t i = 0; i < report->shown; i++)
		summary->rows[i]->mentioned = true;
	return ret;
}

static int section_heading(struct report *report, struct error *err)
{
	(void)err;
	layout_wrap(report->out, "", said(&report->findings.heading));
	return 0;
}

/* The whole path and the owner of each row whose label does not tell them. */
static int section_names(struct report *report, struct error *err)
{
	struct buf owner = { 0 };
	bool started = false, failed = false;

	for (size_t i = 0; i < report->summary.row_count && !failed; i++) {
		const struct row *row = report->summary.rows[i];
		bool whole = strstr(row->label, row->name);

		if (!row->mentioned)
			continue;
		buf_clear(&owner);
		identity_describe(&owner, row->name);
		failed = owner.failed;
		if (whole && (!owner.size || !strncmp(said(&owner), "unit ", 5)))
			continue;
		if (!started)
			layout_title(report->out, "Names");
		started = true;
		layout_wrap(report->out, "  ", row->label);
		if (owner.size)
			layout_wrap(report->out, "    is ", said(&owner));
		if (!whole)
			layout_wrap(report->out, "    at ", row->name);
	}
	buf_done(&owner);
	return failed ? error_nomem(err) : 0;
}

static int section_rest(struct report *report, struct error *err)
{
	size_t hidden = report->active - report->shown;

	(void)err;
	if (hidden)
		layout_title(report->out,
			     "%zu more cgroup%s not shown; perfreel report --top 0 shows all.",
			     hidden, hidden == 1 ? " is" : "s are");
	return 0;
}

int report_print(sqlite3 *db, const struct report_options *options, FILE *out, struct error *err)
{
	static int (*const sections[])(struct report *, struct error *) = {
		section_heading, section_timeline,   section_findings, section_incidents,
		section_latency, section_blame,	     section_states,   section_quotas,
		section_hosts,	 section_histograms, section_counters, section_worst,
		section_gaps,	 section_errors,     section_names,    section_rest,
	};
	struct report report = { .options = options,
				 .limit = options->rows		?:
						  options->json ? SIZE_MAX :
								  REPORT_DEFAULT_ROWS,
				 .out = out };
	int ret = summary_load(&report.summary, db, &options->scope, err);

	if (!ret)
		ret = findings_load(&report.findings, &report.summary);
	if (!ret)
		ret = choose_rows(&report);
	if (!ret && options->json)
		ret = report_json(&report);
	for (size_t i = 0; i < ARRAY_SIZE(sections) && !ret && !options->json; i++)
		ret = sections[i](&report, err);
	findings_done(&report.findings);
	summary_done(&report.summary);
	return ret;
}
