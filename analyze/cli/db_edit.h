/* SPDX-License-Identifier: Apache-2.0 */
/* A database that a command writes: in place, or in a file that has no name until it is whole. */
#ifndef PERFREEL_ANALYZE_CLI_DB_EDIT_H
#define PERFREEL_ANALYZE_CLI_DB_EDIT_H

#include "analyze/cli/outfile.h"
#include "analyze/store/db.h"

/* Starts zeroed. */
struct db_edit {
	sqlite3 *db;
	bool is_new;
	const char *path;
	struct outfile *outfile; /* unless it is written in place */
	sqlite3 *lock;		 /* on the file that a copy will replace */
};

/* Leaves db_add_schema() to the caller. outfile_new() describes the arguments. */
int db_edit_create(struct db_edit *edit, const char *path, bool force, char *const *inputs,
		   size_t input_count, struct error *err);

/* Rather than wait for a reader that needs the file as it is, this takes a copy, with a notice. */
int db_edit_open(struct db_edit *edit, const char *path, bool quiet, struct error *err);

/* After either, for a writer that will commit many times: has all further writes go in place. */
int db_edit_share(struct db_edit *edit, struct error *err);

/* Gives the file its name, if it lacks one. From then on the connection reads one state. */
int db_edit_finish(struct db_edit *edit, struct error *err);

/* Discards what was not finished. */
void db_edit_done(struct db_edit *edit);

#endif
