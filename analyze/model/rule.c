// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/rule.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "analyze/model/metric.h"
#include "format/base/units.h"
#include "format/kernel/event_names.h"

#define HOW "write a metric, > or <, and a limit, as in 'p99>+20%%' or 'p99>+20%% and +2ms'"

static int parse_limit(struct condition *condition, const char *text, struct error *err)
{
	const struct metric *metric = metric_find(condition->metric);
	size_t signs = *text == '+' || *text == '-';
	size_t digits = strspn(text + signs, "0123456789.");
	const char *unit = text + signs + digits;
	uint64_t ns;
	char *end;

	condition->kind = !strcmp(unit, "%") ? RULE_PERCENT : signs ? RULE_CHANGE : RULE_LEVEL;
	if (condition->kind == RULE_PERCENT && !signs)
		return error_set(err, -EINVAL, "a percentage needs a sign, as in +%s", text);
	if (condition->kind != RULE_PERCENT && metric && strncmp(metric->unit, "ns", 2) == 0) {
		if (units_parse_duration(text + signs, &ns, err) < 0)
			return -EINVAL;
		condition->limit = *text == '-' ? -(double)ns : (double)ns;
		return 0;
	}
	condition->limit = strtod(text, &end);
	if (!digits || end != unit || (*unit && condition->kind != RULE_PERCENT))
		return error_set(err, -EINVAL, "'%s' is not a number or a percentage", text);
	return 0;
}

/* After the first, a condition may leave out its metric, or that and its sign of comparison. */
static int add_condition(struct rule *rule, const char *text, struct error *err)
{
	struct condition *condition = &rule->conditions[rule->count];
	size_t length = strcspn(text, "<>");
	const struct generic_event *generic;

	if (rule->count == RULE_MAX_CONDITIONS)
		return error_set(err, -EINVAL, "join at most %d conditions", RULE_MAX_CONDITIONS);
	if (!*text || (!rule->count && (!length || !text[length])))
		return error_set(err, -EINVAL, HOW);
	if (rule->count++)
		*condition = condition[-1];
	if (!text[length])
		return parse_limit(condition, text, err);
	if (length)
		*(char *)mempcpy(condition->metric, text, length) = '\0';
	generic = generic_event_find(condition->metric);
	if (generic)
		snprintf(condition->metric, sizeof(condition->metric), "%s", generic->name);
	condition->above = text[length] == '>';
	return parse_limit(condition, text + length + 1, err);
}

/* An event's name may hold anything, so a condition ends at the first "and" or comma after it. */
static const char *condition_end(const char *text)
{
	const char *at = text + strspn(text, " ");

	if (!strchr("+-.0123456789", *at))
		at += strcspn(at, "<>");
	while (*at && *at != ',' && *at != '&' && strncasecmp(at, "and", 3) != 0)
		at++;
	return at;
}

int rule_parse(struct rule *rule, const char **text, struct error *err)
{
	size_t size = 0;

	memset(rule, 0, sizeof(*rule));
	for (;;) {
		const char *start = rule->text + size, *end = condition_end(*text);

		if (size + (size_t)(end - *text) + sizeof(" and ") > sizeof(rule->text))
			return error_set(err, -EINVAL, "the rule is too long");
		for (; *text < end; ++*text)
			if (**text != ' ')
				rule->text[size++] = **text;
		if (add_condition(rule, start, err) < 0)
			return -EINVAL;
		if (!*end || *end == ',') {
			*text += *end == ',';
			return 0;
		}
		*text += *end == '&' ? strspn(end, "&") : strlen("and");
		size = (size_t)(stpcpy(rule->text + size, " and ") - rule->text);
	}
}

double limit_subject(enum limit_kind kind, double before, double after)
{
	if (kind == RULE_LEVEL)
		return after;
	if (kind == RULE_CHANGE || after == before)
		return after - before;
	return before ? (after - before) * 100 / fabs(before) : copysign(INFINITY, after);
}

bool condition_holds(const struct condition *condition, double subject)
{
	return condition->above ? subject > condition->limit : subject < condition->limit;
}
