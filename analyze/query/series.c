// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/series.h"

#include <stdlib.h>

#include "analyze/query/query.h"
#include "analyze/store/pair_text.h"

#define MIN_BINS 12
#define MAX_CELLS 36000
#define FINE_BUCKETS 600000 /* over all cells, of about 2.5 bytes each */
#define FINE_CULPRITS 24
#define COARSE_CULPRITS 3
#define COARSE_BUCKETS 16 /* made one, which is then within 12% of all that it holds */

struct cell {
	struct histogram waits;
	uint64_t run_ns, unmeasured, censored, max_censored_ns;
	uint64_t cause_ns[CAUSES];
	struct intmap culprits; /* nanoseconds by line */
	struct counter counters[SERIES_MAX_EVENTS];
};

struct builder {
	struct series *series;
	struct summary *summary;
	uint64_t bin_ns;
	struct intmap bins;  /* by window id */
	size_t bin;	     /* that is being filled */
	struct intmap hosts; /* that were traced in it */
	struct cell *cells;  /* for each line, of that bin */
	struct cell *wholes;
	sqlite3_stmt *latency;
};

static size_t line_of(const struct series *series, const struct row *row)
{
	return (size_t)min_u64(row->index, series->line_count - 1);
}

static void put_culprits(struct buf *out, struct intmap *culprits, size_t limit)
{
	limit = (size_t)min_u64(limit, culprits->count);
	buf_put_varint(out, limit);
	while (limit--) {
		struct intmap_entry *top = intmap_next(culprits, 0);

		intmap_for_each(entry, culprits)
			if (entry->value > top->value)
				top = entry;
		buf_put_varint(out, intmap_key(top));
		buf_put_varint(out, top->value);
		intmap_remove(culprits, intmap_key(top));
	}
}

/* The bucket in the middle stands for its neighbors. The first row's lie too far apart for that. */
static uint32_t stand_in(uint32_t bucket, bool coarse)
{
	if (!coarse || bucket < HISTOGRAM_ROW)
		return bucket;
	return bucket - bucket % COARSE_BUCKETS + (COARSE_BUCKETS - 1) / 2;
}

static void put_buckets(struct buf *out, const struct histogram *waits, bool coarse)
{
	uint32_t count = 0, last = UINT32_MAX;
	uint64_t sum = 0;

	histogram_for_each(bucket, waits) {
		count += stand_in(bucket, coarse) != last;
		last = stand_in(bucket, coarse);
	}
	buf_put_varint(out, count);
	last = 0;
	histogram_for_each(bucket, waits) {
		uint32_t kept = stand_in(bucket, coarse);

		sum += histogram_at(waits, bucket);
		if (stand_in(histogram_next(waits, bucket + 1), coarse) == kept)
			continue;
		buf_put_varint(out, kept - last);
		buf_put_varint(out, sum);
		last = kept;
		sum = 0;
	}
}

/* Empties the @cell. */
static void put_cell(struct buf *out, size_t bin, struct cell *cell, bool coarse)
{
	const struct histogram *waits = &cell->waits;
	const uint64_t head[] = { bin,
				  waits->count,
				  waits->total_ns,
				  waits->max_ns,
				  waits->min_ns,
				  cell->run_ns,
				  cell->unmeasured,
				  cell->censored,
				  cell->max_censored_ns };

	if (!waits->count && !cell->run_ns && !cell->unmeasured && !cell->censored)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(head); i++)
		buf_put_varint(out, head[i]);
	for (int cause = 0; cause < CAUSES; cause++)
		buf_put_varint(out, cell->cause_ns[causes_shown[cause]]);
	put_culprits(out, &cell->culprits, coarse ? COARSE_CULPRITS : FINE_CULPRITS);
	put_buckets(out, waits, coarse);
	histogram_clear(&cell->waits);
	intmap_clear(&cell->culprits);
	*cell = (struct cell){ .waits = cell->waits, .culprits = cell->culprits };
}

static int add_culprit(struct cell *cell, uint64_t line, uint64_t wait_ns)
{
	struct intmap_entry *entry = intmap_obtain(&cell->culprits, line);

	if (!entry)
		return -ENOMEM;
	entry->value += wait_ns;
	return 0;
}

static int add_cell(struct cell *sum, const struct cell *more)
{
	sum->run_ns += more->run_ns;
	sum->unmeasured += more->unmeasured;
	sum->censored += more->censored;
	sum->max_censored_ns = max_u64(sum->max_censored_ns, more->max_censored_ns);
	for (int cause = 0; cause < CAUSES; cause++)
		sum->cause_ns[cause] += more->cause_ns[cause];
	intmap_for_each(entry, &more->culprits)
		if (add_culprit(sum, intmap_key(entry), entry->value) < 0)
			return -ENOMEM;
	return histogram_merge(&sum->waits, &more->waits);
}

static int close_bin(struct builder *builder, struct error *err)
{
	for (size_t i = 0; i < builder->series->line_count; i++) {
		struct line *line = &builder->series->lines[i];

		if (add_cell(&builder->wholes[i], &builder->cells[i]) < 0)
			return error_nomem(err);
		put_cell(&line->cells, builder->bin, &builder->cells[i], line->coarse);
	}
	return 0;
}

/* json_each() would cost a query for each window of each cgroup. */
static int add_culprits(struct builder *builder, const struct row_path *victim, struct cell *cell,
			sqlite3_stmt *stmt, int column, struct error *err)
{
	const char *text = db_text(stmt, column);
	uint64_t id, wait_ns;
	int ret;

	while ((ret = pair_text_next(&text, &id, &wait_ns)) > 0) {
		const struct row_path *culprit = intmap_get(&builder->summary->paths, id);

		if (!culprit)
			break;
		cell->cause_ns[path_is_same(culprit, victim) ? CAUSE_SELF : CAUSE_NEIGHBOR] +=
			wait_ns;
		if (!path_is_same(culprit, victim) &&
		    add_culprit(cell, line_of(builder->series, culprit->row), wait_ns) < 0)
			return error_nomem(err);
	}
	return ret ? query_damaged(stmt, column, err) : 0;
}

static const char latency_sql[] =
	"SELECT path_id, run_ns, unmeasured, censored, open, max_censored_ns, max_open_ns, "
	"self_ns, throttled_ns, idle_ns, unknown_ns, culprits, " DB_HISTOGRAM " "
	"FROM t_window_latency WHERE window_id = ?1 AND subtree = 0";

static int add_latency(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct builder *builder = context;
	const struct row_path *path = summary_path(builder->summary, stmt, 0);
	struct cell *cell;
	uint64_t v[10];
	int ret;

	if (!path)
		return -EBADMSG;
	if (!path->row->selected)
		return 0;
	if (query_amounts(stmt, 1, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	cell = &builder->cells[line_of(builder->series, path->row)];
	cell->run_ns += v[0];
	cell->unmeasured += v[1];
	cell->censored += v[2] + v[3];
	cell->max_censored_ns = max_u64(cell->max_censored_ns, max_u64(v[4], v[5]));
	for (int i = 1; i < CAUSES; i++)
		cell->cause_ns[causes_shown[i]] += v[5 + i];
	ret = add_culprits(builder, path, cell, stmt, 11, err) ?:
		      db_merge_histogram(stmt, 12, &cell->waits, err);
	return ret < 0 ? ret : 0;
}

/* A bin starts with the first window that starts a bin's length after the last bin did. */
static int add_window(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct builder *builder = context;
	struct series *series = builder->series;
	struct bin *bin = series->bin_count ? &series->bins[builder->bin] : NULL;
	struct intmap_entry *entry;
	int64_t start_ns, end_ns;
	uint64_t v[4];

	if (query_time(stmt, 0, &start_ns, err) || query_amounts(stmt, 1, ARRAY_SIZE(v), v, err))
		return -EBADMSG;
	if (__builtin_add_overflow(start_ns, v[1], &end_ns))
		return query_damaged(stmt, 2, err);
	if (!bin || (uint64_t)start_ns - (uint64_t)bin->start_ns >= builder->bin_ns) {
		if (series->bin_count == SERIES_MAX_BINS)
			return query_damaged(stmt, 0, err);
		if (close_bin(builder, err) < 0)
			return -ENOMEM;
		builder->bin = series->bin_count++;
		bin = &series->bins[builder->bin];
		bin->start_ns = bin->end_ns = start_ns;
		intmap_clear(&builder->hosts);
	}
	bin->end_ns = end_ns > bin->end_ns ? end_ns : bin->end_ns;
	bin->traced_ns += v[2];
	entry = intmap_obtain(&builder->bins, v[0]);
	if (!entry || (v[2] && !intmap_obtain(&builder->hosts, v[3])))
		return error_nomem(err);
	entry->value = builder->bin;
	bin->hosts = builder->hosts.count;
	return query_again(builder->latency, (int64_t)v[0], add_latency, builder, err);
}

/* Chooses the length of a bin, and which lines keep every bucket: the worst, while there is room.
 */
static int plan(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct builder *builder = context;
	struct series *series = builder->series;
	uint64_t bins = MAX_CELLS / max_u64(series->selected, 1), room = FINE_BUCKETS;
	int64_t first_ns, last_ns;

	if (query_time(stmt, 0, &first_ns, err) || query_time(stmt, 1, &last_ns, err))
		return -EBADMSG;
	bins = max_u64(min_u64(bins, SERIES_MAX_BINS), MIN_BINS);
	builder->bin_ns = ((uint64_t)last_ns - (uint64_t)first_ns) / bins + 1;
	bins = min_u64(bins, (uint64_t)sqlite3_column_int64(stmt, 2));
	for (size_t i = 0; i < series->line_count; i++) {
		const struct row *row = series->lines[i].row;
		uint64_t need =
			row ? min_u64(row->waits, row->buckets * bins) +
					4 * bins * min_u64(row->culprit_count, FINE_CULPRITS) :
			      UINT64_MAX;

		series->lines[i].coarse = need > room;
		room -= need > room ? 0 : need;
	}
	return 0;
}

static void put_float(struct buf *out, double value)
{
	float single = (float)value;
	uint32_t bits;

	memcpy(&bits, &single, sizeof(bits));
	buf_put_le(out, bits, sizeof(bits));
}

static void close_counter_bin(struct builder *builder)
{
	for (size_t i = 0; i < builder->series->line_count; i++)
		for (size_t event = 0; event < builder->series->event_count; event++) {
			struct buf *out = &builder->series->lines[i].counter_cells;
			struct counter *counter = &builder->cells[i].counters[event];

			if (!counter->windows && !counter->marks)
				continue;
			buf_put_varint(out, builder->bin);
			buf_put_varint(out, event);
			buf_put_varint(out, counter->marks);
			buf_put_varint(out, counter->windows);
			put_float(out, counter->value);
			put_float(out, (double)counter->duration_ns);
			*counter = (struct counter){ 0 };
		}
}

static int add_counter(void *context, uint64_t window_id, struct row *row, size_t event,
		       const struct counter *counter)
{
	struct builder *builder = context;
	struct series *series = builder->series;
	const struct intmap_entry *bin = intmap_find(&builder->bins, window_id);
	int ret;

	if (bin && bin->value != builder->bin) {
		close_counter_bin(builder);
		builder->bin = (size_t)bin->value;
	}
	ret = counters_sum(builder->summary, window_id, row, event, counter);
	if (ret < 0)
		return ret;
	if (event < series->event_count && series->lines[line_of(series, row)].row)
		counter_add(&builder->cells[row->index].counters[event], counter);
	return 0;
}

/* Lines for the rows with figures, the worst first, and then for the culprits among the others. */
static int choose_lines(struct series *series, struct summary *summary)
{
	size_t count = 0;

	for (size_t i = 0; i < summary->row_count; i++) {
		struct row *row = summary->rows[i];

		row->wanted = row->selected;
		row->rank = (double)row->total_ns + (double)row->max_censored_ns + row->matched;
		for (size_t j = 0; j < row->culprit_count; j++)
			row->culprits[j].row->mentioned = true;
	}
	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->rank += summary->rows[i]->mentioned;
	series->selected = (size_t)min_u64(summary_sort(summary), SERIES_MAX_LINES);
	while (count < summary->row_count &&
	       (summary->rows[count]->selected || summary->rows[count]->mentioned))
		count++;
	series->lines = calloc(min_u64(count, SERIES_MAX_LINES) + 1, sizeof(*series->lines));
	if (!series->lines)
		return -ENOMEM;
	series->line_count = (size_t)min_u64(count, SERIES_MAX_LINES) + 1;
	for (size_t i = 0; i + 1 < series->line_count; i++)
		series->lines[i].row = summary->rows[i];
	series->event_count = (size_t)min_u64(summary->event_count, SERIES_MAX_EVENTS);
	return 0;
}

static int build(struct builder *builder, struct error *err)
{
	struct series *series = builder->series;
	sqlite3 *db = builder->summary->sql.db;
	int ret = db_query(db, &builder->latency, err, latency_sql, "");

	if (ret >= 0)
		ret = query_each(db, "SELECT min(start_ns), max(start_ns), count(*) FROM t_window",
				 NULL, plan, builder, err);
	if (ret >= 0)
		ret = query_each(
			db,
			"SELECT start_ns, w.id, duration_ns, traced_ns, host_id FROM t_window w "
			"LEFT JOIN t_run r ON r.id = run_id ORDER BY start_ns, w.id",
			NULL, add_window, builder, err);
	ret = ret			      ?:
		      close_bin(builder, err) ?:
						counters_walk(builder->summary, add_counter, builder);
	if (ret < 0)
		return ret;
	close_counter_bin(builder);
	for (size_t i = 0; i < series->line_count; i++) {
		struct line *line = &series->lines[i];

		put_cell(&line->whole, 0, &builder->wholes[i], false);
		if (line->whole.failed || line->cells.failed || line->counter_cells.failed)
			return error_nomem(err);
	}
	return 0;
}

int series_load(struct series *series, struct summary *summary, struct error *err)
{
	struct builder builder = { .series = series, .summary = summary };
	int ret;

	if (choose_lines(series, summary) < 0)
		return error_nomem(err);
	builder.cells = calloc(2 * series->line_count, sizeof(*builder.cells));
	if (!builder.cells)
		return error_nomem(err);
	builder.wholes = builder.cells + series->line_count;
	ret = build(&builder, err);
	for (size_t i = 0; i < 2 * series->line_count; i++) {
		histogram_done(&builder.cells[i].waits);
		intmap_done(&builder.cells[i].culprits);
	}
	free(builder.cells);
	intmap_done(&builder.bins);
	intmap_done(&builder.hosts);
	sqlite3_finalize(builder.latency);
	return ret;
}

void series_done(struct series *series)
{
	for (size_t i = 0; i < series->line_count; i++) {
		buf_done(&series->lines[i].whole);
		buf_done(&series->lines[i].cells);
		buf_done(&series->lines[i].counter_cells);
	}
	free(series->lines);
}
