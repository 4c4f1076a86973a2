/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The rows that the report, the page and diff show. Every path of every host belongs to exactly one
 * row, so rows never count a wait twice.
 */
#ifndef PERFREEL_ANALYZE_QUERY_ROWS_H
#define PERFREEL_ANALYZE_QUERY_ROWS_H

#include "analyze/model/figures.h"
#include "analyze/query/scope.h"
#include "analyze/query/words.h"
#include "analyze/store/sql.h"
#include "format/base/hash.h"

enum percentile {
	P50,
	P90,
	P95,
	P99,
	P999,
	PERCENTILES
};

enum stall {
	STALL_MEMORY,
	STALL_IO,
	STALLS
};

/* What a host's inputs could not see, or those of any host of a row. */
struct blind_spots {
	uint64_t gaps;		    /* other than pauses and a missing end */
	uint64_t gap_ns, traced_ns; /* in them, and outside */
	uint64_t lost_events;
	uint64_t pauses;
	uint64_t unfinished;
	uint64_t omitted_switches, switches; /* of whole inputs, whatever the range */
	uint64_t errors;
	bool no_wakeups;
	bool no_quotas;
	bool overlaps; /* two of its traces are of the same time */
};

struct host {
	uint64_t id;
	char *name;
	char *label; /* as much of the name as tells it from the others */
	uint64_t traced_ns;
	struct blind_spots blind;
};

struct row_path {
	uint64_t id;
	struct row_path *parent;
	struct host *host;
	struct row *row;
	struct row_path *next; /* in the row; those of one host are adjacent */
	char *name;
	char *given_name;	/* by its runtime or by --names, or NULL */
	char *label;		/* what to call it; no other path of its host has the same */
	size_t folded_size;	/* how much of the name --depth leaves */
	bool absent;		/* known to have no figures in the range */
	double stalled[STALLS]; /* the share of the time in which some thread was, by PSI */
	uint32_t weight;	/* its latest cpu.weight, or 0 */
	bool matched, selected; /* as a row is */
};

struct culprit {
	struct row *row;
	uint64_t wait_ns;
};

struct host_p99 {
	const struct host *host;
	uint64_t p99_ns;
};

struct row {
	char *unique_name;	 /* which its namesake in another summary has too */
	char *name;		 /* a path, or the pattern of a group */
	char *label;		 /* what to call it in a sentence or a table */
	const struct host *host; /* NULL where hosts are merged */
	struct row_path *paths;
	uint32_t index; /* in summary.rows */
	bool selected;	/* by --cgroup */
	bool matched;	/* chosen for counting */
	bool wanted;	/* by whoever calls counters_walk() next */
	bool mentioned; /* in what was printed */

	/* For the findings: it lies above a row that has waits to tell of, or one not selected. */
	bool above_traced, above_unselected;

	uint64_t waits, total_ns, max_ns, percentile_ns[PERCENTILES];
	uint32_t buckets; /* that are not empty */
	uint64_t unmeasured, censored, max_censored_ns, run_ns;
	uint64_t traced_ns; /* summed over its hosts */
	struct blind_spots blind;
	uint64_t cause_ns[CAUSES];
	uint64_t state_ns[THREAD_STATES]; /* of its threads; all 0 if the input does not tell */
	struct culprit *culprits;	  /* the worst first */
	size_t culprit_count, culprit_capacity;
	bool has_quota;
	uint64_t stat_throttled_ns; /* as cpu.stat has it */

	uint32_t hosts;
	struct host_p99 *host_p99s; /* of the hosts with enough waits, the highest first */
	size_t host_p99_count, host_p99_capacity;

	struct row_counters *counters; /* once counters_load() has found any */
	double rank;
	UT_hash_handle hh;
};

/* Starts zeroed. */
struct summary {
	struct sql sql; /* keeps the first failure of all that reads the summary */
	const struct scope *scope;
	struct range range;
	sqlite3 *peer; /* if set, hosts are merged, and so are ids in paths that @peer lacks */

	struct intmap hosts, paths; /* by id */
	struct row_path **sorted;   /* the paths by host and name */
	size_t sorted_capacity;
	struct intmap lives; /* the path of each cgroup_id */
	struct row *by_name;
	struct row **rows;
	size_t row_count, row_capacity;
	uint64_t switches; /* in the range, or 0 if that is not known */
	bool traced;	   /* there is a trace, not only counters */
	struct blind_spots blind;

	struct counter_event *events;
	size_t event_count, event_capacity;
};

/* Parts of summary_load(). The first reads hosts and paths; the second makes rows of them. */
void rows_load_paths(struct summary *summary);
void rows_make(struct summary *summary);
void rows_done(struct summary *summary);

/* Puts the selected rows first, by falling rank and then by name. Returns how many they are. */
size_t summary_sort(struct summary *summary);

/* The path whose id is in @column; or that of the cgroup_id there. NULL on failure. */
struct row_path *summary_path(struct summary *summary, sqlite3_stmt *row, int column);
struct row_path *summary_cgroup(struct summary *summary, sqlite3_stmt *row, int column);
/* The path of that name, or NULL. */
struct row_path *summary_find_path(const struct summary *summary, const struct host *host,
				   const char *name);
/* A copy of @column, cleaned, for the caller to free. NULL on failure. */
char *summary_text(struct summary *summary, sqlite3_stmt *row, int column);
/* Appends @column, cleaned, to the string in @out. */
void say_column(struct buf *out, sqlite3_stmt *row, int column);

/* The ancestor that --depth makes of @path, or itself. */
const struct row_path *path_folded(const struct row_path *path);

/* Whether @path is @above or lies below it. */
bool path_is_within(const struct row_path *path, const struct row_path *above);

/* Whether --depth makes one cgroup of the two, so that neither is the other's neighbor. */
bool path_is_same(const struct row_path *a, const struct row_path *b);

/*
 * The large tables are keyed by window first. For a few cgroups it is quicker to seek each in each
 * window, and for many to read on.
 */
#define FEW_CGROUPS 64

static inline bool row_has_states(const struct row *row)
{
	for (int state = 0; state < THREAD_STATES; state++)
		if (state != THREAD_UNKNOWN && row->state_ns[state])
			return true;
	return false;
}

/* A thread has no state until its first event, and that must be long in coming to matter. */
static inline bool row_has_unseen_threads(const struct row *row)
{
	return row->state_ns[THREAD_UNKNOWN] > row->traced_ns / 10;
}

static inline bool row_is_traced(const struct row *row)
{
	return row->waits || row->unmeasured || row->censored || row->run_ns ||
	       row->state_ns[THREAD_BLOCKED] || row->state_ns[THREAD_STOPPED];
}

#endif
