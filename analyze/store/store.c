// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/store.h"

#include <assert.h>
#include <stdlib.h>

#include "analyze/store/quota_rows.h"
#include "analyze/store/samples.h"
#include "analyze/store/stints.h"
#include "analyze/store/waker_rows.h"

struct store {
	struct sql sql;
	bool in_transaction;
	bool is_new; /* and no run has been stored yet */
	int64_t data_version;
	int total_changes; /* of the connection, at the last commit */
	int64_t changed_from_ns;

	/* The run being stored. */
	int64_t run_id;
	struct store_plan plan;
	struct processes processes;
	struct paths paths;
	struct lives lives;
	struct append append;
	struct stints stints;
	struct samples samples;
	struct quota_rows quotas;
};

static struct value label(const struct result *result, uint64_t ns)
{
	return SQL_INT(ns + (uint64_t)result->wall_offset_ns);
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
		gap->lost_events ? sql_count(gap->lost_events) : SQL_NULL);
}

static void put_error(struct store *store, const struct result *result)
{
	const struct event_error *error = result->event.error;
	int64_t cgroup_id = error->cgroup ? lives_at(&store->lives, error->cgroup)->id : 0;

	sql_run(&store->sql, "INSERT INTO t_error VALUES (?, ?, ?, nullif(?, ''), ?, ?, ?)",
		SQL_INT(store->run_id), SQL_INT(result->label_ns), SQL_INT_IF(cgroup_id, cgroup_id),
		SQL_NAME(error->event), SQL_NAME(error->operation),
		SQL_INT_IF(error->errnum, error->errnum), SQL_INT(error->count));
}

/* The counts of a file that was read in parts, or only in part, are not those of what is stored. */
static void put_source(struct store *store, const struct result *result)
{
	const struct event_source *source = result->event.source;

	sql_run(&store->sql,
		"INSERT INTO t_source VALUES (?1, ?2, nullif(?3, ''), ?4, ?5, ?6, ?7, ?8, ?9)"
		" ON CONFLICT (run_id, path) DO UPDATE SET start_ns = min(start_ns, ?4),"
		" end_ns = max(end_ns, ?5), events = max(events, ?6), switches = max(switches, ?7),"
		" lost_events = max(lost_events, ?8),"
		" partial = ?9 AND (partial OR ?5 > end_ns) OR EXISTS (SELECT 1 FROM t_run"
		"  WHERE id = ?1 AND dropped AND stored_from_ns > ?4)",
		SQL_INT(store->run_id), SQL_NAME(source->path), SQL_NAME(source->kernel),
		label(result, source->start_ns), label(result, source->end_ns),
		sql_count(source->events), sql_count(source->switches),
		sql_count(source->lost_events),
		SQL_INT(store->plan.has_range || source->start_ns < store->plan.from_ns));
}

static void put_pressure(struct store *store, const struct result *result)
{
	const struct event_pressure *pressure = result->event.pressure;
	const struct life *life = lives_at(&store->lives, pressure->cgroup);

	if (life->id)
		sql_run(&store->sql,
			"INSERT INTO t_pressure VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
			" SET cgroup_id = ?4, some_ns = some_ns + ?5, full_ns = full_ns + ?6",
			SQL_INT(append_window_id(&store->append, result->window)),
			SQL_INT(life->path_id), SQL_INT(pressure->resource), SQL_INT(life->id),
			sql_count(pressure->some_ns),
			pressure->full_ns == PRESSURE_UNKNOWN ? SQL_NULL :
								sql_count(pressure->full_ns));
}

static void put_event(struct store *store, const struct result *result)
{
	const struct event *event = &result->event;

	switch (event->type) {
	case EVENT_CGROUP:
		return lives_put_cgroup(&store->lives, result);
	case EVENT_CGROUP_INFO:
		return lives_put_info(&store->lives, event->cgroup_info);
	case EVENT_CGROUP_GONE:
		return lives_put_gone(&store->lives, result);
	case EVENT_GAP:
		return put_gap(store, result);
	case EVENT_SAMPLE:
		return samples_put(&store->samples,
				   append_window_id(&store->append, result->window),
				   lives_at(&store->lives, event->sample->cgroup)->id, result);
	case EVENT_PRESSURE:
		return put_pressure(store, result);
	case EVENT_ERROR:
		return put_error(store, result);
	case EVENT_SOURCE:
		return put_source(store, result);
	default:
		assert(event->type == EVENT_FACT);
		sql_run(&store->sql, "REPLACE INTO t_fact VALUES (?, ?, ?)", SQL_INT(store->run_id),
			SQL_NAME(event->fact->key), SQL_NAME(event->fact->value));
	}
}

/* The cgroup's figures for the open window, or NULL. */
static struct row_figures *figures_of(struct store *store, uint32_t cgroup)
{
	struct path *path = lives_at(&store->lives, cgroup)->path;

	return path ? paths_window_figures(&store->paths, path) : NULL;
}

static void put_figures(struct store *store, const struct result_figures *given)
{
	struct row_figures *row = figures_of(store, given->cgroup);
	const struct pair *pair = given->pairs;
	struct figures *figures;

	if (!row)
		return;
	row->blank += !given->waits && !given->culprit_count &&
		      !memcmp(&given->totals, &(struct wait_totals){ 0 }, sizeof(given->totals));
	figures = &row->figures;
	wait_totals_merge(&figures->totals, &given->totals);
	histogram_add_totals(&figures->waits, given->waits, given->total_ns, given->min_ns,
			     given->max_ns);
	sql_check(&store->sql, pairs_reserve(&figures->uncounted, given->bucket_count) ?:
				       pairs_reserve(&figures->culprits, given->culprit_count));
	for (uint32_t i = 0; i < given->bucket_count; i++, pair++)
		list_add(&store->sql, &figures->uncounted, pair->key, pair->value);
	for (uint32_t i = 0; i < given->culprit_count; i++, pair++) {
		uint32_t culprit = (uint32_t)pair->key;
		enum cause cause = lives_cause(&store->lives, given->cgroup, culprit);

		if (cause == CAUSE_NEIGHBOR)
			list_add(&store->sql, &figures->culprits,
				 (uint64_t)lives_at(&store->lives, culprit)->path_id, pair->value);
		else
			figures->totals.blame_ns[cause] += pair->value;
	}
}

static void put_states(struct store *store, const struct result_states *states)
{
	array_for_each(row, states->rows, states->count) {
		struct row_figures *figures = figures_of(store, row->cgroup);

		for (size_t i = 0; figures && i < THREAD_STATES; i++)
			figures->state_ns[i] += row->ns[i];
	}
}

static void put_task_blame(struct store *store, const struct result_task_blame *blame)
{
	struct row_figures *figures = figures_of(store, blame->cgroup);
	size_t named = 0;

	for (size_t i = 0; figures && i < blame->count; i++) {
		const struct task_blame_row *row = &blame->rows[i];
		int64_t path_id = lives_at(&store->lives, row->culprit)->path_id, name_id;

		if (!path_id || row->name == NAME_UNKNOWN)
			continue;
		name_id = processes_name_id(&store->processes, path_id, row->name);
		paths_blame_name(&store->paths, lives_at(&store->lives, blame->cgroup)->path,
				 name_id, row->ns);
		if ((int64_t)row->ns < 0 || named++ < WINDOW_PROCESSES)
			list_add(&store->sql, &figures->processes,
				 (uint64_t)processes_id(&store->processes, name_id, row), row->ns);
	}
}

static void put_quota(struct store *store, const struct result *result)
{
	bool is_demand = result->type == RESULT_DEMAND;
	int64_t path_id = lives_path_id(&store->lives, is_demand ? result->demand.cgroup :
								   result->cpu_stat.cgroup);

	if (path_id && is_demand)
		quota_rows_put_demand(&store->quotas, path_id, &result->demand);
	else if (path_id)
		quota_rows_put_stat(&store->quotas,
				    append_window_id(&store->append, result->window), path_id,
				    result);
}

static void put_window(struct store *store, const struct result *result)
{
	struct window_target target = append_close_window(&store->append, result);
	bool gains_waits = target.stored && paths_have_waits(&store->paths);

	paths_close_window(&store->paths, target);
	if (gains_waits)
		paths_rewrite_window(&store->paths, target.id);
	quota_rows_close_window(&store->quotas, target);
	if (gains_waits || !result->closed.amends)
		samples_index_window(&store->sql, target.id);
	if (result->label_ns < store->changed_from_ns)
		store->changed_from_ns = result->label_ns;
}

static void put_end(struct store *store, const struct result_end *end, bool more_follows)
{
	store->paths.rows.more_follows = more_follows;
	stints_flush(&store->stints);
	samples_forget_readings(&store->samples);
	paths_flush(&store->paths);
	quota_rows_flush(&store->quotas);
	figure_rows_sum_open(&store->sql);
	sql_run(&store->sql,
		"UPDATE t_run SET clock = ?, omitted_switches = omitted_switches + ? WHERE id = ?",
		SQL_TEXT(end->epoch ? "epoch" : "trace"), SQL_INT(end->omitted_switches),
		SQL_INT(store->run_id));
}

static void put_result(struct store *store, const struct result *result)
{
	switch (result->type) {
	case RESULT_EVENT:
		return put_event(store, result);
	case RESULT_COUNTING:
		samples_forget_readings(&store->samples);
		return append_put_counting(&store->append, result);
	case RESULT_TRACE_START:
		return append_put_trace_start(&store->append, result);
	case RESULT_WINDOW_BEGIN:
		return append_begin_window(&store->append, result);
	case RESULT_STINT_BEGIN:
		return stints_begin(&store->stints, &result->stint);
	case RESULT_WAITS:
		return stints_put_waits(&store->stints, &result->waits);
	case RESULT_OFF_CPU:
		return stints_put_off_cpu(&store->stints, &result->off_cpu);
	case RESULT_WAKERS:
		return waker_rows_put(&store->lives, &store->processes, result);
	case RESULT_FIGURES:
		return put_figures(store, &result->figures);
	case RESULT_STATES:
		return put_states(store, &result->states);
	case RESULT_TASK_BLAME:
		processes_clock(&store->processes, result->label_ns);
		return put_task_blame(store, &result->task_blame);
	case RESULT_DEMAND:
	case RESULT_CPU_STAT:
		return put_quota(store, result);
	case RESULT_WINDOW:
		return put_window(store, result);
	case RESULT_STINT:
		return stints_put(&store->stints, result);
	case RESULT_WORST:
		return stints_put_worst(&store->stints, &result->worst);
	case RESULT_RELEASE:
		return lives_release(&store->lives, result->cgroup);
	case RESULT_COVERED:
		append_put_covered(&store->append, result);
		return lives_mark_seen(&store->lives, result->label_ns);
	case RESULT_SYNC:
	case RESULT_END:
		return put_end(store, &result->end, result->type == RESULT_SYNC);
	}
}

int store_put(struct store *store, const struct result *result)
{
	assert(store->in_transaction);
	if (!store->sql.status)
		put_result(store, result);
	return store->sql.status;
}

static sqlite3_stmt *find_run(struct store *store, const struct input_info *info)
{
	return sql_run(&store->sql, "SELECT id, interval_ns FROM v_run WHERE host = ? AND uid = ?",
		       SQL_NAME(info->host), SQL_TEXT(info->uid));
}

int store_find_run(struct store *store, const struct input_info *info, struct stored_run *out)
{
	sqlite3_stmt *row = find_run(store, info);

	*out = (struct stored_run){ .knows_interval =
					    row && sqlite3_column_type(row, 1) != SQLITE_NULL };
	if (out->knows_interval)
		out->interval_ns = sql_amount(&store->sql, row, 1);
	if (row)
		append_find_missing(&store->sql, sql_integer(row), &out->missing,
				    &out->missing_count);
	return store->sql.status;
}

static void forget_run(struct store *store)
{
	quota_rows_done(&store->quotas);
	samples_done(&store->samples);
	stints_done(&store->stints);
	append_done(&store->append);
	lives_done(&store->lives);
	paths_done(&store->paths);
	processes_done(&store->processes);
}

int store_begin_run(struct store *store, const struct input_info *info, const struct names *names,
		    const struct store_plan *plan)
{
	struct sql *sql = &store->sql;
	bool has_earlier = sql_exists(find_run(store, info));
	int64_t host_id = sql_find_or_add(sql, "SELECT id FROM t_host WHERE name = ?",
					  "INSERT INTO t_host VALUES (NULL, ?)",
					  SQL_VALUES(SQL_NAME(info->host)));

	forget_run(store);
	sql_run(sql,
		"INSERT INTO t_run (host_id, uid, kind, min_wait_ns, interval_ns)"
		" VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (host_id, uid)"
		" DO UPDATE SET min_wait_ns = max(min_wait_ns, ?4), interval_ns = ?5",
		SQL_INT(host_id), SQL_TEXT(info->uid), SQL_TEXT(info->kind),
		SQL_INT(min_u64(plan->min_wait_ns, INT64_MAX)), SQL_INT(plan->interval_ns));
	store->run_id = sql_integer(find_run(store, info));
	store->plan = *plan;
	store->processes = (struct processes){ .sql = sql, .names = names };
	paths_init(&store->paths, &store->processes, host_id, LIST_ADD);
	store->lives = (struct lives){ .paths = &store->paths, .run_id = store->run_id };
	append_init(&store->append, sql, store->run_id, has_earlier);
	stints_init(&store->stints, &store->lives, &store->append, &store->processes,
		    store->is_new && plan->min_wait_ns != NOT_SEEN);
	store->samples = (struct samples){ .sql = sql };
	store->quotas = (struct quota_rows){ .sql = sql, .sign = LIST_ADD };
	store->is_new = false;
	return sql->status;
}

int store_end_run(struct store *store, const struct input_result *result)
{
	sql_run(&store->sql, "UPDATE t_run SET has_wakeups = ? WHERE id = ?",
		SQL_INT(result->has_wakeups), SQL_INT(store->run_id));
	return store->sql.status;
}

int64_t store_changed_from_ns(const struct store *store)
{
	return store->changed_from_ns;
}

int store_commit(struct store *store)
{
	assert(store->in_transaction);
	store->in_transaction = false;
	store->total_changes = sqlite3_total_changes(store->sql.db);
	return db_end(&store->sql);
}

/* Gives whether another connection has committed since the last time. */
static bool begin(struct store *store)
{
	int64_t before = store->data_version;

	store->changed_from_ns = db_begin(&store->sql) ? INT64_MIN : INT64_MAX;
	store->in_transaction = true;
	store->data_version = sql_integer(sql_run(&store->sql, "PRAGMA data_version"));
	return store->data_version != before;
}

int store_go_on(struct store *store)
{
	assert(!store->in_transaction);
	/* A compact on this connection may have dropped what the cache names. */
	if (sqlite3_total_changes(store->sql.db) != store->total_changes)
		processes_done(&store->processes);
	if (begin(store))
		sql_fail(&store->sql, -EAGAIN, "another program has written to the database");
	return store->sql.status;
}

int store_new(sqlite3 *db, bool is_new, struct error *err, struct store **out)
{
	struct store *store = calloc(1, sizeof(*store));
	int ret;

	if (!store)
		return error_nomem(err);
	store->sql = (struct sql){ .db = db, .err = err };
	store->is_new = is_new;
	begin(store);
	ret = store->sql.status;
	if (ret < 0)
		store_free(store);
	else
		*out = store;
	return ret;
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
