// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/figure_rows.h"

#include <assert.h>

/* The columns that t_latency and t_window_latency share, from cgroup_id to leaf. */
#define SHARED_COLUMNS 26
#define SHARED_PLACES "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?"

#define MAX_BLAME_ROWS 16 /* of one path */

/* In the order of their columns. */
static const enum cause plain_causes[] = { CAUSE_SELF, CAUSE_IDLE, CAUSE_UNKNOWN, CAUSE_THROTTLED };
static const enum thread_state states[] = { THREAD_UNKNOWN,  THREAD_RUNNING, THREAD_WAITING,
					    THREAD_SLEEPING, THREAD_BLOCKED, THREAD_STOPPED };

void row_figures_merge(struct sql *sql, struct row_figures *figures,
		       const struct row_figures *other, bool with_culprits)
{
	sql_check(sql, figures_merge(&figures->figures, &other->figures, with_culprits));
	figures->blank += other->blank;
	for (size_t i = 0; i < THREAD_STATES; i++)
		figures->state_ns[i] += other->state_ns[i];
	if (with_culprits)
		list_merge(sql, &figures->processes, &other->processes);
}

void row_figures_clear(struct row_figures *figures)
{
	figures_clear(&figures->figures);
	figures->blank = 0;
	memset(figures->state_ns, 0, sizeof(figures->state_ns));
	pairs_clear(&figures->processes);
}

void row_figures_done(struct row_figures *figures)
{
	figures_done(&figures->figures);
	pairs_done(&figures->processes);
	*figures = (struct row_figures){ 0 };
}

void figure_rows_done(struct figure_rows *rows)
{
	row_figures_done(&rows->scratch);
	buf_done(&rows->buckets);
	buf_done(&rows->culprits);
	buf_done(&rows->names);
}

static void read_all_but_waits(struct sql *sql, sqlite3_stmt *row, struct row_figures *figures)
{
	struct wait_totals totals = { 0 };
	int column = 5;

	totals.unmeasured = sql_amount(sql, row, column++);
	totals.censored = sql_amount(sql, row, column++);
	totals.max_censored_ns = sql_amount(sql, row, column++);
	totals.run_ns = sql_amount(sql, row, column++);
	totals.pinned_ns = sql_amount(sql, row, column++);
	figures->blank += sql_amount(sql, row, column++);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		figures->state_ns[states[i]] += sql_amount(sql, row, column++);
	if (sqlite3_column_count(row) >= WINDOW_ROW_COLUMN_COUNT) {
		for (size_t i = 0; i < ARRAY_SIZE(plain_causes); i++)
			totals.blame_ns[plain_causes[i]] = sql_amount(sql, row, column++);
		list_read(sql, &figures->figures.culprits, row, column++, LIST_ADD);
		list_read(sql, &figures->processes, row, column++, LIST_ADD);
		totals.open = sql_amount(sql, row, column++);
		totals.max_open_ns = sql_amount(sql, row, column++);
		assert(column == WINDOW_ROW_COLUMN_COUNT);
	}
	wait_totals_merge(&figures->figures.totals, &totals);
}

/* Also takes a row of only ROW_COLUMNS, or NULL. */
void figure_rows_read(struct sql *sql, sqlite3_stmt *row, struct row_figures *figures)
{
	if (!row)
		return;
	sql_histogram(sql, row, 0, &figures->figures.waits);
	read_all_but_waits(sql, row, figures);
}

static void find_percentiles(struct figure_rows *rows)
{
	static const uint32_t permilles[ROW_PERCENTILES] = { 500, 900, 950, 990, 999 };

	histogram_percentiles(&rows->scratch.figures.waits, permilles, ROW_PERCENTILES,
			      rows->percentiles_ns);
}

static struct value pack_buckets(struct figure_rows *rows)
{
	const struct histogram *waits = &rows->scratch.figures.waits;
	struct packed_writer writer = { .room = &rows->buckets };

	histogram_for_each(bucket, waits)
		packed_put(&writer, bucket, histogram_at(waits, bucket));
	return list_end(rows->sql, &writer);
}

/* Fills the shared columns from the scratch figures. Gives the value after them. */
static struct value *fill_shared(const struct figure_rows *rows, struct value *value,
				 int64_t cgroup_id, struct value buckets, bool leaf)
{
	const struct wait_totals *totals = &rows->scratch.figures.totals;
	const struct histogram *waits = &rows->scratch.figures.waits;
	const uint64_t like_ns[THREAD_STATES] = {
		[THREAD_RUNNING] = totals->run_ns, [THREAD_WAITING] = waits->total_ns
	};

	*value++ = SQL_INT(cgroup_id);
	*value++ = SQL_INT(waits->count);
	*value++ = SQL_INT(waits->total_ns);
	*value++ = SQL_INT_IF(waits->count, waits->min_ns);
	*value++ = SQL_INT_IF(waits->count, waits->max_ns);
	*value++ = buckets;
	array_for_each(ns, rows->percentiles_ns, ROW_PERCENTILES)
		*value++ = SQL_INT_IF(*ns != waits->max_ns, *ns);
	*value++ = SQL_INT(totals->unmeasured);
	*value++ = SQL_INT(totals->censored);
	*value++ = SQL_INT(totals->max_censored_ns);
	*value++ = SQL_INT(totals->run_ns);
	*value++ = SQL_INT(totals->pinned_ns);
	*value++ = SQL_INT(rows->scratch.blank);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		*value++ = SQL_INT(rows->scratch.state_ns[states[i]] - like_ns[states[i]]);
	*value++ = SQL_INT(totals->open);
	*value++ = SQL_INT(totals->max_open_ns);
	*value++ = SQL_INT(leaf);
	return value;
}

static void start_row(struct figure_rows *rows, const struct tree_figures *given, bool subtree,
		      bool with_culprits)
{
	row_figures_clear(&rows->scratch);
	row_figures_merge(rows->sql, &rows->scratch, &given->own, with_culprits);
	if (subtree)
		row_figures_merge(rows->sql, &rows->scratch, &given->below, false);
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	if (a->value != b->value)
		return a->value > b->value ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

static struct value pack_processes(struct figure_rows *rows)
{
	struct pairs *processes = &rows->scratch.processes;

	list_tidy(rows->sql, processes);
	if (processes->count > WINDOW_PROCESSES) {
		qsort(processes->items, processes->count, sizeof(*processes->items),
		      compare_largest_first);
		processes->count = WINDOW_PROCESSES;
	}
	return list_pack(rows->sql, processes, &rows->names);
}

static struct value row_id(int64_t window_id, int64_t path_id, bool subtree)
{
	return SQL_INT(((uint64_t)window_id << ROW_WINDOW_SHIFT) + 2 * (uint64_t)path_id +
		       !subtree);
}

static void write_window_row(struct figure_rows *rows, int64_t window_id, struct row_key key,
			     bool subtree, bool leaf)
{
	struct value row[1 + SHARED_COLUMNS + 6] = { row_id(window_id, key.path_id, subtree) };
	struct value *value = fill_shared(rows, row + 1, key.cgroup_id,
					  subtree ? SQL_NULL : pack_buckets(rows), leaf);
	struct figures *figures = &rows->scratch.figures;

	for (size_t i = 0; i < ARRAY_SIZE(plain_causes); i++)
		*value++ = SQL_INT_IF(!subtree, figures->totals.blame_ns[plain_causes[i]]);
	*value++ = subtree ? SQL_NULL : list_pack(rows->sql, &figures->culprits, &rows->culprits);
	*value++ = subtree ? SQL_NULL : pack_processes(rows);
	assert(value == row + ARRAY_SIZE(row));
	sql_step(rows->sql,
		 "REPLACE INTO t_window_latency VALUES (" SHARED_PLACES ",?,?,?,?,?,?,?)", row,
		 ARRAY_SIZE(row));
}

/* Adds a subtree's stored row to the scratch figures. Gives whether that is not a leaf's. */
static bool read_subtree_row(struct figure_rows *rows, int64_t window_id, int64_t path_id)
{
	struct sql *sql = rows->sql;
	sqlite3_stmt *row = sql_run(sql,
				    "SELECT " WINDOW_ROW_COLUMNS
				    ", leaf, p50_ns, p90_ns, p95_ns, p99_ns, p999_ns"
				    " FROM t_window_latency WHERE row_id BETWEEN ?1 AND ?1 + 1"
				    " AND (row_id = ?1 OR leaf)",
				    row_id(window_id, path_id, true));
	int column = WINDOW_ROW_COLUMN_COUNT;
	bool leaf;

	if (!row)
		return false;
	histogram_add_totals(&rows->scratch.figures.waits, sql_amount(sql, row, 0),
			     sql_amount(sql, row, 1), sql_amount(sql, row, 2),
			     sql_amount(sql, row, 3));
	read_all_but_waits(sql, row, &rows->scratch);
	leaf = sqlite3_column_int(row, column++);
	for (size_t i = 0; i < ROW_PERCENTILES; i++, column++)
		rows->percentiles_ns[i] = sql_amount(sql, row, column);
	sqlite3_reset(row);
	return !leaf;
}

static void read_own_row(struct figure_rows *rows, int64_t window_id, int64_t path_id)
{
	sql_for_each(row, rows->sql,
		     "SELECT " WINDOW_ROW_COLUMNS " FROM t_window_latency WHERE row_id = ?",
		     row_id(window_id, path_id, false))
		figure_rows_read(rows->sql, row, &rows->scratch);
}

void figure_rows_put_window(struct figure_rows *rows, int64_t window_id, bool stored,
			    struct row_key key, const struct tree_figures *given)
{
	bool branches = given->has_below;

	if (stored || branches) {
		start_row(rows, given, true, false);
		find_percentiles(rows);
		branches |= stored && read_subtree_row(rows, window_id, key.path_id);
	}
	if (branches)
		write_window_row(rows, window_id, key, true, false);
	if (given->has_own) {
		start_row(rows, given, false, true);
		if (stored)
			read_own_row(rows, window_id, key.path_id);
		find_percentiles(rows);
		write_window_row(rows, window_id, key, false, !branches);
	} else if (stored) {
		sql_run(rows->sql, "UPDATE t_window_latency SET leaf = 0 WHERE row_id = ? AND leaf",
			row_id(window_id, key.path_id, false));
	}
}

/* Turns the scratch figures into their opposite. Extremes have none, and are left to be found. */
static void negate(struct sql *sql, struct row_figures *scratch)
{
	struct wait_totals *totals = &scratch->figures.totals;

	sql_check(sql, histogram_negate(&scratch->figures.waits));
	totals->unmeasured = -totals->unmeasured;
	totals->censored = -totals->censored;
	totals->run_ns = -totals->run_ns;
	totals->pinned_ns = -totals->pinned_ns;
	scratch->blank = -scratch->blank;
	for (size_t i = 0; i < THREAD_STATES; i++)
		scratch->state_ns[i] = -scratch->state_ns[i];
}

/* An extreme that was taken away is sought in the windows, unless one of them has it too. */
static void find_extremes(struct figure_rows *rows, int64_t path_id, bool subtree,
			  const uint64_t taken[3])
{
	struct figures *figures = &rows->scratch.figures;
	uint64_t *least_ns = &figures->waits.min_ns, *most_ns = &figures->waits.max_ns;
	uint64_t *censored_ns = &figures->totals.max_censored_ns;
	const uint64_t before[] = { *least_ns, *most_ns, *censored_ns };
	sqlite3_stmt *row = NULL;

	*least_ns = taken[0] == before[0] ? UINT64_MAX : before[0];
	*most_ns = taken[1] == before[1] ? 0 : before[1];
	*censored_ns = taken[2] == before[2] ? 0 : before[2];
	if (!figures->waits.count && !figures->totals.censored)
		return;
	while (*least_ns != before[0] || *most_ns != before[1] || *censored_ns != before[2]) {
		row = row ? sql_next(rows->sql, row) :
			    sql_run(rows->sql,
				    "SELECT min_ns, max_ns, max_censored_ns FROM v_row"
				    " WHERE path_id = ? AND (subtree = ? OR leaf)",
				    SQL_INT(path_id), SQL_INT(subtree));
		if (!row)
			break;
		if (!sql_is_null(row, 0))
			*least_ns = min_u64(*least_ns, sql_amount(rows->sql, row, 0));
		*most_ns = max_u64(*most_ns, sql_amount(rows->sql, row, 1));
		*censored_ns = max_u64(*censored_ns, sql_amount(rows->sql, row, 2));
	}
	sqlite3_reset(row);
}

static void put_total(struct figure_rows *rows, struct row_key key,
		      const struct tree_figures *given, bool subtree, bool leaf,
		      enum list_sign sign)
{
	struct figures *figures = &rows->scratch.figures;
	struct value values[2 + SHARED_COLUMNS] = { SQL_INT(key.path_id), SQL_INT(subtree) };
	uint64_t taken[3];
	sqlite3_stmt *row;

	start_row(rows, given, subtree, false);
	taken[0] = figures->waits.count ? figures->waits.min_ns : UINT64_MAX;
	taken[1] = figures->waits.max_ns;
	taken[2] = figures->totals.max_censored_ns;
	if (sign == LIST_TAKE)
		negate(rows->sql, &rows->scratch);
	row = sql_run(rows->sql,
		      "SELECT " ROW_COLUMNS
		      ", cgroup_id FROM t_latency WHERE path_id = ? AND (subtree = ? OR leaf)",
		      SQL_INT(key.path_id), SQL_INT(subtree));
	figure_rows_read(rows->sql, row, &rows->scratch);
	if (row && sign == LIST_TAKE)
		key.cgroup_id = sqlite3_column_int64(row, sqlite3_column_count(row) - 1);
	sqlite3_reset(row);
	if (sign == LIST_TAKE)
		find_extremes(rows, key.path_id, subtree, taken);
	figures->totals.open = figures->totals.max_open_ns = 0;
	find_percentiles(rows);
	fill_shared(rows, values + 2, key.cgroup_id, pack_buckets(rows), leaf);
	sql_step(rows->sql, "REPLACE INTO t_latency VALUES (?,?," SHARED_PLACES ")", values,
		 ARRAY_SIZE(values));
}

void figure_rows_put_latency(struct figure_rows *rows, struct row_key key,
			     const struct tree_figures *given, enum list_sign sign)
{
	struct value path = SQL_INT(key.path_id);
	bool branches =
		given->has_below ||
		(given->has_own &&
		 sql_exists(sql_run(rows->sql,
				    "SELECT 1 FROM t_latency WHERE path_id = ? AND subtree = 1",
				    path)));

	if (branches)
		put_total(rows, key, given, true, false, sign);
	if (given->has_own)
		put_total(rows, key, given, false, !branches, sign);
	else if (branches)
		sql_run(rows->sql, "UPDATE t_latency SET leaf = 0 WHERE path_id = ? AND leaf",
			path);
}

static void sign_list(struct pairs *pairs, enum list_sign sign)
{
	for (size_t i = 0; i < pairs->count; i++)
		pairs->items[i].value = list_signed(pairs->items[i].value, sign);
}

static bool has_negative(const struct pairs *pairs)
{
	array_for_each(pair, pairs->items, pairs->count)
		if ((int64_t)pair->value < 0)
			return true;
	return false;
}

/*
 * In time, every cgroup has been behind every other. So that a live replay does not write all those
 * pairs each second, a gain gets a row of its own, until there are too many.
 */
static bool may_stand_alone(struct figure_rows *rows, int64_t path_id,
			    const struct row_figures *gain)
{
	for (size_t i = 0; i < ARRAY_SIZE(plain_causes); i++)
		if ((int64_t)gain->figures.totals.blame_ns[plain_causes[i]] < 0)
			return false;
	return rows->more_follows && !has_negative(&gain->figures.culprits) &&
	       !has_negative(&gain->processes) &&
	       sql_integer(sql_run(rows->sql, "SELECT count(*) FROM t_blame WHERE path_id = ?",
				   SQL_INT(path_id))) < MAX_BLAME_ROWS;
}

static void take_stored_blame(struct sql *sql, int64_t path_id, struct row_figures *own)
{
	sql_for_each(row, sql,
		     "SELECT self_ns, idle_ns, unknown_ns, throttled_ns, culprits, names"
		     " FROM t_blame WHERE path_id = ?",
		     SQL_INT(path_id)) {
		for (size_t i = 0; i < ARRAY_SIZE(plain_causes); i++)
			own->figures.totals.blame_ns[plain_causes[i]] +=
				sql_amount(sql, row, (int)i);
		list_read(sql, &own->figures.culprits, row, 4, LIST_ADD);
		list_read(sql, &own->processes, row, 5, LIST_ADD);
	}
	sql_run(sql, "DELETE FROM t_blame WHERE path_id = ?", SQL_INT(path_id));
}

static void write_blame(struct figure_rows *rows, int64_t path_id, struct row_figures *own,
			enum list_sign sign)
{
	struct sql *sql = rows->sql;
	struct pairs *culprits = &own->figures.culprits;
	uint64_t *blame_ns = own->figures.totals.blame_ns;
	struct value neighbors;

	for (size_t i = 0; i < ARRAY_SIZE(plain_causes); i++)
		blame_ns[plain_causes[i]] = list_signed(blame_ns[plain_causes[i]], sign);
	sign_list(culprits, sign);
	sign_list(&own->processes, sign);
	if (!may_stand_alone(rows, path_id, own))
		take_stored_blame(sql, path_id, own);
	neighbors = list_pack(sql, culprits, &rows->culprits);
	list_add(sql, culprits, (uint64_t)path_id, blame_ns[CAUSE_SELF]);
	list_tidy(sql, culprits);
	processes_balance(rows->processes, &own->processes, culprits);
	sql_run(sql, "INSERT INTO t_blame VALUES (?, ?, ?, ?, ?, ?, ?)", SQL_INT(path_id),
		SQL_INT(blame_ns[CAUSE_SELF]), SQL_INT(blame_ns[CAUSE_IDLE]),
		SQL_INT(blame_ns[CAUSE_UNKNOWN]), SQL_INT(blame_ns[CAUSE_THROTTLED]), neighbors,
		list_pack(sql, &own->processes, &rows->names));
}

void figure_rows_put_blame(struct figure_rows *rows, int64_t path_id, struct row_figures *own,
			   enum list_sign sign)
{
	uint64_t *blame_ns = own->figures.totals.blame_ns;
	bool any = own->figures.culprits.count || own->processes.count;

	for (size_t i = 0; i < ARRAY_SIZE(plain_causes); i++)
		any |= blame_ns[plain_causes[i]] != 0;
	if (any)
		write_blame(rows, path_id, own, sign);
	memset(blame_ns, 0, sizeof(own->figures.totals.blame_ns));
	pairs_done(&own->figures.culprits);
	pairs_done(&own->processes);
}

void figure_rows_sum_open(struct sql *sql)
{
	sql_run(sql, "UPDATE t_latency INDEXED BY t_latency_open SET open = 0, max_open_ns = 0"
		     " WHERE open > 0");
	sql_run(sql, "UPDATE t_latency SET open = o.open, max_open_ns = o.max_open_ns"
		     " FROM (SELECT " ROW_PATH " AS path_id, subtree, sum(open) AS open,"
		     "  max(max_open_ns) AS max_open_ns"
		     "  FROM t_window_latency INDEXED BY t_window_latency_open CROSS JOIN v_both"
		     "  WHERE open > 0 AND (subtree = " ROW_SUBTREE " OR leaf) GROUP BY 1, 2) o"
		     " WHERE t_latency.path_id = o.path_id AND t_latency.subtree = o.subtree");
}
