/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One host's cgroup paths while figures are written. Replay gives figures for each life of a
 * cgroup; here they are merged by path, summed up the tree and over time, and written. Only the
 * paths in use are in memory. Failures go to the struct sql.
 */
#ifndef PERFREEL_ANALYZE_STORE_PATHS_H
#define PERFREEL_ANALYZE_STORE_PATHS_H

#include "analyze/store/figure_rows.h"

struct path;

struct paths {
	struct sql *sql;
	int64_t host_id;
	enum list_sign sign; /* of what closed windows do to the totals */
	struct figure_rows rows;
	struct path *by_name;
	struct intmap loaded; /* by id, those that paths_load_window() refers to */
	struct path **dirty;  /* those with figures for the open window */
	size_t dirty_count;
	size_t dirty_capacity;
	struct path *blamed; /* those whose totals may have blame, the oldest first */
	size_t blame_pairs;  /* in memory, over all paths */
};

/* Borrows @processes, and uses its struct sql. */
void paths_init(struct paths *paths, struct processes *processes, int64_t host_id,
		enum list_sign sign);
void paths_done(struct paths *paths);

/* Takes a reference to the path @name. @parent is NULL for a root. Gives NULL on failure. */
struct path *paths_get(struct paths *paths, const char *name, struct path *parent);
/* Writes the totals of a path that nothing refers to any more. Accepts NULL. */
void paths_put(struct paths *paths, struct path *path);

/* Its t_path.id. */
int64_t paths_id(struct paths *paths, struct path *path);
/* Names the t_cgroup row that stands for the path from now on. */
void path_set_cgroup(struct path *path, int64_t cgroup_id);

/* The figures of the threads directly in @path for the open window, to add to. Or NULL. */
struct row_figures *paths_window_figures(struct paths *paths, struct path *path);
/* Counts a share of the blame of @path, which has figures for the open window, for a t_name.id. */
void paths_blame_name(struct paths *paths, struct path *path, int64_t name_id, uint64_t ns);

/* Moves the rows of a stored window into the open one. The totals stay as they are. */
void paths_load_window(struct paths *paths, int64_t window_id);

/* Where the open window's figures go when it closes. */
struct window_target {
	int64_t id;  /* the window that gets rows, or 0 */
	bool stored; /* it may have some, to which these add */
	bool totals;
};

bool paths_have_waits(const struct paths *paths); /* in the open window */
void paths_close_window(struct paths *paths, struct window_target target);

/* Sums a stored window up the tree afresh, as its percentiles need once it has gained waits. */
void paths_rewrite_window(const struct paths *paths, int64_t window_id);

/* Writes what the totals have gained. */
void paths_flush(struct paths *paths);

#endif
