// SPDX-License-Identifier: Apache-2.0
#include "record/sys/self_pipe.h"

#include <fcntl.h>
#include <unistd.h>

#include "format/base/error.h"

int self_pipe_init(struct self_pipe *self_pipe)
{
	return pipe2(self_pipe->fds, O_CLOEXEC | O_NONBLOCK) < 0 ? negative_errno() : 0;
}

void self_pipe_done(struct self_pipe *self_pipe)
{
	struct self_pipe old = *self_pipe;

	*self_pipe = SELF_PIPE_CLOSED;
	if (old.fds[0] >= 0) {
		close(old.fds[1]);
		close(old.fds[0]);
	}
}

void self_pipe_wake(const struct self_pipe *self_pipe, uint8_t reasons)
{
	int saved = errno;

	/* Only a full pipe refuses, and that is readable already. */
	(void)!write(self_pipe->fds[1], &reasons, 1);
	errno = saved;
}

uint8_t self_pipe_take(const struct self_pipe *self_pipe)
{
	uint8_t bytes[64], reasons = 0;
	ssize_t count = read(self_pipe->fds[0], bytes, sizeof(bytes));

	while (count > 0)
		reasons |= bytes[--count];
	return reasons;
}
