// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/explain.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "analyze/model/figures.h"
#include "analyze/query/words.h"

#define NEXT_WINDOW_NS ((int64_t)NS_PER_MS / 2)
#define MIN_RISE_CPUS 0.2

/*
 * The windows of an episode, each with the weight 1, and some calm ones with the negative weight
 * that makes a weighted sum the excess. A wait counts where it ends, so ?3 may take one more.
 */
#define WEIGHTED_WINDOWS                                                    \
	"WITH weighted(id, weight) AS (SELECT window_id, 1.0 FROM windows " \
	"	WHERE host = ?1 AND start_ns >= ?2 AND start_ns < ?3 "            \
	"	UNION ALL SELECT value, -?5 FROM json_each(?4)) "
#define WEIGHTED_VALUES(inquiry, to_ns)                                             \
	SQL_TEXT((inquiry)->life->host), SQL_INT((inquiry)->episode->row.start_ns), \
		SQL_INT(to_ns), SQL_TEXT(said(&(inquiry)->calm_ids)),               \
		SQL_REAL((inquiry)->calm_weight)

struct inquiry {
	struct sql *sql;
	struct long_waits *long_waits;
	const struct life *life;
	const struct episode *episode;
	struct incident_row *out;
	struct buf calm_ids; /* in JSON */
	double calm_weight;
	uint64_t longest_ns; /* of its waits */
};

static void measure_waits(struct inquiry *inquiry)
{
	const struct incident_row *row = &inquiry->episode->row;
	struct histogram waits = { 0 };

	sql_for_each(found, inquiry->sql,
		     "SELECT " DB_HISTOGRAM " FROM windows w CROSS JOIN v_own l "
		     "	ON l.window_id = w.window_id "
		     "WHERE w.host = ? AND w.start_ns >= ? AND w.start_ns < ? AND path_id = ?",
		     SQL_TEXT(inquiry->life->host), SQL_INT(row->start_ns),
		     SQL_INT(inquiry->episode->last_start_ns + 1), SQL_INT(row->path_id))
		sql_histogram(inquiry->sql, found, 0, &waits);
	inquiry->out->p99_ns = histogram_percentile(&waits, 990);
	inquiry->longest_ns = waits.max_ns;
	histogram_done(&waits);
}

static void add_blame(struct sql *sql, sqlite3_stmt *row, double *cause_ns, struct intmap *culprits)
{
	static const enum cause columns[] = { CAUSE_SELF, CAUSE_THROTTLED, CAUSE_IDLE,
					      CAUSE_UNKNOWN };
	double weight = sqlite3_column_double(row, 0);
	int column = 1;

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		cause_ns[columns[i]] += weight * (double)sql_amount(sql, row, column++);
	sql_for_each_pair(share, sql, row, column) {
		struct intmap_entry *entry = intmap_obtain(culprits, share.key);
		double ns = weight * (double)share.value;

		cause_ns[CAUSE_NEIGHBOR] += ns;
		if (entry) /* a signed sum */
			entry->value += (uint64_t)llround(ns);
		sql_check(sql, entry ? 0 : -ENOMEM);
	}
}

/* Gives the cause that grew most, and sets the culprit and their share of the delay. */
static enum cause find_cause(struct inquiry *inquiry)
{
	struct incident_row *out = inquiry->out;
	double cause_ns[CAUSES] = { 0 }, all_ns = 0, top_ns = 0;
	struct intmap culprits = { 0 };
	enum cause top = CAUSE_UNKNOWN;

	sql_for_each(
		row, inquiry->sql,
		WEIGHTED_WINDOWS
		"SELECT weight, self_ns, throttled_ns, idle_ns, unknown_ns, culprits FROM weighted "
		"CROSS JOIN v_own ON window_id = id WHERE path_id = ?6",
		WEIGHTED_VALUES(inquiry, out->end_ns + NEXT_WINDOW_NS), SQL_INT(out->path_id))
		add_blame(inquiry->sql, row, cause_ns, &culprits);
	for (int cause = 0; cause < CAUSES; cause++) {
		all_ns += fmax(cause_ns[cause], 0);
		top = cause_ns[cause] > cause_ns[top] ? (enum cause)cause : top;
	}
	/* Waits that have not ended have no blame. */
	if (all_ns < (double)out->delay_ns / 10)
		top = CAUSE_UNKNOWN;
	intmap_for_each(entry, &culprits) {
		double ns = (double)(int64_t)entry->value;

		if (top == CAUSE_NEIGHBOR &&
		    (ns > top_ns || (ns == top_ns && intmap_key(entry) < out->culprit_id))) {
			out->culprit_id = intmap_key(entry);
			top_ns = ns;
		}
	}
	top_ns = top == CAUSE_NEIGHBOR ? top_ns : cause_ns[top];
	if (all_ns >= (double)out->delay_ns / 10)
		out->cause_ns = (uint64_t)((double)out->delay_ns * fmin(top_ns / all_ns, 1));
	intmap_done(&culprits);
	return top;
}

static void find_process(struct inquiry *inquiry)
{
	struct incident_row *out = inquiry->out;

	sql_for_each(row, inquiry->sql,
		     WEIGHTED_WINDOWS
		     "SELECT comm, pid, max(weight * wait_ns), sum(weight * wait_ns) AS ns "
		     "FROM weighted CROSS JOIN v_window_process ON window_id = id "
		     "WHERE path_id = ?6 AND culprit_id = ?7 "
		     "GROUP BY comm HAVING ns > 0 AND comm != '' ORDER BY ns DESC, comm LIMIT 1",
		     WEIGHTED_VALUES(inquiry, out->end_ns + NEXT_WINDOW_NS), SQL_INT(out->path_id),
		     SQL_INT(out->culprit_id ?: out->path_id)) {
		sql_clean(inquiry->sql, row, 0, &out->culprit_comm);
		out->culprit_pid = sql_amount(inquiry->sql, row, 1);
	}
}

/* The thread that ended most of the blocked time. After I/O that is only the messenger. */
static void find_waker(struct inquiry *inquiry)
{
	struct incident_row *out = inquiry->out;

	sql_for_each(
		row, inquiry->sql,
		"SELECT (SELECT id FROM v_path WHERE host = ?1 AND cgroup = waker_cgroup), waker_comm, "
		"	sum(duration_ns) AS ns FROM off_cpu "
		"WHERE cgroup_id = ?2 AND start_ns >= ?3 AND start_ns < ?4 AND state = 'blocked' "
		"	AND io IS NOT 1 AND waker_comm != '' "
		"GROUP BY waker_cgroup, waker_comm HAVING ns > ?5 ORDER BY ns DESC, waker_cgroup, 2 LIMIT 1",
		SQL_TEXT(inquiry->life->host), SQL_INT(out->cgroup_id),
		SQL_INT(out->start_ns - (int64_t)NS_PER_S), SQL_INT(out->end_ns),
		SQL_INT(out->delay_ns / 2)) {
		uint64_t id = sql_amount(inquiry->sql, row, 0);

		out->culprit_id = id == out->path_id ? 0 : id;
		sql_clean(inquiry->sql, row, 1, &out->culprit_comm);
	}
}

#define IS_BELOW(path, above) \
	"(" above " = '/' OR substr(" path ", 1, length(" above ") + 1) = " above " || '/')"

/* Counters include descendants, so the deepest cgroup that has most of a change is the one to name.
 */
static bool find_coincident(struct inquiry *inquiry)
{
	const struct episode *episode = inquiry->episode;
	struct incident_row *out = inquiry->out;

	out->culprit_id = (uint64_t)sql_integer(sql_run(
		inquiry->sql,
		WEIGHTED_WINDOWS
		", own(path) AS (SELECT cgroup FROM v_path WHERE id = ?6), "
		"use AS MATERIALIZED (SELECT cgroup, sum(weight * cpus_used * duration_ns) AS rise_ns, "
		"	total(cpus_used * duration_ns) FILTER (WHERE weight > 0 AND ipc) AS counted_ns "
		"	FROM weighted CROSS JOIN cgroup_metrics ON window_id = id GROUP BY cgroup), "
		"others AS (SELECT use.* FROM use, own WHERE cgroup != path AND rise_ns > ?7 "
		"	AND NOT " IS_BELOW("cgroup", "path") " AND NOT " IS_BELOW(
			"path",
			"cgroup") ") "
				  "SELECT (SELECT id FROM v_path p WHERE host = ?1 AND p.cgroup = o.cgroup) FROM others o "
				  "WHERE rise_ns > 0.8 * (SELECT max(rise_ns) FROM others) AND NOT EXISTS (SELECT 1 "
				  "	FROM use, own WHERE cgroup != path AND counted_ns > ?8 AND " IS_BELOW(
					  "cgroup",
					  "path") ") "
						  "ORDER BY length(cgroup) - length(replace(cgroup, '/', '')) DESC, rise_ns DESC, cgroup",
		WEIGHTED_VALUES(inquiry, episode->last_start_ns + 1), SQL_INT(out->path_id),
		SQL_REAL(MIN_RISE_CPUS * (double)episode->measured_ns),
		SQL_INT(episode->run_ns / 2)));
	out->usual_ipc = 1 / episode->usual.mean;
	out->ipc =
		out->usual_ipc * (1 - (double)out->delay_ns / (double)max_u64(episode->run_ns, 1));
	return out->culprit_id;
}

/* Where the delay is dense in a window: after its @low point, and before its @high one. */
struct turning_points {
	int64_t low_ns, high_ns;
	uint64_t delay_ns; /* of the long stretches */
};

/*
 * Follows the sum of the long delays, less a quarter of the episode's rate. So a stray one before
 * or after the real thing moves neither point.
 */
struct turn_search {
	int64_t from_ns, to_ns;
	uint64_t least_ns;
	double drift, low, high;
	struct turning_points turns;
};

static void follow_delay(void *context, int64_t began_ns, uint64_t length_ns)
{
	struct turn_search *search = context;
	struct turning_points *turns = &search->turns;
	int64_t start_ns = MAX(began_ns, search->from_ns);
	int64_t end_ns = began_ns +
			 (int64_t)min_u64(length_ns, (uint64_t)search->to_ns - (uint64_t)began_ns);
	double before, after;

	if (length_ns < search->least_ns || end_ns <= search->from_ns)
		return;
	before = (double)turns->delay_ns - search->drift * (double)(start_ns - search->from_ns);
	after = before + (double)(end_ns - start_ns) * fmax(1 - search->drift, 0.5);
	turns->delay_ns += (uint64_t)(end_ns - start_ns);
	turns->low_ns = before < search->low ? start_ns : turns->low_ns;
	turns->high_ns = after > search->high ? MAX(end_ns, turns->high_ns) : turns->high_ns;
	search->low = fmin(search->low, before);
	search->high = fmax(search->high, after);
}

static void follow_off_cpu(struct inquiry *inquiry, struct turn_search *search)
{
	const struct incident_row *row = &inquiry->episode->row;
	struct sql *sql = inquiry->sql;

	sql_for_each(
		found, sql,
		"SELECT start_ns, duration_ns FROM off_cpu WHERE cgroup_id = ? AND start_ns >= ? "
		"AND start_ns < ? AND state = ? ORDER BY start_ns",
		SQL_INT(row->cgroup_id), SQL_INT(row->start_ns - (int64_t)NS_PER_S),
		SQL_INT(search->to_ns), SQL_TEXT(inquiry->out->cause))
		follow_delay(search, sql_time(sql, found, 0), sql_amount(sql, found, 1));
}

static struct turning_points find_turns(struct inquiry *inquiry, int64_t from_ns, int64_t to_ns)
{
	const struct episode *episode = inquiry->episode;
	struct turn_search search = {
		from_ns,
		to_ns,
		INCIDENT_LONG_WAIT_NS,
		(double)episode->row.delay_ns / (double)max_u64(episode->measured_ns, 1) / 4,
		.turns = { from_ns, from_ns, 0 },
	};

	if (episode->row.symptom == SYMPTOM_WAITING) {
		search.least_ns = max_u64(search.least_ns, 2 * episode->usual.p99_ns);
		long_waits_each(inquiry->long_waits, inquiry->sql, episode->row.cgroup_id,
				from_ns - (int64_t)inquiry->longest_ns, to_ns, follow_delay,
				&search);
	} else {
		follow_off_cpu(inquiry, &search);
	}
	if (to_ns < episode->row.end_ns &&
	    (double)search.turns.delay_ns - search.drift * (double)(to_ns - from_ns) < search.low)
		search.turns.low_ns = to_ns;
	return search.turns;
}

/* Narrows the first and the last window, where the database has much of their excess as long
 * delays. */
static void find_bounds(struct inquiry *inquiry)
{
	const struct episode *episode = inquiry->episode;
	struct turning_points first = find_turns(inquiry, episode->row.start_ns,
						 episode->first_end_ns),
			      last;
	struct incident_row *out = inquiry->out;

	if (first.delay_ns > episode->first_excess_ns / 4)
		out->start_ns = first.low_ns;
	last = find_turns(inquiry, MAX(out->start_ns, episode->last_start_ns), out->end_ns);
	if (last.delay_ns > episode->last_excess_ns / 4 && last.high_ns > out->start_ns)
		out->end_ns = last.high_ns;
}

static bool explain(struct inquiry *inquiry)
{
	struct incident_row *out = inquiry->out;
	enum cause cause;

	out->cause_ns = out->delay_ns;
	switch (out->symptom) {
	case SYMPTOM_IPC:
		out->cause = "ipc";
		return find_coincident(inquiry);
	case SYMPTOM_STOPPED:
		out->cause = "stopped";
		break;
	case SYMPTOM_BLOCKED:
		out->cause = "blocked";
		find_waker(inquiry);
		break;
	default:
		cause = find_cause(inquiry);
		out->cause = cause_name(cause);
		if (cause == CAUSE_NEIGHBOR || cause == CAUSE_SELF)
			find_process(inquiry);
	}
	find_bounds(inquiry);
	return true;
}

bool episode_explain(const struct episode *episode, struct sql *sql, struct long_waits *long_waits,
		     const struct life *life, struct incident_row *out)
{
	const struct usual_level *usual = &episode->usual;
	struct inquiry inquiry = {
		sql,
		long_waits,
		life,
		episode,
		out,
		.calm_weight = (double)episode->measured_ns / (double)max_u64(usual->windows_ns, 1)
	};
	bool holds;

	*out = episode->row;
	out->usual_p99_ns = usual->p99_ns;
	for (size_t i = 0; i < usual->window_count; i++)
		say(&inquiry.calm_ids, "%c%" PRIu64, i ? ',' : '[', usual->windows[i]);
	say(&inquiry.calm_ids, "]");
	sql_check(sql, inquiry.calm_ids.failed ? -ENOMEM : 0);
	measure_waits(&inquiry);
	holds = explain(&inquiry);
	buf_done(&inquiry.calm_ids);
	return holds;
}
