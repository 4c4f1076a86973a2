// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/diff/text.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/model/metric.h"
#include "analyze/output/text/layout.h"
#include "format/base/text.h"

#define NAME_COLUMNS 32
#define MAX_NAMED 10

struct diff_printer {
	struct comparison *comparison;
	FILE *out;
	struct error *err;
	struct buf text;
};

static struct units_text value_text(const struct change *change, double value)
{
	const struct counter_event *event =
		change->sides[SIDE_B].event ?: change->sides[SIDE_A].event;
	const struct metric *metric = metric_find(change->metric);
	struct units_text text = { "-" };

	if (isnan(value))
		return text;
	if (!metric)
		return counter_rate_text(event, value);
	if (metric->source == METRIC_IPC)
		snprintf(text.s, sizeof(text.s), "%.2f", value);
	else if (metric->source == METRIC_CPU || metric->source == METRIC_WAITS)
		snprintf(text.s, sizeof(text.s), "%.20s%s", number_text(value).s,
			 *metric->unit ? metric->unit : " CPUs");
	else
		snprintf(text.s, sizeof(text.s), "%.20s%s",
			 units_duration((uint64_t)fmin(value + 0.5, 1e19)).s,
			 metric_is_length(metric) ? "" : "/s");
	return text;
}

static struct units_text side_text(const struct change *change, int side)
{
	struct units_text text;

	snprintf(text.s, sizeof(text.s), "%s%.30s", change->sides[side].is_lower_bound ? ">=" : "",
		 value_text(change, change->sides[side].value).s);
	return text;
}

static struct units_text percent_text(double percent)
{
	struct units_text text;

	if (isnan(percent))
		return (struct units_text){ "?" };
	if (percent == 0)
		return (struct units_text){ "0%" };
	if (isinf(percent))
		return (struct units_text){ "new" };
	if (percent >= 900)
		snprintf(text.s, sizeof(text.s), "%.20s times", units_count(percent / 100 + 1).s);
	else
		snprintf(text.s, sizeof(text.s), "%+.1f%%", percent);
	return text;
}

static struct units_text subject_text(const struct change *change, double subject)
{
	struct units_text text;

	if (change->kind == RULE_PERCENT)
		return percent_text(subject);
	snprintf(text.s, sizeof(text.s), "%s%.30s",
		 subject < 0		     ? "-" :
		 change->kind == RULE_CHANGE ? "+" :
					       "",
		 value_text(change, fabs(subject)).s);
	return text;
}

static void say_interval(struct buf *out, const struct change *change)
{
	say(out, "%s to %s", subject_text(change, change->low).s,
	    subject_text(change, change->high).s);
}

static int flush_text(struct diff_printer *printer, const char *lead)
{
	if (printer->text.failed)
		return error_nomem(printer->err);
	if (printer->text.size)
		layout_wrap(printer->out, lead, said(&printer->text));
	buf_clear(&printer->text);
	return 0;
}

/* NULL for a metric that only rules and scripts get. */
static const char *title_of(const char *name)
{
	static const char *const titles[][2] = {
		{ "p90", NULL },	   { "p95", NULL },
		{ "p999", NULL },	   { "mean", NULL },
		{ "total", "total wait" }, { "neighbor", "  neighbor" },
		{ "self", "  self" },	   { "throttled", "  throttled (estimate)" },
		{ "idle", "  idle" },	   { "unknown", "  unknown" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (strcmp(name, titles[i][0]) == 0)
			return titles[i][1];
	return name;
}

static void add_line(struct text_table *table, const struct change *change, bool with_interval)
{
	const struct estimate *sides = change->sides;
	const char *comma = change->obstacle ? ", " : "", *title = title_of(change->metric);

	if (!title || !(fabs(sides[SIDE_A].value) > 0 || fabs(sides[SIDE_B].value) > 0))
		return;
	say_elided(&table->cells, title, NAME_COLUMNS);
	table_cells(table, "");
	table_cell(table, "%s", side_text(change, SIDE_A).s);
	table_cell(table, "%s", side_text(change, SIDE_B).s);
	table_cell(table, "%s", percent_text(change->subject).s);
	if (!isnan(change->low))
		say_interval(&table->cells, change);
	if (with_interval)
		table_cells(table, isnan(change->low) ? "?" : "");
	say(&table->cells, "%s", change->obstacle ?: "");
	for (int mark = 0; mark < MARKS; mark++)
		if ((sides[SIDE_A].marks | sides[SIDE_B].marks) & 1U << mark) {
			say(&table->cells, "%s%s", comma, counter_marks[mark].word);
			comma = ", ";
		}
	table_cells(table, "");
}

static void say_side(struct buf *out, int side, const struct side_row *row)
{
	if (!row->is_traced)
		return;
	say(then(out), "%c has %" PRIu64 " wait%s", 'A' + side, row->waits, plural(row->waits));
	if (row->culprit)
		say(out, ", %s of their time behind %s",
		    share_text(row->culprit_ns, row->total_ns).s, row->culprit->label);
	if (row->unmeasured || row->censored)
		say(out, "; %" PRIu64 " more are unmeasured and %" PRIu64 " censored",
		    row->unmeasured, row->censored);
	say(out, ".");
}

static int print_row(struct diff_printer *printer, const struct compared_row *row)
{
	bool with_interval = printer->comparison->options->significant;
	struct text_table table = { .align = with_interval ? "lrrrrl" : "lrrrl" };

	fputc('\n', printer->out);
	layout_wrap(printer->out, "", row->sides[SIDE_B]->name);
	table_cells(&table, "METRIC                |           A|           B|    CHANGE");
	table_cells(&table, with_interval ? "INTERVAL|" : "");
	for (size_t i = 0; i < row->line_count; i++)
		add_line(&table, &row->lines[i], with_interval);
	for (int side = SIDE_A; side < SIDES; side++)
		say_side(&printer->text, side, row->sides[side]);
	return table_finish(&table, printer->out, printer->err) ?: flush_text(printer, "  ");
}

static int print_unpaired(struct diff_printer *printer, int side)
{
	const struct comparison *comparison = printer->comparison;
	size_t count = 0;

	for (size_t i = 0; i < comparison->row_count; i++) {
		const struct compared_row *row = &comparison->rows[i];

		if (!row->sides[!side] && count++ < MAX_NAMED)
			say(&printer->text, "%s%s", count > 1 ? ", " : "", row->sides[side]->label);
	}
	if (count > MAX_NAMED)
		say(&printer->text, " and %zu more", count - MAX_NAMED);
	if (count)
		fputc('\n', printer->out);
	return flush_text(printer, side == SIDE_A ? "Only in A: " : "Only in B: ");
}

static int print_rows(struct diff_printer *printer)
{
	const struct comparison *comparison = printer->comparison;
	int ret = 0;

	for (size_t i = 0; i < comparison->row_count && !ret; i++)
		if (comparison->rows[i].lines)
			ret = print_row(printer, &comparison->rows[i]);
	if (!comparison->pairs)
		fputs("\nNo cgroup is in both; --group can pair those whose names differ.\n",
		      printer->out);
	else if (comparison->pairs > comparison->options->rows)
		fprintf(printer->out, "\n%zu more not shown; --top 0 shows all.\n",
			comparison->pairs - comparison->options->rows);
	return ret ?: print_unpaired(printer, SIDE_A) ?: print_unpaired(printer, SIDE_B);
}

static void say_change(struct buf *out, const struct change *change)
{
	if (change->kind == RULE_LEVEL)
		say(out, "%s", side_text(change, SIDE_B).s);
	else
		say(out, "%s -> %s (%s)", side_text(change, SIDE_A).s, side_text(change, SIDE_B).s,
		    subject_text(change, change->subject).s);
	if (!isnan(change->low)) {
		say(out, ", interval ");
		say_interval(out, change);
	}
}

static int print_outcomes(struct diff_printer *printer, size_t index, enum rule_outcome outcome,
			  const char *lead)
{
	const struct comparison *comparison = printer->comparison;
	const struct rule *rule = &comparison->options->rules[index];
	int ret = 0;

	for (const struct compared_row *row = comparison->rows;
	     !ret && row && row < comparison->rows + comparison->row_count; row++) {
		if (!row->judgements || row->judgements[index].outcome != outcome)
			continue;
		say(&printer->text, "%s: ", row->sides[SIDE_B]->label);
		for (size_t i = 0; i < rule->count; i++) {
			say(&printer->text, "%s", i ? "; " : "");
			if (rule->count > 1) {
				say_clean(&printer->text, rule->conditions[i].metric);
				say(&printer->text, " ");
			}
			say_change(&printer->text, &row->judgements[index].changes[i]);
		}
		ret = flush_text(printer, lead);
	}
	return ret;
}

static int print_unjudged(struct diff_printer *printer, size_t index)
{
	const struct comparison *comparison = printer->comparison;
	size_t count = 0;

	array_for_each(row, comparison->rows, comparison->row_count)
		if (row->judgements && row->judgements[index].obstacle && count++ < MAX_NAMED)
			say(&printer->text, "%s%s (%s)", count > 1 ? ", " : "",
			    row->sides[SIDE_B]->label, row->judgements[index].obstacle);
	if (count > MAX_NAMED)
		say(&printer->text, " and %zu more", count - MAX_NAMED);
	return flush_text(printer, "  Not judged: ");
}

static int print_rule(struct diff_printer *printer, size_t index)
{
	const struct rule *rule = &printer->comparison->options->rules[index];
	const size_t *outcomes = printer->comparison->outcomes[index];
	int ret;

	fputs("\nRule ", printer->out);
	text_print(printer->out, rule->text);
	fputs(strstr(rule->text, "throttled") ? " (an estimate)\n" : "\n", printer->out);
	ret = print_outcomes(printer, index, OUTCOME_FAILED, "  FAIL ") ?:
		      print_outcomes(printer, index, OUTCOME_NOT_SIGNIFICANT, "  Not significant: ") ?:
		      print_unjudged(printer, index);
	fprintf(printer->out, "  %zu failed, %zu passed, %zu not judged\n",
		outcomes[OUTCOME_FAILED],
		outcomes[OUTCOME_PASSED] + outcomes[OUTCOME_NOT_SIGNIFICANT],
		outcomes[OUTCOME_NOT_JUDGED]);
	return ret;
}

static int print_heading(struct diff_printer *printer, int index)
{
	struct side *side = &printer->comparison->sides[index];
	int ret = 0;

	for (size_t i = 0; !ret && i < side->count; i++)
		ret = coverage_say_heading(&printer->text, &side->databases[i].summary) ?:
			      flush_text(printer, index == SIDE_A ? "A: " : "B: ");
	coverage_say_caveats(&printer->text, &side->blind);
	return ret ?: flush_text(printer, "   ");
}

int diff_print_text(struct comparison *comparison, FILE *out, struct error *err)
{
	struct diff_printer printer = { .comparison = comparison, .out = out, .err = err };
	int ret = print_heading(&printer, SIDE_A)	  ?:
			  print_heading(&printer, SIDE_B) ?:
							    print_rows(&printer);

	for (size_t i = 0; !ret && i < comparison->options->rule_count; i++)
		ret = print_rule(&printer, i);
	buf_done(&printer.text);
	return ret;
}
