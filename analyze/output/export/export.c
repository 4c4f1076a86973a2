// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/export.h"

#include <stdarg.h>

static void tell_range(struct exporter *ex)
{
	struct buf text = { 0 };

	if (!ex->selection.range.chosen || ferror(ex->out))
		return;
	range_say(&text, &ex->selection.range);
	sql_check(&ex->selection.sql, text.failed ? -ENOMEM : 0);
	export_notice(ex, "took %s", said(&text));
	buf_done(&text);
}

int export_run(struct exporter *ex, export_fn *write, sqlite3 *db, struct error *err)
{
	struct sql *sql = &ex->selection.sql;
	bool began = sqlite3_get_autocommit(db);
	int ret;

	*sql = (struct sql){ .db = db, .err = err };
	if (began)
		sql_script(sql, "BEGIN");
	if (selection_load(&ex->selection) == 0)
		write(ex);
	tell_range(ex);
	ret = selection_done(&ex->selection);
	if (began)
		sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
	return ret;
}

void export_refuse(struct exporter *ex, const char *fmt, ...)
{
	struct sql *sql = &ex->selection.sql;
	va_list args;

	if (sql->status)
		return;
	va_start(args, fmt);
	vsnprintf(sql->err->text, sizeof(sql->err->text), fmt, args);
	va_end(args);
	sql->status = -EINVAL;
}

void export_notice(const struct exporter *ex, const char *fmt, ...)
{
	char text[256];
	va_list args;

	if (ex->quiet || ex->selection.sql.status)
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	message("%s", text);
}

void export_require_dates(struct exporter *ex, const char *format)
{
	if (selection_has(&ex->selection, HAS_NO_DATE))
		export_refuse(ex,
			      "--format %s needs dates, and an input has none; "
			      "give it one with perfreel analyze --start",
			      format);
	if (selection_has(&ex->selection, HAS_NO_DURATION))
		export_refuse(ex,
			      "--format %s needs durations, and an input has none; "
			      "give it one with perfreel analyze --duration",
			      format);
}
