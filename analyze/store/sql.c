// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/sql.h"

#include <stdarg.h>
#include <stdlib.h>

#include "format/base/limits.h"
#include "format/base/text.h"

int sql_read_only(struct error *err)
{
	return error_set(
		err, -EACCES,
		"the database is read-only; you must be able to write both it and its folder");
}

/* The failure has ended the transaction, so that no longer tells. */
static bool is_reader(sqlite3 *db)
{
	sqlite3_stmt *stmt = NULL;
	bool reads = sqlite3_prepare_v2(db, "PRAGMA query_only", -1, &stmt, NULL) == SQLITE_OK &&
		     sqlite3_step(stmt) == SQLITE_ROW && sqlite3_column_int(stmt, 0);

	sqlite3_finalize(stmt);
	return reads;
}

/* A reader, and a database with no name, write only to the folder that SQLite picks. */
int sql_no_room(sqlite3 *db, struct error *err)
{
	const char *name = sqlite3_db_filename(db, "main");

	if (name && *name && !is_reader(db))
		return error_set(err, -ENOSPC,
				 "no room for the database; free some, or keep fewer waits with "
				 "--min-wait");
	return error_set(err, -ENOSPC,
			 "no room for temporary files in %s; free some, or set TMPDIR to a larger "
			 "folder",
			 getenv("SQLITE_TMPDIR")  ?:
				 getenv("TMPDIR") ?:
						    "/var/tmp");
}

int sql_error(sqlite3 *db, struct error *err)
{
	const char *text = sqlite3_errmsg(db);
	int code = sqlite3_errcode(db), errnum = 0;

	/* SQLite does not say why the system refused, and takes a failed read for corruption. */
	if (code == SQLITE_IOERR || code == SQLITE_CORRUPT)
		sqlite3_file_control(db, "main", SQLITE_FCNTL_LAST_ERRNO, &errnum);
	if (errnum && (code == SQLITE_IOERR || errnum == EIO))
		return error_set(err, -EIO, "database: %s", strerror(errnum));
	switch (code) {
	case SQLITE_NOMEM:
		return error_nomem(err);
	case SQLITE_FULL:
		return sql_no_room(db, err);
	case SQLITE_BUSY:
		return error_set(err, -EBUSY, "the database is in use; try again later");
	case SQLITE_READONLY:
		return sql_read_only(err);
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return error_set(err, -EBADMSG, "%s; make it again with 'perfreel analyze'", text);
	default:
		return error_set(err, -EIO, "database: %s", text);
	}
}

void sql_check(struct sql *sql, int ret)
{
	if (ret < 0 && !sql->status)
		sql->status = ret == -ENOMEM ? error_nomem(sql->err) : ret;
}

static void check_code(struct sql *sql, int code)
{
	if (code != SQLITE_OK && !sql->status)
		sql->status =
			code == SQLITE_NOMEM ? error_nomem(sql->err) : sql_error(sql->db, sql->err);
}

void sql_end_rows(struct sql *sql)
{
	intmap_for_each(entry, &sql->statements)
		sqlite3_reset(entry->ptr);
}

void sql_script(struct sql *sql, const char *text)
{
	if (!sql->status)
		check_code(sql, sqlite3_exec(sql->db, text, NULL, NULL, NULL));
}

void sql_runf(struct sql *sql, const char *format, ...)
{
	sqlite3_stmt *stmt = NULL;
	va_list args;
	char *text;

	if (sql->status)
		return;
	va_start(args, format);
	text = sqlite3_vmprintf(format, args);
	va_end(args);
	check_code(sql, text ? sqlite3_prepare_v2(sql->db, text, -1, &stmt, NULL) : SQLITE_NOMEM);
	sql_next(sql, stmt);
	sqlite3_finalize(stmt);
	sqlite3_free(text);
}

sqlite3_stmt *sql_prepare(struct sql *sql, const char *text)
{
	struct intmap_entry *entry;
	sqlite3_stmt *stmt = NULL;

	if (sql->status)
		return NULL;
	entry = intmap_obtain(&sql->statements, (uintptr_t)text);
	if (!entry) {
		sql_check(sql, -ENOMEM);
		return NULL;
	}
	if (!entry->ptr || strcmp(sqlite3_sql(entry->ptr), text)) {
		sqlite3_finalize(entry->ptr);
		check_code(sql, sqlite3_prepare_v2(sql->db, text, -1, &stmt, NULL));
		entry->ptr = stmt;
	}
	sqlite3_reset(entry->ptr);
	return entry->ptr;
}

static int bind(sqlite3_stmt *stmt, int index, const struct value *value)
{
	char *clean;

	switch (value->type) {
	case VALUE_INT:
		return sqlite3_bind_int64(stmt, index, value->integer);
	case VALUE_REAL:
		return sqlite3_bind_double(stmt, index, value->real);
	case VALUE_TEXT:
		return sqlite3_bind_text(stmt, index, value->text, -1, SQLITE_STATIC);
	case VALUE_UNTRUSTED:
		clean = text_escape(value->text);
		return clean ? sqlite3_bind_text(stmt, index, clean, -1, free) : SQLITE_NOMEM;
	case VALUE_BLOB:
		return sqlite3_bind_blob64(stmt, index, value->blob, value->size, SQLITE_STATIC);
	default:
		return sqlite3_bind_null(stmt, index);
	}
}

sqlite3_stmt *sql_next(struct sql *sql, sqlite3_stmt *row)
{
	int code = row && !sql->status ? sqlite3_step(row) : SQLITE_DONE;

	if (code != SQLITE_ROW) {
		check_code(sql, code == SQLITE_DONE ? SQLITE_OK : code);
		return NULL;
	}
	/* Ending text with a NUL may allocate. Do it now, while a failure can be told. */
	for (int i = 0, count = sqlite3_column_count(row); i < count; i++)
		if (sqlite3_column_type(row, i) == SQLITE_TEXT && !sqlite3_column_text(row, i))
			check_code(sql, SQLITE_NOMEM);
	return sql->status ? NULL : row;
}

sqlite3_stmt *sql_step(struct sql *sql, const char *text, const struct value *values, size_t count)
{
	sqlite3_stmt *stmt = sql_prepare(sql, text);

	count = min_u64(count, (size_t)sqlite3_bind_parameter_count(stmt));
	for (size_t i = 0; i < count && !sql->status; i++)
		check_code(sql, bind(stmt, (int)i + 1, &values[i]));
	return sql_next(sql, stmt);
}

bool sql_exists(sqlite3_stmt *row)
{
	sqlite3_reset(row);
	return row;
}

int64_t sql_integer(sqlite3_stmt *row)
{
	int64_t value = row ? sqlite3_column_int64(row, 0) : 0;

	sqlite3_reset(row);
	return value;
}

int64_t sql_find_or_add(struct sql *sql, const char *find, const char *add,
			const struct value *values, size_t count)
{
	int64_t id = sql_integer(sql_step(sql, find, values, count));

	if (id)
		return id;
	sql_step(sql, add, values, count);
	return sql->status ? 0 : sqlite3_last_insert_rowid(sql->db);
}

int64_t sql_last_id(struct sql *sql, const char *text)
{
	return sql_integer(sql_step(sql, text, NULL, 0)) & (INT64_MAX >> 29);
}

void sql_damaged(struct sql *sql, sqlite3_stmt *row, int column)
{
	sql_fail(
		sql, -EBADMSG,
		"the database is damaged: %s holds an impossible value; analyze the recording again",
		sqlite3_column_name(row, column) ?: "a column");
}

static int64_t read_integer(struct sql *sql, sqlite3_stmt *row, int column, int64_t least)
{
	int type = sqlite3_column_type(row, column);
	int64_t value = sqlite3_column_int64(row, column);

	if ((type == SQLITE_INTEGER || type == SQLITE_NULL) && value >= least)
		return value;
	sql_damaged(sql, row, column);
	return 0;
}

uint64_t sql_amount(struct sql *sql, sqlite3_stmt *row, int column)
{
	return (uint64_t)read_integer(sql, row, column, 0);
}

int64_t sql_time(struct sql *sql, sqlite3_stmt *row, int column)
{
	return read_integer(sql, row, column, 1 - (int64_t)LIMIT_TIME_NS);
}

const char *sql_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column) ?: "";
}

const char *sql_clean(struct sql *sql, sqlite3_stmt *row, int column, char **text)
{
	const char *raw =
		sql_is_null(row, column) ? "" : (const char *)sqlite3_column_text(row, column);

	if (raw && *text && !strcmp(raw, *text))
		return *text;
	free(*text);
	*text = raw ? text_clean_dup(raw) : NULL;
	sql_check(sql, *text ? 0 : -ENOMEM);
	return *text ?: "";
}

bool sql_next_pair(struct sql *sql, sqlite3_stmt *row, int column, struct packed_reader *pair)
{
	const uint8_t *blob = sqlite3_column_blob(row, column);
	int ret = packed_next(pair, blob, blob ? (size_t)sqlite3_column_bytes(row, column) : 0);

	if (ret < 0)
		sql_damaged(sql, row, column);
	return ret > 0 && !sql->status;
}

void sql_histogram(struct sql *sql, sqlite3_stmt *row, int column, struct histogram *histogram)
{
	uint64_t waits = sql_amount(sql, row, column), total_ns = sql_amount(sql, row, column + 1);
	uint64_t min_ns = sql_amount(sql, row, column + 2),
		 max_ns = sql_amount(sql, row, column + 3);
	const uint8_t *blob = sqlite3_column_blob(row, column + 4);
	size_t size = blob ? (size_t)sqlite3_column_bytes(row, column + 4) : 0;
	struct packed_reader bucket = { 0 };
	uint64_t seen = 0;
	int ret;

	while ((ret = packed_next(&bucket, blob, size)) > 0 && bucket.key < HISTOGRAM_BUCKETS) {
		sql_check(sql, histogram_add_bucket(histogram, (uint32_t)bucket.key, bucket.value));
		seen += bucket.value;
	}
	if (ret || seen != waits || max_ns < min_ns)
		sql_damaged(sql, row, column + 4);
	else
		histogram_add_totals(histogram, waits, total_ns, min_ns, max_ns);
}

int sql_done(struct sql *sql)
{
	intmap_for_each(entry, &sql->statements)
		sqlite3_finalize(entry->ptr);
	intmap_done(&sql->statements);
	return sql->status;
}
