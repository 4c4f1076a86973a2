/* SPDX-License-Identifier: Apache-2.0 */
/* Cgroup hierarchies as trees of files under a fake kernel. inotify works on them as it is. */
#ifndef PERFREEL_TESTS_SUPPORT_CGROUP_HOST_H
#define PERFREEL_TESTS_SUPPORT_CGROUP_HOST_H

#include "tests/support/fake_kernel.h"

/* Adds a line to mountinfo and makes the directory. @controllers is NULL for v2. */
void cgroup_host_mount(struct fake_kernel *fake, int device, const char *root,
		       const char *directory, const char *controllers);
/* Makes a cgroup whose lists of threads, for both versions, hold @tids. */
void cgroup_host_make(struct fake_kernel *fake, const char *directory, const char *tids);
/* Removes a cgroup and all below it. */
void cgroup_host_remove(struct fake_kernel *fake, const char *directory);

#endif
