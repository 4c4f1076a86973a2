// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/triggers.h"

#include "analyze/model/metric.h"
#include "analyze/query/estimate.h"

int triggers_parse(struct triggers *triggers, const char *text, struct error *err)
{
	do {
		struct rule *rule = &triggers->rules[triggers->count];
		int ret;

		if (triggers->count == TRIGGERS_MAX)
			return error_set(err, -E2BIG, "give at most %d rules", TRIGGERS_MAX);
		ret = rule_parse(rule, &text, err);
		if (ret < 0)
			return ret;
		for (size_t i = 0; i < rule->count; i++)
			if (rule->conditions[i].kind != RULE_LEVEL)
				return error_set(
					err, -EINVAL,
					"'%s' is about a change; give a level, such as p99>20ms",
					rule->text);
		triggers->count++;
	} while (*text);
	return 0;
}

static void tell_uncounted(const struct rule *rule, const struct side *side)
{
	for (size_t i = 0; i < rule->count; i++) {
		const char *name = rule->conditions[i].metric;

		if (!metric_find(name) && !side_has_event(side, name))
			message("'%s' cannot hold until the recorder counts %s", rule->text, name);
	}
}

/* A window has few waits, and one long one is what a trigger is for. Returns 1, 0 or -ENOMEM. */
static int rule_holds(const struct rule *rule, const struct blocks *figures)
{
	for (size_t i = 0; i < rule->count; i++) {
		struct estimate estimate;

		if (estimate_read(figures, rule->conditions[i].metric, 1, &estimate) < 0)
			return -ENOMEM;
		if (estimate.obstacle || !condition_holds(&rule->conditions[i], estimate.value))
			return 0;
	}
	return 1;
}

static int judge_row(const struct triggers *triggers, const struct side_row *row,
		     struct buf *reason, struct error *err)
{
	struct blocks figures = { 0 };
	int ret = blocks_load_totals(&figures, row);

	for (size_t i = 0; !ret && i < triggers->count; i++) {
		ret = rule_holds(&triggers->rules[i], &figures);
		if (ret < 0)
			ret = error_nomem(err);
		else if (ret)
			say(reason, "%s in %s", triggers->rules[i].text, row->label);
	}
	blocks_done(&figures);
	return ret;
}

int triggers_judge(struct triggers *triggers, sqlite3 *db, const struct scope *scope,
		   struct buf *reason, struct error *err)
{
	struct side side = { 0 };
	int ret = side_load(&side, &db, 1, NULL, scope, err);

	for (size_t i = 0; !ret && !triggers->was_judged && i < triggers->count; i++)
		tell_uncounted(&triggers->rules[i], &side);
	triggers->was_judged = true;
	for (const struct side_row *row = side.rows; !ret && row; row = row->hh.next)
		ret = judge_row(triggers, row, reason, err);
	side_done(&side);
	return ret;
}
