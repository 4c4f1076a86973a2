/* SPDX-License-Identifier: Apache-2.0 */
/* What happens to threads apart from scheduling: births, deaths, moves and freezes. */
#ifndef PERFREEL_ANALYZE_REPLAY_LIVES_H
#define PERFREEL_ANALYZE_REPLAY_LIVES_H

#include "analyze/replay/core.h"

/* Takes FORK, EXEC, EXIT, MEMBER, THREAD, FREEZER, RETIRE, UNSEEN or CPU_UNTRACED. */
void lives_take(struct core *core, const struct event *event);
void lives_retire(struct core *core, uint32_t tid);

#endif
