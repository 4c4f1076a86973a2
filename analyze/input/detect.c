// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/detect.h"

#include <zstd.h>

#include "analyze/input/io/decoder.h"
#include "analyze/input/perf_data/perf_data.h"
#include "analyze/input/perf_stat/perf_stat.h"
#include "analyze/input/trace_dat/trace_dat.h"
#include "analyze/input/trace_text/trace_text.h"
#include "analyze/input/unread.h"
#include "format/reader.h"

/* How far into a recording with a damaged start its first sound chunk may lie. */
#define REEL_SEARCH_BYTES ((size_t)4 << 20)

/* Every format but our own. The first that recognizes a file reads it. */
static const struct foreign_kind *const kinds[] = {
	&perf_data_kind,
	&trace_dat_kind,
	&trace_text_kind,
	&perf_stat_kind,
};

static int refuse(struct infile *file, struct error *err)
{
	const char *name = infile_name(file);
	const uint8_t *nul;
	struct cursor head;
	int ret = infile_peek(file, FOREIGN_HEAD_BYTES, &head, err);

	if (ret < 0)
		return ret;
	if (unread_refuse(head, name, false, err) || unread_refuse(head, name, true, err))
		return -ENOEXEC;
	if (infile_damage(file))
		return error_set(err, -ENOEXEC, "%s cannot be read: %s", name, infile_damage(file));
	if (!cursor_left(&head))
		return error_set(err, -ENOEXEC, "%s is empty", name);
	nul = memchr(head.at, '\0', cursor_left(&head));
	if (nul && nul == memrchr(head.at, '\0', cursor_left(&head)))
		return error_set(err, -ENOEXEC,
				 "%s is not a recording, and no text, since byte %td is a NUL",
				 name, nul - head.at);
	return error_set(
		err, -ENOEXEC,
		"%s is not a recording, a perf.data, a trace.dat, trace text, or the output "
		"of perf stat",
		name);
}

/* Returns 1 if a chunk header lies within about @size bytes, else 0 or -errno. */
static int holds_chunk(struct infile *file, size_t size, struct error *err)
{
	struct cursor head;
	int ret = infile_peek(file, size, &head, err);

	return ret < 0 ? ret : reader_recognizes(head.at, cursor_left(&head));
}

static int classify(struct infile *file, const struct foreign_kind **out_kind, struct error *err)
{
	struct cursor head;
	int ret = infile_peek(file, FOREIGN_HEAD_BYTES, &head, err);
	bool has_chunks, is_other;

	if (ret < 0)
		return ret;
	*out_kind = NULL;
	has_chunks = reader_recognizes(head.at, cursor_left(&head));
	is_other = has_chunks || unread_refuse(head, infile_name(file), false, err);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if ((kinds[i]->has_magic || !is_other) && kinds[i]->recognizes(head)) {
			*out_kind = kinds[i];
			return 0;
		}
	}
	ret = has_chunks ? 1 : holds_chunk(file, REEL_SEARCH_BYTES, err);
	if (ret < 0)
		return ret;
	return ret ? 0 : -ENOEXEC;
}

static bool starts_as_recording(struct cursor head)
{
	struct cursor magic = head;

	return (cursor_le(&magic, 4) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START &&
	       reader_recognizes(head.at, cursor_left(&head));
}

/*
 * A recording is valid zstd, and a compressed one can still show chunk headers, which do not
 * shrink. So a file that looks compressed and has such headers is taken for a recording with a
 * damaged start only if what it decodes to is no input.
 */
int detect(struct infile *file, const struct foreign_kind **out_kind, struct error *err)
{
	struct cursor head;
	int ret = infile_peek(file, FOREIGN_HEAD_BYTES, &head, err);
	int has_chunks = 0;

	if (ret < 0)
		return ret;
	if (encoding_of(head) && !starts_as_recording(head)) {
		has_chunks = holds_chunk(file, REEL_SEARCH_BYTES, err);
		ret = has_chunks > 0 ? infile_make_seekable(file, err) : has_chunks;
		if (ret == 0)
			ret = infile_decode(file, err);
	}
	if (ret == 0)
		ret = classify(file, out_kind, err);
	if (ret != -ENOEXEC)
		return ret;
	return has_chunks ? infile_undo_decode(file, err) : refuse(file, err);
}
