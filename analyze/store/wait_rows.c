// SPDX-License-Identifier: Apache-2.0
/*
 * SQLite takes rows from a table-valued function faster than from bound values. wait_batch(P) is
 * one over the struct row_batch at P, which only C can bind.
 */
#include "analyze/store/wait_rows.h"

#include "format/base/limits.h"

#define FUNCTION "wait_batch"

/* Of t_wait.place. */
#define CPU_SHIFT 2
#define WINDOW_SHIFT 15
_Static_assert(LIMIT_CPUS << CPU_SHIFT <= 1 << WINDOW_SHIFT, "a CPU must fit its bits");

enum column {
	COLUMN_START,
	COLUMN_WAIT,
	COLUMN_RUN,
	COLUMN_STINT,
	COLUMN_PLACE,
	COLUMN_ARGUMENT,
};

struct row_batch {
	const struct wait_row *row;
	const struct wait_row *end;
	int64_t stint_base;
	const int64_t *window_ids;
};

struct row_batch_cursor {
	sqlite3_vtab_cursor base;
	struct row_batch batch;
};

static struct row_batch *batch_of(sqlite3_vtab_cursor *cursor)
{
	return &container_of(cursor, struct row_batch_cursor, base)->batch;
}

static int connect_table(sqlite3 *db, void *context, int argc, const char *const *argv,
			 sqlite3_vtab **out, char **out_message)
{
	int code = sqlite3_declare_vtab(
		db, "CREATE TABLE x (start_ns, wait_ns, run_ns, stint, place, p HIDDEN)");

	(void)context, (void)argc, (void)argv, (void)out_message;
	if (code != SQLITE_OK)
		return code;
	*out = sqlite3_malloc(sizeof(**out));
	if (!*out)
		return SQLITE_NOMEM;
	**out = (sqlite3_vtab){ 0 };
	return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
	sqlite3_free(table);
	return SQLITE_OK;
}

static int plan_scan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
	(void)table;
	if (plan->nConstraint != 1 || !plan->aConstraint[0].usable ||
	    plan->aConstraint[0].iColumn != COLUMN_ARGUMENT)
		return SQLITE_CONSTRAINT;
	plan->aConstraintUsage[0].argvIndex = 1;
	plan->aConstraintUsage[0].omit = 1;
	return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
	struct row_batch_cursor *cursor = sqlite3_malloc(sizeof(*cursor));

	(void)table;
	if (!cursor)
		return SQLITE_NOMEM;
	*cursor = (struct row_batch_cursor){ 0 };
	*out = &cursor->base;
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	sqlite3_free(cursor);
	return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan, const char *plan_text, int argc,
		      sqlite3_value **argv)
{
	const struct row_batch *batch = sqlite3_value_pointer(argv[0], FUNCTION);

	(void)plan, (void)plan_text, (void)argc;
	if (!batch)
		return SQLITE_MISUSE;
	*batch_of(cursor) = *batch;
	return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
	batch_of(cursor)->row++;
	return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
	return batch_of(cursor)->row == batch_of(cursor)->end;
}

static int64_t place_of(const struct row_batch *batch, const struct wait_row *row)
{
	int64_t window = batch->window_ids[row->window];

	return window << WINDOW_SHIFT | row->cpu << CPU_SHIFT | row->kind;
}

/* A column that is given no result is NULL. */
static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
	const struct row_batch *batch = batch_of(cursor);
	const struct wait_row *row = batch->row;

	if (column == COLUMN_START)
		sqlite3_result_int64(result, row->start_ns);
	else if (column == COLUMN_WAIT && row->wait_ns != NOT_SEEN)
		sqlite3_result_int64(result, (int64_t)row->wait_ns);
	else if (column == COLUMN_RUN && row->run_ns != NOT_SEEN)
		sqlite3_result_int64(result, (int64_t)row->run_ns);
	else if (column == COLUMN_STINT)
		sqlite3_result_int64(result, batch->stint_base + (int64_t)row->stint);
	else if (column == COLUMN_PLACE)
		sqlite3_result_int64(result, place_of(batch, row));
	return SQLITE_OK;
}

int wait_rows_register(sqlite3 *db)
{
	static const sqlite3_module module = {
		.xConnect = connect_table,
		.xBestIndex = plan_scan,
		.xDisconnect = disconnect_table,
		.xOpen = open_cursor,
		.xClose = close_cursor,
		.xFilter = start_scan,
		.xNext = next_row,
		.xEof = is_at_end,
		.xColumn = give_column,
	};

	return sqlite3_create_module(db, FUNCTION, &module, NULL) == SQLITE_OK ? 0 : -ENOMEM;
}

void wait_rows_insert(struct sql *sql, const struct result_waits *waits, int64_t stint_base,
		      const int64_t *window_ids)
{
	struct row_batch batch = { waits->rows, waits->rows + waits->count, stint_base,
				   window_ids };
	/* OR FAIL spares SQLite the journal that would undo half a statement. */
	sqlite3_stmt *stmt =
		sql_prepare(sql, "INSERT OR FAIL INTO t_wait SELECT * FROM " FUNCTION "(?)");

	if (!stmt)
		return;
	sqlite3_bind_pointer(stmt, 1, &batch, FUNCTION, NULL);
	sql_next(sql, stmt);
}
