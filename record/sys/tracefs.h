/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the kernel's tracing directory. */
#ifndef PERFREEL_RECORD_SYS_TRACEFS_H
#define PERFREEL_RECORD_SYS_TRACEFS_H

#include <limits.h>

#include "format/base/error.h"
#include "record/sys/kernel.h"

#define TRACEFS_NEEDS_ACCESS "run as root, or grant CAP_DAC_OVERRIDE"

struct tracefs {
	char path[PATH_MAX / 2];
	int mount_fd; /* keeps a mount of our own alive, or is -1 */
};

/* Takes tracefs or debugfs where it is mounted, else mounts one that nobody else can see. */
int tracefs_init(struct tracefs *tracefs, struct kernel *kernel, struct error *err);
void tracefs_done(struct tracefs *tracefs, struct kernel *kernel); /* also after a failure */

#endif
