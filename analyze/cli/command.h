/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The subcommands of perfreel. Each gets its own name as argv[0] and returns an enum exit_status.
 * main() prints @err if its text is not empty, and checks that stdout was written.
 */
#ifndef PERFREEL_ANALYZE_CLI_COMMAND_H
#define PERFREEL_ANALYZE_CLI_COMMAND_H

#include <sqlite3.h>

#include "format/base/error.h"

int cmd_record(int argc, char **argv, struct error *err);
int cmd_analyze(int argc, char **argv, struct error *err);
int cmd_watch(int argc, char **argv, struct error *err);
int cmd_compact(int argc, char **argv, struct error *err);
int cmd_report(int argc, char **argv, struct error *err);
int cmd_export(int argc, char **argv, struct error *err);
int cmd_diff(int argc, char **argv, struct error *err);
int cmd_cut(int argc, char **argv, struct error *err);
int cmd_info(int argc, char **argv, struct error *err);
int cmd_verify(int argc, char **argv, struct error *err);
int cmd_dump(int argc, char **argv, struct error *err);

/* Fills @err with a complaint and a pointer to @command's --help. Returns STATUS_USAGE. */
int command_usage(struct error *err, const char *command, const char *fmt, ...) printf_like(3, 4);

/* The same for the '?' or ':' that getopt_long() just gave. Start its option string with ':'. */
int command_bad_option(struct error *err, char **argv, int opt);

/* What report, export and diff read: a database, or any input, replayed into a temporary one. */
struct command_db {
	sqlite3 *db;
	char **files; /* all that was read, for outfile_new() */
	size_t file_count;
	bool damaged; /* its inputs were: end with STATUS_DAMAGED */
};

/* With @every_wait, a replay also fills the waits view, which is otherwise left empty. */
int command_db_open(struct command_db *cdb, char *path, bool every_wait, struct error *err);
void command_db_done(struct command_db *cdb);

#endif
