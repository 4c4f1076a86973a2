/* SPDX-License-Identifier: Apache-2.0 */
/* Reads recordings as the analyzer does, and keeps the stream as text, a line for each event. */
#ifndef PERFREEL_TESTS_SUPPORT_TAPE_H
#define PERFREEL_TESTS_SUPPORT_TAPE_H

#include "analyze/input/input.h"
#include "format/base/buf.h"

/* Starts zeroed, but for the first block. */
struct tape {
	uint64_t from_ns;
	uint64_t to_ns;	    /* 0 for no end */
	bool detailed;	    /* with wakers, kernel functions and affinities */
	const char *doomed; /* a file to delete once all are opened, or NULL */

	size_t runs;
	bool damaged;
	struct input_info info; /* of the last run, without its strings */
	struct error err;
	uint64_t progress_done;
	uint64_t progress_total;
	struct sink sink;
	uint64_t now_ns;
	struct buf text;
};

/*
 * Replays the NULL-terminated @paths. Returns 0 or -errno. Aborts if the stream goes back in time
 * or breaks a limit. Lines read "TIME switch cpu0 7 asleep 8", "TIME gap lost cpu1 END" and so on.
 */
int tape_play(struct tape *tape, const char *const *paths);
void tape_done(struct tape *tape);

/* The lines that contain @word, or without @wanted those that do not. The caller frees them. */
char *tape_grep(const struct tape *tape, const char *word, bool wanted);

#endif
