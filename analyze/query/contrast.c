// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/contrast.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/query/counters.h"

#define PRESENT_SHARE 20 /* a culprit is there if it used a twentieth of a CPU */
#define MARKS_NOT_WHOLE                                                                            \
	(1 << MARK_PARTIAL | 1 << MARK_STARVED | 1 << MARK_NOT_COUNTED | 1 << MARK_NOT_SUPPORTED | \
	 1 << MARK_SKIPPED | 1 << MARK_FAILED)

enum {
	INSTRUCTIONS,
	CYCLES,
	MISSES,
	CONTRASTED
};

struct contrast {
	int events[CONTRASTED];
	struct intmap presence; /* of the culprit, for each window that was traced whole */
	uint64_t window_id;
	double values[CONTRASTED]; /* of that window; negative where there is none */
	struct {
		uint64_t windows;
		double events[CONTRASTED], instructions[CONTRASTED];
	} sums[2];
};

static void close_contrast_window(struct contrast *contrast)
{
	const struct intmap_entry *present = intmap_find(&contrast->presence, contrast->window_id);
	const double *values = contrast->values;

	if (present && values[INSTRUCTIONS] > 0) {
		contrast->sums[present->value].windows++;
		for (int i = CYCLES; i < CONTRASTED; i++)
			if (values[i] >= 0) {
				contrast->sums[present->value].events[i] += values[i];
				contrast->sums[present->value].instructions[i] +=
					values[INSTRUCTIONS];
			}
	}
	for (int i = 0; i < CONTRASTED; i++)
		contrast->values[i] = -1;
}

static int add_to_contrast(void *context, uint64_t window_id, struct row *row, size_t event,
			   const struct counter *counter)
{
	struct contrast *contrast = context;

	(void)row;
	if (window_id != contrast->window_id)
		close_contrast_window(contrast);
	contrast->window_id = window_id;
	for (int i = 0; i < CONTRASTED; i++)
		if (contrast->events[i] == (int)event && counter->windows &&
		    !(counter->marks & MARKS_NOT_WHOLE))
			contrast->values[i] = counter->value;
	return 0;
}

static void load_presence(struct summary *summary, const struct row *culprit,
			  struct intmap *presence)
{
	struct sql *sql = &summary->sql;
	struct buf ids = { 0 };

	for (const struct row_path *path = culprit->paths; path; path = path->next)
		say(&ids, "%c%" PRIu64, ids.size ? ',' : '[', path->id);
	say(&ids, "]");
	sql_check(sql, ids.failed ? -ENOMEM : 0);
	sql_for_each(
		row, sql,
		"SELECT window_id, traced_ns, (SELECT sum(run_ns) FROM v_window_latency l "
		"	WHERE l.window_id = w.window_id AND subtree = 0 "
		"	AND path_id IN (SELECT value FROM json_each(?5))) "
		"FROM windows w WHERE traced_ns > 0 AND gap_ns * 10 < traced_ns AND" RANGE_TAKES(
			"w"),
		RANGE_VALUES(&summary->range), SQL_TEXT(said(&ids))) {
		struct intmap_entry *entry = intmap_obtain(presence, sql_amount(sql, row, 0));

		if (entry)
			entry->value =
				sql_amount(sql, row, 2) >= sql_amount(sql, row, 1) / PRESENT_SHARE;
		sql_check(sql, entry ? 0 : -ENOMEM);
	}
	buf_done(&ids);
}

int contrast_load(struct summary *summary, struct row *victim, const struct row *culprit,
		  struct efficiency out[2])
{
	struct contrast contrast = { .events = { counters_find(summary, "instructions"),
						 counters_find(summary, "cycles"),
						 counters_find(summary, "cache-misses") } };

	if (counters_get(victim, contrast.events[INSTRUCTIONS]).windows) {
		for (size_t i = 0; i < summary->row_count; i++)
			summary->rows[i]->wanted = summary->rows[i] == victim;
		close_contrast_window(&contrast);
		load_presence(summary, culprit, &contrast.presence);
		counters_walk(summary, add_to_contrast, &contrast);
		close_contrast_window(&contrast);
	}
	for (int i = 0; i < 2; i++) {
		const double *events = contrast.sums[i].events;
		const double *instructions = contrast.sums[i].instructions;

		out[i].windows = contrast.sums[i].windows;
		out[i].ipc = events[CYCLES] > 0 ? instructions[CYCLES] / events[CYCLES] : NAN;
		out[i].misses_per_k = instructions[MISSES] > 0 ?
					      events[MISSES] * 1e3 / instructions[MISSES] :
					      NAN;
	}
	intmap_done(&contrast.presence);
	return summary->sql.status;
}
