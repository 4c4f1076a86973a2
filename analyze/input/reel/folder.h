/* SPDX-License-Identifier: Apache-2.0 */
/* The recordings in a recorder's folder. Their names give the order in which they were written. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_FOLDER_H
#define PERFREEL_ANALYZE_INPUT_REEL_FOLDER_H

#include <sys/stat.h>

#include "format/base/error.h"

struct reel_folder_entry {
	char *path;
	struct stat stat;
};

/* Starts zeroed. */
struct reel_folder {
	struct reel_folder_entry *entries; /* by name */
	size_t count;
	size_t capacity;
};

/* Lists the regular files NAME.reel in @path that are not empty. Returns 0 or -errno. */
int reel_folder_list(struct reel_folder *folder, const char *path, struct error *err);
/* The same for those that follow the file @path in its folder. */
int reel_folder_list_after(struct reel_folder *folder, const char *path, struct error *err);
void reel_folder_done(struct reel_folder *folder);

#endif
