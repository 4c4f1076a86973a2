/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Cuts the moments that mattered out of the recorder's folder, before it deletes them. Times are
 * since the epoch, and go by the data rather than by the clock, so a backlog is treated alike.
 */
#ifndef PERFREEL_ANALYZE_CLI_WATCH_SAVER_H
#define PERFREEL_ANALYZE_CLI_WATCH_SAVER_H

#include "analyze/cli/now.h"
#include "format/base/error.h"

/* The longest that a saved file covers. It is saved at its end, within a --keep of 30 s. */
#define SAVER_SPAN_NS SECONDS(22)

/* Starts zeroed but for the first four, whose strings it borrows. */
struct saver {
	const char *source;
	const char *folder;
	uint64_t max_bytes;
	bool quiet;

	/* What is to be saved once the data has come that far. */
	bool is_pending;
	int64_t from_ns, to_ns;
	char reason[256];

	int64_t done_ns;   /* where the latest stretch that was dealt with ends */
	int64_t rested_ns; /* by when it may save a whole burst again */
	uint64_t saved, skipped, failed;
};

/* Makes the folder, and learns from it what has been saved. */
int saver_init(struct saver *saver, struct error *err);

/* Asks for a stretch to be saved, with some time on either side. Stretches come in order. */
void saver_mark(struct saver *saver, int64_t start_ns, int64_t end_ns, const char *reason);

/* The data has come as far as @now_ns, or INT64_MAX at the end. A failure is told on stderr. */
void saver_advance(struct saver *saver, int64_t now_ns);

#endif
