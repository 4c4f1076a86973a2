// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/store.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/store/append.h"
#include "analyze/store/paths.h"
#include "analyze/store/wait_rows.h"

/* What became of a cgroup of the event stream. */
struct known_cgroup {
	int64_t id; /* in t_cgroup; 0 for one of the quota tree, or one never announced */
	int64_t path_id;
	struct path *path; /* until it is released */
	bool removed;
};

struct store {
	struct sql sql;
	bool in_transaction;

	/* The run being stored. Its stints are numbered on from the base. */
	int64_t run_id;
	int64_t stint_base;
	struct append append;
	const struct names *names;
	struct paths paths;
	struct known_cgroup *cgroups; /* by the stream's id */
	size_t cgroup_capacity;
};

static const struct known_cgroup *cgroup_at(const struct store *store, uint32_t id)
{
	static const struct known_cgroup none;

	return id < store->cgroup_capacity ? &store->cgroups[id] : &none;
}

static struct value label(const struct result *result, uint64_t ns)
{
	return SQL_INT(ns + (uint64_t)result->wall_offset_ns);
}

static struct value thread_name(const struct store *store, uint32_t name)
{
	return SQL_NAME(names_text(store->names, name));
}

/* A count too large for SQLite's integers is at least not negative. */
static struct value count_value(uint64_t count)
{
	return count <= INT64_MAX ? SQL_INT(count) : SQL_REAL((double)count);
}

static void put_cgroup(struct store *store, const struct result *result)
{
	const struct event_cgroup *cgroup = result->event.new_cgroup;
	struct known_cgroup *known, parent = { 0 };

	if (array_reserve(&store->cgroups, &store->cgroup_capacity, (size_t)cgroup->id + 1)) {
		sql_check(&store->sql, -ENOMEM);
		return;
	}
	known = &store->cgroups[cgroup->id];
	if (cgroup->parent != CGROUP_UNKNOWN)
		parent = *cgroup_at(store, cgroup->parent);
	if (!known->path)
		known->path = paths_get(&store->paths, cgroup->path, parent.path);
	if (!known->path || cgroup->role != TREE_NAMES)
		return;
	known->path_id = paths_id(&store->paths, known->path);
	sql_run(&store->sql,
		"INSERT INTO t_cgroup VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?5, 0, ?6)"
		" ON CONFLICT (run_id, key)"
		" DO UPDATE SET first_ns = min(first_ns, ?5), matched = max(matched, ?6)",
		SQL_INT(store->run_id), SQL_INT(cgroup->key), SQL_INT(known->path_id),
		SQL_INT_IF(parent.id, parent.id), SQL_INT(result->label_ns),
		SQL_INT(cgroup->matched));
	known->id = sql_integer(sql_run(&store->sql,
					"SELECT id FROM t_cgroup WHERE run_id = ? AND key = ?",
					SQL_INT(store->run_id), SQL_INT(cgroup->key)));
	path_set_cgroup(known->path, known->id);
}

static void note_last_seen(struct store *store, const struct known_cgroup *known, int64_t label_ns)
{
	sql_run(&store->sql,
		"UPDATE t_cgroup SET last_ns = max(last_ns, ?), removed = max(removed, ?) WHERE id = ?",
		SQL_INT(label_ns), SQL_INT(known->removed), SQL_INT(known->id));
}

static void put_cgroup_gone(struct store *store, const struct result *result)
{
	if (!cgroup_at(store, result->event.cgroup)->id)
		return;
	store->cgroups[result->event.cgroup].removed = true;
	note_last_seen(store, &store->cgroups[result->event.cgroup], result->label_ns);
}

static void put_release(struct store *store, uint32_t id)
{
	if (!cgroup_at(store, id)->path)
		return;
	paths_put(&store->paths, store->cgroups[id].path);
	store->cgroups[id].path = NULL;
}

static void put_gap(struct store *store, const struct result *result)
{
	static const char *const reasons[GAP_REASONS] = {
		[GAP_LOST] = "lost",	     [GAP_STALLED] = "stalled",
		[GAP_UNTRACED] = "untraced", [GAP_PAUSED] = "paused",
		[GAP_DROPPED] = "dropped",   [GAP_MISSING] = "missing",
		[GAP_DAMAGED] = "damaged",   [GAP_UNFINISHED] = "unfinished",
	};
	const struct event_gap *gap = result->event.gap;

	sql_run(&store->sql, "INSERT INTO t_gap VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(store->run_id),
		SQL_INT(result->label_ns), label(result, gap->end_ns),
		SQL_INT_IF(gap->cpu >= 0, gap->cpu), SQL_TEXT(reasons[gap->reason]),
		gap->lost_events ? count_value(gap->lost_events) : SQL_NULL);
}

static int64_t event_id(struct store *store, const struct event_sample *sample)
{
	const struct value key[] = { SQL_NAME(sample->event), SQL_NAME(sample->unit),
				     SQL_INT(!!(sample->flags & SAMPLE_GAUGE)) };
	int64_t id = sql_integer(sql_step(
		&store->sql, "SELECT id FROM t_event WHERE name = ? AND unit = ? AND gauge = ?",
		key, ARRAY_SIZE(key)));

	if (id)
		return id;
	sql_step(&store->sql, "INSERT INTO t_event VALUES (NULL, ?, ?, ?)", key, ARRAY_SIZE(key));
	return sqlite3_last_insert_rowid(store->sql.db);
}

static void put_sample(struct store *store, const struct result *result)
{
	const struct event_sample *sample = result->event.sample;
	enum sample_status status = sample->status;
	bool real = sample->flags & SAMPLE_REAL;
	struct value value = real ? SQL_REAL(sample->real) : count_value(sample->count);
	int64_t id = event_id(store, sample);

	if (real && !isfinite(sample->real) && status <= SAMPLE_PARTIAL)
		status = SAMPLE_FAILED;
	sql_run(&store->sql, "REPLACE INTO t_sample VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		SQL_INT(append_window_id(&store->append, result->window)),
		SQL_INT(cgroup_at(store, sample->cgroup)->id), SQL_INT(id),
		label(result, sample->start_ns),
		SQL_INT_IF(sample->duration_ns, sample->duration_ns),
		status <= SAMPLE_PARTIAL ? value : SQL_NULL,
		sample->flags & SAMPLE_HAS_RAW ? count_value(sample->raw) : SQL_NULL,
		sample->flags & SAMPLE_HAS_ENABLED ? count_value(sample->enabled_ns) : SQL_NULL,
		sample->flags & SAMPLE_HAS_RUNNING ? count_value(sample->running_ns) : SQL_NULL,
		SQL_INT(status), SQL_INT(!!(sample->flags & SAMPLE_SELF_ONLY)),
		SQL_INT(sample->origin));
}

static void put_error(struct store *store, const struct result *result)
{
	const struct event_error *error = result->event.error;
	int64_t cgroup_id = error->cgroup ? cgroup_at(store, error->cgroup)->id : 0;

	sql_run(&store->sql, "INSERT INTO t_error VALUES (?, ?, ?, nullif(?, ''), ?, ?, ?)",
		SQL_INT(store->run_id), SQL_INT(result->label_ns), SQL_INT_IF(cgroup_id, cgroup_id),
		SQL_NAME(error->event), SQL_NAME(error->operation),
		SQL_INT_IF(error->errnum, error->errnum), SQL_INT(error->count));
}

static void put_source(struct store *store, const struct result *result)
{
	const struct event_source *source = result->event.source;

	/* An --append reads only the end of a file again, or a file that has grown. */
	sql_run(&store->sql,
		"INSERT INTO t_source VALUES (?1, ?2, nullif(?3, ''), ?4, ?5, ?6, ?7, ?8)"
		" ON CONFLICT (run_id, path) DO UPDATE SET start_ns = min(start_ns, ?4),"
		" end_ns = max(end_ns, ?5), events = max(events, ?6), switches = max(switches, ?7),"
		" lost_events = max(lost_events, ?8)",
		SQL_INT(store->run_id), SQL_NAME(source->path), SQL_NAME(source->kernel),
		label(result, source->start_ns), label(result, source->end_ns),
		count_value(source->events), count_value(source->switches),
		count_value(source->lost_events));
}

static void put_event(struct store *store, const struct result *result)
{
	switch (result->event.type) {
	case EVENT_CGROUP:
		return put_cgroup(store, result);
	case EVENT_CGROUP_GONE:
		return put_cgroup_gone(store, result);
	case EVENT_GAP:
		return put_gap(store, result);
	case EVENT_SAMPLE:
		return put_sample(store, result);
	case EVENT_ERROR:
		return put_error(store, result);
	case EVENT_SOURCE:
		return put_source(store, result);
	default:
		sql_run(&store->sql, "REPLACE INTO t_fact VALUES (?, ?, ?)", SQL_INT(store->run_id),
			SQL_NAME(result->event.fact->key), SQL_NAME(result->event.fact->value));
	}
}

/*
 * Blame is by path, so an earlier life of the victim's own is itself. A culprit that was gone
 * before --from has no row to name.
 */
static enum cause cause_by_path(const struct store *store, uint32_t victim, uint32_t culprit)
{
	int64_t path_id = cgroup_at(store, culprit)->path_id;

	if (!path_id)
		return CAUSE_UNKNOWN;
	return path_id == cgroup_at(store, victim)->path_id ? CAUSE_SELF : CAUSE_NEIGHBOR;
}

static void put_figures(struct store *store, const struct result_figures *given)
{
	struct path *path = cgroup_at(store, given->cgroup)->path;
	struct figures *figures = path ? paths_window_figures(&store->paths, path) : NULL;
	const struct pair *pair = given->pairs;

	if (!figures)
		return;
	wait_totals_merge(&figures->totals, &given->totals);
	histogram_add_totals(&figures->waits, given->waits, given->total_ns, given->min_ns,
			     given->max_ns);
	for (uint32_t i = 0; i < given->bucket_count; i++, pair++)
		sql_check(&store->sql, pairs_add(&figures->uncounted, pair->key, pair->value));
	for (uint32_t i = 0; i < given->culprit_count; i++, pair++) {
		enum cause cause = cause_by_path(store, given->cgroup, (uint32_t)pair->key);

		if (cause == CAUSE_NEIGHBOR)
			sql_check(&store->sql,
				  pairs_add(&figures->culprits,
					    (uint64_t)store->cgroups[pair->key].path_id,
					    pair->value));
		else
			figures->totals.blame_ns[cause] += pair->value;
	}
}

static void put_window(struct store *store, const struct result *result)
{
	static const char *const kinds[] = { "recorded", "between", "interval" };
	const struct result_window *window = &result->closed;
	int64_t id = append_window_id(&store->append, result->window);
	bool resumed = append_window_is_stored(&store->append, result->window);
	uint64_t skipped_ns = resumed ? 0 : window->skipped_ns;
	uint64_t duration_ns = window->duration_ns - skipped_ns;

	paths_close_window(&store->paths, id, resumed);
	sql_run(&store->sql,
		"INSERT INTO t_window VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (id)"
		" DO UPDATE SET duration_ns = max(coalesce(duration_ns, 0), ?5),"
		" complete = max(complete, ?6), traced_ns = traced_ns + ?7, gap_ns = gap_ns + ?8",
		SQL_INT(id), SQL_INT(store->run_id), SQL_TEXT(kinds[window->kind]),
		SQL_INT((uint64_t)result->label_ns + skipped_ns),
		SQL_INT_IF(duration_ns, duration_ns), SQL_INT(window->complete),
		SQL_INT(window->traced_ns), SQL_INT(window->gap_ns),
		SQL_INT_IF(window->key_ns != NOT_SEEN, window->key_ns));
}

static void put_cpu_stat(struct store *store, const struct result *result)
{
	const struct record_cpu_stat *stat = &result->cpu_stat;
	struct path *path = cgroup_at(store, stat->cgroup)->path;
	int64_t path_id = path ? paths_id(&store->paths, path) : 0;

	if (path_id)
		sql_run(&store->sql,
			"INSERT INTO t_cpu_stat VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
			" ON CONFLICT (window_id, path_id) DO UPDATE SET quota_ns = ?3, period_ns = ?4,"
			" periods = periods + ?5, throttled_periods = throttled_periods + ?6,"
			" throttled_ns = throttled_ns + ?7",
			SQL_INT(append_window_id(&store->append, result->window)), SQL_INT(path_id),
			SQL_INT_IF(stat->quota_ns, stat->quota_ns), SQL_INT(stat->period_ns),
			count_value(stat->periods), count_value(stat->throttled_periods),
			count_value(stat->throttled_ns));
}

static void put_stint(struct store *store, const struct stint *stint)
{
	sql_run(&store->sql, "INSERT INTO t_stint VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		SQL_INT(store->stint_base + stint->id), SQL_INT(store->stint_base + stint->task),
		SQL_INT(stint->tid), thread_name(store, stint->name),
		SQL_INT(cgroup_at(store, stint->cgroup)->id), SQL_INT(stint->figures.waits),
		SQL_INT(stint->figures.unmeasured), SQL_INT(stint->figures.total_ns),
		SQL_INT_IF(stint->figures.waits, stint->figures.max_ns),
		SQL_INT(stint->figures.run_ns), SQL_INT(stint->figures.switch_ins));
}

static void put_worst(struct store *store, const struct worst_wait *worst)
{
	static const char *const kinds[] = { "wakeup", "new", "preempt" };
	int64_t id;

	sql_run(&store->sql, "INSERT INTO t_worst VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
		SQL_INT(cgroup_at(store, worst->cgroup)->id), SQL_INT(worst->start_ns),
		SQL_INT(worst->wait_ns), SQL_INT(worst->tid), thread_name(store, worst->name),
		SQL_INT(worst->cpu), SQL_TEXT(kinds[worst->kind]));
	id = sqlite3_last_insert_rowid(store->sql.db);
	for (size_t rank = 0; rank < worst->part_count; rank++) {
		const struct worst_part *part = &worst->parts[rank];
		enum cause cause = part->cause;

		if (cause == CAUSE_NEIGHBOR)
			cause = cause_by_path(store, worst->cgroup, part->culprit);
		sql_run(&store->sql,
			"INSERT INTO t_worst_part VALUES (?, ?, ?, ?, nullif(?, ''), ?)",
			SQL_INT(id), SQL_INT(rank), SQL_TEXT(cause_name(cause)),
			SQL_INT(cause == CAUSE_NEIGHBOR ? store->cgroups[part->culprit].path_id :
							  0),
			thread_name(store, part->name), SQL_INT(part->ns));
	}
}

static void put_covered(struct store *store, const struct result *result)
{
	append_put_covered(&store->append, result);
	for (size_t id = 0; id < store->cgroup_capacity; id++) {
		const struct known_cgroup *known = &store->cgroups[id];

		if (known->id && known->path && !known->removed)
			note_last_seen(store, known, result->label_ns);
	}
}

static void put_end(struct store *store, const struct result_end *end)
{
	paths_finish(&store->paths);
	sql_run(&store->sql,
		"UPDATE t_run SET clock = ?, omitted_switches = omitted_switches + ? WHERE id = ?",
		SQL_TEXT(end->epoch ? "epoch" : "trace"), SQL_INT(end->omitted_switches),
		SQL_INT(store->run_id));
}

int store_put(struct store *store, const struct result *result)
{
	switch (result->type) {
	case RESULT_EVENT:
		put_event(store, result);
		break;
	case RESULT_WAITS:
		wait_rows_insert(&store->sql, &result->waits, store->stint_base,
				 store->append.window_ids);
		break;
	case RESULT_FIGURES:
		put_figures(store, &result->figures);
		break;
	case RESULT_CPU_STAT:
		put_cpu_stat(store, result);
		break;
	case RESULT_WINDOW:
		put_window(store, result);
		break;
	case RESULT_STINT:
		put_stint(store, &result->stint);
		break;
	case RESULT_WORST:
		put_worst(store, &result->worst);
		break;
	case RESULT_RELEASE:
		put_release(store, result->cgroup);
		break;
	case RESULT_COUNTING:
		append_put_counting(&store->append, result);
		break;
	case RESULT_TRACE_START:
		append_put_trace_start(&store->append, result);
		break;
	case RESULT_WINDOW_BEGIN:
		append_begin_window(&store->append, result);
		break;
	case RESULT_COVERED:
		put_covered(store, result);
		break;
	case RESULT_END:
		put_end(store, &result->end);
		break;
	default:
		break;
	}
	return store->sql.status;
}

int store_find_missing(struct store *store, const struct input_info *info, struct time_span **out,
		       size_t *out_count)
{
	return append_find_missing(&store->sql, info, out, out_count);
}

static void forget_run(struct store *store)
{
	append_done(&store->append);
	paths_done(&store->paths);
	free(store->cgroups);
	store->paths = (struct paths){ .sql = &store->sql };
	store->cgroups = NULL;
	store->cgroup_capacity = 0;
}

/* Kept well short of where adding to it, or packing it into t_wait.place, could overflow. */
static int64_t last_id(struct store *store, const char *sql)
{
	return sql_integer(sql_step(&store->sql, sql, NULL, 0)) & (INT64_MAX >> 17);
}

int store_begin_run(struct store *store, const struct input_info *info, const struct names *names,
		    uint64_t min_wait_ns)
{
	struct sql *sql = &store->sql;
	int64_t host_id;

	forget_run(store);
	append_init(&store->append, sql, info);
	sql_run(sql, "INSERT OR IGNORE INTO t_host VALUES (NULL, ?)", SQL_NAME(info->host));
	host_id = sql_integer(
		sql_run(sql, "SELECT id FROM t_host WHERE name = ?", SQL_NAME(info->host)));
	sql_run(sql,
		"INSERT INTO t_run (host_id, uid, kind, min_wait_ns) VALUES (?1, ?2, ?3, ?4)"
		" ON CONFLICT (host_id, uid) DO UPDATE SET min_wait_ns = max(min_wait_ns, ?4)",
		SQL_INT(host_id), SQL_TEXT(info->uid), SQL_TEXT(info->kind),
		SQL_INT(min_u64(min_wait_ns, INT64_MAX)));
	store->run_id =
		sql_integer(sql_run(sql, "SELECT id FROM t_run WHERE host_id = ? AND uid = ?",
				    SQL_INT(host_id), SQL_TEXT(info->uid)));
	store->stint_base = last_id(store, "SELECT max(id) FROM t_stint");
	store->append.run_id = store->run_id;
	store->append.window_base = store->append.last_window_id =
		last_id(store, "SELECT max(id) FROM t_window");
	store->paths.host_id = host_id;
	store->names = names;
	return sql->status;
}

int store_end_run(struct store *store, const struct input_result *result)
{
	sql_run(&store->sql, "UPDATE t_run SET has_wakeups = ? WHERE id = ?",
		SQL_INT(result->has_wakeups), SQL_INT(store->run_id));
	return store->sql.status;
}

int store_commit(struct store *store)
{
	int ret;

	sql_done(&store->sql);
	ret = db_exec(store->sql.db,
		      "UPDATE t_latency SET open = 0, max_open_ns = 0 WHERE open > 0;"
		      "UPDATE t_latency SET open = o.open, max_open_ns = o.max_open_ns"
		      " FROM (SELECT path_id, subtree, sum(open) AS open,"
		      "  max(max_open_ns) AS max_open_ns"
		      "  FROM t_window_latency WHERE open > 0 GROUP BY path_id, subtree) o"
		      " WHERE t_latency.path_id = o.path_id AND t_latency.subtree = o.subtree;"
		      "COMMIT",
		      store->sql.err);
	store->in_transaction = ret < 0;
	return ret;
}

int store_new(sqlite3 *db, struct error *err, struct store **out)
{
	struct store *store = calloc(1, sizeof(*store));
	int ret;

	if (!store)
		return error_nomem(err);
	store->sql = (struct sql){ .db = db, .err = err };
	ret = wait_rows_register(db) < 0 ? error_nomem(err) : db_exec(db, "BEGIN IMMEDIATE", err);
	if (ret < 0) {
		free(store);
		return ret;
	}
	store->in_transaction = true;
	*out = store;
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	forget_run(store);
	sql_done(&store->sql);
	if (store->in_transaction)
		sqlite3_exec(store->sql.db, "ROLLBACK", NULL, NULL, NULL);
	free(store);
}
