/* SPDX-License-Identifier: Apache-2.0 */
/* The table of --tasks: which cgroup each thread is in. Any thread may look in a loaded table. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_TASKS_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_TASKS_H

#include "format/base/error.h"

struct task_table;

/* Fails at the first row that is broken or ambiguous, since the rest would be misattributed. */
int task_table_load(const char *path, bool quiet, struct task_table **out, struct error *err);
void task_table_free(struct task_table *table); /* accepts NULL */

/* The normal path of the cgroup of @tid, or NULL. */
const char *task_table_find(const struct task_table *table, uint32_t tid);

#endif
