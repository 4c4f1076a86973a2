// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/coverage.h"

#include <inttypes.h>

#define NEGLIGIBLE 1000 /* figures are shown to three digits */

void blind_spots_add(struct blind_spots *sum, const struct blind_spots *more)
{
	sum->gaps += more->gaps;
	sum->gap_ns += more->gap_ns;
	sum->traced_ns += more->traced_ns;
	sum->switches += more->switches;
	sum->lost_events += more->lost_events;
	sum->pauses += more->pauses;
	sum->unfinished += more->unfinished;
	sum->omitted_switches += more->omitted_switches;
	sum->errors += more->errors;
	sum->no_wakeups |= more->no_wakeups;
	sum->no_quotas |= more->no_quotas;
	sum->overlaps |= more->overlaps;
}

/* A row for each run that has windows in the range, or has none at all. */
static const char runs_sql[] =
	"SELECT host_id, w.traced_ns, g.gaps, w.gap_ns, g.lost_events, g.pauses, g.unfinished, "
	"	omitted_switches, (SELECT sum(switches) FROM t_source WHERE run_id = r.id), e.errors, "
	"	NOT has_wakeups AND w.traced_ns > 0, kind != 'reel' AND w.traced_ns > 0, "
	"	w.from_ns < max(w.to_ns) OVER (PARTITION BY host_id, clock ORDER BY w.from_ns, r.id "
	"		ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) "
	"FROM t_run r LEFT JOIN (SELECT run_id, sum(traced_ns) AS traced_ns, sum(gap_ns) AS gap_ns, "
	"		min(start_ns) FILTER (WHERE traced_ns) AS from_ns, "
	"		max(start_ns + duration_ns) FILTER (WHERE traced_ns) AS to_ns "
	"		FROM t_window w WHERE" WINDOW_IN_RANGE
	"GROUP BY run_id) w ON w.run_id = r.id "
	"	LEFT JOIN (SELECT run_id, sum(reason NOT IN ('paused', 'unfinished')) AS gaps, "
	"		sum(lost_events) AS lost_events, sum(reason = 'paused') AS pauses, "
	"		sum(reason = 'unfinished') AS unfinished FROM t_gap g "
	"		WHERE" GAP_IN_RANGE "GROUP BY run_id) g ON g.run_id = r.id "
	"	LEFT JOIN (SELECT run_id, sum(count) AS errors FROM t_error "
	"		WHERE" ERROR_IN_RANGE "GROUP BY run_id) e ON e.run_id = r.id "
	"WHERE w.run_id OR NOT ?5";

static void add_run(struct summary *summary, sqlite3_stmt *row)
{
	struct sql *sql = &summary->sql;
	struct host *host = intmap_get(&summary->hosts, sql_amount(sql, row, 0));
	struct blind_spots blind = {
		.traced_ns = sql_amount(sql, row, 1),
		.gaps = sql_amount(sql, row, 2),
		.gap_ns = sql_amount(sql, row, 3),
		.lost_events = sql_amount(sql, row, 4),
		.pauses = sql_amount(sql, row, 5),
		.unfinished = sql_amount(sql, row, 6),
		.omitted_switches = sql_amount(sql, row, 7),
		.switches = sql_amount(sql, row, 8),
		.errors = sql_amount(sql, row, 9),
		.no_wakeups = sql_amount(sql, row, 10),
		.no_quotas = sql_amount(sql, row, 11),
		.overlaps = sql_amount(sql, row, 12),
	};

	if (!host) {
		sql_damaged(sql, row, 0);
		return;
	}
	host->traced_ns += blind.traced_ns;
	summary->traced |= blind.traced_ns > 0;
	blind_spots_add(&host->blind, &blind);
	blind_spots_add(&summary->blind, &blind);
}

void coverage_load(struct summary *summary)
{
	if (!summary->range.chosen)
		range_measure(&summary->range, &summary->sql);
	sql_for_each(row, &summary->sql, runs_sql, RANGE_VALUES(&summary->range),
		     SQL_INT(summary->range.chosen))
		add_run(summary, row);
	/* The windows of schema 1 have no counts of their own. */
	sql_for_each(row, &summary->sql,
		     "SELECT CASE WHEN count(switches) = count(*) THEN sum(switches) "
		     "	WHEN NOT ?5 THEN (SELECT sum(switches) FROM sources) END "
		     "FROM windows w WHERE traced_ns AND" WINDOW_IN_RANGE,
		     RANGE_VALUES(&summary->range), SQL_INT(summary->range.chosen))
		summary->switches = sql_amount(&summary->sql, row, 0);
}

/* A gap of no known length, such as a file that is cut short, could be of any. */
bool blind_spots_lose(const struct blind_spots *blind)
{
	return blind->gaps && (!blind->gap_ns || blind->gap_ns >= blind->traced_ns / NEGLIGIBLE ||
			       blind->lost_events > blind->switches / NEGLIGIBLE);
}

static void say_hosts(struct buf *out, struct summary *summary)
{
	if (summary->hosts.count == 1) {
		const struct host *host = intmap_next(&summary->hosts, 0)->ptr;

		say(out, "Host %s", *host->name ? host->name : "unknown");
	} else {
		say(out, "%" PRIu32 " hosts", summary->hosts.count);
	}
	sql_for_each(row, &summary->sql,
		     "SELECT min(kernel) FROM sources GROUP BY NULL "
		     "HAVING min(kernel) = max(kernel) AND min(kernel) != ''",
		     SQL_NULL) {
		say(out, ", Linux ");
		say_column(out, row, 0);
	}
}

int coverage_say_heading(struct buf *out, struct summary *summary)
{
	const struct range *range = &summary->range;

	say_hosts(out, summary);
	if (range->chosen) {
		say(out, ", ");
		range_say(out, range);
	} else if (range->epoch && range->end_ns > range->start_ns) {
		say(out, ", %s from %.19s UTC",
		    units_duration((uint64_t)range->end_ns - (uint64_t)range->start_ns).s,
		    units_date(range->start_ns).s);
	}
	if (summary->traced) {
		say(out, ", %s traced", units_duration(summary->blind.traced_ns).s);
		if (summary->switches)
			say(out, ", %s switches", units_count((double)summary->switches).s);
	}
	if (summary->scope->cgroup) {
		say(out, "; only ");
		say_clean(out, summary->scope->cgroup);
	}
	return summary->sql.status;
}

static void say_gaps(struct buf *out, const struct blind_spots *blind)
{
	say(then(out), "The data has %" PRIu64 " gap%s", blind->gaps, plural(blind->gaps));
	if (blind->lost_events)
		say(out, " with %" PRIu64 " lost event%s", blind->lost_events,
		    plural(blind->lost_events));
	if (blind->gap_ns)
		say(out, ", %s of the time",
		    fine_share_text(blind->gap_ns, blind->gap_ns + blind->traced_ns).s);
	say(out, ". No wait is measured across a gap, so counts and totals are too low.");
}

void coverage_say_caveats(struct buf *out, const struct blind_spots *blind)
{
	if (blind->no_wakeups)
		say(then(out), "The input has no wakeups, so this covers preemption waits only.");
	if (blind->overlaps)
		say(then(out), "Two traces of one host overlap in time, and a wait that is in both "
			       "counts twice; analyze them apart, or name each one's --host.");
	if (blind_spots_lose(blind))
		say_gaps(out, blind);
	if (blind->pauses)
		say(then(out), "Tracing paused %" PRIu64 " time%s; figures cover the %s traced.",
		    blind->pauses, plural(blind->pauses), units_duration(blind->traced_ns).s);
	if (blind->unfinished)
		say(then(out),
		    "A recording has no end: its recorder was killed or is still running.");
	if (blind->omitted_switches > blind->switches / NEGLIGIBLE)
		say(then(out),
		    "The kernel omitted %" PRIu64 " switch%s (%s of switches) without reporting "
		    "loss; the waits concerned are not measured.",
		    blind->omitted_switches, blind->omitted_switches == 1 ? "" : "es",
		    fine_share_text(blind->omitted_switches,
				    blind->omitted_switches + blind->switches)
			    .s);
	if (blind->errors)
		say(then(out), "Recording met %" PRIu64 " error%s, so some data may be missing.",
		    blind->errors, plural(blind->errors));
}
