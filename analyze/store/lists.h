/* SPDX-License-Identifier: Apache-2.0 */
/* Moves a struct pairs into and out of a packed column. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_LISTS_H
#define PERFREEL_ANALYZE_STORE_LISTS_H

#include "analyze/model/figures.h"
#include "analyze/store/sql.h"

/* What is added to a sum, or taken from it. Taking wraps around, as replay's corrections do. */
enum list_sign {
	LIST_ADD = 1,
	LIST_TAKE = -1,
};

static inline uint64_t list_signed(uint64_t value, enum list_sign sign)
{
	return value * (uint64_t)sign;
}

static inline void list_add(struct sql *sql, struct pairs *pairs, uint64_t key, uint64_t value)
{
	if (unlikely(pairs_add(pairs, key, value) < 0))
		sql_check(sql, -ENOMEM);
}

void list_merge(struct sql *sql, struct pairs *pairs, const struct pairs *other);

/* Adds the pairs of a column. Accepts a @row of NULL. */
void list_read(struct sql *sql, struct pairs *pairs, sqlite3_stmt *row, int column,
	       enum list_sign sign);

/* Leaves each key once, in ascending order, and only those whose sum is above 0. */
void list_tidy(struct sql *sql, struct pairs *pairs);

/* Tidies @pairs, and gives them as a blob that is valid until @room is next written, or NULL. */
struct value list_pack(struct sql *sql, struct pairs *pairs, struct buf *room);
/* The same for what @writer was given. */
struct value list_end(struct sql *sql, struct packed_writer *writer);

#endif
