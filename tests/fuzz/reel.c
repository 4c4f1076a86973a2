// SPDX-License-Identifier: Apache-2.0
/*
 * A whole recording, past its checksums. A synthetic one is taken apart, the input is applied to
 * its headers and payloads as a list of edits, and the result is sealed again and replayed. An
 * edit is 5 bytes: a chunk, an action, a 16-bit place and a value.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "format/reader.h"
#include "format/writer.h"
#include "tests/support/synth.h"
#include "tests/support/tape.h"

#define MAX_CHUNKS 16
#define MAX_PAYLOAD_BYTES 16384
#define EDIT_BYTES 5

struct piece {
	struct chunk_header header;
	bool omitted;
	uint8_t payload[MAX_PAYLOAD_BYTES];
};

struct recording {
	struct piece pieces[MAX_CHUNKS];
	size_t count;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void record(const char *path)
{
	struct synth *s = synth_new(&(struct synth_options){ path, .start_ns = NS_PER_S });
	uint32_t web = synth_cgroup(s, NS_PER_S, "/a/web");
	uint32_t cycles = synth_counter(s, NS_PER_S, "cycles", "");

	synth_member(s, NS_PER_S, web, 7);
	for (uint32_t i = 1; i <= 4; i++) {
		uint64_t at = i * NS_PER_S, end = at + NS_PER_S;

		synth_window_open(s, at);
		synth_wakeup(s, 1, at + 10, 7, 0);
		synth_switch(s, 0, at + 20, 0, SYNTH_RUNNING, 7);
		synth_fork(s, 0, at + 30, 7, 10 + i, 0);
		synth_attach(s, 1, at + 40, 10 + i, SYNTH_ROOT);
		synth_migrate(s, 1, at + 50, 10 + i, 0, 1);
		synth_exec(s, 1, at + 60, 10 + i, 10 + i);
		synth_exit(s, 1, at + 70, 10 + i);
		synth_switch(s, 0, at + 80, 7, SYNTH_SLEEPING, 0);
		synth_loss(s, &(struct trace_loss){ 0, LOSS_RING_FULL, at + 90, at + 99, 1 });
		synth_record(s,
			     &(struct record){ RECORD_ERROR, at, .error = { web, 1, 5, 1, "x" } });
		synth_record(s, &(struct record){ RECORD_CPU_STAT, end, .cpu_stat.cgroup = web });
		synth_count(s, end, web, cycles, 1000);
		synth_window_close(s, end);
		(i == 2 ? synth_key : synth_flush)(s, end);
	}
	synth_cgroup_gone(s, 5 * NS_PER_S, web);
	synth_finish(s, 5 * NS_PER_S);
}

static void take_apart(int fd, struct recording *recording)
{
	struct buf payload = { 0 };
	struct reader_item item;
	struct reader *reader;
	struct error err;

	if (reader_new(fd, &reader) < 0)
		abort();
	while (reader_next(reader, &item, &err) > 0 && item.header.kind != CHUNK_INDEX) {
		struct piece *piece = &recording->pieces[recording->count++];

		if (recording->count == MAX_CHUNKS || reader_load(reader, &item, &payload, &err) ||
		    payload.size > MAX_PAYLOAD_BYTES)
			abort();
		piece->header = item.header;
		memcpy(piece->payload, payload.data, payload.size);
	}
	buf_done(&payload);
	reader_free(reader);
}

static void apply(struct recording *recording, const uint8_t edit[EDIT_BYTES])
{
	struct piece *piece = &recording->pieces[edit[0] % recording->count];
	struct chunk_header *header = &piece->header;
	uint64_t *numbers[] = { &header->seq, &header->from_ns, &header->until_ns,
				&header->first_ns, &header->whole_ns };
	size_t place = load_uint(edit + 2, 2, false);

	switch (edit[1] % 8) {
	case 0:
		*numbers[edit[2] % ARRAY_SIZE(numbers)] ^= (uint64_t)edit[4] << edit[3] % 56;
		break;
	case 1:
		header->flags = edit[2] % 8;
		header->file_seq = edit[3];
		header->wall_offset_ns = edit[4];
		break;
	case 2:
		piece->omitted = true;
		break;
	case 3:
		header->payload_bytes = place % MAX_PAYLOAD_BYTES;
		break;
	default:
		piece->payload[place % (header->payload_bytes + 1) % MAX_PAYLOAD_BYTES] = edit[4];
	}
}

static void seal(int fd, const struct recording *recording)
{
	static uint8_t frame[ZSTD_COMPRESSBOUND(MAX_PAYLOAD_BYTES)];
	static ZSTD_CCtx *zstd;
	struct error err;

	zstd = zstd ? zstd : ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		abort();
	for (const struct piece *p = recording->pieces; p < recording->pieces + recording->count;
	     p++) {
		struct chunk chunk = { p->header, frame };
		struct writer *writer;

		if (p->omitted || writer_new(fd, &p->header.identity, p->header.file_seq, &writer))
			continue;
		chunk.header.frame_bytes = ZSTD_compress2(zstd, frame, sizeof(frame), p->payload,
							  p->header.payload_bytes);
		writer_put(writer, &chunk, &err);
		writer_free(writer);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct recording original, edited;
	static char path[32];
	static int fd;
	struct tape tape = { 0 };
	int ret;

	if (!original.count) {
		fd = memfd_create("reel", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		record(path);
		take_apart(fd, &original);
	}
	edited = original;
	for (size_t i = 0; i + EDIT_BYTES <= size; i += EDIT_BYTES)
		apply(&edited, data + i);
	seal(fd, &edited);
	/* Bytes left over ask for a range. */
	if (size % EDIT_BYTES) {
		tape.from_ns = data[size - 1] % 32 * NS_PER_S;
		tape.to_ns = tape.from_ns + data[size - 1] / 32 * NS_PER_S;
	}
	ret = tape_play(&tape, (const char *[]){ path, NULL });
	assert(size || (!ret && tape.runs == 1 && !tape.damaged));
	tape_done(&tape);
	return 0;
}
