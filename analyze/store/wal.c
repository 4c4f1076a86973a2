// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/wal.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER_READ_VERSION 19 /* the offset of a byte that is 2 in WAL mode */
#define QUIET_TRIES 30
#define QUIET_PAUSE_MS 10

static bool header_says_wal(sqlite3 *db)
{
	sqlite3_file *file = NULL;
	uint8_t version = 0;

	sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
	if (file && file->pMethods)
		file->pMethods->xRead(file, &version, 1, HEADER_READ_VERSION);
	return version == 2;
}

/* SQLite looks for a log when a read begins. */
static bool uses_log(struct sql *sql)
{
	sql_exists(sql_run(sql, "PRAGMA schema_version"));
	return sql_exists(
		sql_run(sql, "SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'wal'"));
}

/* Another writer may have put a copy in the file's place while this one waited for its lock. */
static void check_in_place(struct sql *sql)
{
	int moved = 0;

	if (!sql->status)
		sqlite3_file_control(sql->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	if (moved)
		sql_fail(sql, -EBUSY, "the database is in use; try again later");
}

void wal_check_absent(struct sql *sql)
{
	check_in_place(sql);
	if (uses_log(sql))
		sql_fail(sql, -EBUSY, "the database is in use; try again later");
}

/* Whoever may use the database must be able to use these. */
static int make_beside(const char *path, const char *suffix, off_t size, struct error *err)
{
	char name[PATH_MAX + 8];
	struct stat st;
	int fd, ret = 0;

	snprintf(name, sizeof(name), "%s%s", path, suffix);
	if (stat(path, &st))
		return error_from_errno(err, "cannot read %s", path);
	fd = open(name, O_CREAT | O_WRONLY | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0 && (errno == EACCES || errno == EROFS))
		return sql_read_only(err);
	if (fd < 0)
		return error_from_errno(err, "cannot write %s", name);
	fchmod(fd, st.st_mode & 0666);
	/* Not every user and file system can give a file away, and SQLite goes on then too. */
	(void)!fchown(fd, geteuid() ? (uid_t)-1 : st.st_uid, st.st_gid);
	if (ftruncate(fd, size))
		ret = error_from_errno(err, "cannot write %s", name);
	close(fd);
	return ret;
}

/*
 * Nobody may be reading when the log appears, or it would go unseen. Waiting for the lock
 * would hold new readers up, so this only tries.
 */
static void try_making_log(struct sql *sql)
{
	const char *path = sqlite3_db_filename(sql->db, "main");
	int code;

	sqlite3_busy_timeout(sql->db, 0);
	code = sqlite3_exec(sql->db, "BEGIN EXCLUSIVE", NULL, NULL, NULL);
	if (code != SQLITE_OK && code != SQLITE_BUSY)
		sql_check(sql, sql_error(sql->db, sql->err));
	sqlite3_busy_timeout(sql->db, SQL_BUSY_TIMEOUT_MS);
	if (code != SQLITE_OK) {
		sqlite3_sleep(QUIET_PAUSE_MS);
		return;
	}
	check_in_place(sql);
	/* An empty file counts as absent, and one shorter than a header as an empty log. */
	if (!uses_log(sql) && !sql->status) {
		sql->status = make_beside(path, "-shm", 0, sql->err) ?:
				      make_beside(path, "-wal", 1, sql->err);
		if (sql->status)
			wal_remove(path);
	}
	sql_script(sql, "ROLLBACK");
}

int wal_start(sqlite3 *db, struct error *err)
{
	struct sql sql = { .db = db, .err = err };

	if (sqlite3_db_readonly(db, "main"))
		return sql_read_only(err);
	for (int tries = 0; !uses_log(&sql) && !sql.status; tries++) {
		if (tries == QUIET_TRIES)
			sql.status = error_set(err, -ETXTBSY, "the database is being read");
		else
			try_making_log(&sql);
	}
	/* A limit of 0 would let the log seem absent. */
	sql_script(&sql, "PRAGMA journal_size_limit = 16777216");
	return sql_done(&sql);
}

void wal_merge(sqlite3 *db)
{
	sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

int wal_vacuum(sqlite3 *db, struct error *err)
{
	struct sql sql = { .db = db, .err = err };
	bool was_plain = !header_says_wal(db) && uses_log(&sql);
	int code = SQLITE_BUSY;

	sql_script(&sql, "VACUUM");
	wal_merge(db);
	/* VACUUM writes WAL into the header, which can be undone only while nobody reads. */
	if (!sql.status && was_plain) {
		sqlite3_busy_timeout(db, 0);
		for (int tries = 0; tries < QUIET_TRIES && code == SQLITE_BUSY; tries++) {
			sqlite3_sleep(tries ? QUIET_PAUSE_MS : 0);
			code = sqlite3_exec(db, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
		}
		sqlite3_busy_timeout(db, SQL_BUSY_TIMEOUT_MS);
		if (code != SQLITE_OK)
			message("another program has the database open, so it stays in WAL mode; before "
				"you put it on read-only media, run 'PRAGMA journal_mode = DELETE' on it");
	}
	return sql_done(&sql);
}

bool wal_is_missing(sqlite3 *db)
{
	return header_says_wal(db) &&
	       access(sqlite3_filename_wal(sqlite3_db_filename(db, "main")), F_OK);
}

/* Calls @act on each file that SQLite may keep beside @path. Gives whether it succeeded on any. */
static bool for_each_leftover(const char *path, int (*act)(const char *name))
{
	static const char *const suffixes[] = { "-journal", "-wal", "-shm" };
	char name[PATH_MAX + 16];
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(name, sizeof(name), "%s%s", path, suffixes[i]);
		any |= !act(name);
	}
	return any;
}

static int look_for(const char *name)
{
	return access(name, F_OK);
}

bool wal_has_leftovers(const char *path)
{
	return for_each_leftover(path, look_for);
}

void wal_remove(const char *path)
{
	for_each_leftover(path, unlink);
}
