// SPDX-License-Identifier: Apache-2.0
/* Plants a marker wherever a synthetic recording can hold text, and looks for it in a cut. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "analyze/input/cut/cut.h"
#include "analyze/input/open.h"
#include "format/codec/codec.h"
#include "format/reader.h"
#include "format/writer.h"
#include "tests/support/suite.h"

#define MARK "QzQz"
#define START_NS NS_PER_S
#define RECORD_BYTES 128
#define UNKNOWN_RECORD 63

/* clang-format off */
#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"
#define FORMAT(name, id, fields) \
	"name: " name "\nID: " #id "\nformat:\n" FIELD(MARK "_t common_type", 0, 2) \
	FIELD("int common_pid", 4, 4) FIELD("int common_padding", 8, 4) "\n" \
	fields FIELD("char " MARK "[8]", 80, 8) FIELD("u64 secret", 88, 8) \
	"\nprint fmt: \"" MARK "\", REC->prev_state ? __print_flags(REC->prev_state, \"" MARK "\", " \
	"{ 1, \"" MARK "\" }) : \"R\"\n"
#define PID FIELD("int pid", 32, 4)
#define COMM FIELD("char comm[" MARK "]", 16, 16)

/* Known numbers lie at 4, 32, 36, 40 and 64, and where a string is at 44 or 68. */
static const char *const formats[] = {
	FORMAT("sched_switch", 0, FIELD("char prev_comm[16]", 16, 16) FIELD("int prev_pid", 32, 4)
	       FIELD("int prev_state", 36, 4) FIELD("char next_comm[16]", 48, 16)
	       FIELD("int next_pid", 64, 4)),
	FORMAT("sched_wakeup", 1, COMM PID FIELD("char prio[8]", 48, 8)),
	FORMAT("sched_process_fork", 2, FIELD("__data_loc char[] parent_comm", 44, 4)
	       FIELD("int parent_pid", 32, 4) FIELD("__rel_loc char[] child_comm", 68, 4)
	       FIELD("int child_pid", 36, 4)),
	FORMAT("sched_process_exec", 3, FIELD("__data_loc char[] filename", 44, 4) PID
	       FIELD("int old_pid", 36, 4)),
	FORMAT("cgroup_attach_task", 4, FIELD("__data_loc char[] dst_path", 44, 4) PID COMM
	       FIELD("int dst_root", 36, 4) FIELD("u64 dst_id", 48, 8)),
	FORMAT("thread_blocked", 5, PID FIELD("int io", 36, 4) FIELD("char function[32]", 48, 32)),
	FORMAT("sched_process_exit", 6, PID FIELD("char comm", 96, 0)),
	FORMAT(MARK, 7, COMM PID),
};
/* clang-format on */

static const char *const fact_keys[] = {
	"host", "kernel",      "machine",	  "recorder",
	"cpus", "sched",       "trace_source",	  "cgroups.view",
	MARK,	("cut." MARK), "feature.inotify", ("feature." MARK)
};
static const char *const counter_names[] = { "cycles:" MARK, "cpu_" MARK "/cycles/",
					     "cpu/" MARK "/", "cpu/cycles/" MARK,
					     "cpu_core/cycles/u" };

static struct record_encoder state;
static struct writer *writer;
static struct error err;

static void add(struct record record)
{
	record.time_ns = START_NS;
	ck_assert_int_eq(record_encode(&state, &record), 0);
}

/* One of each type that has a layout, so that a text which the format gains is tried too. */
static void add_every_type(void)
{
	for (uint32_t type = 0; type < UNKNOWN_RECORD; type++) {
		const struct record_layout *layout = record_layout(type);
		struct record record;

		if (!layout || type == RECORD_FORMAT || type == RECORD_CGROUP)
			continue;
		memset(&record, 0, sizeof(record));
		record.type = type;
		for (size_t i = 0; i < layout->count; i++) {
			const struct record_field *field = &layout->fields[i];
			void *at = (char *)&record + field->offset;

			if (field->kind == FIELD_TEXT)
				*(const char **)at = "read " MARK;
			else if (field->kind == FIELD_U32 && field->min)
				*(uint32_t *)at = 100;
		}
		add(record);
	}
}

/* A record of an unknown type, and one with more fields than are known. */
static void add_from_the_future(void)
{
	static const char unknown[] = "\x3f\0\4" MARK, longer[] = "\6\0\5\x64" MARK;

	buf_put(&state.payload, unknown, sizeof(unknown) - 1);
	buf_put(&state.payload, longer, sizeof(longer) - 1);
	state.items += 2;
}

static void build_state(void)
{
	add((struct record){ RECORD_FACT, .fact = { "byte_order", "little" } });
	for (size_t i = 0; i < ARRAY_SIZE(fact_keys); i++)
		add((struct record){ RECORD_FACT, .fact = { fact_keys[i], "6.1-" MARK } });
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		add((struct record){ RECORD_FORMAT, .format = { MARK, MARK, formats[i] } });
	for (uint32_t i = 0; i < ARRAY_SIZE(counter_names); i++)
		add((struct record){ RECORD_COUNTER,
				     .counter = { i + 1, 0, counter_names[i], "", "1e" MARK } });
	add((struct record){ RECORD_CGROUP, .cgroup = { .id = 1, .path = "/" } });
	add((struct record){ RECORD_CGROUP, .cgroup = { 2, 1, .path = "/" MARK } });
	add((struct record){ RECORD_CGROUP, .cgroup = { 3, 2, .path = "/" MARK "/" MARK "\xff" } });
	add((struct record){ RECORD_CGROUP,
			     .cgroup = { 4, 3, .path = "/" MARK "/" MARK "\xff/" MARK } });
	add_every_type();
	add_from_the_future();
}

static void store(uint8_t *record, size_t at, uint32_t value)
{
	for (size_t i = 0; i < sizeof(value); i++)
		record[at + i] = (uint8_t)(value >> 8 * i);
}

/* The encoder is taught no format, so that it keeps the padding. The last record has none. */
static void build_trace(struct trace_encoder *encoder, struct lane_batch *batch)
{
	static const size_t numbers_at[] = { 4, 32, 36, 40, 64 };
	uint8_t record[RECORD_BYTES];

	for (uint32_t id = 0; id <= ARRAY_SIZE(formats); id++) {
		for (size_t at = 0; at < sizeof(record); at++)
			record[at] = MARK[at % 4];
		for (size_t i = 0; i < ARRAY_SIZE(numbers_at); i++)
			store(record, numbers_at[i], 7);
		store(record, 0, id);
		store(record, 44, 16 << 16 | 100);
		store(record, 68, 16 << 16 | (100 - 72));
		/* The strings end early, and have more behind their NUL. */
		record[20] = record[108] = '\0';
		record[100] = '/';
		ck_assert_int_eq(
			trace_encoder_add(encoder, 0, START_NS + id, record, sizeof(record)), 0);
	}
	ck_assert_int_eq(trace_encoder_finish(encoder, batch), 0);
}

static int put_chunk(struct chunk_sink *sink, const struct chunk *chunk)
{
	(void)sink;
	return writer_put(writer, chunk, &err);
}

static void put_lane(enum chunk_kind kind, struct lane_batch batch)
{
	struct chunk_sink sink = { put_chunk };
	struct lane *lane;

	ck_assert_int_eq(lane_new(kind, &sink, &lane), 0);
	lane_resume(lane, START_NS);
	batch.flags |= CHUNK_LAST;
	batch.first_ns = START_NS;
	batch.until_ns = 2 * START_NS;
	assert_ok(lane_put(lane, &batch), err);
	lane_free(lane);
}

static void write_original(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct reel_identity identity = { MARK MARK MARK, MARK MARK MARK };
	struct trace_encoder *encoder;
	struct lane_batch trace = { 0 };

	ck_assert_int_eq(writer_new(fd, &identity, 0, &writer), 0);
	ck_assert_int_eq(trace_encoder_new(false, &encoder), 0);
	build_state();
	build_trace(encoder, &trace);
	put_lane(CHUNK_STATE, (struct lane_batch){ state.payload.data, state.payload.size,
						   .items = state.items, .flags = CHUNK_KEYFRAME });
	put_lane(CHUNK_TRACE, trace);
	assert_ok(writer_finish(writer, &err), err);
	trace_encoder_free(encoder);
	record_encoder_done(&state);
	writer_free(writer);
	close(fd);
}

/* Gives the ids in the headers of the cut, and its payloads decompressed. */
static struct buf cut_and_unpack(const char *path, bool redact)
{
	const struct input_options options = { 0 };
	int fd = open(test_path("cut"), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct buf all = { 0 }, payload = { 0 };
	struct input_list inputs = { 0 };
	struct cut_result result;
	struct reader_item item;
	struct reader *reader;

	assert_ok(input_list_open(&inputs, (char *[]){ (char *)path }, 1, &options, &err), err);
	assert_ok(cut_write(&inputs, &(struct cut_options){ .redact = redact }, fd, &result, &err),
		  err);
	ck_assert(!result.damaged);
	ck_assert_int_eq(reader_new(fd, &reader), 0);
	ck_assert_uint_eq(reader_size_bytes(reader), result.size_bytes);
	while (reader_next(reader, &item, &err) > 0) {
		ck_assert_int_eq(item.type, READER_CHUNK);
		assert_ok(reader_load(reader, &item, &payload, &err), err);
		buf_put(&all, &item.header.identity, sizeof(item.header.identity));
		buf_put(&all, payload.data, payload.size);
	}
	reader_free(reader);
	buf_done(&payload);
	input_list_done(&inputs);
	close(fd);
	return all;
}

static size_t count(const struct buf *in, const char *text)
{
	const uint8_t *at = in->data, *end = at + in->size;
	size_t found = 0;

	for (; (at = memmem(at, (size_t)(end - at), text, strlen(text))); at++)
		found++;
	return found;
}

START_TEST(no_marker_is_left)
{
	static const char *const kept[] = { "/cgroup-1/cgroup-2/cgroup-1", "thread-1", "/program-1",
					    "function-1", "cpu_core/cycles/u" };
	const char *path = test_path("original");
	struct buf plain, redacted;

	write_original(path);
	plain = cut_and_unpack(path, false);
	ck_assert_uint_gt(count(&plain, MARK), 300);
	redacted = cut_and_unpack(path, true);
	ck_assert_uint_eq(count(&redacted, "Qz") + count(&redacted, "zQ"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		ck_assert_msg(count(&redacted, kept[i]), "it lacks %s", kept[i]);
	buf_done(&plain);
	buf_done(&redacted);
}
END_TEST

START_TEST(what_is_dropped_is_named)
{
	static const char *const dropped[] = { "the fact " MARK, "the field secret",
					       "the tracepoint " MARK, "events of no format",
					       "records or fields of a later release" };
	const char *path = test_path("original");
	char said[4096] = "";
	struct buf redacted;

	write_original(path);
	ck_assert(freopen(test_path("stderr"), "w+", stderr));
	redacted = cut_and_unpack(path, true);
	rewind(stderr);
	ck_assert(fread(said, 1, sizeof(said) - 1, stderr));
	for (size_t i = 0; i < ARRAY_SIZE(dropped); i++)
		assert_contains(said, dropped[i]);
	ck_assert_ptr_null(strstr(strstr(said, "secret") + 1, "secret"));
	buf_done(&redacted);
}
END_TEST

TEST_MAIN(no_marker_is_left, what_is_dropped_is_named)
