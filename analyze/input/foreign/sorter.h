/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A stable sort by time in a few megabytes, however long or disordered a trace is: sorted runs go
 * to a temporary file and are merged. Old perf writes whole per-CPU buffers one after another, so
 * no window of fixed size would do.
 */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_SORTER_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_SORTER_H

#include "analyze/input/foreign/item.h"
#include "format/base/error.h"

#define SORTER_RUN_ITEMS (1 << 17)

struct sorter;

/* Borrows @err. Returns NULL when memory runs out. */
struct sorter *sorter_new(struct error *err);
void sorter_free(struct sorter *sorter); /* accepts NULL */

int sorter_add(struct sorter *sorter, const struct sched_item *item);
/* Ends the adding, and goes to the first item. May be called again. */
int sorter_rewind(struct sorter *sorter);
/* Returns 1, 0 at the end, or -errno. */
int sorter_next(struct sorter *sorter, struct sched_item *item);

#endif
