// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/paths.h"

#include <stdlib.h>

#include "analyze/store/pair_text.h"
#include "format/base/hash.h"
#include "format/base/text.h"

/* Blame totals are written out early when they hold this many pairs of victim and culprit. */
#define MAX_BLAME_PAIRS (1 << 21)

/* The columns that t_latency and t_window_latency share, from path_id to run_ns. */
#define SHARED_COLUMNS 17
#define SUBTREE_COLUMN 1
#define SHARED_PLACES "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?"
#define STORED_COLUMNS DB_HISTOGRAM ", unmeasured, censored, max_censored_ns, run_ns"

/* A path's own threads, and those of its descendants. */
struct figure_pair {
	struct figures own;
	struct figures below;
	bool has_own;
	bool has_below;
};

struct path {
	UT_hash_handle hh;
	char *name;
	struct path *parent;
	uint32_t depth;
	size_t refs;
	int64_t id; /* 0 until it needs a row */
	int64_t cgroup_id;
	bool dirty;
	struct figure_pair window;
	struct figure_pair total;
};

static void path_free(struct path *path)
{
	figures_done(&path->window.own);
	figures_done(&path->window.below);
	figures_done(&path->total.own);
	figures_done(&path->total.below);
	free(path->name);
	free(path);
}

struct path *paths_get(struct paths *paths, const char *name, struct path *parent)
{
	char *clean = text_clean_dup(name);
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

int64_t paths_id(struct paths *paths, struct path *path)
{
	while (!path->id && !paths->sql->status) {
		struct path *top = path;

		while (top->parent && !top->parent->id)
			top = top->parent;
		sql_run(paths->sql, "INSERT OR IGNORE INTO t_path VALUES (NULL, ?, ?, ?, ?)",
			SQL_INT(paths->host_id), SQL_TEXT(top->name),
			SQL_INT_IF(top->parent, top->parent->id), SQL_INT(top->depth));
		top->id = sql_integer(
			sql_run(paths->sql, "SELECT id FROM t_path WHERE host_id = ? AND path = ?",
				SQL_INT(paths->host_id), SQL_TEXT(top->name)));
		if (!top->id && !paths->sql->status)
			sql_check(paths->sql,
				  error_set(paths->sql->err, -EBADMSG,
					    "the database's table of paths is damaged"));
	}
	return path->id;
}

void path_set_cgroup(struct path *path, int64_t cgroup_id)
{
	path->cgroup_id = cgroup_id;
}

/* Valid until @json is next written. */
static struct value end_pairs(struct paths *paths, struct buf *json)
{
	const char *text = pair_text_end(json);

	sql_check(paths->sql, text ? 0 : -ENOMEM);
	return SQL_TEXT(text);
}

static struct value spell_culprits(struct paths *paths, struct pairs *culprits)
{
	sql_check(paths->sql, pairs_compact(culprits));
	for (size_t i = 0; i < culprits->count; i++)
		pair_text_put(&paths->culprits, culprits->items[i].key, culprits->items[i].value);
	return end_pairs(paths, &paths->culprits);
}

static void fill_shared(struct paths *paths, struct value *row, struct path *path, bool subtree,
			const struct figures *figures)
{
	static const uint32_t permilles[] = { 500, 900, 950, 990, 999 };
	const struct histogram *waits = &figures->waits;
	uint64_t percentiles_ns[ARRAY_SIZE(permilles)];

	histogram_percentiles(waits, permilles, ARRAY_SIZE(permilles), percentiles_ns);
	histogram_for_each(bucket, waits)
		pair_text_put(&paths->buckets, bucket, histogram_at(waits, bucket));
	*row++ = SQL_INT(paths_id(paths, path));
	*row++ = SQL_INT(subtree);
	*row++ = SQL_INT(path->cgroup_id);
	*row++ = SQL_INT(waits->count);
	*row++ = SQL_INT(waits->total_ns);
	*row++ = SQL_INT_IF(waits->count, waits->min_ns);
	*row++ = SQL_INT_IF(waits->count, waits->max_ns);
	*row++ = end_pairs(paths, &paths->buckets);
	for (size_t i = 0; i < ARRAY_SIZE(permilles); i++)
		*row++ = SQL_INT_IF(waits->count, percentiles_ns[i]);
	*row++ = SQL_INT(figures->totals.unmeasured);
	*row++ = SQL_INT(figures->totals.censored);
	*row++ = SQL_INT(figures->totals.max_censored_ns);
	*row++ = SQL_INT(figures->totals.run_ns);
}

/* Merges a row of STORED_COLUMNS, and of a window's blame if that follows. Accepts NULL. */
static void merge_stored(struct paths *paths, sqlite3_stmt *stmt, struct figures *figures)
{
	struct wait_totals totals = { 0 };
	uint64_t culprit, ns;

	if (!stmt)
		return;
	sql_check(paths->sql, db_merge_histogram(stmt, 0, &figures->waits, paths->sql->err));
	totals.unmeasured = (uint64_t)sqlite3_column_int64(stmt, 5);
	totals.censored = (uint64_t)sqlite3_column_int64(stmt, 6);
	totals.max_censored_ns = (uint64_t)sqlite3_column_int64(stmt, 7);
	totals.run_ns = (uint64_t)sqlite3_column_int64(stmt, 8);
	if (sqlite3_column_count(stmt) > 9) {
		for (const char *text = db_text(stmt, 9); pair_text_next(&text, &culprit, &ns) > 0;)
			sql_check(paths->sql, pairs_add(&figures->culprits, culprit, ns));
		for (int cause = 0; cause < CAUSE_NEIGHBOR; cause++)
			totals.blame_ns[cause] = (uint64_t)sqlite3_column_int64(stmt, 10 + cause);
		totals.open = (uint64_t)sqlite3_column_int64(stmt, 14);
		totals.max_open_ns = (uint64_t)sqlite3_column_int64(stmt, 15);
	}
	wait_totals_merge(&figures->totals, &totals);
	sqlite3_reset(stmt);
}

/* The figures that a row is made of, as a copy that may be added to. */
static struct figures *combine(struct paths *paths, const struct figure_pair *pair, bool subtree,
			       bool with_culprits)
{
	figures_clear(&paths->scratch);
	sql_check(paths->sql, figures_merge(&paths->scratch, &pair->own, with_culprits));
	if (subtree)
		sql_check(paths->sql, figures_merge(&paths->scratch, &pair->below, false));
	return &paths->scratch;
}

static sqlite3_stmt *find_window_row(struct paths *paths, const struct path *path, bool subtree,
				     int64_t window_id)
{
	return sql_run(paths->sql,
		       "SELECT " STORED_COLUMNS ", culprits, self_ns, idle_ns, unknown_ns,"
		       " throttled_ns, open, max_open_ns FROM t_window_latency"
		       " WHERE window_id = ? AND path_id = ? AND subtree = ?",
		       SQL_INT(window_id), SQL_INT(path->id), SQL_INT(subtree));
}

static void write_window_rows(struct paths *paths, struct path *path, int64_t window_id,
			      bool resumed)
{
	struct value row[1 + SHARED_COLUMNS + 7] = { SQL_INT(window_id) };
	struct figures *figures = NULL;

	for (int subtree = !path->window.has_own; subtree <= 1; subtree++) {
		struct value *next = row + 1 + SHARED_COLUMNS;

		/* A leaf's subtree has the figures of its own row. */
		if (!figures || resumed || path->window.has_below) {
			figures = combine(paths, &path->window, subtree, !subtree);
			if (resumed)
				merge_stored(paths,
					     find_window_row(paths, path, subtree, window_id),
					     figures);
			fill_shared(paths, row + 1, path, subtree, figures);
		}
		row[1 + SUBTREE_COLUMN] = SQL_INT(subtree);
		*next++ = SQL_INT(figures->totals.open);
		*next++ = SQL_INT(figures->totals.max_open_ns);
		for (int cause = 0; cause < CAUSE_NEIGHBOR; cause++)
			*next++ = SQL_INT_IF(!subtree, figures->totals.blame_ns[cause]);
		*next = subtree ? SQL_NULL : spell_culprits(paths, &figures->culprits);
		sql_step(paths->sql,
			 "REPLACE INTO t_window_latency VALUES (" SHARED_PLACES ",?,?,?,?,?,?,?,?)",
			 row, ARRAY_SIZE(row));
	}
}

static void write_total_row(struct paths *paths, struct path *path, bool subtree)
{
	struct figures *figures = combine(paths, &path->total, subtree, false);
	struct value row[SHARED_COLUMNS];

	merge_stored(paths,
		     sql_run(paths->sql,
			     "SELECT " STORED_COLUMNS
			     " FROM t_latency WHERE path_id = ? AND subtree = ?",
			     SQL_INT(path->id), SQL_INT(subtree)),
		     figures);
	fill_shared(paths, row, path, subtree, figures);
	sql_step(paths->sql, "REPLACE INTO t_latency VALUES (" SHARED_PLACES ", 0, 0)", row,
		 ARRAY_SIZE(row));
}

/* Writes the blame that has built up, and forgets it. */
static void write_blame(struct paths *paths, struct path *path)
{
	struct figures *total = &path->total.own;
	uint64_t *blame_ns = total->totals.blame_ns;

	paths->blame_pairs -= total->culprits.count;
	if (total->culprits.count || blame_ns[CAUSE_SELF] || blame_ns[CAUSE_IDLE] ||
	    blame_ns[CAUSE_UNKNOWN] || blame_ns[CAUSE_THROTTLED])
		sql_run(paths->sql, "INSERT INTO t_blame VALUES (?, ?, ?, ?, ?, ?)",
			SQL_INT(path->id), SQL_INT(blame_ns[CAUSE_SELF]),
			SQL_INT(blame_ns[CAUSE_IDLE]), SQL_INT(blame_ns[CAUSE_UNKNOWN]),
			SQL_INT(blame_ns[CAUSE_THROTTLED]),
			spell_culprits(paths, &total->culprits));
	memset(blame_ns, 0, sizeof(total->totals.blame_ns));
	pairs_done(&total->culprits);
}

static void write_totals(struct paths *paths, struct path *path)
{
	if (path->total.has_own)
		write_total_row(paths, path, false);
	if (path->total.has_own || path->total.has_below)
		write_total_row(paths, path, true);
	write_blame(paths, path);
}

void paths_put(struct paths *paths, struct path *path)
{
	while (path && !--path->refs) {
		struct path *parent = path->parent;

		write_totals(paths, path);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds @path */
		HASH_DEL(paths->by_name, path);
		path_free(path);
		path = parent;
	}
}

struct figures *paths_window_figures(struct paths *paths, struct path *path)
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

static void add_up(struct paths *paths, struct path *path)
{
	struct figure_pair *window = &path->window, *total = &path->total;
	struct sql *sql = paths->sql;

	if (path->parent) {
		path->parent->window.has_below = true;
		sql_check(sql, figures_merge(&path->parent->window.below, &window->own, false));
		sql_check(sql, figures_merge(&path->parent->window.below, &window->below, false));
	}
	paths->blame_pairs -= total->own.culprits.count;
	sql_check(sql, figures_merge(&total->own, &window->own, true));
	sql_check(sql, figures_merge(&total->below, &window->below, false));
	paths->blame_pairs += total->own.culprits.count;
	total->has_own |= window->has_own;
	total->has_below |= window->has_below;
	figures_clear(&window->own);
	figures_clear(&window->below);
	window->has_own = window->has_below = path->dirty = false;
}

static int compare_deepest_first(const void *left, const void *right)
{
	const struct path *a = *(struct path *const *)left, *b = *(struct path *const *)right;

	if (a->depth != b->depth)
		return a->depth > b->depth ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

void paths_close_window(struct paths *paths, int64_t window_id, bool resumed)
{
	if (paths->dirty_count)
		qsort(paths->dirty, paths->dirty_count, sizeof(*paths->dirty),
		      compare_deepest_first);
	for (size_t i = 0; i < paths->dirty_count; i++) {
		struct path *path = paths->dirty[i];

		write_window_rows(paths, path, window_id, resumed);
		add_up(paths, path);
		paths_put(paths, path);
	}
	paths->dirty_count = 0;
	if (paths->blame_pairs > MAX_BLAME_PAIRS)
		for (struct path *path = paths->by_name; path; path = path->hh.next)
			write_blame(paths, path);
}

void paths_finish(struct paths *paths)
{
	for (struct path *path = paths->by_name; path; path = path->hh.next)
		write_totals(paths, path);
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
	figures_done(&paths->scratch);
	buf_done(&paths->buckets);
	buf_done(&paths->culprits);
}
