// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/samples.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/model/event_scope.h"

struct known_event {
	char *name;
	char *unit;
	bool gauge;
	int64_t id;
};

void samples_done(struct samples *samples)
{
	for (size_t i = 0; i < samples->count; i++) {
		free(samples->events[i].name);
		free(samples->events[i].unit);
	}
	free(samples->events);
	*samples = (struct samples){ 0 };
}

static int64_t add_event(struct samples *samples, const struct event_sample *sample, bool gauge)
{
	struct event_scope scope = event_scope_of(sample->event);
	struct known_event *event;

	if (array_reserve(&samples->events, &samples->capacity, samples->count + 1)) {
		sql_check(samples->sql, -ENOMEM);
		return 0;
	}
	event = &samples->events[samples->last = samples->count++];
	*event = (struct known_event){ strdup(sample->event), strdup(sample->unit), gauge, 0 };
	sql_check(samples->sql, event->name && event->unit ? 0 : -ENOMEM);
	event->id = sql_find_or_add(
		samples->sql, "SELECT id FROM t_event WHERE name = ? AND unit = ? AND gauge = ?",
		"INSERT INTO t_event VALUES (NULL, ?, ?, ?, ?, ?, ?)",
		SQL_VALUES(SQL_NAME(sample->event), SQL_NAME(sample->unit), SQL_INT(gauge),
			   SQL_TEXT(scope.generic), SQL_NAME(scope.pmu), SQL_TEXT(scope.modes)));
	return event->id;
}

/* Samples come by event or by cgroup, so the event is the last one's or the one after it. */
static int64_t event_id(struct samples *samples, const struct event_sample *sample)
{
	bool gauge = sample->flags & SAMPLE_GAUGE;

	for (size_t i = 0; i < samples->count; i++) {
		const struct known_event *event = &samples->events[samples->last];

		if (event->gauge == gauge && !strcmp(event->name, sample->event) &&
		    !strcmp(event->unit, sample->unit))
			return event->id;
		samples->last = (samples->last + 1) % samples->count;
	}
	return add_event(samples, sample, gauge);
}

void samples_put(struct samples *samples, int64_t window_id, int64_t cgroup_id,
		 const struct result *result)
{
	const struct event_sample *sample = result->event.sample;
	bool has_value = sample->status == SAMPLE_OK || sample->status == SAMPLE_PARTIAL;
	bool real = sample->flags & SAMPLE_REAL,
	     failed = has_value && real && !isfinite(sample->real);
	struct value value = real ? SQL_REAL(sample->real) : sql_count(sample->count);
	int64_t id = event_id(samples, sample);

	sql_run(samples->sql, "REPLACE INTO t_sample VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		SQL_INT(window_id), SQL_INT(cgroup_id), SQL_INT(id),
		SQL_INT(sample->start_ns + (uint64_t)result->wall_offset_ns),
		SQL_INT_IF(sample->duration_ns, sample->duration_ns),
		has_value && !failed ? value : SQL_NULL,
		sample->flags & SAMPLE_HAS_RAW ? sql_count(sample->raw) : SQL_NULL,
		sample->flags & SAMPLE_HAS_ENABLED ? sql_count(sample->enabled_ns) : SQL_NULL,
		sample->flags & SAMPLE_HAS_RUNNING ? sql_count(sample->running_ns) : SQL_NULL,
		SQL_INT(failed ? SAMPLE_FAILED : sample->status),
		SQL_INT(!!(sample->flags & SAMPLE_SELF_ONLY)), SQL_INT(sample->origin));
}

void samples_index_window(struct sql *sql, int64_t window_id)
{
#define SAMPLED \
	"(SELECT cgroup_id, min(status) = 0 AS ok FROM t_sample WHERE window_id = ?1 GROUP BY 1)"
	if (!sql_exists(
		    sql_run(sql, "SELECT 1 FROM t_sample WHERE window_id = ?", SQL_INT(window_id))))
		return;
	sql_for_each(row, sql, "SELECT cgroup_id, ok FROM " SAMPLED " ORDER BY 1 DESC",
		     SQL_INT(window_id)) {
		const struct value values[] = { SQL_INT(window_id),
						SQL_INT(sqlite3_column_int64(row, 0)),
						SQL_INT(sqlite3_column_int(row, 1)) };

		sql_step(
			sql,
			"UPDATE t_cgroup SET sampled_from = min(coalesce(sampled_from, ?1), ?1),"
			" sampled_to = max(coalesce(sampled_to, ?1), ?1),"
			" counted_window_id = coalesce((SELECT id FROM t_window w"
			"  WHERE id = ?1 AND ?3 AND complete AND NOT EXISTS (SELECT 1 FROM t_window"
			"   WHERE id = counted_window_id AND key_ns > w.key_ns)), counted_window_id)"
			" WHERE id = ?2",
			values, ARRAY_SIZE(values));
		if (!sql_exists(sql_step(sql,
					 "SELECT 1 FROM t_cgroup c CROSS JOIN t_window_latency l"
					 " ON l.window_id = ?1 AND l.path_id = c.path_id"
					 " WHERE c.id = ?2 AND (subtree OR leaf)",
					 values, ARRAY_SIZE(values))))
			sql_step(
				sql,
				"INSERT INTO t_window_latency (window_id, path_id, subtree, cgroup_id)"
				" SELECT ?1, path_id, 1, id FROM t_cgroup WHERE id = ?2",
				values, ARRAY_SIZE(values));
	}
}

/* The merged sample covers only the time that has a value, and a gauge's level is its mean. */
void samples_merge(struct sql *sql, const char *ids, int64_t id)
{
#define WINDOWS "window_id IN (SELECT value FROM json_each(?1))"
#define WITH_VALUE(sum) "coalesce(" sum " FILTER (WHERE value NOT NULL), " sum ")"
	sql_run(sql,
		"REPLACE INTO t_sample SELECT ?2, cgroup_id, event_id, min(start_ns),"
		" " WITH_VALUE(
			"sum(duration_ns)") ","
					    " CASE WHEN gauge THEN avg(value) ELSE sum(value) END,"
					    " CASE WHEN gauge THEN avg(raw) ELSE sum(raw) END,"
					    " " WITH_VALUE("sum(enabled_ns)") ", " WITH_VALUE(
						    "sum(running_ns)") ","
								       " CASE WHEN count(value) THEN max(status) != 0 ELSE max(status) END,"
								       " max(self_only), max(origin)"
								       " FROM t_sample CROSS JOIN t_event e ON e.id = event_id WHERE " WINDOWS
								       " GROUP BY cgroup_id, event_id",
		SQL_TEXT(ids), SQL_INT(id));
	sql_run(sql, "DELETE FROM t_sample WHERE " WINDOWS " AND window_id != ?2", SQL_TEXT(ids),
		SQL_INT(id));
}
