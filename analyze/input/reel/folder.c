// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_recording(const struct dirent *entry)
{
	return !fnmatch("*.reel", entry->d_name, FNM_PERIOD);
}

/* @prefix is empty, or ends with a slash. */
static int add(struct reel_folder *folder, const char *prefix, const char *name)
{
	struct reel_folder_entry entry;

	if (array_reserve(&folder->entries, &folder->capacity, folder->count + 1) < 0 ||
	    asprintf(&entry.path, "%s%s", prefix, name) < 0)
		return -ENOMEM;
	/* An empty one may be waiting for its recorder's lock, which a reader would be in the way
	 * of. */
	if (!stat(entry.path, &entry.stat) && S_ISREG(entry.stat.st_mode) && entry.stat.st_size)
		folder->entries[folder->count++] = entry;
	else
		free(entry.path);
	return 0;
}

/* Takes @prefix. */
static int list(struct reel_folder *folder, char *prefix, const char *after, struct error *err)
{
	struct dirent **names = NULL;
	int count, ret = 0;

	if (!prefix)
		return error_nomem(err);
	count = scandir(*prefix ? prefix : ".", &names, is_recording, alphasort);
	if (count < 0)
		ret = error_from_errno(err, "cannot read the folder %s", prefix);
	for (int i = 0; i < count; i++) {
		if (!ret && strcmp(names[i]->d_name, after) > 0 &&
		    add(folder, prefix, names[i]->d_name) < 0)
			ret = error_nomem(err);
		free(names[i]);
	}
	free(names);
	free(prefix);
	return ret;
}

int reel_folder_list(struct reel_folder *folder, const char *path, struct error *err)
{
	char *prefix;

	if (asprintf(&prefix, "%s%s", path, *path && *basename(path) ? "/" : "") < 0)
		return error_nomem(err);
	return list(folder, prefix, "", err);
}

int reel_folder_list_after(struct reel_folder *folder, const char *path, struct error *err)
{
	const char *name = basename(path);

	return list(folder, strndup(path, (size_t)(name - path)), name, err);
}

void reel_folder_done(struct reel_folder *folder)
{
	for (size_t i = 0; i < folder->count; i++)
		free(folder->entries[i].path);
	free(folder->entries);
	*folder = (struct reel_folder){ 0 };
}
