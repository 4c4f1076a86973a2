/* SPDX-License-Identifier: Apache-2.0 */
/* The perf events of the fake kernel. Only fake_kernel.c calls these, with its lock held. */
#ifndef PERFREEL_TESTS_SUPPORT_FAKE_PERF_H
#define PERFREEL_TESTS_SUPPORT_FAKE_PERF_H

#include "tests/support/fake_kernel.h"

/* Returns 0, or the -errno with which the kernel would refuse to open @event. */
int fake_perf_check(const struct fake_kernel *fake, const struct fake_event *event);
void fake_perf_sync(struct fake_kernel *fake, struct fake_event *event);
ssize_t fake_perf_read(struct fake_kernel *fake, struct fake_event *event, void *data, size_t size);
int fake_perf_ioctl(struct fake_kernel *fake, struct fake_event *event, unsigned long request,
		    unsigned long arg);
void fake_perf_leave_group(struct fake_event *event);
bool fake_perf_readable(const struct fake_event *event);

/* NULL if @fd is no open event. */
struct fake_event *fake_kernel_event(struct fake_kernel *fake, int fd);

#endif
