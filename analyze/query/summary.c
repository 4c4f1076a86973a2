// SPDX-License-Identifier: Apache-2.0
/* Hosts and paths, and which row each path belongs to. */
#include "analyze/query/summary.h"

#include <stdlib.h>

#include "analyze/output/text/layout.h"
#include "analyze/query/counters.h"
#include "analyze/query/identity.h"
#include "analyze/query/query.h"
#include "format/base/pattern.h"

#define HOST_COLUMNS 24

struct peer_path {
	UT_hash_handle hh;
	char name[];
};

struct loader {
	struct summary *summary;
	struct peer_path *peer_paths;
	struct buf text, name, key;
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

static void *find(const struct intmap *map, sqlite3_stmt *stmt, int column, struct error *err)
{
	int64_t id = sqlite3_column_int64(stmt, column);
	void *found = id >= 0 ? intmap_get(map, (uint64_t)id) : NULL;

	if (!found)
		query_damaged(stmt, column, err);
	return found;
}

struct path *summary_path(const struct intmap *map, sqlite3_stmt *stmt, int column,
			  struct error *err)
{
	return find(map, stmt, column, err);
}

/* Copies the string out of @text, which is then empty. NULL if memory ran out. */
static char *take(struct buf *text)
{
	char *copy = text->failed ? NULL : strdup(said(text));

	buf_clear(text);
	return copy;
}

static int add_host(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct loader *loader = context;
	struct host *host;
	uint64_t id;

	if (query_amounts(stmt, 0, 1, &id, err) < 0)
		return -EBADMSG;
	if (intmap_get(&loader->summary->hosts, id))
		return query_damaged(stmt, 0, err);
	host = calloc(1, sizeof(*host));
	if (!host || intmap_set(&loader->summary->hosts, id, host) < 0) {
		free(host);
		return error_nomem(err);
	}
	query_say(&loader->text, stmt, 1);
	host->name = take(&loader->text);
	return host->name ? 0 : error_nomem(err);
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

static int add_run(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct summary *summary = ((struct loader *)context)->summary;
	struct host *host = find(&summary->hosts, stmt, 0, err);
	struct blind_spots blind;
	uint64_t v[10];

	if (!host || query_amounts(stmt, 1, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	blind = (struct blind_spots){ v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9] };
	host->traced_ns += v[0];
	summary->traced |= v[0] > 0;
	blind_spots_add(&host->blind, &blind);
	blind_spots_add(&summary->blind, &blind);
	return 0;
}

static int add_peer_path(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct loader *loader = context;
	const char *name = db_text(stmt, 0);
	size_t size = strlen(name);
	struct peer_path *path = calloc(1, sizeof(*path) + size + 1);

	if (!path)
		return error_nomem(err);
	memcpy(path->name, name, size + 1);
	HASH_ADD_KEYPTR(hh, loader->peer_paths, path->name, size, path);
	if (path->hh.tbl)
		return 0;
	free(path);
	return error_nomem(err);
}

static size_t folded_size(const char *name, const struct report_options *options)
{
	const char *at = name;

	if (!options->has_depth || *name != '/')
		return strlen(name);
	for (uint32_t depth = 0; depth < options->depth && *at; depth++)
		at = strchrnul(at + 1, '/');
	return max_u64((size_t)(at - name), 1);
}

bool path_is_same(const struct path *a, const struct path *b)
{
	return a->folded_size == b->folded_size && !memcmp(a->name, b->name, a->folded_size);
}

/* Leaves the name of @path's row in loader->name. Returns whether that row spans hosts. */
static bool name_row(struct loader *loader, const struct path *path)
{
	const struct report_options *options = loader->summary->options;
	struct peer_path *shared = NULL;
	const char *folded;

	buf_clear(&loader->text);
	buf_clear(&loader->name);
	say(&loader->text, "%.*s", (int)path->folded_size, path->name);
	folded = said(&loader->text);
	for (size_t i = 0; i < options->group_count; i++)
		if (pattern_match(options->groups[i], folded)) {
			say_clean(&loader->name, options->groups[i]);
			return true;
		}
	HASH_FIND_STR(loader->peer_paths, folded, shared);
	if (options->fleet || (loader->summary->peer && !shared))
		identity_mask(&loader->name, folded);
	else
		say(&loader->name, "%s", folded);
	return options->fleet || options->group_count || loader->summary->peer;
}

static struct row *new_row(struct loader *loader, const struct host *host)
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
	row->key = take(&loader->key);
	row->name = take(&loader->name);
	if (!row->key || !row->name)
		return NULL;
	buf_clear(&loader->text);
	if (host && summary->hosts.count > 1) {
		layout_elide(&loader->text, host->name, HOST_COLUMNS);
		say(&loader->text, ":");
	}
	identity_shorten(&loader->text, strcmp(row->name, "/") ? row->name : "/ (root)");
	row->label = take(&loader->text);
	HASH_ADD_KEYPTR(hh, summary->by_key, row->key, strlen(row->key), row);
	return row->label && row->hh.tbl ? row : NULL;
}

static int place_path(struct loader *loader, struct path *path)
{
	const char *glob = loader->summary->options->cgroup;
	const struct host *host = name_row(loader, path) ? NULL : path->host;
	bool selected = !glob || pattern_match(glob, said(&loader->text));
	struct row *row;

	/* A row that --cgroup splits is two rows, of which one is only ever a culprit. */
	selected = selected || pattern_match(glob, said(&loader->name));
	buf_clear(&loader->key);
	say(&loader->key, "%d\n%s\n%s", selected, host ? host->name : "", said(&loader->name));
	if (loader->text.failed || loader->name.failed || loader->key.failed)
		return -ENOMEM;
	HASH_FIND_STR(loader->summary->by_key, said(&loader->key), row);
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

static int add_path(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct loader *loader = context;
	struct summary *summary = loader->summary;
	struct host *host = find(&summary->hosts, stmt, 2, err);
	struct path *path;
	uint64_t ids[2];

	if (!host || query_amounts(stmt, 0, 2, ids, err) < 0)
		return -EBADMSG;
	if (intmap_get(&summary->paths, ids[0]))
		return query_damaged(stmt, 0, err);
	path = calloc(1, sizeof(*path));
	if (!path || intmap_set(&summary->paths, ids[0], path) < 0) {
		free(path);
		return error_nomem(err);
	}
	query_say(&loader->text, stmt, 3);
	*path = (struct path){
		.id = ids[0], .parent_id = ids[1], .host = host, .name = take(&loader->text)
	};
	if (!path->name)
		return error_nomem(err);
	path->folded_size = folded_size(path->name, summary->options);
	return place_path(loader, path) < 0 ? error_nomem(err) : 0;
}

static int add_life(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct summary *summary = ((struct loader *)context)->summary;
	struct path *path = summary_path(&summary->paths, stmt, 2, err);
	uint64_t v[2];

	if (!path || query_amounts(stmt, 0, 2, v, err) < 0)
		return -EBADMSG;
	path->row->matched |= v[1] > 0;
	return intmap_set(&summary->lives, v[0], path) < 0 ? error_nomem(err) : 0;
}

int summary_load(struct summary *summary, sqlite3 *db, const struct report_options *options,
		 struct error *err)
{
	static const struct {
		const char *sql;
		query_row_fn *add;
	} steps[] = {
		{ "SELECT id, name FROM t_host", add_host },
		{ runs_sql, add_run },
		{ "SELECT id, parent_id, host_id, path FROM t_path ORDER BY host_id, path",
		  add_path },
		{ "SELECT id, matched, path_id FROM t_cgroup", add_life },
	};
	struct loader loader = { .summary = summary };
	struct peer_path *path, *next;
	int ret = 0;

	summary->db = db;
	summary->options = options;
	if (summary->peer)
		ret = query_each(summary->peer, "SELECT DISTINCT path FROM t_path", NULL,
				 add_peer_path, &loader, err);
	for (size_t i = 0; i < ARRAY_SIZE(steps) && !ret; i++)
		ret = query_each(db, steps[i].sql, NULL, steps[i].add, &loader, err);
	path = loader.peer_paths;
	HASH_CLEAR(hh, loader.peer_paths);
	for (; path; path = next) {
		next = path->hh.next;
		free(path);
	}
	buf_done(&loader.text);
	buf_done(&loader.name);
	buf_done(&loader.key);
	return ret ?: summary_load_latency(summary, err) ?: counters_load_events(summary, err);
}

void summary_done(struct summary *summary)
{
	HASH_CLEAR(hh, summary->by_key);
	for (size_t i = 0; i < summary->row_count; i++) {
		struct row *row = summary->rows[i];

		free(row->key);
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
		free(((struct path *)entry->ptr)->name);
		free(entry->ptr);
	}
	for (size_t i = 0; i < summary->event_count; i++) {
		buf_done(&summary->events[i].name);
		buf_done(&summary->events[i].unit);
	}
	intmap_done(&summary->hosts);
	intmap_done(&summary->paths);
	intmap_done(&summary->lives);
	free(summary->rows);
	free(summary->events);
	sqlite3_finalize(summary->latency);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	if (a->selected != b->selected)
		return a->selected ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return strcmp(a->name, b->name) ?: strcmp(a->key, b->key);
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
