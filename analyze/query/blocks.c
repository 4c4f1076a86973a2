// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/blocks.h"

#include <stdlib.h>

/* The blocks of one database. */
struct block_filling {
	const struct side_database *database;
	struct block *first;
};

/* Gives the first of @count new blocks, or NULL. */
static struct block *add_blocks(struct blocks *blocks, struct summary *summary, size_t count)
{
	if (array_reserve(&blocks->items, &blocks->capacity, blocks->count + count + 1) < 0) {
		sql_check(&summary->sql, -ENOMEM);
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		blocks->items[blocks->count++].summary = summary;
	return &blocks->items[blocks->count - count];
}

static int load_total(struct blocks *blocks, const struct side_member *member)
{
	struct summary *summary = &member->database->summary;
	const struct row_counters *counters = member->row->counters;
	struct block *block = add_blocks(blocks, summary, 1);

	if (!block)
		return summary->sql.status;
	block->traced_ns = member->row->traced_ns;
	for (size_t i = 0; counters && i < counters->count; i++)
		sql_check(&summary->sql,
			  row_counters_add(&block->counters, counters->items[i].event,
					   &counters->items[i].sum));
	return summary_add_row(summary, member->row, &block->sums);
}

int blocks_load_totals(struct blocks *blocks, const struct side_row *row)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < row->count; i++)
		ret = load_total(blocks, &row->members[i]);
	return ret;
}

/* NULL for a window outside the range. */
static struct block *block_of(const struct block_filling *filling, uint64_t window_id)
{
	const struct intmap_entry *entry =
		intmap_find(&filling->database->slot_of_window, window_id);

	return entry ? &filling->first[entry->value] : NULL;
}

static int take_counter(void *context, uint64_t window_id, struct row *row, size_t event,
			const struct counter *counter)
{
	struct block *block = block_of(context, window_id);

	(void)row;
	return block ? row_counters_add(&block->counters, event, counter) : 0;
}

/* A host on which the cgroup never was has no part in its rates. */
static bool is_on_host(const struct summary *summary, const struct row *row, uint64_t host_id)
{
	const struct host *host = intmap_get(&summary->hosts, host_id);

	for (const struct row_path *path = row->paths; path; path = path->next)
		if (path->host == host)
			return true;
	return false;
}

static void add_windows(const struct block_filling *filling, struct summary *summary,
			const struct row_path *path)
{
	sql_for_each(row, &summary->sql,
		     "SELECT w.window_id, " SUMS_COLUMNS " FROM windows w "
		     "CROSS JOIN v_window_latency l ON l.window_id = w.window_id "
		     "WHERE w.host = ? AND path_id = ? AND subtree = 0",
		     SQL_TEXT(path->host->name), SQL_INT(path->id)) {
		struct block *block = block_of(filling, sql_amount(&summary->sql, row, 0));

		if (block)
			sums_add_window(&block->sums, summary, path, row, 1);
	}
}

static int load_slots(struct blocks *blocks, const struct side_member *member)
{
	struct side_database *database = member->database;
	struct summary *summary = &database->summary;
	struct block_filling filling = { database,
					 add_blocks(blocks, summary, database->slot_count) };

	if (!filling.first)
		return summary->sql.status;
	for (size_t i = 0; i < database->slot_count; i++) {
		filling.first[i].run = database->slots[i].run;
		if (is_on_host(summary, member->row, database->slots[i].host_id))
			filling.first[i].traced_ns = database->slots[i].traced_ns;
	}
	for (const struct row_path *path = member->row->paths; path; path = path->next)
		add_windows(&filling, summary, path);
	if (member->row->counters)
		counters_walk_row(summary, member->row, take_counter, &filling);
	return summary->sql.status;
}

int blocks_load_slots(struct blocks *blocks, const struct side_row *row)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < row->count; i++)
		ret = load_slots(blocks, &row->members[i]);
	return ret;
}

void blocks_done(struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->count; i++) {
		sums_done(&blocks->items[i].sums);
		free(blocks->items[i].counters);
	}
	free(blocks->items);
}

struct counter block_counter(const struct block *block, const char *name,
			     const struct counter_event **out_event)
{
	int event = block->counters ? counters_find(block->summary, name) : -1;

	if (event < 0)
		return (struct counter){ 0 };
	*out_event = &block->summary->events[event];
	return row_counters_get(block->counters, event);
}
