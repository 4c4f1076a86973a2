// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/cli/pipeline.h"
#include "analyze/input/open.h"
#include "analyze/query/detect.h"
#include "analyze/store/db.h"
#include "analyze/store/incident_rows.h"

int command_usage(struct error *err, const char *command, const char *fmt, ...)
{
	struct error complaint;
	va_list args;

	va_start(args, fmt);
	vsnprintf(complaint.text, sizeof(complaint.text), fmt, args);
	va_end(args);
	return error_set(err, STATUS_USAGE, "%s (see 'perfreel %s --help')", complaint.text,
			 command);
}

int command_bad_option(struct error *err, char **argv, int opt)
{
	char letter[] = { '-', (char)optopt, '\0' };
	const char *word = argv[optind - 1];

	if (optopt > ' ' && optopt < 0x7f && strncmp(word, "--", 2))
		word = letter;
	return command_usage(err, argv[0], opt == ':' ? "%s needs a value" : "unknown option %s",
			     word);
}

static int replay_into_temporary(struct command_db *cdb, char *path, bool every_wait,
				 struct error *err)
{
	struct pipeline_options options = { .has_min_wait = !every_wait,
					    .min_wait_ns = every_wait ? 0 : INCIDENT_LONG_WAIT_NS };
	struct input_options input_options = { 0 };
	struct input_list inputs = { 0 };
	int ret = input_list_open(&inputs, &path, 1, &input_options, err);

	if (!ret)
		ret = db_create(-1, &cdb->db, err);
	if (!ret)
		ret = pipeline_run(&inputs, &options, cdb->db, &cdb->damaged, err);
	cdb->files = calloc(inputs.file_count + 1, sizeof(*cdb->files));
	while (cdb->files && cdb->file_count < inputs.file_count &&
	       (cdb->files[cdb->file_count] = strdup(inputs.files[cdb->file_count])))
		cdb->file_count++;
	if (!ret && (!cdb->files || cdb->file_count < inputs.file_count))
		ret = error_nomem(err);
	input_list_done(&inputs);
	return ret;
}

static int open_database(struct command_db *cdb, const char *path, struct error *err)
{
	int ret;

	cdb->files = calloc(1, sizeof(*cdb->files));
	if (cdb->files)
		cdb->files[cdb->file_count++] = strdup(path);
	if (!cdb->files || !cdb->files[0])
		return error_nomem(err);
	ret = db_open(path, false, &cdb->db, err);
	/* The copy is of an older schema, which had no incidents. */
	return !ret && db_is_temporary(cdb->db) ? detect_all(cdb->db, err) : ret;
}

int command_db_open(struct command_db *cdb, char *path, bool every_wait, struct error *err)
{
	int ret;

	*cdb = (struct command_db){ 0 };
	ret = db_is_database(path, err);
	if (ret >= 0)
		ret = ret ? open_database(cdb, path, err) :
			    replay_into_temporary(cdb, path, every_wait, err);
	if (ret < 0)
		command_db_done(cdb);
	return ret;
}

void command_db_done(struct command_db *cdb)
{
	sqlite3_close(cdb->db);
	for (size_t i = 0; i < cdb->file_count; i++)
		free(cdb->files[i]);
	free(cdb->files);
	*cdb = (struct command_db){ 0 };
}
