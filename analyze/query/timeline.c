// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/timeline.h"

#include <assert.h>

#define MOST_MARKS 4000	 /* holes, and gaps, of all hosts together */
#define FINEST_MARK 1000 /* of the whole timeline */
#define SLIVER 8	 /* a window this many times shorter than the one beside it */
#define WINDOWS_AROUND 12

struct binner {
	struct timeline *timeline;
	struct summary *summary;
	const struct host *host; /* NULL for all */
	struct time_span taken;	 /* of the windows' starts, within the summary's range */
	uint64_t bin_ns, mark_ns;
	int64_t traced_until_ns;
};

/* clang-format off */
#define WINDOWS_TAKEN \
	"FROM windows w WHERE" RANGE_TAKES("w") "AND start_ns BETWEEN ?5 AND ?6" \
	" AND (?7 IS NULL OR host = ?7)"
#define TAKEN_VALUES(binner) \
	RANGE_VALUES(&(binner)->summary->range), SQL_INT((binner)->taken.start_ns), \
	SQL_INT((binner)->taken.end_ns), \
	(binner)->host ? SQL_TEXT((binner)->host->name) : SQL_NULL

static const char extent_sql[] =
	"SELECT min(start_ns), max(start_ns),"
	" CAST(coalesce(avg(duration_ns) FILTER (WHERE traced_ns + gap_ns > 0), avg(duration_ns))"
	"  AS INTEGER) " WINDOWS_TAKEN;
static const char windows_sql[] =
	"SELECT host, start_ns, duration_ns, window_id, traced_ns, gap_ns " WINDOWS_TAKEN
	" ORDER BY start_ns, window_id";
static const char gaps_sql[] =
	"SELECT host, start_ns, end_ns, reason, lost_events FROM gaps "
	"WHERE" RANGE_MEETS("start_ns", "end_ns") "AND reason NOT IN ('paused', 'unfinished') "
	"ORDER BY start_ns, end_ns, reason";
/* The windows that meet a span. One that reaches into it is the last to start before it. */
static const char middle_sql[] =
	"SELECT min(start_ns), max(start_ns + duration_ns), max(duration_ns) FROM windows "
	"WHERE host = ?7 AND start_ns < ?6 AND start_ns + duration_ns > ?5 AND traced_ns + gap_ns > 0"
	" AND start_ns >= coalesce((SELECT start_ns FROM windows WHERE host = ?7 AND start_ns <= ?5"
	"  AND traced_ns + gap_ns > 0 ORDER BY start_ns DESC), ?5)";

static const char window_sql[] =
	"SELECT path_id, " SUMS_COLUMNS " FROM v_window_latency WHERE window_id = ?1 AND subtree = 0";
static const char path_sql[] =
	"SELECT " SUMS_COLUMNS " FROM v_window_latency "
	"WHERE window_id = ?1 AND path_id = ?2 AND subtree = 0";
/* clang-format on */

static uint64_t distance(int64_t from_ns, int64_t to_ns)
{
	return to_ns > from_ns ? (uint64_t)to_ns - (uint64_t)from_ns : 0;
}

static int64_t later(int64_t a_ns, int64_t b_ns)
{
	return a_ns > b_ns ? a_ns : b_ns;
}

struct time_span time_span_widen(struct time_span span, uint64_t margin_ns)
{
	if (__builtin_sub_overflow(span.start_ns, margin_ns, &span.start_ns))
		span.start_ns = INT64_MIN;
	if (__builtin_add_overflow(span.end_ns, margin_ns, &span.end_ns))
		span.end_ns = INT64_MAX;
	return span;
}

static int compare_hosts(const void *left, const void *right)
{
	const struct timeline_host *a = left, *b = right;

	return strcmp(a->host->name, b->host->name);
}

static int compare_name(const void *name, const void *element)
{
	return strcmp(name, ((const struct timeline_host *)element)->host->name);
}

static struct timeline_host *find_host(const struct timeline *timeline, const char *name)
{
	return bsearch(name, timeline->hosts, timeline->host_count, sizeof(*timeline->hosts),
		       compare_name);
}

size_t timeline_host_index(const struct timeline *timeline, const struct host *host)
{
	const struct timeline_host *found = find_host(timeline, host->name);

	assert(found);
	return (size_t)(found - timeline->hosts);
}

static int list_hosts(struct binner *binner)
{
	struct timeline *timeline = binner->timeline;
	const struct intmap *hosts = &binner->summary->hosts;

	timeline->hosts = calloc(binner->host ? 1 : hosts->count + 1, sizeof(*timeline->hosts));
	if (!timeline->hosts)
		return -ENOMEM;
	intmap_for_each(entry, hosts)
		if (!binner->host || entry->ptr == binner->host)
			timeline->hosts[timeline->host_count++].host = entry->ptr;
	qsort(timeline->hosts, timeline->host_count, sizeof(*timeline->hosts), compare_hosts);
	return 0;
}

/* The host that the first column names. NULL on failure. */
static struct timeline_host *read_host(struct binner *binner, sqlite3_stmt *row, char **name)
{
	struct sql *sql = &binner->summary->sql;
	struct timeline_host *host = find_host(binner->timeline, sql_clean(sql, row, 0, name));

	if (!host)
		sql_damaged(sql, row, 0);
	return sql->status ? NULL : host;
}

/* A window that starts a little early for a round time counts as on it. */
static uint64_t slot_of(const struct binner *binner, int64_t ns)
{
	assert(binner->bin_ns);
	return ((uint64_t)ns + binner->bin_ns / 64) / binner->bin_ns;
}

/*
 * With analyze --interval, the counters have windows of their own, which do not divide a traced
 * one. A wait counts in the window in which it ends. In a sliver of a window, as at a recording's
 * end or beside a gap, one long wait would look like a spike; so a sliver joins the bin that it
 * touches.
 */
static bool starts_bin(const struct binner *binner, struct time_span window, bool traced)
{
	const struct timeline *timeline = binner->timeline;
	struct time_span bin;
	uint64_t bin_ns, window_ns = distance(window.start_ns, window.end_ns);

	if (!timeline->bin_count || timeline->bin_count == TIMELINE_MAX_BINS)
		return !timeline->bin_count;
	bin = timeline->bins[timeline->bin_count - 1].span;
	bin_ns = distance(bin.start_ns, bin.end_ns);
	if ((bin.start_ns < timeline->middle.start_ns &&
	     window.start_ns >= timeline->middle.start_ns) ||
	    (bin.start_ns < timeline->middle.end_ns && window.start_ns >= timeline->middle.end_ns))
		return true;
	if (slot_of(binner, bin.start_ns) == slot_of(binner, window.start_ns) ||
	    (!traced && window.start_ns < binner->traced_until_ns))
		return false;
	if (distance(bin.end_ns, window.start_ns) > binner->mark_ns)
		return true;
	return bin_ns >= window_ns / SLIVER && window_ns >= min_u64(bin_ns, NS_PER_S) / SLIVER;
}

static int see_until(struct binner *binner, struct timeline_host *host, struct time_span span)
{
	struct time_span hole = { host->seen_until_ns, span.start_ns };

	host->seen_until_ns = later(host->seen_until_ns, span.end_ns);
	if (distance(hole.start_ns, hole.end_ns) <= binner->mark_ns)
		return 0;
	if (array_reserve(&host->holes, &host->hole_capacity, host->hole_count + 1) < 0)
		return -ENOMEM;
	host->holes[host->hole_count++] = hole;
	return 0;
}

static int add_window(struct binner *binner, struct timeline_host *host, sqlite3_stmt *row)
{
	struct timeline *timeline = binner->timeline;
	struct sql *sql = &binner->summary->sql;
	struct time_span window = { .start_ns = sql_time(sql, row, 1) };
	uint64_t id = sql_amount(sql, row, 3), gap_ns = sql_amount(sql, row, 5);
	uint64_t covered_ns = sql_amount(sql, row, 4) + gap_ns;
	struct intmap_entry *entry = intmap_obtain(&timeline->bin_of, id);
	size_t bin;

	if (__builtin_add_overflow(window.start_ns, sql_amount(sql, row, 2), &window.end_ns))
		sql_damaged(sql, row, 2);
	if (!entry || array_reserve(&timeline->windows, &timeline->window_capacity,
				    timeline->window_count + 1) < 0)
		return -ENOMEM;
	if (starts_bin(binner, window, covered_ns))
		timeline->bins[timeline->bin_count++] =
			(struct timeline_bin){ window, timeline->window_count };
	entry->value = bin = timeline->bin_count - 1;
	timeline->windows[timeline->window_count++] = id;
	timeline->bins[bin].span.end_ns = later(timeline->bins[bin].span.end_ns, window.end_ns);
	host->covered_ns[bin] += covered_ns;
	if (covered_ns && timeline->host_count == 1)
		binner->traced_until_ns = window.end_ns;
	host->gap_ns[bin] += gap_ns;
	return see_until(binner, host, window);
}

/* The least that is no shorter than @ns, and puts the edges of bins at round times. */
static uint64_t round_length(uint64_t ns)
{
	static const uint64_t seconds[] = { 1,	  2,	3,    5,    10,	   15,	  20,
					    30,	  60,	120,  180,  300,   600,	  900,
					    1200, 1800, 3600, 7200, 10800, 21600, 43200 };
	uint64_t unit_ns = ns < NS_PER_S ? 1 : 86400 * NS_PER_S;

	for (size_t i = 0; i < ARRAY_SIZE(seconds) && ns >= NS_PER_S; i++)
		if (seconds[i] * NS_PER_S >= ns)
			return seconds[i] * NS_PER_S;
	while (ns < NS_PER_S && unit_ns * 10 <= ns)
		unit_ns *= 10;
	return ns > INT64_MAX ? ns : (ns + unit_ns - 1) / unit_ns * unit_ns;
}

static struct time_span whole_span(const struct timeline *timeline)
{
	struct time_span span = timeline->bins[0].span;

	for (size_t i = 0; i < timeline->bin_count; i++)
		span.end_ns = later(span.end_ns, timeline->bins[i].span.end_ns);
	return span;
}

static void load_bins(struct binner *binner, size_t bins)
{
	struct timeline *timeline = binner->timeline;
	struct sql *sql = &binner->summary->sql;
	char *name = NULL;
	int64_t end_ns;

	assert(bins > 0 && bins <= TIMELINE_MAX_BINS);
	sql_check(sql, list_hosts(binner));
	sql_for_each(row, sql, extent_sql, TAKEN_VALUES(binner)) {
		uint64_t length_ns = distance(sql_time(sql, row, 0), sql_time(sql, row, 1));
		uint64_t window_ns = timeline->host_count > 1 ? sql_amount(sql, row, 2) : 0;

		/* The windows of several hosts start at different times, and each needs its share.
		 */
		binner->bin_ns =
			round_length(max_u64(length_ns / bins + 1, window_ns - window_ns / 16));
		binner->mark_ns = length_ns /
				  min_u64(MOST_MARKS / (timeline->host_count + 1) + 1, FINEST_MARK);
		for (size_t i = 0; i < timeline->host_count; i++)
			timeline->hosts[i].seen_until_ns = sql_time(sql, row, 0);
	}
	sql_for_each(row, sql, windows_sql, TAKEN_VALUES(binner)) {
		struct timeline_host *host = read_host(binner, row, &name);

		sql_check(sql, host ? add_window(binner, host, row) : 0);
	}
	end_ns = whole_span(timeline).end_ns;
	for (size_t i = 0; i < timeline->host_count; i++)
		sql_check(sql, see_until(binner, &timeline->hosts[i],
					 (struct time_span){ end_ns, end_ns }));
	free(name);
}

static int add_gap(struct binner *binner, struct timeline_host *host, sqlite3_stmt *row)
{
	struct sql *sql = &binner->summary->sql;
	struct time_span span = { sql_time(sql, row, 1), sql_time(sql, row, 2) };
	struct timeline_gap *gap = host->gap_count ? &host->gaps[host->gap_count - 1] : NULL;

	if (!gap || distance(gap->span.end_ns, span.start_ns) > binner->mark_ns) {
		if (array_reserve(&host->gaps, &host->gap_capacity, host->gap_count + 1) < 0)
			return -ENOMEM;
		assert(host->gaps);
		gap = &host->gaps[host->gap_count++];
		gap->span = span;
		sql_clean(sql, row, 3, &gap->reason);
	}
	gap->span.end_ns = later(gap->span.end_ns, span.end_ns);
	gap->count++;
	gap->lost_events += sql_amount(sql, row, 4);
	gap->uncounted |= sql_is_null(row, 4);
	return 0;
}

void timeline_load(struct timeline *timeline, struct summary *summary, size_t bins)
{
	struct binner binner = { .timeline = timeline,
				 .summary = summary,
				 .taken = { INT64_MIN, INT64_MAX } };
	struct sql *sql = &summary->sql;
	char *name = NULL;

	timeline->middle = (struct time_span){ INT64_MIN, INT64_MIN };
	timeline->epoch =
		!sql_exists(sql_run(sql, "SELECT 1 FROM t_run WHERE clock != 'epoch'", SQL_NULL));
	load_bins(&binner, bins);
	sql_for_each(row, sql, gaps_sql, TAKEN_VALUES(&binner)) {
		struct timeline_host *host = read_host(&binner, row, &name);

		sql_check(sql, host ? add_gap(&binner, host, row) : 0);
	}
	free(name);
}

void timeline_load_around(struct timeline *timeline, struct summary *summary,
			  const struct host *host, struct time_span span, size_t bins)
{
	struct binner binner = {
		.timeline = timeline, .summary = summary, .host = host, .taken = span
	};
	struct sql *sql = &summary->sql;
	uint64_t window_ns = 0;

	timeline->middle = span;
	sql_for_each(row, sql, middle_sql, TAKEN_VALUES(&binner)) {
		if (!sql_is_null(row, 0))
			timeline->middle =
				(struct time_span){ sql_time(sql, row, 0), sql_time(sql, row, 1) };
		window_ns = min_u64(sql_amount(sql, row, 2), INT64_MAX / WINDOWS_AROUND);
	}
	binner.taken =
		time_span_widen(timeline->middle, max_u64(distance(span.start_ns, span.end_ns) / 2,
							  window_ns * WINDOWS_AROUND));
	load_bins(&binner, bins);
}

void timeline_done(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->host_count; i++) {
		struct timeline_host *host = &timeline->hosts[i];

		for (size_t j = 0; j < host->gap_count; j++)
			free(host->gaps[j].reason);
		free(host->gaps);
		free(host->holes);
	}
	free(timeline->hosts);
	free(timeline->windows);
	intmap_done(&timeline->bin_of);
}

static size_t end_of_bin(const struct timeline *timeline, size_t bin)
{
	return bin + 1 < timeline->bin_count ? timeline->bins[bin + 1].first_window :
					       timeline->window_count;
}

static void add_to_tree(struct summary *summary, sqlite3_stmt *row, const struct tree *tree,
			struct sums *sums)
{
	const struct row_path *path = summary_path(summary, row, 0);
	const struct tree_node *home = path ? tree_home_of(tree, path->row) : NULL;
	const struct tree_node *host = home ? tree_host(tree, path->host) : NULL;

	if (home)
		sums_add_window(&sums[home->index], summary, path, row, 1);
	if (host && !host->parent)
		sums_add_window(&sums[host->index], summary, path, row, 1);
}

void timeline_sum_tree(const struct timeline *timeline, struct summary *summary, size_t bin,
		       const struct tree *tree, struct sums *sums)
{
	struct sql *sql = &summary->sql;

	for (size_t i = timeline->bins[bin].first_window; i < end_of_bin(timeline, bin); i++)
		sql_for_each(row, sql, window_sql, SQL_INT(timeline->windows[i]))
			add_to_tree(summary, row, tree, sums);
	for (size_t i = tree->count; i-- > 0;)
		if (tree->nodes[i]->parent)
			sql_check(sql, sums_merge(&sums[tree->nodes[i]->parent->index], &sums[i]));
}

void timeline_sum_path(const struct timeline *timeline, struct summary *summary, size_t bin,
		       const struct row_path *path, struct sums *sums)
{
	for (size_t i = timeline->bins[bin].first_window; i < end_of_bin(timeline, bin); i++)
		sql_for_each(row, &summary->sql, path_sql, SQL_INT(timeline->windows[i]),
			     SQL_INT(path->id))
			sums_add_window(sums, summary, path, row, 0);
}
