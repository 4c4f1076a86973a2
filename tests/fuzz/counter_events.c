// SPDX-License-Identifier: Apache-2.0
/* An argument of -e, then a line for each kind of file in sysfs: a format, an event and a scale. */
#include <stdlib.h>

#include "record/counters/events.h"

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
static int open_file(struct kernel *kernel, const char *path, int flags)
{
	struct sysfs *sysfs = container_of(kernel, struct sysfs, kernel);

	(void)flags;
	if (strstr(path, "/../"))
		abort();
	sysfs->unread = text_of(sysfs, path);
	return sysfs->unread ? INT32_MAX : -ENOENT;
}

static ssize_t read_file(struct kernel *kernel, int fd, void *data, size_t size)
{
	struct sysfs *sysfs = container_of(kernel, struct sysfs, kernel);

	(void)fd;
	size = strnlen(sysfs->unread, size);
	memcpy(data, sysfs->unread, size);
	sysfs->unread += size;
	return (ssize_t)size;
}

static void close_file(struct kernel *kernel, int fd)
{
	(void)kernel, (void)fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sysfs sysfs = { .kernel = { .root = "/nonexistent",
					   .open = open_file,
					   .read = read_file,
					   .close = close_file } };
	char *text = strndup((const char *)data, size), *rest = text;
	struct event_list list = { 0 };
	struct error err;

	if (!text)
		return 0;
	for (int line = 0; line < LINES; line++)
		sysfs.lines[line] = strsep(&rest, "\n");
	event_list_parse(&list, &sysfs.kernel, "/tracing", &sysfs.lines[LINE_SPEC], 1, &err);
	for (size_t i = 0; i < list.count; i++) {
		const struct counter_event *event = &list.events[i];

		if (event->leader > i || list.events[event->leader].leader != event->leader ||
		    !event->part_count || !*event->name)
			abort();
	}
	event_list_done(&list);
	free(text);
	return 0;
}
