/* SPDX-License-Identifier: Apache-2.0 */
/* The ids of t_name and t_process, with a cache. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_PROCESSES_H
#define PERFREEL_ANALYZE_STORE_PROCESSES_H

#include "analyze/model/names.h"
#include "analyze/model/result.h"
#include "analyze/store/sql.h"

#define HOUR_NS (3600 * (int64_t)NS_PER_S)

/* Starts zeroed but for the first two. Only calls that take a name need @names. */
struct processes {
	struct sql *sql;
	const struct names *names;
	struct intmap name_ids;	     /* by path and name */
	struct intmap name_paths;    /* by t_name.id */
	struct intmap ids;	     /* by what t_process holds, for @hour */
	struct intmap process_names; /* by t_process.id */
	int64_t hour;
	struct intmap places; /* room for processes_balance() */
};

/* Forgets the cache. It may be used again. */
void processes_done(struct processes *processes);

/* Moves on to the hour of @label_ns. */
void processes_clock(struct processes *processes, int64_t label_ns);

int64_t processes_name_id(struct processes *processes, int64_t path_id, uint32_t name);
int64_t processes_id(struct processes *processes, int64_t name_id,
		     const struct task_blame_row *row);
/* The t_name.id of a process, or 0. */
int64_t processes_name_of(struct processes *processes, int64_t process_id);

/*
 * Makes the shares by t_name.id in @names sum, for each path, to its share in @culprits, which is
 * tidy. What they lack goes to the path's empty name, and an excess is taken from all in
 * proportion.
 */
void processes_balance(struct processes *processes, struct pairs *names,
		       const struct pairs *culprits);

#endif
