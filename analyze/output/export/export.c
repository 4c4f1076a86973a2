// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/export.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format/base/text.h"

int export_step(struct exporter *ex, sqlite3_stmt *stmt)
{
	if (ex->invalid)
		return error_set(
			ex->err, -EBADMSG,
			"the database holds an impossible value; analyze its inputs again");
	return ferror(ex->out) ? 0 : db_step(stmt, ex->err);
}

int export_query(struct exporter *ex, sqlite3_stmt **out, const char *sql)
{
	return db_query(ex->db, out, ex->err, sql, strstr(sql, "?1") ? "s" : "", ex->cgroup);
}

int export_exists(struct exporter *ex, const char *sql)
{
	sqlite3_stmt *stmt = NULL;
	int ret = export_query(ex, &stmt, sql);

	if (ret >= 0)
		ret = db_step(stmt, ex->err);
	sqlite3_finalize(stmt);
	return ret;
}

int export_require_dates(struct exporter *ex, const char *format)
{
	int ret = export_exists(ex, "SELECT 1 FROM t_run WHERE clock != 'epoch'");

	if (ret > 0)
		return error_set(ex->err, -EINVAL,
				 "--format %s needs dates, and an input has none; "
				 "give it one with perfreel analyze --start",
				 format);
	if (ret == 0)
		ret = export_exists(
			ex,
			"SELECT 1 FROM t_window w JOIN t_run r ON r.id = w.run_id WHERE " UNKNOWN_DURATION);
	if (ret > 0)
		return error_set(ex->err, -EINVAL,
				 "--format %s needs durations, and an input has none; "
				 "give it one with perfreel analyze --duration",
				 format);
	return ret;
}

uint64_t export_u64(struct exporter *ex, sqlite3_stmt *stmt, int column)
{
	int type = sqlite3_column_type(stmt, column);
	int64_t value = sqlite3_column_int64(stmt, column);

	if (type == SQLITE_NULL || (type == SQLITE_INTEGER && value >= 0))
		return (uint64_t)value;
	ex->invalid = true;
	return 0;
}

int export_text(struct exporter *ex, sqlite3_stmt *stmt, int column, char **text)
{
	bool is_null = db_is_null(stmt, column);
	const char *raw = is_null ? "" : (const char *)sqlite3_column_text(stmt, column);

	if (raw && *text && strcmp(raw, *text) == 0)
		return 0;
	free(*text);
	*text = raw ? text_clean_dup(raw) : NULL;
	return *text ? 0 : error_nomem(ex->err);
}

double export_scale(uint64_t value, int digits)
{
	struct export_number text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64 "e-%d", value, digits);
	return strtod(text.s, NULL);
}

struct export_number export_double(double value)
{
	struct export_number text;
	int length = 0;

	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		length = snprintf(text.s, sizeof(text.s), "%.*g", digits, value);
		if (strtod(text.s, NULL) == value)
			break;
	}
	if (!strpbrk(text.s, ".e"))
		memcpy(text.s + length, ".0", sizeof(".0"));
	return text;
}
