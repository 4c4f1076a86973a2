// SPDX-License-Identifier: Apache-2.0
/*
 * Traces into a tracefs instance of our own, which costs a switch far less than perf's ring does.
 * The rings overwrite their oldest page when full. That way the kernel reports a loss before it
 * gives out anything newer, and a ring that was read to its end hides nothing.
 */
#include "record/trace/tracefs/instance.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/kernel/ring_page.h"
#include "record/sys/host.h"
#include "record/trace/tracefs/janitor.h"

#define NAME_PREFIX "perfreel-"

struct instance {
	struct trace_source source;
	char path[PATH_MAX];
	bool made;
	struct janitor janitor;
	int free_buffer_fd; /* however this is closed, the kernel stops the trace */
	int switch_fd;
	struct ring_page_layout layout;
	uint8_t *pages;
};

static struct instance *instance_of(struct trace_source *source)
{
	return container_of(source, struct instance, source);
}

static int set(struct instance *instance, const char *file, const char *value)
{
	return kernel_write_file(instance->source.config.kernel, value, "%s/%s", instance->path,
				 file);
}

static int instance_arm(struct trace_source *source, bool on)
{
	int result = 0;

	for (size_t i = 0; i < source->formats.count; i++) {
		const struct trace_format *format = &source->formats.all[i];
		int ret = kernel_write_file(source->config.kernel, on ? "1" : "0",
					    "%s/events/%s/%s/enable", instance_of(source)->path,
					    format->system, format->name);

		result = result ?: ret;
	}
	return result;
}

static int instance_attach(struct trace_source *source, struct trace_ring *ring, struct error *err)
{
	int fd = kernel_open(source->config.kernel, O_RDONLY | O_NONBLOCK,
			     "%s/per_cpu/cpu%u/trace_pipe_raw", instance_of(source)->path,
			     ring->stream.cpu);

	if (fd < 0)
		return error_from_code(err, fd, "cannot open the trace of CPU %u",
				       ring->stream.cpu);
	ring->fd = fd;
	return 0;
}

static void instance_detach(struct trace_source *source, struct trace_ring *ring)
{
	source->config.kernel->close(source->config.kernel, ring->fd);
	ring->fd = -1;
}

static int instance_enable(struct trace_source *source, struct trace_ring *rings, size_t count,
			   bool on)
{
	struct kernel *kernel = source->config.kernel;
	ssize_t ret = kernel->write(kernel, instance_of(source)->switch_fd, on ? "1" : "0", 1);

	(void)rings, (void)count;
	return ret < 0 ? (int)ret : 0;
}

/* A page that is full has no room for the count, and gives 0. The ring's statistics have it. */
static void feed_missed(struct instance *instance, struct trace_ring *ring, struct feed *feed,
			uint64_t count)
{
	static const char label[] = "\noverrun: ";
	uint64_t total = ring->stream.lost_total + count;
	struct buf stats = { 0 };
	const char *at;

	if (kernel_read_file(instance->source.config.kernel, &stats, "%s/per_cpu/cpu%u/stats",
			     instance->path, ring->stream.cpu) == 0 &&
	    (at = strstr((const char *)stats.data, label)))
		total = strtoull(at + strlen(label), NULL, 10);
	buf_done(&stats);
	feed_lose(feed, &ring->stream, LOSS_RING_FULL, sub_or_zero(total, ring->stream.lost_total));
	ring->stream.lost_total = total;
}

/* Returns the bytes of events in the @size bytes of pages that were read. */
static ssize_t feed_pages(struct instance *instance, size_t size, struct trace_ring *ring,
			  struct feed *feed)
{
	size_t page_size = instance->layout.size;
	ssize_t total = 0;

	for (size_t at = 0; at < size; at += page_size) {
		struct ring_page page;
		const void *record;
		int ret = ring_page_open(&page, &instance->layout, instance->pages + at,
					 min_u64(size - at, page_size));

		if (ret < 0)
			return ret;
		if (page.missed)
			feed_missed(instance, ring, feed, page.missed_count);
		total += (ssize_t)cursor_left(&page.entries);
		while ((ret = ring_page_next(&page, &record)) > 0)
			feed_event(feed, &ring->stream, page.time_ns, record, (size_t)ret);
		if (ret < 0)
			return ret;
		feed_breathe(feed);
	}
	return total;
}

static ssize_t instance_drain(struct trace_source *source, struct trace_ring *ring,
			      struct feed *feed, uint64_t now_ns)
{
	struct instance *instance = instance_of(source);
	struct kernel *kernel = source->config.kernel;
	size_t page_size = instance->layout.size;
	/* More than the ring can hold, so that a CPU that never rests cannot keep us here. */
	size_t pages_left = 2 * source->config.ring_bytes / page_size + 4;
	ssize_t total = 0;

	while (pages_left && ring->stream.last_ns <= now_ns) {
		ssize_t ret = kernel->read_pages(kernel, ring->fd, instance->pages, page_size);

		if (ret == -EAGAIN || ret == 0)
			break;
		if (ret < 0)
			return ret;
		pages_left = sub_or_zero(pages_left, ((size_t)ret + page_size - 1) / page_size);
		ret = feed_pages(instance, (size_t)ret, ring, feed);
		if (ret < 0)
			return ret;
		total += ret;
	}
	return total;
}

static bool reads_zero(struct trace_source *source, const char *file)
{
	long long value;

	return kernel_read_number(source->config.kernel, &value, "%s/%s", instance_of(source)->path,
				  file) == 0 &&
	       !value;
}

/* Our open files keep the instance from being removed, but not from a reset of all tracing. */
static bool instance_is_silenced(struct trace_source *source)
{
	return reads_zero(source, "tracing_on") ||
	       reads_zero(source, "events/sched/sched_switch/enable");
}

static void instance_free(struct trace_source *source)
{
	struct instance *instance = instance_of(source);
	struct kernel *kernel = source->config.kernel;

	if (instance->switch_fd >= 0)
		kernel->close(kernel, instance->switch_fd);
	if (instance->free_buffer_fd >= 0)
		kernel->close(kernel, instance->free_buffer_fd);
	if (instance->made)
		kernel->rmdir(kernel, instance->path);
	janitor_dismiss(&instance->janitor);
	trace_formats_done(&source->formats);
	free(instance->pages);
	free(instance);
}

static const struct source_ops instance_ops = {
	.name = "tracefs",
	.arm = instance_arm,
	.attach = instance_attach,
	.detach = instance_detach,
	.enable = instance_enable,
	.drain = instance_drain,
	.is_silenced = instance_is_silenced,
	.free = instance_free,
};

struct orphan_search {
	const struct source_config *config;
	size_t remaining;
};

/*
 * An instance is named after its owner's pid and start time. Should a live owner look dead, as
 * under hidepid, its open files still make the kernel refuse.
 */
static int remove_if_orphaned(void *ctx, const struct dirent *entry)
{
	struct orphan_search *search = ctx;
	struct kernel *kernel = search->config->kernel;
	unsigned long long started;
	struct process owner;
	char path[PATH_MAX], pid[16], extra;
	int ret;

	search->remaining++;
	if (sscanf(entry->d_name, NAME_PREFIX "%15[0-9]-%llu%c", pid, &started, &extra) != 2)
		return 0;
	ret = host_read_process(kernel, pid, &owner);
	if (ret == 0 ? !owner.dead && owner.started == started : ret != -ENOENT)
		return 0;
	snprintf(path, sizeof(path), "%s/instances/%s", search->config->tracefs, entry->d_name);
	if (kernel->rmdir(kernel, path) == 0)
		search->remaining--;
	return 0;
}

/* Returns whether we have ftrace to ourselves. */
static bool remove_orphans(const struct source_config *config)
{
	struct orphan_search search = { .config = config };
	char path[PATH_MAX];
	long long enabled;

	snprintf(path, sizeof(path), "%s/instances", config->tracefs);
	return kernel_list_dir(config->kernel, path, remove_if_orphaned, &search) == 0 &&
	       search.remaining == 1 &&
	       kernel_read_number(config->kernel, &enabled, "%s/events/enable", config->tracefs) ==
		       0 &&
	       !enabled;
}

static int create(struct instance *instance, struct error *err)
{
	const struct source_config *config = &instance->source.config;
	struct process self;
	int ret = host_read_process(config->kernel, "self", &self);

	if (ret < 0)
		return error_from_code(err, ret, "cannot read /proc/self/stat");
	snprintf(instance->path, sizeof(instance->path), "%s/instances/" NAME_PREFIX "%u-%llu",
		 config->tracefs, self.pid, self.started);
	/* Without one, the next recorder tidies up. */
	ret = janitor_start(&instance->janitor, config->kernel, instance->path);
	instance->source.features[1] = (struct source_feature){ "janitor", ret == 0 };
	ret = config->kernel->mkdir(config->kernel, instance->path);
	if (ret == -ENOENT)
		return error_set(err, ret,
				 "this kernel has no tracefs instances: use --source perf");
	if (ret == -EACCES || ret == -EPERM)
		return error_set(err, ret,
				 "no permission to make a tracefs instance: run as root, or grant "
				 "CAP_DAC_OVERRIDE");
	if (ret < 0)
		return error_from_code(err, ret, "cannot make %s", instance->path);
	instance->made = true;
	return 0;
}

static int configure(struct instance *instance, struct error *err)
{
	/* Before Linux 4.4 an instance has no options of its own, and lacks that folder. */
	static const char *const settings[][2] = { { "tracing_on", "0" },
						   { "options/disable_on_free", "1" },
						   { "options/overwrite", "1" },
						   { "trace_clock", "mono" } };
	const struct source_config *config = &instance->source.config;
	bool alone = remove_orphans(config);

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		int ret = set(instance, settings[i][0], settings[i][1]);

		if (ret < 0)
			return error_from_code(
				err, ret,
				"tracefs instances are of no use here (try --source perf): %s",
				settings[i][0]);
	}
	/*
	 * Saving task names puts a second probe and a global lock into every switch. But the kernel
	 * applies a change of that option to the enabled events of all instances. Only the top
	 * level has a file for it in options/.
	 */
	if (alone)
		set(instance, "trace_options", "norecord-cmd");
	/* An instance inherits this from the top level. */
	set(instance, "options/stacktrace", "0");
	set(instance, "options/userstacktrace", "0");
	instance->source.features[0] =
		(struct source_feature){ "buffer_percent",
					 set(instance, "buffer_percent", "25") == 0 };
	return 0;
}

static int open_files(struct instance *instance)
{
	const struct source_config *config = &instance->source.config;
	struct buf text = { 0 };
	int ret;

	instance->free_buffer_fd =
		kernel_open(config->kernel, O_WRONLY, "%s/free_buffer", instance->path);
	if (instance->free_buffer_fd < 0)
		return instance->free_buffer_fd;
	instance->switch_fd =
		kernel_open(config->kernel, O_WRONLY, "%s/tracing_on", instance->path);
	if (instance->switch_fd < 0)
		return instance->switch_fd;
	ret = kernel_read_file(config->kernel, &text, "%s/events/header_page", instance->path);
	if (ret == 0)
		ret = ring_page_layout_parse(&instance->layout, (const char *)text.data,
					     NATIVE_BIG_ENDIAN);
	buf_done(&text);
	if (ret < 0)
		return ret;
	instance->pages = malloc(KERNEL_READ_PAGES * instance->layout.size);
	return instance->pages ? 0 : -ENOMEM;
}

static int set_up(struct instance *instance, struct error *err)
{
	char kib[24];
	int ret = create(instance, err);

	if (ret < 0)
		return ret;
	ret = open_files(instance);
	if (ret < 0)
		return error_from_code(err, ret, "cannot open the files of %s", instance->path);
	ret = configure(instance, err);
	if (ret < 0)
		return ret;
	snprintf(kib, sizeof(kib), "%zu", instance->source.config.ring_bytes >> 10);
	ret = set(instance, "buffer_size_kb", kib);
	if (ret < 0)
		return error_from_code(err, ret, "cannot have rings of %s KiB (see --ring-size)",
				       kib);
	return 0;
}

int instance_source_new(const struct source_config *config, struct trace_source **out,
			struct error *err)
{
	struct instance *instance = calloc(1, sizeof(*instance));
	int ret;

	if (!instance)
		return error_nomem(err);
	instance->source = (struct trace_source){ .ops = &instance_ops,
						  .config = *config,
						  .monotonic = true,
						  .fds = 3,
						  .fds_per_ring = 1 };
	instance->free_buffer_fd = instance->switch_fd = -1;
	ret = trace_formats_read(&instance->source.formats, config->kernel, config->tracefs, err) ?:
		      set_up(instance, err);
	if (ret < 0) {
		instance_free(&instance->source);
		return ret;
	}
	*out = &instance->source;
	return 0;
}
