/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An output that appears whole or not at all. Until it is committed it has no name, or a hidden
 * temporary one where the file system needs that, so the old output outlives a kill or a full disk.
 */
#ifndef PERFREEL_ANALYZE_CLI_OUTFILE_H
#define PERFREEL_ANALYZE_CLI_OUTFILE_H

#include <stdio.h>

#include "format/base/error.h"

struct outfile;

/*
 * @path is NULL or "-" for stdout; a pipe or a device is written in place. Refuses to replace any
 * of the @inputs, and without @force any file at all.
 */
int outfile_new(const char *path, bool force, char *const *inputs, size_t input_count,
		struct outfile **out, struct error *err);
/* Only the check against @inputs. */
int outfile_check(const char *path, char *const *inputs, size_t input_count, struct error *err);
/* Discards what was not committed. Accepts NULL. */
void outfile_free(struct outfile *outfile);

FILE *outfile_stream(struct outfile *outfile);
/* Whether the stream is a new regular file, which can be read back, rather than a pipe or such. */
bool outfile_is_file(const struct outfile *outfile);

/* Checks every write so far, syncs, and gives the file its name. */
int outfile_commit(struct outfile *outfile, struct error *err);

#endif
