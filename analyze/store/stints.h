/* SPDX-License-Identifier: Apache-2.0 */
/* Writes t_stint, and the rows that name one. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_STINTS_H
#define PERFREEL_ANALYZE_STORE_STINTS_H

#include "analyze/store/append.h"
#include "analyze/store/lives.h"
#include "analyze/store/ordered.h"

struct stints {
	struct sql *sql;
	const struct lives *lives;
	const struct append *append;
	struct processes *processes;
	struct ordered *waits;
	struct ordered *turns;
	/* Stints and tasks are numbered on from here, but for those of an earlier replay. */
	int64_t base;
	struct intmap earlier_stints; /* their ids, by the replay's */
	struct intmap earlier_tasks;
	/* By the replay's task, from its second stint until it exits: the id of its latest. */
	struct intmap latest;
};

/* Borrows all three. ordered_new() describes @in_bulk. */
void stints_init(struct stints *stints, const struct lives *lives, const struct append *append,
		 struct processes *processes, bool in_bulk);
void stints_done(struct stints *stints);

/* A thread that an earlier replay left alive keeps its task_id, and if it can, its row. */
void stints_begin(struct stints *stints, const struct stint *stint);
void stints_put(struct stints *stints, const struct result *result);

void stints_put_waits(struct stints *stints, const struct result_waits *waits);
void stints_put_off_cpu(struct stints *stints, const struct result_off_cpu *off_cpu);
void stints_put_worst(struct stints *stints, const struct worst_wait *worst);

/* Writes the rows that are still in memory. */
void stints_flush(struct stints *stints);

#endif
