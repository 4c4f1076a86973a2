/* SPDX-License-Identifier: Apache-2.0 */
/* The recorder's main loop: windows, keys, rotation, and watching for trouble. */
#ifndef PERFREEL_RECORD_LOOP_H
#define PERFREEL_RECORD_LOOP_H

#include "record/session.h"

/* Completes the keyframe that @session has begun, records, and ends both lanes. Cannot fail. */
void loop_run(struct session *session, const struct self_pipe *signals, struct child *child);

#endif
