/* SPDX-License-Identifier: Apache-2.0 */
/* Reads back what the recorder wrote on a fake host, and holds it against what happened there. */
#ifndef PERFREEL_TESTS_SUPPORT_PLAYBACK_H
#define PERFREEL_TESTS_SUPPORT_PLAYBACK_H

#include "format/codec/codec.h"
#include "format/record.h"
#include "tests/support/fake_host.h"

#define PLAYBACK_MAX 512

struct playback {
	struct trace_visitor visitor;
	const struct fake_host *host;
	struct chunk_header chunks[PLAYBACK_MAX];
	struct record_list lists[PLAYBACK_MAX]; /* for each chunk; empty for a trace chunk */
	size_t chunk_count;
	struct trace_loss losses[PLAYBACK_MAX];
	size_t loss_count;
	uint64_t lost_events;
	uint64_t *times_ns; /* of each of the host's switches; 0 for one not recorded */
	size_t events;
	uint64_t vouched_ns; /* the trace lane's total */
	uint64_t floor_ns;   /* the end of its latest span */
};

/* Reads the files that match the glob @paths. */
struct playback *playback_new(const struct fake_host *host, const char *paths);
void playback_free(struct playback *playback);

/* The @nth record of @type, from 0, or NULL. */
const struct record *playback_record(const struct playback *playback, enum record_type type,
				     size_t nth);
size_t playback_count(const struct playback *playback, enum record_type type);
/* NULL if it is not stated. */
const char *playback_fact(const struct playback *playback, const char *key);
size_t playback_errors(const struct playback *playback, const char *operation);

/*
 * Fails the test unless each switch in a vouched span was recorded within @tolerance_ns of its
 * time, or lies in a loss of its CPU; and unless that was known by the chunk that vouches for it.
 */
void playback_check_trace(const struct playback *playback, uint64_t tolerance_ns);

#endif
