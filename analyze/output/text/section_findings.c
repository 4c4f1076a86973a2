// SPDX-License-Identifier: Apache-2.0
/* The first screen: when it was slow, and why. */
#include <inttypes.h>
#include <math.h>

#include "analyze/output/text/layout.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/delays.h"
#include "analyze/query/labels.h"

#define TIMELINE_ROWS 3
#define TIMELINE_CELLS 60
#define MIN_WINDOWS 4
#define MIN_SCALE 0.05 /* so that a calm row is flat */
#define PEAK_COLUMNS 14

/* Those of the findings, or else the first that is shown. Returns how many. */
static size_t choose_timeline_rows(const struct report *report, const struct row **rows)
{
	size_t count = 0;

	for (size_t i = 0; i < report->findings.count && count < TIMELINE_ROWS; i++) {
		const struct row *row = report->findings.list[i].row;
		size_t at = 0;

		while (at < count && rows[at] != row)
			at++;
		if (row && row_is_traced(row) && at == count)
			rows[count++] = row;
	}
	if (!count && report->shown && row_is_traced(report->summary.rows[0]))
		rows[count++] = report->summary.rows[0];
	return count;
}

static void print_strip(FILE *out, const double *cells, size_t count)
{
	static const char ramp[] = "_.-=#";
	double peak = 0;

	for (size_t i = 0; i < count; i++)
		peak = fmax(peak, cells[i]);
	for (size_t i = 0; i < count; i++)
		fputc(isnan(cells[i]) ?
			      ' ' :
			      ramp[lround(fmin(fmax(cells[i] / fmax(peak, MIN_SCALE), 0), 1) *
					  (sizeof(ramp) - 2))],
		      out);
	fprintf(out, "  %s/s\n", units_duration((uint64_t)fmin(peak * 1e9, 1e18)).s);
}

int section_timeline(struct report *report, struct error *err)
{
	const struct range *range = &report->summary.range;
	struct units_text start = range_time_text(range, range->start_ns),
			  end = range_time_text(range, range->end_ns);
	const struct row *rows[TIMELINE_ROWS];
	size_t count = choose_timeline_rows(report, rows), indent = 0, width;
	double cells[TIMELINE_CELLS];

	(void)err;
	if (!count || !report->summary.traced ||
	    range->windows < MIN_WINDOWS * (uint64_t)report->summary.hosts.count ||
	    range->end_ns <= range->start_ns)
		return 0;
	for (size_t i = 0; i < count; i++)
		indent = (size_t)max_u64(indent, text_width(rows[i]->label) + 4);
	if (indent > layout_columns() / 3)
		indent = 2;
	width = (size_t)min_u64(layout_columns() - indent - PEAK_COLUMNS, TIMELINE_CELLS);
	layout_title(report->out, "Time waiting, blocked or stopped, and its peak");
	for (size_t i = 0; i < count && !delays_load(cells, width, &report->summary, rows[i],
						     &report->findings.incidents);
	     i++) {
		if (indent == 2)
			layout_wrap(report->out, "  ", rows[i]->label);
		fprintf(report->out, "  %s%*s", indent == 2 ? "" : rows[i]->label,
			(int)sub_or_zero(indent - 2, text_width(rows[i]->label)), "");
		print_strip(report->out, cells, width);
	}
	fprintf(report->out, "%*s%s", (int)indent, "", start.s);
	if (strlen(start.s) + strlen(end.s) < width)
		fprintf(report->out, "%*s", (int)(width - strlen(start.s)), end.s);
	fputc('\n', report->out);
	return report->summary.sql.status;
}

int section_findings(struct report *report, struct error *err)
{
	const struct findings *findings = &report->findings;

	(void)err;
	layout_title(report->out, "Findings");
	array_for_each(finding, findings->list, findings->count) {
		layout_wrap(report->out, "  * ", said(&finding->text));
		if (finding->detail.size)
			layout_wrap(report->out, "    ", said(&finding->detail));
		if (finding->remedy.size)
			layout_wrap(report->out, "    > ", said(&finding->remedy));
	}
	if (findings->caveats.size)
		layout_wrap(report->out, "  ! ", said(&findings->caveats));
	return 0;
}

/* Only if the findings have not told of each. */
int section_incidents(struct report *report, struct error *err)
{
	const struct incidents *incidents = &report->findings.incidents;
	struct text_table table = { .align = "llrrl" };
	size_t told = 0, shown = (size_t)min_u64(incidents->count, report->limit);
	int ret;

	for (size_t i = 0; i < report->findings.count; i++)
		told += report->findings.list[i].incident != NULL;
	if (incidents->total == told)
		return 0;
	layout_title(report->out, "Incidents");
	table_cells(&table, "CGROUP|FROM|FOR|EXTRA DELAY|CAUSE");
	array_for_each(incident, incidents->list, shown) {
		labels_say(&table.cells, &report->summary, incident->path);
		table_cells(&table, "");
		table_cell(&table, "%s",
			   range_time_text(&report->summary.range, incident->start_ns).s);
		table_duration(&table, true,
			       (uint64_t)incident->end_ns - (uint64_t)incident->start_ns);
		table_duration(&table, true, incident->delay_ns);
		incident_say_cause(&table.cells, &report->summary, incident);
		table_cells(&table, incident->aggressor ? ", as another's culprit" : "");
	}
	ret = table_finish(&table, report->out, err);
	if (incidents->total > shown)
		fprintf(report->out, "  and %" PRIu64 " more\n", incidents->total - shown);
	return ret;
}
