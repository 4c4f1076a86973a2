// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/compact.h"

#include <assert.h>

#include "analyze/store/db.h"
#include "analyze/store/expire.h"
#include "analyze/store/merge.h"
#include "analyze/store/wal.h"
#include "format/base/limits.h"

/* Rewriting the file takes as long as it is large, so it waits until that is worth it. */
#define FREE_PERCENT_TO_SHRINK 10

/* The end of the latest window of a run, whose last few by their start are enough to find it. */
#define LATEST_END                                                                  \
	"(SELECT max(end_ns) FROM (SELECT " WINDOW_END " AS end_ns FROM t_window w" \
	" WHERE run_id = r.id ORDER BY key_ns DESC LIMIT 3))"

static int64_t before(int64_t latest_ns, uint64_t age_ns)
{
	return latest_ns - (int64_t)min_u64(age_ns, LIMIT_TIME_NS - 1);
}

/* An input that tells no date has a clock of its own, and so its own latest window. */
static void compact_runs(struct sql *sql, const struct compact_options *options,
			 struct compact_outcome *outcome)
{
	struct processes processes = { .sql = sql };
	struct old_run run = { .sql = sql, .processes = &processes };
	int64_t dated_ns = sql_integer(
		sql_run(sql, "SELECT max(" LATEST_END ") FROM t_run r WHERE clock = 'epoch'"));
	struct merge_counts counts = { 0 };
	sqlite3_stmt *row;

	run.is_alone = sql_integer(sql_run(sql, "SELECT count(*) FROM t_run")) == 1;
	while ((row = sql_run(
			sql,
			"SELECT id, host_id, iif(clock = 'epoch', ?2, " LATEST_END ")"
			" FROM t_run r WHERE id > ?1"
			" AND EXISTS (SELECT 1 FROM t_window WHERE run_id = r.id) ORDER BY id",
			SQL_INT(run.id), SQL_INT(dated_ns)))) {
		int64_t latest_ns = sql_time(sql, row, 2);

		run.host_id = sqlite3_column_int64(row, 1);
		run.id = sql_integer(row);
		if (options->keep_ns)
			outcome->dropped += expire_run(&run, before(latest_ns, options->keep_ns));
		merge_run(&run, before(latest_ns, options->older_than_ns),
			  (int64_t)min_u64(options->interval_ns, LIMIT_TIME_NS - 1), &counts);
	}
	outcome->merged = counts.merged;
	outcome->made = counts.made;
	if (outcome->dropped)
		expire_unused(sql);
	processes_done(&processes);
}

static bool is_loose(struct sql *sql)
{
	return 100 * sql_integer(sql_run(sql, "PRAGMA freelist_count")) >=
	       FREE_PERCENT_TO_SHRINK * sql_integer(sql_run(sql, "PRAGMA page_count"));
}

int compact_run(sqlite3 *db, const struct compact_options *options, struct compact_outcome *out,
		struct error *err)
{
	struct sql sql = { .db = db, .err = err };
	bool shrinks;

	assert(options->interval_ns && sqlite3_get_autocommit(db));
	*out = (struct compact_outcome){ 0 };
	if (db_begin(&sql) && options->upgraded && !sql.status)
		sql_check(&sql, options->upgraded(db, err));
	compact_runs(&sql, options, out);
	shrinks = options->shrink && is_loose(&sql);
	out->committed = !db_end(&sql);
	return sql_done(&sql) ?: shrinks ? wal_vacuum(db, err) : 0;
}
