// SPDX-License-Identifier: Apache-2.0
/*
 * The text that the recorder reads. An input serves as mountinfo and as each file of a cgroup; and,
 * line by line, as an argument of -e and a PMU's format, event and scale in sysfs.
 */
#include "record/cgroups/files.h"
#include "record/cgroups/mounts.h"
#include "record/counters/events/events.h"
#include "record/sys/cpus.h"
#include "tests/fuzz/support/rig.h"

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

static void try_cgroup_files(const uint8_t *data, size_t size)
{
	struct one_file file = {
		.kernel = { .root = "", .open = open_file, .read = read_file, .close = close_file },
		.content = cursor_over(data, size),
	};
	struct cgroup_files files = { .kernel = &file.kernel };
	struct record_cpu_stat stat = { 0 };
	struct mounts mounts = { 0 };
	struct stall_totals stalls;
	uint32_t weight;
	bool frozen;

	for (uint32_t version = 1; version <= 2; version++) {
		cgroup_files_read_quota(&files, "/", version, &stat);
		cgroup_files_read_weight(&files, "/", version, &weight);
		cgroup_files_read_frozen(&files, "/", version, &frozen);
		cgroup_files_read_threads(&files, "/", version, true);
		for (size_t i = 1; i < files.threads.count; i++)
			if (files.threads.tids[i - 1] >= files.threads.tids[i])
				abort();
	}
	cgroup_files_read_pressure(&files, "/", PRESSURE_CPU, &stalls);
	if (cgroup_files_read_stat(&files, "/", &stat) == 0)
		mounts_parse(&mounts, (char *)files.text.data);
	mounts_done(&mounts);
	cgroup_files_done(&files);
}

enum line {
	LINE_SPEC,
	LINE_FORMAT,
	LINE_EVENT,
	LINE_SCALE,
	LINES,
};

struct sysfs {
	struct kernel kernel;
	const char *lines[LINES];
	const char *unread;
};

static const char *text_of(const struct sysfs *sysfs, const char *path)
{
	const char *name = strrchr(path, '/') + 1;

	if (!strcmp(name, "type") || !strcmp(name, "id"))
		return "4\n";
	if (!strcmp(name, "cpus"))
		return "0-3\n";
	if (strstr(path, "/format/"))
		return *name == 'f' ? sysfs->lines[LINE_FORMAT] : NULL;
	if (strstr(name, ".scale"))
		return sysfs->lines[LINE_SCALE];
	return *name == 'e' ? sysfs->lines[LINE_EVENT] : NULL;
}

/* Folders cannot be listed. */
static int open_sysfs(struct kernel *kernel, const char *path, int flags)
{
	struct sysfs *sysfs = container_of(kernel, struct sysfs, kernel);

	(void)flags;
	if (strstr(path, "/../"))
		abort();
	sysfs->unread = text_of(sysfs, path);
	return sysfs->unread ? INT32_MAX : -ENOENT;
}

static ssize_t read_sysfs(struct kernel *kernel, int fd, void *data, size_t size)
{
	struct sysfs *sysfs = container_of(kernel, struct sysfs, kernel);

	(void)fd;
	size = strnlen(sysfs->unread, size);
	memcpy(data, sysfs->unread, size);
	sysfs->unread += size;
	return (ssize_t)size;
}

static void try_events(const uint8_t *data, size_t size)
{
	struct sysfs sysfs = { .kernel = { .root = "/nonexistent",
					   .open = open_sysfs,
					   .read = read_sysfs,
					   .close = close_file } };
	char *text = strndup((const char *)data, size), *rest = text;
	struct event_list list = { 0 };
	struct error err;

	if (!text)
		return;
	for (int line = 0; line < LINES; line++)
		sysfs.lines[line] = strsep(&rest, "\n");
	event_list_parse(&list, &sysfs.kernel, "/tracing", &sysfs.lines[LINE_SPEC], 1, &err);
	for (size_t i = 0; i < list.count; i++) {
		const struct evsel *event = &list.events[i];

		if (event->leader > i || list.events[event->leader].leader != event->leader ||
		    !event->part_count || !*event->name)
			abort();
	}
	cpus_parse(&(struct cpus){ 0 }, text);
	event_list_done(&list);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_cgroup_files(data, size);
	try_events(data, size);
	return 0;
}
