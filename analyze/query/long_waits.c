// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/long_waits.h"

#include <stdlib.h>

#include "analyze/model/figures.h"
#include "analyze/store/incident_rows.h"

/* A slice of about a second is a struct pairs: lengths, by cgroup and then by start within it. */
#define SLICE_BITS 30
#define SLICE_NS ((int64_t)1 << SLICE_BITS)
#define MAX_CACHED (1 << 17)

void long_waits_done(struct long_waits *waits)
{
	intmap_for_each(entry, &waits->slices) {
		pairs_done(entry->ptr);
		free(entry->ptr);
	}
	intmap_done(&waits->slices);
	waits->count = 0;
}

static int compare_waits(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

static void read_slice(struct pairs *slice, struct sql *sql, int64_t start_ns)
{
	sql_for_each(row, sql,
		     "SELECT s.cgroup_id << ?4 | w.start_ns - ?1, wait_ns FROM t_wait w "
		     "CROSS JOIN t_stint s ON s.id = w.stint_id "
		     "WHERE w.start_ns >= ?1 AND w.start_ns < ?1 + ?2 AND wait_ns >= ?3",
		     SQL_INT(start_ns), SQL_INT(SLICE_NS), SQL_INT(INCIDENT_LONG_WAIT_NS),
		     SQL_INT(SLICE_BITS)) {
		/* Two may start together, and pairs_add() would sum them. */
		if (array_reserve(&slice->items, &slice->capacity, slice->count + 1) < 0)
			return sql_check(sql, -ENOMEM);
		slice->items[slice->count++] =
			(struct pair){ sql_amount(sql, row, 0), sql_amount(sql, row, 1) };
	}
	if (slice->count)
		qsort(slice->items, slice->count, sizeof(*slice->items), compare_waits);
}

/* NULL on failure. */
static const struct pairs *obtain_slice(struct long_waits *waits, struct sql *sql, int64_t start_ns)
{
	struct pairs *slice = intmap_get(&waits->slices, (uint64_t)start_ns >> SLICE_BITS);

	if (slice)
		return slice;
	if (waits->count > MAX_CACHED)
		long_waits_done(waits);
	slice = calloc(1, sizeof(*slice));
	if (!slice || intmap_set(&waits->slices, (uint64_t)start_ns >> SLICE_BITS, slice) < 0) {
		free(slice);
		sql_check(sql, -ENOMEM);
		return NULL;
	}
	read_slice(slice, sql, start_ns);
	waits->count += slice->count + 1;
	return sql->status ? NULL : slice;
}

static size_t count_below(const struct pairs *slice, uint64_t key)
{
	size_t low = 0;

	for (size_t high = slice->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (slice->items[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void long_waits_each(struct long_waits *waits, struct sql *sql, uint64_t cgroup_id, int64_t from_ns,
		     int64_t to_ns, long_wait_fn *fn, void *context)
{
	uint64_t base = cgroup_id << SLICE_BITS;
	sqlite3_stmt *next;

	while ((next = sql_run(sql,
			       "SELECT start_ns FROM t_wait WHERE start_ns >= ? AND start_ns < ? "
			       "ORDER BY start_ns LIMIT 1",
			       SQL_INT(from_ns), SQL_INT(to_ns)))) {
		int64_t first_ns = sql_time(sql, next, 0), slice_ns = first_ns & -SLICE_NS;
		uint64_t end = base + min_u64((uint64_t)to_ns - (uint64_t)slice_ns, SLICE_NS);
		const struct pairs *slice;

		sqlite3_reset(next);
		slice = obtain_slice(waits, sql, slice_ns);
		if (!slice || __builtin_add_overflow(slice_ns, SLICE_NS, &from_ns))
			return;
		for (size_t i = count_below(slice, base + (uint64_t)(first_ns - slice_ns));
		     i < slice->count && slice->items[i].key < end; i++)
			fn(context, slice_ns + (int64_t)(slice->items[i].key - base),
			   slice->items[i].value);
	}
}
