/* SPDX-License-Identifier: Apache-2.0 */
/* What to call hosts and cgroups, and which of them a name that is typed back means. */
#ifndef PERFREEL_ANALYZE_QUERY_LABELS_H
#define PERFREEL_ANALYZE_QUERY_LABELS_H

#include "analyze/query/rows.h"

/* Parts of summary_load(), in this order. They set each label, and each path's @selected. */
void labels_make(struct summary *summary);
void labels_select(struct summary *summary);

/* Appends the label of @path, with its host's if there are several, and notes it as mentioned. */
void labels_say(struct buf *out, const struct summary *summary, const struct row_path *path);
/* The same for the path that is stored as @name on @host. */
void labels_say_named(struct buf *out, const struct summary *summary, const struct host *host,
		      const char *name);

#endif
