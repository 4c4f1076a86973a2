// SPDX-License-Identifier: Apache-2.0
#include "record/sys/hotplug.h"

#include <fcntl.h>
#include <stdlib.h>

static int watch_cpu(struct hotplug *hotplug, struct kernel *kernel, uint32_t cpu)
{
	int fd = kernel_open(kernel, O_RDONLY, "/sys/devices/system/cpu/cpu%u/topology/core_id",
			     cpu);
	char text[16];
	ssize_t ret;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	/* Until it has been read, a sysfs file polls as changed. */
	ret = kernel->read(kernel, fd, text, sizeof(text));
	if (ret < 0) {
		kernel->close(kernel, fd);
		return (int)ret;
	}
	hotplug->fds[hotplug->count] = (struct pollfd){ fd, POLLPRI, 0 };
	hotplug->cpus[hotplug->count++] = cpu;
	return 0;
}

int hotplug_watch(struct hotplug *hotplug, struct kernel *kernel, const struct cpus *online)
{
	int result = 0;

	hotplug_done(hotplug, kernel);
	hotplug->fds = calloc(online->end + 1, sizeof(*hotplug->fds));
	hotplug->cpus = calloc(online->end + 1, sizeof(*hotplug->cpus));
	if (!hotplug->fds || !hotplug->cpus)
		return -ENOMEM;
	for (uint32_t cpu = 0; cpu < online->end; cpu++) {
		int ret = cpus_has(online, cpu) ? watch_cpu(hotplug, kernel, cpu) : 0;

		result = result ?: ret;
	}
	return result;
}

void hotplug_done(struct hotplug *hotplug, struct kernel *kernel)
{
	while (hotplug->count)
		kernel->close(kernel, hotplug->fds[--hotplug->count].fd);
	free(hotplug->fds);
	free(hotplug->cpus);
	*hotplug = (struct hotplug){ 0 };
}

int hotplug_filter(struct hotplug *hotplug, struct kernel *kernel, struct cpus *cpus)
{
	int ret = kernel->poll(kernel, hotplug->fds, hotplug->count, 0);

	for (size_t i = 0; ret > 0 && i < hotplug->count; i++)
		if (hotplug->fds[i].revents)
			cpus_remove(cpus, hotplug->cpus[i]);
	return ret < 0 ? ret : 0;
}
