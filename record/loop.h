/* SPDX-License-Identifier: Apache-2.0 */
/* The main thread: windows, keyframes, rotation and signals. */
#ifndef PERFREEL_RECORD_LOOP_H
#define PERFREEL_RECORD_LOOP_H

#include "record/session.h"
#include "record/sys/child.h"
#include "record/sys/self_pipe.h"

/*
 * Records until --time, until @signals asks to stop, or until @child (or NULL) ends. Once it has
 * begun, only the output can make it fail.
 */
int loop_record(struct session *session, const struct self_pipe *signals, struct child *child,
		struct error *err);

#endif
