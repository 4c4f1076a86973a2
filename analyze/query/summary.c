// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/summary.h"

#include <stdlib.h>

#include "analyze/query/labels.h"

#define MIN_HOST_WAITS 100 /* with fewer, a host's p99 is only its longest wait */

int summary_add_row(struct summary *summary, const struct row *row, struct sums *sums)
{
	for (const struct row_path *path = row->paths; path; path = path->next)
		sums_add_path(sums, summary, path);
	return summary->sql.status;
}

static int add_host(struct row *row, const struct host *host, const struct histogram *waits)
{
	row->hosts++;
	row->traced_ns += host->traced_ns;
	blind_spots_add(&row->blind, &host->blind);
	if (row->host || waits->count < MIN_HOST_WAITS)
		return 0;
	if (array_reserve(&row->host_p99s, &row->host_p99_capacity, row->host_p99_count + 1) < 0)
		return -ENOMEM;
	row->host_p99s[row->host_p99_count++] =
		(struct host_p99){ host, histogram_percentile(waits, 990) };
	return 0;
}

static int compare_culprits(const void *left, const void *right)
{
	const struct culprit *a = left, *b = right;

	if (a->wait_ns != b->wait_ns)
		return a->wait_ns > b->wait_ns ? -1 : 1;
	return strcmp(a->row->unique_name, b->row->unique_name);
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host_p99 *a = left, *b = right;

	if (a->p99_ns != b->p99_ns)
		return a->p99_ns > b->p99_ns ? -1 : 1;
	return strcmp(a->host->name, b->host->name);
}

static int fill_row(const struct summary *summary, struct row *row, const struct sums *sums)
{
	static const uint32_t permilles[PERCENTILES] = { 500, 900, 950, 990, 999 };

	row->waits = sums->waits.count;
	row->total_ns = sums->waits.total_ns;
	row->max_ns = sums->waits.max_ns;
	histogram_percentiles(&sums->waits, permilles, PERCENTILES, row->percentile_ns);
	histogram_for_each(bucket, &sums->waits)
		row->buckets++;
	row->unmeasured = sums->unmeasured;
	row->censored = sums->censored;
	row->max_censored_ns = sums->max_censored_ns;
	row->run_ns = sums->run_ns;
	memcpy(row->cause_ns, sums->cause_ns, sizeof(row->cause_ns));
	memcpy(row->state_ns, sums->state_ns, sizeof(row->state_ns));
	if (row->host_p99_count)
		qsort(row->host_p99s, row->host_p99_count, sizeof(*row->host_p99s), compare_hosts);
	if (!sums->culprits.count)
		return 0;
	if (array_reserve(&row->culprits, &row->culprit_capacity, sums->culprits.count) < 0)
		return -ENOMEM;
	intmap_for_each(entry, &sums->culprits)
		row->culprits[row->culprit_count++] =
			(struct culprit){ summary->rows[intmap_key(entry)], entry->value };
	qsort(row->culprits, row->culprit_count, sizeof(*row->culprits), compare_culprits);
	return 0;
}

/* The sums are borrowed empty, so that only one row's histogram is in memory at a time. */
static void load_row(struct summary *summary, struct row *row, struct sums *of_host,
		     struct sums *of_row)
{
	struct sql *sql = &summary->sql;

	for (const struct row_path *path = row->paths; path; path = path->next) {
		sums_add_path(of_host, summary, path);
		if (path->next && path->next->host == path->host)
			continue;
		sql_check(sql, add_host(row, path->host, &of_host->waits));
		sql_check(sql, sums_merge(of_row, of_host));
		sums_clear(of_host);
	}
	if (!sql->status && !sums_agree(of_row))
		sql_check(sql, error_set(sql->err, -EBADMSG,
					 "the database is damaged: the blame of %s does not add up "
					 "to its waits; analyze the recording again",
					 row->label));
	sql_check(sql, fill_row(summary, row, of_row));
	sums_clear(of_row);
	summary->traced |= row_is_traced(row);
}

/* Most paths of a database of weeks are long gone, and one scan spares seeking each in each window.
 */
static void find_absent(struct summary *summary)
{
	size_t selected = 0;

	intmap_for_each(entry, &summary->paths)
		selected += ((struct row_path *)entry->ptr)->selected;
	if (selected <= FEW_CGROUPS)
		return;
	intmap_for_each(entry, &summary->paths)
		((struct row_path *)entry->ptr)->absent = true;
	sql_for_each(row, &summary->sql,
		     "SELECT DISTINCT path_id FROM windows w CROSS JOIN v_own l "
		     "	ON l.window_id = w.window_id WHERE" WINDOW_IN_RANGE,
		     RANGE_VALUES(&summary->range)) {
		struct row_path *path = summary_path(summary, row, 0);

		if (path)
			path->absent = false;
	}
}

static void load_cpu_stats(struct summary *summary)
{
	struct sql *sql = &summary->sql;

	sql_for_each(
		row, sql,
		"SELECT path_id, throttled_ns FROM t_window w CROSS JOIN t_cpu_stat ON window_id = w.id WHERE (throttled_ns OR quota_ns) AND" WINDOW_IN_RANGE,
		RANGE_VALUES(&summary->range)) {
		struct row_path *path = summary_path(summary, row, 0);

		if (!path)
			continue;
		path->row->has_quota = true;
		path->row->stat_throttled_ns += sql_amount(sql, row, 1);
	}
}

int summary_load_scope(struct summary *summary, sqlite3 *db, const struct scope *scope,
		       struct error *err)
{
	summary->sql = (struct sql){ .db = db, .err = err };
	summary->scope = scope;
	range_load(&summary->range, &summary->sql, scope->from, scope->to);
	rows_load_paths(summary);
	labels_make(summary);
	labels_select(summary);
	rows_make(summary);
	return summary->sql.status;
}

int summary_check_selection(const struct summary *summary)
{
	for (size_t i = 0; i < summary->row_count; i++)
		if (summary->rows[i]->selected)
			return 0;
	if (!summary->scope->cgroup)
		return 0;
	return error_set(
		summary->sql.err, -ENOENT,
		"no cgroup matches '%s'; give a path, a name as perfreel report shows it, a "
		"container's id, or a glob, where '*' stops at a slash and '**' does not",
		summary->scope->cgroup);
}

int summary_load(struct summary *summary, sqlite3 *db, const struct scope *scope, struct error *err)
{
	struct sums of_host = { 0 }, of_row = { 0 };

	summary_load_scope(summary, db, scope, err);
	coverage_load(summary);
	if (summary->range.chosen)
		find_absent(summary);
	for (size_t i = 0; i < summary->row_count && !summary->sql.status; i++)
		if (summary->rows[i]->selected)
			load_row(summary, summary->rows[i], &of_host, &of_row);
	load_cpu_stats(summary);
	counters_load_events(summary);
	sums_done(&of_host);
	sums_done(&of_row);
	return summary->sql.status;
}

void summary_done(struct summary *summary)
{
	counters_done(summary);
	rows_done(summary);
	sql_done(&summary->sql);
}
