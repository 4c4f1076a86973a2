// SPDX-License-Identifier: Apache-2.0
/* The sections on what went wrong while recording: gaps and errors, like with like. */
#include <inttypes.h>

#include "analyze/output/text/layout.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/query.h"

struct printer {
	struct report *report;
	struct table table;
	const char *title, *headings;
	size_t rows;
};

/* Both queries start with the host, a name, the first time, and whether that is a date. */
static int start_row(struct printer *printer, sqlite3_stmt *stmt, struct error *err)
{
	struct table *table = &printer->table;
	int64_t first_ns;

	if (query_time(stmt, 2, &first_ns, err) < 0)
		return -EBADMSG;
	if (!printer->rows)
		table_cells(table, printer->headings);
	if (printer->rows++ >= printer->report->limit)
		return 0;
	if (printer->report->summary.hosts.count > 1) {
		query_say(&table->cells, stmt, 0);
		say(&table->cells, ": ");
	}
	query_say(&table->cells, stmt, 1);
	table_cells(table, "");
	table_cell(table, "%s", layout_time(first_ns, sqlite3_column_int(stmt, 3)).s);
	return 1;
}

static int add_gaps(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct printer *printer = context;
	int ret = start_row(printer, stmt, err);
	uint64_t v[3];

	if (ret <= 0)
		return ret;
	if (query_amounts(stmt, 4, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	table_cell(&printer->table, "%" PRIu64, v[0]);
	table_cell(&printer->table, "%s", units_duration(v[1]).s);
	if (v[2])
		table_cell(&printer->table, "%" PRIu64, v[2]);
	else
		table_cells(&printer->table, "-");
	return 0;
}

static int add_errors(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct printer *printer = context;
	struct buf *cells = &printer->table.cells;
	int ret = start_row(printer, stmt, err);
	uint64_t v[3];

	if (ret <= 0)
		return ret;
	if (query_amounts(stmt, 4, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	table_cell(&printer->table, "%" PRIu64, v[0]);
	say(cells, "%s", v[1] ? strerror((int)(v[1] & 0xffff)) : "no errno");
	if (v[2]) {
		say(cells, ", in ");
		query_say(cells, stmt, 7);
	}
	if (v[2] > 1)
		say(cells, " and %" PRIu64 " more", v[2] - 1);
	table_cells(&printer->table, "");
	return 0;
}

static int print(struct printer *printer, const char *sql, query_row_fn *add, struct error *err)
{
	struct report *report = printer->report;
	int ret = query_each(report->summary.db, sql, NULL, add, printer, err);

	if (ret < 0 || !printer->rows) {
		buf_done(&printer->table.cells);
		return ret;
	}
	fprintf(report->out, "\n%s\n", printer->title);
	ret = table_finish(&printer->table, report->out, err);
	if (printer->rows > report->limit)
		fprintf(report->out, "  and %zu more\n", printer->rows - report->limit);
	return ret;
}

int section_gaps(struct report *report, struct error *err)
{
	struct printer printer = { .report = report,
				   .table.align = "llrrr",
				   .title = "Gaps (the view gaps has each)",
				   .headings = "REASON|FIRST|GAPS|SUM OF LENGTHS|LOST EVENTS" };

	return print(&printer,
		     "SELECT host, reason, min(start_ns), min(clock = 'epoch'), count(*), "
		     "sum(end_ns - start_ns) AS length, sum(lost_events) AS lost_events "
		     "FROM t_gap JOIN v_run r ON r.id = run_id GROUP BY host, reason "
		     "ORDER BY reason = 'paused', length DESC, host, reason",
		     add_gaps, err);
}

int section_errors(struct report *report, struct error *err)
{
	struct printer printer = { .report = report,
				   .table.align = "llrl",
				   .title = "Errors while recording (the view errors has each)",
				   .headings = "OPERATION|FIRST|TIMES|ERROR" };

	return print(
		&printer,
		"SELECT r.host, operation || coalesce(' ' || nullif(event, ''), '') AS what, "
		"min(time_ns), min(clock = 'epoch'), sum(count) AS times, errno, "
		"count(DISTINCT cgroup), min(cgroup) FROM t_error e "
		"JOIN v_run r ON r.id = run_id LEFT JOIN cgroups c ON c.cgroup_id = e.cgroup_id "
		"GROUP BY r.host, what, errno ORDER BY times DESC, r.host, what, errno",
		add_errors, err);
}
