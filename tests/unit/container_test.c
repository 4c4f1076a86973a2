// SPDX-License-Identifier: Apache-2.0
/* Lanes, the writer and the reader together. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/base/limits.h"
#include "format/lane.h"
#include "format/reader.h"
#include "format/writer.h"
#include "tests/support/suite.h"

#define CHUNKS 5
#define ALL_CHUNKS ((1U << CHUNKS) - 1)
#define VERSION_AT 16
#define INCOMPATIBLE_AT 18
#define COMPATIBLE_AT 22
#define KIND_AT 26
#define UNTIL_AT 80
#define PAYLOAD_BYTES_AT 116

static const size_t payload_sizes[CHUNKS] = { 40, 0, 700, 90, 300 };
static const struct reel_identity identity = { { 1, 2, 3 }, { 4, 5, 6 } };
static struct error err;
static struct writer *writer;
static struct lane *lane;
static struct chunk_header last_put;
static int sink_failure;
static int fd;
static struct buf file, copy, loaded;
static uint64_t starts[CHUNKS + 1]; /* the last is that of the index */

static int put(struct chunk_sink *sink, const struct chunk *chunk)
{
	(void)sink;
	last_put = chunk->header;
	return sink_failure ? sink_failure : writer_put(writer, chunk, &err);
}

static void begin(void)
{
	static struct chunk_sink sink = { put };

	fd = open(test_path("a.reel"), O_RDWR | O_CREAT, 0600);
	ck_assert_int_eq(writer_new(fd, &identity, 7, &writer), 0);
	ck_assert_int_eq(lane_new(CHUNK_STATE, &sink, &lane), 0);
}

static void slurp(void)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);

	ck_assert(buf_reserve(&file, size));
	ck_assert_int_eq(pread(fd, file.data, size, 0), size);
	file.size = size;
}

/* Text of 16 letters, so that zstd both compresses it and leaves it long. */
static const uint8_t *payload_of(uint64_t seq)
{
	static uint8_t payload[1024];

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = (uint8_t)('a' + test_random(&seq) % 16);
	return payload;
}

static int put_numbered(uint64_t seq)
{
	return lane_put(lane, &(struct lane_batch){ payload_of(seq), payload_sizes[seq], NULL, 0, 1,
						    seq % 3 ? 0 : CHUNK_KEYFRAME, 100 * seq + 1,
						    100 * seq + 2, 100 * seq + 100, -5 });
}

static void make_file(void)
{
	begin();
	for (uint64_t seq = 0; seq < CHUNKS; seq++) {
		assert_ok(put_numbered(seq), err);
		starts[seq + 1] = writer_size_bytes(writer);
	}
	assert_ok(writer_finish(writer, &err), err);
	slurp();
}

struct outcome {
	unsigned int found; /* a bit for each chunk that was read */
	unsigned int chunks;
	unsigned int junk;
	unsigned int cuts;
	int ret;
};

/* Plain conditions, since each of Check's assertions costs a system call. */
static void load(struct reader *reader, const struct reader_item *item, struct outcome *outcome)
{
	const struct chunk_header *header = &item->header;
	uint64_t seq = header->seq;

	if (reader_load(reader, item, &loaded, &err) == -EBADMSG) {
		outcome->junk++;
		return;
	}
	if (header->kind == CHUNK_INDEX)
		return;
	if (seq >= CHUNKS || loaded.size != payload_sizes[seq] ||
	    memcmp(loaded.data, payload_of(seq), loaded.size) != 0 ||
	    memcmp(&header->identity, &identity, sizeof(identity)) != 0 || header->file_seq != 7 ||
	    header->from_ns != 100 * seq || header->until_ns != 100 * seq + 100 ||
	    header->first_ns != 100 * seq + 1 || header->wall_offset_ns != -5 ||
	    header->whole_ns != (seq ? 100 * seq - 97 : 0) || header->items != 1 ||
	    header->flags != (seq % 3 ? 0 : CHUNK_KEYFRAME))
		ck_abort_msg("the chunk at %llu differs", (unsigned long long)item->offset);
	outcome->found |= 1U << seq;
	outcome->chunks++;
}

static struct outcome read_bytes(const uint8_t *data, size_t size)
{
	struct outcome outcome = { 0 };
	struct reader_item item;
	struct reader *reader;

	if (pwrite(fd, data, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) < 0 ||
	    reader_new(fd, &reader) < 0)
		ck_abort_msg("cannot make the file");
	while ((outcome.ret = reader_next(reader, &item, &err)) > 0) {
		outcome.junk += item.type == READER_JUNK;
		outcome.cuts += item.type == READER_CUT;
		if (item.type == READER_CHUNK)
			load(reader, &item, &outcome);
	}
	reader_free(reader);
	return outcome;
}

static unsigned int chunks_before(size_t offset)
{
	unsigned int count = 0;

	while (count < CHUNKS && starts[count + 1] <= offset)
		count++;
	return count;
}

static bool is_boundary(size_t offset)
{
	return starts[chunks_before(offset)] == offset;
}

/* A copy of the file with a field of the third chunk's header changed, and a right checksum. */
static struct outcome read_forged(size_t at, uint64_t value, size_t size)
{
	buf_clear(&copy);
	buf_put(&copy, file.data, file.size);
	copy.size = starts[2] + at;
	buf_put_le(&copy, value, size);
	copy.size = starts[2] + CHUNK_HEADER_BYTES - 8;
	ck_assert_ptr_nonnull(copy.data);
	buf_put_le(&copy, XXH64(copy.data + starts[2], CHUNK_HEADER_BYTES - 8, 0), 8);
	return read_bytes(copy.data, file.size);
}

START_TEST(a_recording_is_valid_zstd_and_ends_with_its_keys)
{
	static uint8_t plain[4096];
	const uint8_t *index = plain;

	make_file();
	for (size_t i = 0; i < CHUNKS; i++)
		index += payload_sizes[i];
	ck_assert_uint_eq(ZSTD_decompress(plain, sizeof(plain), file.data, file.size),
			  index - plain + 32);
	ck_assert_uint_eq(load_uint(index, 8, false), 0);
	ck_assert_uint_eq(load_uint(index + 16, 8, false), starts[3]);
	ck_assert_uint_eq(load_uint(index + 24, 8, false), 300);
	ck_assert_uint_eq(read_bytes(file.data, file.size).found, ALL_CHUNKS);
}
END_TEST

START_TEST(a_cut_at_any_byte_costs_only_the_rest)
{
	make_file();
	for (size_t size = 0; size < file.size; size++) {
		struct outcome outcome = read_bytes(file.data, size);

		ck_assert_msg(outcome.found == (1U << chunks_before(size)) - 1 && !outcome.junk &&
				      outcome.cuts == !is_boundary(size),
			      "cut at %zu", size);
	}
}
END_TEST

START_TEST(a_file_joined_to_one_cut_at_any_byte_reads_whole)
{
	make_file();
	for (size_t size = 0; size < file.size; size++) {
		struct outcome outcome;

		buf_clear(&copy);
		buf_put(&copy, file.data, size);
		buf_put(&copy, file.data, file.size);
		outcome = read_bytes(copy.data, copy.size);
		ck_assert_msg(outcome.chunks == chunks_before(size) + CHUNKS && !outcome.cuts &&
				      outcome.junk == !is_boundary(size),
			      "cut at %zu", size);
	}
}
END_TEST

START_TEST(any_flipped_bit_is_detected_or_harmless)
{
	make_file();
	for (size_t bit = 0; bit < 8 * file.size; bit++) {
		unsigned int hit = 1U << chunks_before(bit / 8);
		struct outcome outcome;

		file.data[bit / 8] ^= 1 << bit % 8;
		outcome = read_bytes(file.data, file.size);
		file.data[bit / 8] ^= 1 << bit % 8;
		if (outcome.ret < 0 || (outcome.found | hit) != (ALL_CHUNKS | hit) ||
		    (outcome.found != ALL_CHUNKS && outcome.junk != 1))
			ck_abort_msg("bit %zu", bit);
	}
}
END_TEST

START_TEST(junk_of_any_length_is_stepped_over)
{
	make_file();
	/* Lengths that put the next sync mark across the end of the reader's window. */
	for (size_t length = 1; length < 9000; length += length % 4000 < 200 ? 1 : 190) {
		struct outcome outcome;

		buf_clear(&copy);
		buf_put(&copy, file.data, starts[length % 2]);
		for (size_t i = 0; i < length; i++)
			buf_put_u8(&copy,
				   length % 3 ? 0 : (uint8_t)CHUNK_SYNC[i % CHUNK_SYNC_BYTES]);
		buf_put(&copy, file.data + starts[length % 2], file.size - starts[length % 2]);
		outcome = read_bytes(copy.data, copy.size);
		ck_assert_msg(outcome.found == ALL_CHUNKS && outcome.junk == 1 &&
				      reader_recognizes(copy.data, copy.size),
			      "%zu bytes", length);
	}
	ck_assert(!reader_recognizes("a text about perfreel itself", 28));
	ck_assert(reader_recognizes(file.data, 20));
}
END_TEST

START_TEST(headers_without_frames_are_one_stretch_of_junk)
{
	struct outcome outcome;

	make_file();
	for (int i = 0; i < 20000; i++)
		buf_put(&copy, file.data + starts[2], CHUNK_HEADER_BYTES);
	buf_put(&copy, file.data, file.size);
	outcome = read_bytes(copy.data, copy.size);
	ck_assert_uint_eq(outcome.found, ALL_CHUNKS);
	ck_assert_uint_eq(outcome.junk, 1);
}
END_TEST

START_TEST(newer_files_are_read_or_refused_by_name)
{
	struct outcome outcome;

	make_file();
	ck_assert_int_eq(read_forged(VERSION_AT, 2, 2).ret, -ENOTSUP);
	assert_contains(err.text, "version 2");
	ck_assert_int_eq(read_forged(INCOMPATIBLE_AT, 0x40, 4).ret, -ENOTSUP);
	assert_contains(err.text, "0x40");
	ck_assert_uint_eq(read_forged(COMPATIBLE_AT, 0x40, 4).found, ALL_CHUNKS);
	outcome = read_forged(KIND_AT, 9, 1);
	ck_assert_uint_eq(outcome.found, ALL_CHUNKS & ~4U);
	ck_assert_uint_eq(outcome.junk, 0);

	buf_clear(&copy);
	buf_put(&copy, file.data, CHUNK_HEADER_BYTES - 8);
	copy.data[4] += 8;
	buf_put_le(&copy, UINT64_MAX, 8);
	ck_assert_ptr_nonnull(copy.data);
	buf_put_le(&copy, XXH64(copy.data, copy.size, 0), 8);
	buf_put(&copy, file.data + CHUNK_HEADER_BYTES, file.size - CHUNK_HEADER_BYTES);
	ck_assert_uint_eq(read_bytes(copy.data, copy.size).found, ALL_CHUNKS);
}
END_TEST

START_TEST(a_valid_checksum_excuses_nothing)
{
	make_file();
	ck_assert_uint_eq(read_forged(UNTIL_AT, LIMIT_TIME_NS, 8).junk, 1);
	ck_assert_uint_eq(read_forged(UNTIL_AT, 199, 8).junk, 1);
	ck_assert_uint_eq(read_forged(VERSION_AT, 0, 2).junk, 1);
	ck_assert_uint_eq(read_forged(PAYLOAD_BYTES_AT, 699, 4).junk, 1);
	ck_assert_uint_eq(read_forged(PAYLOAD_BYTES_AT, 701, 4).junk, 1);
	ck_assert_uint_eq(read_forged(PAYLOAD_BYTES_AT, LIMIT_CHUNK_BYTES, 4).junk, 1);
	ck_assert_uint_lt(loaded.capacity, 4096);
}
END_TEST

START_TEST(the_writer_stays_within_the_ratio_that_readers_allow)
{
	static uint8_t zeros[LIMIT_CHUNK_BYTES + 1];
	struct lane_batch batch = { .payload = zeros, .size = sizeof(zeros) };
	struct reader_item item;
	struct reader *reader;

	begin();
	ck_assert_int_eq(lane_put(lane, &batch), -EMSGSIZE);
	for (batch.size = LIMIT_CHUNK_BYTES; batch.size; batch.size /= 3)
		assert_ok(lane_put(lane, &batch), err);
	ck_assert_int_eq(reader_new(fd, &reader), 0);
	for (size_t size = LIMIT_CHUNK_BYTES; size; size /= 3) {
		ck_assert_int_eq(reader_next(reader, &item, &err), 1);
		ck_assert_int_eq(item.type, READER_CHUNK);
		assert_ok(reader_load(reader, &item, &loaded, &err), err);
		ck_assert(loaded.size == size && !memcmp(loaded.data, zeros, size));
	}
	reader_free(reader);
}
END_TEST

/* Two alphabets of 16 letters take 4 bits a letter apart, and 5 together. */
START_TEST(the_parts_between_seams_are_coded_apart)
{
	static uint8_t text[16384];
	const size_t seams[] = { 0, 10, sizeof(text) / 2, sizeof(text) / 2, sizeof(text) };
	struct lane_batch batch = { text, sizeof(text), seams, .seam_count = ARRAY_SIZE(seams) };
	struct reader_item item;
	struct reader *reader;
	uint64_t seed = 1;

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (uint8_t)((i < sizeof(text) / 2 ? 'a' : 'A') + test_random(&seed) % 16);
	begin();
	assert_ok(lane_put(lane, &batch), err);
	ck_assert_uint_lt(last_put.frame_bytes, sizeof(text) * 9 / 16);
	ck_assert_int_eq(reader_new(fd, &reader), 0);
	ck_assert_int_eq(reader_next(reader, &item, &err), 1);
	assert_ok(reader_load(reader, &item, &loaded, &err), err);
	ck_assert(loaded.size == sizeof(text) && !memcmp(loaded.data, text, sizeof(text)));
	reader_free(reader);
}
END_TEST

static void expect_span(uint64_t until_ns, uint64_t seq, uint8_t flags, uint64_t want_from_ns,
			uint64_t want_until_ns)
{
	assert_ok(lane_put(lane, &(struct lane_batch){ .until_ns = until_ns }), err);
	ck_assert_uint_eq(last_put.seq, seq);
	ck_assert_uint_eq(last_put.flags, flags);
	ck_assert_uint_eq(last_put.from_ns, want_from_ns);
	ck_assert_uint_eq(last_put.until_ns, want_until_ns);
}

START_TEST(a_lane_vouches_for_no_time_that_it_paused_or_dropped)
{
	begin();
	lane_resume(lane, 10);
	expect_span(0, 0, 0, 10, 10);
	expect_span(20, 1, 0, 10, 20);
	lane_resume(lane, 50);
	expect_span(60, 2, 0, 50, 60);
	sink_failure = -ENOBUFS;
	ck_assert_int_eq(lane_put(lane, &(struct lane_batch){ .until_ns = 70 }), -ENOBUFS);
	ck_assert_int_eq(lane_put(lane, &(struct lane_batch){ .items = 1, .last_ns = 85 }),
			 -ENOBUFS);
	sink_failure = 0;
	expect_span(80, 3, CHUNK_AFTER_DROP, 86, 86);
	expect_span(90, 4, 0, 86, 90);
	lane_drop(lane, 94);
	expect_span(99, 5, CHUNK_AFTER_DROP, 95, 99);
}
END_TEST

START_TEST(a_failed_write_leaves_whole_chunks)
{
	struct rlimit old, limit;
	int ret, finished;

	begin();
	assert_ok(put_numbered(0), err);
	assert_ok(put_numbered(1), err);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &old);
	limit = (struct rlimit){ writer_size_bytes(writer) + 140, old.rlim_max };
	setrlimit(RLIMIT_FSIZE, &limit);
	ret = put_numbered(2);
	finished = writer_finish(writer, &err);
	setrlimit(RLIMIT_FSIZE, &old);
	ck_assert_int_eq(ret, -EFBIG);
	ck_assert_int_eq(finished, -EFBIG);
	ck_assert_uint_eq(lseek(fd, 0, SEEK_END), limit.rlim_cur - 140);
	ck_assert_uint_eq(writer_size_bytes(writer), limit.rlim_cur - 140);
}
END_TEST

START_TEST(a_locked_file_is_live_and_may_shrink)
{
	struct reader_item first, item;
	struct reader *reader;
	int other;

	make_file();
	other = open(test_path("a.reel"), O_RDONLY);
	ck_assert_int_eq(reader_new(other, &reader), 0);
	ck_assert(!reader_is_live(reader));
	reader_free(reader);
	ck_assert_int_eq(flock(fd, LOCK_EX | LOCK_NB), 0);
	ck_assert_int_eq(reader_new(other, &reader), 0);
	ck_assert(reader_is_live(reader));
	ck_assert_int_eq(ftruncate(fd, (off_t)starts[1] + 140), 0);
	ck_assert_int_eq(reader_next(reader, &first, &err), 1);
	ck_assert_int_eq(reader_next(reader, &item, &err), 1);
	ck_assert_int_eq(item.type, READER_CUT);
	ck_assert_int_eq(ftruncate(fd, 150), 0);
	ck_assert_int_eq(reader_load(reader, &first, &loaded, &err), -EBADMSG);
	assert_contains(err.text, "changed");
	close(other);
	ck_assert_int_eq(reader_load(reader, &first, &loaded, &err), -EBADF);
	reader_free(reader);
}
END_TEST

TEST_MAIN(a_recording_is_valid_zstd_and_ends_with_its_keys, a_cut_at_any_byte_costs_only_the_rest,
	  a_file_joined_to_one_cut_at_any_byte_reads_whole, any_flipped_bit_is_detected_or_harmless,
	  junk_of_any_length_is_stepped_over, headers_without_frames_are_one_stretch_of_junk,
	  newer_files_are_read_or_refused_by_name, a_valid_checksum_excuses_nothing,
	  the_writer_stays_within_the_ratio_that_readers_allow,
	  the_parts_between_seams_are_coded_apart,
	  a_lane_vouches_for_no_time_that_it_paused_or_dropped, a_failed_write_leaves_whole_chunks,
	  a_locked_file_is_live_and_may_shrink)
