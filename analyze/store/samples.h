/* SPDX-License-Identifier: Apache-2.0 */
/* Writes t_sample and t_event. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_SAMPLES_H
#define PERFREEL_ANALYZE_STORE_SAMPLES_H

#include "analyze/model/result.h"
#include "analyze/store/sql.h"

/* Starts zeroed but for the first. */
struct samples {
	struct sql *sql;
	struct known_event *events;
	size_t count;
	size_t capacity;
	size_t last; /* the event of the latest sample */
};

void samples_done(struct samples *samples);

void samples_put(struct samples *samples, int64_t window_id, int64_t cgroup_id,
		 const struct result *result);

/* Once a window and its figures are written: notes its samples where readers look for them. */
void samples_index_window(struct sql *sql, int64_t window_id);

/* Moves the samples of the windows in the JSON array @ids to the window @id, summed. */
void samples_merge(struct sql *sql, const char *ids, int64_t id);

#endif
