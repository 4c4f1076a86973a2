/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs SQL, and reads rows whose values nobody has vouched for. The first failure is kept, with its
 * text; after it no statement gives a row, so loops end and a caller checks once:
 *
 *	struct sql sql = { .db = db, .err = err };
 *
 *	sql_for_each(row, &sql, "SELECT waits FROM cgroup_latency WHERE host = ?", SQL_TEXT(host))
 *		waits += sql_amount(&sql, row, 0);
 *	return sql_done(&sql);
 */
#ifndef PERFREEL_ANALYZE_STORE_SQL_H
#define PERFREEL_ANALYZE_STORE_SQL_H

#include <sqlite3.h>

#include "analyze/model/histogram.h"
#include "analyze/store/packed.h"
#include "format/base/error.h"
#include "format/base/intmap.h"

#define SQL_BUSY_TIMEOUT_MS 10000

/* These fill @err and return a -errno: for the last failure of @db, and for two of its kinds. */
int sql_error(sqlite3 *db, struct error *err);
int sql_no_room(sqlite3 *db, struct error *err);
int sql_read_only(struct error *err);

/* Starts zeroed but for the first two, which it borrows. */
struct sql {
	sqlite3 *db;
	struct error *err;
	int status;		  /* 0, or the -errno of the first failure */
	struct intmap statements; /* prepared once, by the address of their text */
};

/* Lets go of the statements. Returns the status. */
int sql_done(struct sql *sql);

/* Takes 0 or more, -ENOMEM, or a -errno that has filled the error. */
void sql_check(struct sql *sql, int ret);
/* Fails with @code and a text, unless it has failed already. */
#define sql_fail(sql, code, ...) \
	((sql)->status = (sql)->status ?: error_set((sql)->err, code, __VA_ARGS__))

struct value {
	enum {
		VALUE_NULL,
		VALUE_INT,
		VALUE_REAL,
		VALUE_TEXT,
		VALUE_UNTRUSTED,
		VALUE_BLOB,
	} type;
	union {
		int64_t integer;
		double real;
		const char *text;
		const void *blob;
	};
	size_t size; /* of a blob */
};

#define SQL_NULL ((struct value){ .type = VALUE_NULL })
#define SQL_INT(x) ((struct value){ VALUE_INT, .integer = (int64_t)(x) })
#define SQL_INT_IF(condition, x) ((condition) ? SQL_INT(x) : SQL_NULL)
#define SQL_REAL(x) ((struct value){ VALUE_REAL, .real = (x) })
/* A string that outlives the rows, or NULL. */
#define SQL_TEXT(x) ((struct value){ VALUE_TEXT, .text = (x) })
#define SQL_BLOB(x, bytes) ((struct value){ VALUE_BLOB, .blob = (x), .size = (bytes) })
/* A name as the input gave it, which goes through text_escape() first. */
#define SQL_NAME(x) ((struct value){ VALUE_UNTRUSTED, .text = (x) })

/* A count too large for SQLite's integers is at least not negative. */
static inline struct value sql_count(uint64_t count)
{
	return count <= INT64_MAX ? SQL_INT(count) : SQL_REAL((double)count);
}

#define SQL_VALUES(...) \
	(const struct value[]){ __VA_ARGS__ }, ARRAY_SIZE(((const struct value[]){ __VA_ARGS__ }))

/*
 * Runs one statement, and gives it at its first row, or NULL. Values past its last parameter are
 * ignored. Running the same @text again, or other text at its address, ends the earlier rows.
 */
#define sql_run(sql, text, ...) sql_step(sql, text, SQL_VALUES(__VA_ARGS__))
sqlite3_stmt *sql_step(struct sql *sql, const char *text, const struct value *values, size_t count);

/* Runs statements that take no values and are not needed again. */
void sql_script(struct sql *sql, const char *text);
/* The same for the first statement of what sqlite3_mprintf() makes. */
void sql_runf(struct sql *sql, const char *format, ...);

/* Goes on to the next row. Gives @row, or NULL. */
sqlite3_stmt *sql_next(struct sql *sql, sqlite3_stmt *row);

#define sql_for_each(row, sql, ...) \
	for (sqlite3_stmt *row = sql_run(sql, __VA_ARGS__); (row); (row) = sql_next(sql, row))

/* The statement for @text, ready to bind. Or NULL. */
sqlite3_stmt *sql_prepare(struct sql *sql, const char *text);

/* These two take a row or NULL, and end its statement. */
bool sql_exists(sqlite3_stmt *row);
/* The first column; 0 for NULL or no row. */
int64_t sql_integer(sqlite3_stmt *row);

/* The id that @find gives, or else that of the row which @add inserts. Both take the @values. */
int64_t sql_find_or_add(struct sql *sql, const char *find, const char *add,
			const struct value *values, size_t count);
/* The id that @text gives, kept well short of where adding to it or shifting it could overflow. */
int64_t sql_last_id(struct sql *sql, const char *text);

static inline bool sql_is_null(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL;
}

/* Fails, saying that @column holds what perfreel never writes. */
void sql_damaged(struct sql *sql, sqlite3_stmt *row, int column);

/* These two give 0 for NULL, and fail with 0 for what is impossible. An id, count or duration: */
uint64_t sql_amount(struct sql *sql, sqlite3_stmt *row, int column);
/* A point in time, which a clock offset may have made negative. */
int64_t sql_time(struct sql *sql, sqlite3_stmt *row, int column);

/* A column as it is stored, "" for NULL. Valid until the next row. */
const char *sql_text(sqlite3_stmt *row, int column);
/* Replaces the heap string *@text, or NULL, by the column cleaned. Gives it, or "" on failure. */
const char *sql_clean(struct sql *sql, sqlite3_stmt *row, int column, char **text);

/* Merges the columns DB_HISTOGRAM, from @column on, into @histogram. */
#define DB_HISTOGRAM "waits, total_ns, min_ns, max_ns, buckets"
void sql_histogram(struct sql *sql, sqlite3_stmt *row, int column, struct histogram *histogram);

/*
 * Steps @pair through a packed column, such as the path ids and nanoseconds of `culprits`. Gives
 * false at the end, or once @sql has failed.
 */
bool sql_next_pair(struct sql *sql, sqlite3_stmt *row, int column, struct packed_reader *pair);

#define sql_for_each_pair(pair, sql, row, column) \
	for (struct packed_reader pair = { 0 }; sql_next_pair(sql, row, column, &(pair));)

/* Ends the statements that were left at a row. No table can be dropped before. */
void sql_end_rows(struct sql *sql);

#endif
