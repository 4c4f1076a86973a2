// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/rows.h"

#include <assert.h>
#include <stdlib.h>

#include "analyze/query/identity.h"
#include "format/base/pattern.h"

struct peer_path {
	UT_hash_handle hh;
	char name[];
};

struct row_loader {
	struct summary *summary;
	struct peer_path *peer_paths;
	struct buf text, name, unique_name;
};

static void *find(struct summary *summary, const struct intmap *map, sqlite3_stmt *row, int column)
{
	void *found = intmap_get(map, sql_amount(&summary->sql, row, column));

	if (!found)
		sql_damaged(&summary->sql, row, column);
	return summary->sql.status ? NULL : found;
}

struct row_path *summary_path(struct summary *summary, sqlite3_stmt *row, int column)
{
	return find(summary, &summary->paths, row, column);
}

struct row_path *summary_cgroup(struct summary *summary, sqlite3_stmt *row, int column)
{
	return find(summary, &summary->lives, row, column);
}

struct row_path *summary_find_path(const struct summary *summary, const struct host *host,
				   const char *name)
{
	for (size_t low = 0, high = summary->paths.count; low < high;) {
		size_t middle = (low + high) / 2;
		struct row_path *path = summary->sorted[middle];
		int order = path->host == host	      ? strcmp(path->name, name) :
			    path->host->id < host->id ? -1 :
							1;

		if (!order)
			return path;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

char *summary_text(struct summary *summary, sqlite3_stmt *row, int column)
{
	char *text = NULL;

	sql_clean(&summary->sql, row, column, &text);
	return text;
}

void say_column(struct buf *out, sqlite3_stmt *row, int column)
{
	const char *text =
		sql_is_null(row, column) ? "" : (const char *)sqlite3_column_text(row, column);

	out->failed |= !text;
	say_clean(out, text ?: "");
}

/* A new zeroed entry of @map, for the id in the first column. NULL on failure. */
static void *add_entry(struct sql *sql, struct intmap *map, sqlite3_stmt *row, size_t size)
{
	uint64_t id = sql_amount(sql, row, 0);
	void *entry;

	if (intmap_get(map, id))
		sql_damaged(sql, row, 0);
	if (sql->status)
		return NULL;
	entry = calloc(1, size);
	if (entry && intmap_set(map, id, entry) == 0)
		return entry;
	free(entry);
	sql_check(sql, -ENOMEM);
	return NULL;
}

static void add_host(struct summary *summary, sqlite3_stmt *row)
{
	struct host *host = add_entry(&summary->sql, &summary->hosts, row, sizeof(*host));

	if (!host)
		return;
	host->id = sql_amount(&summary->sql, row, 0);
	host->name = summary_text(summary, row, 1);
}

static int add_peer_path(struct row_loader *loader, const char *name)
{
	size_t size = strlen(name);
	struct peer_path *path = calloc(1, sizeof(*path) + size + 1);

	if (!path)
		return -ENOMEM;
	memcpy(path->name, name, size + 1);
	HASH_ADD_KEYPTR(hh, loader->peer_paths, path->name, size, path);
	if (path->hh.tbl)
		return 0;
	free(path);
	return -ENOMEM;
}

static void load_peer_paths(struct row_loader *loader)
{
	struct sql *own = &loader->summary->sql;
	struct sql sql = { .db = loader->summary->peer, .err = own->err };

	sql_for_each(row, &sql, "SELECT DISTINCT cgroup FROM v_path", SQL_NULL)
		sql_check(&sql, add_peer_path(loader, sql_text(row, 0)));
	sql_check(own, sql_done(&sql));
}

static size_t folded_size(const char *name, const struct scope *scope)
{
	const char *at = name;

	if (!scope->has_depth || *name != '/')
		return strlen(name);
	for (uint32_t depth = 0; depth < scope->depth && *at; depth++)
		at = strchrnul(at + 1, '/');
	return max_u64((size_t)(at - name), 1);
}

const struct row_path *path_folded(const struct row_path *path)
{
	while (path->name[path->folded_size] && path->parent)
		path = path->parent;
	return path;
}

bool path_is_within(const struct row_path *path, const struct row_path *above)
{
	while (path && path != above)
		path = path->parent;
	return path;
}

bool path_is_same(const struct row_path *a, const struct row_path *b)
{
	return a->folded_size == b->folded_size && !memcmp(a->name, b->name, a->folded_size);
}

/* Leaves the name of @path's row in loader->name. Returns whether that row spans hosts. */
static bool name_row(struct row_loader *loader, const struct row_path *path)
{
	const struct scope *scope = loader->summary->scope;
	struct peer_path *shared = NULL;
	const char *folded;

	buf_clear(&loader->text);
	buf_clear(&loader->name);
	say(&loader->text, "%.*s", (int)path->folded_size, path->name);
	folded = said(&loader->text);
	for (size_t i = 0; i < scope->group_count; i++)
		if (pattern_match(scope->groups[i], folded)) {
			say_clean(&loader->name, scope->groups[i]);
			return true;
		}
	HASH_FIND_STR(loader->peer_paths, folded, shared);
	if (scope->fleet || (loader->summary->peer && !shared))
		identity_mask(&loader->name, folded);
	else
		say(&loader->name, "%s", folded);
	return scope->fleet || scope->group_count || loader->summary->peer;
}

static struct row *new_row(struct row_loader *loader, const struct row_path *path,
			   const struct host *host)
{
	struct summary *summary = loader->summary;
	struct row *row;

	if (array_reserve(&summary->rows, &summary->row_capacity, summary->row_count + 1) < 0)
		return NULL;
	row = calloc(1, sizeof(*row));
	if (!row)
		return NULL;
	row->index = (uint32_t)summary->row_count;
	summary->rows[summary->row_count++] = row;
	row->host = host;
	row->unique_name = said_take(&loader->unique_name);
	row->name = said_take(&loader->name);
	if (!row->unique_name || !row->name)
		return NULL;
	buf_clear(&loader->text);
	if (host && summary->hosts.count > 1)
		say(&loader->text, "%s:", host->label);
	path = path_folded(path);
	say(&loader->text, "%s", strcmp(row->name, path->name) ? row->name : path->label);
	row->label = said_take(&loader->text);
	HASH_ADD_KEYPTR(hh, summary->by_name, row->unique_name, strlen(row->unique_name), row);
	return row->label && row->hh.tbl ? row : NULL;
}

static int place_path(struct row_loader *loader, struct row_path *path)
{
	const struct host *host = name_row(loader, path) ? NULL : path->host;
	const char *glob = loader->summary->scope->cgroup;
	bool selected = path->selected || pattern_match(glob, said(&loader->name));
	struct row *row;

	/* A row that --cgroup splits is two rows, of which one is only ever a culprit. */
	buf_clear(&loader->unique_name);
	say(&loader->unique_name, "%d\n%s\n%s", selected, host ? host->name : "",
	    said(&loader->name));
	if (loader->text.failed || loader->name.failed || loader->unique_name.failed)
		return -ENOMEM;
	HASH_FIND_STR(loader->summary->by_name, said(&loader->unique_name), row);
	buf_clear(&loader->text);
	if (!row)
		row = new_row(loader, path, host);
	if (!row)
		return -ENOMEM;
	row->selected = selected;
	row->matched |= path->matched;
	path->row = row;
	path->next = row->paths;
	row->paths = path;
	return 0;
}

static void add_path(struct summary *summary, sqlite3_stmt *row)
{
	struct sql *sql = &summary->sql;
	struct row_path *path;

	sql_check(sql, array_reserve(&summary->sorted, &summary->sorted_capacity,
				     summary->paths.count + 1));
	path = add_entry(sql, &summary->paths, row, sizeof(*path));
	if (!path)
		return;
	summary->sorted[summary->paths.count - 1] = path;
	path->id = sql_amount(sql, row, 0);
	/* A parent sorts before its children, so even a damaged tree has no cycle. */
	path->parent =
		sql_is_null(row, 1) ? NULL : intmap_get(&summary->paths, sql_amount(sql, row, 1));
	if (path->parent == path)
		sql_damaged(sql, row, 1);
	path->host = find(summary, &summary->hosts, row, 2);
	path->name = summary_text(summary, row, 3);
	if (path->name)
		path->folded_size = folded_size(path->name, summary->scope);
}

/* Lives come in order, so the latest name and weight stay. */
static void add_life(struct summary *summary, sqlite3_stmt *row)
{
	struct row_path *path = summary_path(summary, row, 1);
	struct sql *sql = &summary->sql;

	if (!path)
		return;
	path->matched |= sql_amount(sql, row, 2) > 0;
	if (*sql_text(row, 3))
		sql_clean(sql, row, 3, &path->given_name);
	path->weight = (uint32_t)sql_amount(sql, row, 4) ?: path->weight;
	sql_check(sql, intmap_set(&summary->lives, sql_amount(sql, row, 0), path));
}

#define PATHS(condition) \
	"SELECT id, parent_id, host_id, path FROM t_path" condition " ORDER BY host_id, path"
#define LIVES(condition)                                                           \
	"SELECT cgroup_id, path_id, matched, name, weight FROM v_cgroup" condition \
	" ORDER BY first_ns, cgroup_id"
#define IN_WINDOWS " WHERE window_id IN (SELECT id FROM t_window w WHERE" WINDOW_IN_RANGE ")"
#define PRESENT                                                                          \
	" IN (SELECT path_id FROM v_window_latency" IN_WINDOWS " AND subtree"            \
	" UNION SELECT path_id FROM t_cpu_stat" IN_WINDOWS " UNION SELECT path_id FROM " \
	"t_cgroup WHERE id IN (SELECT cgroup_id FROM t_sample" IN_WINDOWS "))"

void rows_load_paths(struct summary *summary)
{
	bool only_present = summary->scope->only_present;
	struct sql *sql = &summary->sql;

	sql_for_each(row, sql, "SELECT id, name FROM t_host", SQL_NULL)
		add_host(summary, row);
	sql_for_each(row, sql, only_present ? PATHS(" WHERE id" PRESENT) : PATHS(""),
		     RANGE_VALUES(&summary->range))
		add_path(summary, row);
	sql_for_each(row, sql, only_present ? LIVES(" WHERE path_id" PRESENT) : LIVES(""),
		     RANGE_VALUES(&summary->range))
		add_life(summary, row);
}

void rows_make(struct summary *summary)
{
	struct row_loader loader = { .summary = summary };
	struct peer_path *path, *next;

	if (summary->peer)
		load_peer_paths(&loader);
	for (size_t i = 0; i < summary->paths.count && !summary->sql.status; i++) {
		assert(summary->sorted[i]->label);
		sql_check(&summary->sql, place_path(&loader, summary->sorted[i]));
	}
	path = loader.peer_paths;
	HASH_CLEAR(hh, loader.peer_paths);
	for (; path; path = next) {
		next = path->hh.next;
		free(path);
	}
	buf_done(&loader.text);
	buf_done(&loader.name);
	buf_done(&loader.unique_name);
}

void rows_done(struct summary *summary)
{
	HASH_CLEAR(hh, summary->by_name);
	for (size_t i = 0; i < summary->row_count; i++) {
		struct row *row = summary->rows[i];

		free(row->unique_name);
		free(row->name);
		free(row->label);
		free(row->culprits);
		free(row->host_p99s);
		free(row->counters);
		free(row);
	}
	intmap_for_each(entry, &summary->hosts) {
		struct host *host = entry->ptr;

		free(host->name);
		free(host->label);
		free(host);
	}
	intmap_for_each(entry, &summary->paths) {
		struct row_path *path = entry->ptr;

		free(path->name);
		free(path->given_name);
		free(path->label);
		free(path);
	}
	intmap_done(&summary->hosts);
	intmap_done(&summary->paths);
	intmap_done(&summary->lives);
	free(summary->sorted);
	free(summary->rows);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	if (a->selected != b->selected)
		return a->selected ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return strcmp(a->name, b->name) ?: strcmp(a->unique_name, b->unique_name);
}

size_t summary_sort(struct summary *summary)
{
	size_t selected = 0;

	if (summary->row_count)
		qsort(summary->rows, summary->row_count, sizeof(struct row *), compare_rows);
	for (size_t i = 0; i < summary->row_count; i++) {
		summary->rows[i]->index = (uint32_t)i;
		selected += summary->rows[i]->selected;
	}
	return selected;
}
