/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Opens what -o names. The recorder runs as root, often in folders that others can write to, so
 * it follows no symbolic link to a file, and none of another user's to a folder.
 */
#ifndef PERFREEL_RECORD_OUTPUT_PATH_H
#define PERFREEL_RECORD_OUTPUT_PATH_H

#include <limits.h>

#include "format/base/error.h"

/* Returns a descriptor of the folder @path, which is made if need be, or -errno. */
int output_path_folder(const char *path, struct error *err);

/* Creates a private file, locked as a sign that it is being written. A descriptor or -errno. */
int output_path_create(int folder_fd, const char *name);

/* Whether a recorder is writing the file. */
bool output_path_is_live(int folder_fd, const char *name);

/* The one file, pipe or device of a recording that does not rotate. */
struct output_file {
	int folder_fd;		      /* -1 unless the file was created */
	char name[NAME_MAX + 1];      /* that it has now */
	char successor[NAME_MAX + 1]; /* that it is to take from an old recording, or "" */
};

/* Returns a descriptor to write to, or -errno. Either way, call output_file_done(). */
int output_file_open(struct output_file *file, const char *path, bool force, struct error *err);
/* Replaces the old recording, now that there is a new one. Returns 0 or -errno. */
int output_file_commit(struct output_file *file);
void output_file_done(struct output_file *file, bool is_empty);

#endif
