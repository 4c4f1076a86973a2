// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/base/limits.h"

#define DEFAULT_WEIGHT 100
#define DEFAULT_SHARES 1024

void cgroup_files_done(struct cgroup_files *files)
{
	buf_done(&files->text);
	tid_list_done(&files->threads);
}

static const char *text_of(const struct cgroup_files *files)
{
	return (const char *)files->text.data;
}

static int add_task_entry(void *threads, const struct dirent *entry)
{
	return tid_list_add(threads, strtoul(entry->d_name, NULL, 10));
}

static int read_list(struct cgroup_files *files, const char *directory, const char *name,
		     struct tid_list *list)
{
	int ret = kernel_read_file(files->kernel, &files->text, "%s/%s", directory, name);

	return ret < 0 ? ret : tid_list_add_text(list, text_of(files));
}

static int read_processes(struct cgroup_files *files, const char *directory)
{
	struct tid_list pids = { 0 };
	int ret = read_list(files, directory, "cgroup.procs", &pids);

	for (size_t i = 0; ret == 0 && i < pids.count; i++) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/%u/task", pids.tids[i]);
		ret = kernel_list_dir(files->kernel, path, add_task_entry, &files->threads);
		ret = ret == -ENOENT || ret == -ESRCH ? 0 : ret;
	}
	tid_list_done(&pids);
	return ret;
}

int cgroup_files_read_threads(struct cgroup_files *files, const char *directory, uint32_t version,
			      bool twice)
{
	int ret;

	files->threads.count = 0;
	ret = read_list(files, directory, version == 1 ? "tasks" : "cgroup.threads",
			&files->threads);
	/* v1 counts the threads and then lists that many, so a fork in between pushes one out. */
	if (ret == 0 && version == 1 && twice) {
		ret = read_list(files, directory, "tasks", &files->threads);
		ret = cgroup_is_gone(ret) ? 0 : ret;
	}
	/* Before Linux 4.14, v2 lists only processes, and keeps the threads of each together. */
	if (ret == -ENOENT && version == 2)
		ret = read_processes(files, directory);
	tid_list_sort(&files->threads);
	return ret;
}

/* "max" and "-1" give 0, which is no limit. */
static uint64_t microseconds_to_ns(const char *text)
{
	long long us = strtoll(text, NULL, 10);

	return us > 0 ? min_u64((uint64_t)us, (LIMIT_TIME_NS - 1) / NS_PER_US) * NS_PER_US : 0;
}

/* Reads a file of microseconds. One that this kernel lacks gives 0. */
static int read_duration(struct cgroup_files *files, const char *directory, const char *name,
			 uint64_t *out_ns)
{
	int ret = kernel_read_file(files->kernel, &files->text, "%s/%s", directory, name);

	if (ret == 0 || ret == -ENOENT)
		*out_ns = ret < 0 ? 0 : microseconds_to_ns(text_of(files));
	return ret == -ENOENT ? 0 : ret;
}

int cgroup_files_read_quota(struct cgroup_files *files, const char *directory, uint32_t version,
			    struct record_cpu_stat *stat)
{
	uint64_t quota_ns = 0, period_ns = stat->period_ns, burst_ns = 0;
	int ret = read_duration(files, directory, version == 1 ? "cpu.cfs_quota_us" : "cpu.max",
				&quota_ns);

	if (ret == 0 && quota_ns) {
		if (version == 1)
			ret = kernel_read_file(files->kernel, &files->text, "%s/cpu.cfs_period_us",
					       directory);
		if (ret < 0)
			return ret;
		period_ns = microseconds_to_ns(version == 1 ? text_of(files) :
							      strchrnul(text_of(files), ' '));
		ret = read_duration(files, directory,
				    version == 1 ? "cpu.cfs_burst_us" : "cpu.max.burst", &burst_ns);
	}
	if (ret < 0)
		return ret;
	stat->quota_ns = quota_ns;
	stat->period_ns = period_ns;
	stat->burst_ns = burst_ns;
	return 0;
}

int cgroup_files_read_weight(struct cgroup_files *files, const char *directory, uint32_t version,
			     uint32_t *out)
{
	long long value;
	int ret = kernel_read_number(files->kernel, &value, "%s/%s", directory,
				     version == 1 ? "cpu.shares" : "cpu.weight");
	uint64_t weight;

	if (ret < 0)
		return ret;
	weight = min_u64((uint64_t)value, UINT32_MAX);
	if (version == 1)
		weight = (weight * DEFAULT_WEIGHT + DEFAULT_SHARES / 2) / DEFAULT_SHARES;
	/* With cpu.idle, or very few shares, the weight rounds to 0, which stands for unknown. */
	*out = (uint32_t)max_u64(weight, 1);
	return 0;
}

int cgroup_files_read_frozen(struct cgroup_files *files, const char *directory, uint32_t version,
			     bool *out)
{
	int ret = kernel_read_file(files->kernel, &files->text, "%s/%s", directory,
				   version == 1 ? "freezer.self_freezing" : "cgroup.freeze");

	/* Before Linux 3.8 a freeze leaves out descendants, so the state is the cgroup's own. */
	if (ret == -ENOENT && version == 1)
		ret = kernel_read_file(files->kernel, &files->text, "%s/freezer.state", directory);
	if (ret == 0)
		*out = text_of(files)[0] == '1' || text_of(files)[0] == 'F';
	return ret;
}

/* Finds the total on the line "KIND avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS". */
static bool find_stall(const char *text, const char *kind, uint64_t *out_ns)
{
	static const char key[] = "total=";
	const char *line = strstr(text, kind), *total = line ? strstr(line, key) : NULL;

	*out_ns = total ? microseconds_to_ns(total + strlen(key)) : 0;
	return total;
}

int cgroup_files_read_pressure(struct cgroup_files *files, const char *directory,
			       enum pressure_resource resource, struct stall_totals *out)
{
	static const char *const names[PRESSURE_RESOURCES] = {
		[PRESSURE_CPU] = "cpu",
		[PRESSURE_MEMORY] = "memory",
		[PRESSURE_IO] = "io",
	};
	int ret = kernel_read_file(files->kernel, &files->text, "%s/%s.pressure", directory,
				   names[resource]);

	if (ret < 0)
		return ret;
	out->has_full = find_stall(text_of(files), "full", &out->full_ns);
	return find_stall(text_of(files), "some", &out->some_ns) ? 0 : -EBADMSG;
}

static void find_total(const char *text, const char *key, uint64_t scale, uint64_t *out)
{
	size_t length = strlen(key);

	for (const char *at = text; (at = strstr(at, key)); at += length)
		if ((at == text || at[-1] == '\n') && at[length] == ' ')
			*out = strtoull(at + length, NULL, 10) * scale;
}

int cgroup_files_read_stat(struct cgroup_files *files, const char *directory,
			   struct record_cpu_stat *stat)
{
	int ret = kernel_read_file(files->kernel, &files->text, "%s/cpu.stat", directory);

	if (ret < 0)
		return ret;
	find_total(text_of(files), "nr_periods", 1, &stat->periods);
	find_total(text_of(files), "nr_throttled", 1, &stat->throttled_periods);
	find_total(text_of(files), "throttled_time", 1, &stat->throttled_ns);
	find_total(text_of(files), "throttled_usec", NS_PER_US, &stat->throttled_ns);
	return 0;
}
