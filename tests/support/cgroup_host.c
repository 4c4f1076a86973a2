// SPDX-License-Identifier: Apache-2.0
#include "tests/support/cgroup_host.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/suite.h"

void cgroup_host_mount(struct fake_kernel *fake, int device, const char *root,
		       const char *directory, const char *controllers)
{
	const char *path = fake_kernel_path(fake, "/proc/self/mountinfo");
	FILE *mountinfo;

	if (access(path, F_OK) < 0)
		test_write(path, "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n");
	mountinfo = fopen(path, "a");
	ck_assert_ptr_nonnull(mountinfo);
	fprintf(mountinfo, "%d 20 0:%d %s ", 30 + device, device, root);
	for (const char *at = directory; *at; at++)
		fprintf(mountinfo, *at == ' ' ? "\\%03o" : "%c", *at);
	fprintf(mountinfo, " rw,relatime shared:%d - %s none rw,%s\n", device,
		controllers ? "cgroup" : "cgroup2", controllers ? controllers : "nsdelegate");
	ck_assert_int_eq(fclose(mountinfo), 0);
	cgroup_host_make(fake, directory, "");
}

void cgroup_host_make(struct fake_kernel *fake, const char *directory, const char *tids)
{
	fake_kernel_put(fake, tids, "%s/tasks", directory);
	fake_kernel_put(fake, tids, "%s/cgroup.threads", directory);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	return remove(path);
}

void cgroup_host_remove(struct fake_kernel *fake, const char *directory)
{
	const char *path = fake_kernel_path(fake, "%s", directory);

	ck_assert_int_eq(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}
