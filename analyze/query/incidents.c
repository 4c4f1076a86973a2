// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/incidents.h"

#include <stdlib.h>

#define LEAST_VICTIM                                                                \
	50 /* a victim of under this part of its culprit's own delay is a bystander \
	    */

enum interest row_interest(const struct row *row)
{
	if (!strcmp(row->name, "/") || !strcmp(row->name, "(unknown)"))
		return INTEREST_HOST;
	return row->matched ? INTEREST_CHOSEN : INTEREST_OTHER;
}

#define INCIDENT_IN_RANGE RANGE_MEETS("start_ns", "end_ns")

static const char incidents_sql[] =
	"SELECT id, path_id, culprit_id, start_ns, end_ns, "
	"	(SELECT w.start_ns FROM windows w WHERE w.window_id = i.window_id), symptom, cause, "
	"	culprit_comm, culprit_pid, delay_ns, cause_ns, usual_delay_ns, p99_ns, usual_p99_ns, "
	"	ipc, usual_ipc "
	"FROM t_incident i WHERE" INCIDENT_IN_RANGE "ORDER BY delay_ns DESC, start_ns, path_id";

static struct incident read_incident(struct summary *summary, sqlite3_stmt *row)
{
	struct sql *sql = &summary->sql;
	struct incident incident = {
		.id = sql_amount(sql, row, 0),
		.path = summary_path(summary, row, 1),
		.culprit = sql_is_null(row, 2) ? NULL : summary_path(summary, row, 2),
		.start_ns = sql_time(sql, row, 3),
		.end_ns = sql_time(sql, row, 4),
		.window_ns = sql_time(sql, row, sql_is_null(row, 5) ? 3 : 5),
		.symptom = (enum symptom)(sql_amount(sql, row, 6) % SYMPTOMS),
		.cause = summary_text(summary, row, 7),
		.comm = sql_is_null(row, 8) ? NULL : summary_text(summary, row, 8),
		.pid = sql_amount(sql, row, 9),
		.delay_ns = sql_amount(sql, row, 10),
		.cause_ns = sql_amount(sql, row, 11),
		.usual_delay_ns = sql_amount(sql, row, 12),
		.p99_ns = sql_amount(sql, row, 13),
		.usual_p99_ns = sql_amount(sql, row, 14),
		.ipc = sqlite3_column_double(row, 15),
		.usual_ipc = sqlite3_column_double(row, 16),
	};

	if (incident.end_ns <= incident.start_ns)
		sql_damaged(sql, row, 4);
	return incident;
}

/* How many more CPUs the cgroup used during the incident than over the range. */
static double cpu_rise(struct summary *summary, const struct incident *incident)
{
	const struct row *of = incident->path->row;
	double rise = -(double)of->run_ns / (double)max_u64(of->traced_ns, 1);

	sql_for_each(row, &summary->sql,
		     "SELECT total(run_ns) / total(w.traced_ns) FROM windows w "
		     "CROSS JOIN v_own l ON l.window_id = w.window_id "
		     "WHERE w.start_ns >= ? AND w.start_ns < ? AND path_id = ?",
		     SQL_INT(incident->window_ns), SQL_INT(incident->end_ns),
		     SQL_INT(incident->path->id))
		rise += sqlite3_column_double(row, 0);
	return rise;
}

/* Two that share a CPU blame each other, but only one of them changed. */
static bool is_aggressor(struct summary *summary, const struct incident *own,
			 const struct incident *victim)
{
	if (victim->culprit != own->path || victim->start_ns >= own->end_ns ||
	    own->start_ns >= victim->end_ns || victim->delay_ns < own->delay_ns / LEAST_VICTIM ||
	    row_interest(victim->path->row) < row_interest(own->path->row))
		return false;
	if (own->symptom != SYMPTOM_WAITING)
		return own->symptom == SYMPTOM_BLOCKED && victim->symptom == SYMPTOM_WAITING;
	if (own->culprit == victim->path)
		return cpu_rise(summary, own) > cpu_rise(summary, victim);
	/* One that others hold back is a victim too, whoever waits for it in turn. */
	return !strcmp(own->cause, cause_name(CAUSE_SELF));
}

static int compare_incidents(const void *left, const void *right)
{
	const struct incident *a = left, *b = right;
	int order = (int)row_interest(b->path->row) - (int)row_interest(a->path->row);

	if (order || a->aggressor != b->aggressor)
		return order ?: a->aggressor - b->aggressor;
	if (a->delay_ns != b->delay_ns)
		return a->delay_ns > b->delay_ns ? -1 : 1;
	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return strcmp(a->path->host->name, b->path->host->name) ?:
		       strcmp(a->path->name, b->path->name)	?:
								  strcmp(a->cause, b->cause);
}

int incidents_load(struct incidents *incidents, struct summary *summary)
{
	struct sql *sql = &summary->sql;

	sql_for_each(row, sql, incidents_sql, RANGE_VALUES(&summary->range)) {
		const struct row_path *path = summary_path(summary, row, 1);

		if (!path || !path->row->selected || incidents->total++ >= INCIDENTS_MAX)
			continue;
		sql_check(sql, array_reserve(&incidents->list, &incidents->capacity,
					     incidents->count + 1));
		if (!sql->status)
			incidents->list[incidents->count++] = read_incident(summary, row);
	}
	for (size_t i = 0; i < incidents->count; i++) {
		struct incident *own = &incidents->list[i];

		for (size_t j = 0; j < incidents->count && !own->aggressor && !sql->status; j++)
			own->aggressor = is_aggressor(summary, own, &incidents->list[j]);
	}
	if (incidents->count && !sql->status)
		qsort(incidents->list, incidents->count, sizeof(*incidents->list),
		      compare_incidents);
	return sql->status;
}

void incidents_done(struct incidents *incidents)
{
	for (size_t i = 0; i < incidents->count; i++) {
		free(incidents->list[i].cause);
		free(incidents->list[i].comm);
	}
	free(incidents->list);
}
