/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The time series of query/metrics.h as a scrape wants them: each one's latest value. Totals are
 * kept here, since those of a database fall as it drops old windows. One thread at a time.
 */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_SCRAPE_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_SCRAPE_H

#include <stdio.h>

#include "analyze/query/selection.h"

struct scrape;

struct scrape *scrape_new(void);	 /* or NULL */
void scrape_free(struct scrape *scrape); /* accepts NULL */

/*
 * Adds the windows of @selection, which follow those added before, and forgets the cgroups that
 * have been gone for a minute. Failures go to selection->sql.
 */
void scrape_add(struct scrape *scrape, struct selection *selection);

/* In Prometheus's text format. */
void scrape_print(const struct scrape *scrape, FILE *out);

#endif
