/* SPDX-License-Identifier: Apache-2.0 */
/* Two sides, cgroup by cgroup: how each metric changed, and what the rules make of that. */
#ifndef PERFREEL_ANALYZE_QUERY_COMPARISON_H
#define PERFREEL_ANALYZE_QUERY_COMPARISON_H

#include "analyze/model/rule.h"
#include "analyze/query/estimate.h"

#define COMPARISON_MAX_RULES 32

enum {
	SIDE_A,
	SIDE_B,
	SIDES
};

struct comparison_options {
	struct scope scope;
	size_t rows; /* how many cgroups get their lines */
	struct rule rules[COMPARISON_MAX_RULES];
	size_t rule_count;
	uint32_t min_waits; /* 0 for what each metric needs */
	bool significant;   /* a condition must hold all over its interval */
};

/* One metric of one cgroup, on both sides. */
struct change {
	const char *metric;
	struct estimate sides[SIDES];
	const char *obstacle; /* why there is no @subject, or NULL */
	enum limit_kind kind;
	double subject;	  /* a percentage, a difference, or B's level */
	double low, high; /* its interval; NAN where that was not asked for, or cannot be told */
};

enum rule_outcome {
	OUTCOME_PASSED,
	OUTCOME_NOT_SIGNIFICANT,
	OUTCOME_FAILED,
	OUTCOME_NOT_JUDGED,
	OUTCOMES
};

struct judgement {
	enum rule_outcome outcome;
	const char *obstacle; /* why it was not judged */
	struct change changes[RULE_MAX_CONDITIONS];
};

struct compared_row {
	const struct side_row *sides[SIDES]; /* one may be NULL */
	double rank;
	struct change *lines; /* for the first rows that are on both sides */
	size_t line_count, line_capacity;
	struct judgement *judgements; /* for each rule, if it is in B */
};

/* Starts zeroed. */
struct comparison {
	const struct comparison_options *options;
	struct scope scope;
	struct side sides[SIDES];
	struct compared_row *rows; /* those whose wait for each second changed most come first */
	size_t row_count;
	size_t pairs;
	size_t outcomes[COMPARISON_MAX_RULES][OUTCOMES]; /* how many cgroups had each */
};

struct database_list {
	sqlite3 **dbs;
	size_t count;
};

/* Borrows all its arguments. Call comparison_done() even after a failure. */
int comparison_load(struct comparison *comparison, const struct database_list lists[SIDES],
		    const struct comparison_options *options, struct error *err);
void comparison_done(struct comparison *comparison);

/*
 * Returns 1 if a rule failed. Otherwise a rule that could be checked on no cgroup is an error,
 * -ENODATA, so that a gate never passes for want of data.
 */
int comparison_verdict(const struct comparison *comparison, struct error *err);

static inline bool compared_row_is_paired(const struct compared_row *row)
{
	return row->sides[SIDE_A] && row->sides[SIDE_B];
}

#endif
