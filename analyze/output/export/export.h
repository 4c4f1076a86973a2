/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The export formats, and what they share. Each streams from the database in an order made of
 * names and times alone, never of row ids, so that the same data always gives the same bytes.
 */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_EXPORT_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_EXPORT_H

#include <stdio.h>

#include "analyze/store/db.h"

/* Of a window w of a run r. In any other input, a window without a length is an instant. */
#define UNKNOWN_DURATION "w.duration_ns IS NULL AND r.kind = 'perf stat'"

struct exporter {
	sqlite3 *db;
	FILE *out;
	const char *cgroup; /* a glob, or NULL for all */
	bool last;
	bool bare;
	bool quiet;
	bool invalid; /* the database held a value that perfreel never writes */
	struct error *err;
};

/* These return 0 or -errno. After a failed write they stop early, and leave it to ferror(). */
int export_protobuf(struct exporter *ex);
int export_json(struct exporter *ex);
int export_csv(struct exporter *ex);
int export_perfetto(struct exporter *ex);
int export_clickhouse(struct exporter *ex);
int export_openmetrics(struct exporter *ex);

/* db_step(), which also fails once @ex is invalid, and ends once its output is broken. */
int export_step(struct exporter *ex, sqlite3_stmt *stmt);

/* Prepares @sql, whose parameter ?1, if it has one, is the glob. */
int export_query(struct exporter *ex, sqlite3_stmt **out, const char *sql);

/* Returns 1 if such a query gives a row, 0 if not, or -errno. */
int export_exists(struct exporter *ex, const char *sql);

/* Fails unless all times are since the epoch and all windows have a length, as @format needs. */
int export_require_dates(struct exporter *ex, const char *format);

/* A column that cannot be negative; 0 for NULL. Anything else makes @ex invalid. */
uint64_t export_u64(struct exporter *ex, sqlite3_stmt *stmt, int column);

/* Replaces the heap string *@text by a column, cleaned. Returns 0 or -ENOMEM. */
int export_text(struct exporter *ex, sqlite3_stmt *stmt, int column, char **text);

/* @value / 10^@digits, rounded once, so that every architecture agrees. */
double export_scale(uint64_t value, int digits);

struct export_number {
	char s[32];
};

/* Text that reads back as the finite @value, with no needless digit, and a point or an exponent. */
struct export_number export_double(double value);

#endif
