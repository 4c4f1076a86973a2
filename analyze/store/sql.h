/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Statements that run again and again. The first failure is kept, with its text, and all later
 * calls do nothing: the transaction is lost anyway, so a caller checks once.
 */
#ifndef PERFREEL_ANALYZE_STORE_SQL_H
#define PERFREEL_ANALYZE_STORE_SQL_H

#include "analyze/store/db.h"
#include "format/base/intmap.h"

struct sql {
	sqlite3 *db;
	struct error *err;
	int status;
	struct intmap statements; /* by the address of their text */
};

struct value {
	enum {
		VALUE_NULL,
		VALUE_INT,
		VALUE_REAL,
		VALUE_TEXT,
		VALUE_UNTRUSTED
	} type;
	union {
		int64_t integer;
		double real;
		const char *text;
	};
};

#define SQL_NULL ((struct value){ .type = VALUE_NULL })
#define SQL_INT(x) ((struct value){ VALUE_INT, .integer = (int64_t)(x) })
#define SQL_INT_IF(condition, x) ((condition) ? SQL_INT(x) : SQL_NULL)
#define SQL_REAL(x) ((struct value){ VALUE_REAL, .real = (x) })
#define SQL_TEXT(x) ((struct value){ VALUE_TEXT, .text = (x) })
/* Text that goes through text_clean() first. */
#define SQL_NAME(x) ((struct value){ VALUE_UNTRUSTED, .text = (x) })

#define SQL_VALUES(...) \
	(const struct value[]){ __VA_ARGS__ }, ARRAY_SIZE(((const struct value[]){ __VA_ARGS__ }))

/* For a statement that inserts many rows. */
#define SQL_FOUR(rows) rows "," rows "," rows "," rows

/* Runs the literal @text. Gives the statement at its first row, or NULL. */
#define sql_run(sql, text, ...) sql_step(sql, text, SQL_VALUES(__VA_ARGS__))
sqlite3_stmt *sql_step(struct sql *sql, const char *text, const struct value *values, size_t count);

/* Goes on to the next row. Gives @stmt, or NULL. */
sqlite3_stmt *sql_next(struct sql *sql, sqlite3_stmt *stmt);

/* The first column of the row of @stmt, or 0 for NULL. Lets go of the statement. */
int64_t sql_integer(sqlite3_stmt *stmt);

/* The statement for @text, which must stay at its address, ready to bind. Or NULL. */
sqlite3_stmt *sql_prepare(struct sql *sql, const char *text);

/* Takes 0, -ENOMEM, or a -errno that has filled the error. */
void sql_check(struct sql *sql, int ret);
void sql_done(struct sql *sql);

#endif
