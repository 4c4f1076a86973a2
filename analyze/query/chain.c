// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/chain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analyze/query/labels.h"
#include "analyze/query/sums.h"

#define MAX_LINKS 4
#define LONG_NS (10 * NS_PER_MS)
#define HANDOVER_NS \
	(20 * NS_PER_MS) /* a thread that is woken this soon was probably waiting for it */
#define LOOK_BACK_NS ((int64_t)NS_PER_S)

/* A thread in a stretch of time. */
struct link {
	const struct row_path *path;
	uint64_t tid;
	int64_t start_ns, end_ns;
	enum {
		LINK_FREE,
		LINK_WAITED,
		LINK_OFF_CPU
	} held; /* as far as it has been followed */
};

static void say_thread(struct buf *out, const struct summary *summary, const struct row_path *path,
		       sqlite3_stmt *row, int comm_column, uint64_t tid)
{
	say_column(out, row, comm_column);
	say(out, "[%" PRIu64 "] in ", tid);
	labels_say(out, summary, path);
}

/* Blame is kept by cgroup and window, so the cause is that of the thread's whole cgroup then. */
static void say_wait_cause(struct buf *out, struct summary *summary, const struct link *link)
{
	struct sums sums = { 0 };
	const struct intmap_entry *top = NULL;
	uint64_t self_ns, throttled_ns;

	sql_for_each(
		row, &summary->sql,
		"SELECT " SUMS_COLUMNS
		" FROM windows w CROSS JOIN v_window_latency l ON l.window_id = w.window_id "
		"WHERE w.start_ns > ?1 - 300e9 AND w.start_ns + w.duration_ns > ?1 AND w.start_ns <= ?2 AND path_id = ?3 AND subtree = 0",
		SQL_INT(link->start_ns), SQL_INT(link->end_ns), SQL_INT(link->path->id))
		sums_add_window(&sums, summary, link->path, row, 0);
	intmap_for_each(entry, &sums.culprits)
		top = !top || entry->value > top->value ? entry : top;
	self_ns = sums.cause_ns[CAUSE_SELF];
	throttled_ns = sums.cause_ns[CAUSE_THROTTLED];
	if (throttled_ns > sums.waits.total_ns / 2) {
		say(out, ", throttled by its quota (estimate)");
	} else if (self_ns > sums.waits.total_ns / 2) {
		say(out, ", behind its own cgroup's threads");
	} else if (top && top->value > sums.waits.total_ns / 4) {
		summary->rows[intmap_key(top)]->mentioned = true;
		say(out, ", behind %s", summary->rows[intmap_key(top)]->label);
	}
	sums_done(&sums);
}

#define OVERLAP(length) "min(start_ns + " length ", ?4) - max(start_ns, ?3)"
#define OF_LINK(length)                                                                            \
	"WHERE host = ?1 AND tid = ?2 AND start_ns >= ?5 AND start_ns < ?4 AND start_ns + " length \
	" > ?3 "
#define LINK_VALUES(link)                                                                    \
	SQL_TEXT((link)->path->host->name), SQL_INT((link)->tid), SQL_INT((link)->start_ns), \
		SQL_INT((link)->end_ns), SQL_INT((link)->start_ns - LOOK_BACK_NS)
#define OFF_CPU_COLUMNS \
	"SELECT start_ns, duration_ns, state, function, io, waker_tid, waker_cgroup, waker_comm"

/* Tells of a row of OFF_CPU_COLUMNS. Returns whether it has moved @link on to a waker. */
static bool say_off_cpu(struct buf *out, struct summary *summary, sqlite3_stmt *row,
			struct link *link)
{
	struct sql *sql = &summary->sql;
	const struct row_path *waker =
		summary_find_path(summary, link->path->host, sql_text(row, 6));
	uint64_t duration_ns = min_u64(sql_amount(sql, row, 1), INT64_MAX / 4);
	bool blocked = !strcmp(sql_text(row, 2), "blocked"), io = sqlite3_column_int(row, 4);

	say(out, "%s for %s%s", blocked ? "blocked" : "stopped", units_duration(duration_ns).s,
	    io ? " on I/O" : "");
	if (*sql_text(row, 3)) {
		say(out, " in ");
		say_column(out, row, 3);
	}
	link->held = LINK_OFF_CPU;
	if (!waker || io)
		return false;
	*link = (struct link){ waker, sql_amount(sql, row, 5), sql_time(sql, row, 0),
			       .held = blocked ? LINK_FREE : LINK_OFF_CPU };
	link->end_ns = link->start_ns + (int64_t)duration_ns;
	say(out, ", until ");
	say_thread(out, summary, waker, row, 7, link->tid);
	say(out, blocked ? " woke it" : " let it go on");
	return blocked;
}

/* Tells what held the thread of @link back, if anything did for a quarter of the time. */
static bool follow(struct buf *out, struct summary *summary, struct link *link)
{
	struct sql *sql = &summary->sql;
	int64_t least_ns = (link->end_ns - link->start_ns) / 4;
	int64_t waited_ns = sql_integer(
		sql_run(sql, "SELECT sum(" OVERLAP("wait_ns") ") FROM waits " OF_LINK("wait_ns"),
			LINK_VALUES(link)));
	sqlite3_stmt *row = sql_run(
		sql,
		OFF_CPU_COLUMNS ", " OVERLAP("duration_ns") " AS ns FROM off_cpu " OF_LINK(
			"duration_ns") "AND ns > max(?6, ?7) ORDER BY ns DESC, start_ns LIMIT 1",
		LINK_VALUES(link), SQL_INT(least_ns), SQL_INT(waited_ns));

	if (row) {
		say(out, "; that was itself ");
		return say_off_cpu(out, summary, row, link);
	}
	if (waited_ns > least_ns) {
		say(out, "; that had itself waited %s for a CPU",
		    units_duration((uint64_t)waited_ns).s);
		say_wait_cause(out, summary, link);
		link->held = LINK_WAITED;
	}
	return false;
}

static void follow_all(struct buf *out, struct summary *summary, struct link *link)
{
	for (int links = 1; links < MAX_LINKS && follow(out, summary, link);)
		links++;
}

static struct chain_end say_longest_off_cpu(struct buf *out, struct summary *summary,
					    const struct trouble *trouble)
{
	struct link link = { .path = trouble->path };
	sqlite3_stmt *row = sql_run(
		&summary->sql,
		OFF_CPU_COLUMNS
		", comm, tid FROM off_cpu WHERE host = ?1 AND cgroup = ?6 AND state = ?7 "
		"AND start_ns >= ?2 - ?8 AND start_ns < ?3 AND start_ns + duration_ns > ?2 ORDER BY duration_ns DESC, start_ns LIMIT 1",
		TROUBLE_VALUES(trouble), SQL_TEXT(trouble->path->name), SQL_TEXT(trouble->cause),
		SQL_INT(LOOK_BACK_NS));

	if (!row)
		return (struct chain_end){ 0 };
	say_column(then(out), row, 8);
	say(out, "[%" PRIu64 "] was ", sql_amount(&summary->sql, row, 9));
	if (say_off_cpu(out, summary, row, &link))
		follow_all(out, summary, &link);
	say(out, ".");
	return (struct chain_end){ link.held == LINK_OFF_CPU ? NULL : link.path,
				   link.held == LINK_WAITED };
}

/* A sleep is no fault, and has no row. But the wait that ends it tells who it was asleep for. */
static void say_dependent(struct buf *out, struct summary *summary, const struct link *link)
{
	sql_for_each(
		row, &summary->sql,
		"SELECT cgroup_id, comm, tid FROM waits WHERE start_ns BETWEEN ?1 AND ?1 + ?2 "
		"AND waker_tid = ?3 AND host = ?4 AND cgroup NOT IN (?5, '/') AND kind = 'wakeup' ORDER BY start_ns LIMIT 1",
		SQL_INT(link->end_ns), SQL_INT(HANDOVER_NS), SQL_INT(link->tid),
		SQL_TEXT(link->path->host->name), SQL_TEXT(link->path->name)) {
		const struct row_path *path = summary_cgroup(summary, row, 0);

		if (!path)
			continue;
		say(then(out), "Right after its longest wait it woke ");
		say_thread(out, summary, path, row, 1, sql_amount(&summary->sql, row, 2));
		say(out, ", which may have been waiting for it.");
	}
}

/* The thread that woke the one of @link, if that was held up just before. */
static void say_waker(struct buf *out, struct summary *summary, const struct link *link)
{
	struct sql *sql = &summary->sql;
	struct buf delays = { 0 };

	sql_for_each(
		row, sql,
		"SELECT waker_tid, waker_cgroup FROM waits WHERE start_ns = ? AND tid = ? AND host = ? AND waker_cgroup != cgroup LIMIT 1",
		SQL_INT(link->start_ns), SQL_INT(link->tid), SQL_TEXT(link->path->host->name)) {
		struct link waker = {
			summary_find_path(summary, link->path->host, sql_text(row, 1)),
			sql_amount(sql, row, 0), link->start_ns - (link->end_ns - link->start_ns),
			link->start_ns, LINK_FREE
		};
		struct link last = waker;

		if (waker.path)
			follow_all(&delays, summary, &last);
		if (!delays.size)
			continue;
		say(then(out), "Its longest wait began when thread %" PRIu64 " in ", waker.tid);
		labels_say(out, summary, waker.path);
		say(out, " woke it%s.", said(&delays));
	}
	out->failed |= delays.failed;
	buf_done(&delays);
}

struct chain_end chain_say(struct buf *out, struct summary *summary, const struct trouble *trouble)
{
	struct sql *sql = &summary->sql;

	if (trouble_is(trouble, "blocked") || trouble_is(trouble, "stopped"))
		return say_longest_off_cpu(out, summary, trouble);
	sql_for_each(
		row, sql,
		"SELECT tid, start_ns, start_ns + wait_ns FROM worst_waits WHERE host = ?1 AND cgroup = ?6 "
		"AND start_ns + wait_ns > ?2 AND start_ns < ?3 AND wait_ns BETWEEN ?7 AND 1e15 ORDER BY wait_ns DESC, start_ns LIMIT 1",
		TROUBLE_VALUES(trouble), SQL_TEXT(trouble->path->name), SQL_INT(LONG_NS)) {
		struct link link = { trouble->path, sql_amount(sql, row, 0), sql_time(sql, row, 1),
				     sql_time(sql, row, 2), LINK_WAITED };

		say_waker(out, summary, &link);
		say_dependent(out, summary, &link);
	}
	return (struct chain_end){ 0 };
}
