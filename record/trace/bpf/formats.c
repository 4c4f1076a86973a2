// SPDX-License-Identifier: Apache-2.0
#include "record/trace/bpf/formats.h"

#include <stdio.h>

struct slot_field {
	const char *declaration;
	size_t offset;
	size_t size;
};

#define MEMBER_SIZE(member) sizeof(((union slot_record *)NULL)->member)
#define END_OF(member) (offsetof(union slot_record, member) + MEMBER_SIZE(member))
#define FIELD(declaration, member)                                                    \
	{                                                                             \
		declaration, offsetof(union slot_record, member), MEMBER_SIZE(member) \
	}
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TASK(prefix, member)                                                                   \
	FIELD("char " prefix "comm[16]", member.comm), FIELD("int " prefix "pid", member.pid), \
		FIELD("int " prefix "prio", member.prio)
/* NOLINTEND(bugprone-macro-parentheses) */
#define WAKEUP                                                                              \
	FIELD("u16 waker_context", wakeup.waker_context), FIELD("int waker", wakeup.waker), \
		TASK("", wakeup.task), FIELD("int target_cpu", wakeup.cpu)

/* Readers learn from this what prev_state means. */
#define PRINT_STATE                                                                                \
	"\"prev_state=%s%s\", (REC->prev_state & 0xff) ? __print_flags(REC->prev_state & 0xff, "   \
	"\"|\", { 0x1, \"S\" }, { 0x2, \"D\" }, { 0x4, \"T\" }, { 0x8, \"t\" }, { 0x10, \"X\" }, " \
	"{ 0x20, \"Z\" }, { 0x40, \"P\" }, { 0x80, \"I\" }) : \"R\", "                             \
	"REC->prev_state & 0x100 ? \"+\" : \"\""

static const struct {
	const char *name;
	struct slot_field fields[10];
} records[SLOT_LOST] = {
	[SLOT_SWITCH] = { "sched_switch",
			  { FIELD("u32 prev_state", sched_switch.prev_state),
			    TASK("prev_", sched_switch.prev), TASK("next_", sched_switch.next) } },
	[SLOT_WAKEUP] = { "sched_wakeup", { WAKEUP } },
	[SLOT_WAKEUP_NEW] = { "sched_wakeup_new", { WAKEUP } },
	[SLOT_MIGRATE] = { "sched_migrate_task",
			   { TASK("", wakeup.task), FIELD("int dest_cpu", wakeup.cpu) } },
	[SLOT_FORK] = { "sched_process_fork",
			{ FIELD("int parent_pid", wakeup.waker), TASK("child_", wakeup.task) } },
	[SLOT_EXEC] = { "sched_process_exec",
			{ FIELD("int pid", exec.pid), FIELD("int old_pid", exec.old_pid) } },
	[SLOT_EXIT] = { "sched_process_exit", { TASK("", wakeup.task) } },
	[SLOT_ATTACH] = { "cgroup_attach_task",
			  { FIELD("int pid", attach.pid), FIELD("u64 dst_id", attach.id),
			    FIELD("int dst_root", attach.root),
			    FIELD("__data_loc char[] dst_path", attach.path) } },
	[SLOT_THREAD] = { "thread_info",
			  { FIELD("u16 allowed_cpus", thread.allowed_cpus),
			    FIELD("int tgid", thread.tgid), TASK("", thread.task),
			    FIELD("u32 perf_root", thread.perf_root),
			    FIELD("u32 cpu_root", thread.cpu_root),
			    FIELD("u64 perf_cgroup", thread.perf_cgroup),
			    FIELD("u64 cpu_cgroup", thread.cpu_cgroup) } },
	[SLOT_BLOCKED] = { "thread_blocked",
			   { FIELD("u16 io", blocked.io), FIELD("int pid", blocked.pid),
			     FIELD("char function[48]", blocked.function) } },
};

const uint8_t slot_record_bytes[SLOT_LOST] = {
	[SLOT_SWITCH] = END_OF(sched_switch),	[SLOT_WAKEUP] = END_OF(wakeup.cpu),
	[SLOT_WAKEUP_NEW] = END_OF(wakeup.cpu), [SLOT_MIGRATE] = END_OF(wakeup.cpu),
	[SLOT_FORK] = END_OF(wakeup.task),	[SLOT_EXEC] = END_OF(exec),
	[SLOT_EXIT] = END_OF(wakeup.task),	[SLOT_ATTACH] = END_OF(attach),
	[SLOT_THREAD] = END_OF(thread),		[SLOT_BLOCKED] = END_OF(blocked),
};

static void print_field(FILE *out, const struct slot_field *field)
{
	fprintf(out, "\tfield:%s;\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", field->declaration,
		field->offset, field->size, !strncmp(field->declaration, "int ", 4));
}

int slot_formats_make(struct trace_formats *formats)
{
	_Static_assert(SLOT_LOST - SLOT_SWITCH <= TRACE_FORMATS, "the formats must fit");

	for (int type = SLOT_SWITCH; type < SLOT_LOST; type++) {
		struct trace_format *format = &formats->all[formats->count++];
		size_t size;
		FILE *out;

		*format = (struct trace_format){ "perfreel", records[type].name, (uint16_t)type,
						 NULL };
		out = open_memstream(&format->text, &size);
		if (!out)
			return -ENOMEM;
		fprintf(out, "name: %s\nID: %d\nformat:\n", format->name, type);
		print_field(out, &(struct slot_field)FIELD("unsigned short common_type", type));
		fputc('\n', out);
		for (const struct slot_field *field = records[type].fields; field->size; field++)
			print_field(out, field);
		fprintf(out, "\nprint fmt: %s\n", type == SLOT_SWITCH ? PRINT_STATE : "\"\"");
		if (ferror(out) | fclose(out) || !format->text)
			return -ENOMEM;
	}
	return 0;
}
