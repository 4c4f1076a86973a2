// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/lists.h"

#include <limits.h>
#include <stdlib.h>

#define FEW_PAIRS 24 /* so few are sorted by insertion */
#define TYPICAL_PAIR_BYTES 4

void list_merge(struct sql *sql, struct pairs *pairs, const struct pairs *other)
{
	for (size_t i = 0; i < other->count; i++)
		list_add(sql, pairs, other->items[i].key, other->items[i].value);
}

void list_read(struct sql *sql, struct pairs *pairs, sqlite3_stmt *row, int column,
	       enum list_sign sign)
{
	const uint8_t *blob = row ? sqlite3_column_blob(row, column) : NULL;
	size_t size = blob ? (size_t)sqlite3_column_bytes(row, column) : 0;
	struct packed_reader pair = { 0 };
	int ret;

	if (row && !blob && sqlite3_errcode(sql->db) == SQLITE_NOMEM)
		sql_check(sql, -ENOMEM);
	sql_check(sql, pairs_reserve(pairs, size / TYPICAL_PAIR_BYTES));
	while ((ret = packed_next(&pair, blob, size)) > 0)
		list_add(sql, pairs, pair.key, list_signed(pair.value, sign));
	if (ret < 0)
		sql_damaged(sql, row, column);
}

static void sort_by_insertion(struct pair *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct pair pair = items[i];
		size_t at = i;

		for (; at && items[at - 1].key > pair.key; at--)
			items[at] = items[at - 1];
		items[at] = pair;
	}
}

/* Keys are ids and buckets, so two passes mostly do. */
static int sort_by_bytes(struct pair *items, size_t count)
{
	struct pair *spare = malloc(count * sizeof(*spare));
	uint64_t bits = 0;

	if (!spare)
		return -ENOMEM;
	array_for_each(pair, items, count)
		bits |= pair->key;
	for (unsigned int shift = 0; bits; shift += CHAR_BIT, bits >>= CHAR_BIT) {
		size_t starts[UINT8_MAX + 2] = { 0 };

		array_for_each(pair, items, count)
			starts[(pair->key >> shift & UINT8_MAX) + 1]++;
		for (size_t byte = 0; byte < min_u64(bits, UINT8_MAX); byte++)
			starts[byte + 1] += starts[byte];
		array_for_each(pair, items, count)
			spare[starts[pair->key >> shift & UINT8_MAX]++] = *pair;
		memcpy(items, spare, count * sizeof(*spare));
	}
	free(spare);
	return 0;
}

void list_tidy(struct sql *sql, struct pairs *pairs)
{
	struct pair *items = pairs->items;
	size_t kept = 0;

	if (pairs->count <= FEW_PAIRS)
		sort_by_insertion(items, pairs->count);
	else
		sql_check(sql, sort_by_bytes(items, pairs->count));
	for (size_t i = 0; i < pairs->count;) {
		struct pair sum = { items[i].key, 0 };

		for (; i < pairs->count && items[i].key == sum.key; i++)
			sum.value += items[i].value;
		if ((int64_t)sum.value > 0)
			items[kept++] = sum;
	}
	pairs->count = kept;
}

struct value list_end(struct sql *sql, struct packed_writer *writer)
{
	size_t size;
	const void *blob = packed_end(writer, &size);

	sql_check(sql, blob ? 0 : -ENOMEM);
	return size ? SQL_BLOB(blob, size) : SQL_NULL;
}

struct value list_pack(struct sql *sql, struct pairs *pairs, struct buf *room)
{
	struct packed_writer writer = { .room = room };

	list_tidy(sql, pairs);
	array_for_each(pair, pairs->items, pairs->count)
		packed_put(&writer, pair->key, pair->value);
	return list_end(sql, &writer);
}
