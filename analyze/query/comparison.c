// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/comparison.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "analyze/model/metric.h"

/*
 * The interval holds the middle 99% of the draws. Draws from as few as ten blocks vary less than
 * new runs would, so that it covers the truth about as often as an exact 95% interval.
 */
#define DRAWS_BEYOND (ESTIMATE_DRAWS / 200)

/* What is read of the row that is being compared. */
struct row_data {
	const struct comparison_options *options;
	const struct compared_row *row;
	struct blocks totals[SIDES], slots[SIDES];
};

static int compare_numbers(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static int find_interval(const struct row_data *data, struct change *change)
{
	double draws[SIDES][ESTIMATE_DRAWS] = { 0 }, *subjects = draws[SIDE_B];

	for (int side = change->kind == RULE_LEVEL ? SIDE_B : SIDE_A; side < SIDES; side++) {
		int ret = estimate_draw(&data->slots[side], change->metric,
					(unsigned short)(side + 1), draws[side]);

		if (ret <= 0)
			return ret;
	}
	for (size_t i = 0; i < ESTIMATE_DRAWS; i++)
		subjects[i] = limit_subject(change->kind, draws[SIDE_A][i], draws[SIDE_B][i]);
	qsort(subjects, ESTIMATE_DRAWS, sizeof(*subjects), compare_numbers);
	change->low = fmin(subjects[DRAWS_BEYOND], change->subject);
	change->high = fmax(subjects[ESTIMATE_DRAWS - 1 - DRAWS_BEYOND], change->subject);
	return 0;
}

static int read_side(const struct row_data *data, int side, struct change *change)
{
	const struct metric *metric = metric_find(change->metric);
	const struct side_row *row = data->row->sides[side];
	struct estimate *estimate = &change->sides[side];

	*estimate = (struct estimate){ .value = NAN, .obstacle = "only in B" };
	if (row && row->traced_ns && row->blind.no_quotas && metric &&
	    metric->source == METRIC_CAUSE && metric->which == CAUSE_THROTTLED)
		estimate->obstacle = "no quota data";
	else if (row)
		return estimate_read(&data->totals[side], change->metric, data->options->min_waits,
				     estimate);
	return 0;
}

/* Returns 0 or -ENOMEM. */
static int read_change(const struct row_data *data, const char *metric, enum limit_kind kind,
		       struct change *change)
{
	const struct side_row *const *rows = data->row->sides;
	const struct estimate *sides = change->sides;

	*change = (struct change){ metric, .kind = kind, .subject = NAN, .low = NAN, .high = NAN };
	if (read_side(data, SIDE_A, change) < 0 || read_side(data, SIDE_B, change) < 0)
		return -ENOMEM;
	/* A level concerns B alone. */
	change->obstacle =
		(kind == RULE_LEVEL ? NULL : sides[SIDE_A].obstacle) ?: sides[SIDE_B].obstacle;
	if (!change->obstacle && kind != RULE_LEVEL && metric_is_of_waits(metric_find(metric)) &&
	    rows[SIDE_A]->blind.no_wakeups != rows[SIDE_B]->blind.no_wakeups)
		change->obstacle = "only one side has wakeups";
	if (change->obstacle)
		return 0;
	change->subject = limit_subject(kind, sides[SIDE_A].value, sides[SIDE_B].value);
	return data->options->significant ? find_interval(data, change) : 0;
}

static int add_line(const struct row_data *data, struct compared_row *row, const char *metric)
{
	for (size_t i = 0; i < row->line_count; i++)
		if (strcmp(row->lines[i].metric, metric) == 0)
			return 0;
	if (array_reserve(&row->lines, &row->line_capacity, row->line_count + 1) < 0)
		return -ENOMEM;
	return read_change(data, metric, RULE_PERCENT, &row->lines[row->line_count++]);
}

static int add_counter_lines(const struct row_data *data, struct compared_row *row,
			     const struct side_member *member)
{
	const struct row_counters *counters = member->row->counters;
	const struct counter_event *events = member->database->summary.events;
	int ret = 0;

	for (size_t i = 0; !ret && counters && i < counters->count; i++)
		ret = add_line(data, row, said(&events[counters->items[i].event].name));
	return ret;
}

static int add_lines(const struct row_data *data, struct compared_row *row)
{
	const struct side_row *const sides[SIDES] = { row->sides[SIDE_A], row->sides[SIDE_B] };
	int ret = 0;

	assert(sides[SIDE_A] && sides[SIDE_B]);
	for (const struct metric *metric = metrics; !ret && metric->name; metric++)
		ret = add_line(data, row, metric->name);
	for (int side = SIDE_A; side < SIDES; side++)
		for (size_t i = 0; !ret && i < sides[side]->count; i++)
			ret = add_counter_lines(data, row, &sides[side]->members[i]);
	return ret;
}

/* One condition that surely does not hold settles the rule, whatever is unknown of the others. */
static int judge(const struct row_data *data, const struct rule *rule, struct judgement *out)
{
	bool holds = true, stands_out = true;

	for (size_t i = 0; i < rule->count; i++) {
		const struct condition *condition = &rule->conditions[i];
		struct change *change = &out->changes[i];

		if (read_change(data, condition->metric, condition->kind, change) < 0)
			return -ENOMEM;
		if (!change->obstacle && data->options->significant && isnan(change->low))
			out->obstacle = "too few windows to tell";
		else if (change->obstacle)
			out->obstacle = change->obstacle;
		else
			holds &= condition_holds(condition, change->subject);
		if (data->options->significant)
			stands_out &= condition_holds(condition, change->low) &&
				      condition_holds(condition, change->high);
	}
	if (!holds)
		out->obstacle = NULL;
	out->outcome = !holds	     ? OUTCOME_PASSED :
		       out->obstacle ? OUTCOME_NOT_JUDGED :
		       stands_out    ? OUTCOME_FAILED :
				       OUTCOME_NOT_SIGNIFICANT;
	return 0;
}

static int add_judgements(struct comparison *comparison, const struct row_data *data,
			  struct compared_row *row)
{
	const struct comparison_options *options = comparison->options;

	row->judgements = calloc(options->rule_count + 1, sizeof(*row->judgements));
	if (!row->judgements)
		return -ENOMEM;
	for (size_t i = 0; i < options->rule_count; i++) {
		if (judge(data, &options->rules[i], &row->judgements[i]) < 0)
			return -ENOMEM;
		comparison->outcomes[i][row->judgements[i].outcome]++;
	}
	return 0;
}

static int compare_row(struct comparison *comparison, struct compared_row *row, bool is_shown,
		       struct error *err)
{
	struct row_data data = { .options = comparison->options, .row = row };
	int ret = 0;

	for (int side = SIDE_A; !ret && side < SIDES; side++) {
		if (!row->sides[side])
			continue;
		ret = blocks_load_totals(&data.totals[side], row->sides[side]);
		if (!ret && data.options->significant)
			ret = blocks_load_slots(&data.slots[side], row->sides[side]);
	}
	if (!ret &&
	    ((is_shown && add_lines(&data, row) < 0) || add_judgements(comparison, &data, row) < 0))
		ret = error_nomem(err);
	for (int side = SIDE_A; side < SIDES; side++) {
		blocks_done(&data.totals[side]);
		blocks_done(&data.slots[side]);
	}
	return ret;
}

static int compare_ranks(const void *left, const void *right)
{
	const struct compared_row *a = left, *b = right;

	return compare_numbers(&b->rank, &a->rank) ?:
		       strcmp((a->sides[SIDE_B] ?: a->sides[SIDE_A])->hh.key,
			      (b->sides[SIDE_B] ?: b->sides[SIDE_A])->hh.key);
}

static double rank_of(const struct side_row *before, const struct side_row *after)
{
	if (!before || !before->traced_ns || !after->traced_ns)
		return 0;
	return fabs((double)after->total_ns / (double)after->traced_ns -
		    (double)before->total_ns / (double)before->traced_ns);
}

static int pair_rows(struct comparison *comparison)
{
	const struct side *a = &comparison->sides[SIDE_A], *b = &comparison->sides[SIDE_B];
	struct compared_row *rows =
		calloc(HASH_COUNT(a->rows) + HASH_COUNT(b->rows) + 1, sizeof(*rows));

	if (!rows)
		return -ENOMEM;
	comparison->rows = rows;
	for (const struct side_row *row = b->rows; row; row = row->hh.next) {
		const struct side_row *before = side_find(a, row);

		rows[comparison->row_count++] =
			(struct compared_row){ { before, row }, .rank = rank_of(before, row) };
		comparison->pairs += before != NULL;
	}
	for (const struct side_row *row = a->rows; row; row = row->hh.next)
		if (!side_find(b, row))
			rows[comparison->row_count++].sides[SIDE_A] = row;
	qsort(rows, comparison->row_count, sizeof(*rows), compare_ranks);
	return 0;
}

static int load_sides(struct comparison *comparison, const struct database_list lists[SIDES],
		      struct error *err)
{
	struct side *sides = comparison->sides;

	/* Each run has its own containers, so an id pairs nothing. */
	comparison->scope.fleet |= lists[SIDE_A].count > 1 || lists[SIDE_B].count > 1;
	for (int side = SIDE_A; side < SIDES; side++) {
		int ret = side_load(&sides[side], lists[side].dbs, lists[side].count,
				    lists[!side].dbs[0], &comparison->scope, err);

		if (!ret && comparison->options->significant)
			ret = side_load_slots(&sides[side]);
		if (ret < 0)
			return error_prefix(err, ret, "%c", "AB"[side]);
	}
	if (sides[SIDE_A].has_selected || sides[SIDE_B].has_selected)
		return 0;
	return summary_check_selection(&sides[SIDE_B].databases[0].summary);
}

int comparison_load(struct comparison *comparison, const struct database_list lists[SIDES],
		    const struct comparison_options *options, struct error *err)
{
	size_t shown = 0;
	int ret;

	comparison->options = options;
	comparison->scope = options->scope;
	ret = load_sides(comparison, lists, err);
	if (!ret && pair_rows(comparison) < 0)
		ret = error_nomem(err);
	for (size_t i = 0; !ret && i < comparison->row_count; i++) {
		struct compared_row *row = &comparison->rows[i];
		bool is_shown = compared_row_is_paired(row) && shown++ < options->rows;

		if (is_shown || (row->sides[SIDE_B] && options->rule_count))
			ret = compare_row(comparison, row, is_shown, err);
	}
	return ret;
}

void comparison_done(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->row_count; i++) {
		free(comparison->rows[i].lines);
		free(comparison->rows[i].judgements);
	}
	free(comparison->rows);
	for (int side = SIDE_A; side < SIDES; side++)
		side_done(&comparison->sides[side]);
}

/* A misspelt metric must not hide behind a condition that happens to be false. */
static int check_rule(const struct comparison *comparison, size_t index, struct error *err)
{
	const struct rule *rule = &comparison->options->rules[index];
	const size_t *outcomes = comparison->outcomes[index];

	for (size_t i = 0; i < rule->count; i++) {
		const char *name = rule->conditions[i].metric;

		if (!metric_find(name) && !side_has_event(&comparison->sides[SIDE_B], name))
			return error_set(
				err, -ENODATA,
				"cannot check '%s': %s is neither a metric nor an event of B",
				rule->text, name);
	}
	if (outcomes[OUTCOME_PASSED] || outcomes[OUTCOME_NOT_SIGNIFICANT])
		return 0;
	return error_set(err, -ENODATA,
			 "cannot check '%s' on any cgroup; record for longer, or see --min-waits "
			 "and --group",
			 rule->text);
}

int comparison_verdict(const struct comparison *comparison, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < comparison->options->rule_count; i++) {
		if (comparison->outcomes[i][OUTCOME_FAILED])
			return 1;
		ret = ret ?: check_rule(comparison, i, err);
	}
	return ret;
}
