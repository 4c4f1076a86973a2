// SPDX-License-Identifier: Apache-2.0
/* Synthetic perf.data files, in the byte orders, word sizes and modes that no capture has. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <zstd.h>

#include "analyze/input/perf_data/file.h"
#include "tests/support/imported.h"
#include "tests/support/suite.h"

#define SWITCH_ID 50
#define WAKEUP_ID 52
#define ZERO_STATE (1U << 20)
#define SAMPLE_CGROUP (1 << 21)
#define SAMPLE_TYPE                                                                       \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_READ | \
	 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | SAMPLE_CGROUP)

static struct style {
	bool big_endian;
	bool short_longs;
	bool piped;
	bool old_magic;
	bool unfinished;
	uint32_t packing; /* a record type, or 0 */
	uint64_t period;
	bool reported_states; /* as since 4.14 */
	uint64_t state;	      /* that switches have, if not 1 */
	const char *release;  /* for a pipe */
	bool packs_full;      /* into one record of the largest size */
} style;

static struct buf records;

static void put(struct buf *buf, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buf_put_u8(buf, (uint8_t)(value >> 8 * (style.big_endian ? size - 1 - i : i)));
}

static void put_padded(struct buf *buf, const char *text, size_t size)
{
	buf_put(buf, text, strlen(text));
	for (size_t i = strlen(text); i < size; i++)
		buf_put_u8(buf, 0);
}

static void move(struct buf *buf, struct buf *part)
{
	buf_put(buf, part->data, part->size);
	buf_done(part);
	*part = (struct buf){ 0 };
}

static void put_record(struct buf *buf, uint32_t type, struct buf *body)
{
	put(buf, type, 4);
	put(buf, 0, 2);
	put(buf, PERF_HEADER_BYTES + body->size, 2);
	move(buf, body);
}

static void put_thread(struct buf *raw, uint32_t tid)
{
	put_padded(raw, "t", 16);
	put(raw, tid, 4);
	put(raw, 120, 4);
}

/* A switch from @tid, which goes to sleep, to @next; or a wakeup of @tid if @next is 0. */
static void add_sample(uint32_t cpu, uint64_t time_ns, uint32_t tid, uint32_t next, uint64_t cgroup)
{
	struct buf body = { 0 }, raw = { 0 };

	put(&raw, next ? SWITCH_ID : WAKEUP_ID, 2);
	put(&raw, 0, 2);
	put(&raw, next ? tid : 0, 4);
	put_thread(&raw, tid);
	put(&raw, (style.state ?: 1) & ~ZERO_STATE, next && !style.short_longs ? 8 : 4);
	if (next)
		put_thread(&raw, next);
	put_padded(&raw, "", (12 - raw.size % 8) % 8);
	put(&body, next ? SWITCH_ID : WAKEUP_ID, 8);
	put(&body, time_ns, 8);
	put(&body, cpu, 4);
	put_padded(&body, "", 4 + 8); /* reserved, and the counter's value */
	put(&body, 1, 8);	      /* a call chain */
	put(&body, 0x1234, 8);
	put(&body, raw.size, 4);
	move(&body, &raw);
	put(&body, cgroup, 8);
	put_record(&records, PERF_RECORD_SAMPLE, &body);
}

static void add_words(uint32_t type, const uint64_t *words, size_t count, const char *text)
{
	struct buf body = { 0 };

	for (size_t i = 0; i < count; i++)
		put(&body, words[i], 8);
	put_padded(&body, text, *text ? 8 : 0);
	put_record(&records, type, &body);
}

static void put_format(struct buf *buf, bool is_switch)
{
	const int next = style.short_longs ? 36 : 40;
	char text[1024];

	if (is_switch)
		snprintf(text, sizeof(text),
			 "name: sched_switch\nID: %d\nformat:\n"
			 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\n\n"
			 "\tfield:char prev_comm[16];\toffset:8;\tsize:16;\n"
			 "\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\n"
			 "\tfield:long prev_state;\toffset:32;\tsize:%d;\n"
			 "\tfield:char next_comm[16];\toffset:%d;\tsize:16;\n"
			 "\tfield:pid_t next_pid;\toffset:%d;\tsize:4;\n\n"
			 "print fmt: \"%%s\", REC->prev_state%s ? "
			 "__print_flags(REC->prev_state, \"|\", { 1, \"S\" }) : \"R\"%s\n",
			 SWITCH_ID, next - 32, next, next + 16,
			 style.reported_states ? " & 255" : "",
			 style.reported_states ? ", REC->prev_state & 256 ? \"+\" : \"\"" : "");
	else
		snprintf(text, sizeof(text),
			 "name: sched_wakeup\nID: %d\nformat:\n"
			 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\n\n"
			 "\tfield:char comm[16];\toffset:8;\tsize:16;\n"
			 "\tfield:pid_t pid;\toffset:24;\tsize:4;\n"
			 "\tfield:int target_cpu;\toffset:32;\tsize:4;\n\nprint fmt: \"\"\n",
			 WAKEUP_ID);
	put(buf, strlen(text), 8);
	put_padded(buf, text, 0);
}

static struct buf tracing_data(void)
{
	struct buf buf = { 0 };

	put_padded(&buf, "\x17\x08\x44tracing0.6", 14);
	put(&buf, style.big_endian, 1);
	put(&buf, style.short_longs ? 4 : 8, 1);
	put(&buf, 4096, 4);
	put_padded(&buf, "header_page", 12 + 8);
	put_padded(&buf, "header_event", 13 + 8 + 4);
	put(&buf, 1, 4);
	put_padded(&buf, "sched", 6);
	put(&buf, 2, 4);
	put_format(&buf, true);
	put_format(&buf, false);
	return buf;
}

static void put_attr(struct buf *buf, uint64_t id, size_t size)
{
	put(buf, PERF_TYPE_TRACEPOINT, 4);
	put(buf, size, 4);
	put(buf, id, 8);
	put(buf, style.period ? style.period : 1, 8);
	put(buf, SAMPLE_TYPE, 8);
	put_padded(buf, "", 8 + 2);
	buf_put_u8(buf, style.big_endian ? 0x20 : 0x04); /* sample_id_all */
	put_padded(buf, "", size - 43);
}

/* In pieces that end within records, as perf's do. */
/* perf never ends its frame, and any number of plain records may lie between two pieces of it. */
static void pack_records(void)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	char packed[4096];
	ZSTD_inBuffer in = { records.data, records.size, 0 };
	ZSTD_outBuffer out = { packed, sizeof(packed), 0 };

	ck_assert_uint_eq(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush), 0);
	ZSTD_freeCCtx(zstd);
	buf_clear(&records);
	for (size_t at = 0, piece; at < out.pos; at += piece) {
		struct buf body = { 0 };

		for (int i = 0; at && i < 20; i++)
			put_record(&records, PERF_FINISHED_ROUND, &body);
		piece = style.packs_full ? out.pos : (size_t)min_u64(out.pos - at, 50);
		if (style.packs_full) {
			size_t filler = UINT16_MAX - PERF_HEADER_BYTES - 8 - piece;

			buf_put_le(&body, ZSTD_MAGIC_SKIPPABLE_START, 4);
			buf_put_le(&body, filler, 4);
			put_padded(&body, "", filler);
		}
		if (style.packing == PERF_COMPRESSED2)
			put(&body, piece, 8);
		buf_put(&body, packed + at, piece);
		put_padded(&body, "", style.packing == PERF_COMPRESSED2 ? 6 : 0);
		put_record(&records, style.packing, &body);
	}
}

static void put_pipe(struct buf *file, struct buf *tracing)
{
	struct buf body = { 0 };

	put(file, 16, 8);
	for (uint64_t id = SWITCH_ID; id <= WAKEUP_ID; id += WAKEUP_ID - SWITCH_ID) {
		put_attr(&body, id, 200);
		put(&body, id, 8);
		put_record(file, PERF_HEADER_ATTR, &body);
	}
	put(&body, 3, 8);
	put(&body, 8, 4);
	put_padded(&body, "db7", 8);
	put_record(file, PERF_HEADER_FEATURE, &body);
	if (style.release) {
		put(&body, 4, 8);
		put(&body, 16, 4);
		put_padded(&body, style.release, 16);
		put_record(file, PERF_HEADER_FEATURE, &body);
	}
	put(&body, tracing->size, 4);
	put_record(file, PERF_TRACING_DATA, &body);
	move(file, tracing);
	move(file, &records);
	put_padded(file, "[ perf record: Woken up 1 times to write data ]\n", 0);
}

static void put_file(struct buf *file, struct buf *tracing)
{
	const uint64_t attr_size = style.old_magic ? 64 : 144, entry = attr_size + 16;
	const uint64_t data_at = 120 + 2 * entry, features_at = data_at + records.size + 32;
	const uint64_t header[] = { 104,       entry,	120,
				    2 * entry, data_at, style.unfinished ? 0 : records.size,
				    0,	       0 };

	for (size_t i = 0; i < ARRAY_SIZE(header); i++)
		put(file, header[i], 8);
	put(file, 1 << 1 | 1 << 3, style.short_longs ? 4 : 8);
	put_padded(file, "", 104 - file->size);
	put(file, SWITCH_ID, 8);
	put(file, WAKEUP_ID, 8);
	for (uint64_t i = 0; i < 2; i++) {
		put_attr(file, i ? WAKEUP_ID : SWITCH_ID, (size_t)attr_size);
		put(file, 104 + 8 * i, 8);
		put(file, 8, 8);
	}
	move(file, &records);
	if (style.unfinished)
		return;
	put(file, features_at + 12, 8);
	put(file, tracing->size, 8);
	put(file, features_at, 8);
	put(file, 12, 8);
	put(file, 8, 4);
	put_padded(file, "db7", 8);
	move(file, tracing);
}

static struct buf finish_file(void)
{
	struct buf file = { 0 }, tracing = tracing_data();

	if (style.packing)
		pack_records();
	if (style.old_magic)
		put_padded(&file, "PERFFILE", 8);
	else
		put(&file, 0x32454c4946524550, 8);
	(style.piped ? put_pipe : put_file)(&file, &tracing);
	buf_done(&tracing);
	return file;
}

static struct imported import(void)
{
	struct buf file = finish_file();
	struct imported got = import_bytes(file.data, file.size, NULL);

	buf_done(&file);
	return got;
}

static void add_two_rings(void)
{
	add_sample(0, 10, 1, 2, 0);
	add_sample(0, 40, 2, 1, 0);
	add_sample(1, 20, 1, 0, 0);
	add_sample(1, 30, 3, 4, 0);
}

START_TEST(every_style_gives_the_same_stream)
{
	static const uint32_t packings[] = { 0, PERF_COMPRESSED, PERF_COMPRESSED2 };

	for (unsigned int i = 0; i < 16 * ARRAY_SIZE(packings); i++) {
		struct imported got;

		style = (struct style){ i & 1, i & 2, i & 4, i & 8, .packing = packings[i / 16] };
		add_two_rings();
		got = import();
		ck_assert_msg(got.status == 0, "style %u: %s", i, got.err.text);
		ck_assert_str_eq(got.events, "10 cpu0 t:1 S > t:2\n20 wakeup t:1 cpu1\n"
					     "30 cpu1 t:3 S > t:4\n40 cpu0 t:2 S > t:1\n");
		ck_assert_str_eq(got.messages, "");
		ck_assert_str_eq(got.host, "db7");
		ck_assert(got.result.has_wakeups);
	}
}
END_TEST

START_TEST(a_full_packed_record_is_never_the_last_of_a_whole_file)
{
	struct imported got;

	style = (struct style){ .packing = PERF_COMPRESSED, .packs_full = true };
	add_two_rings();
	got = import();
	ck_assert(got.result.damaged);
	assert_contains(got.messages, "left out its last records");
	assert_contains(got.events, "30 damaged until 40");
}
END_TEST

START_TEST(an_unfinished_file_is_salvaged_up_to_where_all_cpus_are)
{
	for (unsigned int i = 0; i < 4; i++) {
		struct imported got;

		style = (struct style){ i & 1, i & 2, .unfinished = true };
		add_two_rings();
		got = import();
		ck_assert_str_eq(got.events, "10 cpu0 t:1 S > t:2\n20 wakeup t:1 cpu65535\n"
					     "30 cpu1 t:3 S > t:4\n30 damaged until 40 cpu-1 0\n"
					     "40 cpu0 t:2 S > t:1\n");
		ck_assert(got.result.damaged);
		assert_contains(got.messages, "perf did not finish it");
	}
}
END_TEST

START_TEST(no_cut_goes_unnoticed)
{
	struct buf file;

	add_two_rings();
	file = finish_file();
	for (size_t size = 0; size < file.size; size += 7) {
		struct imported got = import_bytes(file.data, size, NULL);

		ck_assert_msg(got.status < 0 || got.result.damaged, "cut at %zu", size);
	}
	buf_done(&file);
}
END_TEST

START_TEST(a_loss_starts_at_the_previous_event_of_its_cpu)
{
	struct imported got;

	add_sample(0, 10, 1, 2, 0);
	add_sample(1, 20, 3, 4, 0);
	add_words(PERF_RECORD_LOST, (uint64_t[]){ SWITCH_ID, 5, 30, 0, SWITCH_ID }, 5, "");
	add_sample(0, 30, 2, 1, 0);
	add_words(PERF_RECORD_LOST, (uint64_t[]){ SWITCH_ID, 6 }, 2, "");
	add_sample(1, 40, 4, 3, 0);
	add_words(PERF_LOST_SAMPLES, (uint64_t[]){ 5 + 6 + 7 }, 1, "");
	got = import();
	ck_assert_str_eq(got.events, "10 cpu0 t:1 S > t:2\n10 lost until 30 cpu0 5\n"
				     "20 cpu1 t:3 S > t:4\n20 lost until 40 cpu1 6\n"
				     "30 cpu0 t:2 S > t:1\n30 lost until 40 cpu-1 7\n"
				     "40 cpu1 t:4 S > t:3\n");
	ck_assert_uint_eq(got.source.lost_events, 18);
	ck_assert(!got.result.damaged);
}
END_TEST

START_TEST(a_thread_is_where_it_is_next_seen_until_it_moves)
{
	add_words(PERF_CGROUP, (uint64_t[]){ 70 }, 1, "/a");
	add_sample(0, 10, 1, 2, 70);
	add_sample(0, 15, 1, 0, 71);
	add_sample(0, 20, 2, 1, 71);
	add_sample(0, 30, 1, 2, 71);
	add_sample(0, 40, 2, 1, 99);
	add_words(PERF_CGROUP, (uint64_t[]){ 71 }, 1, "/b/c");
	ck_assert_str_eq(import().events, "10 1 in /a\n10 2 in /b/c\n10 cpu0 t:1 S > t:2\n"
					  "15 wakeup t:1 cpu1\n20 cpu0 t:2 S > t:1\n"
					  "30 1 in /b/c\n30 cpu0 t:1 S > t:2\n"
					  "40 2 in (unknown)\n40 cpu0 t:2 S > t:1\n");
}
END_TEST

START_TEST(the_encoding_of_states_is_known_from_the_first_switch_on)
{
	static const struct {
		const char *release;
		uint32_t tid;	/* of the second switch */
		uint64_t state; /* likewise */
		const char *first;
	} cases[] = {
		{ "5.4.0", 0, 1, "t:1 R" },
		{ "4.15.0", 2, 2, "t:1 R" },
		{ "4.18.0", 2, ZERO_STATE, "t:1 S" },
		{ "5.4.0", 2, 2, "t:1 S" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		style = (struct style){ .piped = true, .reported_states = true };
		style.release = cases[i].release;
		add_sample(0, 10, 1, 2, 0);
		style.state = cases[i].state;
		add_sample(1, 20, cases[i].tid, 3, 0);
		assert_contains(import().events, cases[i].first);
	}
}
END_TEST

START_TEST(a_corrupt_record_is_a_gap)
{
	struct imported got;

	add_sample(0, 10, 1, 2, 0);
	add_sample(100000, 20, 2, 1, 0);
	add_words(PERF_RECORD_SAMPLE, (uint64_t[]){ SWITCH_ID }, 1, "");
	add_sample(0, 30, 1, 2, 0);
	got = import();
	assert_contains(got.events, "10 damaged until 30");
	assert_contains(got.messages, "2 corrupt records");
}
END_TEST

START_TEST(a_file_that_cannot_give_waits_gets_a_command)
{
	add_sample(0, 10, 1, 0, 0);
	assert_contains(import().err.text,
			"has no sched_switch events; record them with: perf record");
	style.period = 100;
	add_two_rings();
	assert_contains(import().err.text, "only a sample of the scheduler's events");
}
END_TEST

TEST_MAIN(every_style_gives_the_same_stream, a_full_packed_record_is_never_the_last_of_a_whole_file,
	  an_unfinished_file_is_salvaged_up_to_where_all_cpus_are, no_cut_goes_unnoticed,
	  a_loss_starts_at_the_previous_event_of_its_cpu,
	  a_thread_is_where_it_is_next_seen_until_it_moves,
	  the_encoding_of_states_is_known_from_the_first_switch_on, a_corrupt_record_is_a_gap,
	  a_file_that_cannot_give_waits_gets_a_command)
