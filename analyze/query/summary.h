/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A database's totals, as the rows that the report, the page and diff show. Every path of every
 * host belongs to exactly one row, so rows never count a wait twice. Loading reads no table that
 * grows with the number of waits, and none by window but the windows and cpu.stat.
 */
#ifndef PERFREEL_ANALYZE_QUERY_SUMMARY_H
#define PERFREEL_ANALYZE_QUERY_SUMMARY_H

#include "analyze/model/histogram.h"
#include "analyze/output/text/report.h"
#include "format/base/hash.h"
#include "format/base/intmap.h"

enum cause {
	CAUSE_NEIGHBOR,
	CAUSE_SELF,
	CAUSE_THROTTLED,
	CAUSE_IDLE,
	CAUSE_UNKNOWN,
	CAUSES
};
enum percentile {
	P50,
	P90,
	P95,
	P99,
	P999,
	PERCENTILES
};

extern const char *const cause_names[CAUSES]; /* as the blame view has them */
extern const uint32_t percentile_permille[PERCENTILES];

/* What a host's inputs could not see, or those of any host of a row. */
struct blind_spots {
	uint64_t gaps; /* other than pauses and a missing end */
	uint64_t lost_events;
	uint64_t pauses;
	uint64_t unfinished;
	uint64_t omitted_switches;
	uint64_t errors;
	bool no_wakeups;
	bool no_quotas;
	bool overlaps; /* two of its traces are of the same time */
};

struct host {
	char *name;
	uint64_t traced_ns;
	struct blind_spots blind;
};

struct path {
	uint64_t id;
	uint64_t parent_id;
	struct host *host;
	struct row *row;
	struct path *next; /* in the row; those of one host are adjacent */
	char *name;
	size_t folded_size; /* how much of the name --depth leaves */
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
	char *key;
	char *name;		 /* a path, or the pattern of a group */
	char *label;		 /* what to call it in a sentence or a table */
	const struct host *host; /* NULL where hosts are merged */
	struct path *paths;
	uint32_t index; /* in summary.rows */
	bool selected;	/* by --cgroup */
	bool matched;	/* chosen for counting */
	bool wanted;	/* by whoever calls counters_walk() next */
	bool mentioned; /* in what was printed */

	uint64_t waits, total_ns, max_ns, percentile_ns[PERCENTILES];
	uint32_t buckets; /* that are not empty */
	uint64_t unmeasured, censored, max_censored_ns, run_ns;
	uint64_t traced_ns; /* summed over its hosts */
	struct blind_spots blind;
	uint64_t cause_ns[CAUSES];
	struct culprit *culprits; /* the worst first */
	size_t culprit_count, culprit_capacity;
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
	sqlite3 *db;
	const struct report_options *options;
	sqlite3 *peer; /* if set, hosts are merged, and so are ids in paths that @peer lacks */

	struct intmap hosts, paths; /* by id */
	struct intmap lives;	    /* the path of each cgroup_id */
	struct row *by_key;
	struct row **rows;
	size_t row_count, row_capacity;
	bool traced; /* there is a trace, not only counters */
	struct blind_spots blind;
	sqlite3_stmt *latency;

	struct counter_event *events;
	size_t event_count, event_capacity;
};

/* Borrows @db and @options. Call summary_done() even after a failure. */
int summary_load(struct summary *summary, sqlite3 *db, const struct report_options *options,
		 struct error *err);
void summary_done(struct summary *summary);

/* Fills in each row's waits and blame. Part of summary_load(). */
int summary_load_latency(struct summary *summary, struct error *err);

/* Adds the waits of @row to @histogram. */
int summary_histogram(struct summary *summary, const struct row *row, struct histogram *histogram,
		      struct error *err);

/* Puts the selected rows first, by falling rank and then by name. Returns how many they are. */
size_t summary_sort(struct summary *summary);

/* The path whose id is in @column, or NULL and an error. */
struct path *summary_path(const struct intmap *map, sqlite3_stmt *stmt, int column,
			  struct error *err);

/* Whether --depth makes one cgroup of the two, so that neither is the other's neighbor. */
bool path_is_same(const struct path *a, const struct path *b);

void blind_spots_add(struct blind_spots *sum, const struct blind_spots *more);

static inline bool row_is_traced(const struct row *row)
{
	return row->waits || row->unmeasured || row->censored || row->run_ns;
}

#endif
