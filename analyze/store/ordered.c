// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/ordered.h"

#include <stdlib.h>

#include "format/base/limits.h"

#define BUFFER_ROWS 32768
#define BLOCK_ROWS 16 /* so few are sorted by insertion */
#define INSERT_ROWS 16
#define MAX_NTH (INT64_MAX >> STINT_NTH_SHIFT)
#define FOUR(rows) rows "," rows "," rows "," rows
#define INSERTS(table, places)                                                       \
	{                                                                            \
		"INSERT OR IGNORE INTO " table " VALUES " places,                    \
			"INSERT OR IGNORE INTO " table " VALUES " FOUR(FOUR(places)) \
	}

_Static_assert(!((LIMIT_CPUS - 1) << PLACE_CPU_SHIFT >> PLACE_WINDOW_SHIFT), "a CPU must fit");
_Static_assert(!((LIMIT_TID - 1) >> WAKER_CGROUP_SHIFT), "a tid must fit its bits");

static const struct ordered_shape {
	const char *name;
	const char *names; /* of its columns, but for the one that is computed */
	size_t columns;
	const char *insert[2]; /* one row, and INSERT_ROWS */
	const char *insert_late[2];
} shapes[] = {
	[ORDERED_WAITS] = { "t_wait", "start_ns, stint, wait_ns, place, waker", 5,
			    INSERTS("t_wait", "(?,?,?,?,?)"),
			    INSERTS("temp.late_t_wait", "(?,?,?,?,?)") },
	[ORDERED_TURNS] = { "t_turn", "start_ns, stint, run_ns, cpu", 4,
			    INSERTS("t_turn", "(?,?,?,?)"),
			    INSERTS("temp.late_t_turn", "(?,?,?,?)") },
};

union ordered_slot {
	struct ordered_row row;
	int64_t columns[sizeof(struct ordered_row) / sizeof(int64_t)];
};

struct ordered {
	struct sql *sql;
	const struct ordered_shape *shape;
	struct bulk *bulk;
	int64_t written_ns; /* the latest start that has gone out */
	uint32_t strays;    /* how many rows came only after that, or were like another */
	size_t count;
	size_t sorted; /* the first so many */
	union ordered_slot slots[BUFFER_ROWS];
	union ordered_slot spare[BUFFER_ROWS];
};

static inline bool precedes(const union ordered_slot *a, const union ordered_slot *b)
{
	if (likely(a->row.start_ns != b->row.start_ns))
		return a->row.start_ns < b->row.start_ns;
	if (a->row.stint_id != b->row.stint_id)
		return a->row.stint_id < b->row.stint_id;
	return a->row.length_ns < b->row.length_ns;
}

/* Merges what lies before @middle with what lies from there to @end, where the two overlap. */
static void merge(union ordered_slot *first, union ordered_slot *middle, union ordered_slot *end,
		  union ordered_slot *spare)
{
	union ordered_slot *to = middle, *left = spare, *left_end;

	while (to > first && middle < end && precedes(middle, to - 1))
		to--;
	left_end = mempcpy(spare, to, (size_t)(middle - to) * sizeof(*to));
	while (left < left_end)
		*to++ = middle < end && precedes(middle, left) ? *middle++ : *left++;
}

/* The rows are nearly in order, so this moves few of them, where qsort() would move them all. */
static void sort(struct ordered *ordered)
{
	union ordered_slot *first = ordered->slots + ordered->sorted;
	size_t count = ordered->count - ordered->sorted;

	for (size_t i = 0; i < count; i++) {
		union ordered_slot slot = first[i];
		size_t at = i;

		for (; at % BLOCK_ROWS && precedes(&slot, &first[at - 1]); at--)
			first[at] = first[at - 1];
		if (at != i)
			first[at] = slot;
	}
	for (size_t width = BLOCK_ROWS; width < count; width *= 2)
		for (size_t i = 0; i + width < count; i += 2 * width)
			merge(first + i, first + i + width, first + min_u64(i + 2 * width, count),
			      ordered->spare);
	merge(ordered->slots, first, first + count, ordered->spare);
}

static void insert(struct ordered *ordered, const char *const texts[2], size_t to)
{
	for (size_t from = 0; from < to;) {
		size_t end = from + (to - from >= INSERT_ROWS ? INSERT_ROWS : 1);
		sqlite3_stmt *stmt = sql_prepare(ordered->sql, texts[end - from > 1]);
		int index = 0;

		if (!stmt)
			return;
		for (; from < end; from++) {
			for (size_t i = 0; i < ordered->shape->columns; i++) {
				int64_t value = ordered->slots[from].columns[i];

				if (value == BULK_NULL)
					sqlite3_bind_null(stmt, ++index);
				else
					sqlite3_bind_int64(stmt, ++index, value);
			}
		}
		sql_next(ordered->sql, stmt);
	}
}

/* Writes the first @count rows. A stray gets a number of its own, and so cannot go in bulk. */
static void write_sorted(struct ordered *ordered, size_t count)
{
	union ordered_slot *slots = ordered->slots, before = { .row.start_ns = INT64_MIN };
	int64_t written_ns = ordered->written_ns;
	size_t inserts = 0;

	for (size_t i = 0; i < count; i++) {
		union ordered_slot slot = slots[i];
		bool is_stray = slot.row.start_ns <= written_ns || !precedes(&before, &slot);

		before = slot;
		if (unlikely(is_stray))
			slot.row.stint_id |= (int64_t)(ordered->strays++ % MAX_NTH + 1)
					     << STINT_NTH_SHIFT;
		if (ordered->bulk && !is_stray)
			bulk_add(ordered->bulk, slot.columns);
		else
			slots[inserts++] = slot;
	}
	insert(ordered, ordered->bulk ? ordered->shape->insert_late : ordered->shape->insert,
	       inserts);
	if (before.row.start_ns > written_ns)
		ordered->written_ns = before.row.start_ns;
	ordered->sorted = ordered->count -= count;
	memmove(slots, slots + count, ordered->count * sizeof(*slots));
}

void ordered_add(struct ordered *ordered, const struct ordered_row *row)
{
	if (unlikely(ordered->count == BUFFER_ROWS)) {
		sort(ordered);
		write_sorted(ordered, BUFFER_ROWS / 2);
	}
	ordered->slots[ordered->count++].row = *row;
}

void ordered_flush(struct ordered *ordered)
{
	const char *name = ordered->shape->name;

	sort(ordered);
	write_sorted(ordered, ordered->count);
	if (!ordered->bulk)
		return;
	bulk_finish(ordered->bulk);
	bulk_free(ordered->bulk);
	ordered->bulk = NULL;
	sql_runf(ordered->sql, "INSERT INTO %s SELECT * FROM temp.late_%s", name, name);
	sql_runf(ordered->sql, "DROP TABLE temp.late_%s", name);
}

struct ordered *ordered_new(struct sql *sql, enum ordered_table table, bool in_bulk)
{
	struct ordered *ordered = calloc(1, sizeof(*ordered));

	if (!ordered) {
		sql_check(sql, -ENOMEM);
		return NULL;
	}
	ordered->sql = sql;
	ordered->shape = &shapes[table];
	ordered->written_ns = INT64_MIN;
	if (in_bulk) {
		ordered->bulk = bulk_new(sql, shapes[table].name, shapes[table].columns);
		sql_runf(sql, "CREATE TEMP TABLE late_%s (%s)", shapes[table].name,
			 shapes[table].names);
	}
	return ordered;
}

void ordered_free(struct ordered *ordered)
{
	if (ordered)
		bulk_free(ordered->bulk);
	free(ordered);
}
