// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/lists.h"

#include "analyze/store/packed.h"

void list_merge(struct sql *sql, struct pairs *pairs, const struct pairs *other)
{
	for (size_t i = 0; i < other->count; i++)
		list_add(sql, pairs, other->items[i].key, other->items[i].value);
}

void list_read(struct sql *sql, struct pairs *pairs, sqlite3_stmt *row, int column,
	       enum list_sign sign)
{
	const uint8_t *blob = row ? sqlite3_column_blob(row, column) : NULL;
	size_t size = blob ? (size_t)sqlite3_column_bytes(row, column) : 0, at = 0;
	uint64_t key, value;
	int ret;

	if (row && !blob && sqlite3_errcode(sql->db) == SQLITE_NOMEM)
		sql_check(sql, -ENOMEM);
	while ((ret = packed_next(blob, size, &at, &key, &value)) > 0)
		list_add(sql, pairs, key, list_signed(value, sign));
	if (ret < 0)
		sql_damaged(sql, row, column);
}

void list_tidy(struct sql *sql, struct pairs *pairs)
{
	size_t kept = 0;

	sql_check(sql, pairs_compact(pairs));
	for (size_t i = 0; i < pairs->count; i++)
		if ((int64_t)pairs->items[i].value > 0)
			pairs->items[kept++] = pairs->items[i];
	pairs->count = kept;
}

struct value list_end(struct sql *sql, struct buf *room)
{
	size_t size;
	const void *blob = packed_end(room, &size);

	sql_check(sql, blob ? 0 : -ENOMEM);
	return size ? SQL_BLOB(blob, size) : SQL_NULL;
}

struct value list_pack(struct sql *sql, struct pairs *pairs, struct buf *room)
{
	list_tidy(sql, pairs);
	for (size_t i = 0; i < pairs->count; i++)
		packed_put(room, pairs->items[i].key, pairs->items[i].value);
	return list_end(sql, room);
}
