// SPDX-License-Identifier: Apache-2.0
/*
 * A whole recording, past its checksums. A synthetic one is taken apart, the input is applied to
 * its headers and payloads as a list of edits, and the result is sealed again and analyzed,
 * inspected or cut. An edit is 5 bytes: a chunk, an action, a 16-bit place and a value.
 */
#include <getopt.h>
#include <zstd.h>

#include "analyze/cli/command.h"
#include "analyze/input/cut/cut.h"
#include "analyze/input/open.h"
#include "format/reader.h"
#include "format/writer.h"
#include "tests/fuzz/support/rig.h"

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

static void insert(struct piece *piece, uint8_t *at, size_t count, uint8_t value)
{
	if (piece->header.payload_bytes + count >= MAX_PAYLOAD_BYTES)
		return;
	memmove(at + count, at, (size_t)(piece->payload + piece->header.payload_bytes - at));
	memset(at, value, count);
	piece->header.payload_bytes += count;
}

static void apply(struct recording *recording, const uint8_t edit[EDIT_BYTES])
{
	size_t count = max_u64(recording->count, 1);
	struct piece *piece = &recording->pieces[edit[0] % count];
	struct chunk_header *header = &piece->header;
	uint64_t *numbers[] = { &header->seq, &header->from_ns, &header->until_ns,
				&header->first_ns, &header->whole_ns };
	size_t place = load_uint(edit + 2, 2, false);
	uint8_t *at = piece->payload + place % (header->payload_bytes + 1) % MAX_PAYLOAD_BYTES;

	switch (edit[1] % 16) {
	case 0:
		*numbers[edit[2] % ARRAY_SIZE(numbers)] ^= (uint64_t)edit[4] << edit[3] % 64;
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
	case 4:
		*piece = recording->pieces[edit[2] % count];
		header->seq += edit[3] % 8;
		header->identity.run_id[0] += edit[4] % 2;
		break;
	case 5:
		header->wall_offset_ns = (int64_t)((uint64_t)(int8_t)edit[4] << edit[3] % 64);
		break;
	case 6:
		insert(piece, at, 1 + edit[1] / 16 % 9, edit[4]);
		break;
	case 7:
		*at = (uint8_t)(*at + edit[4] % 8 - 4);
		break;
	case 8:
		/* Most of a keyframe is format text, so count from the end. */
		if (header->payload_bytes)
			piece->payload[header->payload_bytes - 1 -
				       edit[2] % header->payload_bytes] = edit[4];
		break;
	default:
		*at = edit[4];
	}
}

static void seal(int fd, const struct recording *recording)
{
	static uint8_t frame[ZSTD_COMPRESSBOUND(MAX_PAYLOAD_BYTES)];
	static ZSTD_CCtx *zstd;
	struct error err;

	zstd = zstd ? zstd : ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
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

static void inspect(int (*command)(int, char **, struct error *), char *path)
{
	char name[] = "inspect";
	struct error err;

	optind = 0;
	command(2, (char *[]){ name, path, NULL }, &err);
}

/* Whatever was cut can be analyzed, if the original can. */
static void cut(char *path, const struct input_options *options, uint8_t choice)
{
	struct pipeline_options range = rig_options(choice % 32);
	struct cut_options wanted = { range.from, range.to, .redact = choice / 32 % 2,
				      .quiet = true };
	struct input_list inputs = { 0 };
	struct error err = { "" };
	static struct rig_file out;
	struct cut_result result;
	int ret = input_list_open(&inputs, &path, 1, options, &err);

	rig_fill(&out, "", 0);
	if (!ret)
		ret = cut_write(&inputs, &wanted, out.fd, &result, &err);
	input_list_done(&inputs);
	require(!ret || err.text[0]);
	if (!ret && rig_analyze(out.path, options, rig_options(0)) < 0)
		require(rig_analyze(path, options, range) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct input_options options = { .quiet = true };
	static struct recording original, edited;
	static struct rig_file file;
	uint8_t choice = size ? data[size - 1] : 0;

	if (!original.count) {
		rig_record(rig_fill(&file, "", 0));
		take_apart(file.fd, &original);
		require(original.count);
	}
	edited = original;
	for (size_t i = 0; i + EDIT_BYTES <= size; i += EDIT_BYTES)
		apply(&edited, data + i);
	rig_fill(&file, "", 0);
	seal(file.fd, &edited);
	/* Bytes left over ask for options, or for another command. */
	if (size % EDIT_BYTES == EDIT_BYTES - 1)
		inspect(choice % 3 == 0 ? cmd_info :
			choice % 3 == 1 ? cmd_verify :
					  cmd_dump,
			file.path);
	else if (size % EDIT_BYTES == EDIT_BYTES - 2)
		cut(file.path, &options, choice);
	else if (rig_analyze(file.path, &options, rig_options(size % EDIT_BYTES ? choice : 0)))
		require(size);
	return 0;
}
