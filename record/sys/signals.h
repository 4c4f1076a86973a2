/* SPDX-License-Identifier: Apache-2.0 */
/* Turns signals into requests that the session's loop takes up. */
#ifndef PERFREEL_RECORD_SYS_SIGNALS_H
#define PERFREEL_RECORD_SYS_SIGNALS_H

#include "record/sys/self_pipe.h"

enum signal_request {
	SIGNAL_STOP = 1 << 0,	 /* SIGINT, SIGTERM or SIGHUP; a second one ends the process */
	SIGNAL_ROTATE = 1 << 1,	 /* SIGUSR2 */
	SIGNAL_CHILD = 1 << 2,	 /* SIGCHLD */
	SIGNAL_RESUMED = 1 << 3, /* SIGCONT */
};

/* Installs the handlers for good. They write to the pipe *@out. Returns 0 or -errno. */
int signals_install(const struct self_pipe **out);

#endif
