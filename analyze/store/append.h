/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps the spans and the windows of a run, and joins what a replay finds to what is stored of
 * them. Failures go to the struct sql.
 */
#ifndef PERFREEL_ANALYZE_STORE_APPEND_H
#define PERFREEL_ANALYZE_STORE_APPEND_H

#include "analyze/model/result.h"
#include "analyze/store/paths.h"

/* From this number of the replay's on, windows have the ids that follow from @id. */
struct window_numbers {
	uint32_t number;
	int64_t id;
};

struct append {
	struct sql *sql;
	int64_t run_id;
	bool has_earlier; /* an earlier replay has stored some of the run */
	bool has_stored;  /* or an earlier span of this one has */
	bool has_origin;  /* as all runs have, but those of schema 1 */
	int64_t origin_ns;
	int64_t last_window_id;
	struct window_numbers *numbers;
	size_t count;
	size_t capacity;
};

/* The spans that the run @run_id lacks, in order, as an array to free(). */
void append_find_missing(struct sql *sql, int64_t run_id, struct time_span **out,
			 size_t *out_count);

void append_init(struct append *append, struct sql *sql, int64_t run_id, bool has_earlier);
void append_done(struct append *append);

void append_put_counting(struct append *append, const struct result *result);
void append_put_trace_start(struct append *append, const struct result *result);
void append_put_covered(struct append *append, const struct result *result);

void append_begin_window(struct append *append, const struct result *result);
/* The t_window.id of a window that has begun, or 0 for number 0. */
int64_t append_window_id(const struct append *append, uint32_t number);
/* The same as t_wait.place has it, for a wait that ends at @end_ns. */
int64_t append_window_offset(const struct append *append, uint32_t number, int64_t end_ns);
/* Writes the window's row, and says where its figures belong: nowhere, if it has been dropped. */
struct window_target append_close_window(struct append *append, const struct result *result);

#endif
