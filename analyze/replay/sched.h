/* SPDX-License-Identifier: Apache-2.0 */
/* The state machine: what switches, wakeups and migrations say of threads. */
#ifndef PERFREEL_ANALYZE_REPLAY_SCHED_H
#define PERFREEL_ANALYZE_REPLAY_SCHED_H

#include "analyze/replay/core.h"

/* Takes an event for which event_is_sched() holds. */
void sched_take(struct core *core, const struct event *event);

#endif
