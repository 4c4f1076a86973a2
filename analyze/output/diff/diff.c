// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/diff/diff.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/output/text/layout.h"
#include "format/base/text.h"

#define NAME_COLUMNS 32
#define MAX_NAMED 10

enum {
	A,
	B,
	SIDES
};

struct diff {
	const struct diff_options *options;
	struct summary sides[SIDES];
	size_t selected[SIDES];
	FILE *out;
	struct buf text;
};

/* One metric of one cgroup on both sides. */
struct comparison {
	struct measure readings[SIDES];
	const char *obstacle;
};

static bool has_figures(const struct row *row)
{
	return row && row->selected && (row_is_traced(row) || row->counters);
}

/* The row of the other side that has the same name, if it has any figures. */
static struct row *partner(const struct diff *diff, int side, const struct row *row)
{
	struct row *found;

	HASH_FIND_STR(diff->sides[!side].by_name, row->unique_name, found);
	return has_figures(found) && has_figures(row) ? found : NULL;
}

static struct comparison compare(const struct diff *diff, const struct row *after, const char *name)
{
	const struct row *rows[SIDES] = { partner(diff, B, after), after };
	struct comparison result;

	if (!rows[A])
		return (struct comparison){ .obstacle = "only in B" };
	for (int side = A; side < SIDES; side++)
		result.readings[side] =
			metric_read(&diff->sides[side], rows[side], name, diff->options->min_waits);
	result.obstacle = result.readings[A].obstacle ?: result.readings[B].obstacle;
	if (!result.obstacle && metric_needs_wakeups(name) &&
	    rows[A]->blind.no_wakeups != rows[B]->blind.no_wakeups)
		result.obstacle = "only one side has wakeups";
	return result;
}

static struct units_text change_text(const struct comparison *comparison)
{
	double before = comparison->readings[A].value, after = comparison->readings[B].value;
	struct units_text text;

	if (comparison->obstacle)
		return (struct units_text){ "?" };
	if (before == after)
		return (struct units_text){ "0%" };
	if (before == 0)
		return (struct units_text){ "new" };
	if (before > 0 && after >= 10 * before)
		snprintf(text.s, sizeof(text.s), "%.20s times", units_count(after / before).s);
	else
		snprintf(text.s, sizeof(text.s), "%+.1f%%", (after - before) * 100 / fabs(before));
	return text;
}

static int flush_text(struct diff *diff, const char *lead, struct error *err)
{
	if (diff->text.failed)
		return error_nomem(err);
	if (diff->text.size)
		layout_wrap(diff->out, lead, said(&diff->text));
	buf_clear(&diff->text);
	return 0;
}

static void metric_line(struct text_table *table, const struct comparison *comparison,
			const char *title)
{
	const struct measure *readings = comparison->readings;
	const char *comma = comparison->obstacle ? ", " : "";

	say_elided(&table->cells, title, NAME_COLUMNS);
	table_cells(table, "");
	table_cell(table, "%s", readings[A].text.s);
	table_cell(table, "%s", readings[B].text.s);
	table_cell(table, "%s", change_text(comparison).s);
	say(&table->cells, "%s", comparison->obstacle ?: "");
	for (int mark = 0; mark < MARKS; mark++)
		if ((readings[A].marks | readings[B].marks) & 1U << mark) {
			say(&table->cells, "%s%s", comma, counter_marks[mark].word);
			comma = ", ";
		}
	table_cells(table, "");
}

static void add_line(struct text_table *table, const struct diff *diff, const struct row *row,
		     const char *name, const char *title)
{
	struct comparison comparison = compare(diff, row, name);

	if (fabs(comparison.readings[A].value) > 0 || fabs(comparison.readings[B].value) > 0)
		metric_line(table, &comparison, title);
}

/* The events of the row in A, and then those that it has only in B. */
static void add_counter_lines(struct text_table *table, const struct diff *diff,
			      const struct row *row)
{
	const struct row *rows[SIDES] = { partner(diff, B, row), row };

	for (int side = A; side < SIDES; side++) {
		const struct row_counters *counters = rows[side]->counters;

		for (size_t i = 0; counters && i < counters->count; i++) {
			const char *name =
				said(&diff->sides[side].events[counters->items[i].event].name);
			struct counter in_a =
				counters_get(rows[A], counters_find(&diff->sides[A], name));

			if (side == A || (!in_a.windows && !in_a.marks))
				add_line(table, diff, row, name, name);
		}
	}
}

static void say_side(struct buf *out, int side, const struct row *row)
{
	if (!row_is_traced(row))
		return;
	say(out, "%s%c has %" PRIu64 " wait%s", out->size ? " " : "", "AB"[side], row -> waits,
	    plural(row->waits));
	if (row->culprit_count)
		say(out, ", %s of their time behind %s",
		    share_text(row->culprits[0].wait_ns, row->total_ns).s,
		    row->culprits[0].row->label);
	if (row->unmeasured || row->censored)
		say(out, "; %" PRIu64 " more are unmeasured and %" PRIu64 " censored",
		    row->unmeasured, row->censored);
	say(out, ".");
}

static int print_row(struct diff *diff, const struct row *row, struct error *err)
{
	static const char *const lines[][2] = {
		{ "p50", "p50" },	   { "p99", "p99" },
		{ "max", "max" },	   { "waits", "waits" },
		{ "total", "total wait" }, { "neighbor", "  neighbor" },
		{ "self", "  self" },	   { "throttled", "  throttled (estimate)" },
		{ "idle", "  idle" },	   { "unknown", "  unknown" },
		{ "cpu", "cpu" },	   { "ipc", "ipc" },
	};
	struct text_table table = { .align = "lrrrl" };

	fputc('\n', diff->out);
	layout_wrap(diff->out, "", row->name);
	table_cells(&table, "METRIC                |           A|           B|    CHANGE|");
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		add_line(&table, diff, row, lines[i][0], lines[i][1]);
	add_counter_lines(&table, diff, row);
	say_side(&diff->text, A, partner(diff, B, row));
	say_side(&diff->text, B, row);
	return table_finish(&table, diff->out, err) ?: flush_text(diff, "  ", err);
}

static int print_unpaired(struct diff *diff, int side, struct error *err)
{
	size_t count = 0;

	for (size_t i = 0; i < diff->selected[side]; i++) {
		const struct row *row = diff->sides[side].rows[i];

		if (has_figures(row) && !partner(diff, side, row) && count++ < MAX_NAMED)
			say(&diff->text, "%s%s", count > 1 ? ", " : "", row->label);
	}
	if (count > MAX_NAMED)
		say(&diff->text, " and %zu more", count - MAX_NAMED);
	if (count)
		fputc('\n', diff->out);
	return flush_text(diff, side == A ? "Only in A: " : "Only in B: ", err);
}

static int print_rows(struct diff *diff, struct error *err)
{
	size_t limit = diff->options->rows.rows ?: REPORT_DEFAULT_ROWS, pairs = 0;
	int ret = 0;

	for (size_t i = 0; i < diff->selected[B] && !ret; i++)
		if (partner(diff, B, diff->sides[B].rows[i]) && pairs++ < limit)
			ret = print_row(diff, diff->sides[B].rows[i], err);
	if (!pairs)
		fputs("\nNo cgroup is in both; --group can pair those whose names differ.\n",
		      diff->out);
	else if (pairs > limit)
		fprintf(diff->out, "\n%zu more not shown; --top 0 shows all.\n", pairs - limit);
	return ret ?: print_unpaired(diff, A, err) ?: print_unpaired(diff, B, err);
}

struct verdict {
	size_t tripped, passed, open;
	struct buf skipped; /* the first few cgroups that could not be judged, and why */
};

static int judge_row(struct diff *diff, const struct rule *rule, const struct row *row,
		     struct verdict *verdict, struct error *err)
{
	struct comparison comparison = compare(diff, row, rule->metric);
	const struct measure *readings = comparison.readings;

	/* A level concerns B alone. */
	if (rule->kind == RULE_LEVEL) {
		comparison.readings[B] =
			metric_read(&diff->sides[B], row, rule->metric, diff->options->min_waits);
		comparison.obstacle = readings[B].obstacle;
	}
	if (comparison.obstacle) {
		if (verdict->open++ < MAX_NAMED)
			say(&verdict->skipped, "%s%s (%s)", verdict->open > 1 ? ", " : "",
			    row->label, comparison.obstacle);
		return 0;
	}
	if (!rule_trips(rule, readings[A].value, readings[B].value)) {
		verdict->passed++;
		return 0;
	}
	verdict->tripped++;
	if (rule->kind == RULE_LEVEL)
		say(&diff->text, "%s: %s", row->label, readings[B].text.s);
	else
		say(&diff->text, "%s: %s -> %s (%s)", row->label, readings[A].text.s,
		    readings[B].text.s, change_text(&comparison).s);
	return flush_text(diff, "  FAIL ", err);
}

/* Returns 1 if the rule tripped, or -ENODATA if it could not be checked at all. */
static int judge(struct diff *diff, const struct rule *rule, struct error *err)
{
	struct verdict verdict = { 0 };
	int ret = 0;

	fputs("\nRule ", diff->out);
	text_print(diff->out, rule->text);
	fputs(strcmp(rule->metric, "throttled") ? "\n" : " (an estimate)\n", diff->out);
	for (size_t i = 0; i < diff->selected[B] && !ret; i++)
		if (has_figures(diff->sides[B].rows[i]))
			ret = judge_row(diff, rule, diff->sides[B].rows[i], &verdict, err);
	if (verdict.open > MAX_NAMED)
		say(&verdict.skipped, " and %zu more", verdict.open - MAX_NAMED);
	if (!ret && verdict.skipped.failed)
		ret = error_nomem(err);
	if (!ret && verdict.open)
		layout_wrap(diff->out, "  Not judged: ", said(&verdict.skipped));
	buf_done(&verdict.skipped);
	if (ret)
		return ret;
	fprintf(diff->out, "  %zu failed, %zu passed, %zu not judged\n", verdict.tripped,
		verdict.passed, verdict.open);
	if (verdict.tripped || verdict.passed)
		return verdict.tripped > 0;
	if (!metric_is_builtin(rule->metric) && counters_find(&diff->sides[B], rule->metric) < 0)
		return error_set(err, -ENODATA,
				 "cannot check '%s': %s is neither a metric nor an event of B",
				 rule->text, rule->metric);
	return error_set(err, -ENODATA,
			 "cannot check '%s' on any cgroup; record for longer, or see --min-waits "
			 "and --group",
			 rule->text);
}

static int judge_all(struct diff *diff, struct error *err)
{
	bool tripped = false, unchecked = false;

	for (size_t i = 0; i < diff->options->rule_count; i++) {
		int ret = judge(diff, &diff->options->rules[i], err);

		if (ret < 0 && ret != -ENODATA)
			return ret;
		tripped |= ret > 0;
		unchecked |= ret < 0;
	}
	return tripped ? 1 : unchecked ? -ENODATA : 0;
}

static int load_side(struct diff *diff, int side, sqlite3 *db, sqlite3 *peer, struct error *err)
{
	struct summary *summary = &diff->sides[side];
	int ret;

	summary->peer = peer;
	ret = summary_load(summary, db, &diff->options->rows.scope, err);
	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->wanted = summary->rows[i]->selected;
	ret = ret ?: counters_load(summary) ?: coverage_say_heading(&diff->text, summary);
	if (ret < 0)
		return error_prefix(err, ret, "%c", "AB"[side]);
	ret = flush_text(diff, side == A ? "A: " : "B: ", err);
	coverage_say_caveats(&diff->text, &summary->blind);
	return ret ?: flush_text(diff, "   ", err);
}

/* The cgroups whose wait for each second changed most come first. */
static void sort_rows(struct diff *diff)
{
	for (size_t i = 0; i < diff->sides[B].row_count; i++) {
		struct row *row = diff->sides[B].rows[i];
		struct comparison total;

		if (!partner(diff, B, row))
			continue;
		total = compare(diff, row, "total");
		if (!total.obstacle)
			row->rank = fabs(total.readings[B].value - total.readings[A].value);
	}
	for (int side = A; side < SIDES; side++)
		diff->selected[side] = summary_sort(&diff->sides[side]);
}

int diff_print(sqlite3 *before, sqlite3 *after, const struct diff_options *options, FILE *out,
	       struct error *err)
{
	struct diff diff = { .options = options, .out = out };
	int ret =
		load_side(&diff, A, before, after, err) ?: load_side(&diff, B, after, before, err);

	if (!ret)
		sort_rows(&diff);
	if (!ret && options->rows.scope.cgroup && !diff.selected[A] && !diff.selected[B])
		ret = error_set(err, -ENOENT, "no cgroup matches '%s'", options->rows.scope.cgroup);
	ret = ret ?: print_rows(&diff, err) ?: judge_all(&diff, err);
	for (int side = A; side < SIDES; side++)
		summary_done(&diff.sides[side]);
	buf_done(&diff.text);
	return ret;
}
