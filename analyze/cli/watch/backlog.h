/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which files of the recorder's folder to replay next. It only saves work: the database knows what
 * it holds, so after a restart every file is offered again and nothing counts twice.
 */
#ifndef PERFREEL_ANALYZE_CLI_WATCH_BACKLOG_H
#define PERFREEL_ANALYZE_CLI_WATCH_BACKLOG_H

#include "analyze/input/reel/folder.h"

enum backlog_mark {
	BACKLOG_NEW,
	BACKLOG_FINISHED,
	BACKLOG_UNUSABLE,
};

/* Starts zeroed. */
struct backlog {
	struct reel_folder folder;
	enum backlog_mark *marks; /* for each of its entries */
	size_t current;

	/* The oldest file that has more to give, last, after those that lead up to it. */
	char **paths;
	size_t path_count;
	size_t path_capacity;
};

/* Reads the folder @path, and fills the paths. Returns 1, 0 if nothing is new, or -errno. */
int backlog_next(struct backlog *backlog, const char *path, struct error *err);
/* The last of the paths is not offered again until it grows. If it is not @usable, nor read again.
 */
void backlog_finish(struct backlog *backlog, bool usable);
void backlog_done(struct backlog *backlog);

#endif
