/* SPDX-License-Identifier: Apache-2.0 */
/* The statements of each version of the schema. tables.sql and views.sql are the present one. */
#ifndef PERFREEL_ANALYZE_STORE_SCHEMA_H
#define PERFREEL_ANALYZE_STORE_SCHEMA_H

#include "analyze/store/sql.h"

#define SCHEMA_VERSION 2

/* A CREATE statement, without its semicolon. None of its parts ends with a NUL. */
struct schema_object {
	const char *text;
	int size;
	const char *name;
	int name_size;
	size_t part; /* of the schema's text */
};

/* Steps through a version's statements in order, from a zeroed @object. Gives false at the end. */
bool schema_next(int version, struct schema_object *object);

/* Whether @version has the statement @text, to the letter. */
bool schema_has(int version, const char *text);

/* Makes what the database lacks of the present schema, and marks it as of that version. */
void schema_create(struct sql *sql);

/* Only marks it. Every transaction that writes does so; see the reason there. */
void schema_mark(struct sql *sql);

/* The database's version, if it has every statement of that one. Otherwise fails, and gives 0. */
int schema_check(struct sql *sql);

#endif
