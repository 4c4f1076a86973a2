// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/side.h"

#include <stdlib.h>

/* Among many runs, those vary enough, and each needs fewer slots. */
#define SLOTS_WANTED 200

static struct side_row *obtain_row(struct side *side, const struct row *row)
{
	struct side_row *joined;

	HASH_FIND_STR(side->rows, row->unique_name, joined);
	if (joined)
		return joined;
	joined = calloc(1, sizeof(*joined));
	if (!joined)
		return NULL;
	joined->name = row->name;
	joined->label = row->label;
	HASH_ADD_KEYPTR(hh, side->rows, row->unique_name, strlen(row->unique_name), joined);
	if (joined->hh.tbl)
		return joined;
	free(joined);
	return NULL;
}

static void find_culprit(struct side_row *joined)
{
	const struct row *newest = joined->members[joined->count - 1].row;
	uint64_t wait_ns = 0;

	if (newest->culprit_count && newest->culprits[0].wait_ns > joined->culprit_ns)
		joined->culprit = newest->culprits[0].row;
	for (size_t i = 0; joined->culprit && i < joined->count; i++) {
		const struct row *row = joined->members[i].row;

		for (size_t j = 0; j < row->culprit_count; j++)
			if (!strcmp(row->culprits[j].row->unique_name,
				    joined->culprit->unique_name))
				wait_ns += row->culprits[j].wait_ns;
	}
	joined->culprit_ns = wait_ns;
}

static int join_row(struct side *side, struct side_database *database, struct row *row)
{
	struct side_row *joined = obtain_row(side, row);

	if (!joined || array_reserve(&joined->members, &joined->capacity, joined->count + 1) < 0)
		return -ENOMEM;
	joined->members[joined->count++] = (struct side_member){ database, row };
	joined->waits += row->waits;
	joined->total_ns += row->total_ns;
	joined->traced_ns += row->traced_ns;
	joined->unmeasured += row->unmeasured;
	joined->censored += row->censored;
	joined->is_traced |= row_is_traced(row);
	blind_spots_add(&joined->blind, &row->blind);
	find_culprit(joined);
	return 0;
}

static int load_database(struct side *side, struct side_database *database, sqlite3 *db,
			 const struct scope *scope, struct error *err)
{
	struct summary *summary = &database->summary;

	summary_load(summary, db, scope, err);
	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->wanted = summary->rows[i]->selected;
	counters_load(summary);
	for (size_t i = 0; i < summary->row_count && !summary->sql.status; i++) {
		struct row *row = summary->rows[i];

		side->has_selected |= row->selected;
		if (row->selected && (row_is_traced(row) || row->counters))
			sql_check(&summary->sql, join_row(side, database, row));
	}
	blind_spots_add(&side->blind, &summary->blind);
	return summary->sql.status;
}

int side_load(struct side *side, sqlite3 *const *dbs, size_t count, sqlite3 *peer,
	      const struct scope *scope, struct error *err)
{
	int ret = 0;

	side->databases = calloc(count, sizeof(*side->databases));
	if (!side->databases)
		return error_nomem(err);
	for (; !ret && side->count < count; side->count++) {
		side->databases[side->count].summary.peer = peer;
		ret = load_database(side, &side->databases[side->count], dbs[side->count], scope,
				    err);
	}
	return ret;
}

static int add_window(struct side_database *database, uint64_t window_id, struct side_slot slot,
		      bool is_new)
{
	struct intmap_entry *entry = intmap_obtain(&database->slot_of_window, window_id);

	if (!entry ||
	    array_reserve(&database->slots, &database->slot_capacity, database->slot_count + 1) < 0)
		return -ENOMEM;
	if (is_new)
		database->slots[database->slot_count++] = slot;
	else
		database->slots[database->slot_count - 1].traced_ns += slot.traced_ns;
	entry->value = database->slot_count - 1;
	return 0;
}

static int load_slots(struct side_database *database)
{
	struct sql *sql = &database->summary.sql;
	int64_t runs = sql_integer(sql_run(sql, "SELECT count(*) FROM t_run", SQL_NULL));
	uint64_t tiles =
		min_u64(SIDE_BLOCKS_PER_RUN, SLOTS_WANTED / max_u64((uint64_t)runs, 1) + 1);
	uint64_t last_run = 0, last_tile = 0;

	/* After analyze --interval, the trace and the counters have windows of their own. */
	sql_for_each(row, sql,
		     "SELECT w.id, run_id, host_id, traced_ns, ntile(?5) OVER ("
		     "	PARTITION BY run_id, traced_ns > 0 ORDER BY w.start_ns) AS tile "
		     "FROM t_window w JOIN t_run r ON r.id = run_id WHERE" RANGE_TAKES(
			     "w") "ORDER BY run_id, tile",
		     RANGE_VALUES(&database->summary.range), SQL_INT(tiles)) {
		struct side_slot slot = { sql_amount(sql, row, 1), sql_amount(sql, row, 2),
					  sql_amount(sql, row, 3) };
		uint64_t tile = sql_amount(sql, row, 4);

		sql_check(sql, add_window(database, sql_amount(sql, row, 0), slot,
					  !database->slot_count || slot.run != last_run ||
						  tile != last_tile));
		last_run = slot.run;
		last_tile = tile;
	}
	return sql->status;
}

int side_load_slots(struct side *side)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < side->count; i++)
		ret = load_slots(&side->databases[i]);
	return ret;
}

void side_done(struct side *side)
{
	struct side_row *row = side->rows, *next;

	HASH_CLEAR(hh, side->rows);
	for (; row; row = next) {
		next = row->hh.next;
		free(row->members);
		free(row);
	}
	for (size_t i = 0; i < side->count; i++) {
		summary_done(&side->databases[i].summary);
		intmap_done(&side->databases[i].slot_of_window);
		free(side->databases[i].slots);
	}
	free(side->databases);
}

const struct side_row *side_find(const struct side *side, const struct side_row *row)
{
	struct side_row *found;

	HASH_FIND(hh, side->rows, row->hh.key, row->hh.keylen, found);
	return found;
}

bool side_has_event(const struct side *side, const char *name)
{
	for (size_t i = 0; i < side->count; i++)
		if (counters_find(&side->databases[i].summary, name) >= 0)
			return true;
	return false;
}
