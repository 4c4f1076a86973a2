/* SPDX-License-Identifier: Apache-2.0 */
/* Wakes a thread that waits in poll(), from another thread or from a signal handler. */
#ifndef PERFREEL_RECORD_SYS_BELL_H
#define PERFREEL_RECORD_SYS_BELL_H

#include "format/base/util.h"

struct bell {
	int fds[2];
};

#define BELL_CLOSED ((struct bell){ { -1, -1 } })

int bell_init(struct bell *bell); /* returns 0 or -errno */
void bell_done(struct bell *bell);

static inline int bell_fd(const struct bell *bell)
{
	return bell->fds[0];
}

void bell_ring(const struct bell *bell, uint8_t reasons);
/* Returns the union of the reasons since the last call. */
uint8_t bell_take(const struct bell *bell);

#endif
