// SPDX-License-Identifier: Apache-2.0
/*
 * A script for clickhouse-client: clickhouse.sql, then INSERT statements of a line each. All that
 * is known of a cgroup in a window is one row, so a later export of that window replaces it whole.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "analyze/output/export/rows.h"

/* Each INSERT makes a part on the server, which would rather have few. */
#define ROWS_PER_INSERT 20000

static const unsigned char definitions[] = {
#include "analyze/output/export/clickhouse.sql.inc"
};

/* clang-format off */
static const char insert_windows[] =
	"INSERT INTO perfreel.windows (host, run, key_ns, kind, cgroup, revision, start_ns,"
	" duration_ns, complete, traced_ns, gap_ns, preemption_only, waits, total_ns, min_ns, max_ns,"
	" unmeasured, censored, max_censored_ns, run_ns, histogram.ns, histogram.waits, blame.cause,"
	" blame.culprit, blame.wait_ns, blame.estimated, counters.event, counters.unit,"
	" counters.value, counters.duration_ns, counters.status, counters.scope, counters.origin,"
	" counters.gauge, counters.scaled) VALUES ";

static const char insert_gaps[] =
	"INSERT INTO perfreel.gaps (host, run, start_ns, end_ns, cpu, reason, lost_events) VALUES ";

/* Always one row. */
static const char latency_sql[] =
	"SELECT " DB_HISTOGRAM ", unmeasured, censored + open, max(max_censored_ns, max_open_ns),"
	" run_ns, open "
	"FROM (SELECT 1)"
	" LEFT JOIN t_window_latency ON window_id = ?1 AND path_id = ?2 AND subtree = 0";

static const char blame_sql[] =
	"SELECT cause, p.path, wait_ns, cause = 'throttled' "
	"FROM v_window_blame b LEFT JOIN t_path p ON p.id = b.culprit_id "
	"WHERE window_id = ?1 AND path_id = ?2 ORDER BY 1, 2";

static const char gaps_sql[] =
	"SELECT r.host, r.uid, g.start_ns, g.end_ns, g.cpu, g.reason, g.lost_events "
	"FROM t_gap g JOIN v_run r ON r.id = g.run_id ORDER BY 1, 2, 3, 4, 5, 6, 7";

static const char recut_sql[] =
	"SELECT 1 FROM t_window WHERE kind = 'interval'"
	" AND run_id IN (SELECT run_id FROM t_window WHERE kind = 'recorded')";
/* clang-format on */

enum {
	L_BUCKETS = 4,
	L_OPEN = 9
};
enum {
	B_CAUSE,
	B_CULPRIT,
	B_WAIT,
	B_ESTIMATED,
	B_COLUMNS
};
enum {
	G_HOST,
	G_RUN,
	G_START,
	G_END,
	G_CPU,
	G_REASON,
	G_LOST,
	G_COLUMNS
};
enum {
	C_EVENT,
	C_UNIT,
	C_VALUE,
	C_DURATION,
	C_STATUS,
	C_SCOPE,
	C_ORIGIN,
	C_GAUGE,
	C_SCALED,
	C_COLUMNS
};

struct script {
	struct exporter *ex;
	sqlite3_stmt *latency;
	sqlite3_stmt *blame;
	struct histogram histogram;
	char *text;
	uint32_t rows; /* in the open INSERT */
	bool left_out;
};

/* A semicolon is escaped too, since clients differ in how they look for a statement's end. */
static void print_string(FILE *out, const char *text)
{
	putc('\'', out);
	for (; *text; text++) {
		if (*text == '\'' || *text == '\\' || *text == ';')
			fprintf(out, "\\x%02x", *text);
		else
			putc(*text, out);
	}
	putc('\'', out);
}

static int print_column(struct script *script, sqlite3_stmt *stmt, int column, bool is_text)
{
	if (!is_text)
		fprintf(script->ex->out, "%" PRIu64, export_u64(script->ex, stmt, column));
	else if (export_text(script->ex, stmt, column, &script->text) == 0)
		print_string(script->ex->out, script->text);
	else
		return -ENOMEM;
	return 0;
}

static void close_insert(struct script *script)
{
	if (script->rows)
		fputs(";\n", script->ex->out);
	script->rows = 0;
}

static void open_row(struct script *script, const char *insert)
{
	if (script->rows == ROWS_PER_INSERT)
		close_insert(script);
	fputs(script->rows++ ? "," : insert, script->ex->out);
	putc('(', script->ex->out);
}

/* Of two rows for one window, the longer wins, and then the one that left no wait open. */
static void print_window(FILE *out, const struct row *row, bool has_open_waits)
{
	print_string(out, row->host);
	putc(',', out);
	print_string(out, row->run);
	fprintf(out, ",%" PRIu64 ",", row->key_ns);
	print_string(out, row->kind);
	putc(',', out);
	print_string(out, row->cgroup);
	fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d,%" PRIu64 ",%" PRIu64 ",%d",
		row->duration_ns * 2 + !has_open_waits, row->start_ns, row->duration_ns,
		row->complete, row->traced_ns, row->gap_ns, row->traced && !row->has_wakeups);
}

static void print_buckets(FILE *out, const struct histogram *histogram, bool counts)
{
	const char *comma = "";

	fputs(",[", out);
	histogram_for_each(bucket, histogram) {
		uint64_t lo_ns = histogram_lo_ns(bucket);
		uint64_t middle_ns = lo_ns + (histogram_lo_ns(bucket + 1) - lo_ns) / 2;

		fprintf(out, "%s%" PRIu64, comma,
			counts ? histogram_at(histogram, bucket) : middle_ns);
		comma = ",";
	}
	putc(']', out);
}

static int print_latency(struct script *script)
{
	struct exporter *ex = script->ex;
	int ret = 0;

	histogram_clear(&script->histogram);
	if (!db_is_null(script->latency, L_BUCKETS))
		ret = db_merge_histogram(script->latency, 0, &script->histogram, ex->err);
	for (int column = 0; column < L_OPEN; column++)
		if (column != L_BUCKETS)
			fprintf(ex->out, ",%" PRIu64, export_u64(ex, script->latency, column));
	print_buckets(ex->out, &script->histogram, false);
	print_buckets(ex->out, &script->histogram, true);
	return ret;
}

/* An array for each column, so the few rows are read once for each. */
static int print_blame(struct script *script)
{
	int ret = 0;

	for (int column = 0; ret == 0 && column < B_COLUMNS; column++) {
		const char *comma = "";

		sqlite3_reset(script->blame);
		fputs(",[", script->ex->out);
		while (ret == 0 && (ret = export_step(script->ex, script->blame)) > 0) {
			fputs(comma, script->ex->out);
			ret = print_column(script, script->blame, column, column <= B_CULPRIT);
			comma = ",";
		}
		putc(']', script->ex->out);
	}
	return ret;
}

static void print_counter(FILE *out, const struct row_counter *counter, int column)
{
	switch (column) {
	case C_EVENT:
		print_string(out, counter->name);
		break;
	case C_UNIT:
		print_string(out, counter->unit);
		break;
	case C_VALUE:
		fputs(row_has_value(counter) ? export_double(counter->real).s : "nan", out);
		break;
	case C_DURATION:
		fprintf(out, "%" PRIu64, counter->duration_ns);
		break;
	case C_STATUS:
		print_string(out, row_status_name(counter));
		break;
	case C_SCOPE:
		print_string(out, counter->self_only ? "self" : "subtree");
		break;
	case C_ORIGIN:
		print_string(out, row_origin_name(counter));
		break;
	default:
		fprintf(out, "%d", column == C_GAUGE ? counter->gauge : row_is_scaled(counter));
	}
}

static void print_counters(FILE *out, const struct row *row)
{
	for (int column = 0; column < C_COLUMNS; column++) {
		fputs(",[", out);
		for (size_t i = 0; i < row->counter_count; i++) {
			fputs(i ? "," : "", out);
			print_counter(out, &row->counters[i], column);
		}
		putc(']', out);
	}
}

static int write_row(const struct row *row, void *context)
{
	struct script *script = context;
	struct exporter *ex = script->ex;
	int ret;

	if (!row->has_key) {
		script->left_out = true;
		return 0;
	}
	row_bind(row, script->latency);
	row_bind(row, script->blame);
	ret = db_step(script->latency, ex->err);
	if (ret < 0)
		return ret;
	open_row(script, insert_windows);
	print_window(ex->out, row, export_u64(ex, script->latency, L_OPEN));
	ret = print_latency(script) ?: print_blame(script);
	if (ret < 0)
		return ret;
	print_counters(ex->out, row);
	putc(')', ex->out);
	return 0;
}

static int write_gap(struct script *script, sqlite3_stmt *stmt)
{
	open_row(script, insert_gaps);
	for (int column = 0; column < G_COLUMNS; column++) {
		fputs(column ? "," : "", script->ex->out);
		if (column == G_CPU && db_is_null(stmt, column))
			fputs("-1", script->ex->out);
		else if (print_column(script, stmt, column, column <= G_RUN || column == G_REASON))
			return -ENOMEM;
	}
	putc(')', script->ex->out);
	return 0;
}

static int write_script(struct script *script)
{
	struct exporter *ex = script->ex;
	sqlite3_stmt *gaps = NULL;
	int ret;

	fputs((const char *)definitions, ex->out);
	ret = rows_walk(ex, ROWS_DIRECT, write_row, script);
	if (ret < 0)
		return ret;
	close_insert(script);
	ret = db_query(ex->db, &gaps, ex->err, gaps_sql, "");
	while (ret == 0 && (ret = export_step(ex, gaps)) > 0)
		ret = write_gap(script, gaps);
	close_insert(script);
	sqlite3_finalize(gaps);
	return ret;
}

int export_clickhouse(struct exporter *ex)
{
	struct script script = { .ex = ex };
	int ret = export_require_dates(ex, "clickhouse") ?: export_exists(ex, recut_sql);

	if (ret > 0)
		ret = error_set(ex->err, -EINVAL,
				"windows that --interval cut from a recording would be counted on "
				"top of its own in ClickHouse; analyze it without --interval");
	if (ret == 0)
		ret = db_query(ex->db, &script.latency, ex->err, latency_sql, "");
	if (ret == 0)
		ret = db_query(ex->db, &script.blame, ex->err, blame_sql, "");
	if (ret == 0)
		ret = write_script(&script);
	if (ret == 0 && script.left_out && !ex->quiet)
		message("the data starts between two windows; the time up to the next is left out, "
			"since another export could count it too");
	sqlite3_finalize(script.latency);
	sqlite3_finalize(script.blame);
	histogram_done(&script.histogram);
	free(script.text);
	return ret;
}
