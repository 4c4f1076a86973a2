// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/delays.h"

#include <assert.h>
#include <math.h>

#include "analyze/query/usual.h"

#define MOST_SEEKS 4096

static void paint(double *cells, size_t count, const struct range *range, int64_t start_ns,
		  double length_ns, double level)
{
	double cell_ns = ((double)range->end_ns - (double)range->start_ns) / (double)count;
	double from = ((double)start_ns - (double)range->start_ns) / cell_ns;
	size_t first = (size_t)fmin(fmax(round(from), 0), (double)count - 1);
	size_t end = (size_t)fmin(fmax(round(from + length_ns / cell_ns), (double)first + 1),
				  (double)count);

	for (size_t i = first; i < end; i++)
		cells[i] = fmax(cells[i], level);
}

int delays_load(double *cells, size_t count, struct summary *summary, const struct row *row,
		const struct incidents *incidents)
{
	const struct range *range = &summary->range;
	struct sql *sql = &summary->sql;
	uint64_t paths = 0, stride;

	assert(count && range->end_ns > range->start_ns);
	for (size_t i = 0; i < count; i++)
		cells[i] = NAN;
	for (const struct row_path *path = row->paths; path; path = path->next)
		paths++;
	stride = range_stride(range, max_u64(MOST_SEEKS / max_u64(paths, 1), 2 * count));
	for (const struct row_path *path = row->paths; path; path = path->next)
		sql_for_each(
			found, sql,
			"SELECT start_ns, duration_ns, (SELECT total(" DELAY_WAITING
			" + blocked_ns + stopped_ns) "
			"	FROM v_own l WHERE l.window_id = w.window_id AND path_id = ?6) / traced_ns "
			"FROM windows w WHERE host = ?5 AND traced_ns > 0 AND window_id % ?7 = 0 AND" WINDOW_IN_RANGE,
			RANGE_VALUES(range), SQL_TEXT(path->host->name), SQL_INT(path->id),
			SQL_INT(stride))
			paint(cells, count, range, sql_time(sql, found, 0),
			      (double)sql_amount(sql, found, 1), sqlite3_column_double(found, 2));
	for (size_t i = 0; stride > 1 && i < incidents->count; i++) {
		const struct incident *incident = &incidents->list[i];
		double length_ns = (double)incident->end_ns - (double)incident->start_ns;

		if (incident->path->row == row && incident->symptom != SYMPTOM_IPC)
			paint(cells, count, range, incident->start_ns, length_ns,
			      ((double)incident->delay_ns + (double)incident->usual_delay_ns) /
				      fmax(length_ns, 1e9));
	}
	return sql->status;
}
