// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/rows.h"

#include <assert.h>
#include <stdlib.h>

#include "analyze/query/identity.h"
#include "format/base/pattern.h"

#define HOST_COLUMNS 24

struct peer_path {
	UT_hash_handle hh;
	char name[];
};

struct row_loader {
	struct summary *summary;
	struct peer_path *peer_paths;
	struct buf text, name, unique_name;
};

void blind_spots_add(struct blind_spots *sum, const struct blind_spots *more)
{
	sum->gaps += more->gaps;
	sum->lost_events += more->lost_events;
	sum->pauses += more->pauses;
	sum->unfinished += more->unfinished;
	sum->omitted_switches += more->omitted_switches;
	sum->errors += more->errors;
	sum->no_wakeups |= more->no_wakeups;
	sum->no_quotas |= more->no_quotas;
	sum->overlaps |= more->overlaps;
}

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

/* Copies the string out of @text, which is then empty. NULL if memory ran out. */
static char *take(struct buf *text)
{
	char *copy = text->failed ? NULL : strdup(said(text));

	buf_clear(text);
	return copy;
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

	if (host)
		host->name = summary_text(summary, row, 1);
}

static const char runs_sql[] =
	"SELECT host_id, w.traced_ns, g.gaps, g.lost_events, g.pauses, g.unfinished, "
	"	omitted_switches, e.errors, NOT has_wakeups AND w.traced_ns > 0, "
	"	kind != 'reel' AND w.traced_ns > 0, "
	"	w.from_ns < max(w.to_ns) OVER (PARTITION BY host_id, clock ORDER BY w.from_ns, r.id "
	"		ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) "
	"FROM t_run r LEFT JOIN (SELECT run_id, sum(traced_ns) AS traced_ns, "
	"		min(start_ns) FILTER (WHERE traced_ns) AS from_ns, "
	"		max(start_ns + duration_ns) FILTER (WHERE traced_ns) AS to_ns "
	"		FROM t_window GROUP BY run_id) w ON w.run_id = r.id "
	"	LEFT JOIN (SELECT run_id, sum(reason NOT IN ('paused', 'unfinished')) AS gaps, "
	"		sum(lost_events) AS lost_events, sum(reason = 'paused') AS pauses, "
	"		sum(reason = 'unfinished') AS unfinished "
	"		FROM t_gap GROUP BY run_id) g ON g.run_id = r.id "
	"	LEFT JOIN (SELECT run_id, sum(count) AS errors FROM t_error GROUP BY run_id) e "
	"		ON e.run_id = r.id";

static void add_run(struct summary *summary, sqlite3_stmt *row)
{
	struct host *host = find(summary, &summary->hosts, row, 0);
	struct blind_spots blind;
	uint64_t v[10];

	if (!host)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(v); i++)
		v[i] = sql_amount(&summary->sql, row, (int)i + 1);
	blind = (struct blind_spots){ v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9] };
	host->traced_ns += v[0];
	summary->traced |= v[0] > 0;
	blind_spots_add(&host->blind, &blind);
	blind_spots_add(&summary->blind, &blind);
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

static struct row *new_row(struct row_loader *loader, const struct host *host)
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
	row->unique_name = take(&loader->unique_name);
	row->name = take(&loader->name);
	if (!row->unique_name || !row->name)
		return NULL;
	buf_clear(&loader->text);
	if (host && summary->hosts.count > 1) {
		say_elided(&loader->text, host->name, HOST_COLUMNS);
		say(&loader->text, ":");
	}
	identity_shorten(&loader->text, strcmp(row->name, "/") ? row->name : "/ (root)");
	row->label = take(&loader->text);
	HASH_ADD_KEYPTR(hh, summary->by_name, row->unique_name, strlen(row->unique_name), row);
	return row->label && row->hh.tbl ? row : NULL;
}

static int place_path(struct row_loader *loader, struct row_path *path)
{
	const char *glob = loader->summary->scope->cgroup;
	const struct host *host = name_row(loader, path) ? NULL : path->host;
	bool selected = !glob || pattern_match(glob, said(&loader->text));
	struct row *row;

	/* A row that --cgroup splits is two rows, of which one is only ever a culprit. */
	selected = selected || pattern_match(glob, said(&loader->name));
	buf_clear(&loader->unique_name);
	say(&loader->unique_name, "%d\n%s\n%s", selected, host ? host->name : "",
	    said(&loader->name));
	if (loader->text.failed || loader->name.failed || loader->unique_name.failed)
		return -ENOMEM;
	HASH_FIND_STR(loader->summary->by_name, said(&loader->unique_name), row);
	buf_clear(&loader->text);
	if (!row)
		row = new_row(loader, host);
	if (!row)
		return -ENOMEM;
	row->selected = selected;
	path->row = row;
	path->next = row->paths;
	row->paths = path;
	return 0;
}

static void add_path(struct row_loader *loader, sqlite3_stmt *row)
{
	struct summary *summary = loader->summary;
	struct row_path *path = add_entry(&summary->sql, &summary->paths, row, sizeof(*path));

	if (!path)
		return;
	path->id = sql_amount(&summary->sql, row, 0);
	path->parent_id = sql_amount(&summary->sql, row, 1);
	path->host = find(summary, &summary->hosts, row, 2);
	path->name = summary_text(summary, row, 3);
	if (summary->sql.status)
		return;
	path->folded_size = folded_size(path->name, summary->scope);
	sql_check(&summary->sql, place_path(loader, path));
}

static void add_life(struct summary *summary, sqlite3_stmt *row)
{
	struct row_path *path = summary_path(summary, row, 2);
	struct sql *sql = &summary->sql;

	if (!path)
		return;
	assert(path->row);
	path->row->matched |= sql_amount(sql, row, 1) > 0;
	sql_check(sql, intmap_set(&summary->lives, sql_amount(sql, row, 0), path));
}

void rows_load(struct summary *summary)
{
	struct row_loader loader = { .summary = summary };
	struct sql *sql = &summary->sql;
	struct peer_path *path, *next;

	if (summary->peer)
		load_peer_paths(&loader);
	sql_for_each(row, sql, "SELECT id, name FROM t_host", SQL_NULL)
		add_host(summary, row);
	sql_for_each(row, sql, runs_sql, SQL_NULL)
		add_run(summary, row);
	sql_for_each(row, sql,
		     "SELECT id, parent_id, host_id, path FROM t_path ORDER BY host_id, path",
		     SQL_NULL)
		add_path(&loader, row);
	sql_for_each(row, sql, "SELECT id, matched, path_id FROM t_cgroup", SQL_NULL)
		add_life(summary, row);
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
		free(((struct host *)entry->ptr)->name);
		free(entry->ptr);
	}
	intmap_for_each(entry, &summary->paths) {
		free(((struct row_path *)entry->ptr)->name);
		free(entry->ptr);
	}
	intmap_done(&summary->hosts);
	intmap_done(&summary->paths);
	intmap_done(&summary->lives);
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
