// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/lives.h"

#include <stdlib.h>

void lives_done(struct lives *lives)
{
	free(lives->by_cgroup);
	*lives = (struct lives){ 0 };
}

int64_t lives_path_id(const struct lives *lives, uint32_t cgroup)
{
	struct path *path = lives_at(lives, cgroup)->path;

	return path ? paths_id(lives->paths, path) : 0;
}

void lives_put_cgroup(struct lives *lives, const struct result *result)
{
	const struct event_cgroup *cgroup = result->event.new_cgroup;
	struct sql *sql = lives->paths->sql;
	struct life *life, parent = { 0 };

	if (array_reserve(&lives->by_cgroup, &lives->capacity, (size_t)cgroup->id + 1))
		return sql_check(sql, -ENOMEM);
	life = &lives->by_cgroup[cgroup->id];
	if (cgroup->parent != CGROUP_UNKNOWN)
		parent = *lives_at(lives, cgroup->parent);
	if (!life->path)
		life->path = paths_get(lives->paths, cgroup->path, parent.path);
	if (!life->path || cgroup->role != TREE_NAMES)
		return;
	life->path_id = paths_id(lives->paths, life->path);
	sql_run(sql,
		"INSERT INTO t_cgroup (run_id, key, path_id, parent_id, first_ns, last_ns, matched)"
		" VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6) ON CONFLICT (run_id, key)"
		" DO UPDATE SET first_ns = min(first_ns, ?5), matched = max(matched, ?6)",
		SQL_INT(lives->run_id), SQL_INT(cgroup->key), SQL_INT(life->path_id),
		SQL_INT_IF(parent.id, parent.id), SQL_INT(result->label_ns),
		SQL_INT(cgroup->matched));
	life->id = sql_integer(sql_run(sql, "SELECT id FROM t_cgroup WHERE run_id = ? AND key = ?",
				       SQL_INT(lives->run_id), SQL_INT(cgroup->key)));
	path_set_cgroup(life->path, life->id);
}

/* What is told of a cgroup of the quota tree goes to the one of the same path. */
void lives_put_info(struct lives *lives, const struct event_cgroup_info *info)
{
	int64_t id = lives_at(lives, info->cgroup)->id;

	sql_run(lives->paths->sql,
		"UPDATE t_cgroup SET name = coalesce(?1, name), weight = coalesce(?2, weight)"
		" WHERE id = coalesce(?3, (SELECT max(id) FROM t_cgroup"
		"  WHERE path_id = ?4 AND run_id = ?5))",
		info->name ? SQL_NAME(info->name) : SQL_NULL,
		SQL_INT_IF(info->weight, info->weight), SQL_INT_IF(id, id),
		SQL_INT(lives_path_id(lives, info->cgroup)), SQL_INT(lives->run_id));
}

static void mark_seen(struct lives *lives, const struct life *life, int64_t label_ns)
{
	sql_run(lives->paths->sql,
		"UPDATE t_cgroup SET last_ns = max(last_ns, ?), removed = max(removed, ?) WHERE id = ?",
		SQL_INT(label_ns), SQL_INT(life->removed), SQL_INT(life->id));
}

void lives_put_gone(struct lives *lives, const struct result *result)
{
	if (!lives_at(lives, result->event.cgroup)->id)
		return;
	lives->by_cgroup[result->event.cgroup].removed = true;
	mark_seen(lives, &lives->by_cgroup[result->event.cgroup], result->label_ns);
}

void lives_release(struct lives *lives, uint32_t cgroup)
{
	if (!lives_at(lives, cgroup)->path)
		return;
	paths_put(lives->paths, lives->by_cgroup[cgroup].path);
	lives->by_cgroup[cgroup].path = NULL;
}

void lives_mark_seen(struct lives *lives, int64_t label_ns)
{
	array_for_each(life, lives->by_cgroup, lives->capacity)
		if (life->id && life->path && !life->removed)
			mark_seen(lives, life, label_ns);
}
