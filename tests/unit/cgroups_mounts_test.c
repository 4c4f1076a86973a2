// SPDX-License-Identifier: Apache-2.0
#include <unistd.h>

#include "record/cgroups/mounts.h"
#include "tests/support/cgroup_host.h"
#include "tests/support/suite.h"

#define CG "/sys/fs/cgroup"

static struct fake_kernel *fake;
static struct mounts mounts;
static struct error err;

static int choose_among(const char *const *patterns)
{
	size_t count = 0;

	while (patterns[count])
		count++;
	mounts_done(&mounts);
	mounts = (struct mounts){ 0 };
	return mounts_init(&mounts, &fake->kernel, patterns, count, &err);
}

#define choose(...) choose_among((const char *const[]){ __VA_ARGS__, NULL })

static void finish(void)
{
	mounts_done(&mounts);
	fake_kernel_free(fake);
}

static void hybrid_host(void)
{
	fake = fake_kernel_new(1);
	cgroup_host_mount(fake, 1, "/", CG "/unified", NULL);
	cgroup_host_mount(fake, 2, "/", CG "/cpuset", "cpuset");
	cgroup_host_mount(fake, 3, "/", CG "/cpu,cpuacct", "seclabel,cpu,cpuacct");
	cgroup_host_mount(fake, 4, "/", CG "/systemd", "xattr,release_agent=/bin/x,name=systemd");
	ck_assert_int_eq(symlink("cpu,cpuacct", fake_kernel_path(fake, CG "/cpu")), 0);
	fake_kernel_put(fake,
			"#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
			"cpuset\t5\t1\t1\ncpu\t7\t1\t1\ncpuacct\t7\t1\t1\nperf_event\t0\t1\t1\n",
			"/proc/cgroups");
	fake_kernel_put(fake, "7:cpu,cpuacct:/\n1:name=systemd:/a\n0::/\n", "/proc/self/cgroup");
}

START_TEST(no_mounts)
{
	fake = fake_kernel_new(1);
	assert_ok(choose(NULL), err);
	ck_assert_ptr_null(mounts.names);
	ck_assert_int_eq(choose("/web"), -ENOENT);
	assert_contains(err.text, "no cgroup hierarchy is mounted");
	finish();
}
END_TEST

START_TEST(v2_has_everything)
{
	fake = fake_kernel_new(1);
	cgroup_host_mount(fake, 1, "/", "/my cgroups", NULL);
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, "/my cgroups");
	ck_assert(mounts.names->has_cpu && mounts.names->has_perf_event && !mounts.quotas);
	ck_assert_uint_eq(mounts.names->hierarchy_id, 0);
	finish();
}
END_TEST

START_TEST(flat_perf_event_gives_way_to_cpu)
{
	hybrid_host();
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, CG "/unified");
	ck_assert_str_eq(mounts.quotas->controllers, "cpu,cpuacct");
	ck_assert_uint_eq(mounts.quotas->hierarchy_id, 7);

	cgroup_host_make(fake, CG "/cpu,cpuacct/web", "");
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, CG "/cpu,cpuacct");
	ck_assert(!mounts.names->has_perf_event && !mounts.quotas);

	cgroup_host_make(fake, CG "/unified/web", "");
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, CG "/unified");
	finish();
}
END_TEST

START_TEST(v1_mount_takes_perf_event_from_v2)
{
	fake = fake_kernel_new(1);
	cgroup_host_mount(fake, 1, "/", "/unified", NULL);
	cgroup_host_mount(fake, 2, "/", "/cgroup", "perf_event,cpu");
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, "/cgroup");
	ck_assert(!mounts.quotas && !mounts.list->has_perf_event && !mounts.list->has_cpu);
	ck_assert_uint_eq(mounts.names->hierarchy_id, HIERARCHY_ID_UNKNOWN);
	finish();
}
END_TEST

START_TEST(directories_choose_the_hierarchy)
{
	hybrid_host();
	assert_ok(choose(CG "/cpu/docker/*/", "web//a", "/", CG "/cpu,cpuacct"), err);
	ck_assert_str_eq(mounts.names->directory, CG "/cpu,cpuacct");
	ck_assert_str_eq(mounts.patterns[0], "/docker/*");
	ck_assert_str_eq(mounts.patterns[1], "/web/a");
	ck_assert_str_eq(mounts.patterns[2], "/");
	ck_assert_str_eq(mounts.patterns[3], "/");

	ck_assert_int_eq(chdir(fake_kernel_path(fake, CG)), 0);
	assert_ok(choose("./systemd/**"), err);
	ck_assert_str_eq(mounts.names->controllers, "name=systemd");
	ck_assert_uint_eq(mounts.names->hierarchy_id, 1);
	ck_assert_str_eq(mounts.patterns[0], "/**");
	ck_assert_ptr_nonnull(mounts.quotas);
	finish();
}
END_TEST

START_TEST(bad_patterns_are_named)
{
	hybrid_host();
	ck_assert_int_eq(choose(CG "/cpu/a", CG "/unified/a"), -EINVAL);
	assert_contains(err.text, "two hierarchies, " CG "/cpu,cpuacct and " CG "/unified");
	ck_assert_int_eq(choose(CG "/web"), -EINVAL);
	assert_contains(err.text, CG "/web is not under a cgroup mount");
	ck_assert_int_eq(choose(""), -EINVAL);
	fake_kernel_fail(fake, FAKE_READ, 1, EIO);
	ck_assert_int_eq(choose(NULL), -EIO);
	assert_contains(err.text, "/proc/self/mountinfo");
	finish();
}
END_TEST

START_TEST(widest_mount_is_used)
{
	fake = fake_kernel_new(1);
	cgroup_host_mount(fake, 1, "/pods/a", "/inner", NULL);
	assert_ok(choose("/inner/x"), err);
	ck_assert_int_eq(mounts.names->view, VIEW_SUBTREE);
	ck_assert_str_eq(mounts.patterns[0], "/pods/a/x");

	cgroup_host_mount(fake, 1, "/pods", "/pods", NULL);
	assert_ok(choose("/inner/x"), err);
	ck_assert_str_eq(mounts.names->directory, "/pods");

	cgroup_host_mount(fake, 1, "/", "/host", NULL);
	assert_ok(choose("/inner/x"), err);
	ck_assert_str_eq(mounts.names->directory, "/host");
	ck_assert_str_eq(mounts.patterns[0], "/pods/a/x");

	cgroup_host_mount(fake, 1, "/pods/b", "/host", NULL);
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, "/pods");
	finish();
}
END_TEST

START_TEST(namespace_root_is_told_from_the_real_one)
{
	fake = fake_kernel_new(1);
	cgroup_host_mount(fake, 1, "/", CG, NULL);
	fake_kernel_put(fake, "populated 1\n", CG "/cgroup.events");
	assert_ok(choose(NULL), err);
	ck_assert_int_eq(mounts.names->view, VIEW_NAMESPACE);

	cgroup_host_mount(fake, 1, "/../..", "/host", NULL);
	assert_ok(choose(NULL), err);
	ck_assert_str_eq(mounts.names->directory, "/host");
	ck_assert_str_eq(mounts.names->root, "");
	ck_assert_int_eq(mounts.names->view, VIEW_WHOLE);
	finish();
}
END_TEST

TEST_MAIN(no_mounts, v2_has_everything, flat_perf_event_gives_way_to_cpu,
	  v1_mount_takes_perf_event_from_v2, directories_choose_the_hierarchy,
	  bad_patterns_are_named, widest_mount_is_used, namespace_root_is_told_from_the_real_one)
