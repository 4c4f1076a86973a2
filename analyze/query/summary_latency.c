// SPDX-License-Identifier: Apache-2.0
/* Each row's waits and blame. Only one row's histogram is in memory at a time. */
#include <stdlib.h>

#include "analyze/query/query.h"
#include "analyze/query/summary.h"
#include "analyze/store/pair_text.h"

#define MIN_HOST_WAITS 100 /* with fewer, a host's p99 is only its longest wait */

const char *const cause_names[CAUSES] = { "neighbor", "self", "throttled", "idle", "unknown" };
const uint32_t percentile_permille[PERCENTILES] = { 500, 900, 950, 990, 999 };

static const char latency_sql[] =
	"SELECT " DB_HISTOGRAM ", unmeasured, censored, open, max_censored_ns, max_open_ns, run_ns "
	"FROM t_latency WHERE path_id = ?1 AND subtree = 0";
/* A column for each enum cause. */
static const char blame_sql[] =
	"SELECT culprits, self_ns, throttled_ns, idle_ns, unknown_ns FROM t_blame WHERE path_id = ?1";

struct loader {
	struct summary *summary;
	sqlite3_stmt *blame;
	const struct path *path;
	struct histogram of_host, of_row;
	struct intmap culprits; /* nanoseconds by row index */
};

static int merge_histogram(void *histogram, sqlite3_stmt *stmt, struct error *err)
{
	int ret = db_merge_histogram(stmt, 0, histogram, err);

	return ret < 0 ? ret : 0;
}

int summary_histogram(struct summary *summary, const struct row *row, struct histogram *histogram,
		      struct error *err)
{
	int ret = 0;

	for (const struct path *path = row->paths; path && !ret; path = path->next)
		ret = query_again(summary->latency, (int64_t)path->id, merge_histogram, histogram,
				  err);
	return ret;
}

static int add_latency(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct loader *loader = context;
	struct row *row = loader->path->row;
	uint64_t v[6];

	if (query_amounts(stmt, 5, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	row->unmeasured += v[0];
	row->censored += v[1] + v[2];
	row->max_censored_ns = max_u64(row->max_censored_ns, max_u64(v[3], v[4]));
	row->run_ns += v[5];
	return merge_histogram(&loader->of_host, stmt, err);
}

/* A sum that would wrap stays at its largest, so that it cannot add up by chance. */
static void add_ns(uint64_t *sum_ns, uint64_t ns)
{
	*sum_ns += min_u64(ns, UINT64_MAX - *sum_ns);
}

static int add_culprit(struct loader *loader, const struct path *culprit, uint64_t wait_ns)
{
	bool is_self = path_is_same(culprit, loader->path);
	struct intmap_entry *entry;

	add_ns(&loader->path->row->cause_ns[is_self ? CAUSE_SELF : CAUSE_NEIGHBOR], wait_ns);
	if (is_self)
		return 0;
	entry = intmap_obtain(&loader->culprits, culprit->row->index);
	if (!entry)
		return -ENOMEM;
	entry->value += wait_ns;
	return 0;
}

static int add_blame(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct loader *loader = context;
	const char *text = db_text(stmt, CAUSE_NEIGHBOR);
	uint64_t cause_ns[CAUSES], id, wait_ns;
	int ret;

	if (query_amounts(stmt, CAUSE_SELF, CAUSES - CAUSE_SELF, cause_ns + CAUSE_SELF, err) < 0)
		return -EBADMSG;
	for (int cause = CAUSE_SELF; cause < CAUSES; cause++)
		add_ns(&loader->path->row->cause_ns[cause], cause_ns[cause]);
	while ((ret = pair_text_next(&text, &id, &wait_ns)) > 0) {
		const struct path *culprit = intmap_get(&loader->summary->paths, id);

		if (!culprit)
			break;
		if (add_culprit(loader, culprit, wait_ns) < 0)
			return error_nomem(err);
	}
	return ret ? query_damaged(stmt, CAUSE_NEIGHBOR, err) : 0;
}

static int finish_host(struct loader *loader, struct row *row, const struct host *host)
{
	struct histogram *waits = &loader->of_host;

	row->hosts++;
	row->traced_ns += host->traced_ns;
	blind_spots_add(&row->blind, &host->blind);
	if (!row->host && waits->count >= MIN_HOST_WAITS) {
		if (array_reserve(&row->host_p99s, &row->host_p99_capacity,
				  row->host_p99_count + 1))
			return -ENOMEM;
		row->host_p99s[row->host_p99_count++] =
			(struct host_p99){ host, histogram_percentile(waits, 990) };
	}
	if (histogram_merge(&loader->of_row, waits) < 0)
		return -ENOMEM;
	histogram_clear(waits);
	return 0;
}

static int compare_culprits(const void *left, const void *right)
{
	const struct culprit *a = left, *b = right;

	if (a->wait_ns != b->wait_ns)
		return a->wait_ns > b->wait_ns ? -1 : 1;
	return strcmp(a->row->key, b->row->key);
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host_p99 *a = left, *b = right;

	if (a->p99_ns != b->p99_ns)
		return a->p99_ns > b->p99_ns ? -1 : 1;
	return strcmp(a->host->name, b->host->name);
}

static int finish_row(struct loader *loader, struct row *row)
{
	struct histogram *waits = &loader->of_row;

	row->waits = waits->count;
	row->total_ns = waits->total_ns;
	row->max_ns = waits->max_ns;
	histogram_percentiles(waits, percentile_permille, PERCENTILES, row->percentile_ns);
	histogram_for_each(bucket, waits)
		row->buckets++;
	histogram_clear(waits);
	if (row->host_p99_count)
		qsort(row->host_p99s, row->host_p99_count, sizeof(*row->host_p99s), compare_hosts);
	if (!loader->culprits.count)
		return 0;
	if (array_reserve(&row->culprits, &row->culprit_capacity, loader->culprits.count) < 0)
		return -ENOMEM;
	intmap_for_each(entry, &loader->culprits)
		row->culprits[row->culprit_count++] =
			(struct culprit){ loader->summary->rows[intmap_key(entry)], entry->value };
	qsort(row->culprits, row->culprit_count, sizeof(*row->culprits), compare_culprits);
	intmap_clear(&loader->culprits);
	return 0;
}

static int load_row(struct loader *loader, struct row *row, struct error *err)
{
	uint64_t blamed_ns = 0;

	for (const struct path *path = row->paths; path; path = path->next) {
		int64_t id = (int64_t)path->id;
		int ret;

		loader->path = path;
		ret = query_again(loader->summary->latency, id, add_latency, loader, err) ?:
			      query_again(loader->blame, id, add_blame, loader, err);
		if (ret < 0)
			return ret;
		if ((!path->next || path->next->host != path->host) &&
		    finish_host(loader, row, path->host) < 0)
			return error_nomem(err);
	}
	if (finish_row(loader, row) < 0)
		return error_nomem(err);
	for (int cause = 0; cause < CAUSES; cause++)
		add_ns(&blamed_ns, row->cause_ns[cause]);
	if (blamed_ns != row->total_ns)
		return error_set(err, -EBADMSG,
				 "the database is damaged: the blame of %s does not add up to its "
				 "waits; analyze the recording again",
				 row->label);
	loader->summary->traced |= row_is_traced(row);
	return 0;
}

static int add_cpu_stat(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct path *path = summary_path(&((struct summary *)context)->paths, stmt, 0, err);
	uint64_t throttled_ns;

	if (!path || query_amounts(stmt, 1, 1, &throttled_ns, err) < 0)
		return -EBADMSG;
	path->row->stat_throttled_ns += throttled_ns;
	return 0;
}

int summary_load_latency(struct summary *summary, struct error *err)
{
	struct loader loader = { .summary = summary };
	int ret = db_query(summary->db, &summary->latency, err, latency_sql, "");

	if (ret >= 0)
		ret = db_query(summary->db, &loader.blame, err, blame_sql, "");
	for (size_t i = 0; i < summary->row_count && ret >= 0; i++)
		if (summary->rows[i]->selected)
			ret = load_row(&loader, summary->rows[i], err);
	if (ret >= 0)
		ret = query_each(summary->db,
				 "SELECT path_id, throttled_ns FROM t_cpu_stat WHERE throttled_ns",
				 NULL, add_cpu_stat, summary, err);
	sqlite3_finalize(loader.blame);
	histogram_done(&loader.of_host);
	histogram_done(&loader.of_row);
	intmap_done(&loader.culprits);
	return ret;
}
