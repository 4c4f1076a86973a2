// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/support/rig.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyze/input/open.h"
#include "analyze/store/db.h"
#include "format/base/limits.h"
#include "tests/support/synth.h"

struct checker {
	struct sink sink;
	struct sink *next;
	uint64_t now_ns;
};

struct checked_ops {
	struct input_ops ops;
	const struct input_ops *real;
};

void rig_fail(const char *what, const char *file, int line)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
	abort();
}

char *rig_fill(struct rig_file *file, const void *data, size_t size)
{
	if (!file->path[0]) {
		file->fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	}
	require(!ftruncate(file->fd, 0) && pwrite(file->fd, data, size, 0) == (ssize_t)size);
	require(!lseek(file->fd, 0, SEEK_SET));
	return file->path;
}

struct cursor rig_split(struct cursor *in)
{
	size_t left = cursor_left(in), size = left ? strnlen((const char *)in->at, left) : 0;
	struct cursor part = cursor_over(in->at, size);

	cursor_take(in, min_u64(size + 1, left));
	return part;
}

static void record_second(struct synth *s, uint32_t second, uint32_t web, uint32_t batch)
{
	uint64_t at = second * NS_PER_S, end = at + NS_PER_S;
	struct record_cpu_stat stat = { .cgroup = web,
					.quota_ns = 10 * NS_PER_MS,
					.period_ns = 100 * NS_PER_MS,
					.periods = 10 * second,
					.throttled_periods = second,
					.throttled_ns = 90 * NS_PER_MS * second };

	synth_window_open(s, at);
	synth_wakeup(s, 1, at + 10, 7, 0);
	synth_switch(s, 0, at + 20, 0, SYNTH_RUNNING, 7);
	synth_fork(s, 0, at + 30, 7, 10 + second, 0);
	synth_attach(s, 1, at + 40, 10 + second, batch);
	synth_wakeup_new(s, 0, at + 45, 10 + second, 1);
	synth_migrate(s, 1, at + 50, 10 + second, 1, 0);
	synth_switch(s, 0, at + 10 * NS_PER_MS, 7, SYNTH_PREEMPTED, 10 + second);
	synth_exec(s, 0, at + 11 * NS_PER_MS, 10 + second, 10 + second);
	synth_exit(s, 0, at + 12 * NS_PER_MS, 10 + second);
	synth_switch(s, 0, at + 20 * NS_PER_MS, 10 + second, SYNTH_DEAD, 0);
	synth_switch(s, 0, at + 100 * NS_PER_MS, 0, SYNTH_RUNNING, 7);
	synth_switch(s, 0, at + 101 * NS_PER_MS, 7, SYNTH_SLEEPING, 0);
	if (second == 3) {
		synth_loss(s, &(struct trace_loss){ 0, LOSS_RING_FULL, end - 90, end - 9, 1 });
		synth_record(s,
			     &(struct record){ RECORD_ERROR, at, .error = { web, 1, 5, 1, "x" } });
	}
	synth_record(s, &(struct record){ RECORD_CPU_STAT, end, .cpu_stat = stat });
	for (uint32_t counter = 1; counter <= 3; counter++)
		synth_count(s, end, web, counter, 1000 * counter);
	synth_window_close(s, end);
}

void rig_record(const char *path)
{
	struct synth *s = synth_new(&(struct synth_options){
		path, .start_ns = NS_PER_S, .wall_offset_ns = 1700000000 * (int64_t)NS_PER_S });
	uint32_t web = synth_cgroup(s, NS_PER_S, "/a/web"), batch = synth_cgroup(s, NS_PER_S, "/b");

	synth_counter(s, NS_PER_S, "cycles", "");
	synth_counter(s, NS_PER_S, "instructions", "");
	synth_counter(s, NS_PER_S, "task-clock", "ns");
	synth_member(s, NS_PER_S, web, 7);
	for (uint32_t second = 1; second <= 4; second++) {
		record_second(s, second, web, batch);
		(second == 2 ? synth_key : synth_flush)(s, (second + 1) * NS_PER_S);
	}
	synth_cgroup_gone(s, 5 * NS_PER_S, web);
	synth_finish(s, 5 * NS_PER_S);
}

static void check_event(struct checker *checker, const struct event *event)
{
	if (event->type == EVENT_SOURCE || event->type == EVENT_FACT)
		return;
	require(event->time_ns >= checker->now_ns && event->time_ns < LIMIT_TIME_NS);
	checker->now_ns = event->time_ns;
	if (event->type <= EVENT_EXIT)
		require(event->tid < LIMIT_TID && event->cpu < LIMIT_CPUS);
	if (event->type == EVENT_SWITCH)
		require(event->next_tid < LIMIT_TID && event->state <= SWITCH_PREEMPTED);
	if (event->type == EVENT_GAP)
		require(event->gap->end_ns >= event->time_ns && event->gap->cpu < LIMIT_CPUS);
}

static int put_checked(struct sink *sink, const struct event *events, size_t count)
{
	struct checker *checker = container_of(sink, struct checker, sink);

	for (size_t i = 0; i < count; i++)
		check_event(checker, &events[i]);
	return checker->next->put(checker->next, events, count);
}

static int run_checked(struct input *input, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
		       struct error *err)
{
	struct checker checker = { { .put = put_checked, .names = sink->names }, sink, 0 };

	return container_of(input->ops, struct checked_ops, ops)
		->real->run(input, &checker.sink, from_ns, to_ns, err);
}

sqlite3 *rig_database(void)
{
	static sqlite3 *db;
	struct error err;

	if (!db)
		require(!db_create(-1, &db, &err) &&
			!sqlite3_exec(db, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL));
	return db;
}

/* Laying the schema again would take most of the time. */
static void empty_database(sqlite3 *db)
{
	static char *sql;
	sqlite3_stmt *stmt;

	if (!sql) {
		require(!sqlite3_prepare_v2(db,
					    "SELECT group_concat('DELETE FROM ' || name, ';') "
					    "FROM sqlite_master WHERE type = 'table'",
					    -1, &stmt, NULL));
		require(sqlite3_step(stmt) == SQLITE_ROW);
		sql = strdup(sql_text(stmt, 0));
		sqlite3_finalize(stmt);
	}
	require(!sqlite3_exec(db, sql, NULL, NULL, NULL));
}

int rig_analyze(char *path, const struct input_options *input, struct pipeline_options options)
{
	struct input_list list = { 0 };
	struct checked_ops checked;
	struct error err = { "" };
	bool damaged = false;
	int ret = input_list_open(&list, &path, 1, input, &err);

	/* One file holds inputs of one kind. */
	if (!ret && list.count) {
		checked.real = list.inputs[0]->ops;
		checked.ops = (struct input_ops){ run_checked, checked.real->free };
		for (size_t i = 0; i < list.count; i++)
			list.inputs[i]->ops = &checked.ops;
		empty_database(rig_database());
		ret = pipeline_run(&list, &options, rig_database(), &damaged, &err);
	}
	input_list_done(&list);
	/* Every refusal has a reason, and SQLite's own complaints are none. */
	if (ret < 0 && (!err.text[0] || strstr(err.text, "database: ") == err.text))
		rig_fail(err.text, __FILE__, __LINE__);
	return ret < 0 ? ret : damaged;
}

struct pipeline_options rig_options(uint8_t choice)
{
	static const uint64_t intervals_ns[] = { 0, 0, 300 * NS_PER_MS, 3 * NS_PER_S };
	struct pipeline_options options = { .interval_ns = intervals_ns[choice >> 5 & 3],
					    .has_min_wait = true,
					    .min_wait_ns = choice >> 7 ? NS_PER_MS : 0,
					    .quiet = true };
	int64_t from_ns = (choice & 7) * 500 * (int64_t)NS_PER_MS;

	if (from_ns)
		options.from = (struct moment){ MOMENT_OFFSET, from_ns };
	if (choice >> 3 & 3)
		options.to = (struct moment){ MOMENT_OFFSET,
					      from_ns + (choice >> 3 & 3) * (int64_t)NS_PER_S };
	return options;
}
