// SPDX-License-Identifier: Apache-2.0
/* The kernel's rings: a page of tracefs, a perf ring of tracepoints, and that of the side band.
 * Also BTF. */
#include <sys/epoll.h>
#include <unistd.h>

#include "format/base/limits.h"
#include "format/kernel/btf.h"
#include "format/kernel/ring_page.h"
#include "record/cgroups/sideband.h"
#include "record/trace/perf/perf.h"
#include "tests/fuzz/support/rig.h"

#define FILE_TEXT "0\nID: 1"

/* A kernel with one CPU, whose every file holds a number and an id, and whose rings hold the input.
 */
struct host {
	struct kernel kernel;
	struct cursor content;
	size_t unread;
};

static int open_event(struct kernel *kernel, struct perf_event_attr *attr, int pid, int cpu,
		      int group_fd, unsigned long flags)
{
	(void)kernel, (void)attr, (void)pid, (void)cpu, (void)group_fd, (void)flags;
	return epoll_create1(EPOLL_CLOEXEC); /* anything that can be polled */
}

static int open_file(struct kernel *kernel, const char *path, int flags)
{
	(void)path, (void)flags;
	container_of(kernel, struct host, kernel)->unread = sizeof(FILE_TEXT) - 1;
	return epoll_create1(EPOLL_CLOEXEC);
}

static ssize_t read_file(struct kernel *kernel, int fd, void *data, size_t size)
{
	struct host *host = container_of(kernel, struct host, kernel);

	(void)fd;
	size = (size_t)min_u64(size, host->unread);
	memcpy(data, FILE_TEXT, size);
	host->unread -= size;
	return (ssize_t)size;
}

static int control(struct kernel *kernel, int fd, unsigned long request, unsigned long arg)
{
	(void)kernel, (void)fd, (void)request, (void)arg;
	return 0;
}

/* The content starts shortly before the ring's end, so that records wrap. */
static int map_ring(struct kernel *kernel, int fd, size_t size, void **out)
{
	const struct cursor *content = &container_of(kernel, struct host, kernel)->content;
	size_t page_bytes = (size_t)getpagesize(), ring_bytes = size - page_bytes;
	struct perf_event_mmap_page *page = calloc(1, size);

	(void)fd;
	page->data_head = page->data_tail = ring_bytes - 64;
	for (size_t i = 0; i < min_u64(cursor_left(content), ring_bytes); i++)
		((uint8_t *)page)[page_bytes + page->data_head++ % ring_bytes] = content->at[i];
	*out = page;
	return 0;
}

static void unmap_ring(struct kernel *kernel, void *map, size_t size)
{
	(void)kernel, (void)size;
	free(map);
}

static void read_page(const struct ring_page_layout *layout, const uint8_t *data, size_t size)
{
	struct ring_page page;
	const void *record;
	int length;

	if (ring_page_open(&page, layout, data, size) < 0)
		return;
	while ((length = ring_page_next(&page, &record)) > 0)
		require((const uint8_t *)record + length <= data + size);
}

static void try_page(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct ring_page_layout layout = { 8, 8, 16, 4096, false };

	read_page(&layout, data, size);
	if (!ring_page_layout_parse(&layout, text, size % 2))
		read_page(&layout, data, size);
	free(text);
}

static void try_perf_ring(struct kernel *kernel, struct feed *feed)
{
	struct source_config config = { .kernel = kernel,
					.tracefs = "/tracing",
					.ring_bytes = (size_t)getpagesize() };
	struct trace_ring ring = { 0 };
	struct trace_source *source;
	struct error err;

	require(!perf_source_new(&config, &source, &err) &&
		!source->ops->attach(source, &ring, &err));
	source->ops->drain(source, &ring, feed, 0);
	source->ops->audit(source, &ring, feed);
	source->ops->detach(source, &ring);
	source->ops->free(source);
}

static void try_btf(const uint8_t *data, size_t size)
{
	struct btf_variable variable = { .name = "runqueues" };
	void *aligned = malloc(size + 1);

	require(aligned);
	btf_find_percpu(memcpy(aligned, data, size), size, &variable, 1);
	free(aligned);
}

static void sighted(struct sideband_listener *listener, uint64_t time_ns,
		    const struct record_sighting *sighting)
{
	(void)listener, (void)time_ns;
	require(sighting->tid < LIMIT_TID && sighting->tgid < LIMIT_TID);
}

static void born(struct sideband_listener *listener, const char *path, uint64_t kernel_id)
{
	(void)listener, (void)kernel_id;
	require(strlen(path) < LIMIT_PATH_BYTES);
}

static void scan_needed(struct sideband_listener *listener)
{
	(void)listener;
}

static void try_sideband(struct kernel *kernel)
{
	struct sideband *sideband = sideband_new(kernel, "/tracing");
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	require(sideband && !sideband_start(sideband, epoll_fd));
	sideband_drain(sideband, &(struct sideband_listener){ sighted, born, scan_needed });
	sideband_free(sideband);
	close(epoll_fd);
}

static int discard(struct chunk_sink *sink, const struct chunk *chunk)
{
	(void)sink, (void)chunk;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct chunk_sink sink = { discard };
	static struct lane *lane;
	struct host host = { .content = cursor_over(data, size) };
	struct feed feed = { 0 };

	kernel_init(&host.kernel);
	host.kernel.perf_open = open_event;
	host.kernel.open = open_file;
	host.kernel.read = read_file;
	host.kernel.ioctl = control;
	host.kernel.mmap = map_ring;
	host.kernel.munmap = unmap_ring;
	require((lane || !lane_new(CHUNK_TRACE, &sink, &lane)) &&
		!trace_encoder_new(false, &feed.encoder));
	feed.lane = lane;
	feed_resume(&feed, 1000);
	try_page(data, size);
	try_btf(data, size);
	try_perf_ring(&host.kernel, &feed);
	try_sideband(&host.kernel);
	trace_encoder_free(feed.encoder);
	return 0;
}
