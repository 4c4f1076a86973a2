// SPDX-License-Identifier: Apache-2.0
#include "tests/support/script.h"

#include <stdio.h>
#include <stdlib.h>

#include "analyze/store/db.h"

void script_add(struct script *script, struct event event)
{
	struct event copy;
	size_t size = event_copy(&copy, &event, NULL);
	void *room = size ? malloc(size) : NULL;

	if (array_reserve(&script->events, &script->capacity, script->count + 1) ||
	    array_reserve(&script->details, &script->detail_capacity, script->count + 1))
		abort();
	event_copy(&script->events[script->count], &event, room);
	script->details[script->count++] = room;
	script->input.info.has_windows |= event.type == EVENT_WINDOW_OPEN;
}

void script_switch(struct script *script, uint64_t ns, int cpu, uint32_t prev,
		   enum switch_state state, uint32_t next)
{
	script_add(script, (struct event){ ns, EVENT_SWITCH, state, (uint16_t)cpu, prev,
					   .name = prev, .next_tid = next, .next_name = next });
}

void script_wakeup(struct script *script, uint64_t ns, int cpu, uint32_t tid, int target_cpu,
		   enum wakeup_kind kind)
{
	script_add(script, (struct event){ ns, EVENT_WAKEUP, kind, (uint16_t)cpu, tid, .name = tid,
					   .target_cpu = (uint32_t)target_cpu });
}

void script_cgroup(struct script *script, uint64_t ns, uint32_t id, uint32_t parent,
		   const char *path)
{
	struct event_cgroup cgroup = { .id = id, .parent = parent, .key = id, .path = path };

	script_add(script, (struct event){ ns, EVENT_CGROUP, .new_cgroup = &cgroup });
}

void script_member(struct script *script, uint64_t ns, uint32_t tid, uint32_t cgroup)
{
	script_add(script, (struct event){ ns, EVENT_MEMBER, .tid = tid, .cgroup = cgroup });
}

void script_host(struct script *script, uint32_t threads)
{
	script_cgroup(script, 0, ROOT, 0, "/");
	script_cgroup(script, 0, A, ROOT, "/a");
	script_cgroup(script, 0, B, ROOT, "/b");
	for (uint32_t tid = 1; tid <= threads; tid++)
		script_member(script, 0, tid, tid % 2 ? A : B);
}

void script_gap(struct script *script, uint64_t ns, uint64_t end_ns, int cpu,
		enum gap_reason reason)
{
	struct event_gap gap = { end_ns, reason, cpu, reason == GAP_LOST ? 7 : 0 };

	script_add(script, (struct event){ ns, EVENT_GAP, .gap = &gap });
}

void script_tracing(struct script *script, uint64_t ns, bool on)
{
	script_add(script, (struct event){ ns, EVENT_TRACING, .state = on });
}

void script_window(struct script *script, uint64_t ns, enum event_type type, uint64_t start_ns)
{
	script_add(script,
		   (struct event){ ns, type, .window = &(struct record_window){ start_ns, true } });
}

static uint32_t intern(struct names *names, uint32_t number)
{
	char name[NAME_BYTES];

	snprintf(name, sizeof(name), "t%u", number);
	return number ? names_intern(names, name, sizeof(name)) : NAME_UNKNOWN;
}

static int run(struct input *input, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
	       struct error *err)
{
	const struct script *script = container_of(input, struct script, input);
	int ret = 0;

	(void)from_ns, (void)to_ns, (void)err;
	for (size_t i = 0; !ret && i < script->count; i++) {
		struct event event = script->events[i];

		if (event_is_sched(&event))
			event.name = intern(sink->names, event.name);
		if (event.type == EVENT_SWITCH)
			event.next_name = intern(sink->names, event.next_name);
		ret = sink->put(sink, &event, 1);
	}
	return ret;
}

void script_replay(struct script *script)
{
	static const struct input_ops ops = { .run = run };
	struct input *input = &script->input;
	struct error err;
	bool damaged;

	input->ops = &ops;
	input->info.path = input->info.kind = input->info.host = "script";
	script->options.quiet = true;
	if (!script->db)
		assert_ok(db_create(-1, &script->db, &err), err);
	assert_ok(pipeline_run(&(struct input_list){ .inputs = &input, .count = 1 },
			       &script->options, script->db, &damaged, &err),
		  err);
}

void script_forget_db(struct script *script)
{
	sqlite3_close(script->db);
	script->db = NULL;
}

void script_done(struct script *script)
{
	script_forget_db(script);
	for (size_t i = 0; i < script->count; i++)
		free(script->details[i]);
	free(script->details);
	free(script->events);
	*script = (struct script){ 0 };
}

const char *script_rows(struct script *script, const char *sql)
{
	static struct buf text;
	sqlite3_stmt *stmt;

	if (!script->db)
		script_replay(script);
	buf_clear(&text);
	ck_assert_msg(!sqlite3_prepare_v2(script->db, sql, -1, &stmt, NULL), "%s",
		      sqlite3_errmsg(script->db));
	for (size_t row = 0; sqlite3_step(stmt) == SQLITE_ROW; row++) {
		for (int i = 0; i < sqlite3_column_count(stmt); i++) {
			if (i || row)
				buf_put_u8(&text, i ? ',' : ';');
			buf_put(&text, sql_text(stmt, i), strlen(sql_text(stmt, i)));
		}
	}
	ck_assert_msg(!sqlite3_finalize(stmt), "%s", sqlite3_errmsg(script->db));
	buf_put_u8(&text, '\0');
	return (const char *)text.data;
}

int64_t script_integer(struct script *script, const char *sql)
{
	return strtoll(script_rows(script, sql), NULL, 10);
}
