/* SPDX-License-Identifier: Apache-2.0 */
/* Rules such as "p99>20ms", "ipc<-10%" or "p99>+20% and +2ms", as commands take them. */
#ifndef PERFREEL_ANALYZE_MODEL_RULE_H
#define PERFREEL_ANALYZE_MODEL_RULE_H

#include "format/base/error.h"

#define RULE_TEXT_BYTES 256
#define RULE_MAX_CONDITIONS 4

enum limit_kind {
	RULE_LEVEL,   /* "10ms" */
	RULE_CHANGE,  /* "+2ms" */
	RULE_PERCENT, /* "+20%" */
};

struct condition {
	char metric[RULE_TEXT_BYTES]; /* one of metric.h, or a counted event */
	bool above;
	enum limit_kind kind;
	double limit; /* in the metric's unit, or in percent */
};

/* It holds if all its conditions do. */
struct rule {
	char text[RULE_TEXT_BYTES];
	struct condition conditions[RULE_MAX_CONDITIONS];
	size_t count;
};

/* Parses the first of a list of rules with commas between, and moves *@text past it. */
int rule_parse(struct rule *rule, const char **text, struct error *err);

/* What a limit of @kind is compared with. Any rise from 0 is an infinite percentage. */
double limit_subject(enum limit_kind kind, double before, double after);
bool condition_holds(const struct condition *condition, double subject);

#endif
