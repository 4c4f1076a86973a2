// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/sums.h"

enum {
	COLUMN_UNMEASURED = 5, /* after DB_HISTOGRAM */
	COLUMN_CENSORED,
	COLUMN_MAX_CENSORED,
	COLUMN_RUN,
	COLUMN_STATES, /* as they are shown */
	WAIT_COLUMNS = COLUMN_STATES + THREAD_STATES
};

const enum cause causes_shown[CAUSES] = { CAUSE_NEIGHBOR, CAUSE_SELF, CAUSE_THROTTLED, CAUSE_IDLE,
					  CAUSE_UNKNOWN };

const enum thread_state states_shown[THREAD_STATES] = { THREAD_RUNNING,	 THREAD_WAITING,
							THREAD_SLEEPING, THREAD_BLOCKED,
							THREAD_STOPPED,	 THREAD_UNKNOWN };

/* A sum that would wrap stays at its largest, so that it cannot add up by chance. */
static void add_ns(uint64_t *sum_ns, uint64_t ns)
{
	*sum_ns += min_u64(ns, UINT64_MAX - *sum_ns);
}

static void add_waits(struct sums *sums, struct sql *sql, sqlite3_stmt *row, int column)
{
	sql_histogram(sql, row, column, &sums->waits);
	sums->unmeasured += sql_amount(sql, row, column + COLUMN_UNMEASURED);
	sums->censored += sql_amount(sql, row, column + COLUMN_CENSORED);
	sums->max_censored_ns =
		max_u64(sums->max_censored_ns, sql_amount(sql, row, column + COLUMN_MAX_CENSORED));
	sums->run_ns += sql_amount(sql, row, column + COLUMN_RUN);
	for (int i = 0; i < THREAD_STATES; i++)
		add_ns(&sums->state_ns[states_shown[i]],
		       sql_amount(sql, row, column + COLUMN_STATES + i));
}

static int add_culprit(struct sums *sums, uint64_t index, uint64_t wait_ns)
{
	struct intmap_entry *entry = intmap_obtain(&sums->culprits, index);

	if (!entry)
		return -ENOMEM;
	entry->value += wait_ns;
	return 0;
}

static void add_blame(struct sums *sums, struct summary *summary, const struct row_path *victim,
		      sqlite3_stmt *row, int column)
{
	static const enum cause columns[] = { CAUSE_SELF, CAUSE_THROTTLED, CAUSE_IDLE,
					      CAUSE_UNKNOWN };
	struct sql *sql = &summary->sql;

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		add_ns(&sums->cause_ns[columns[i]], sql_amount(sql, row, column++));
	sql_for_each_pair(share, sql, row, column) {
		const struct row_path *culprit = intmap_get(&summary->paths, share.key);
		uint64_t wait_ns = share.value;

		if (!culprit && summary->scope->only_present) {
			add_ns(&sums->cause_ns[CAUSE_NEIGHBOR], wait_ns);
		} else if (!culprit) {
			sql_damaged(sql, row, column);
		} else if (path_is_same(culprit, victim)) {
			add_ns(&sums->cause_ns[CAUSE_SELF], wait_ns);
		} else {
			add_ns(&sums->cause_ns[CAUSE_NEIGHBOR], wait_ns);
			sql_check(sql, add_culprit(sums, culprit->row->index, wait_ns));
		}
	}
}

static void add_totals(struct sums *sums, struct summary *summary, const struct row_path *path)
{
	struct sql *sql = &summary->sql;

	sql_for_each(row, sql,
		     "SELECT " SUMS_WAIT_COLUMNS
		     " FROM v_latency WHERE path_id = ? AND subtree = 0",
		     SQL_INT(path->id))
		add_waits(sums, sql, row, 0);
	sql_for_each(row, sql, "SELECT " SUMS_BLAME_COLUMNS " FROM t_blame WHERE path_id = ?",
		     SQL_INT(path->id))
		add_blame(sums, summary, path, row, 0);
}

void sums_add_path(struct sums *sums, struct summary *summary, const struct row_path *path)
{
	const struct range *range = &summary->range;

	if (!range->chosen)
		add_totals(sums, summary, path);
	else if (!path->absent)
		sql_for_each(
			row, &summary->sql,
			"SELECT " SUMS_COLUMNS " FROM windows w CROSS JOIN v_window_latency l "
			"	ON l.window_id = w.window_id "
			"WHERE w.host = ?5 AND path_id = ?6 AND subtree = 0 AND" WINDOW_IN_RANGE,
			RANGE_VALUES(range), SQL_TEXT(path->host->name), SQL_INT(path->id))
			sums_add_window(sums, summary, path, row, 0);
}

void sums_add_window(struct sums *sums, struct summary *summary, const struct row_path *path,
		     sqlite3_stmt *row, int column)
{
	add_waits(sums, &summary->sql, row, column);
	add_blame(sums, summary, path, row, column + WAIT_COLUMNS);
}

int sums_merge(struct sums *sums, const struct sums *more)
{
	sums->unmeasured += more->unmeasured;
	sums->censored += more->censored;
	sums->max_censored_ns = max_u64(sums->max_censored_ns, more->max_censored_ns);
	sums->run_ns += more->run_ns;
	for (int cause = 0; cause < CAUSES; cause++)
		add_ns(&sums->cause_ns[cause], more->cause_ns[cause]);
	for (int state = 0; state < THREAD_STATES; state++)
		add_ns(&sums->state_ns[state], more->state_ns[state]);
	intmap_for_each(entry, &more->culprits)
		if (add_culprit(sums, intmap_key(entry), entry->value) < 0)
			return -ENOMEM;
	return histogram_merge(&sums->waits, &more->waits);
}

bool sums_agree(const struct sums *sums)
{
	uint64_t blamed_ns = 0;

	for (int cause = 0; cause < CAUSES; cause++)
		add_ns(&blamed_ns, sums->cause_ns[cause]);
	return blamed_ns == sums->waits.total_ns;
}

void sums_clear(struct sums *sums)
{
	histogram_clear(&sums->waits);
	intmap_clear(&sums->culprits);
	*sums = (struct sums){ .waits = sums->waits, .culprits = sums->culprits };
}

void sums_done(struct sums *sums)
{
	histogram_done(&sums->waits);
	intmap_done(&sums->culprits);
}
