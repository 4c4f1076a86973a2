// SPDX-License-Identifier: Apache-2.0
#include "record/sys/tracefs.h"

#include <fcntl.h>
#include <stdio.h>

static const struct {
	const char *type;
	const char *below;
} filesystems[] = { { "tracefs", "" }, { "debugfs", "/tracing" } };

static int try_directory(struct tracefs *tracefs, struct kernel *kernel, const char *mount,
			 const char *below)
{
	int fd;

	snprintf(tracefs->path, sizeof(tracefs->path), "%s%s", mount, below);
	fd = kernel_open(kernel, O_RDONLY | O_DIRECTORY, "%s/events", tracefs->path);
	if (fd < 0)
		return fd;
	kernel->close(kernel, fd);
	return 0;
}

/*
 * Returns 0, -EACCES if there is a mount that we may not enter, or -ENOENT. Of several, one that
 * is writable is best, since only that can hold an instance.
 */
static int find_mount(struct tracefs *tracefs, struct kernel *kernel, const char *mounts, size_t fs,
		      bool writable)
{
	char mount[1024], type[16], mode[3];
	int result = -ENOENT;

	for (const char *line = mounts; line; line = strchr(line + 1, '\n')) {
		int ret;

		if (sscanf(line, "%*s %1023s %15s %2s", mount, type, mode) != 3)
			break;
		if (strcmp(type, filesystems[fs].type) || writable != !strcmp(mode, "rw"))
			continue;
		ret = try_directory(tracefs, kernel, mount, filesystems[fs].below);
		if (ret == 0)
			return 0;
		if (ret == -EACCES || ret == -EPERM)
			result = -EACCES;
	}
	return result;
}

static int mount_privately(struct tracefs *tracefs, struct kernel *kernel, size_t fs)
{
	int ret = kernel->mount_detached(kernel, filesystems[fs].type);
	char mount[32];

	if (ret < 0)
		return ret;
	tracefs->mount_fd = ret;
	snprintf(mount, sizeof(mount), "/proc/self/fd/%d", tracefs->mount_fd);
	ret = try_directory(tracefs, kernel, mount, filesystems[fs].below);
	if (ret < 0)
		tracefs_done(tracefs, kernel);
	return ret;
}

/* tracefs comes first: to look under debugfs makes a newer kernel mount it there for all to see. */
static int locate(struct tracefs *tracefs, struct kernel *kernel, const char *mounts,
		  struct error *err)
{
	bool denied = false, cannot_mount = false;

	for (size_t fs = 0; fs < ARRAY_SIZE(filesystems); fs++) {
		int ret = find_mount(tracefs, kernel, mounts, fs, true);

		if (ret == 0)
			return 0;
		denied |= ret == -EACCES;
		ret = mount_privately(tracefs, kernel, fs);
		if (ret == 0 || find_mount(tracefs, kernel, mounts, fs, false) == 0)
			return 0;
		cannot_mount |= ret == -EPERM || ret == -EACCES;
	}
	if (denied)
		return error_set(err, -EACCES,
				 "no permission to enter tracefs: " TRACEFS_NEEDS_ACCESS);
	if (cannot_mount)
		return error_set(
			err, -EPERM,
			"tracefs is not mounted, and mounting it takes CAP_SYS_ADMIN: run as "
			"root, or first 'mount -t tracefs nodev /sys/kernel/tracing'");
	return error_set(err, -ENOENT,
			 "cannot find or mount tracefs or debugfs: tracing needs a kernel with "
			 "CONFIG_EVENT_TRACING; --sched off records counters alone");
}

int tracefs_init(struct tracefs *tracefs, struct kernel *kernel, struct error *err)
{
	struct buf mounts = { 0 };
	int ret = kernel_read_file(kernel, &mounts, "/proc/mounts");

	tracefs->mount_fd = -1;
	if (ret < 0)
		ret = error_from_code(err, ret, "cannot read /proc/mounts");
	else
		ret = locate(tracefs, kernel, (const char *)mounts.data, err);
	buf_done(&mounts);
	return ret;
}

void tracefs_done(struct tracefs *tracefs, struct kernel *kernel)
{
	if (tracefs->mount_fd >= 0)
		kernel->close(kernel, tracefs->mount_fd);
	tracefs->mount_fd = -1;
}
