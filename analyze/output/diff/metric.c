// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/diff/metric.h"

#include <math.h>
#include <stdlib.h>

#include "format/kernel/event_names.h"

#define FEW_WAITS 20

enum metric_source {
	PERCENTILE,
	MEAN,
	LONGEST,
	WAIT_RATE,
	TOTAL,
	CAUSE,
	CPU,
	IPC
};

/* Below @min_waits, a percentile is the longest wait by another name. */
static const struct metric {
	const char *name;
	enum metric_source source;
	int which;
	uint64_t min_waits;
} metrics[] = {
	{ "p50", PERCENTILE, P50, FEW_WAITS },
	{ "p90", PERCENTILE, P90, FEW_WAITS },
	{ "p95", PERCENTILE, P95, FEW_WAITS },
	{ "p99", PERCENTILE, P99, 100 },
	{ "p999", PERCENTILE, P999, 1000 },
	{ "mean", MEAN, 0, FEW_WAITS },
	{ "max", LONGEST, 0, FEW_WAITS },
	{ "waits", WAIT_RATE, 0, 0 },
	{ "total", TOTAL, 0, 0 },
	{ "neighbor", CAUSE, CAUSE_NEIGHBOR, 0 },
	{ "self", CAUSE, CAUSE_SELF, 0 },
	{ "throttled", CAUSE, CAUSE_THROTTLED, 0 },
	{ "idle", CAUSE, CAUSE_IDLE, 0 },
	{ "unknown", CAUSE, CAUSE_UNKNOWN, 0 },
	{ "cpu", CPU, 0, 0 },
	{ "ipc", IPC, 0, 0 },
};

static const struct metric *find_metric(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		if (!strcmp(metrics[i].name, name))
			return &metrics[i];
	return NULL;
}

bool metric_is_builtin(const char *name)
{
	return find_metric(name);
}

static bool is_length(const struct metric *metric)
{
	return metric->source == PERCENTILE || metric->source == MEAN || metric->source == LONGEST;
}

static bool is_of_waits(const struct metric *metric)
{
	return metric && metric->source != CPU && metric->source != IPC;
}

bool metric_needs_wakeups(const char *name)
{
	return is_of_waits(find_metric(name));
}

static struct measure nothing(const char *obstacle)
{
	return (struct measure){ .obstacle = obstacle, .value = NAN, .text = { "-" } };
}

static struct measure read_counter(const struct summary *summary, const struct row *row,
				   const char *name)
{
	int event = counters_find(summary, name);
	struct counter counter = counters_get(row, event);
	struct measure reading = { 0 };

	if (!counter.windows)
		return nothing("not counted");
	reading.value = counter_rate(&summary->events[event], &counter);
	if (isnan(reading.value))
		return nothing("no duration");
	reading.marks = counter.marks;
	reading.text = counter_rate_text(&summary->events[event], reading.value);
	return reading;
}

static struct measure read_ipc(const struct summary *summary, const struct row *row)
{
	struct measure reading = read_counter(summary, row, "instructions");
	struct measure cycles = read_counter(summary, row, "cycles");

	if (reading.obstacle || cycles.obstacle || cycles.value <= 0)
		return nothing("not counted");
	reading.value /= cycles.value;
	reading.marks |= cycles.marks;
	snprintf(reading.text.s, sizeof(reading.text.s), "%.2f", reading.value);
	return reading;
}

static struct measure read_length(const struct metric *metric, const struct row *row,
				  uint64_t min_waits)
{
	bool bound = metric->source == LONGEST && row->max_censored_ns > row->max_ns;
	struct measure reading = { 0 };
	uint64_t ns;

	if (!row->waits && !bound)
		return nothing("too few waits to tell");
	ns = metric->source == PERCENTILE ? row->percentile_ns[metric->which] :
	     metric->source == MEAN	  ? row->total_ns / row->waits :
					    max_u64(row->max_ns, row->max_censored_ns);
	reading.value = (double)ns;
	snprintf(reading.text.s, sizeof(reading.text.s), "%s%.20s", bound ? ">=" : "",
		 units_duration(ns).s);
	/* A thread that starves has few waits for that very reason. */
	if (row->waits < (min_waits ?: metric->min_waits) && !bound)
		reading.obstacle = "too few waits to tell";
	return reading;
}

static struct measure read_rate(const struct metric *metric, const struct row *row)
{
	uint64_t amount = metric->source == WAIT_RATE ? row->waits :
			  metric->source == TOTAL     ? row->total_ns :
			  metric->source == CAUSE     ? row->cause_ns[metric->which] :
							row->run_ns;
	struct measure reading = { .value = (double)amount * 1e9 / (double)row->traced_ns };
	char *text = reading.text.s;

	if (metric->source == CAUSE && metric->which == CAUSE_THROTTLED && row->blind.no_quotas)
		return nothing("no quota data");
	if (metric->source == CPU) {
		reading.value /= 1e9;
		snprintf(text, sizeof(reading.text.s), "%.20s CPUs", number_text(reading.value).s);
	} else {
		snprintf(text, sizeof(reading.text.s), "%.20s/s",
			 metric->source == WAIT_RATE ?
				 number_text(reading.value).s :
				 units_duration((uint64_t)fmin(reading.value + 0.5, 1e19)).s);
	}
	return reading;
}

struct measure metric_read(const struct summary *summary, const struct row *row, const char *name,
			   uint64_t min_waits)
{
	const struct metric *metric = find_metric(name);

	if (!metric)
		return read_counter(summary, row, name);
	if (metric->source == IPC)
		return read_ipc(summary, row);
	if (!row->traced_ns)
		return nothing("no trace");
	return is_length(metric) ? read_length(metric, row, min_waits) : read_rate(metric, row);
}

static bool takes_duration(const char *name)
{
	const struct metric *metric = find_metric(name);

	return is_of_waits(metric) && metric->source != WAIT_RATE;
}

static int parse_limit(struct rule *rule, const char *text, struct error *err)
{
	size_t signs = *text == '+' || *text == '-';
	size_t digits = strspn(text + signs, "0123456789.");
	const char *unit = text + signs + digits;
	uint64_t ns;
	char *end;

	rule->kind = !strcmp(unit, "%") ? RULE_PERCENT : signs ? RULE_CHANGE : RULE_LEVEL;
	if (rule->kind == RULE_PERCENT && !signs)
		return error_set(err, -EINVAL, "a percentage needs a sign, as in +%s", text);
	if (rule->kind != RULE_PERCENT && takes_duration(rule->metric)) {
		if (units_parse_duration(text + signs, &ns, err) < 0)
			return -EINVAL;
		rule->limit = *text == '-' ? -(double)ns : (double)ns;
		return 0;
	}
	rule->limit = strtod(text, &end);
	if (!digits || end != unit || (*unit && rule->kind != RULE_PERCENT))
		return error_set(err, -EINVAL, "'%s' is not a number or a percentage", text);
	return 0;
}

int rule_parse(struct rule *rule, const char **text, struct error *err)
{
	size_t name_size = strcspn(*text, "<>"), size = 0;
	size_t whole = name_size + strcspn(*text + name_size, ",");
	const struct generic_event *generic;
	const char *start = *text;

	*text += whole + (start[whole] == ',');
	if (whole >= sizeof(rule->text))
		return error_set(err, -EINVAL, "the rule is too long");
	memset(rule, 0, sizeof(*rule));
	for (size_t i = 0; i < whole; i++)
		if (start[i] != ' ')
			rule->text[size++] = start[i];
	name_size = strcspn(rule->text, "<>");
	if (!name_size || name_size == size)
		return error_set(err, -EINVAL,
				 "write a metric, > or <, and a limit, as in 'p99>+20%%'");
	memcpy(rule->metric, rule->text, name_size);
	generic = generic_event_find(rule->metric);
	if (generic)
		snprintf(rule->metric, sizeof(rule->metric), "%s", generic->name);
	rule->above = rule->text[name_size] == '>';
	return parse_limit(rule, rule->text + name_size + 1, err);
}

bool rule_trips(const struct rule *rule, double before, double after)
{
	double seen = after, limit = rule->limit;

	if (rule->kind == RULE_CHANGE) {
		seen = after - before;
	} else if (rule->kind == RULE_PERCENT) {
		/* No division, so a rise from nothing passes every percentage. */
		seen = (after - before) * 100;
		limit *= fabs(before);
	}
	return rule->above ? seen > limit : seen < limit;
}
