// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/io/infile.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/input/io/decoder.h"
#include "format/base/limits.h"

#define BLOCK_BYTES ((size_t)128 << 10)
#define UTF8_BOM "\xef\xbb\xbf"

/* Bytes of which those before @used have been consumed. */
struct readahead {
	struct buf buf;
	size_t used;
};

struct infile {
	int fd; /* -1 while suspended */
	bool seekable;
	bool reopenable;
	uint64_t file_bytes; /* of a seekable file */
	enum encoding encoding;
	struct decoder *decoder;
	struct readahead encoded;
	struct readahead content;
	uint64_t offset;
	bool ended;
	char line_end;
	const char *damage;
	char name[];
};

static struct cursor readahead_view(const struct readahead *ahead)
{
	if (!ahead->buf.data)
		return cursor_over("", 0);
	return cursor_over(ahead->buf.data + ahead->used, ahead->buf.size - ahead->used);
}

/* Drops what was consumed, and makes room for another block. */
static bool readahead_advance(struct readahead *ahead)
{
	if (ahead->used) {
		ahead->buf.size -= ahead->used;
		memmove(ahead->buf.data, ahead->buf.data + ahead->used, ahead->buf.size);
		ahead->used = 0;
	}
	return buf_reserve(&ahead->buf, BLOCK_BYTES);
}

static void readahead_done(struct readahead *ahead)
{
	buf_done(&ahead->buf);
	*ahead = (struct readahead){ 0 };
}

int temporary_file(struct error *err)
{
	const char *folder = getenv("TMPDIR");
	char path[PATH_MAX];
	int fd;

	/* /tmp is often held in memory, and these files can be large. */
	if (!folder || !*folder)
		folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
	snprintf(path, sizeof(path), "%s/perfreel-XXXXXX", folder);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(
			err, "cannot make a temporary file in %s (TMPDIR names another folder)",
			folder);
	unlink(path);
	return fd;
}

int infile_open(const char *path, struct infile **out, struct error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "stdin" : path;
	struct infile *file = calloc(1, sizeof(*file) + strlen(name) + 1);
	struct stat status;

	if (!file)
		return error_nomem(err);
	memcpy(file->name, name, strlen(name) + 1);
	file->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
			      open(path, O_RDONLY | O_CLOEXEC);
	if (file->fd < 0 || fstat(file->fd, &status) < 0) {
		int ret =
			errno == EACCES ?
				error_set(
					err, -EACCES,
					"cannot open %s: Permission denied; a recording is private to "
					"the user who made it, so use sudo or chown",
					name) :
				error_from_errno(err, "cannot open %s", name);

		infile_free(file);
		return ret;
	}
	/* The files of tracefs call themselves regular and empty, but act as pipes. */
	file->seekable =
		S_ISREG(status.st_mode) && status.st_size > 0 && lseek(file->fd, 0, SEEK_CUR) == 0;
	file->reopenable = file->seekable && !is_stdin;
	file->file_bytes = file->seekable ? (uint64_t)status.st_size : 0;
	*out = file;
	return 0;
}

static void drop_buffers(struct infile *file)
{
	decoder_free(file->decoder);
	file->decoder = NULL;
	readahead_done(&file->encoded);
	readahead_done(&file->content);
	file->offset = 0;
	file->ended = false;
}

static void release(struct infile *file)
{
	drop_buffers(file);
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

void infile_free(struct infile *file)
{
	if (file)
		release(file);
	free(file);
}

void infile_suspend(struct infile *file)
{
	if (file->reopenable)
		release(file);
}

const char *infile_name(const struct infile *file)
{
	return file->name;
}

uint64_t infile_offset(const struct infile *file)
{
	return file->offset;
}

uint64_t infile_size_hint(const struct infile *file)
{
	if (!file->decoder)
		return file->file_bytes;
	return (uint64_t)((double)file->file_bytes * decoder_ratio(file->decoder));
}

const char *infile_damage(const struct infile *file)
{
	return file->damage;
}

/* Returns 1, 0 at the end, or -errno. */
static int read_block(struct infile *file, struct readahead *ahead, struct error *err)
{
	ssize_t got;

	if (!readahead_advance(ahead))
		return error_nomem(err);
	do
		got = read(file->fd, ahead->buf.data + ahead->buf.size, BLOCK_BYTES);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		return error_from_errno(err, "cannot read %s", file->name);
	ahead->buf.size += (size_t)got;
	return got > 0;
}

/* The same through the decoder. It may return 1 and have added nothing yet. */
static int decode_block(struct infile *file, struct error *err)
{
	struct cursor in = readahead_view(&file->encoded);
	size_t left = cursor_left(&in), size;
	int ret;

	if (!file->decoder)
		file->decoder = decoder_new(file->encoding);
	if (!file->decoder || !readahead_advance(&file->content))
		return error_nomem(err);
	size = file->content.buf.size;
	ret = decoder_run(file->decoder, &in, &file->content.buf);
	file->encoded.used += left - cursor_left(&in);
	if (ret == -ENOMEM)
		return error_nomem(err);
	if (ret == -EFBIG)
		return error_set(err, ret,
				 "%s expands more than %d times, as no real trace does; "
				 "if you trust it, decompress it first",
				 file->name, DECODER_MAX_RATIO);
	if (ret < 0) {
		file->damage = "its compressed or encoded data is corrupt";
		return 0;
	}
	if (cursor_left(&in) < left || file->content.buf.size > size)
		return 1;
	ret = read_block(file, &file->encoded, err);
	if (ret == 0 && !decoder_is_complete(file->decoder))
		file->damage = "its compressed or encoded data is cut short";
	return ret;
}

int infile_peek(struct infile *file, size_t size, struct cursor *out, struct error *err)
{
	while (file->content.buf.size - file->content.used < size && !file->ended) {
		int ret = file->encoding ? decode_block(file, err) :
					   read_block(file, &file->content, err);

		if (ret < 0)
			return ret;
		file->ended = ret == 0;
	}
	*out = readahead_view(&file->content);
	return 0;
}

void infile_consume(struct infile *file, size_t size)
{
	assert(size <= file->content.buf.size - file->content.used);
	file->content.used += size;
	file->offset += size;
}

int infile_decode(struct infile *file, struct error *err)
{
	struct cursor head;
	int ret = infile_peek(file, sizeof(uint32_t), &head, err);

	if (ret < 0)
		return ret;
	file->encoding = encoding_of(head);
	if (file->encoding) {
		file->encoded = file->content;
		file->content = (struct readahead){ 0 };
		file->ended = false;
	}
	return 0;
}

/* Starts afresh at @offset in the file itself. */
static int reposition(struct infile *file, uint64_t offset, struct error *err)
{
	drop_buffers(file);
	if (file->fd < 0)
		file->fd = open(file->name, O_RDONLY | O_CLOEXEC);
	if (file->fd < 0 || lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
		return error_from_errno(err, "cannot read %s again", file->name);
	file->offset = offset;
	return 0;
}

int infile_undo_decode(struct infile *file, struct error *err)
{
	file->encoding = ENCODING_PLAIN;
	file->damage = NULL;
	return reposition(file, 0, err);
}

int infile_seek(struct infile *file, uint64_t offset, struct error *err)
{
	struct cursor view;
	int ret = 0;

	if (file->seekable && !file->encoding)
		ret = reposition(file, min_u64(offset, file->file_bytes), err);
	else if (file->fd < 0 || offset < file->offset)
		ret = reposition(file, 0, err);
	while (ret == 0 && file->offset < offset) {
		ret = infile_peek(file, 1, &view, err);
		if (ret < 0 || !cursor_left(&view))
			break;
		infile_consume(file, (size_t)min_u64(cursor_left(&view), offset - file->offset));
	}
	return ret;
}

/* Skips a BOM, and settles the line end: a lone CR only in a text that has no LF. */
static int start_lines(struct infile *file, struct error *err)
{
	struct cursor head;
	int ret = infile_peek(file, BLOCK_BYTES, &head, err);
	size_t size;

	if (ret < 0)
		return ret;
	size = cursor_left(&head);
	file->line_end = memchr(head.at, '\r', size) && !memchr(head.at, '\n', size) ? '\r' : '\n';
	if (size >= strlen(UTF8_BOM) && memcmp(head.at, UTF8_BOM, strlen(UTF8_BOM)) == 0)
		infile_consume(file, strlen(UTF8_BOM));
	return 0;
}

/* Shows the next line without its end. Of one that is too long, only the tail is left. */
static int find_line(struct infile *file, struct text_line *line, struct cursor *view,
		     struct error *err)
{
	for (size_t searched = 0;;) {
		int ret = infile_peek(file, searched + 1, view, err);
		const uint8_t *end;

		if (ret < 0)
			return ret;
		line->unfinished = cursor_left(view) == searched;
		if (line->unfinished)
			return 0;
		end = memchr(view->at + searched, file->line_end, cursor_left(view) - searched);
		if (end)
			view->end = end;
		searched = cursor_left(view);
		if (searched > LIMIT_LINE_BYTES)
			line->fault = "the line is longer than 1 MiB";
		if (end)
			return 0;
		if (line->fault) {
			infile_consume(file, searched);
			searched = 0;
		}
	}
}

int infile_line(struct infile *file, struct text_line *line, struct error *err)
{
	int ret = line->number ? 0 : start_lines(file, err);
	struct cursor view;
	size_t size;

	line->fault = NULL;
	if (ret == 0)
		ret = find_line(file, line, &view, err);
	if (ret < 0)
		return ret;
	size = cursor_left(&view);
	line->is_too_long = line->fault != NULL;
	if (line->unfinished && !size && !line->fault)
		return 0;
	if (line->unfinished && !buf_reserve(&file->content.buf, 1))
		return error_nomem(err);
	line->text = (char *)file->content.buf.data + file->content.used;
	line->number++;
	infile_consume(file, size + !line->unfinished);
	while (size && line->text[size - 1] == '\r')
		size--;
	if (!line->fault && memchr(line->text, '\0', size))
		line->fault = "the line holds a NUL byte";
	line->text[size] = '\0';
	return 1;
}

static int copy_content(struct infile *file, int fd, struct error *err)
{
	for (;;) {
		struct cursor view;
		int ret = infile_peek(file, 1, &view, err);

		if (ret < 0 || !cursor_left(&view))
			return ret;
		ret = write_all(fd, view.at, cursor_left(&view));
		if (ret < 0)
			return error_from_code(
				err, ret,
				"cannot copy %s to a temporary file (TMPDIR names another folder)",
				file->name);
		infile_consume(file, cursor_left(&view));
	}
}

/* Reads from a plain copy of the content from now on. */
static int spool(struct infile *file, struct error *err)
{
	int fd = temporary_file(err);
	int ret = fd < 0 ? fd : copy_content(file, fd, err);

	if (ret < 0) {
		if (fd >= 0)
			close(fd);
		return ret;
	}
	close(file->fd);
	file->fd = fd;
	file->file_bytes = file->offset;
	file->encoding = ENCODING_PLAIN;
	file->seekable = true;
	file->reopenable = false;
	return reposition(file, 0, err);
}

int infile_make_seekable(struct infile *file, struct error *err)
{
	return file->seekable ? 0 : spool(file, err);
}

int infile_take_fd(struct infile *file, int *out_fd, bool *out_is_copy, struct error *err)
{
	int ret = file->seekable && !file->encoding ? reposition(file, 0, err) : spool(file, err);

	if (ret < 0)
		return ret;
	*out_fd = file->fd;
	*out_is_copy = !file->reopenable;
	file->fd = -1;
	return 0;
}
