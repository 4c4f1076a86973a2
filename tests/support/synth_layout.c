// SPDX-License-Identifier: Apache-2.0
#include "tests/support/synth_layout.h"

#include <stdio.h>

#include "format/base/limits.h"

#define FIRST_ID 300
#define COMM_BYTES 16
#define MAX_FIELDS 10

/* Sets of kernels, which are numbered from the newest. */
#define ONLY(kernel) (1U << SYNTH_LINUX_##kernel)
#define SINCE(kernel) ((ONLY(kernel) << 1) - 1)
#define UNTIL(kernel) (~(ONLY(kernel) - 1))
#define ALL UNTIL(6_1)

enum shape {
	U8 = 1,
	U16 = 2,
	INT = 4,
	U64 = 8,
	LONG,
	COMM,
	STRING
};
/* Where a value comes from. N0 and T0 index struct synth_values. */
enum source {
	N0,
	N1,
	N2,
	N3,
	T0,
	T1,
	ZERO,
	ONE,
	PRIO,
	TYPE,
	CURRENT
};

struct field {
	const char *declaration;
	enum shape shape;
	enum source source;
	unsigned int kernels;
};

static const struct field common[MAX_FIELDS] = {
	{ "unsigned short common_type", U16, TYPE, ALL },
	{ "unsigned char common_flags", U8, ONE, ALL },
	{ "unsigned char common_preempt_count", U8, ZERO, ALL },
	{ "int common_pid", INT, CURRENT, ALL },
	{ "int common_lock_depth", INT, ZERO, UNTIL(EL6) },
};

#define WAKEUP_FIELDS                                                                     \
	{ "char comm[16]", COMM, T0, ALL }, { "pid_t pid", INT, N0, ALL },                \
		{ "int prio", INT, PRIO, ALL }, { "int success", INT, ONE, UNTIL(4_19) }, \
		{ "int target_cpu", INT, N1, SINCE(EL6) },                                \
	{                                                                                 \
		"int cpu", INT, N1, ONLY(2_6_32)                                          \
	}

static const struct {
	const char *system;
	const char *name;
	unsigned int kernels;
	struct field fields[MAX_FIELDS];
} events[SYNTH_EVENTS] = {
	[SYNTH_SWITCH] = { "sched",
			   "sched_switch",
			   ALL,
			   {
				   { "char prev_comm[16]", COMM, T0, ALL },
				   { "pid_t prev_pid", INT, N0, ALL },
				   { "int prev_prio", INT, PRIO, ALL },
				   { "long prev_state", LONG, N1, ALL },
				   { "char next_comm[16]", COMM, T1, ALL },
				   { "pid_t next_pid", INT, N2, ALL },
				   { "int next_prio", INT, PRIO, ALL },
			   } },
	[SYNTH_WAKEUP] = { "sched", "sched_wakeup", ALL, { WAKEUP_FIELDS } },
	[SYNTH_WAKEUP_NEW] = { "sched", "sched_wakeup_new", ALL, { WAKEUP_FIELDS } },
	[SYNTH_MIGRATE] = { "sched",
			    "sched_migrate_task",
			    ALL,
			    {
				    { "char comm[16]", COMM, T0, ALL },
				    { "pid_t pid", INT, N0, ALL },
				    { "int prio", INT, PRIO, ALL },
				    { "int orig_cpu", INT, N1, ALL },
				    { "int dest_cpu", INT, N2, ALL },
			    } },
	[SYNTH_FORK] = { "sched",
			 "sched_process_fork",
			 ALL,
			 {
				 { "char parent_comm[16]", COMM, T0, ALL },
				 { "pid_t parent_pid", INT, N0, ALL },
				 { "char child_comm[16]", COMM, T1, ALL },
				 { "pid_t child_pid", INT, N1, ALL },
			 } },
	[SYNTH_EXIT] = { "sched",
			 "sched_process_exit",
			 ALL,
			 {
				 { "char comm[16]", COMM, T0, ALL },
				 { "pid_t pid", INT, N0, ALL },
				 { "int prio", INT, PRIO, ALL },
			 } },
	[SYNTH_EXEC] = { "sched",
			 "sched_process_exec",
			 SINCE(EL7),
			 {
				 { "__data_loc char[] filename", STRING, T0, ALL },
				 { "pid_t pid", INT, N0, ALL },
				 { "pid_t old_pid", INT, N1, ALL },
			 } },
	[SYNTH_NEWTASK] = { "task",
			    "task_newtask",
			    SINCE(EL7),
			    {
				    { "pid_t pid", INT, N0, ALL },
				    { "char comm[16]", COMM, T0, ALL },
				    { "unsigned long clone_flags", LONG, N1, ALL },
				    { "short oom_score_adj", U16, ZERO, ALL },
			    } },
	[SYNTH_ATTACH] = { "cgroup",
			   "cgroup_attach_task",
			   SINCE(4_19),
			   {
				   { "int dst_root", INT, ZERO, ALL },
				   { "int dst_id", INT, N1, ONLY(4_19) },
				   { "int dst_level", INT, N2, ALL },
				   { "u64 dst_id", U64, N1, ONLY(6_1) },
				   { "int pid", INT, N0, ALL },
				   { "__data_loc char[] dst_path", STRING, T1, ALL },
				   { "__data_loc char[] comm", STRING, T0, ALL },
			   } },
};

#define NEW_STATES                                                                              \
	"\"prev_state=%s%s\", (REC->prev_state & (((0x007f + 1) << 1) - 1)) ? "                 \
	"__print_flags(REC->prev_state & (((0x007f + 1) << 1) - 1), \"|\", { 0x0001, \"S\" }, " \
	"{ 0x0002, \"D\" }, { 0x0004, \"T\" }, { 0x0008, \"t\" }, { 0x0010, \"X\" }, "          \
	"{ 0x0020, \"Z\" }, { 0x0040, \"P\" }, { 0x0080, \"I\" }) : \"R\", "                    \
	"REC->prev_state & ((0x007f + 1) << 1) ? \"+\" : \"\""
#define OLD_FLAGS                                                                        \
	"\"|\", { 1, \"S\"} , { 2, \"D\" }, { 4, \"T\" }, { 8, \"t\" }, { 16, \"Z\" }, " \
	"{ 32, \"X\" }, { 64, \"x\" }, { 128, \"W\" }) : \"R\""
#define EL7_STATES                                             \
	"\"prev_state=%s%s\", REC->prev_state & (1024-1) ? "   \
	"__print_flags(REC->prev_state & (1024-1), " OLD_FLAGS \
	", REC->prev_state & 1024 ? \"+\" : \"\""
#define OLD_STATES "\"prev_state=%s\", REC->prev_state ? __print_flags(REC->prev_state, " OLD_FLAGS

static const struct synth_encoding kernels[SYNTH_KERNELS] = {
	[SYNTH_LINUX_6_1] = { "6.1.0-synthetic", NEW_STATES, { 0, 256, 1, 2, 16 } },
	[SYNTH_LINUX_4_19] = { "4.19.90-synthetic", NEW_STATES, { 0, 256, 1, 2, 16 } },
	[SYNTH_LINUX_EL7] = { "3.10.0-synthetic.el7", EL7_STATES, { 0, 1024, 1, 2, 64 } },
	[SYNTH_LINUX_EL6] = { "2.6.32-synthetic.el6", OLD_STATES, { 0, 0, 1, 2, 64 } },
	[SYNTH_LINUX_2_6_32] = { "2.6.32-synthetic", OLD_STATES, { 0, 0, 1, 2, 64 } },
};

const struct synth_encoding *synth_layout_encoding(const struct synth_options *options)
{
	return options->encoding ? options->encoding : &kernels[options->kernel];
}

struct placed {
	const struct field *field;
	enum shape shape;
	size_t offset;
	size_t size;
};

/* Lays out the common fields and then the event's, as a C compiler would. Returns how many. */
static size_t place(const struct synth_options *options, enum synth_event event,
		    struct placed out[2 * MAX_FIELDS])
{
	size_t count = 0, offset = 0;

	if (!(events[event].kernels & 1U << options->kernel))
		return 0;
	for (int i = 0; i < 2 * MAX_FIELDS; i++) {
		const struct field *field =
			i < MAX_FIELDS ? &common[i] : &events[event].fields[i - MAX_FIELDS];
		enum shape shape = field->shape;
		size_t size = shape;

		if (!(field->kernels & 1U << options->kernel))
			continue;
		if (shape == COMM && options->dynamic_comms &&
		    (event == SYNTH_FORK || event == SYNTH_MIGRATE))
			shape = STRING;
		if (shape == LONG)
			size = options->short_longs ? 4 : 8;
		if (shape == STRING)
			size = 4;
		if (shape == COMM)
			size = COMM_BYTES;
		else
			offset = (offset + size - 1) / size * size;
		out[count++] = (struct placed){ field, shape, offset, size };
		offset += size;
	}
	return count;
}

bool synth_layout_format(const struct synth_options *options, enum synth_event event,
			 char text[SYNTH_FORMAT_MAX_BYTES], struct record_format *format)
{
	struct placed fields[2 * MAX_FIELDS];
	size_t count = place(options, event, fields);
	char *at = text;

	at += sprintf(at, "name: %s\nID: %d\nformat:\n", events[event].name, FIRST_ID + event);
	for (size_t i = 0; i < count; i++) {
		const char *declaration = fields[i].field->declaration;

		if (fields[i].field == events[event].fields)
			*at++ = '\n';
		if (fields[i].shape == fields[i].field->shape)
			at += sprintf(at, "\tfield:%s;", declaration);
		else /* "char NAME[16]" has become dynamic */
			at += sprintf(at, "\tfield:__data_loc char[]%.*s;",
				      (int)strcspn(declaration + 4, "["), declaration + 4);
		at += sprintf(at, "\toffset:%zu;\tsize:%zu;", fields[i].offset, fields[i].size);
		if (options->kernel != SYNTH_LINUX_2_6_32)
			at += sprintf(at, "\tsigned:%d;", declaration[0] != 'u');
		*at++ = '\n';
	}
	sprintf(at, "\nprint fmt: %s\n",
		event == SYNTH_SWITCH ? synth_layout_encoding(options)->switch_print :
					"\"by %d\", REC->common_pid");
	*format = (struct record_format){ events[event].system, events[event].name, text };
	return count;
}

static uint64_t number_of(enum source source, enum synth_event event,
			  const struct synth_values *values)
{
	switch (source) {
	case N0 ... N3:
		return values->numbers[source - N0];
	case PRIO:
		return 120;
	case TYPE:
		return FIRST_ID + event;
	case CURRENT:
		return values->current;
	default:
		return source == ONE;
	}
}

size_t synth_layout_pack(const struct synth_options *options, enum synth_event event,
			 const struct synth_values *values, uint8_t out[SYNTH_RECORD_MAX_BYTES])
{
	struct placed fields[2 * MAX_FIELDS];
	size_t count = place(options, event, fields), end;

	if (!count)
		return 0;
	end = fields[count - 1].offset + fields[count - 1].size;
	memset(out, 0, end);
	for (const struct placed *at = fields; at < fields + count; at++) {
		const char *text = values->texts[at->field->source == T1];
		uint64_t number = number_of(at->field->source, event, values);

		if (at->shape == COMM) {
			memcpy(out + at->offset, text, strnlen(text, COMM_BYTES - 1));
			continue;
		}
		if (at->shape == STRING) {
			size_t length = strnlen(text, LIMIT_PATH_BYTES);

			number = (length + 1) << 16 | end;
			*(char *)mempcpy(out + end, text, length) = '\0';
			end += length + 1;
		}
		for (size_t i = 0; i < at->size; i++, number >>= 8)
			out[at->offset + (options->big_endian ? at->size - 1 - i : i)] =
				(uint8_t)number;
	}
	while (end % 4)
		out[end++] = 0;
	return end;
}
