// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/pressure.h"

#define MOST_WINDOWS 512

const char *const stall_resources[STALLS] = { "memory", "io" };

/* A window in which nothing stalled need have no row. */
#define SHARE_OF(resource, all_ns) \
	"min(total(some_ns) FILTER (WHERE resource = '" resource "') / " all_ns ", 1)"
#define SHARES(all_ns) SHARE_OF("memory", all_ns) ", " SHARE_OF("io", all_ns)
#define RECORDED " w.kind != 'interval' AND "

bool pressure_load(struct summary *summary)
{
	bool any = false;

	sql_for_each(
		row, &summary->sql,
		"WITH taken AS MATERIALIZED (SELECT host, window_id, duration_ns FROM windows w "
		"	WHERE" RECORDED "window_id % ?5 = 0 AND" WINDOW_IN_RANGE "), "
		"length AS MATERIALIZED (SELECT host, sum(duration_ns) AS ns FROM taken GROUP BY host) "
		"SELECT max(cgroup_id), " SHARES(
			"(SELECT ns FROM length l WHERE l.host = t.host)") " "
									   "FROM taken t CROSS JOIN pressure USING (window_id) GROUP BY t.host, cgroup",
		RANGE_VALUES(&summary->range),
		SQL_INT(range_stride(&summary->range, MOST_WINDOWS))) {
		struct row_path *path = summary_cgroup(summary, row, 0);

		for (int stall = 0; path && stall < STALLS; stall++)
			path->stalled[stall] = sqlite3_column_double(row, 1 + stall);
		any = true;
	}
	return any;
}

const struct row_path *pressure_find(const struct summary *summary, const struct row *row,
				     enum stall stall)
{
	const struct row_path *worst = row->paths;

	for (const struct row_path *path = worst->next; path; path = path->next)
		worst = path->stalled[stall] > worst->stalled[stall] ? path : worst;
	if (worst->stalled[stall] < PRESSURE_NOTICEABLE)
		return NULL;
	for (size_t i = 0; i < summary->paths.count; i++) {
		const struct row_path *child = summary->sorted[i];

		if (child->parent == worst && child->row != row && child->row->selected &&
		    child->stalled[stall] > worst->stalled[stall] / 2)
			return NULL;
	}
	return worst;
}

void pressure_during(struct summary *summary, const struct trouble *trouble, double out[STALLS])
{
	memset(out, 0, STALLS * sizeof(*out));
	sql_for_each(
		row, &summary->sql,
		"SELECT " SHARES(
			"(SELECT sum(duration_ns) FROM windows w WHERE" RECORDED TROUBLE_WINDOWS
			")") " "
			     "FROM windows w CROSS JOIN pressure USING (window_id) WHERE cgroup = ?6 AND" TROUBLE_WINDOWS,
		TROUBLE_VALUES(trouble), SQL_TEXT(trouble->path->name))
		for (int stall = 0; stall < STALLS; stall++)
			out[stall] = sqlite3_column_double(row, stall);
}
