/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A CPU that goes offline stops its events for good, and nothing says so. If it is back before
 * anybody looks, they seem to belong to idle cgroups. A sentry is a clock on each CPU that stops
 * with them.
 */
#ifndef PERFREEL_RECORD_COUNTERS_SENTRIES_H
#define PERFREEL_RECORD_COUNTERS_SENTRIES_H

#include "record/counters/tally.h"

/* Starts zeroed. */
struct sentries {
	struct sentry *each; /* by CPU */
	size_t capacity;
};

/* Keeps one on each online CPU and on no other, if the plan has room for them. */
void sentries_post(struct sentries *sentries, struct meter *meter);
/* Closes those that have stopped, and adds their CPUs to @stopped. */
void sentries_check(struct sentries *sentries, struct meter *meter, struct cpus *stopped);
void sentries_done(struct sentries *sentries, struct meter *meter);

#endif
