/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the export formats share. Each streams what query/ gives it, keeps its first failure in
 * ex->selection.sql, and after a failed write stops early and leaves it to ferror().
 */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_EXPORT_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_EXPORT_H

#include <stdio.h>

#include "analyze/query/selection.h"

struct exporter {
	struct selection selection; /* whose sql export_run() fills in */
	FILE *out;
	bool last;
	bool bare;
	bool quiet;
};

typedef void export_fn(struct exporter *ex);

export_fn export_protobuf, export_json, export_csv, export_perfetto, export_clickhouse,
	export_openmetrics;

/* Runs @write on one state of @db, which it borrows. Returns 0 or -errno. */
int export_run(struct exporter *ex, export_fn *write, sqlite3 *db, struct error *err);

/* These two do nothing once the export has failed. */
void export_refuse(struct exporter *ex, const char *fmt, ...) printf_like(2, 3);
void export_notice(const struct exporter *ex, const char *fmt, ...) printf_like(2, 3);

/* Refuses unless all times are since the epoch and all windows have a length, as @format needs. */
void export_require_dates(struct exporter *ex, const char *format);

#endif
