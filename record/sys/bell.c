// SPDX-License-Identifier: Apache-2.0
#include "record/sys/bell.h"

#include <fcntl.h>
#include <unistd.h>

#include "format/base/error.h"

int bell_init(struct bell *bell)
{
	return pipe2(bell->fds, O_CLOEXEC | O_NONBLOCK) < 0 ? negative_errno() : 0;
}

void bell_done(struct bell *bell)
{
	struct bell old = *bell;

	*bell = BELL_CLOSED;
	if (old.fds[0] >= 0) {
		close(old.fds[1]);
		close(old.fds[0]);
	}
}

void bell_ring(const struct bell *bell, uint8_t reasons)
{
	int saved = errno;

	/* Only a full pipe refuses, and that is readable already. */
	(void)!write(bell->fds[1], &reasons, 1);
	errno = saved;
}

uint8_t bell_take(const struct bell *bell)
{
	uint8_t rings[64], reasons = 0;
	ssize_t count = read(bell->fds[0], rings, sizeof(rings));

	while (count > 0)
		reasons |= rings[--count];
	return reasons;
}
