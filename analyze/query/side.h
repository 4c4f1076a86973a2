/* SPDX-License-Identifier: Apache-2.0 */
/* One side of a comparison: the runs in one database or several, with rows of one name joined. */
#ifndef PERFREEL_ANALYZE_QUERY_SIDE_H
#define PERFREEL_ANALYZE_QUERY_SIDE_H

#include "analyze/query/summary.h"

#define SIDE_BLOCKS_PER_RUN 10

/* Some neighbouring windows of one run. */
struct side_slot {
	uint64_t run;
	uint64_t host_id;
	uint64_t traced_ns;
};

struct side_database {
	struct summary summary;
	struct intmap slot_of_window; /* to an index; empty until side_load_slots() */
	struct side_slot *slots;      /* those of a run are adjacent */
	size_t slot_count, slot_capacity;
};

struct side_member {
	struct side_database *database;
	struct row *row;
};

/* A cgroup that is selected, and has figures. */
struct side_row {
	const char *name, *label;
	uint64_t waits, total_ns, traced_ns, unmeasured, censored;
	bool is_traced;
	struct blind_spots blind;
	const struct row *culprit; /* the worst of any one database, or NULL */
	uint64_t culprit_ns;
	struct side_member *members;
	size_t count, capacity;
	UT_hash_handle hh; /* by the unique_name of its members */
};

/* Starts zeroed. */
struct side {
	struct side_database *databases;
	size_t count;
	struct side_row *rows;
	bool has_selected;
	struct blind_spots blind;
};

/* Borrows all its arguments. @peer is as in struct summary. Call side_done() even on failure. */
int side_load(struct side *side, sqlite3 *const *dbs, size_t count, sqlite3 *peer,
	      const struct scope *scope, struct error *err);
/* Divides each run into slots. */
int side_load_slots(struct side *side);
void side_done(struct side *side);

/* The row that has the name of @row, which is of another side; or NULL. */
const struct side_row *side_find(const struct side *side, const struct side_row *row);
bool side_has_event(const struct side *side, const char *name);

#endif
