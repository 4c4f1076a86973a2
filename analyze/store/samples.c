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
static int64_t find_event(struct samples *samples, const struct event_sample *sample)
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

void samples_forget_readings(struct samples *samples)
{
	memset(samples->readings, 0, sizeof(samples->readings));
}

static void write_reading(struct sql *sql, const struct stored_reading *reading)
{
	const struct shared_part *shared = &reading->shared;

	sql_run(sql,
		"INSERT INTO t_reading VALUES (?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?)"
		" ON CONFLICT DO UPDATE SET first_id = ?8, last_id = ?9",
		SQL_INT(shared->window_id), SQL_INT(reading->nth), SQL_INT(shared->start_ns),
		SQL_INT(shared->duration_ns), SQL_INT(shared->status), SQL_INT(shared->self_only),
		SQL_INT(shared->origin), SQL_INT(reading->first_id), SQL_INT(reading->last_id));
}

/* Gives the nth of a reading that has the @shared part and takes in the cgroup. */
static int64_t reading_for(struct samples *samples, const struct shared_part *shared,
			   int64_t cgroup_id)
{
	struct stored_reading *recent = samples->readings, reading;
	size_t at = 0;

	while (at < RECENT_READINGS - 1 && memcmp(&recent[at].shared, shared, sizeof(*shared)) != 0)
		at++;
	reading = recent[at];
	if (memcmp(&reading.shared, shared, sizeof(*shared)) != 0) {
		reading = (struct stored_reading){ *shared, .first_id = cgroup_id,
						   .last_id = cgroup_id };
		reading.nth = sql_integer(sql_run(
			samples->sql, "SELECT max(nth) + 1 FROM t_reading WHERE window_id = ?",
			SQL_INT(shared->window_id)));
		write_reading(samples->sql, &reading);
	} else if (cgroup_id < reading.first_id || cgroup_id > reading.last_id) {
		/* The range doubles, so that many cgroups need few updates. */
		int64_t width = reading.last_id - reading.first_id;

		if (cgroup_id < reading.first_id)
			reading.first_id = cgroup_id - width;
		else
			reading.last_id = cgroup_id + width;
		write_reading(samples->sql, &reading);
	}
	memmove(recent + 1, recent, at * sizeof(*recent));
	*recent = reading;
	return reading.nth;
}

static struct value unless_same(struct value value, struct value before)
{
	bool is_same = value.type == VALUE_INT && before.type == VALUE_INT &&
		       value.integer == before.integer;

	return is_same ? SQL_TEXT("") : value;
}

/* The @counts are value, raw, enabled_ns and running_ns. */
static void write_sample(struct samples *samples, const struct shared_part *shared,
			 int64_t cgroup_id, int64_t event_id, const struct value counts[4])
{
	int64_t nth = reading_for(samples, shared, cgroup_id);

	sql_run(samples->sql, "REPLACE INTO t_sample VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		SQL_INT(shared->window_id), SQL_INT(cgroup_id), SQL_INT(event_id), SQL_INT(nth),
		counts[0], unless_same(counts[1], counts[0]), counts[2],
		unless_same(counts[3], counts[2]));
}

void samples_put(struct samples *samples, int64_t window_id, int64_t cgroup_id,
		 const struct result *result)
{
	const struct event_sample *sample = result->event.sample;
	bool has_value = sample->status == SAMPLE_OK || sample->status == SAMPLE_PARTIAL;
	bool real = sample->flags & SAMPLE_REAL,
	     failed = has_value && real && !isfinite(sample->real);
	struct value value = real ? SQL_REAL(sample->real) : sql_count(sample->count);
	struct shared_part shared = { window_id,
				      (int64_t)(sample->start_ns +
						(uint64_t)result->wall_offset_ns),
				      (int64_t)sample->duration_ns,
				      failed ? SAMPLE_FAILED : sample->status,
				      !!(sample->flags & SAMPLE_SELF_ONLY),
				      sample->origin };
	const struct value counts[] = {
		has_value && !failed ? value : SQL_NULL,
		sample->flags & SAMPLE_HAS_RAW ? sql_count(sample->raw) : SQL_NULL,
		sample->flags & SAMPLE_HAS_ENABLED ? sql_count(sample->enabled_ns) : SQL_NULL,
		sample->flags & SAMPLE_HAS_RUNNING ? sql_count(sample->running_ns) : SQL_NULL,
	};

	write_sample(samples, &shared, cgroup_id, find_event(samples, sample), counts);
}

static struct value number_at(struct sql *sql, sqlite3_stmt *row, int column)
{
	if (sqlite3_column_type(row, column) == SQLITE_FLOAT)
		return SQL_REAL(sqlite3_column_double(row, column));
	return SQL_INT_IF(!sql_is_null(row, column), sql_amount(sql, row, column));
}

void samples_copy(struct sql *sql, const char *text)
{
	struct samples samples = { .sql = sql };

	sql_for_each(row, sql, text, SQL_NULL) {
		struct shared_part shared = {
			sqlite3_column_int64(row, 0),  sqlite3_column_int64(row, 3),
			sqlite3_column_int64(row, 4),  sqlite3_column_int64(row, 9),
			sqlite3_column_int64(row, 10), sqlite3_column_int64(row, 11)
		};
		struct value counts[4];

		for (int i = 0; i < 4; i++)
			counts[i] = number_at(sql, row, 5 + i);
		write_sample(&samples, &shared, sqlite3_column_int(row, 1),
			     sqlite3_column_int64(row, 2), counts);
	}
}

void samples_index_window(struct sql *sql, int64_t window_id)
{
#define SAMPLED "id IN (SELECT cgroup_id FROM t_sample WHERE window_id = ?1)"
	static const char *const steps[] = {
		"UPDATE t_cgroup AS c SET sampled_from = min(coalesce(sampled_from, ?1), ?1),"
		" sampled_to = max(coalesce(sampled_to, ?1), ?1),"
		" counted_window_id = coalesce((SELECT id FROM t_window w WHERE id = ?1 AND complete"
		"  AND EXISTS (SELECT 1 FROM v_count WHERE window_id = ?1 AND cgroup_id = c.id AND status = 0)"
		"  AND NOT EXISTS (SELECT 1 FROM t_window"
		"   WHERE id = counted_window_id AND key_ns > w.key_ns)), counted_window_id)"
		" WHERE " SAMPLED,
		"INSERT OR IGNORE INTO t_window_latency (row_id, cgroup_id)"
		" SELECT (?1 << 28) + 2 * path_id AS wanted, id FROM t_cgroup WHERE " SAMPLED
		" AND (SELECT leaf FROM t_window_latency WHERE row_id = wanted + 1) IS NOT 1"
		" ORDER BY wanted, id DESC",
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(sql, steps[i], SQL_INT(window_id));
}

/* The merged sample covers only the time that has a value, and a gauge's level is its mean. */
void samples_merge(struct sql *sql, const char *ids, int64_t id)
{
/* clang-format off */
#define WINDOWS "window_id IN (SELECT value FROM json_each(?1))"
#define WITH_VALUE(sum) "coalesce(" sum " FILTER (WHERE value NOT NULL), " sum ")"
	static const char *const steps[] = {
		"CREATE TEMP TABLE IF NOT EXISTS merged_sample AS SELECT * FROM v_count LIMIT 0",
		"DELETE FROM temp.merged_sample",
		"INSERT INTO temp.merged_sample"
		" SELECT ?2, cgroup_id, event_id, min(start_ns), " WITH_VALUE("sum(duration_ns)") ","
		" iif(gauge, avg(value), sum(value)), iif(gauge, avg(raw), sum(raw)),"
		" " WITH_VALUE("sum(enabled_ns)") ", " WITH_VALUE("sum(running_ns)") ","
		" iif(count(value), max(status) != 0, max(status)), max(self_only), max(origin)"
		" FROM v_count CROSS JOIN t_event e ON e.id = event_id WHERE " WINDOWS
		" GROUP BY cgroup_id, event_id",
		"DELETE FROM t_sample WHERE " WINDOWS,
		"DELETE FROM t_reading WHERE " WINDOWS,
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(sql, steps[i], SQL_TEXT(ids), SQL_INT(id));
	samples_copy(sql, "SELECT * FROM temp.merged_sample");
}
