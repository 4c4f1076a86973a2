/* SPDX-License-Identifier: Apache-2.0 */
/* Gives cgroups names that their inputs did not. */
#ifndef PERFREEL_ANALYZE_STORE_NAME_ROWS_H
#define PERFREEL_ANALYZE_STORE_NAME_ROWS_H

#include "analyze/store/sql.h"

/* Gives the name for a stored path, or NULL to leave it as it is. */
typedef const char *name_fn(const void *context, const char *path);

/* Returns how many paths got a name. */
size_t name_rows_put(struct sql *sql, name_fn *fn, const void *context);

#endif
