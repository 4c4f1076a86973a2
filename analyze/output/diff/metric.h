/* SPDX-License-Identifier: Apache-2.0 */
/* A figure that two recordings can be compared on, whatever their lengths, and rules about it. */
#ifndef PERFREEL_ANALYZE_OUTPUT_DIFF_METRIC_H
#define PERFREEL_ANALYZE_OUTPUT_DIFF_METRIC_H

#include "analyze/query/summary.h"
#include "format/base/units.h"

struct measure {
	const char *obstacle; /* why it cannot be compared, or NULL */
	double value;	      /* NAN if there is none at all */
	uint32_t marks;	      /* of a counter */
	struct units_text text;
};

/*
 * Reads the metric or the counter called @name. @min_waits replaces the number of waits that the
 * metric needs, unless it is 0.
 */
struct measure metric_read(const struct summary *summary, const struct row *row, const char *name,
			   uint64_t min_waits);

/* Whether @name is a figure of the trace, and so changes its meaning without wakeups. */
bool metric_needs_wakeups(const char *name);
bool metric_is_builtin(const char *name);

#define RULE_NAME_BYTES 256

/* "p99>+20%", "p99>+2ms", "p99>10ms" or "ipc<-10%". */
struct rule {
	char text[RULE_NAME_BYTES];
	char metric[RULE_NAME_BYTES];
	bool above;
	enum {
		RULE_LEVEL,
		RULE_CHANGE,
		RULE_PERCENT
	} kind;
	double limit;
};

/* Parses the first of a list of rules with commas between, and moves *@text past it. */
int rule_parse(struct rule *rule, const char **text, struct error *err);
bool rule_trips(const struct rule *rule, double before, double after);

#endif
