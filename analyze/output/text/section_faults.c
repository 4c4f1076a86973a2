// SPDX-License-Identifier: Apache-2.0
/* The sections on what went wrong while recording. */
#include <inttypes.h>

#include "analyze/output/text/layout.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/faults.h"

struct fault_table {
	struct report *report;
	struct text_table table;
	size_t rows;
};

/* Returns whether the row is shown. */
static bool start_row(struct fault_table *faults, const struct fault_group *group)
{
	struct text_table *table = &faults->table;

	if (faults->rows++ >= faults->report->limit)
		return false;
	if (faults->report->summary.hosts.count > 1)
		say(&table->cells, "%s: ", group->host);
	table_cell(table, "%s", group->what);
	table_cell(table, "%s", time_text(group->first_ns, group->epoch).s);
	table_cell(table, "%" PRIu64, group->count);
	return true;
}

static void add_gaps(void *context, const struct fault_group *group)
{
	struct fault_table *faults = context;

	if (!start_row(faults, group))
		return;
	table_cell(&faults->table, "%s", units_duration(group->length_ns).s);
	if (group->lost_events)
		table_cell(&faults->table, "%" PRIu64, group->lost_events);
	else
		table_cells(&faults->table, "-");
}

static void add_errors(void *context, const struct fault_group *group)
{
	struct fault_table *faults = context;
	struct buf *cells = &faults->table.cells;

	if (!start_row(faults, group))
		return;
	say(cells, "%s", group->error ? strerror(group->error) : "no errno");
	if (group->cgroups)
		say(cells, ", in %s", group->cgroup);
	if (group->cgroups > 1)
		say(cells, " and %" PRIu64 " more", group->cgroups - 1);
	table_cells(&faults->table, "");
}

static int print_faults(struct fault_table *faults, const char *title, struct error *err)
{
	struct report *report = faults->report;
	int ret = report->summary.sql.status;

	if (ret < 0 || !faults->rows) {
		buf_done(&faults->table.cells);
		return ret;
	}
	layout_title(report->out, "%s", title);
	ret = table_finish(&faults->table, report->out, err);
	if (faults->rows > report->limit)
		fprintf(report->out, "  and %zu more\n", faults->rows - report->limit);
	return ret;
}

int section_gaps(struct report *report, struct error *err)
{
	struct fault_table faults = { .report = report, .table.align = "llrrr" };

	table_cells(&faults.table, "REASON|FIRST|GAPS|SUM OF LENGTHS|LOST EVENTS");
	faults_walk_gaps(&report->summary, add_gaps, &faults);
	return print_faults(&faults, "Gaps (the view gaps has each)", err);
}

int section_errors(struct report *report, struct error *err)
{
	struct fault_table faults = { .report = report, .table.align = "llrl" };

	table_cells(&faults.table, "OPERATION|FIRST|TIMES|ERROR");
	faults_walk_errors(&report->summary, add_errors, &faults);
	return print_faults(&faults, "Errors while recording (the view errors has each)", err);
}
