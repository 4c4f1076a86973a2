// SPDX-License-Identifier: Apache-2.0
/* The counters: a line for each if they are few, and otherwise a grid of rates. */
#include <math.h>

#include "analyze/output/report/counters.h"
#include "analyze/output/report/layout.h"
#include "analyze/output/report/sections.h"

#define MAX_LIST_LINES 24
#define EVENT_COLUMNS 32
#define GRID_COLUMNS 68
#define MIN_CELL_COLUMNS 14

/* The marks of @event over the rows shown, and whether any of them has a value. */
static struct counter over_rows(const struct report *report, size_t event)
{
	struct counter sum = { 0 };

	for (size_t i = 0; i < report->shown; i++)
		if (report->summary.rows[i]->counters)
			counter_add(&sum, &report->summary.rows[i]->counters[event]);
	return sum;
}

static bool is_shown(const struct report *report, size_t event)
{
	struct counter sum = over_rows(report, event);

	return sum.windows || sum.marks & ~(1U << MARK_NOT_SUPPORTED | 1U << MARK_DESCENDANTS);
}

static struct units_text total_text(const struct counter_event *event, double value)
{
	const char *unit = said(&event->unit);
	struct units_text text;

	if (!strcmp(unit, "ns") && value >= 0 && value < 1e19)
		return units_duration((uint64_t)value);
	snprintf(text.s, sizeof(text.s), "%.12s%s%s", layout_number(value).s, *unit ? " " : "",
		 strlen(unit) <= 12 ? unit : "units");
	return text;
}

static void list_line(struct table *table, const struct counter_event *event,
		      const struct counter *counter)
{
	double rate = counter_rate(event, counter);
	struct buf *cells = &table->cells;
	const char *comma = "";

	layout_elide(cells, said(&event->name), EVENT_COLUMNS);
	table_cells(table, "");
	table_cell(table, "%s",
		   counter->windows && !event->gauge ? total_text(event, counter->value).s : "-");
	table_cell(table, "%s", isnan(rate) ? "-" : counter_rate_text(event, rate).s);
	for (int mark = 0; mark < MARKS; mark++)
		if (counter->marks & 1U << mark) {
			say(cells, "%s%s", comma, counter_marks[mark].word);
			if (mark == MARK_PARTIAL && counter->duration_ns)
				say(cells, " (counted for %s)",
				    units_duration(counter->duration_ns).s);
			comma = ", ";
		}
	table_cells(table, "");
}

static int print_list(struct report *report, struct error *err)
{
	const struct summary *summary = &report->summary;
	struct table table = { .align = "llrrl" };

	table_cells(&table, "CGROUP|EVENT|TOTAL|RATE|");
	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = summary->rows[i];
		const char *label = row->label;

		for (size_t event = 0; row->counters && event < summary->event_count; event++) {
			const struct counter *counter = &row->counters[event];

			if ((!counter->windows && !counter->marks) || !is_shown(report, event))
				continue;
			table_cell(&table, "%s", label);
			list_line(&table, &summary->events[event], counter);
			label = "";
		}
	}
	return table_finish(&table, report->out, err);
}

static void grid_cell(struct table *table, const struct counter_event *event,
		      const struct counter *counter)
{
	double rate = counter_rate(event, counter);

	say(&table->cells, "%s",
	    !counter->windows ? "-" :
	    isnan(rate)	      ? total_text(event, counter->value).s :
				counter_rate_text(event, rate).s);
	if (counter->marks)
		say(&table->cells, " ");
	for (int mark = 0; mark < MARKS; mark++)
		if (counter->marks & 1U << mark)
			say(&table->cells, "%c", counter_marks[mark].letter);
	table_cells(table, "");
}

/* Prints as many events as fit side by side, from *@next on. */
static int print_grid(struct report *report, size_t *next, struct error *err)
{
	const struct summary *summary = &report->summary;
	char align[TABLE_MAX_COLUMNS] = "l";
	struct table table = { .align = align };
	size_t events[TABLE_MAX_COLUMNS], count = 0, width = 0;

	table_cells(&table, "CGROUP");
	for (; *next < summary->event_count; ++*next) {
		const char *name = said(&summary->events[*next].name);

		if (!is_shown(report, *next))
			continue;
		width += max_u64(min_u64(layout_width(name), EVENT_COLUMNS), MIN_CELL_COLUMNS) + 2;
		if (width > GRID_COLUMNS)
			break;
		events[count++] = *next;
		align[count] = 'r';
		layout_elide(&table.cells, name, EVENT_COLUMNS);
		table_cells(&table, "");
	}
	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = summary->rows[i];

		if (!row->counters)
			continue;
		table_cell(&table, "%s", row->label);
		for (size_t column = 0; column < count; column++)
			grid_cell(&table, &summary->events[events[column]],
				  &row->counters[events[column]]);
	}
	return table_finish(&table, report->out, err);
}

static int print_grids(struct report *report, uint32_t marks, struct error *err)
{
	size_t next = 0;
	int ret = print_grid(report, &next, err);

	while (!ret && next < report->summary.event_count) {
		fputc('\n', report->out);
		ret = print_grid(report, &next, err);
	}
	for (int mark = 0; mark < MARKS; mark++)
		if (marks & 1U << mark)
			fprintf(report->out, "  %c: %s; %s.\n", counter_marks[mark].letter,
				counter_marks[mark].word, counter_marks[mark].meaning);
	return ret;
}

int section_counters(struct report *report, struct error *err)
{
	const struct summary *summary = &report->summary;
	size_t rows = 0, events = 0;
	struct buf missing = { 0 };
	uint32_t marks = 0;
	int ret = 0;

	for (size_t i = 0; i < report->shown; i++)
		rows += summary->rows[i]->counters != NULL;
	if (!rows)
		return 0;
	for (size_t event = 0; event < summary->event_count; event++) {
		if (is_shown(report, event)) {
			events++;
			marks |= over_rows(report, event).marks;
		} else if (over_rows(report, event).marks) {
			say(&missing, "%s%s", missing.size ? ", " : "",
			    said(&summary->events[event].name));
		}
	}
	fprintf(report->out, "\nCounters, with descendants%s\n",
		summary->hosts.count > 1 && !summary->rows[0]->host ? "; rates are for one host" :
								      "");
	if (events)
		ret = rows * events <= MAX_LIST_LINES ? print_list(report, err) :
							print_grids(report, marks, err);
	if (missing.size)
		layout_wrap(report->out, "  Not supported: ", said(&missing));
	if (!ret && missing.failed)
		ret = error_nomem(err);
	buf_done(&missing);
	return ret;
}
