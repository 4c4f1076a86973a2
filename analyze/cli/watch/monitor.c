// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/watch/monitor.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "analyze/cli/now.h"
#include "analyze/output/text/live.h"
#include "analyze/query/incidents.h"

/* It says that it is behind past the first, and that it has caught up within the second. */
#define BEHIND_NS SECONDS(10)
#define CURRENT_NS SECONDS(4)
/* Longer than the pause of Mesos's duty cycle. */
#define STARVED_NS SECONDS(90)
/* Of an incident that goes on, this much is saved. */
#define SAVED_PART_NS SECONDS(6)
#define TABLE_NS SECONDS(5)
#define TABLE_MARGIN_LINES 4
#define CLEAR_SCREEN "\033[H\033[2J"

/* The windows that start in a stretch, at a cost that does not grow with the database. */
static struct scope scope_between(int64_t from_ns, int64_t to_ns)
{
	return (struct scope){ .from = { { MOMENT_DATE, from_ns }, .is_strict = true },
			       .to.moment = { MOMENT_DATE, to_ns },
			       .only_present = true };
}

/* A window that the data cuts short will be completed later, so it is not the latest yet. */
static int64_t latest_end_ns(struct sql *sql)
{
	return sql_integer(sql_run(sql,
				   "SELECT start_ns + duration_ns FROM windows WHERE complete "
				   "ORDER BY window_id DESC LIMIT 1",
				   SQL_NULL));
}

void monitor_fail(struct monitor *monitor, const struct error *err)
{
	monitor->health.failures++;
	message("%s", err->text);
}

static int publish(struct monitor *monitor, bool now, struct error *err)
{
	monitor->health.saved = monitor->saver.saved;
	monitor->health.saves_skipped = monitor->saver.skipped;
	monitor->health.saves_failed = monitor->saver.failed;
	return publisher_update(monitor->publisher, &monitor->health, now, err);
}

void monitor_publish(struct monitor *monitor, bool now)
{
	struct error err;

	if (publish(monitor, now, &err) < 0)
		monitor_fail(monitor, &err);
}

int monitor_init(struct monitor *monitor, sqlite3 *db, struct error *err)
{
	struct sql sql = { .db = db, .err = err };

	monitor->shows_table = !monitor->quiet && isatty(STDOUT_FILENO);
	monitor->last_window_ns = now_ns(CLOCK_MONOTONIC);
	monitor->health.latest_ns = monitor->seen_ns = monitor->told_ns = latest_end_ns(&sql);
	return sql_done(&sql)							      ?:
		       (monitor->saver.folder ? saver_init(&monitor->saver, err) : 0) ?:
		       publisher_new(&monitor->publishing, &monitor->publisher, err)  ?:
		       publish(monitor, true, err);
}

void monitor_done(struct monitor *monitor)
{
	saver_advance(&monitor->saver, INT64_MAX);
	if (monitor->publisher && monitor->health.latest_ns)
		monitor_publish(monitor, true);
	publisher_free(monitor->publisher);
}

static void say_incident(struct buf *text, sqlite3_stmt *row)
{
	say(text, "an incident at %s in ", units_date(sqlite3_column_int64(row, 0)).s);
	say_clean(text, sql_text(row, 2));
	say(text, ": ");
	say_clean(text, sql_text(row, 3));
	for (int column = 4; column <= 5 && !sql_is_null(row, column); column++) {
		say(text, ", ");
		say_clean(text, sql_text(row, column));
	}
}

/* One may be found some windows after it began, so the recent ones are looked at again. */
static void take_incidents(struct monitor *monitor, struct sql *sql, int64_t from_ns)
{
	int64_t told_ns = monitor->told_ns;
	struct buf text = { 0 };

	sql_for_each(
		row, sql,
		"SELECT start_ns, min(end_ns, start_ns + ?2), cgroup, cause, culprit, culprit_comm "
		"FROM" INCIDENTS_FROM "ORDER BY start_ns, delay_ns DESC",
		SQL_INT(from_ns - SAVER_SPAN_NS), SQL_INT(SAVED_PART_NS)) {
		int64_t start_ns = sql_time(sql, row, 0);

		buf_clear(&text);
		say_incident(&text, row);
		if (start_ns > told_ns && !monitor->quiet)
			message("%s", said(&text));
		if (start_ns > monitor->told_ns)
			monitor->told_ns = start_ns;
		saver_mark(&monitor->saver, start_ns, sql_time(sql, row, 1), said(&text));
	}
	buf_done(&text);
}

static void judge_triggers(struct monitor *monitor, struct sql *sql, int64_t from_ns)
{
	struct buf reason = { 0 };

	sql_for_each(row, sql,
		     "SELECT start_ns, start_ns + duration_ns FROM windows "
		     "WHERE start_ns >= ? AND start_ns < ? AND duration_ns > 0 ORDER BY start_ns",
		     SQL_INT(from_ns), SQL_INT(monitor->seen_ns)) {
		int64_t start_ns = sql_time(sql, row, 0), end_ns = sql_time(sql, row, 1);
		struct scope scope = scope_between(start_ns, end_ns);
		int ret;

		buf_clear(&reason);
		ret = triggers_judge(&monitor->triggers, sql->db, &scope, &reason, sql->err);
		sql_check(sql, ret);
		if (ret > 0)
			saver_mark(&monitor->saver, start_ns, end_ns, said(&reason));
	}
	buf_done(&reason);
}

/* The start of the window in which @ns lies, which may be longer than the table's span. */
static int64_t window_start_ns(sqlite3 *db, int64_t ns)
{
	struct error ignored;
	struct sql sql = { .db = db, .err = &ignored };
	int64_t start_ns = sql_integer(
		sql_run(&sql,
			"SELECT iif(start_ns + duration_ns > ?1, start_ns, ?1) FROM windows "
			"WHERE start_ns <= ?1 ORDER BY start_ns DESC LIMIT 1",
			SQL_INT(ns)));

	sql_done(&sql);
	return start_ns ?: ns;
}

static int show_table(const struct monitor *monitor, sqlite3 *db, struct error *err)
{
	struct scope scope =
		scope_between(window_start_ns(db, monitor->seen_ns - TABLE_NS), monitor->seen_ns);
	struct winsize size = { 0 };
	struct summary summary = { 0 };
	int ret = summary_load(&summary, db, &scope, err);

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	if (!ret) {
		printf(CLEAR_SCREEN "%s to %s UTC%s\n\n",
		       units_duration((uint64_t)(summary.range.end_ns - summary.range.start_ns)).s,
		       units_date(monitor->seen_ns).s, monitor->is_behind ? ", catching up" : "");
		/* A long name takes a line of its own. */
		ret = live_print(&summary,
				 max_u64(sub_or_zero(size.ws_row, TABLE_MARGIN_LINES) / 2, 5),
				 stdout, err);
		fflush(stdout);
	}
	summary_done(&summary);
	return ret;
}

static void refresh_table(struct monitor *monitor, sqlite3 *db)
{
	struct error err;

	if (!monitor->shows_table || monitor->shown_ns == monitor->seen_ns ||
	    now_ns(CLOCK_MONOTONIC) < monitor->table_due_ns)
		return;
	monitor->shown_ns = monitor->seen_ns;
	monitor->table_due_ns = now_ns(CLOCK_MONOTONIC) + SECONDS(1) / 2;
	if (show_table(monitor, db, &err) < 0)
		monitor_fail(monitor, &err);
}

static void check_lag(struct monitor *monitor)
{
	int64_t lag_ns = now_ns(CLOCK_REALTIME) - monitor->health.latest_ns;

	if (lag_ns > BEHIND_NS && !monitor->is_behind && !monitor->quiet)
		message("%s behind the recorder, and catching up",
			units_duration((uint64_t)lag_ns).s);
	if (lag_ns < CURRENT_NS && monitor->is_behind && !monitor->quiet)
		message("caught up");
	monitor->is_behind = lag_ns > (monitor->is_behind ? CURRENT_NS : BEHIND_NS);
	monitor->health.has_caught_up |= !monitor->is_behind;
}

static void take_new_windows(struct monitor *monitor, struct sql *sql)
{
	struct scope scope = scope_between(monitor->seen_ns, monitor->health.latest_ns);
	int64_t from_ns = monitor->seen_ns;

	monitor->seen_ns = monitor->health.latest_ns;
	sql_check(sql, publisher_add(monitor->publisher, sql->db, &scope, sql->err));
	take_incidents(monitor, sql, from_ns);
	if (monitor->triggers.count)
		judge_triggers(monitor, sql, from_ns);
}

void monitor_take_windows(struct monitor *monitor, sqlite3 *db)
{
	struct error err;
	struct sql sql = { .db = db, .err = &err };
	int64_t latest_ns = latest_end_ns(&sql), before_ns = monitor->health.latest_ns;

	if (latest_ns && latest_ns != before_ns) {
		monitor->health.latest_ns = latest_ns;
		monitor->last_window_ns = now_ns(CLOCK_MONOTONIC);
		monitor->is_starved = false;
		check_lag(monitor);
		/* Windows are chosen by their time, and must not be taken twice. */
		if (latest_ns > monitor->seen_ns)
			take_new_windows(monitor, &sql);
		else if (latest_ns < before_ns)
			message("the clock was set back; metrics and saving resume at %s UTC",
				units_date(monitor->seen_ns).s);
	}
	if (sql_done(&sql) < 0)
		monitor_fail(monitor, &err);
	saver_advance(&monitor->saver, monitor->seen_ns);
	refresh_table(monitor, db);
	monitor_publish(monitor, false);
}

void monitor_idle(struct monitor *monitor, sqlite3 *db)
{
	int64_t since_ns = now_ns(CLOCK_MONOTONIC) - monitor->last_window_ns;

	if (since_ns > STARVED_NS && !monitor->is_starved) {
		monitor->is_starved = true;
		message("no window for %s; is perfreel-record writing to %s?",
			units_duration((uint64_t)since_ns).s, monitor->saver.source);
	}
	monitor->is_behind = false;
	monitor->health.has_caught_up = true;
	/* What comes after a silence may come too late for --keep. */
	if (since_ns > CURRENT_NS)
		saver_advance(&monitor->saver, INT64_MAX);
	refresh_table(monitor, db);
	monitor_publish(monitor, false);
}
