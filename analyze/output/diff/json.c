// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/diff/json.h"

#include <math.h>

#include "analyze/output/json_writer.h"

static const char *const outcome_names[OUTCOMES] = {
	[OUTCOME_PASSED] = "passed",
	[OUTCOME_NOT_SIGNIFICANT] = "not_significant",
	[OUTCOME_FAILED] = "failed",
	[OUTCOME_NOT_JUDGED] = "not_judged",
};

static void print_change(struct json_writer *json, const struct change *change)
{
	static const char *const kinds[] = {
		[RULE_LEVEL] = "level", [RULE_CHANGE] = "difference", [RULE_PERCENT] = "percent"
	};
	const struct estimate *sides = change->sides;

	json_object(json, NULL);
	json_text(json, "metric", change->metric);
	json_real(json, "a", sides[SIDE_A].value);
	json_real(json, "b", sides[SIDE_B].value);
	json_text(json, "kind", kinds[change->kind]);
	json_real(json, "value", change->subject);
	json_real(json, "low", change->low);
	json_real(json, "high", change->high);
	json_text(json, "reason", change->obstacle);
	json_array(json, "marks");
	if (sides[SIDE_A].is_lower_bound || sides[SIDE_B].is_lower_bound)
		json_text(json, NULL, "censored");
	for (int mark = 0; mark < MARKS; mark++)
		if ((sides[SIDE_A].marks | sides[SIDE_B].marks) & 1U << mark)
			json_text(json, NULL, counter_marks[mark].word);
	json_end(json);
	json_end(json);
}

static void print_side(struct json_writer *json, const struct comparison *comparison, int side)
{
	const struct blind_spots *blind = &comparison->sides[side].blind;

	json_object(json, side == SIDE_A ? "a" : "b");
	json_uint(json, "traced_ns", blind->traced_ns);
	json_uint(json, "gap_ns", blind->gap_ns);
	json_uint(json, "lost_events", blind->lost_events);
	json_array(json, "unpaired");
	for (size_t i = 0; i < comparison->row_count; i++)
		if (!comparison->rows[i].sides[!side])
			json_text(json, NULL, comparison->rows[i].sides[side]->name);
	json_end(json);
	json_end(json);
}

static void open_cgroup(struct json_writer *json, const struct compared_row *row)
{
	json_object(json, NULL);
	json_text(json, "cgroup", row->sides[SIDE_B]->name);
	json_text(json, "name", row->sides[SIDE_B]->label);
}

static void print_lines(struct json_writer *json, const struct compared_row *row)
{
	open_cgroup(json, row);
	json_array(json, "metrics");
	for (size_t i = 0; i < row->line_count; i++)
		if (!isnan(row->lines[i].sides[SIDE_A].value) ||
		    !isnan(row->lines[i].sides[SIDE_B].value))
			print_change(json, &row->lines[i]);
	json_end(json);
	json_end(json);
}

static void print_judgement(struct json_writer *json, const struct compared_row *row,
			    const struct judgement *judgement, size_t conditions)
{
	open_cgroup(json, row);
	json_text(json, "outcome", outcome_names[judgement->outcome]);
	json_text(json, "reason", judgement->obstacle);
	json_array(json, "conditions");
	for (size_t i = 0; i < conditions; i++)
		print_change(json, &judgement->changes[i]);
	json_end(json);
	json_end(json);
}

static void print_rule(struct json_writer *json, const struct comparison *comparison, size_t index)
{
	const struct rule *rule = &comparison->options->rules[index];

	json_object(json, NULL);
	json_text(json, "rule", rule->text);
	for (int outcome = 0; outcome < OUTCOMES; outcome++)
		json_uint(json, outcome_names[outcome], comparison->outcomes[index][outcome]);
	json_array(json, "cgroups");
	array_for_each(row, comparison->rows, comparison->row_count)
		if (row->judgements)
			print_judgement(json, row, &row->judgements[index], rule->count);
	json_end(json);
	json_end(json);
}

void diff_print_json(const struct comparison *comparison, int verdict, FILE *out)
{
	struct json_writer json = { .out = out };

	json_object(&json, NULL);
	json_text(&json, "outcome",
		  outcome_names[verdict > 0 ? OUTCOME_FAILED :
				verdict	    ? OUTCOME_NOT_JUDGED :
					      OUTCOME_PASSED]);
	json_bool(&json, "significant", comparison->options->significant);
	print_side(&json, comparison, SIDE_A);
	print_side(&json, comparison, SIDE_B);
	json_array(&json, "cgroups");
	for (size_t i = 0; i < comparison->row_count; i++)
		if (comparison->rows[i].lines)
			print_lines(&json, &comparison->rows[i]);
	json_end(&json);
	json_array(&json, "rules");
	for (size_t i = 0; i < comparison->options->rule_count; i++)
		print_rule(&json, comparison, i);
	json_end(&json);
	json_end(&json);
	fputc('\n', out);
}
