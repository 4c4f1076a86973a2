// SPDX-License-Identifier: Apache-2.0
/*
 * The tree grows from the left, with one open page at each level. When a page is full, its last
 * cell moves up to separate it from the next, so no page is ever empty. Leaves hold no page
 * numbers, and wait in memory until many can go to the end of the file at once.
 */
#include "analyze/store/bulk.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>

#include "analyze/store/db.h"

#define BATCH_LEAVES 64
#define MAX_LEVELS 8
#define MAX_CELL_BYTES (2 + 9 * BULK_MAX_COLUMNS) /* two sizes, the types and the values */
#define CHILD_BYTES 4
#define LOCK_PAGE ((1U << 30) / DB_PAGE_BYTES + 1) /* which SQLite never uses */

/* Offsets in the file's header, and in a page's. */
#define FILE_CHANGE_COUNTER 24
#define FILE_PAGE_COUNT 28
#define FILE_COUNT_VALID_FOR 92
#define PAGE_CELL_COUNT 3
#define PAGE_CONTENT 5
#define PAGE_RIGHT_CHILD 8

#define LEAF_TYPE 0x0a
#define LEAF_HEADER_BYTES 8
#define INTERIOR_TYPE 0x02
#define INTERIOR_HEADER_BYTES 12

struct bulk_cell {
	uint8_t bytes[CHILD_BYTES + MAX_CELL_BYTES + sizeof(int64_t)]; /* values are put as words */
	size_t size;
};

/* Pointers to the cells grow up from the header, and the cells down from the end. */
struct bulk_page {
	uint8_t *bytes;
	size_t header_size;
	size_t count;
	size_t content;
	size_t last_size;
};

struct bulk {
	struct sql *sql;
	const char *table;
	size_t columns;
	sqlite3_file *file;
	uint32_t file_pages; /* while the file is ours */
	size_t depth;
	struct bulk_page open[MAX_LEVELS]; /* the leaf first */
	size_t full_leaves;
	struct bulk_cell separators[BATCH_LEAVES]; /* what follows each */
	uint8_t leaves[BATCH_LEAVES][DB_PAGE_BYTES];
	uint8_t interiors[MAX_LEVELS][DB_PAGE_BYTES];
};

static inline void put_be(uint8_t *at, uint32_t value, size_t size)
{
	uint32_t word = htobe32(value << 8 * (sizeof(word) - size));

	memcpy(at, &word, size);
}

static void start_page(struct bulk_page *page, uint8_t *bytes, bool is_leaf)
{
	*page = (struct bulk_page){ memset(bytes, 0, DB_PAGE_BYTES),
				    is_leaf ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES,
				    .content = DB_PAGE_BYTES };
	*bytes = is_leaf ? LEAF_TYPE : INTERIOR_TYPE;
}

static inline bool has_room(const struct bulk_page *page, size_t size)
{
	return page->header_size + 2 * (page->count + 1) + size <= page->content;
}

static inline void push_cell(struct bulk_page *page, const struct bulk_cell *cell)
{
	page->content -= page->last_size = cell->size;
	memcpy(page->bytes + page->content, cell->bytes, cell->size);
	put_be(page->bytes + page->header_size + 2 * page->count++, (uint32_t)page->content, 2);
}

/* Moves the last cell to @out, as an interior one: that is a leaf's with a child in front. */
static void pop_cell(struct bulk_page *page, struct bulk_cell *out)
{
	size_t skipped = *page->bytes == LEAF_TYPE ? CHILD_BYTES : 0;

	memcpy(out->bytes + skipped, page->bytes + page->content, page->last_size);
	out->size = skipped + page->last_size;
	page->content += page->last_size;
	page->count--;
}

static void seal_page(struct bulk_page *page)
{
	put_be(page->bytes + PAGE_CELL_COUNT, (uint32_t)page->count, 2);
	put_be(page->bytes + PAGE_CONTENT, (uint32_t)page->content, 2);
}

static void check_io(struct bulk *bulk, int code)
{
	int errnum = EIO;

	if (code == SQLITE_FULL) {
		bulk->sql->status = bulk->sql->status ?: sql_no_room(bulk->sql->db, bulk->sql->err);
	} else if (code != SQLITE_OK) {
		sqlite3_file_control(bulk->sql->db, "main", SQLITE_FCNTL_LAST_ERRNO, &errnum);
		sql_fail(bulk->sql, -EIO, "database: %s", strerror(errnum));
	}
}

static void write_at(struct bulk *bulk, int64_t offset, const uint8_t *bytes, size_t size)
{
	if (!bulk->sql->status)
		check_io(bulk, bulk->file->pMethods->xWrite(bulk->file, bytes, (int)size, offset));
}

static void write_page(struct bulk *bulk, uint32_t number, const uint8_t *bytes)
{
	write_at(bulk, ((int64_t)number - 1) * DB_PAGE_BYTES, bytes, DB_PAGE_BYTES);
}

static uint32_t append_page(struct bulk *bulk, const uint8_t *bytes)
{
	if (++bulk->file_pages == LOCK_PAGE)
		bulk->file_pages++;
	write_page(bulk, bulk->file_pages, bytes);
	return bulk->file_pages;
}

static void take_file(struct bulk *bulk)
{
	bulk->file_pages = (uint32_t)sql_integer(sql_run(bulk->sql, "PRAGMA page_count"));
	sql_end_rows(bulk->sql);
	sql_script(bulk->sql, "COMMIT");
}

/* SQLite takes this as it would another connection's commit. */
static void give_file_back(struct bulk *bulk)
{
	uint8_t header[FILE_COUNT_VALID_FOR + 4] = { 0 };
	uint32_t changes;

	if (!bulk->sql->status)
		check_io(bulk, bulk->file->pMethods->xRead(bulk->file, header, sizeof(header), 0));
	changes = (uint32_t)load_uint(header + FILE_CHANGE_COUNTER, 4, true) + 1;
	put_be(header + FILE_CHANGE_COUNTER, changes, 4);
	put_be(header + FILE_COUNT_VALID_FOR, changes, 4);
	put_be(header + FILE_PAGE_COUNT, bulk->file_pages, 4);
	write_at(bulk, 0, header, sizeof(header));
	sql_script(bulk->sql, "BEGIN IMMEDIATE");
}

/* Writes the full page @bytes, and hangs it to the left of @cell in the level above the leaves. */
static void add_leaf(struct bulk *bulk, const uint8_t *bytes, struct bulk_cell cell)
{
	put_be(cell.bytes, append_page(bulk, bytes), CHILD_BYTES);
	for (size_t level = 1;; level++) {
		struct bulk_page *page = &bulk->open[level];
		struct bulk_cell last;

		assert(level < MAX_LEVELS);
		if (level == bulk->depth)
			start_page(page, bulk->interiors[bulk->depth++], false);
		if (has_room(page, cell.size))
			return push_cell(page, &cell);
		pop_cell(page, &last);
		memcpy(page->bytes + PAGE_RIGHT_CHILD, last.bytes, CHILD_BYTES);
		seal_page(page);
		put_be(last.bytes, append_page(bulk, page->bytes), CHILD_BYTES);
		start_page(page, page->bytes, false);
		push_cell(page, &cell);
		cell = last;
	}
}

static void write_full_leaves(struct bulk *bulk)
{
	for (size_t i = 0; i < bulk->full_leaves; i++)
		add_leaf(bulk, bulk->leaves[i], bulk->separators[i]);
	bulk->full_leaves = 0;
}

static void next_leaf(struct bulk *bulk)
{
	pop_cell(bulk->open, &bulk->separators[bulk->full_leaves]);
	seal_page(bulk->open);
	if (++bulk->full_leaves == BATCH_LEAVES) {
		take_file(bulk);
		write_full_leaves(bulk);
		give_file_back(bulk);
	}
	start_page(bulk->open, bulk->leaves[bulk->full_leaves], true);
}

/* A record's sizes and types are varints, and all of these fit one byte. */
static inline void spell_cell(struct bulk_cell *cell, const int64_t *row, size_t columns)
{
	/* By the bytes that a value needs. Types 8 and 9 are 0 and 1, and type 0 is NULL. */
	static const uint8_t types[] = { 0, 1, 2, 3, 4, 5, 5, 6, 6 };
	static const uint8_t sizes[] = { 0, 1, 2, 3, 4, 6, 8 };
	uint8_t *type = cell->bytes + 2, *at = type + columns;

	for (const int64_t *value = row; value < row + columns; value++, type++) {
		uint64_t word;

		if ((uint64_t)*value < 2 || *value == BULK_NULL) {
			*type = *value == BULK_NULL ? 0 : (uint8_t)(8 + *value);
			continue;
		}
		*type = types[8 - __builtin_clrsbll(*value) / 8];
		word = htobe64((uint64_t)*value << 8 * (sizeof(word) - sizes[*type]));
		memcpy(at, &word, sizeof(word));
		at += sizes[*type];
	}
	cell->size = (size_t)(at - cell->bytes);
	cell->bytes[0] = (uint8_t)(cell->size - 1);
	cell->bytes[1] = (uint8_t)(1 + columns);
}

void bulk_add(struct bulk *bulk, const int64_t *row)
{
	struct bulk_cell cell;

	spell_cell(&cell, row, bulk->columns);
	if (unlikely(!has_room(bulk->open, cell.size)))
		next_leaf(bulk);
	push_cell(bulk->open, &cell);
}

void bulk_finish(struct bulk *bulk)
{
	uint32_t root = (uint32_t)sql_integer(
		sql_run(bulk->sql, "SELECT rootpage FROM sqlite_master WHERE name = ?",
			SQL_TEXT(bulk->table)));

	take_file(bulk);
	write_full_leaves(bulk);
	for (struct bulk_page *page = bulk->open;; page++) {
		seal_page(page);
		if (page + 1 == bulk->open + bulk->depth) {
			write_page(bulk, root, page->bytes);
			break;
		}
		put_be(page[1].bytes + PAGE_RIGHT_CHILD, append_page(bulk, page->bytes),
		       CHILD_BYTES);
	}
	give_file_back(bulk);
}

struct bulk *bulk_new(struct sql *sql, const char *table, size_t columns)
{
	struct bulk *bulk = calloc(1, sizeof(*bulk));

	assert(columns >= 2 && columns <= BULK_MAX_COLUMNS); /* a cell takes at least four bytes */
	if (!bulk) {
		sql_check(sql, -ENOMEM);
		return NULL;
	}
	bulk->sql = sql;
	bulk->table = table;
	bulk->columns = columns;
	bulk->depth = 1;
	sqlite3_file_control(sql->db, "main", SQLITE_FCNTL_FILE_POINTER, &bulk->file);
	start_page(bulk->open, bulk->leaves[0], true);
	return bulk;
}

void bulk_free(struct bulk *bulk)
{
	free(bulk);
}
