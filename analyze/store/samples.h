/* SPDX-License-Identifier: Apache-2.0 */
/* Writes t_sample, t_reading and t_event. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_SAMPLES_H
#define PERFREEL_ANALYZE_STORE_SAMPLES_H

#include "analyze/model/result.h"
#include "analyze/store/sql.h"

#define RECENT_READINGS 4

/* A row of t_reading. */
struct stored_reading {
	struct shared_part {
		int64_t window_id, start_ns, duration_ns, status, self_only, origin;
	} shared;
	int64_t nth, first_id, last_id;
};

/* Starts zeroed but for the first. */
struct samples {
	struct sql *sql;
	struct known_event *events;
	size_t count;
	size_t capacity;
	size_t last;					 /* the event of the latest sample */
	struct stored_reading readings[RECENT_READINGS]; /* the latest to be used comes first */
};

void samples_done(struct samples *samples);

void samples_put(struct samples *samples, int64_t window_id, int64_t cgroup_id,
		 const struct result *result);

/* Must be called before anything else deletes readings. */
void samples_forget_readings(struct samples *samples);

/* Writes the samples that the query @text gives, with the columns of v_count. */
void samples_copy(struct sql *sql, const char *text);

/* Once a window and its figures are written: notes its samples where readers look for them. */
void samples_index_window(struct sql *sql, int64_t window_id);

/* Moves the samples of the windows in the JSON array @ids to the window @id, summed. */
void samples_merge(struct sql *sql, const char *ids, int64_t id);

#endif
