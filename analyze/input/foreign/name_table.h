/* SPDX-License-Identifier: Apache-2.0 */
/* The table of --names: what to call a cgroup, by its path or by the id of its container or pod. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_NAME_TABLE_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_NAME_TABLE_H

#include "format/base/error.h"

struct name_table;

int name_table_load(const char *path, bool quiet, struct name_table **out, struct error *err);
void name_table_free(struct name_table *table); /* accepts NULL */

/* The name of the cgroup whose path is stored as @path, or NULL. */
const char *name_table_find(const struct name_table *table, const char *path);

#endif
