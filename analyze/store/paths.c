// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/paths.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#include "format/base/hash.h"
#include "format/base/limits.h"
#include "format/base/text.h"

/* Past this many pairs of victim and culprit, the oldest totals of blame are written out early. */
#define MAX_BLAME_PAIRS (3 << 16)

struct path {
	UT_hash_handle hh;
	char *name;
	struct path *parent;
	uint32_t depth;
	size_t refs;
	int64_t id; /* 0 until it needs a row */
	int64_t cgroup_id;
	bool dirty;
	struct path *prev_blamed, *next_blamed;
	struct pairs window_names; /* nanoseconds by t_name.id */
	struct tree_figures window;
	struct tree_figures total;
};

static void tree_figures_clear(struct tree_figures *figures)
{
	row_figures_clear(&figures->own);
	row_figures_clear(&figures->below);
	figures->has_own = figures->has_below = false;
}

static void path_free(struct path *path)
{
	pairs_done(&path->window_names);
	row_figures_done(&path->window.own);
	row_figures_done(&path->window.below);
	row_figures_done(&path->total.own);
	row_figures_done(&path->total.below);
	free(path->name);
	free(path);
}

/* Takes @clean, which is NULL if memory ran out. */
static struct path *obtain(struct paths *paths, char *clean, struct path *parent)
{
	struct path *path = NULL;

	if (clean)
		HASH_FIND_STR(paths->by_name, clean, path);
	if (path) {
		free(clean);
		path->refs++;
		return path;
	}
	path = clean ? calloc(1, sizeof(*path)) : NULL;
	if (path)
		HASH_ADD_KEYPTR(hh, paths->by_name, clean, strlen(clean), path);
	if (!path || !path->hh.tbl) {
		free(clean);
		free(path);
		sql_check(paths->sql, -ENOMEM);
		return NULL;
	}
	path->name = clean;
	path->refs = 1;
	path->parent = parent;
	if (parent) {
		path->depth = parent->depth + 1;
		parent->refs++;
	}
	return path;
}

struct path *paths_get(struct paths *paths, const char *name, struct path *parent)
{
	return obtain(paths, text_escape(name), parent);
}

int64_t paths_id(struct paths *paths, struct path *path)
{
	while (!path->id && !paths->sql->status) {
		struct path *top = path;

		while (top->parent && !top->parent->id)
			top = top->parent;
		top->id = sql_find_or_add(
			paths->sql, "SELECT id FROM t_path WHERE host_id = ? AND path = ?",
			"INSERT INTO t_path VALUES (NULL, ?, ?, ?, ?)",
			SQL_VALUES(SQL_INT(paths->host_id), SQL_TEXT(top->name),
				   SQL_INT_IF(top->parent, top->parent->id), SQL_INT(top->depth)));
		if (top->id >> (ROW_WINDOW_SHIFT - 1))
			sql_fail(paths->sql, -EFBIG,
				 "the database has had too many cgroup paths; start a new one");
	}
	return path->id;
}

void path_set_cgroup(struct path *path, int64_t cgroup_id)
{
	path->cgroup_id = cgroup_id;
}

static size_t count_blame(const struct path *path)
{
	return path->total.own.figures.culprits.count + path->total.own.processes.count;
}

static void write_blame(struct paths *paths, struct path *path)
{
	if (path->prev_blamed)
		DL_DELETE2(paths->blamed, path, prev_blamed, next_blamed);
	path->prev_blamed = NULL;
	paths->blame_pairs -= count_blame(path);
	figure_rows_put_blame(&paths->rows, path->id, &path->total.own, paths->sign);
}

static void write_totals(struct paths *paths, struct path *path)
{
	write_blame(paths, path);
	figure_rows_put_latency(&paths->rows, (struct row_key){ path->id, path->cgroup_id },
				&path->total, paths->sign);
	tree_figures_clear(&path->total);
}

void paths_put(struct paths *paths, struct path *path)
{
	while (path && !--path->refs) {
		struct path *parent = path->parent;

		assert(!path->dirty);
		write_totals(paths, path);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds @path */
		HASH_DEL(paths->by_name, path);
		path_free(path);
		path = parent;
	}
}

struct row_figures *paths_window_figures(struct paths *paths, struct path *path)
{
	if (array_reserve(&paths->dirty, &paths->dirty_capacity,
			  paths->dirty_count + path->depth + 1)) {
		sql_check(paths->sql, -ENOMEM);
		return NULL;
	}
	paths_id(paths, path);
	for (struct path *above = path; above && !above->dirty; above = above->parent) {
		above->dirty = true;
		above->refs++;
		paths->dirty[paths->dirty_count++] = above;
	}
	path->window.has_own = true;
	return &path->window.own;
}

void paths_blame_name(struct paths *paths, struct path *path, int64_t name_id, uint64_t ns)
{
	assert(path->dirty);
	list_add(paths->sql, &path->window_names, (uint64_t)name_id, ns);
}

/* Loads the path @id, or else the highest of its ancestors that is not loaded. */
static void load_highest(struct paths *paths, int64_t id)
{
	for (int depth = 0; !paths->sql->status; depth++) {
		sqlite3_stmt *row = sql_run(
			paths->sql, "SELECT parent_id, path FROM t_path WHERE id = ?", SQL_INT(id));
		uint64_t parent_id = row ? sql_amount(paths->sql, row, 0) : 0;
		struct path *parent = intmap_get(&paths->loaded, parent_id), *path;

		if (!row || depth > LIMIT_PATH_BYTES) {
			sql_fail(paths->sql, -EBADMSG, "the database's table of paths is damaged");
		} else if (parent || !parent_id) {
			path = obtain(paths, strdup(sql_text(row, 1)), parent);
			if (path)
				path->id = id;
			sql_check(paths->sql, intmap_set(&paths->loaded, (uint64_t)id, path));
			sqlite3_reset(row);
			return;
		}
		id = (int64_t)parent_id;
	}
}

static void load_row(struct paths *paths, sqlite3_stmt *row)
{
	uint64_t id = sql_amount(paths->sql, row, WINDOW_ROW_COLUMN_COUNT);
	struct row_figures *figures;
	struct path *path;

	while (!(path = intmap_get(&paths->loaded, id)) && !paths->sql->status)
		load_highest(paths, (int64_t)id);
	if (!path)
		return;
	path->cgroup_id = sqlite3_column_int64(row, WINDOW_ROW_COLUMN_COUNT + 1);
	if (sqlite3_column_int(row, WINDOW_ROW_COLUMN_COUNT + 2))
		return;
	figures = paths_window_figures(paths, path);
	if (figures)
		figure_rows_read(paths->sql, row, figures);
}

void paths_load_window(struct paths *paths, int64_t window_id)
{
	sql_for_each(row, paths->sql,
		     "SELECT " WINDOW_ROW_COLUMNS ", " ROW_PATH ", cgroup_id, " ROW_SUBTREE
		     " FROM t_window_latency WHERE " ROWS_OF("?1"),
		     SQL_INT(window_id))
		load_row(paths, row);
	sql_run(paths->sql, "DELETE FROM t_window_latency WHERE " ROWS_OF("?1"),
		SQL_INT(window_id));
}

/* A stored window knows no more of its names than those of its largest processes. */
static void name_processes(struct paths *paths, struct path *path)
{
	const struct pairs *processes = &path->window.own.processes;

	for (size_t i = 0; i < processes->count; i++)
		paths_blame_name(
			paths, path,
			processes_name_of(paths->rows.processes, (int64_t)processes->items[i].key),
			processes->items[i].value);
}

static void add_to_totals(struct paths *paths, struct path *path)
{
	struct tree_figures *window = &path->window, *total = &path->total;

	if (paths->sign == LIST_TAKE)
		name_processes(paths, path);
	window->own.processes.count = 0;
	paths->blame_pairs -= count_blame(path);
	row_figures_merge(paths->sql, &total->own, &window->own, true);
	row_figures_merge(paths->sql, &total->below, &window->below, false);
	list_merge(paths->sql, &total->own.processes, &path->window_names);
	paths->blame_pairs += count_blame(path);
	total->has_own |= window->has_own;
	total->has_below |= window->has_below;
	if (!path->prev_blamed)
		DL_APPEND2(paths->blamed, path, prev_blamed, next_blamed);
	while (paths->blame_pairs > MAX_BLAME_PAIRS)
		write_blame(paths, paths->blamed);
}

static void add_to_parent(struct paths *paths, const struct path *path)
{
	struct tree_figures *above = &path->parent->window;

	above->has_below = true;
	row_figures_merge(paths->sql, &above->below, &path->window.own, false);
	if (path->window.has_below)
		row_figures_merge(paths->sql, &above->below, &path->window.below, false);
}

static int compare_ids(const void *left, const void *right)
{
	const struct path *a = *(struct path *const *)left, *b = *(struct path *const *)right;

	return (a->id > b->id) - (a->id < b->id);
}

static int compare_deepest_first(const void *left, const void *right)
{
	const struct path *a = *(struct path *const *)left, *b = *(struct path *const *)right;

	return (a->depth < b->depth) - (a->depth > b->depth);
}

/* Leaves the paths in the order of their rows. */
static void sum_up(struct paths *paths)
{
	if (!paths->dirty_count)
		return;
	qsort(paths->dirty, paths->dirty_count, sizeof(*paths->dirty), compare_deepest_first);
	for (size_t i = 0; i < paths->dirty_count; i++)
		if (paths->dirty[i]->parent)
			add_to_parent(paths, paths->dirty[i]);
	qsort(paths->dirty, paths->dirty_count, sizeof(*paths->dirty), compare_ids);
}

bool paths_have_waits(const struct paths *paths)
{
	for (size_t i = 0; i < paths->dirty_count; i++)
		if (paths->dirty[i]->window.own.figures.waits.count)
			return true;
	return false;
}

void paths_close_window(struct paths *paths, struct window_target target)
{
	sum_up(paths);
	for (size_t i = 0; i < paths->dirty_count; i++) {
		struct path *path = paths->dirty[i];

		if (target.id)
			figure_rows_put_window(&paths->rows, target.id, target.stored,
					       (struct row_key){ path->id, path->cgroup_id },
					       &path->window);
		if (target.totals)
			add_to_totals(paths, path);
		tree_figures_clear(&path->window);
		pairs_clear(&path->window_names);
		path->dirty = false;
		paths_put(paths, path);
	}
	paths->dirty_count = 0;
}

void paths_rewrite_window(const struct paths *paths, int64_t window_id)
{
	struct paths stored;

	paths_init(&stored, paths->rows.processes, paths->host_id, LIST_ADD);
	paths_load_window(&stored, window_id);
	paths_close_window(&stored, (struct window_target){ .id = window_id });
	paths_done(&stored);
}

void paths_flush(struct paths *paths)
{
	for (struct path *path = paths->by_name; path; path = path->hh.next)
		write_totals(paths, path);
}

void paths_init(struct paths *paths, struct processes *processes, int64_t host_id,
		enum list_sign sign)
{
	*paths = (struct paths){ .sql = processes->sql,
				 .host_id = host_id,
				 .sign = sign,
				 .rows = { .sql = processes->sql, .processes = processes } };
}

void paths_done(struct paths *paths)
{
	struct path *path = paths->by_name, *next;

	HASH_CLEAR(hh, paths->by_name);
	for (; path; path = next) {
		next = path->hh.next;
		path_free(path);
	}
	free(paths->dirty);
	intmap_done(&paths->loaded);
	figure_rows_done(&paths->rows);
	*paths = (struct paths){ 0 };
}
