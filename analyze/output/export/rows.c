// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/rows.h"

#include <math.h>
#include <stdlib.h>

#include "format/base/limits.h"

/* clang-format off */

/* Follows a table "chosen" of run_id, window_id, path_id, born_ns and a JSON array of lives. */
#define SELECT_ROWS \
	"SELECT r.host, r.uid, p.path, w.kind, w.id, p.id, coalesce(w.start_ns, born_ns) AS at_ns," \
	" w.duration_ns, w.traced_ns, w.gap_ns, w.complete, r.clock = 'epoch', r.has_wakeups," \
	" (w.gap_ns > 0 AND w.traced_ns = 0)" \
	"  OR EXISTS (SELECT 1 FROM t_window_latency WHERE window_id = w.id), lives, w.key_ns," \
	" w.id NOT NULL AND " UNKNOWN_DURATION " " \
	"FROM chosen CROSS JOIN t_path p ON p.id = chosen.path_id" \
	" LEFT JOIN t_window w ON w.id = chosen.window_id" \
	" CROSS JOIN v_run r ON r.id = coalesce(w.run_id, chosen.run_id) " \
	"WHERE cgroup_match(?1, p.path) AND (w.kind IS NOT 'between' OR NOT ?2) " \
	"ORDER BY r.host, at_ns, r.uid, w.kind, w.duration_ns, p.path, w.id"

static const char every_row_sql[] =
	"WITH chosen AS ("
	" SELECT NULL AS run_id, window_id, path_id, NULL AS born_ns,"
	"  json_group_array(life) AS lives"
	" FROM (SELECT window_id, path_id, life"
	"  FROM (SELECT DISTINCT window_id, cgroup_id AS life FROM t_sample)"
	"   CROSS JOIN t_cgroup c ON c.id = life"
	"  UNION ALL SELECT window_id, path_id, NULL FROM t_window_latency WHERE subtree = ?2)"
	" GROUP BY window_id, path_id) " SELECT_ROWS;

/*
 * A run is current unless the host has begun another since its end. A cgroup's window is the last
 * complete one in which it was counted throughout, or else the run's last complete one if the
 * cgroup was there for it. Only a recording tells when a cgroup was born.
 */
static const char last_row_sql[] =
	"WITH extent AS ("
	" SELECT r.id, r.kind, min(s.start_ns) AS start_ns, max(s.end_ns) AS end_ns,"
	"  max(min(s.start_ns)) OVER (PARTITION BY r.host_id, r.clock) AS newest_ns"
	" FROM t_run r LEFT JOIN t_source s ON s.run_id = r.id GROUP BY r.id"
	"), closing AS ("
	" SELECT id, run_id, start_ns, row_number() OVER (PARTITION BY run_id"
	"  ORDER BY kind = 'recorded' DESC, key_ns DESC) AS rank"
	" FROM t_window WHERE complete AND kind != 'between'"
	"), counted AS ("
	" SELECT s.cgroup_id, w.id, max(w.key_ns)"
	" FROM t_sample s CROSS JOIN t_window w ON w.id = s.window_id"
	" WHERE w.complete AND s.status = 0 GROUP BY s.cgroup_id"
	"), chosen AS ("
	" SELECT c.run_id, c.path_id, c.first_ns AS born_ns, json_array(c.id) AS lives,"
	"  coalesce(counted.id, CASE WHEN e.kind != 'reel' OR c.first_ns <= closing.start_ns"
	"   THEN closing.id END) AS window_id"
	" FROM t_cgroup c JOIN extent e ON e.id = c.run_id"
	"  LEFT JOIN closing ON closing.run_id = c.run_id AND closing.rank = 1"
	"  LEFT JOIN counted ON counted.cgroup_id = c.id"
	" WHERE NOT c.removed AND (e.end_ns <= newest_ns AND e.start_ns < newest_ns) IS NOT 1"
	") " SELECT_ROWS;

static const char samples_sql[] =
	"SELECT e.name, e.unit, e.gauge, s.status, s.origin, s.self_only, s.value, s.duration_ns,"
	" s.enabled_ns, s.running_ns "
	"FROM json_each(?2) life"
	" CROSS JOIN t_sample s ON s.window_id = ?1 AND s.cgroup_id = life.value"
	" CROSS JOIN t_event e ON e.id = s.event_id "
	"ORDER BY e.name, e.unit, e.gauge, s.start_ns, s.cgroup_id";

/* clang-format on */

enum {
	R_HOST,
	R_RUN,
	R_PATH,
	R_KIND,
	R_WINDOW,
	R_PATH_ID,
	R_START,
	R_DURATION,
	R_TRACED_NS,
	R_GAP,
	R_COMPLETE,
	R_DATED,
	R_WAKEUPS,
	R_TRACED,
	R_LIVES,
	R_KEY,
	R_UNKNOWN_DURATION
};
enum {
	S_NAME,
	S_UNIT,
	S_GAUGE,
	S_STATUS,
	S_ORIGIN,
	S_SELF,
	S_VALUE,
	S_DURATION,
	S_ENABLED,
	S_RUNNING
};

struct walk {
	struct exporter *ex;
	sqlite3_stmt *rows;
	sqlite3_stmt *samples;
	struct row row;
	size_t counter_capacity;
};

void row_bind(const struct row *row, sqlite3_stmt *stmt)
{
	sqlite3_reset(stmt);
	sqlite3_bind_int64(stmt, 1, row->window_id);
	sqlite3_bind_int64(stmt, 2, row->path_id);
}

const char *row_status_name(const struct row_counter *counter)
{
	static const char *const names[] = { "ok",	"partial", "not_counted", "not_supported",
					     "skipped", "failed" };

	return names[counter->status];
}

const char *row_origin_name(const struct row_counter *counter)
{
	static const char *const names[] = { "cgroup", "threads", "trace" };

	return names[counter->origin];
}

/* A number that is stored as a real where it passes 63 bits. Returns whether *@count is exact. */
static bool read_number(struct exporter *ex, sqlite3_stmt *stmt, int column, uint64_t *count)
{
	double real;

	if (sqlite3_column_type(stmt, column) != SQLITE_FLOAT) {
		*count = export_u64(ex, stmt, column);
		return !db_is_null(stmt, column);
	}
	real = sqlite3_column_double(stmt, column);
	ex->invalid |= !isfinite(real);
	*count = real >= 0x1p64 ? UINT64_MAX : real > 0 ? (uint64_t)round(real) : 0;
	return false;
}

static int read_counter(struct exporter *ex, sqlite3_stmt *stmt, struct row_counter *counter)
{
	counter->gauge = export_u64(ex, stmt, S_GAUGE);
	counter->status = min_u64(export_u64(ex, stmt, S_STATUS), SAMPLE_FAILED);
	counter->origin = min_u64(export_u64(ex, stmt, S_ORIGIN), ORIGIN_TRACE);
	counter->self_only = export_u64(ex, stmt, S_SELF);
	counter->whole = read_number(ex, stmt, S_VALUE, &counter->count);
	counter->real = sqlite3_column_double(stmt, S_VALUE);
	counter->duration_ns = export_u64(ex, stmt, S_DURATION);
	counter->enabled_ns = counter->running_ns = 0;
	if (!db_is_null(stmt, S_ENABLED) && !db_is_null(stmt, S_RUNNING)) {
		read_number(ex, stmt, S_ENABLED, &counter->enabled_ns);
		read_number(ex, stmt, S_RUNNING, &counter->running_ns);
	}
	ex->invalid |= row_has_value(counter) && db_is_null(stmt, S_VALUE);
	if (export_text(ex, stmt, S_NAME, &counter->name) < 0)
		return -ENOMEM;
	return export_text(ex, stmt, S_UNIT, &counter->unit);
}

/* Adds the sample of a path's next life to that of the lives before it. */
static void merge_counter(struct exporter *ex, struct row_counter *into,
			  const struct row_counter *next)
{
	bool had_value = row_has_value(into);

	if (!row_has_value(next)) {
		into->status = had_value ? SAMPLE_PARTIAL : next->status;
		return;
	}
	if (into->status != SAMPLE_OK || next->status != SAMPLE_OK)
		into->status = SAMPLE_PARTIAL;
	if (!had_value || into->gauge)
		*into = (struct row_counter){ .name = into->name,
					      .unit = into->unit,
					      .status = into->status,
					      .gauge = into->gauge,
					      .whole = true };
	into->origin = max_u64(into->origin, next->origin);
	into->self_only |= next->self_only;
	into->whole &=
		!__builtin_add_overflow(into->count, next->count, &into->count) && next->whole;
	into->real += next->real;
	into->duration_ns += next->duration_ns;
	into->enabled_ns += next->enabled_ns;
	into->running_ns += next->running_ns;
	ex->invalid |= !isfinite(into->real);
}

static bool same_event(const struct row_counter *a, const struct row_counter *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->unit, b->unit) == 0 &&
	       a->gauge == b->gauge;
}

static int read_counters(struct walk *walk)
{
	struct exporter *ex = walk->ex;
	struct row *row = &walk->row;
	int ret;

	row->counter_count = 0;
	sqlite3_reset(walk->samples);
	sqlite3_bind_int64(walk->samples, 1, row->window_id);
	if (sqlite3_bind_value(walk->samples, 2, sqlite3_column_value(walk->rows, R_LIVES)))
		return db_error(ex->db, ex->err);
	while ((ret = export_step(ex, walk->samples)) > 0) {
		struct row_counter *next;

		if (array_reserve(&row->counters, &walk->counter_capacity, row->counter_count + 1))
			return error_nomem(ex->err);
		next = &row->counters[row->counter_count];
		if (read_counter(ex, walk->samples, next) < 0)
			return -ENOMEM;
		if (row->counter_count && same_event(next - 1, next))
			merge_counter(ex, next - 1, next);
		else
			row->counter_count++;
		ex->invalid |= row->counter_count > LIMIT_COUNTER_EVENTS;
	}
	return ret;
}

static int read_row(struct walk *walk)
{
	struct exporter *ex = walk->ex;
	sqlite3_stmt *stmt = walk->rows;
	struct row *row = &walk->row;

	if (export_text(ex, stmt, R_HOST, &row->host) || export_text(ex, stmt, R_RUN, &row->run) ||
	    export_text(ex, stmt, R_PATH, &row->cgroup) ||
	    export_text(ex, stmt, R_KIND, &row->kind))
		return -ENOMEM;
	row->window_id = sqlite3_column_int64(stmt, R_WINDOW);
	row->path_id = sqlite3_column_int64(stmt, R_PATH_ID);
	row->has_key = !db_is_null(stmt, R_KEY);
	row->key_ns = export_u64(ex, stmt, R_KEY);
	row->start_ns = export_u64(ex, stmt, R_START);
	row->duration_ns = export_u64(ex, stmt, R_DURATION);
	row->traced_ns = export_u64(ex, stmt, R_TRACED_NS);
	row->gap_ns = export_u64(ex, stmt, R_GAP);
	row->complete = export_u64(ex, stmt, R_COMPLETE);
	row->unknown_duration = export_u64(ex, stmt, R_UNKNOWN_DURATION);
	row->dated = export_u64(ex, stmt, R_DATED);
	row->has_wakeups = export_u64(ex, stmt, R_WAKEUPS);
	row->traced = export_u64(ex, stmt, R_TRACED);
	return read_counters(walk);
}

static void walk_done(struct walk *walk)
{
	for (size_t i = 0; i < walk->counter_capacity; i++) {
		free(walk->row.counters[i].name);
		free(walk->row.counters[i].unit);
	}
	free(walk->row.counters);
	free(walk->row.host);
	free(walk->row.run);
	free(walk->row.cgroup);
	free(walk->row.kind);
	sqlite3_finalize(walk->rows);
	sqlite3_finalize(walk->samples);
}

int rows_walk(struct exporter *ex, enum rows_choice choice,
	      int (*visit)(const struct row *row, void *context), void *context)
{
	struct walk walk = { .ex = ex };
	int ret;

	ret = db_query(ex->db, &walk.rows, ex->err,
		       choice == ROWS_LAST ? last_row_sql : every_row_sql, "si", ex->cgroup,
		       (int64_t)(choice != ROWS_DIRECT));
	if (ret == 0)
		ret = db_query(ex->db, &walk.samples, ex->err, samples_sql, "");
	while (ret == 0 && (ret = export_step(ex, walk.rows)) > 0) {
		ret = read_row(&walk);
		if (ret == 0)
			ret = visit(&walk.row, context);
	}
	walk_done(&walk);
	return ret;
}
