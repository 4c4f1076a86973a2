/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One host's cgroup paths while a run is stored. Replay gives figures for each life of a cgroup;
 * here they are merged by path, summed up the tree and over time, and written. Only the paths of
 * live cgroups are in memory. Failures go to the struct sql.
 */
#ifndef PERFREEL_ANALYZE_STORE_PATHS_H
#define PERFREEL_ANALYZE_STORE_PATHS_H

#include "analyze/model/figures.h"
#include "analyze/store/sql.h"

struct path;

/* Starts zeroed but for the first two. */
struct paths {
	struct sql *sql;
	int64_t host_id;
	struct path *by_name;
	struct path **dirty; /* those with figures for the open window */
	size_t dirty_count;
	size_t dirty_capacity;
	size_t blame_pairs; /* in memory, over all paths */
	struct figures scratch;
	struct buf buckets;
	struct buf culprits;
};

/* Takes a reference to the path @name. @parent is NULL for a root. Gives NULL on failure. */
struct path *paths_get(struct paths *paths, const char *name, struct path *parent);
/* Writes the totals of a path that nothing refers to any more. Accepts NULL. */
void paths_put(struct paths *paths, struct path *path);

/* Its t_path.id. */
int64_t paths_id(struct paths *paths, struct path *path);
/* Names the t_cgroup row that stands for the path from now on. */
void path_set_cgroup(struct path *path, int64_t cgroup_id);

/* The figures of the threads directly in @path for the open window, to add to. Or NULL. */
struct figures *paths_window_figures(struct paths *paths, struct path *path);
/* Writes the open window's rows. If @resumed, they add to those that it has. */
void paths_close_window(struct paths *paths, int64_t window_id, bool resumed);

/* Writes the totals of all that are left. */
void paths_finish(struct paths *paths);
void paths_done(struct paths *paths);

#endif
