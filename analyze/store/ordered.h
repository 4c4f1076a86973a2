/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Writes t_wait or t_turn. Their rows are known when they end and kept by when they start, so they
 * wait here a while, to go out in order. Failures go to the struct sql.
 */
#ifndef PERFREEL_ANALYZE_STORE_ORDERED_H
#define PERFREEL_ANALYZE_STORE_ORDERED_H

#include "analyze/store/bulk.h"

enum ordered_table {
	ORDERED_WAITS,
	ORDERED_TURNS,
};

/* The tables' columns, in their order. */
struct ordered_row {
	int64_t start_ns;
	int64_t stint_id;
	int64_t length_ns;
	int64_t place; /* or a turn's CPU */
	int64_t waker; /* or BULK_NULL */
};

/* Of t_wait.stint, t_wait.place and t_wait.waker. */
#define STINT_NTH_SHIFT 40
#define PLACE_CPU_SHIFT 2
#define PLACE_WINDOW_SHIFT 15
#define WAKER_CGROUP_SHIFT 22

struct ordered;

/* Borrows @sql. @in_bulk is for the first rows of a database that bulk.h allows. Or NULL. */
struct ordered *ordered_new(struct sql *sql, enum ordered_table table, bool in_bulk);
void ordered_free(struct ordered *ordered); /* accepts NULL */

void ordered_add(struct ordered *ordered, const struct ordered_row *row);

/* Writes all that was added. What is added later is not written in bulk. */
void ordered_flush(struct ordered *ordered);

#endif
