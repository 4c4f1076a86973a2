/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A file, a pipe or stdin as a buffered stream of its content: plain, gzip, zstd or UTF-16. Calls
 * return 0 or -errno, and their errors name the file. A compressed stream that is cut or corrupt
 * ends there, which infile_damage() tells.
 */
#ifndef PERFREEL_ANALYZE_INPUT_IO_INFILE_H
#define PERFREEL_ANALYZE_INPUT_IO_INFILE_H

#include "format/base/buf.h"
#include "format/base/error.h"

struct infile;

/* "-" is stdin. The content is the bytes as they are, until infile_decode(). */
int infile_open(const char *path, struct infile **out, struct error *err);
void infile_free(struct infile *file); /* accepts NULL */

/* From now on the content is what its first bytes say that it encodes. Call it before reading. */
int infile_decode(struct infile *file, struct error *err);
/* Undoes that, for a file that is seekable. */
int infile_undo_decode(struct infile *file, struct error *err);

const char *infile_name(const struct infile *file); /* for messages */
uint64_t infile_offset(const struct infile *file);
/* About how long the content is, or 0 if unknown. */
uint64_t infile_size_hint(const struct infile *file);
/* Why the content ended early, or NULL. */
const char *infile_damage(const struct infile *file);

/*
 * Shows the next @size bytes without consuming them: fewer only at the end, and perhaps more. They
 * stay valid until the next call that takes an @err.
 */
int infile_peek(struct infile *file, size_t size, struct cursor *out, struct error *err);
/* Steps over bytes that infile_peek() has shown. */
void infile_consume(struct infile *file, size_t size);
/* Going back needs a seekable file. Past the end, the offset stops short or nothing is read. */
int infile_seek(struct infile *file, uint64_t offset, struct error *err);

struct text_line {
	char *text;	 /* without its line end or a BOM; the caller may change it */
	uint64_t number; /* from 1 */
	bool unfinished; /* the content ends before the line does */
	bool is_too_long;
	const char *fault; /* why this cannot be a line of text, or NULL */
};

/* Reads on from @line, which starts zeroed. Returns 1, 0 at the end, or -errno. */
int infile_line(struct infile *file, struct text_line *line, struct error *err);

/* Copies a pipe's content to a temporary file. Call it before consuming anything. */
int infile_make_seekable(struct infile *file, struct error *err);
/*
 * Gives up a seekable descriptor of the whole content; nothing may be read
 * afterwards. *@out_is_copy is false if opening the path again gives the same bytes.
 */
int infile_take_fd(struct infile *file, int *out_fd, bool *out_is_copy, struct error *err);

/* Releases the descriptor and the buffers, if it can get them back. infile_seek() resumes. */
void infile_suspend(struct infile *file);

/* Returns the descriptor of a new file without a name, in $TMPDIR or /var/tmp, or -errno. */
int temporary_file(struct error *err);

#endif
