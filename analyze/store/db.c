// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/db.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/store/fdvfs.h"
#include "analyze/store/pair_text.h"
#include "format/base/limits.h"
#include "format/base/pattern.h"

#define OPEN_FLAGS (SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX)
#define BUSY_TIMEOUT_MS 10000

static const unsigned char schema[] = {
#include "analyze/store/schema.sql.inc"
};

int db_error(sqlite3 *db, struct error *err)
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
		return error_set(err, -ENOSPC,
				 "no room for the database; free some, or keep fewer waits with "
				 "--min-wait");
	case SQLITE_BUSY:
		return error_set(err, -EBUSY, "the database is in use; try again later");
	case SQLITE_READONLY:
		return error_set(
			err, -EACCES,
			"the database is read-only; you must be able to write both it and its folder");
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return error_set(err, -EBADMSG, "%s; make it again with 'perfreel analyze'", text);
	default:
		return error_set(err, -EIO, "database: %s", text);
	}
}

int db_exec(sqlite3 *db, const char *sql, struct error *err)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : db_error(db, err);
}

int db_query(sqlite3 *db, sqlite3_stmt **out, struct error *err, const char *sql, const char *types,
	     ...)
{
	int code = sqlite3_prepare_v2(db, sql, -1, out, NULL), ret;
	va_list args;

	va_start(args, types);
	for (int i = 0; code == SQLITE_OK && types && types[i]; i++)
		code = types[i] == 'i' ? sqlite3_bind_int64(*out, i + 1, va_arg(args, int64_t)) :
					 sqlite3_bind_text(*out, i + 1, va_arg(args, const char *),
							   -1, SQLITE_STATIC);
	va_end(args);
	if (code == SQLITE_OK)
		return 0;
	ret = db_error(db, err);
	sqlite3_finalize(*out);
	*out = NULL;
	return ret;
}

int db_step(sqlite3_stmt *stmt, struct error *err)
{
	sqlite3 *db = sqlite3_db_handle(stmt);
	int code = sqlite3_step(stmt);

	if (code != SQLITE_ROW)
		return code == SQLITE_DONE ? 0 : db_error(db, err);
	/* Ending text with a NUL may allocate. Do it now, while a failure can be told. */
	for (int i = 0, count = sqlite3_column_count(stmt); i < count; i++)
		if (sqlite3_column_type(stmt, i) == SQLITE_TEXT && !sqlite3_column_text(stmt, i))
			return error_nomem(err);
	return 1;
}

const char *db_text(sqlite3_stmt *stmt, int column)
{
	const char *text = (const char *)sqlite3_column_text(stmt, column);

	return text ? text : "";
}

int db_merge_histogram(sqlite3_stmt *stmt, int column, struct histogram *histogram,
		       struct error *err)
{
	int64_t waits = sqlite3_column_int64(stmt, column);
	int64_t total_ns = sqlite3_column_int64(stmt, column + 1);
	int64_t min_ns = sqlite3_column_int64(stmt, column + 2);
	int64_t max_ns = sqlite3_column_int64(stmt, column + 3);
	const char *text = db_text(stmt, column + 4);
	uint64_t bucket, count, seen = 0;
	int ret;

	while ((ret = pair_text_next(&text, &bucket, &count)) > 0 && bucket < HISTOGRAM_BUCKETS) {
		if (histogram_add_bucket(histogram, (uint32_t)bucket, count) < 0)
			return error_nomem(err);
		seen += count;
	}
	if (ret || seen != (uint64_t)waits || (waits | total_ns | min_ns) < 0 || max_ns < min_ns)
		return error_set(err, -EBADMSG,
				 "a histogram in the database is damaged; make the database again "
				 "with 'perfreel analyze'");
	histogram_add_totals(histogram, seen, (uint64_t)total_ns, (uint64_t)min_ns,
			     (uint64_t)max_ns);
	return 0;
}

static void cgroup_match(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const char *pattern = (const char *)sqlite3_value_text(argv[0]);
	const char *path = (const char *)sqlite3_value_text(argv[1]);

	(void)argc;
	if ((!pattern && sqlite3_value_type(argv[0]) != SQLITE_NULL) ||
	    (!path && sqlite3_value_type(argv[1]) != SQLITE_NULL))
		sqlite3_result_error_nomem(context);
	else
		sqlite3_result_int(context, !pattern || (path && pattern_match(pattern, path)));
}

/* Takes the result of opening @db. */
static int configure(sqlite3 *db, int code, struct error *err)
{
	if (code != SQLITE_OK)
		return db_error(db, err);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, 4 * LIMIT_CHUNK_BYTES);
	sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
	code = sqlite3_create_function(db, "cgroup_match", 2,
				       SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, NULL,
				       cgroup_match, NULL, NULL);
	return code == SQLITE_OK ? 0 : db_error(db, err);
}

static int hand_over(sqlite3 *db, int ret, sqlite3 **out)
{
	if (ret < 0)
		sqlite3_close(db);
	else
		*out = db;
	return ret;
}

int db_create(int fd, sqlite3 **out, struct error *err)
{
	sqlite3 *db = NULL;
	int code = fd < 0 ? sqlite3_open_v2("", &db, OPEN_FLAGS, NULL) : fdvfs_open(fd, &db);
	int ret = code == SQLITE_OK ? 0 : db_error(db, err);
	char setup[192];

	/* This comes first, since a defensive connection may not turn the journal off. */
	snprintf(setup, sizeof(setup),
		 "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; BEGIN;"
		 "PRAGMA application_id = %d; PRAGMA user_version = %d",
		 DB_APPLICATION_ID, DB_VERSION);
	if (!ret)
		ret = db_exec(db, setup, err);
	if (!ret)
		ret = configure(db, code, err);
	if (!ret)
		ret = db_exec(db, (const char *)schema, err);
	if (!ret)
		ret = db_exec(db, "COMMIT", err);
	return hand_over(db, ret, out);
}

int db_is_database(const char *path, struct error *err)
{
	static const char magic[] = "SQLite format 3";
	char start[sizeof(magic)] = "";
	struct stat st;
	int fd, ret;

	/* Reading from a pipe would take the bytes away from whoever reads next. */
	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "cannot open %s", path);
	if (read(fd, start, sizeof(start)) < 0)
		ret = error_from_errno(err, "cannot read %s", path);
	else
		ret = !memcmp(start, magic, sizeof(magic));
	close(fd);
	return ret;
}

static int read_pragma(sqlite3 *db, const char *sql, int *out, struct error *err)
{
	sqlite3_stmt *stmt = NULL;
	int ret = db_query(db, &stmt, err, sql, "");

	if (!ret)
		ret = db_step(stmt, err);
	*out = ret > 0 ? sqlite3_column_int(stmt, 0) : 0;
	sqlite3_finalize(stmt);
	return ret < 0 ? ret : 0;
}

static int check_version(sqlite3 *db, struct error *err)
{
	int id, version = 0, ret = read_pragma(db, "PRAGMA application_id", &id, err);

	if (!ret)
		ret = read_pragma(db, "PRAGMA user_version", &version, err);
	if (ret < 0)
		return ret;
	if (id != DB_APPLICATION_ID || version < 1)
		return error_set(err, -EINVAL,
				 "not a perfreel database; 'perfreel analyze' makes one");
	if (version > DB_VERSION)
		return error_set(err, -ENOTSUP,
				 "its schema is version %d, and this perfreel knows only up to %d; "
				 "use a newer perfreel",
				 version, DB_VERSION);
	return 0;
}

/* SQLite keeps the text of each CREATE as it was given. What a user has added is never used. */
static int check_schema(sqlite3 *db, struct error *err)
{
	sqlite3_stmt *stmt = NULL;
	int ret = db_query(db, &stmt, err, "SELECT 1 FROM sqlite_master WHERE sql = ?", "");
	const char *at = (const char *)schema;

	while (ret >= 0 && (at = strstr(at, "\nCREATE "))) {
		at++;
		sqlite3_bind_text(stmt, 1, at, (int)strcspn(at, ";"), SQLITE_STATIC);
		ret = db_step(stmt, err);
		sqlite3_reset(stmt);
		if (!ret)
			ret = error_set(err, -EBADMSG,
					"'%.*s' is missing or was changed; make the database again "
					"with 'perfreel analyze'",
					(int)strcspn(at, "(\n"), at);
	}
	sqlite3_finalize(stmt);
	return ret < 0 ? ret : 0;
}

int db_open(const char *path, bool writable, sqlite3 **out, struct error *err)
{
	char *name = sqlite3_mprintf("%s%s", *path == '/' ? "" : "./", path); /* never a URI */
	sqlite3 *db = NULL;
	int code, ret;

	/* A reader too asks to write, if it may, so that it can undo an --append that was killed.
	 */
	code = name ? sqlite3_open_v2(name, &db, OPEN_FLAGS, NULL) : SQLITE_NOMEM;
	sqlite3_free(name);
	ret = configure(db, code, err);
	if (!ret)
		ret = db_exec(db, "PRAGMA cell_size_check = ON", err);
	if (!ret && !writable)
		ret = db_exec(db, "PRAGMA query_only = ON", err);
	if (!ret)
		ret = check_version(db, err);
	if (!ret)
		ret = check_schema(db, err);
	return hand_over(db, ret < 0 ? error_prefix(err, ret, "%s", path) : 0, out);
}
