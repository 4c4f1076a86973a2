/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A process that removes our tracefs instance should we die without doing so. The kernel alone
 * would stop the trace, but leave its tracepoints hooked into every switch.
 */
#ifndef PERFREEL_RECORD_TRACE_TRACEFS_JANITOR_H
#define PERFREEL_RECORD_TRACE_TRACEFS_JANITOR_H

#include "record/sys/kernel.h"

/* Starts zeroed. */
struct janitor {
	pid_t pid;   /* 0 for none */
	int life_fd; /* a pipe whose other end reads as ended once we are gone */
};

/*
 * Call it before opening anything under @path: the janitor inherits our descriptors, and an open
 * file keeps an instance from being removed. Returns 0 or -errno.
 */
int janitor_start(struct janitor *janitor, const struct kernel *kernel, const char *path);
/* Ends it, with nothing removed. */
void janitor_dismiss(struct janitor *janitor);

#endif
