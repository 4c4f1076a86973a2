// SPDX-License-Identifier: Apache-2.0
/* The trace codec, on synthetic records. */
#include <stdlib.h>

#include "format/base/buf.h"
#include "format/base/limits.h"
#include "format/codec/codec.h"
#include "tests/support/suite.h"

#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"
#define HEAD(id)                                                                        \
	"name: event\nID: " #id "\nformat:\n" FIELD("unsigned short common_type", 0, 2) \
		FIELD("unsigned char common_flags", 2, 1) FIELD("int common_pid", 4, 4) "\n"
#define MAX_BYTES 400

enum {
	SWITCH = 1,
	WAKEUP,
	MIGRATE,
	OPAQUE,
	UNKNOWN
};

/* Byte 3 is a hole in each. The switch has another, at 36. */
/* clang-format off */
static const char *const formats[] = {
	HEAD(1) FIELD("char prev_comm[16]", 8, 16) FIELD("pid_t prev_pid", 24, 4)
		FIELD("int prev_prio", 28, 4) FIELD("long prev_state", 32, 4)
		FIELD("char next_comm[TASK_COMM_LEN]", 40, 16) FIELD("pid_t next_pid", 56, 4)
		FIELD("int next_prio", 60, 4) "\nprint fmt: \"field %d\"\n",
	HEAD(2) FIELD("char comm[16]", 8, 16) FIELD("pid_t pid", 24, 4) FIELD("int prio", 28, 4)
		FIELD("int target_cpu", 32, 4),
	HEAD(3) FIELD("__data_loc char[] comm", 8, 4) FIELD("pid_t pid", 12, 4)
		FIELD("int prio", 16, 4) FIELD("int dest_cpu", 20, 4),
	HEAD(4) "\tfield:of a kind that nobody has seen\n",
};
/* clang-format on */

struct sample {
	uint32_t cpu;
	uint64_t time_ns;
	size_t size;
	uint8_t data[MAX_BYTES];
};

struct checker {
	struct trace_visitor visitor;
	const struct sample *samples;
	size_t count;
	size_t seen;
	struct trace_loss loss;
};

static struct error err;
static bool big_endian;

static struct trace_encoder *new_encoder(void)
{
	struct trace_encoder *encoder;

	ck_assert_int_eq(trace_encoder_new(big_endian, &encoder), 0);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		assert_ok(trace_encoder_learn(encoder, formats[i], &err), err);
	return encoder;
}

static void store(uint8_t *at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		at[big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

static void store_task(uint8_t *at, uint32_t pid)
{
	memset(at, 'a' + pid % 3, 16);
	store(at + 16, pid, 4);
	store(at + 20, 120, 4);
}

/* @running is the CPU's current task. Sizes and bytes that nothing sets are the caller's. */
static void make_record(struct sample *sample, int type, uint32_t *running, uint32_t task)
{
	store(sample->data, type, 2);
	store(sample->data + 4, *running, 4);
	sample->size = type == SWITCH ? 64 : type == WAKEUP ? 36 : 40;
	if (type == SWITCH) {
		store_task(sample->data + 8, *running);
		store_task(sample->data + 40, *running = task);
	} else if (type == WAKEUP) {
		store_task(sample->data + 8, task);
		store(sample->data + 32, task % 4, 4);
	} else if (type == MIGRATE) {
		store(sample->data + 8, 16 << 16 | 24, 4);
		store(sample->data + 12, task, 4);
		store(sample->data + 16, 120, 4);
		memset(sample->data + 24, 'a' + task % 3, 16);
	}
}

/* Mostly what a kernel would write, with every kind of exception now and then. */
static void make_samples(struct sample *samples, size_t count, uint64_t *seed)
{
	uint32_t running[4] = { 0 }, cpu = 0, tasks = 1 + test_random(seed) % 300;
	uint64_t time_ns = test_random(seed) >> test_random(seed) % 64;

	for (struct sample *sample = samples; sample < samples + count; sample++) {
		uint64_t dice = test_random(seed);

		cpu = dice % 7 ? cpu : test_random(seed) % 4;
		time_ns += dice % 101 ? test_random(seed) % 3000 : test_random(seed);
		*sample = (struct sample){ cpu == 3 ? LIMIT_CPUS - 1 : cpu, .time_ns = time_ns };
		for (size_t i = 0; dice % 11 == 0 && i < MAX_BYTES; i++)
			sample->data[i] = (uint8_t)test_random(seed);
		make_record(sample, 1 + test_random(seed) % (dice % 5 ? 2 : UNKNOWN), &running[cpu],
			    test_random(seed) % tasks);
		if (dice % 13 == 0)
			sample->data[2 + test_random(seed) % 62] ^= 1 << test_random(seed) % 8;
		if (dice % 17 == 0)
			sample->size = test_random(seed) % MAX_BYTES;
	}
}

/* What the specification says comes back: the same, with zeros where no field is. */
static void zero_holes(struct sample *sample)
{
	static const size_t slots_end[] = { [SWITCH] = 64, [WAKEUP] = 36, [MIGRATE] = 24 };
	uint64_t type = load_uint(sample->data, 2, big_endian);

	if (type < SWITCH || type > MIGRATE || sample->size < slots_end[type])
		return;
	sample->data[3] = 0;
	if (type == SWITCH)
		memset(sample->data + 36, 0, 4);
	if (type != MIGRATE)
		memset(sample->data + slots_end[type], 0, 256 - slots_end[type]);
}

static int check_event(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		       const void *data, size_t size)
{
	struct checker *checker = container_of(visitor, struct checker, visitor);
	struct sample expected;

	if (checker->seen++ >= checker->count)
		return checker->samples ? -ERANGE : 0;
	expected = checker->samples[checker->seen - 1];
	zero_holes(&expected);
	if (cpu != expected.cpu || time_ns != expected.time_ns || size != expected.size ||
	    memcmp(data, expected.data, size) != 0)
		ck_abort_msg("record %zu came back changed", checker->seen - 1);
	return 0;
}

static int keep_loss(struct trace_visitor *visitor, const struct trace_loss *loss)
{
	container_of(visitor, struct checker, visitor)->loss = *loss;
	return 0;
}

/* Without @samples, records are only counted. */
static struct checker expect(const struct sample *samples, size_t count)
{
	return (struct checker){ { check_event, keep_loss }, samples, .count = count };
}

static struct lane_batch encode(struct trace_encoder *encoder, const struct sample *samples,
				size_t count)
{
	struct lane_batch batch;

	for (const struct sample *s = samples; s < samples + count; s++)
		if (trace_encoder_add(encoder, s->cpu, s->time_ns, s->data, s->size) < 0)
			ck_abort_msg("cannot add record %zu", (size_t)(s - samples));
	ck_assert_int_eq(trace_encoder_finish(encoder, &batch), 0);
	return batch;
}

START_TEST(random_records_come_back)
{
	static struct sample samples[3000];

	for (uint64_t round = 0; round < 40; round++) {
		struct trace_encoder *encoder;
		uint64_t seed = round;

		big_endian = round & 1;
		encoder = new_encoder();
		for (int chunk = 0; chunk < 3; chunk++) {
			size_t count = test_random(&seed) % ARRAY_SIZE(samples);
			struct checker checker = expect(samples, count);
			struct lane_batch batch;

			make_samples(samples, count, &seed);
			batch = encode(encoder, samples, count);
			assert_ok(trace_decode(batch.payload, batch.size, &checker.visitor, &err),
				  err);
			ck_assert_uint_eq(checker.seen, count);
			ck_assert_uint_eq(batch.items, count);
		}
		trace_encoder_free(encoder);
	}
}
END_TEST

START_TEST(pids_and_types_that_share_their_low_bits_stay_apart)
{
	static struct sample samples[60];
	struct checker checker = expect(samples, ARRAY_SIZE(samples));
	struct trace_encoder *encoder = new_encoder();
	uint32_t running = 0;
	struct lane_batch batch;

	for (uint32_t i = 0; i < ARRAY_SIZE(samples); i++) {
		make_record(&samples[i], i % 2 ? SWITCH : WAKEUP, &running, 7 + (i % 5 << 16));
		samples[i].data[3] = 0xff;
		if (i % 3 == 0)
			store(samples[i].data, SWITCH + (1 << 15), 2);
	}
	batch = encode(encoder, samples, ARRAY_SIZE(samples));
	assert_ok(trace_decode(batch.payload, batch.size, &checker.visitor, &err), err);
	ck_assert_uint_eq(checker.seen, ARRAY_SIZE(samples));
	trace_encoder_free(encoder);
}
END_TEST

START_TEST(a_steady_pattern_costs_three_bytes_a_record)
{
	static struct sample samples[10000];
	struct trace_encoder *encoder = new_encoder();
	uint32_t running = 0;
	struct lane_batch batch;

	for (uint32_t i = 0; i < ARRAY_SIZE(samples); i++) {
		samples[i].time_ns = i * 1000;
		make_record(&samples[i], i % 2 ? SWITCH : WAKEUP, &running, 1 + i / 2 % 5);
	}
	batch = encode(encoder, samples, ARRAY_SIZE(samples));
	/* A form, and the two halves of a time. The tables take the rest. */
	ck_assert_uint_lt(batch.size, 3 * ARRAY_SIZE(samples) + 400);
	trace_encoder_free(encoder);
}
END_TEST

START_TEST(losses_come_back_and_count_in_the_span)
{
	const struct trace_loss loss = { 5, LOSS_STALLED, 100, 900, 77 };
	const struct sample sample = { 1, 500, 3, "abc" };
	struct checker checker = expect(&sample, 1);
	struct trace_encoder *encoder = new_encoder();
	struct lane_batch batch;

	ck_assert_int_eq(trace_encoder_add_loss(encoder, &loss), 0);
	batch = encode(encoder, &sample, 1);
	ck_assert_uint_eq(batch.items, 2);
	ck_assert_uint_eq(batch.first_ns, 100);
	ck_assert_uint_eq(batch.last_ns, 900);
	assert_ok(trace_decode(batch.payload, batch.size, &checker.visitor, &err), err);
	ck_assert(!memcmp(&checker.loss, &loss, sizeof(loss)));
	checker = expect(&sample, 0);
	ck_assert_int_eq(trace_decode(batch.payload, batch.size, &checker.visitor, &err), -ERANGE);
	trace_encoder_free(encoder);
}
END_TEST

START_TEST(keeps_within_its_limits)
{
	static uint8_t data[TRACE_MAX_RECORD_BYTES + 1];
	struct trace_encoder *encoder = new_encoder();

	ck_assert_int_eq(trace_encoder_add(encoder, LIMIT_CPUS, 0, data, 8), -EINVAL);
	ck_assert_int_eq(trace_encoder_add(encoder, 0, 0, data, sizeof(data)), -EINVAL);
	ck_assert_int_eq(trace_encoder_add_loss(encoder, &(struct trace_loss){ .cpu = LIMIT_CPUS }),
			 -EINVAL);
	ck_assert_int_eq(trace_encoder_learn(encoder, "name: x\nID: 65536\n", &err), -EBADMSG);

	/* Filled past all advice, with small records and then with large ones. */
	for (int large = 0; large < 2; large++) {
		struct checker checker = expect(NULL, 0);
		struct lane_batch batch;
		uint32_t count = 0;
		int ret;

		ck_assert(!trace_encoder_is_full(encoder));
		do {
			store(data + 2, large ? count : 0, 4);
			ret = trace_encoder_add(encoder, count % 2, UINT64_MAX - count, data,
						large ? TRACE_MAX_RECORD_BYTES : 8);
		} while (!ret && ++count);
		ck_assert_int_eq(ret, -ENOBUFS);
		ck_assert(trace_encoder_is_full(encoder));
		ck_assert_int_eq(trace_encoder_finish(encoder, &batch), 0);
		ck_assert_uint_le(batch.size, LIMIT_CHUNK_BYTES);
		assert_ok(trace_decode(batch.payload, batch.size, &checker.visitor, &err), err);
		ck_assert_uint_eq(checker.seen, count);
	}
	trace_encoder_free(encoder);
}
END_TEST

START_TEST(a_cut_or_changed_payload_is_refused_or_stays_in_bounds)
{
	struct checker checker = expect(NULL, 0);
	struct trace_encoder *encoder = new_encoder();
	struct sample samples[40];
	struct lane_batch batch;
	uint64_t seed = 3;
	size_t refused = 0;
	uint8_t *copy;

	make_samples(samples, ARRAY_SIZE(samples), &seed);
	trace_encoder_add_loss(encoder, &(struct trace_loss){ 5, LOSS_STALLED, 100, 900, 77 });
	batch = encode(encoder, samples, ARRAY_SIZE(samples));
	copy = memcpy(malloc(batch.size), batch.payload, batch.size);
	for (size_t size = 1; size < batch.size; size++)
		ck_assert_int_eq(trace_decode(copy, size, &checker.visitor, &err), -EBADMSG);
	for (size_t bit = 0; bit < 8 * batch.size; bit++) {
		int ret;

		copy[bit / 8] ^= 1 << bit % 8;
		ret = trace_decode(copy, batch.size, &checker.visitor, &err);
		if (ret && ret != -EBADMSG)
			ck_abort_msg("bit %zu: %s", bit, err.text);
		refused += ret < 0;
		copy[bit / 8] ^= 1 << bit % 8;
	}
	/* At the least, any change to the size of a column is. */
	ck_assert_uint_ge(refused, 18 * 7);
	free(copy);
	trace_encoder_free(encoder);
}
END_TEST

/* The example in docs/codec.md. */
START_TEST(decodes_the_specified_example)
{
	static const char payload[] =
		"\x00"
		"\x00\x2c\x30\x02\x02\x00\x00\x00\x00\x02\x02\x00\x00\x00\x02\x00\x00\x00"
		"\x04\x08\x00\x20\x24\x00\x00\x00"
		"\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
		"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
		"bbbbbbbbbbbbbbbb\x04\0\0\0\x78\0\0\0"
		"\x07\x05"
		"\x01\x02"
		"\x00\x01"
		"\x03\x00"
		"\xe8\x0a";
	struct sample samples[] = { { 1, .time_ns = 1000 }, { 1, .time_ns = 1010 } };
	struct checker checker = expect(samples, 2);
	uint32_t running = 0;

	make_record(&samples[0], WAKEUP, &running, 4);
	make_record(&samples[1], WAKEUP, &running, 4);
	assert_ok(trace_decode(payload, sizeof(payload) - 1, &checker.visitor, &err), err);
	ck_assert_uint_eq(checker.seen, 2);
}
END_TEST

TEST_MAIN(random_records_come_back, pids_and_types_that_share_their_low_bits_stay_apart,
	  a_steady_pattern_costs_three_bytes_a_record, losses_come_back_and_count_in_the_span,
	  keeps_within_its_limits, a_cut_or_changed_payload_is_refused_or_stays_in_bounds,
	  decodes_the_specified_example)
