// SPDX-License-Identifier: Apache-2.0
/*
 * Some windows stay as they are, and divide the others into stretches: those of an incident, and
 * those that an --append may still add to. In a stretch, the windows of each kind become one.
 */
#include "analyze/store/merge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/store/samples.h"

#define IDS "(SELECT value FROM json_each(?1))"

struct old_window {
	int64_t id;
	int64_t start_ns;
	int64_t end_ns;
	char kind;    /* its first letter */
	bool is_new;  /* to this interval */
	bool is_open; /* an append may add to it */
};

struct label_span {
	int64_t from_ns;
	int64_t to_ns;
};

struct merger {
	const struct old_run *run;
	struct sql *sql;
	int64_t edge_ns;
	int64_t interval_ns;
	struct merge_counts *counts;
	struct paths paths;
	struct quota_rows quotas;
	struct label_span *incidents; /* by their start */
	size_t incident_count;
	size_t incident_capacity;
	size_t next_incident;
	struct old_window *windows; /* of one interval, by their start */
	size_t count;
	size_t capacity;
	struct buf ids; /* a JSON array */
};

static void load_incidents(struct merger *merger, int64_t from_ns)
{
	sql_for_each(row, merger->sql,
		     "SELECT start_ns, end_ns FROM t_incident CROSS JOIN t_path p ON p.id = path_id"
		     " WHERE end_ns > ? AND host_id = ? ORDER BY +start_ns",
		     SQL_INT(from_ns), SQL_INT(merger->run->host_id)) {
		if (array_reserve(&merger->incidents, &merger->incident_capacity,
				  merger->incident_count + 1))
			return sql_check(merger->sql, -ENOMEM);
		merger->incidents[merger->incident_count++] =
			(struct label_span){ sql_time(merger->sql, row, 0),
					     sql_time(merger->sql, row, 1) };
	}
}

/* The start of the first incident that ends after @from_ns, which may only grow from call to call.
 */
static int64_t next_incident_ns(struct merger *merger, int64_t from_ns)
{
	for (; merger->next_incident < merger->incident_count; merger->next_incident++)
		if (merger->incidents[merger->next_incident].to_ns > from_ns)
			return merger->incidents[merger->next_incident].from_ns;
	return INT64_MAX;
}

static void load_windows(struct merger *merger, int64_t from_ns)
{
	merger->count = 0;
	sql_for_each(row, merger->sql,
		     "SELECT id, start_ns, " WINDOW_END ", kind, compacted_ns < ?3, NOT EXISTS"
		     " (SELECT 1 FROM t_span WHERE run_id = ?1 AND last_window_id IS NOT w.id"
		     "  AND coalesce(key_ns, from_ns) + coalesce(duration_ns, 0) <= to_ns"
		     "  AND (duration_ns NOT NULL OR kind = 'between')"
		     "  AND (coalesce(key_ns, from_ns) >= from_ns OR from_ns = (SELECT min(from_ns)"
		     "   FROM t_span WHERE run_id = ?1) AND key_ns + duration_ns > from_ns))"
		     " FROM t_window w WHERE start_ns BETWEEN ?2 AND ?2 + (?3 - 1) AND +run_id = ?1"
		     " AND " WINDOW_END " <= ?4 ORDER BY start_ns, id",
		     SQL_INT(merger->run->id), SQL_INT(from_ns), SQL_INT(merger->interval_ns),
		     SQL_INT(merger->edge_ns)) {
		if (array_reserve(&merger->windows, &merger->capacity, merger->count + 1))
			return sql_check(merger->sql, -ENOMEM);
		merger->windows[merger->count++] = (struct old_window){
			sqlite3_column_int64(row, 0),  sql_time(merger->sql, row, 1),
			sql_time(merger->sql, row, 2), *sql_text(row, 3),
			sqlite3_column_int(row, 4),    sqlite3_column_int(row, 5),
		};
	}
}

/* Keeps each cgroup's longest wait of the windows, for the window @id, and notes its run. */
static void thin_waits(struct merger *merger, const char *ids, int64_t id, struct label_span span)
{
#define MERGED_WAITS                                  \
	"start_ns BETWEEN ?5 AND ?6 AND " WAIT_WINDOW \
	" IN (SELECT value FROM json_each(?3)) AND " OF_RUN
	static const char *const steps[] = {
		"DELETE FROM temp.kept_wait",
		"INSERT INTO temp.kept_wait SELECT start_ns, stint, max(wait_ns), place, waker, stint_id"
		" FROM t_wait CROSS JOIN t_stint t ON t.id = stint_id"
		" WHERE " MERGED_WAITS " GROUP BY cgroup_id",
		"DELETE FROM t_wait WHERE " MERGED_WAITS,
		"INSERT INTO t_wait SELECT start_ns, stint, wait_ns,"
		" ?4 - " WAIT_SECONDS " << 15 | (place & 32767), waker FROM temp.kept_wait",
		"INSERT OR IGNORE INTO temp.kept_turn SELECT start_ns + wait_ns, stint_id FROM temp.kept_wait",
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(merger->sql, steps[i], SQL_INT(merger->run->id),
			SQL_INT(merger->run->is_alone), SQL_TEXT(ids), SQL_INT(id),
			SQL_INT(span.from_ns), SQL_INT(span.to_ns));
}

/* The steps take the windows' ids, the one that stays, the interval, the run and their end. */
static void merge_rows(struct merger *merger, const char *ids, int64_t id, int64_t end_ns)
{
	static const char *const steps[] = {
		"REPLACE INTO t_cpu_stat SELECT ?2, path_id, quota_ns, period_ns, sum(periods),"
		" sum(throttled_periods), sum(throttled_ns), burst_ns FROM t_cpu_stat"
		" WHERE window_id IN " IDS " GROUP BY path_id HAVING max(window_id)",
		"DELETE FROM t_cpu_stat WHERE window_id IN " IDS " AND window_id != ?2",
		"REPLACE INTO t_pressure SELECT ?2, path_id, resource, max(cgroup_id), sum(some_ns),"
		" sum(full_ns) FROM t_pressure WHERE window_id IN " IDS
		" GROUP BY path_id, resource",
		"DELETE FROM t_pressure WHERE window_id IN " IDS " AND window_id != ?2",

		"UPDATE t_window SET (duration_ns, complete, traced_ns, gap_ns, events, switches, merged)"
		" = (SELECT sum(duration_ns), min(complete), sum(traced_ns), sum(gap_ns),"
		"  iif(count(events) = count(*), sum(events), NULL),"
		"  iif(count(events) = count(*), sum(switches), NULL), sum(max(merged, 1))"
		"  FROM t_window WHERE id IN " IDS "), compacted_ns = max(compacted_ns, ?3),"
		" merged_end_ns = ?5 WHERE id = ?2",
		"DELETE FROM t_window WHERE id IN " IDS " AND id != ?2",
		"UPDATE t_run SET last_window_id = ?2 WHERE id = ?4 AND last_window_id IN " IDS,
		"UPDATE t_cgroup SET counted_window_id = ?2 WHERE counted_window_id IN " IDS
		" AND id IN (SELECT cgroup_id FROM t_sample WHERE window_id = ?2)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(merger->sql, steps[i], SQL_TEXT(ids), SQL_INT(id),
			SQL_INT(merger->interval_ns), SQL_INT(merger->run->id), SQL_INT(end_ns));
}

/* Lists the windows of the kind of @first, up to @end. Gives NULL if none of them is new. */
static const char *list_kind(struct merger *merger, const struct old_window *first,
			     const struct old_window *end, int64_t *out_end_ns)
{
	bool any_is_new = false;
	char text[24];

	buf_clear(&merger->ids);
	for (const struct old_window *window = first; window < end; window++) {
		if (window->kind != first->kind)
			continue;
		any_is_new |= window->is_new;
		*out_end_ns = window->end_ns;
		buf_put(&merger->ids, text,
			(size_t)snprintf(text, sizeof(text), "%c%" PRId64,
					 window == first ? '[' : ',', window->id));
	}
	buf_put(&merger->ids, "]", 2);
	sql_check(merger->sql, merger->ids.failed ? -ENOMEM : 0);
	return any_is_new && !merger->ids.failed ? (const char *)merger->ids.data : NULL;
}

static void merge_kind(struct merger *merger, const struct old_window *first,
		       const struct old_window *end)
{
	struct label_span span = { first->start_ns, 0 };
	const char *ids = list_kind(merger, first, end, &span.to_ns);
	struct window_target target = { .id = first->id };

	if (!ids)
		return;
	/* A wait is in the window where it ends. A second more allows for a step of the clock. */
	span.from_ns -= (int64_t)NS_PER_S +
			(sql_integer(sql_run(merger->sql,
					     "SELECT max(max_ns) FROM json_each(?) w"
					     " CROSS JOIN t_window_latency ON " ROWS_OF("w.value"),
					     SQL_TEXT(ids))) &
			 INT64_MAX >> 2);
	for (const struct old_window *window = first; window < end; window++) {
		if (window->kind != first->kind)
			continue;
		paths_load_window(&merger->paths, window->id);
		quota_rows_load_window(&merger->quotas, window->id);
		merger->counts->merged++;
	}
	paths_close_window(&merger->paths, target);
	quota_rows_close_window(&merger->quotas, target);
	samples_merge(merger->sql, ids, first->id);
	thin_waits(merger, ids, first->id, span);
	merge_rows(merger, ids, first->id, span.to_ns);
	samples_index_window(merger->sql, first->id);
	merger->counts->made++;
}

/* Keeps the runs that follow the kept waits, each cgroup's longest block, and all near @spare_ns.
 */
static void thin(struct merger *merger, struct label_span span, int64_t spare_ns)
{
#define WITHIN(length) \
	"start_ns >= ?3 AND start_ns < ?4 AND start_ns + " length " <= ?5 AND " OF_RUN
	static const char *const steps[] = {
		"DELETE FROM t_turn WHERE " WITHIN(
			"run_ns") " AND NOT EXISTS (SELECT 1 FROM"
				  " temp.kept_turn k WHERE (k.start_ns, k.stint_id) = (t_turn.start_ns, t_turn.stint_id))",
		"DELETE FROM temp.kept_turn",
		"DELETE FROM t_off_cpu WHERE (start_ns, stint_id) IN (SELECT start_ns, stint_id FROM"
		" (SELECT start_ns, stint_id, row_number() OVER (PARTITION BY cgroup_id, stopped"
		"  ORDER BY duration_ns DESC) AS rank FROM t_off_cpu CROSS JOIN t_stint t"
		"  ON t.id = stint_id WHERE " WITHIN("duration_ns") ") WHERE rank > 1)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(merger->sql, steps[i], SQL_INT(merger->run->id),
			SQL_INT(merger->run->is_alone), SQL_INT(span.from_ns), SQL_INT(span.to_ns),
			SQL_INT(spare_ns));
}

static void merge_stretch(struct merger *merger, struct old_window *first, struct old_window *end,
			  int64_t spare_ns)
{
	struct label_span span = { INT64_MAX, INT64_MIN };
	bool any_is_new = false;
	char kinds[4] = "";

	for (const struct old_window *window = first; window < end; window++)
		any_is_new |= window->is_new;
	for (struct old_window *window = first; any_is_new && window < end; window++) {
		span.from_ns = window->start_ns < span.from_ns ? window->start_ns : span.from_ns;
		span.to_ns = window->end_ns > span.to_ns ? window->end_ns : span.to_ns;
		window->is_new = true;
		if (strchr(kinds, window->kind) || strlen(kinds) == sizeof(kinds) - 1)
			continue;
		kinds[strlen(kinds)] = window->kind;
		merge_kind(merger, window, end);
	}
	if (any_is_new)
		thin(merger, span, spare_ns);
}

static void merge_interval(struct merger *merger, int64_t from_ns)
{
	struct old_window *first, *end;
	int64_t spare_ns = INT64_MAX;

	load_windows(merger, from_ns);
	first = merger->windows;
	end = first + merger->count;
	for (struct old_window *window = first; window < end; window++) {
		int64_t incident_ns = next_incident_ns(merger, window->start_ns);

		if (incident_ns >= window->end_ns && !window->is_open) {
			spare_ns = incident_ns;
			continue;
		}
		merge_stretch(merger, first, window, spare_ns);
		first = window + 1;
		if (!window->is_open)
			sql_run(merger->sql,
				"UPDATE t_window SET compacted_ns = ?2 WHERE id = ?1 AND compacted_ns < ?2",
				SQL_INT(window->id), SQL_INT(merger->interval_ns));
	}
	merge_stretch(merger, first, end, spare_ns);
}

/* The starts of the intervals that have windows to deal with, in order. */
static void find_intervals(struct merger *merger, struct pairs *starts)
{
	sql_for_each(row, merger->sql,
		     "SELECT DISTINCT start_ns - (start_ns % ?2 + ?2) % ?2 FROM t_window w"
		     " INDEXED BY t_window_compacted WHERE run_id = ?1 AND compacted_ns < ?2"
		     " AND start_ns < ?3 AND duration_ns NOT NULL ORDER BY 1",
		     SQL_INT(merger->run->id), SQL_INT(merger->interval_ns),
		     SQL_INT(merger->edge_ns))
		list_add(merger->sql, starts, (uint64_t)sql_time(merger->sql, row, 0), 1);
}

void merge_run(const struct old_run *run, int64_t edge_ns, int64_t interval_ns,
	       struct merge_counts *counts)
{
	struct merger merger = { run,	  run->sql,
				 edge_ns, interval_ns,
				 counts,  .quotas = { .sql = run->sql, .sign = LIST_ADD } };
	struct pairs starts = { 0 };

	find_intervals(&merger, &starts);
	if (starts.count) {
		sql_script(
			run->sql,
			"CREATE TEMP TABLE IF NOT EXISTS kept_wait (start_ns, stint, wait_ns, place, waker, stint_id);"
			"CREATE TEMP TABLE IF NOT EXISTS kept_turn"
			" (start_ns INTEGER, stint_id INTEGER, PRIMARY KEY (start_ns, stint_id))");
		load_incidents(&merger, (int64_t)starts.items[0].key);
	}
	paths_init(&merger.paths, run->processes, run->host_id, LIST_ADD);
	for (size_t i = 0; i < starts.count && !run->sql->status; i++)
		merge_interval(&merger, (int64_t)starts.items[i].key);
	paths_done(&merger.paths);
	quota_rows_done(&merger.quotas);
	pairs_done(&starts);
	free(merger.incidents);
	free(merger.windows);
	buf_done(&merger.ids);
}
