// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/watch/backlog.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* A replay starts from a keyframe up to 20 s before the first time that it counts. */
#define LEAD_S 25

static int compare_entries(const void *left, const void *right)
{
	const struct reel_folder_entry *a = left, *b = right;

	return strcmp(a->path, b->path);
}

static enum backlog_mark mark_of(const struct backlog *backlog,
				 const struct reel_folder_entry *entry)
{
	const struct reel_folder *before = &backlog->folder;
	const struct reel_folder_entry *known =
		before->count ? bsearch(entry, before->entries, before->count, sizeof(*entry),
					compare_entries) :
				NULL;
	enum backlog_mark mark = known ? backlog->marks[known - before->entries] : BACKLOG_NEW;

	return mark == BACKLOG_FINISHED && known->stat.st_size != entry->stat.st_size ?
		       BACKLOG_NEW :
		       mark;
}

static int refresh(struct backlog *backlog, const char *path, struct error *err)
{
	struct reel_folder folder = { 0 };
	int ret = reel_folder_list(&folder, path, err);
	enum backlog_mark *marks = ret < 0 ? NULL : calloc(folder.count + 1, sizeof(*marks));

	if (!marks) {
		reel_folder_done(&folder);
		return ret < 0 ? ret : error_nomem(err);
	}
	for (size_t i = 0; i < folder.count; i++)
		marks[i] = mark_of(backlog, &folder.entries[i]);
	reel_folder_done(&backlog->folder);
	free(backlog->marks);
	backlog->folder = folder;
	backlog->marks = marks;
	return 0;
}

/* The file that was being written LEAD_S before the current one began. */
static size_t first_needed(const struct backlog *backlog)
{
	const struct reel_folder_entry *entries = backlog->folder.entries;
	size_t first = backlog->current;

	while (first && entries[first - 1].stat.st_mtime + LEAD_S >=
				entries[backlog->current - 1].stat.st_mtime)
		first--;
	return first;
}

int backlog_next(struct backlog *backlog, const char *path, struct error *err)
{
	int ret = refresh(backlog, path, err);

	backlog->path_count = backlog->current = 0;
	if (ret < 0)
		return ret;
	while (backlog->current < backlog->folder.count &&
	       backlog->marks[backlog->current] != BACKLOG_NEW)
		backlog->current++;
	if (backlog->current == backlog->folder.count)
		return 0;
	if (array_reserve(&backlog->paths, &backlog->path_capacity, backlog->current + 1) < 0)
		return error_nomem(err);
	for (size_t i = first_needed(backlog); i <= backlog->current; i++)
		if (backlog->marks[i] != BACKLOG_UNUSABLE)
			backlog->paths[backlog->path_count++] = backlog->folder.entries[i].path;
	return 1;
}

void backlog_finish(struct backlog *backlog, bool usable)
{
	assert(backlog->path_count);
	backlog->marks[backlog->current] = usable ? BACKLOG_FINISHED : BACKLOG_UNUSABLE;
}

void backlog_done(struct backlog *backlog)
{
	reel_folder_done(&backlog->folder);
	free(backlog->marks);
	free(backlog->paths);
}
