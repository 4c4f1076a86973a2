// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/text/live.h"

#include "analyze/output/text/layout.h"

static uint64_t delay_ns(const struct row *row)
{
	return row->total_ns + row->state_ns[THREAD_BLOCKED] + row->state_ns[THREAD_STOPPED];
}

static void add_cause(struct text_table *table, const struct row *row)
{
	enum cause cause = CAUSE_NEIGHBOR;
	const char *name;
	uint64_t ns;

	for (int other = 0; other < CAUSES; other++)
		if (row->cause_ns[other] > row->cause_ns[cause])
			cause = other;
	name = cause_name(cause);
	ns = row->cause_ns[cause];
	for (int i = 0; i < 2; i++) {
		enum thread_state state = i ? THREAD_STOPPED : THREAD_BLOCKED;

		if (row->state_ns[state] > ns) {
			cause = CAUSES;
			name = thread_state_name(state);
			ns = row->state_ns[state];
		}
	}
	table_cell(table, "%s %s", share_text(ns, delay_ns(row)).s, name);
	table_cell(table, "%s",
		   cause == CAUSE_NEIGHBOR && row->culprit_count ? row->culprits[0].row->label :
								   "");
}

int live_print(struct summary *summary, size_t max_rows, FILE *out, struct error *err)
{
	struct text_table table = { .align = "lrrrrll" };
	size_t count;

	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->rank = (double)delay_ns(summary->rows[i]);
	count = min_u64(summary_sort(summary), max_rows);
	table_cells(&table, "cgroup|delay/s|p99 wait|max wait|CPUs|cause|culprit");
	for (size_t i = 0; i < count && delay_ns(summary->rows[i]); i++) {
		const struct row *row = summary->rows[i];
		double traced_ns = (double)max_u64(row->traced_ns, 1);

		table_cell(&table, "%s", row->label);
		table_cell(&table, "%s",
			   units_duration((uint64_t)((double)delay_ns(row) * 1e9 / traced_ns)).s);
		table_cell(&table, "%s",
			   row->waits ? units_duration(row->percentile_ns[P99]).s : "-");
		table_cell(&table, "%s", row->waits ? units_duration(row->max_ns).s : "-");
		table_cell(&table, "%.2f", (double)row->run_ns / traced_ns);
		add_cause(&table, row);
	}
	return table_finish(&table, out, err);
}
