/* SPDX-License-Identifier: Apache-2.0 */
/* A stream of events that a test writes out, replayed into a database that it then queries. */
#ifndef PERFREEL_TESTS_SUPPORT_SCRIPT_H
#define PERFREEL_TESTS_SUPPORT_SCRIPT_H

#include "analyze/cli/pipeline.h"
#include "tests/support/suite.h"

/* Starts zeroed. */
struct script {
	struct input input;
	struct event *events;
	void **details;
	size_t count;
	size_t capacity;
	size_t detail_capacity;
	struct pipeline_options options;
	sqlite3 *db;
};

enum {
	ROOT = 1,
	A,
	B
};

/* Starts a host with those cgroups, and @threads from 1 on: the odd in /a, the even in /b. */
void script_host(struct script *script, uint32_t threads);

/* Copies the event. Thread number N gets the name "tN". */
void script_add(struct script *script, struct event event);

void script_switch(struct script *script, uint64_t ns, int cpu, uint32_t prev,
		   enum switch_state state, uint32_t next);
void script_wakeup(struct script *script, uint64_t ns, int cpu, uint32_t tid, int target_cpu,
		   enum wakeup_kind kind);
void script_cgroup(struct script *script, uint64_t ns, uint32_t id, uint32_t parent,
		   const char *path);
void script_member(struct script *script, uint64_t ns, uint32_t tid, uint32_t cgroup);
void script_gap(struct script *script, uint64_t ns, uint64_t end_ns, int cpu,
		enum gap_reason reason);
void script_tracing(struct script *script, uint64_t ns, bool on);
/* @type is EVENT_WINDOW_OPEN or EVENT_WINDOW_CLOSE. */
void script_window(struct script *script, uint64_t ns, enum event_type type, uint64_t start_ns);

/* Replays the events so far into script->db: a new one, or the same again, as --append does. */
void script_replay(struct script *script);
/* Starts over with a new database. */
void script_forget_db(struct script *script);
void script_done(struct script *script);

/* The rows of a query, as "a,b;c,d" with NULL as nothing. Valid until the next call. */
const char *script_rows(struct script *script, const char *sql);
int64_t script_integer(struct script *script, const char *sql);

#define assert_rows(script, sql, expected) ck_assert_str_eq(script_rows(script, sql), expected)

#endif
