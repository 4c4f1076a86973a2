// SPDX-License-Identifier: Apache-2.0
/* Every format and record here is synthetic, written after the kernels' sources. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/input/tracepoint/tracepoint.h"
#include "format/base/limits.h"
#include "tests/support/suite.h"

#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\n"
#define HEAD(name, id)                                                                     \
	"name: " name "\nID: " #id "\nformat:\n" FIELD("unsigned short common_type", 0, 2) \
		FIELD("int common_pid", 4, 4) "\n"
#define TASK FIELD("char comm[16]", 8, 16) FIELD("pid_t pid", 24, 4) FIELD("int prio", 28, 4)

/* clang-format off */
#define SWITCH HEAD("sched_switch", 1)							\
	FIELD("char prev_comm[TASK_COMM_LEN]", 8, 16) FIELD("pid_t prev_pid", 24, 4)	\
	FIELD("int prev_prio", 28, 4) FIELD("long prev_state", 32, 4)			\
	FIELD("char next_comm[16]", 36, 16) FIELD("pid_t next_pid", 52, 4)		\
	FIELD("int next_prio", 56, 4)
#define RAW_FLAGS "\"|\", { 1, \"S\"} , { 2, \"D\" }, { 16, \"Z\" }, { 64, \"x\" }) : \"R\""
#define NO_LOAD_FLAGS "\"|\", { 2, \"D\" }, { 64, \"x\" }, { 1024, \"N\" }) : \"R\""
#define NEW_FLAGS "\"|\", { 0x01, \"S\" }, { 0x10, \"X\" }, { 0x20, \"Z\" }, { 0x40, \"P\" }) : \"R\""
#define UNMARKED SWITCH "\nprint fmt: \"%s\", REC->prev_state ? "			\
	"__print_flags(REC->prev_state, " RAW_FLAGS "\n"
#define MARKED(mask, flags, mark) SWITCH "\nprint fmt: \"%s%s\", (REC->prev_state & " mask	\
	") ? __print_flags(REC->prev_state & " mask ", " flags ", REC->prev_state & " mark	\
	" ? \"+\" : \"\"\n"
#define REPORT_MAX "(((0x0000 | 0x003f | 0x0040) + 1) << 1)"
#define MODERN MARKED("(" REPORT_MAX " - 1)", NEW_FLAGS, REPORT_MAX)
/* clang-format on */

static struct tracepoints *tracepoints;
static struct tracepoint_note note;
static struct names *names;
static struct event event;
static struct error err;
static bool big_endian;
static uint8_t record[128];

static int add(const char *text)
{
	return tracepoints_add(tracepoints, text, strlen(text), &err);
}

static void start(const char *text)
{
	tracepoints_free(tracepoints);
	names = names ? names : names_new();
	ck_assert_int_eq(tracepoints_new(big_endian, names, &tracepoints), 0);
	if (text)
		assert_ok(add(text), err);
}

static void store(size_t at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		record[at + (big_endian ? size - 1 - i : i)] = (uint8_t)(value >> 8 * i);
}

static int decode(uint16_t id, size_t size)
{
	store(0, id, 2);
	return tracepoints_decode(tracepoints, record, size, &event, &note);
}

/* R for runnable, + preempted, S asleep, D blocked, T stopped, X dead and ? ambiguous. */
static char switch_out(uint32_t tid, uint32_t state)
{
	store(24, tid, 4);
	store(32, state, 4);
	ck_assert_int_eq(decode(1, 60), TRACEPOINT_EVENT);
	return "RSDTX?+"[event.state];
}

START_TEST(knows_every_encoding_of_prev_state)
{
	static const struct {
		const char *format;
		uint32_t idle_state;
		const char *expected;
		uint32_t states[10];
	} kernels[] = {
		{ UNMARKED, 0, "RSDDTTTSX", { 0, 1, 2, 130, 4, 132, 136, 256, 64 } },
		{ MARKED("(512-1)", RAW_FLAGS, "512"), 0, "R+SDX", { 0, 512, 1, 130, 64 } },
		{ MARKED("(1024-1)", RAW_FLAGS, "1024"), 0, "R+SSX", { 0, 1024, 1, 512, 64 } },
		{ MARKED("(2048-1)", NO_LOAD_FLAGS, "2048"),
		  0,
		  "R+SDSX",
		  { 0, 2048, 1, 2, 1026, 64 } },
		{ MARKED("(4096UL-1)", RAW_FLAGS, "(8192 >> 1)"), 0, "R+SX", { 0, 4096, 1, 64 } },
		{ MARKED("(" REPORT_MAX " - 1)", NEW_FLAGS, "4096"),
		  0,
		  "R+SDTTXXSS",
		  { 0, 4096, 1, 2, 3, 4, 5, 6, 7, 8 } },
		{ MODERN, 1, "R?SDTTXXS", { 1, 256, 2, 4, 8, 16, 32, 64, 128 } },
		{ MODERN, 0, "R+SDTTXXSS", { 0, 256, 1, 2, 4, 8, 16, 32, 64, 128 } },
		{ SWITCH, 0, "R++++?SSXS", { 0, 256, 1024, 2048, 4096, 512, 1, 1026, 32, 64 } },
		{ SWITCH, 0, "DDTTTS", { 2, 130, 4, 8, 132, 128 } },
		{ SWITCH, 1, "RSDTX", { 1, 2, 4, 8, 64 } },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(kernels); i++) {
		const char *expected = kernels[i / 2].expected;
		char found[11] = "";

		big_endian = i % 2;
		start(kernels[i / 2].format);
		ck_assert_int_eq(switch_out(0, kernels[i / 2].idle_state), 'R');
		ck_assert(tracepoints_is_settled(tracepoints));
		for (size_t j = 0; expected[j]; j++)
			found[j] = switch_out(7, kernels[i / 2].states[j]);
		ck_assert_str_eq(found, expected);
	}
}
END_TEST

START_TEST(the_release_decides_only_until_records_do)
{
	static const char *const shifted[] = { "4.14.64", "4.14.101-x", "4.15", "4.18.0-80.el8",
					       "4.19.8" };
	static const char *const sound[] = {
		"4.14.63", "4.14.102", "4.19.9", "4.4.70", "5.15.0", ""
	};

	for (size_t i = 0; i < ARRAY_SIZE(shifted); i++)
		ck_assert(state_release_is_shifted(shifted[i]));
	for (size_t i = 0; i < ARRAY_SIZE(sound); i++)
		ck_assert(!state_release_is_shifted(sound[i]));
	start(MODERN);
	ck_assert_int_eq(switch_out(7, 1), 'S');
	tracepoints_set_release(tracepoints, "4.18.0");
	ck_assert_int_eq(switch_out(7, 1), 'R');
	ck_assert(!tracepoints_is_settled(tracepoints));
	ck_assert_int_eq(switch_out(7, 0), 'R');
	ck_assert_int_eq(switch_out(7, 1), 'S');
}
END_TEST

START_TEST(wakeups_of_every_age)
{
	start(HEAD("sched_waking", 3) TASK FIELD("int target_cpu", 32, 4));
	memcpy(record + 8, "worker", sizeof("worker"));
	store(24, 7, 4);
	store(32, 1, 4);
	store(36, 3, 4);
	ck_assert_int_eq(decode(3, 36), TRACEPOINT_EVENT);
	ck_assert_int_eq(event.state, WAKEUP_WAKING);

	assert_ok(add(HEAD("sched_wakeup", 2) TASK FIELD("int success", 32, 4)
			      FIELD("int cpu", 36, 4)),
		  err);
	ck_assert_int_eq(decode(3, 36), TRACEPOINT_EVENT);
	ck_assert_int_eq(event.type, EVENT_WAKING);
	ck_assert_int_eq(decode(2, 40), TRACEPOINT_EVENT);
	ck_assert_int_eq(event.type, EVENT_WAKEUP);
	ck_assert_int_eq(event.state, WAKEUP_PLAIN);
	ck_assert_uint_eq(event.tid, 7);
	ck_assert_uint_eq(event.target_cpu, 3);
	ck_assert_str_eq(names_text(names, event.name), "worker");
	store(32, 0, 4);
	store(36, LIMIT_CPUS, 4);
	ck_assert_int_eq(decode(2, 40), TRACEPOINT_EVENT);
	ck_assert_int_eq(event.state, WAKEUP_QUEUED);
	ck_assert_uint_eq(event.target_cpu, CPU_UNKNOWN);

	ck_assert_int_eq(decode(2, 39), -EBADMSG);
	ck_assert_int_eq(decode(2, 1), -EBADMSG);
	ck_assert_int_eq(decode(9, 40), TRACEPOINT_IGNORED);
	store(24, LIMIT_TID, 4);
	ck_assert_int_eq(decode(2, 40), -EBADMSG);
}
END_TEST

START_TEST(a_switch_has_both_priorities)
{
	start(MODERN);
	store(28, (uint32_t)-1, 4);
	store(56, 139, 4);
	switch_out(7, 0);
	ck_assert_int_eq(prio_to_kernel(event.prio), -1);
	ck_assert_int_eq(prio_to_kernel(event.next_prio), 139);
	store(28, 140, 4); /* of the idle task, on old kernels */
	switch_out(0, 0);
	ck_assert_int_eq(event.prio, PRIO_UNKNOWN);
}
END_TEST

#define WAKE_FIELDS FIELD("unsigned char common_flags", 2, 1) TASK FIELD("int target_cpu", 32, 4)

/* For thread 5, idle and a migration thread; in each, plain, in a hardirq and in a softirq. */
static const char *wakers(const char *format, const char *release, uint32_t target_cpu)
{
	static const uint8_t pids[] = { 5, 0, 9 }, flags[] = { 0x01, 0x09, 0x11 };
	static char found[10];

	start(MODERN);
	assert_ok(add(format), err);
	tracepoints_set_release(tracepoints, release);
	store(52, 9, 4);
	store(56, 0, 4);
	switch_out(7, 0);
	store(32, target_cpu, 4);
	for (size_t i = 0; i < 9; i++) {
		store(2, flags[i % 3], 1);
		store(4, pids[i / 3], 4);
		ck_assert_int_eq(decode(2, 40), TRACEPOINT_EVENT);
		found[i] = event.waker == WAKER_INTERRUPT ? 'i' :
			   event.waker == WAKER_UNKNOWN	  ? '?' :
							    (char)('0' + event.waker);
	}
	return found;
}

START_TEST(the_waker_is_named_only_where_it_is_certain)
{
	static const char wakeup[] = HEAD("sched_wakeup", 2) WAKE_FIELDS;
	static const char oldest[] =
		HEAD("sched_wakeup", 2) FIELD("int common_lock_depth", 36, 4) WAKE_FIELDS;

	ck_assert_str_eq(wakers(wakeup, "6.1.0", 1), "5iiiii9ii");
	ck_assert_str_eq(wakers(wakeup, "6.1.0", 0), "5?i??i??i");
	ck_assert_str_eq(wakers(wakeup, "4.4.155", 1), "5i?iii9i?");
	ck_assert_str_eq(wakers(wakeup, "", 0), "5????i???");
	ck_assert_str_eq(wakers(oldest, "2.6.32", 0), "5i?iii9i?");
	ck_assert_str_eq(wakers(HEAD("sched_waking", 2) WAKE_FIELDS, "4.19.90", 0), "5iiiii9ii");
	ck_assert_str_eq(wakers(HEAD("sched_wakeup", 2) TASK, "6.1.0", 1), "?????????");
}
END_TEST

START_TEST(follows_data_loc_within_the_record)
{
	big_endian = true;
	start(HEAD("sched_process_fork", 4) FIELD("pid_t parent_pid", 12, 4)
		      FIELD("__data_loc char[] child_comm", 16, 4) FIELD("pid_t child_pid", 20, 4));
	store(12, 7, 4);
	store(16, 4 << 16 | 24, 4);
	store(20, 8, 4);
	memcpy(record + 24, "kid", sizeof("kid"));
	ck_assert_int_eq(decode(4, 28), TRACEPOINT_EVENT);
	ck_assert_uint_eq(event.tid, 8);
	ck_assert_uint_eq(event.other_tid, 7);
	ck_assert_str_eq(names_text(names, event.name), "kid");
	ck_assert_int_eq(decode(4, 27), -EBADMSG);
}
END_TEST

#define ATTACH HEAD("cgroup_attach_task", 5) FIELD("int dst_root", 8, 4) FIELD("int pid", 24, 4)

START_TEST(notes_moves_and_births)
{
	store(4, 6, 4);
	store(8, 3, 4);
	store(16, 99, 8);
	store(24, 7, 4);
	store(28, 5 << 16 | 32, 4);
	memcpy(record + 32, "/web", sizeof("/web"));
	start(ATTACH FIELD("u64 dst_id", 16, 8) FIELD("__data_loc char[] dst_path", 28, 4));
	ck_assert(tracepoints_has_attach(tracepoints));
	ck_assert_int_eq(decode(5, 37), TRACEPOINT_ATTACH);
	ck_assert(note.tid == 7 && note.hierarchy_id == 3 && note.kernel_id == 99);
	ck_assert_str_eq(note.path, "/web");

	start(ATTACH FIELD("int dst_id", 16, 4) FIELD("__data_loc char[] dst_path", 28, 4));
	ck_assert_int_eq(decode(5, 37), TRACEPOINT_ATTACH);
	ck_assert_uint_eq(note.kernel_id, 0);
	record[36] = 'x';
	ck_assert_int_eq(decode(5, 37), -EBADMSG);

	start(ATTACH FIELD("char cname[20]", 28, 20));
	ck_assert(tracepoints_has(tracepoints, "cgroup_attach_task"));
	ck_assert(!tracepoints_has_attach(tracepoints));
	ck_assert_int_eq(decode(5, 48), TRACEPOINT_IGNORED);

	start(HEAD("task_newtask", 6) FIELD("pid_t pid", 24, 4) FIELD("u64 clone_flags", 16, 8));
	ck_assert_int_eq(decode(6, 28), TRACEPOINT_NEWTASK);
	ck_assert(note.tid == 7 && note.parent_tid == 6 && note.clone_flags == 99);
}
END_TEST

static struct field_value read_field(const char *name, enum field_type type)
{
	const struct tracepoint_format *format = tracepoints_format(tracepoints, record, 64);
	const struct tracepoint_field *field = tracepoint_format_field(format, name);
	struct field_value value;

	ck_assert_int_eq(field->type, type);
	ck_assert(tracepoint_field_read(format, field, record, 64, &value));
	return value;
}

START_TEST(reads_the_fields_of_any_event)
{
	start(HEAD("other", 0) FIELD("short delta", 8, 2) FIELD("unsigned short port", 8, 2)
		      FIELD("__u8 address[sizeof(struct in_addr)]", 12, 4)
			      FIELD("__rel_loc char[] text", 16, 4) FIELD("char rest", 60, 0)
				      FIELD("const char * site", 8, 8) FIELD("struct big b", 8, 12)
					      FIELD("const char __attribute__((user)) * name", 8, 8)
						      FIELD("u8 grid[2][3]", 8, 6));
	store(8, 0xfffe, 2);
	store(16, 3 << 16 | 4, 4);
	memcpy(record + 24, "hi", sizeof("hi"));
	memcpy(record + 60, "tailmore", 9);
	ck_assert_int_eq((int64_t)read_field("delta", FIELD_SIGNED).number, -2);
	ck_assert_uint_eq(read_field("port", FIELD_UNSIGNED).number, 0xfffe);
	ck_assert_uint_eq(read_field("site", FIELD_UNSIGNED).number, 0xfffe);
	ck_assert_uint_eq(read_field("address", FIELD_BYTES).size, 4);
	ck_assert_uint_eq(read_field("b", FIELD_BYTES).size, 12);
	ck_assert_uint_eq(read_field("name", FIELD_UNSIGNED).number, 0xfffe);
	ck_assert_uint_eq(read_field("grid", FIELD_BYTES).size, 6);
	ck_assert_str_eq(read_field("text", FIELD_STRING).data, "hi");
	ck_assert_uint_eq(read_field("rest", FIELD_STRING).size, 4);
}
END_TEST

START_TEST(trusts_slots_only_where_they_are_the_fields)
{
	static const struct trace_slots wrong[] = {
		{ 4, { 36, 8 }, 0, false },  { 32, { 8, 36 }, 0, false }, { 4, { 8, 0 }, 0, false },
		{ 4, { 8, 36 }, 32, false }, { 4, { 0, 0 }, 0, false },
	};
	struct trace_shape shape = { record, 60, { 4, { 8, 36 }, 0, false } };
	struct shape_plan plan;

	start(UNMARKED);
	store(0, 1, 2);
	store(32, 64, 4);
	plan = tracepoints_plan(tracepoints, &shape);
	ck_assert(plan.plan == PLAN_SLOTS && plan.type == EVENT_SWITCH &&
		  plan.state == SWITCH_DEAD);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		shape.slots = wrong[i];
		ck_assert_int_eq(tracepoints_plan(tracepoints, &shape).plan, PLAN_DECODE);
	}
	store(0, 2, 2);
	ck_assert_int_eq(tracepoints_plan(tracepoints, &shape).plan, PLAN_IGNORE);
}
END_TEST

START_TEST(refuses_malformed_formats_by_line)
{
	static const char *const bad[][2] = {
		{ "", "no fields" },
		{ "name: a b\n", "line 1" },
		{ "name: a\nID: 100000\n", "line 2" },
		{ HEAD("a", 65536), "out of range" },
		{ HEAD("a", 1) "\tfield:char comm[", "line 7" },
		{ HEAD("a", 1) FIELD("char comm]", 8, 4), "line 7" },
		{ HEAD("a", 1) FIELD("int x", 4294967295, 4), "line 7" },
		{ HEAD("a", 1) FIELD("int x", -8, 4), "line 7" },
		{ HEAD("a", 1) FIELD("__data_loc char[] x", 8, 2), "out of range" },
		{ HEAD("sched_switch", 1) TASK, "no usable field prev_pid" },
		{ HEAD("sched_wakeup", 1) FIELD("int pid[4]", 8, 16), "no usable field pid" },
	};
	static char huge[LIMIT_FORMAT_BYTES + 2];

	start(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		ck_assert_int_eq(add(bad[i][0]), -EBADMSG);
		assert_contains(err.text, bad[i][1]);
	}
	ck_assert_int_eq(add(memset(huge, ' ', sizeof(huge) - 1)), -EBADMSG);
	assert_contains(err.text, "longer than");

	/* A print fmt too deep to follow counts as missing, which makes 256 a preemption. */
	memset(huge, 0, sizeof(huge));
	memset(stpcpy(huge, SWITCH "print fmt: REC->prev_state & "), '(', 50000);
	start(huge);
	ck_assert_int_eq(switch_out(7, 256), '+');
}
END_TEST

/* Some of these crash libtraceevent if it sees them. Returns non-NULL for a wrong reading. */
static void *parse_every_cut(void *own_names)
{
	static const char text[] = MODERN;
	uint8_t asleep[60] = { 1, [24] = 7, [32] = 1 };
	size_t accepted = 0, right = 0;

	for (size_t size = 0; size < sizeof(text); size++) {
		struct tracepoint_note ignored;
		struct tracepoints *own;
		struct error failure;
		struct event out = { 0 };

		if (tracepoints_new(false, own_names, &own) < 0)
			return own_names;
		if (tracepoints_add(own, text, size, &failure) == 0) {
			accepted++;
			right += tracepoints_decode(own, asleep, sizeof(asleep), &out, &ignored) ==
					 TRACEPOINT_EVENT &&
				 out.state == SWITCH_ASLEEP;
		}
		tracepoints_free(own);
	}
	return accepted && right == accepted ? NULL : own_names;
}

START_TEST(survives_every_cut_on_several_threads)
{
	struct names *own[4];
	pthread_t threads[4];
	void *failed;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		own[i] = names_new();
		ck_assert_int_eq(pthread_create(&threads[i], NULL, parse_every_cut, own[i]), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		pthread_join(threads[i], &failed);
		ck_assert_ptr_null(failed);
		names_free(own[i]);
	}
}
END_TEST

TEST_MAIN(knows_every_encoding_of_prev_state, the_release_decides_only_until_records_do,
	  wakeups_of_every_age, a_switch_has_both_priorities,
	  the_waker_is_named_only_where_it_is_certain, follows_data_loc_within_the_record,
	  notes_moves_and_births, reads_the_fields_of_any_event,
	  trusts_slots_only_where_they_are_the_fields, refuses_malformed_formats_by_line,
	  survives_every_cut_on_several_threads)
