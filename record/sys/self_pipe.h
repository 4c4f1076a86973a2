/* SPDX-License-Identifier: Apache-2.0 */
/* Wakes a thread that waits in poll(), from another thread or from a signal handler. */
#ifndef PERFREEL_RECORD_SYS_SELF_PIPE_H
#define PERFREEL_RECORD_SYS_SELF_PIPE_H

#include "format/base/util.h"

struct self_pipe {
	int fds[2];
};

#define SELF_PIPE_CLOSED ((struct self_pipe){ { -1, -1 } })

int self_pipe_init(struct self_pipe *self_pipe); /* returns 0 or -errno */
void self_pipe_done(struct self_pipe *self_pipe);

static inline int self_pipe_fd(const struct self_pipe *self_pipe)
{
	return self_pipe->fds[0];
}

void self_pipe_wake(const struct self_pipe *self_pipe, uint8_t reasons);
/* Returns the union of the reasons since the last call. */
uint8_t self_pipe_take(const struct self_pipe *self_pipe);

#endif
