// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/db.h"

#include <sys/stat.h>
#include <unistd.h>

#include "analyze/store/fdvfs.h"
#include "analyze/store/schema.h"
#include "analyze/store/upgrade.h"
#include "analyze/store/wal.h"
#include "format/base/limits.h"
#include "format/base/pattern.h"

#define OPEN_FLAGS (SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI)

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

/* Takes the result of a call on the connection. */
static void check_call(struct sql *sql, int code)
{
	if (code != SQLITE_OK && !sql->status)
		sql->status = sql_error(sql->db, sql->err);
}

static void configure(struct sql *sql)
{
	if (sql->status)
		return;
	sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(sql->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_limit(sql->db, SQLITE_LIMIT_LENGTH, 4 * LIMIT_CHUNK_BYTES);
	sqlite3_busy_timeout(sql->db, SQL_BUSY_TIMEOUT_MS);
	check_call(sql,
		   sqlite3_create_function(sql->db, "cgroup_match", 2,
					   SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY,
					   NULL, cgroup_match, NULL, NULL));
}

static int hand_over(struct sql *sql, sqlite3 **out)
{
	if (sql_done(sql) < 0)
		sqlite3_close(sql->db);
	else
		*out = sql->db;
	return sql->status;
}

static void open_empty(struct sql *sql, int fd)
{
	check_call(sql, fd < 0 ? sqlite3_open_v2("", &sql->db, OPEN_FLAGS, NULL) :
				 fdvfs_open(fd, &sql->db));
	/* This comes first, since a defensive connection may not turn the journal off. */
	sql_script(sql, "PRAGMA journal_mode = OFF; PRAGMA secure_delete = FAST");
	sql_runf(sql, "PRAGMA page_size = %d", DB_PAGE_BYTES);
	configure(sql);
}

int db_create_blank(int fd, sqlite3 **out, struct error *err)
{
	struct sql sql = { .err = err };

	open_empty(&sql, fd);
	return hand_over(&sql, out);
}

static void add_schema(struct sql *sql)
{
	sql_script(sql, "BEGIN");
	schema_create(sql);
	sql_script(sql, "COMMIT");
}

int db_add_schema(sqlite3 *db, struct error *err)
{
	struct sql sql = { .db = db, .err = err };

	add_schema(&sql);
	return sql_done(&sql);
}

int db_create(int fd, sqlite3 **out, struct error *err)
{
	struct sql sql = { .err = err };

	open_empty(&sql, fd);
	add_schema(&sql);
	return hand_over(&sql, out);
}

/* Even a reader asks to write, if it may, so that it can clear up after a writer that was killed.
 */
static void open_file(struct sql *sql, const char *path, const char *parameters)
{
	sqlite3_str *uri = sqlite3_str_new(NULL);
	char *name;

	sqlite3_str_appendall(uri, *path == '/' ? "file:" : "file:./");
	for (; *path; path++)
		sqlite3_str_appendf(uri, "%%%02x", (unsigned char)*path);
	sqlite3_str_appendall(uri, parameters);
	name = sqlite3_str_finish(uri);
	check_call(sql, name ? sqlite3_open_v2(name, &sql->db, OPEN_FLAGS, NULL) : SQLITE_NOMEM);
	sqlite3_free(name);
	configure(sql);
}

/* Closing a descriptor of our own would drop every lock that this process has on the file. */
int db_is_database(const char *path, struct error *err)
{
	static const char magic[] = "SQLite format 3";
	char start[sizeof(magic)] = "";
	struct sql sql = { .err = err };
	sqlite3_file *file;
	struct stat st;

	/* Reading from a pipe would take the bytes away from whoever reads next. */
	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return 0;
	open_file(&sql, path, "?mode=ro");
	if (sql.status && sqlite3_errcode(sql.db) == SQLITE_CANTOPEN)
		sql.status = error_from_code(err, -(sqlite3_system_errno(sql.db) ?: EIO),
					     "cannot open %s", path);
	if (!sql.status && st.st_size >= (off_t)sizeof(start)) {
		sqlite3_file_control(sql.db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
		if (file->pMethods->xRead(file, start, sizeof(start), 0))
			sql.status = error_from_code(err, -EIO, "cannot read %s", path);
	}
	sqlite3_close(sql.db);
	return sql.status ?: !memcmp(start, magic, sizeof(magic));
}

/* Opens the database, and begins the transaction in which all of it is read. Gives its version. */
static int begin_reading(struct sql *sql, const char *path)
{
	static const char begin[] = "BEGIN; PRAGMA cell_size_check = ON; PRAGMA schema_version";

	open_file(sql, path, "");
	sql_script(sql, begin);
	/* A file that somebody has put in WAL mode needs a log, even to be read. */
	if (sql->status && sql->status != -ENOMEM && wal_is_missing(sql->db) &&
	    (sqlite3_errcode(sql->db) == SQLITE_READONLY ||
	     sqlite3_errcode(sql->db) == SQLITE_CANTOPEN)) {
		sqlite3_close(sql->db);
		*sql = (struct sql){ .err = sql->err };
		open_file(sql, path, "?immutable=1");
		sql_script(sql, begin);
	}
	return schema_check(sql);
}

/* Replaces the connection of @sql by one to a copy in @fd, or in a temporary file. */
static void copy(struct sql *sql, int fd)
{
	sqlite3 *source = sql->db;
	sqlite3_backup *backup;

	if (sql_done(sql) < 0)
		return;
	open_empty(sql, fd);
	if (!sql->status) {
		backup = sqlite3_backup_init(sql->db, "main", source, "main");
		if (backup)
			sqlite3_backup_step(backup, -1);
		check_call(sql, backup ? sqlite3_backup_finish(backup) : SQLITE_ERROR);
	}
	sqlite3_close(source);
}

static void open_reader(struct sql *sql, const char *path)
{
	if (begin_reading(sql, path) != SCHEMA_VERSION) {
		copy(sql, -1);
		sql_script(sql, "BEGIN");
		upgrade_run(sql, false);
		sql_script(sql, "COMMIT; BEGIN");
	} else {
		sql_script(sql, "PRAGMA query_only = ON");
	}
}

static void open_writer(struct sql *sql, const char *path)
{
	begin_reading(sql, path);
	sql_script(sql, "COMMIT; PRAGMA secure_delete = FAST");
	if (!sql->status)
		sql->status = wal_start(sql->db, sql->err);
}

int db_open(const char *path, bool writable, sqlite3 **out, struct error *err)
{
	struct sql sql = { .err = err };

	if (writable)
		open_writer(&sql, path);
	else
		open_reader(&sql, path);
	if (sql.status)
		error_format_prefix(err, "%s", path);
	return hand_over(&sql, out);
}

bool db_is_temporary(sqlite3 *db)
{
	return !*(sqlite3_db_filename(db, "main") ?: "");
}

int db_copy(const char *path, int fd, sqlite3 **out_lock, sqlite3 **out, struct error *err)
{
	struct sql lock = { .err = err }, sql = { .err = err };

	open_file(&lock, path, "");
	sql_script(&lock, "BEGIN IMMEDIATE");
	wal_check_absent(&lock);
	if (hand_over(&lock, out_lock) < 0)
		return lock.status;
	begin_reading(&sql, path);
	copy(&sql, fd);
	return hand_over(&sql, out);
}

void db_retire(const char *path)
{
	struct error ignored;
	struct sql sql = { .err = &ignored };

	if (!wal_has_leftovers(path))
		return;
	open_file(&sql, path, "");
	sql_script(&sql, "PRAGMA schema_version");
	sqlite3_close(sql.db);
	wal_remove(path);
}

bool db_begin(struct sql *sql)
{
	bool is_old;

	sql_script(sql, "BEGIN IMMEDIATE");
	is_old = sql_integer(sql_run(sql, "PRAGMA user_version")) != SCHEMA_VERSION &&
		 schema_check(sql) == 1;
	if (is_old)
		upgrade_run(sql, true);
	schema_mark(sql);
	return is_old;
}

int db_end(struct sql *sql)
{
	sql_end_rows(sql);
	sql_script(sql, "COMMIT");
	if (sql->status)
		sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
	return sql->status;
}

int db_settle(sqlite3 *db, struct error *err)
{
	struct sql sql = { .db = db, .err = err };

	wal_merge(db);
	sql_script(&sql, "BEGIN");
	return sql_done(&sql);
}

void db_close(sqlite3 *db)
{
	if (db && sqlite3_get_autocommit(db))
		wal_merge(db);
	sqlite3_close(db);
}
