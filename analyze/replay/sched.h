/* SPDX-License-Identifier: Apache-2.0 */
/* The thread state machine: which thread sleeps, waits or runs where. */
#ifndef PERFREEL_ANALYZE_REPLAY_SCHED_H
#define PERFREEL_ANALYZE_REPLAY_SCHED_H

#include "analyze/replay/core.h"

/* Takes an event for which event_is_sched() holds. */
void sched_take(struct core *core, const struct event *event);

void sched_member(struct core *core, const struct event *event);
void sched_retire(struct core *core, uint32_t tid);
void sched_unseen(struct core *core, uint32_t tid);
void sched_lack_cpu(struct core *core, uint32_t id);
/* Events of CPU @id, or of all if it is negative, may be missing from now until @end_ns. */
void sched_lose(struct core *core, int32_t id, uint64_t end_ns);

/* Accounts the run time so far, on every CPU. */
void sched_credit_all(struct core *core);
/* Counts the waits under way as open. */
void sched_count_open(struct core *core);
void sched_done(struct core *core);

#endif
