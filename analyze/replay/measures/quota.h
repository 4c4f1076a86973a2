/* SPDX-License-Identifier: Apache-2.0 */
/* Follows the CPU quotas: what cpu.stat gains, the demand, and when each throttled its threads. */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_QUOTA_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_QUOTA_H

#include "analyze/replay/measures.h"

/* The innermost quota over @thread, if its wait from @start_ns until now may have been throttled.
 */
struct group *quota_suspect(struct core *core, const struct thread *thread, uint64_t start_ns);
/* Judges what is in doubt, after which the next call holds until a thread changes state. */
void quota_judge(struct core *core);
/* How much of a wait on @cpu was throttled, under whichever quota gives the most. */
uint64_t quota_throttled_ns(const struct group *group, uint32_t cpu, struct time_span wait);

#endif
