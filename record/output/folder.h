/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A folder of rotated files, HOST-NUMBER-DATE.reel, held by one recorder. Numbers run on across
 * restarts and give the order, whatever the wall clock does. One thread at a time.
 */
#ifndef PERFREEL_RECORD_OUTPUT_FOLDER_H
#define PERFREEL_RECORD_OUTPUT_FOLDER_H

#include "format/base/error.h"

/* A bound by size or by age. At most one is set. */
struct output_bound {
	uint64_t bytes;
	uint64_t ns;
};

struct folder;

int folder_open(const char *path, const char *host, struct output_bound keep, struct folder **out,
		struct error *err);
void folder_free(struct folder *folder); /* accepts NULL */
int folder_fd(const struct folder *folder);

/*
 * Creates the next file, which becomes the current one. In a folder of mode 2750 its group may read
 * it. Returns its descriptor or -errno.
 */
int folder_create(struct folder *folder);
/* Removes the current file, which holds nothing. */
void folder_discard(struct folder *folder);

/*
 * Deletes the oldest of this host's and user's closed files, until they fit the bound together
 * with @current_bytes. Cheap when nothing is due. Returns 0 or -errno.
 */
int folder_prune(struct folder *folder, uint64_t current_bytes);

/* Whether the file system has enough free space for another file to be worth starting. */
bool folder_has_room(const struct folder *folder);

#endif
