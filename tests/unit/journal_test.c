// SPDX-License-Identifier: Apache-2.0
#include "record/output/journal.h"

#include <pthread.h>
#include <zstd.h>

#include "format/base/limits.h"
#include "tests/support/suite.h"

#define MAX_CHUNKS 64
#define RECORDS_PER_THREAD 30000

static struct journal *journal;
static struct chunk_header headers[MAX_CHUNKS];
static struct record_list lists[MAX_CHUNKS];
static size_t chunks;
static int failure;

static int put(struct chunk_sink *sink, const struct chunk *chunk)
{
	static uint8_t payload[1 << 20];
	size_t size =
		ZSTD_decompress(payload, sizeof(payload), chunk->frame, chunk->header.frame_bytes);
	struct error err;

	(void)sink;
	if (failure)
		return failure;
	ck_assert_uint_lt(chunks, MAX_CHUNKS);
	headers[chunks] = chunk->header;
	assert_ok(record_list_decode(&lists[chunks++], payload, size, &err), err);
	return 0;
}

static void begin(void)
{
	static struct chunk_sink sink = { put };

	ck_assert_int_eq(journal_new(&sink, 100, 7, &journal), 0);
}

static void add_gone(uint64_t time_ns, uint32_t id)
{
	journal_add(journal, &(struct record){ RECORD_CGROUP_GONE, time_ns, .gone = { id } });
}

START_TEST(a_key_starts_a_chunk_and_restates_the_latest_facts)
{
	begin();
	journal_fact(journal, 100, "host", "old");
	journal_begin_keyframe(journal, 100);
	journal_fact(journal, 110, "cpus", "2");
	journal_fact(journal, 120, "host", "new");
	journal_flush(journal, 200, false);
	add_gone(201, 9);
	journal_set_wall_offset(journal, -3);
	journal_begin_keyframe(journal, 202);
	journal_flush(journal, 300, true);
	journal_free(journal);

	ck_assert_uint_eq(chunks, 3);
	ck_assert(headers[0].flags == CHUNK_KEYFRAME && headers[0].wall_offset_ns == 7);
	ck_assert(headers[0].from_ns == 100 && headers[0].until_ns == 200);
	ck_assert(headers[1].flags == 0 && headers[1].until_ns == 200 && lists[1].count == 1);
	ck_assert(headers[2].flags == (CHUNK_KEYFRAME | CHUNK_LAST) &&
		  headers[2].wall_offset_ns == -3);
	ck_assert_uint_eq(lists[2].count, 2);
	ck_assert_str_eq(lists[2].records[0].fact.value, "new");
	ck_assert_str_eq(lists[2].records[1].fact.key, "cpus");
}
END_TEST

START_TEST(repeated_errors_are_counted_and_none_is_lost)
{
	uint64_t total = 0;

	begin();
	for (uint64_t i = 0; i < 5; i++)
		journal_error(journal, 110 + i, 3, 1, "open", EMFILE);
	journal_error(journal, 120, 3, 1, "read", EMFILE);
	journal_flush(journal, 200, false);
	ck_assert_uint_eq(lists[0].count, 2);
	ck_assert_uint_eq(lists[0].records[0].time_ns, 110);
	ck_assert_uint_eq(lists[0].records[0].error.count, 5);
	ck_assert_uint_eq(lists[0].records[0].error.errnum, EMFILE);

	for (uint32_t i = 0; i < 3000; i++)
		journal_error(journal, 210, i / 3, 1, "open", ENOENT);
	journal_flush(journal, 300, false);
	ck_assert_uint_eq(lists[1].count, 1000);
	for (size_t i = 0; i < lists[1].count; i++)
		total += lists[1].records[i].error.count;
	ck_assert_uint_eq(total, 3000);
}
END_TEST

START_TEST(a_record_out_of_range_does_not_spoil_its_chunk)
{
	begin();
	add_gone(110, 0);
	add_gone(120, 4);
	journal_error(journal, 130, 0, LIMIT_COUNTER_EVENTS + 1, "open", EIO);
	journal_flush(journal, 200, false);
	ck_assert_uint_eq(lists[0].count, 3);
	ck_assert_uint_eq(lists[0].records[0].gone.id, 4);
	ck_assert_uint_eq(lists[0].records[1].error.errnum, ERANGE);
}
END_TEST

START_TEST(a_drop_calls_for_a_key)
{
	begin();
	ck_assert(!journal_needs_keyframe(journal));
	failure = -ENOBUFS;
	add_gone(110, 1);
	journal_flush(journal, 200, false);
	ck_assert(journal_needs_keyframe(journal));
	failure = 0;
	journal_begin_keyframe(journal, 200);
	journal_flush(journal, 300, false);
	ck_assert(!journal_needs_keyframe(journal));
	ck_assert_uint_eq(headers[0].flags, CHUNK_KEYFRAME | CHUNK_AFTER_DROP);
	ck_assert_uint_eq(headers[0].from_ns, 200);
}
END_TEST

static void *add_many(void *unused)
{
	for (uint32_t id = 1; id <= RECORDS_PER_THREAD; id++)
		add_gone(150, id);
	return unused;
}

START_TEST(threads_add_at_once_and_chunks_close_by_size)
{
	uint64_t sum = 0;
	pthread_t thread;

	begin();
	ck_assert_int_eq(pthread_create(&thread, NULL, add_many, NULL), 0);
	add_many(NULL);
	pthread_join(thread, NULL);
	journal_flush(journal, 200, false);
	ck_assert_uint_gt(chunks, 1);
	for (size_t i = 0; i < chunks; i++) {
		ck_assert_uint_eq(headers[i].until_ns, i + 1 < chunks ? 100 : 200);
		for (size_t j = 0; j < lists[i].count; j++)
			sum += lists[i].records[j].gone.id;
	}
	ck_assert_uint_eq(sum, RECORDS_PER_THREAD * (RECORDS_PER_THREAD + 1ULL));
}
END_TEST

TEST_MAIN(a_key_starts_a_chunk_and_restates_the_latest_facts,
	  repeated_errors_are_counted_and_none_is_lost,
	  a_record_out_of_range_does_not_spoil_its_chunk, a_drop_calls_for_a_key,
	  threads_add_at_once_and_chunks_close_by_size)
