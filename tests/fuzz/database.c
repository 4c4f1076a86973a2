// SPDX-License-Identifier: Apache-2.0
/*
 * Somebody else's database, through the report, the page, diff and each export. The input is a
 * byte for the output, one for its options, and edits to a sound database: a column in two bytes, a
 * row and a kind of value in one each, then the value.
 */
#include "analyze/output/diff/json.h"
#include "analyze/output/diff/text.h"
#include "analyze/output/export/formats.h"
#include "analyze/output/text/report.h"
#include "tests/fuzz/support/rig.h"

#define MAX_COLUMNS 512
#define EXPORTS 6
#define ALL_ROWS 0xe0 /* and above */

struct column {
	sqlite3_stmt *update;
	sqlite3_stmt *delete;
};

struct editor {
	sqlite3 *db;
	struct column columns[MAX_COLUMNS];
	size_t count;
	int rows_to_skip;
	bool all_rows;
};

static void is_picked(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct editor *editor = sqlite3_user_data(context);

	(void)argc, (void)argv;
	sqlite3_result_int(context, editor->all_rows || editor->rows_to_skip-- == 0);
}

static void start(struct editor *editor)
{
	static struct rig_file file;
	sqlite3 *db = editor->db = rig_database();
	sqlite3_stmt *stmt;

	rig_record(rig_fill(&file, "", 0));
	require(!rig_analyze(file.path, &(struct input_options){ 0 }, rig_options(0)));
	sqlite3_create_function(db, "is_picked", 0, SQLITE_UTF8, editor, is_picked, NULL, NULL);
	require(!sqlite3_prepare_v2(
		db,
		"SELECT printf('UPDATE OR IGNORE %s SET \"%w\" = ? WHERE is_picked()', "
		"t.name, c.name), printf('DELETE FROM %s WHERE is_picked()', t.name) "
		"FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
		-1, &stmt, NULL));
	while (sqlite3_step(stmt) == SQLITE_ROW) {
		struct column *column = &editor->columns[editor->count++];

		require(editor->count < MAX_COLUMNS);
		require(!sqlite3_prepare_v2(db, sql_text(stmt, 0), -1, &column->update, NULL) &&
			!sqlite3_prepare_v2(db, sql_text(stmt, 1), -1, &column->delete, NULL));
	}
	sqlite3_finalize(stmt);
}

static void bind_value(sqlite3_stmt *stmt, uint8_t kind, struct cursor *in)
{
	struct cursor text;
	uint64_t bits;
	double real;

	switch (kind) {
	case 0:
		sqlite3_bind_null(stmt, 1);
		break;
	case 1:
		sqlite3_bind_int64(stmt, 1, (int8_t)cursor_le(in, 1));
		break;
	case 2: /* a power of two, or nearly */
		bits = 1ULL << cursor_le(in, 1) % 64;
		sqlite3_bind_int64(stmt, 1, (int64_t)(bits + cursor_le(in, 1) % 4 - 2));
		break;
	case 3:
		sqlite3_bind_int64(stmt, 1, (int64_t)cursor_le(in, 8));
		break;
	case 4:
		bits = cursor_le(in, 2) << 48;
		memcpy(&real, &bits, sizeof(real));
		sqlite3_bind_double(stmt, 1, real);
		break;
	case 5:
		text = rig_split(in);
		sqlite3_bind_blob(stmt, 1, text.at, (int)cursor_left(&text), SQLITE_TRANSIENT);
		break;
	default:
		text = rig_split(in);
		sqlite3_bind_text(stmt, 1, (const char *)text.at, (int)cursor_left(&text),
				  SQLITE_TRANSIENT);
	}
}

static void edit(struct editor *editor, struct cursor *in)
{
	const struct column *column = &editor->columns[cursor_le(in, 2) % editor->count];
	uint8_t row = (uint8_t)cursor_le(in, 1), kind = cursor_le(in, 1) % 8;
	sqlite3_stmt *stmt = kind == 7 ? column->delete : column->update;

	editor->all_rows = row >= ALL_ROWS;
	editor->rows_to_skip = row >> 4 < 8 ? row % 4 : row % 32;
	if (stmt == column->update)
		bind_value(stmt, kind, in);
	sqlite3_step(stmt);
	sqlite3_reset(stmt);
}

static int write_diff(sqlite3 *db, const struct scope *scope, bool json, FILE *out,
		      struct error *err)
{
	struct comparison_options options = { *scope, .rows = 2, .min_waits = 1,
					      .significant = json };
	const struct database_list lists[SIDES] = { { &db, 1 }, { &db, 1 } };
	struct comparison comparison = { 0 };
	int ret;

	for (const char *rules = "p99>+20% and +1us,cpu<-1%,cycles>1"; *rules;)
		require(!rule_parse(&options.rules[options.rule_count++], &rules, err));
	ret = comparison_load(&comparison, lists, &options, err);
	if (!ret && json)
		diff_print_json(&comparison, 0, out);
	else if (!ret)
		ret = diff_print_text(&comparison, out, err);
	comparison_done(&comparison);
	return ret;
}

static int write_output(sqlite3 *db, uint8_t output, uint8_t choice, FILE *out, struct error *err)
{
	const char *glob = choice & 1 ? "/a/**" : NULL;
	struct report_options report = { .scope = { .cgroup = glob,
						    .has_depth = choice & 2,
						    .depth = 1,
						    .fleet = choice & 4,
						    .groups = { "/*" },
						    .group_count = choice >> 3 & 1 },
					 .histogram = choice & 16,
					 .sort = choice >> 5 };
	struct exporter ex = { .selection.cgroup = glob,
			       .out = out,
			       .last = output < 3 && choice & 2,
			       .bare = output < 2 && choice & 4,
			       .quiet = true };

	if (output < EXPORTS)
		return export_run(&ex, export_formats[output].write, db, err);
	if (output == EXPORTS)
		return report_html(db, &report, out, err);
	if (output > EXPORTS + 1)
		return report_print(db, &report, out, err);
	return write_diff(db, &report.scope, choice & 16, out, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct editor editor;
	struct cursor in = cursor_over(data, size);
	uint8_t output = cursor_le(&in, 1) % 10, choice = (uint8_t)cursor_le(&in, 1);
	struct error err = { "" };
	size_t text_size;
	char *text;
	FILE *out = open_memstream(&text, &text_size);

	if (!editor.db)
		start(&editor);
	require(out && !sqlite3_exec(editor.db, "BEGIN", NULL, NULL, NULL));
	while (!in.failed && cursor_left(&in))
		edit(&editor, &in);
	if (write_output(editor.db, output, choice, out, &err) < 0)
		require(err.text[0] && (size > 2 || choice));
	require(!sqlite3_exec(editor.db, "ROLLBACK", NULL, NULL, NULL));
	fclose(out);
	/* Whatever the database holds, no text steers a terminal. Outputs 0 and 3 are binary. */
	require(output == 0 || output == 3 || !memchr(text, '\033', text_size));
	free(text);
	return 0;
}
