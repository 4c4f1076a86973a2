/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The COMMAND to record. It is forked before the recorder changes anything about itself, so it
 * keeps the caller's limits, priority, signal state and descriptors, and waits to be released.
 */
#ifndef PERFREEL_RECORD_SYS_CHILD_H
#define PERFREEL_RECORD_SYS_CHILD_H

#include <sys/types.h>

#include "format/base/error.h"

struct child {
	pid_t pid; /* 0 once it has ended */
	int gate_fd;
	int status; /* as a shell would give it */
};

int child_init(struct child *child, char *const *argv, struct error *err);
/* Lets it run COMMAND. */
void child_release(struct child *child);
bool child_has_ended(struct child *child);
/* Sends SIGTERM if COMMAND still runs, waits, and returns the status. */
int child_finish(struct child *child);

#endif
