/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The state lane, as the recorder's parts write to it. Adding never fails and never waits for the
 * disk: what cannot be kept is dropped, and the lane says so. Any thread may add.
 */
#ifndef PERFREEL_RECORD_OUTPUT_JOURNAL_H
#define PERFREEL_RECORD_OUTPUT_JOURNAL_H

#include "format/chunk.h"
#include "format/record.h"

struct journal;

/* Borrows @sink. The lane starts at @now_ns. Returns 0 or -ENOMEM. */
int journal_new(struct chunk_sink *sink, uint64_t now_ns, int64_t wall_offset_ns,
		struct journal **out);
void journal_free(struct journal *journal); /* accepts NULL */

void journal_add(struct journal *journal, const struct record *record);

/* States a fact now and again in every keyframe. A new value replaces the old. Copies both. */
void journal_fact(struct journal *journal, uint64_t now_ns, const char *key, const char *value);

/* Notes a failure. Repeats are counted into one record for each flush. @operation is a literal. */
void journal_error(struct journal *journal, uint64_t now_ns, uint32_t cgroup, uint32_t counter,
		   const char *operation, int errnum);

/* Seals what was added, and vouches for the time up to @now_ns. @last ends the lane. */
void journal_flush(struct journal *journal, uint64_t now_ns, bool last);

/* Starts a keyframe, after a flush: restates the facts. The caller has each part add its share. */
void journal_begin_keyframe(struct journal *journal, uint64_t now_ns);

/* Whether state was dropped since the last keyframe, so that a new one is due. */
bool journal_needs_keyframe(struct journal *journal);

/* For the chunks sealed from now on. */
void journal_set_wall_offset(struct journal *journal, int64_t wall_offset_ns);

#endif
