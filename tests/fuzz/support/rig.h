/* SPDX-License-Identifier: Apache-2.0 */
/* What the fuzzers share. A broken promise aborts. */
#ifndef PERFREEL_TESTS_FUZZ_SUPPORT_RIG_H
#define PERFREEL_TESTS_FUZZ_SUPPORT_RIG_H

#include <stdlib.h>

#include "analyze/cli/pipeline.h"
#include "format/base/buf.h"

#define require(condition) ((condition) ? (void)0 : rig_fail(#condition, __FILE__, __LINE__))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void rig_fail(const char *what, const char *file, int line);

/* A file in memory. Starts zeroed, and lives as long as the fuzzer. */
struct rig_file {
	int fd;
	char path[32];
};

/* Replaces the content of @file. Returns its path. */
char *rig_fill(struct rig_file *file, const void *data, size_t size);

/* Takes the bytes up to the next NUL, or all that are left. */
struct cursor rig_split(struct cursor *in);

/* Writes a short synthetic recording with a little of everything. */
void rig_record(const char *path);

/* The one database, which holds what the last rig_analyze() stored. */
sqlite3 *rig_database(void);

/*
 * Does what 'perfreel analyze' does, and holds the input to the promises of analyze/model/event.h.
 * Returns 0, 1 for a damaged input, or -errno.
 */
int rig_analyze(char *path, const struct input_options *input, struct pipeline_options options);

/* A --from, --to, --interval and --min-wait, each chosen by some bits. 0 gives none. */
struct pipeline_options rig_options(uint8_t choice);

#endif
