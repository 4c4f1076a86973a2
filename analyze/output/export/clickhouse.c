// SPDX-License-Identifier: Apache-2.0
/*
 * A script for clickhouse-client: clickhouse.sql, then INSERT statements of a line each. All that
 * is known of a cgroup in a window is one row, so a later export of that window replaces it whole.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analyze/output/export/export.h"
#include "analyze/output/number.h"
#include "analyze/query/fleet_tables.h"
#include "analyze/query/window_rows.h"

/* Each INSERT makes a part on the server, which would rather have few. */
#define ROWS_PER_INSERT 20000

static const unsigned char definitions[] = {
#include "analyze/output/export/clickhouse.sql.inc"
};

/* clang-format off */
static const char window_columns[] =
	"host, run, key_ns, kind, cgroup, revision, start_ns,"
	" duration_ns, complete, traced_ns, gap_ns, preemption_only, waits, total_ns, min_ns, max_ns,"
	" unmeasured, censored, max_censored_ns, run_ns, histogram.ns, histogram.waits, blame.cause,"
	" blame.culprit, blame.wait_ns, blame.estimated, counters.event, counters.unit,"
	" counters.value, counters.duration_ns, counters.status, counters.scope, counters.origin,"
	" counters.gauge, counters.scaled";
/* clang-format on */

struct inserts {
	FILE *out;
	uint32_t rows; /* in the open INSERT */
};

/* Prints a comma, and then an array with the outcome of @print for each @item of @items. */
#define PRINT_ARRAY(out, item, items, count, print)                       \
	do {                                                              \
		fputs(",[", out);                                         \
		for (size_t index = 0; index < (count); index++) {        \
			const typeof(*(items)) *(item) = &(items)[index]; \
                                                                          \
			fputs(index ? "," : "", out);                     \
			print;                                            \
		}                                                         \
		putc(']', out);                                           \
	} while (0)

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

static void print_amount(FILE *out, uint64_t amount)
{
	fprintf(out, "%" PRIu64, amount);
}

static void print_amounts(FILE *out, const uint64_t *amounts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(out, ",%" PRIu64, amounts[i]);
}

static void close_insert(struct inserts *inserts)
{
	if (inserts->rows)
		fputs(";\n", inserts->out);
	inserts->rows = 0;
}

static void open_row(struct inserts *inserts, const char *table, const char *columns)
{
	if (inserts->rows == ROWS_PER_INSERT)
		close_insert(inserts);
	if (inserts->rows++)
		fputs(",(", inserts->out);
	else
		fprintf(inserts->out, "INSERT INTO perfreel.%s (%s) VALUES (", table, columns);
}

/* Of two rows for one window, the longer wins, and then the one that left no wait open. */
static void print_window(FILE *out, const struct window_row *row)
{
	const struct window_latency *latency = &row->latency;
	const uint64_t window[] = { row->duration_ns * 2 + !latency->open,
				    row->start_ns,
				    row->duration_ns,
				    row->complete,
				    row->traced_ns,
				    row->gap_ns,
				    row->traced && !row->has_wakeups };
	const uint64_t waits[] = { latency->waits,	     latency->total_ns,	  latency->min_ns,
				   latency->max_ns,	     latency->unmeasured, latency->censored,
				   latency->max_censored_ns, latency->run_ns };

	print_string(out, row->host);
	putc(',', out);
	print_string(out, row->run);
	fprintf(out, ",%" PRIu64 ",", row->key_ns);
	print_string(out, row->kind);
	putc(',', out);
	print_string(out, row->cgroup);
	print_amounts(out, window, ARRAY_SIZE(window));
	print_amounts(out, waits, ARRAY_SIZE(waits));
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

static void print_blame(FILE *out, const struct window_blame *blame, size_t count)
{
	PRINT_ARRAY(out, b, blame, count, print_string(out, b->cause));
	PRINT_ARRAY(out, b, blame, count, print_string(out, b->culprit));
	PRINT_ARRAY(out, b, blame, count, print_amount(out, b->wait_ns));
	PRINT_ARRAY(out, b, blame, count, print_amount(out, b->estimated));
}

static void print_counters(FILE *out, const struct window_counter *all, size_t count)
{
	PRINT_ARRAY(out, c, all, count, print_string(out, c->event.name));
	PRINT_ARRAY(out, c, all, count, print_string(out, c->event.unit));
	PRINT_ARRAY(out, c, all, count, fputs(c->has_value ? number_real(c->real).s : "nan", out));
	PRINT_ARRAY(out, c, all, count, print_amount(out, c->duration_ns));
	PRINT_ARRAY(out, c, all, count, print_string(out, c->status));
	PRINT_ARRAY(out, c, all, count, print_string(out, c->self_only ? "self" : "subtree"));
	PRINT_ARRAY(out, c, all, count, print_string(out, c->origin));
	PRINT_ARRAY(out, c, all, count, print_amount(out, c->event.gauge));
	PRINT_ARRAY(out, c, all, count, print_amount(out, window_counter_is_scaled(c)));
}

static void write_windows(struct exporter *ex)
{
	struct window_rows rows = { .selection = &ex->selection, .choice = WINDOWS_DIRECT };
	struct inserts inserts = { .out = ex->out };
	const struct window_row *row;
	bool unkeyed = false, merged = false;

	while (!ferror(ex->out) && (row = window_rows_next(&rows))) {
		merged |= row->merged;
		unkeyed |= !row->has_key;
		if (!row->has_key || row->merged)
			continue;
		open_row(&inserts, "windows", window_columns);
		print_window(ex->out, row);
		print_buckets(ex->out, &row->histogram, false);
		print_buckets(ex->out, &row->histogram, true);
		print_blame(ex->out, row->blame, row->blame_count);
		print_counters(ex->out, row->counters, row->counter_count);
		putc(')', ex->out);
	}
	close_insert(&inserts);
	window_rows_done(&rows);
	if (unkeyed)
		export_notice(ex, "the data starts between two windows; the time up to the next is "
				  "left out, since another export could count it too");
	if (merged)
		export_notice(ex, "windows that compact merged are left out, since they would be "
				  "counted on top of an earlier export; export before compacting");
}

static void print_value(struct exporter *ex, sqlite3_stmt *row, const char *types, int column,
			char **text)
{
	struct sql *sql = &ex->selection.sql;
	bool is_real = types[column] == FLEET_REAL && !sql_is_null(row, column);
	double real = is_real ? sqlite3_column_double(row, column) : NAN;

	if (types[column] == FLEET_TEXT)
		print_string(ex->out, sql_clean(sql, row, column, text));
	else if (types[column] == FLEET_REAL)
		fputs(isfinite(real) ? number_real(real).s : "nan", ex->out);
	else if (types[column] == FLEET_OPTIONAL && sql_is_null(row, column))
		fputs("-1", ex->out);
	else
		print_amount(ex->out, sql_amount(sql, row, column));
}

/* An array for each column, so the few rows are read once for each. */
static void print_nested(struct exporter *ex, const struct fleet_table *table, sqlite3_stmt *outer,
			 char **text)
{
	int first = (int)strlen(table->types);

	for (int column = 0; table->nested_types[column]; column++) {
		const char *comma = "";

		fputs(",[", ex->out);
		sql_for_each(row, &ex->selection.sql, table->nested_sql,
			     SQL_INT(sqlite3_column_int64(outer, first)),
			     SQL_INT(sqlite3_column_int64(outer, first + 1))) {
			fputs(comma, ex->out);
			print_value(ex, row, table->nested_types, column, text);
			comma = ",";
		}
		putc(']', ex->out);
	}
}

static void write_table(struct exporter *ex, const struct fleet_table *table)
{
	struct inserts inserts = { .out = ex->out };
	char *text = NULL;

	sql_for_each(row, &ex->selection.sql, table->sql, SELECTION_VALUES(&ex->selection)) {
		open_row(&inserts, table->name, table->columns);
		for (int column = 0; table->types[column]; column++) {
			fputs(column ? "," : "", ex->out);
			print_value(ex, row, table->types, column, &text);
		}
		if (table->nested_sql)
			print_nested(ex, table, row, &text);
		putc(')', ex->out);
	}
	close_insert(&inserts);
	free(text);
}

void export_clickhouse(struct exporter *ex)
{
	export_require_dates(ex, "clickhouse");
	if (selection_has(&ex->selection, HAS_RECUT_WINDOWS))
		export_refuse(ex,
			      "windows that --interval cut from a recording would be counted on "
			      "top of its own in ClickHouse; analyze it without --interval");
	if (ex->selection.sql.status)
		return;
	fputs((const char *)definitions, ex->out);
	write_windows(ex);
	for (const struct fleet_table *table = fleet_tables; table->name && !ferror(ex->out);
	     table++)
		write_table(ex, table);
}
