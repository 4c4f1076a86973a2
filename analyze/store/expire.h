/* SPDX-License-Identifier: Apache-2.0 */
/* Drops the past, and takes it from the totals. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_EXPIRE_H
#define PERFREEL_ANALYZE_STORE_EXPIRE_H

#include "analyze/store/old_run.h"

/* Drops the windows that end by @edge_ns, and all else of their time. Gives how many. */
uint64_t expire_run(const struct old_run *run, int64_t edge_ns);

/* Once all runs are done: drops the totals, cgroups and names that nothing needs any more. */
void expire_unused(struct sql *sql);

#endif
