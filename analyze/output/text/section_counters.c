// SPDX-License-Identifier: Apache-2.0
/* The counters: a line for each if they are few or scattered, and otherwise a grid of rates. */
#include <math.h>
#include <stdlib.h>

#include "analyze/output/text/layout.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/counters.h"

#define MAX_LIST_LINES 24
#define MAX_GRID_SPARSENESS 32 /* cells for each that is filled */
#define EVENT_COLUMNS 32
#define GRID_MARGIN 32 /* for the names */
#define MIN_CELL_COLUMNS 14

/* The rows that are shown, taken together. */
struct overview {
	struct counter *sums; /* by event */
	size_t rows, cells;
};

static int survey(const struct report *report, struct overview *overview)
{
	overview->sums = calloc(report->summary.event_count + 1, sizeof(*overview->sums));
	if (!overview->sums)
		return -ENOMEM;
	for (size_t i = 0; i < report->shown; i++) {
		const struct row_counters *counters = report->summary.rows[i]->counters;

		if (!counters)
			continue;
		overview->rows++;
		overview->cells += counters->count;
		for (size_t j = 0; j < counters->count; j++)
			counter_add(&overview->sums[counters->items[j].event],
				    &counters->items[j].sum);
	}
	return 0;
}

static bool is_shown(const struct overview *overview, size_t event)
{
	const struct counter *sum = &overview->sums[event];

	return sum->windows || sum->marks & ~(1U << MARK_NOT_SUPPORTED | 1U << MARK_DESCENDANTS);
}

static bool suits_a_grid(const struct overview *overview, size_t events)
{
	uint64_t cells = (uint64_t)overview->rows * events;

	return cells > MAX_LIST_LINES && cells <= (uint64_t)overview->cells * MAX_GRID_SPARSENESS;
}

static struct units_text total_text(const struct counter_event *event, double value)
{
	const char *unit = said(&event->unit);
	struct units_text text;

	if (!strcmp(unit, "ns") && value >= 0 && value < 1e19)
		return units_duration((uint64_t)value);
	snprintf(text.s, sizeof(text.s), "%.12s%s%s", number_text(value).s, *unit ? " " : "",
		 strlen(unit) <= 12 ? unit : "units");
	return text;
}

static void list_line(struct text_table *table, const struct counter_event *event,
		      const struct counter *counter)
{
	double rate = counter_rate(event, counter);
	struct buf *cells = &table->cells;
	const char *comma = "";

	say_elided(cells, said(&event->name), EVENT_COLUMNS);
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

static int print_list(struct report *report, const struct overview *overview, struct error *err)
{
	const struct summary *summary = &report->summary;
	struct text_table table = { .align = "llrrl" };

	table_cells(&table, "CGROUP|EVENT|TOTAL|RATE|");
	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = summary->rows[i];
		const char *label = row->label;

		for (size_t j = 0; row->counters && j < row->counters->count; j++) {
			const struct row_counter *item = &row->counters->items[j];

			if ((!item->sum.windows && !item->sum.marks) ||
			    !is_shown(overview, item->event))
				continue;
			table_cell(&table, "%s", label);
			list_line(&table, &summary->events[item->event], &item->sum);
			label = "";
		}
	}
	return table_finish(&table, report->out, err);
}

static void grid_cell(struct text_table *table, const struct counter_event *event,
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
static int print_grid(struct report *report, const struct overview *overview, size_t *next,
		      struct error *err)
{
	const struct summary *summary = &report->summary;
	char align[TABLE_MAX_COLUMNS] = "l";
	struct text_table table = { .align = align };
	size_t events[TABLE_MAX_COLUMNS], count = 0, width = 0;

	table_cells(&table, "CGROUP");
	for (; *next < summary->event_count; ++*next) {
		const char *name = said(&summary->events[*next].name);

		if (!is_shown(overview, *next))
			continue;
		width += max_u64(min_u64(text_width(name), EVENT_COLUMNS), MIN_CELL_COLUMNS) + 2;
		if (count &&
		    (width > layout_columns() - GRID_MARGIN || count == TABLE_MAX_COLUMNS - 2))
			break;
		events[count++] = *next;
		align[count] = 'r';
		say_elided(&table.cells, name, EVENT_COLUMNS);
		table_cells(&table, "");
	}
	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = summary->rows[i];

		if (!row->counters)
			continue;
		table_cell(&table, "%s", row->label);
		for (size_t column = 0; column < count; column++) {
			struct counter counter = counters_get(row, (int)events[column]);

			grid_cell(&table, &summary->events[events[column]], &counter);
		}
	}
	return table_finish(&table, report->out, err);
}

static int print_grids(struct report *report, const struct overview *overview, struct error *err)
{
	size_t next = 0;
	int ret = print_grid(report, overview, &next, err);

	while (!ret && next < report->summary.event_count) {
		fputc('\n', report->out);
		ret = print_grid(report, overview, &next, err);
	}
	return ret;
}

/* A list spells its marks out, and needs only those explained that call for a remedy. */
static void print_marks(FILE *out, uint32_t marks, bool in_grid)
{
	char lead[32];

	if (!in_grid)
		marks &= 1U << MARK_STARVED | 1U << MARK_NOT_COUNTED;
	for (int mark = 0; mark < MARKS; mark++) {
		const struct counter_mark_text *text = &counter_marks[mark];

		if (in_grid)
			snprintf(lead, sizeof(lead), "  %c: %s; ", text->letter, text->word);
		else
			snprintf(lead, sizeof(lead), "  %s: ", text->word);
		if (marks & 1U << mark)
			layout_wrap(out, lead, text->meaning);
	}
}

static int print_counters(struct report *report, const struct overview *overview, struct error *err)
{
	const struct summary *summary = &report->summary;
	struct buf missing = { 0 };
	uint32_t marks = 0;
	size_t events = 0;
	int ret = 0;

	for (size_t event = 0; event < summary->event_count; event++) {
		if (is_shown(overview, event)) {
			events++;
			marks |= overview->sums[event].marks;
		} else if (overview->sums[event].marks) {
			say(&missing, "%s%s", missing.size ? ", " : "",
			    said(&summary->events[event].name));
		}
	}
	layout_title(report->out, "Counters, with descendants%s",
		     summary->hosts.count > 1 && !summary->rows[0]->host ?
			     "; rates are for one host" :
			     "");
	if (events)
		ret = suits_a_grid(overview, events) ? print_grids(report, overview, err) :
						       print_list(report, overview, err);
	print_marks(report->out, marks, suits_a_grid(overview, events));
	if (missing.size)
		layout_wrap(report->out, "  Not supported: ", said(&missing));
	if (!ret && missing.failed)
		ret = error_nomem(err);
	buf_done(&missing);
	return ret;
}

int section_counters(struct report *report, struct error *err)
{
	struct overview overview = { 0 };
	int ret = survey(report, &overview) < 0 ? error_nomem(err) : 0;

	if (overview.rows)
		ret = print_counters(report, &overview, err);
	free(overview.sums);
	return ret;
}
