// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/stints.h"

void stints_init(struct stints *stints, const struct lives *lives, const struct append *append,
		 struct processes *processes, bool in_bulk)
{
	struct sql *sql = processes->sql;

	*stints = (struct stints){
		.sql = sql, .lives = lives, .append = append, .processes = processes
	};
	stints->base = sql_last_id(sql, "SELECT max(id) FROM t_stint");
	stints->waits = ordered_new(sql, ORDERED_WAITS, in_bulk);
	stints->turns = ordered_new(sql, ORDERED_TURNS, in_bulk);
}

void stints_done(struct stints *stints)
{
	ordered_free(stints->waits);
	ordered_free(stints->turns);
	intmap_done(&stints->earlier_stints);
	intmap_done(&stints->earlier_tasks);
	intmap_done(&stints->latest);
	*stints = (struct stints){ 0 };
}

static inline int64_t get(const struct intmap *map, uint64_t key)
{
	const struct intmap_entry *entry = intmap_find(map, key);

	return entry ? (int64_t)entry->value : 0;
}

static inline int64_t id_of(const struct stints *stints, uint64_t stint)
{
	return get(&stints->earlier_stints, stint) ?: stints->base + (int64_t)stint;
}

static void set(struct stints *stints, struct intmap *map, uint64_t key, int64_t id)
{
	struct intmap_entry *entry = intmap_obtain(map, key);

	if (entry)
		entry->value = (uint64_t)id;
	else
		sql_check(stints->sql, -ENOMEM);
}

static struct value name_value(const struct stints *stints, uint32_t name)
{
	return SQL_NAME(names_text(stints->processes->names, name));
}

/* Looks for the latest stint that an earlier replay stored of the thread. Gives its id, or 0. */
static int64_t adopt(struct stints *stints, const struct stint *stint)
{
	sqlite3_stmt *row = sql_run(
		stints->sql,
		"SELECT s.id, task_id, cgroup_id = ?4 AND (comm = ?5 OR '' IN (comm, ?5))"
		" FROM t_stint s CROSS JOIN t_cgroup c ON c.id = cgroup_id"
		" WHERE tid = ?1 AND NOT ended AND run_id = ?2 AND +s.id <= ?3 ORDER BY s.id DESC",
		SQL_INT(stint->tid), SQL_INT(stints->append->run_id), SQL_INT(stints->base),
		SQL_INT(lives_at(stints->lives, stint->cgroup)->id),
		name_value(stints, stint->name));

	if (row)
		set(stints, &stints->earlier_tasks, stint->task, sqlite3_column_int64(row, 1));
	if (row && sqlite3_column_int(row, 2))
		set(stints, &stints->earlier_stints, stint->id, sqlite3_column_int64(row, 0));
	return sql_integer(row);
}

static int64_t latest_of(const struct stints *stints, uint64_t task)
{
	return get(&stints->latest, task) ?: id_of(stints, task);
}

void stints_begin(struct stints *stints, const struct stint *stint)
{
	int64_t before = 0;

	if (stint->id != stint->task) {
		before = latest_of(stints, stint->task);
		set(stints, &stints->latest, stint->task, id_of(stints, stint->id));
	} else if (!stint->forked && stints->append->has_earlier) {
		before = adopt(stints, stint);
	}
	if (before && before != id_of(stints, stint->id))
		sql_run(stints->sql, "UPDATE t_stint SET ended = 1 WHERE id = ?", SQL_INT(before));
}

void stints_put(struct stints *stints, const struct result *result)
{
	const struct stint *stint = &result->stint;
	const struct stint_figures *gain = &stint->figures;
	int64_t id = id_of(stints, stint->id);

	sql_run(stints->sql,
		"INSERT INTO t_stint VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
		" ON CONFLICT (id) DO UPDATE SET tid = ?3, comm = coalesce(nullif(?4, ''), comm),"
		" waits = waits + ?6, unmeasured = unmeasured + ?7, total_ns = total_ns + ?8,"
		" max_ns = coalesce(max(max_ns, ?9), max_ns, ?9), run_ns = run_ns + ?10,"
		" switch_ins = switch_ins + ?11, pid = coalesce(?12, pid), prio = coalesce(?13, prio),"
		" unseen_ns = unseen_ns + ?14, more_running_ns = more_running_ns + ?15,"
		" more_waiting_ns = more_waiting_ns + ?16, sleeping_ns = sleeping_ns + ?17,"
		" blocked_ns = blocked_ns + ?18, stopped_ns = stopped_ns + ?19,"
		" ended = max(ended, ?20), last_ns = max(last_ns, ?21)",
		SQL_INT(id),
		SQL_INT(get(&stints->earlier_tasks, stint->task) ?:
				stints->base + (int64_t)stint->task),
		SQL_INT(stint->tid), name_value(stints, stint->name),
		SQL_INT(lives_at(stints->lives, stint->cgroup)->id), SQL_INT(gain->waits),
		SQL_INT(gain->unmeasured), SQL_INT(gain->total_ns),
		SQL_INT_IF(gain->waits, gain->max_ns), SQL_INT(gain->run_ns),
		SQL_INT(gain->switch_ins), SQL_INT_IF(stint->pid, stint->pid),
		SQL_INT_IF(stint->prio != PRIO_UNKNOWN, prio_to_kernel(stint->prio)),
		SQL_INT(gain->state_ns[THREAD_UNKNOWN]),
		SQL_INT(gain->state_ns[THREAD_RUNNING] - gain->run_ns),
		SQL_INT(gain->state_ns[THREAD_WAITING] - gain->total_ns),
		SQL_INT(gain->state_ns[THREAD_SLEEPING]), SQL_INT(gain->state_ns[THREAD_BLOCKED]),
		SQL_INT(gain->state_ns[THREAD_STOPPED]),
		SQL_INT(stint->exited || id != latest_of(stints, stint->task)),
		SQL_INT(result->label_ns));
	if (stint->exited)
		intmap_remove(&stints->latest, stint->task);
}

static inline int64_t waker_of(const struct stints *stints, uint32_t tid, uint32_t cgroup)
{
	return tid ? lives_at(stints->lives, cgroup)->id << WAKER_CGROUP_SHIFT | tid : BULK_NULL;
}

static inline int64_t place_of(const struct stints *stints, const struct wait_row *row,
			       int64_t end_ns)
{
	return append_window_offset(stints->append, row->window, end_ns) *
		       (1 << PLACE_WINDOW_SHIFT) +
	       (row->cpu << PLACE_CPU_SHIFT | row->kind);
}

void stints_put_waits(struct stints *stints, const struct result_waits *waits)
{
	array_for_each(row, waits->rows, waits->count) {
		int64_t id = id_of(stints, row->stint), run_start_ns = row->start_ns;

		if (row->wait_ns != NOT_SEEN) {
			run_start_ns += (int64_t)row->wait_ns;
			ordered_add(stints->waits,
				    &(struct ordered_row){
					    row->start_ns, id, (int64_t)row->wait_ns,
					    place_of(stints, row, run_start_ns),
					    waker_of(stints, row->waker_tid, row->waker_cgroup) });
		}
		if (row->run_ns != NOT_SEEN)
			ordered_add(stints->turns,
				    &(struct ordered_row){ run_start_ns, id, (int64_t)row->run_ns,
							   .place = row->cpu });
	}
}

void stints_put_off_cpu(struct stints *stints, const struct result_off_cpu *off_cpu)
{
	array_for_each(row, off_cpu->rows, off_cpu->count)
		sql_run(stints->sql, "REPLACE INTO t_off_cpu VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			SQL_INT(row->start_ns), SQL_INT(id_of(stints, row->stint)),
			SQL_INT(row->duration_ns), SQL_INT(row->state == THREAD_STOPPED),
			SQL_INT_IF(row->function != NAME_UNKNOWN,
				   processes_name_id(stints->processes, 0, row->function)),
			SQL_INT_IF(row->io != BLOCKED_IO_UNKNOWN, row->io == BLOCKED_IO_YES),
			SQL_INT_IF(row->waker_tid,
				   waker_of(stints, row->waker_tid, row->waker_cgroup)),
			SQL_INT_IF(row->waker_tid && row->waker_name != NAME_UNKNOWN,
				   processes_name_id(stints->processes, 0, row->waker_name)),
			SQL_INT(row->cut));
}

/* Makes room among the cgroup's WORST_WAITS. Gives false if @worst is not one of them. */
static bool displace(struct stints *stints, int64_t cgroup_id, const struct worst_wait *worst)
{
	sqlite3_stmt *row =
		sql_run(stints->sql,
			"SELECT id, (wait_ns, -start_ns) < (?2, -?3) FROM t_worst"
			" WHERE cgroup_id = ?1 ORDER BY wait_ns DESC, start_ns LIMIT 1 OFFSET ?4",
			SQL_INT(cgroup_id), SQL_INT(worst->wait_ns), SQL_INT(worst->start_ns),
			SQL_INT(WORST_WAITS - 1));
	bool is_worse = !row || sqlite3_column_int(row, 1);
	struct value last = SQL_INT(sql_integer(row));

	if (row && is_worse) {
		sql_run(stints->sql, "DELETE FROM t_worst_part WHERE worst_id = ?", last);
		sql_run(stints->sql, "DELETE FROM t_worst WHERE id = ?", last);
	}
	return is_worse;
}

void stints_put_worst(struct stints *stints, const struct worst_wait *worst)
{
	static const char *const kinds[] = {
		[WAIT_WAKEUP] = "wakeup", [WAIT_NEW] = "new", [WAIT_PREEMPT] = "preempt"
	};
	int64_t cgroup_id = lives_at(stints->lives, worst->cgroup)->id, id;

	if (!displace(stints, cgroup_id, worst))
		return;
	sql_run(stints->sql, "INSERT INTO t_worst VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
		SQL_INT(cgroup_id), SQL_INT(worst->start_ns), SQL_INT(worst->wait_ns),
		SQL_INT(worst->tid), name_value(stints, worst->name), SQL_INT(worst->cpu),
		SQL_TEXT(kinds[worst->kind]));
	id = sqlite3_last_insert_rowid(stints->sql->db);
	for (size_t rank = 0; rank < worst->part_count; rank++) {
		const struct worst_part *part = &worst->parts[rank];
		enum cause cause = part->cause;

		if (cause == CAUSE_NEIGHBOR)
			cause = lives_cause(stints->lives, worst->cgroup, part->culprit);
		sql_run(stints->sql,
			"INSERT INTO t_worst_part VALUES (?, ?, ?, ?, nullif(?, ''), ?)",
			SQL_INT(id), SQL_INT(rank),
			SQL_TEXT(cause == CAUSE_NEIGHBOR ? NULL : cause_name(cause)),
			SQL_INT(cause == CAUSE_NEIGHBOR ?
					lives_at(stints->lives, part->culprit)->path_id :
					0),
			name_value(stints, part->name), SQL_INT(part->ns));
	}
}

void stints_flush(struct stints *stints)
{
	ordered_flush(stints->waits);
	ordered_flush(stints->turns);
}
