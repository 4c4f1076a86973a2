/* SPDX-License-Identifier: Apache-2.0 */
/* Joins what a replay finds to what is already stored of its run. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_APPEND_H
#define PERFREEL_ANALYZE_STORE_APPEND_H

#include "analyze/model/input_info.h"
#include "analyze/model/result.h"
#include "analyze/store/sql.h"

struct append {
	struct sql *sql;
	struct stored_span *stored; /* in order; a run with none of its time has one, from 0 to 0 */
	size_t stored_count;
	const struct stored_span *resumed; /* the one that the replay goes on from, or NULL */
	int64_t *window_ids;		   /* by the replay's numbers */
	size_t window_capacity;
	/* For the caller to set. */
	int64_t run_id;
	int64_t window_base; /* the last id that was stored before */
	int64_t last_window_id;
};

int append_find_missing(struct sql *sql, const struct input_info *info, struct time_span **out,
			size_t *out_count);

/* Before the run's own row is written. */
void append_init(struct append *append, struct sql *sql, const struct input_info *info);
void append_done(struct append *append);

void append_put_counting(struct append *append, const struct result *result);
void append_put_trace_start(struct append *append, const struct result *result);
void append_begin_window(struct append *append, const struct result *result);
void append_put_covered(struct append *append, const struct result *result);

/* 0 for number 0. */
static inline int64_t append_window_id(const struct append *append, uint32_t number)
{
	return number < append->window_capacity ? append->window_ids[number] : 0;
}

static inline bool append_window_is_stored(const struct append *append, uint32_t number)
{
	return append_window_id(append, number) <= append->window_base;
}

#endif
