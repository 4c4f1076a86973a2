/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What is wrong with a row over the whole range, whether or not that is usual for it.
 * docs/report.md gives the rules.
 */
#ifndef PERFREEL_ANALYZE_QUERY_OVERALL_H
#define PERFREEL_ANALYZE_QUERY_OVERALL_H

#include "analyze/query/sums.h"

/* With @only_gross: a stall, or a bad tail that also takes much of its time. */
bool overall_waits_long(const struct row *row, bool only_gross);
/* Whether its threads spent long in @state, blocked or stopped. */
bool overall_stays_long(const struct row *row, enum thread_state state);
/* Higher for the row to tell of first. */
double overall_severity(const struct row *row);
/* The largest part of its blame, or CAUSE_NEIGHBOR if the neighbors together are. */
enum cause overall_cause(const struct row *row);

/* These append: a sentence on its waits, and further ones. */
void overall_say_waits(struct buf *out, const struct row *row);
void overall_say_details(struct buf *out, const struct row *row);
/* Appends what waits on an idle CPU suggest, where the input has no quotas. */
void overall_say_quota_hint(struct buf *out);
/* Appends the hosts on which the row's p99 stands out. Returns how many they are. */
size_t overall_say_outliers(struct buf *out, const struct row *row);

#endif
