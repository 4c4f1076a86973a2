/* SPDX-License-Identifier: Apache-2.0 */
/* Rules about levels, judged for each cgroup on the same figures as a comparison's. */
#ifndef PERFREEL_ANALYZE_QUERY_TRIGGERS_H
#define PERFREEL_ANALYZE_QUERY_TRIGGERS_H

#include "analyze/model/rule.h"
#include "analyze/query/scope.h"

#define TRIGGERS_MAX 16

/* Starts zeroed. */
struct triggers {
	struct rule rules[TRIGGERS_MAX];
	size_t count;
	bool was_judged;
};

/* Adds the rules of a list with commas between. */
int triggers_parse(struct triggers *triggers, const char *text, struct error *err);

/*
 * Returns 1 if a rule holds for a cgroup in @scope, and appends which to @reason; else 0 or -errno.
 * The first call tells on stderr of any event that a rule names and that is not counted.
 */
int triggers_judge(struct triggers *triggers, sqlite3 *db, const struct scope *scope,
		   struct buf *reason, struct error *err);

#endif
