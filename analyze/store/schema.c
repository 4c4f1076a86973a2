// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/schema.h"

#include <assert.h>

#define APPLICATION_ID 1382376812 /* "Reel" */
#define SPELL(number) #number
#define MARK_SQL(id, version) \
	"PRAGMA application_id = " SPELL(id) "; PRAGMA user_version = " SPELL(version)

static const unsigned char schema1[] = {
#include "analyze/store/schema1.sql.inc"
};
static const unsigned char tables[] = {
#include "analyze/store/tables.sql.inc"
};
static const unsigned char views[] = {
#include "analyze/store/views.sql.inc"
};
static const unsigned char statistics[] = {
#include "analyze/store/statistics.sql.inc"
};

static const unsigned char *const parts[SCHEMA_VERSION + 1][3] = {
	[1] = { schema1 },
	[2] = { tables, views },
};

bool schema_next(int version, struct schema_object *object)
{
	const char *at = object->text;

	assert(version >= 1 && version <= SCHEMA_VERSION);
	for (; parts[version][object->part]; object->part++, at = NULL) {
		at = strstr(at ?: (const char *)parts[version][object->part], "\nCREATE ");
		if (!at)
			continue;
		object->text = ++at;
		object->size = (int)strcspn(at, ";");
		object->name = strchr(at + strlen("CREATE "), ' ') + 1;
		object->name_size = (int)strcspn(object->name, " \n");
		return true;
	}
	return false;
}

bool schema_has(int version, const char *text)
{
	for (struct schema_object object = { 0 }; schema_next(version, &object);)
		if (!strncmp(text, object.text, (size_t)object.size) && !text[object.size])
			return true;
	return false;
}

/* SQLite keeps the text of each CREATE as it was given. */
static bool is_present(struct sql *sql, const struct schema_object *object)
{
	return sql_exists(sql_run(sql, "SELECT 1 FROM sqlite_master WHERE sql = CAST(? AS TEXT)",
				  SQL_BLOB(object->text, (size_t)object->size)));
}

void schema_create(struct sql *sql)
{
	for (struct schema_object object = { 0 }; schema_next(SCHEMA_VERSION, &object);)
		if (!is_present(sql, &object))
			sql_runf(sql, "%.*s", object.size, object.text);
	sql_script(sql, (const char *)statistics);
	schema_mark(sql);
}

/*
 * This also changes the first page, and with it the file's change counter. A connection that was
 * idle for the whole life of a write-ahead log has only that to tell it that its cache is stale.
 */
void schema_mark(struct sql *sql)
{
	sql_script(sql, MARK_SQL(APPLICATION_ID, SCHEMA_VERSION));
}

/* What a user has added is never used. */
static bool find_missing(struct sql *sql, int version, struct schema_object *object)
{
	for (*object = (struct schema_object){ 0 }; schema_next(version, object);)
		if (!is_present(sql, object))
			return true;
	return false;
}

/* What `sqlite3 .dump` writes has neither mark, so its statements alone must tell. */
static int64_t recognize(struct sql *sql)
{
	struct schema_object missing;
	int version = SCHEMA_VERSION;

	while (version && find_missing(sql, version, &missing))
		version--;
	return version;
}

int schema_check(struct sql *sql)
{
	int64_t id = sql_integer(sql_run(sql, "PRAGMA application_id"));
	int64_t version = sql_integer(sql_run(sql, "PRAGMA user_version"));
	struct schema_object missing;

	if (!id && !version)
		version = recognize(sql);
	else if (id != APPLICATION_ID)
		version = 0;
	if (version < 1)
		sql_fail(sql, -EINVAL, "not a perfreel database; 'perfreel analyze' makes one");
	else if (version > SCHEMA_VERSION)
		sql_fail(sql, -ENOTSUP,
			 "its schema is version %d, and this perfreel knows only up to %d; "
			 "use a newer perfreel",
			 (int)version, SCHEMA_VERSION);
	else if (find_missing(sql, (int)version, &missing))
		sql_fail(sql, -EBADMSG,
			 "'%.*s' is missing or was changed; make the database again "
			 "with 'perfreel analyze'",
			 (int)(missing.name + missing.name_size - missing.text), missing.text);
	return sql->status ? 0 : (int)version;
}
