/* SPDX-License-Identifier: Apache-2.0 */
/* Runs dat_extract() in a process that can harm nothing else, and reads what it writes. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_DAT_CHILD_H
#define PERFREEL_ANALYZE_INPUT_TRACE_DAT_CHILD_H

#include <stdio.h>
#include <sys/types.h>

#include "analyze/input/trace_dat/extract.h"
#include "format/base/error.h"

#define DAT_CANNOT_START "cannot start a process to read a trace.dat"

struct dat_child {
	pid_t pid;
	FILE *pipe;
	uint64_t bytes_read;
	struct dat_message message;
	char payload[DAT_PAYLOAD_BYTES + 1]; /* a NUL follows it */
};

/* Borrows @file_fd, and needs spawner_get(). Call dat_child_stop() even after a failure. */
int dat_child_start(struct dat_child *child, int file_fd, struct error *err);
/* Reads a message and its payload. Returns false once there is none that is whole. */
bool dat_child_next(struct dat_child *child);
void dat_child_stop(struct dat_child *child);

#endif
