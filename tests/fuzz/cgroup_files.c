// SPDX-License-Identifier: Apache-2.0
/* The same bytes as mountinfo, and as each file of a cgroup that the recorder reads. */
#include <stdlib.h>

#include "record/cgroups/files.h"
#include "record/cgroups/mounts.h"

struct one_file {
	struct kernel kernel;
	struct cursor content;
	struct cursor left;
};

static int open_file(struct kernel *kernel, const char *path, int flags)
{
	struct one_file *file = container_of(kernel, struct one_file, kernel);

	(void)path, (void)flags;
	file->left = file->content;
	return 0;
}

static ssize_t read_file(struct kernel *kernel, int fd, void *data, size_t size)
{
	struct one_file *file = container_of(kernel, struct one_file, kernel);

	(void)fd;
	size = (size_t)min_u64(size, cursor_left(&file->left));
	if (size)
		memcpy(data, cursor_take(&file->left, size), size);
	return (ssize_t)size;
}

static void close_file(struct kernel *kernel, int fd)
{
	(void)kernel, (void)fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct one_file file = {
		.kernel = { .root = "", .open = open_file, .read = read_file, .close = close_file },
		.content = cursor_over(data, size),
	};
	struct cgroup_files files = { .kernel = &file.kernel };
	struct record_cpu_stat stat = { 0 };
	struct mounts mounts = { 0 };

	for (uint32_t version = 1; version <= 2; version++) {
		cgroup_files_read_quota(&files, "/", version, &stat);
		cgroup_files_read_threads(&files, "/", version, true);
		for (size_t i = 1; i < files.tid_count; i++)
			if (files.tids[i - 1] >= files.tids[i])
				abort();
	}
	if (cgroup_files_read_stat(&files, "/", &stat) == 0)
		mounts_parse(&mounts, (char *)files.text.data);
	mounts_done(&mounts);
	cgroup_files_done(&files);
	return 0;
}
