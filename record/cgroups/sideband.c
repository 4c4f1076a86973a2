// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/sideband.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "format/kernel/perf_ring.h"

#define RING_BYTES (32 << 10) /* a thousand sightings */
#define CLONE_INTO_CGROUP_FILTER "clone_flags & 0x200000000"

enum sideband_probe {
	PROBE_EXIT, /* owns the ring */
	PROBE_EXEC,
	PROBE_CLONE,
	PROBES,
};

static const char *const tracepoints[PROBES] = {
	[PROBE_EXIT] = "sched/sched_process_exit",
	[PROBE_EXEC] = "sched/sched_process_exec",
	[PROBE_CLONE] = "task/task_newtask",
};

struct sideband_cpu {
	uint32_t cpu;
	int fds[PROBES];
	struct perf_ring map;
	bool enabled;
};

struct sideband {
	struct kernel *kernel;
	long long ids[PROBES];
	size_t page_bytes;
	size_t data_bytes;
	size_t count;
	size_t capacity;
	struct perf_ring_scratch scratch;
	struct sideband_cpu rings[];
};

/* The bodies of the records. A sample of PROBE_CLONE has none. */
struct sample_body {
	uint32_t tgid;
	uint32_t tid;
	uint64_t time_ns;
	uint64_t cgroup_id;
};

struct cgroup_body {
	uint64_t id;
	char path[];
};

static int open_probe(struct sideband *sideband, enum sideband_probe probe, uint32_t cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = (uint64_t)sideband->ids[probe],
		.sample_period = 1,
		.disabled = 1,
		.cgroup = probe == PROBE_EXIT,
		/* The kernel sends cgroup records only to events that take some other side band. */
		.ksymbol = probe == PROBE_EXIT,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)sideband->data_bytes / 2,
	};

	if (probe != PROBE_CLONE)
		attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CGROUP;
	return sideband->kernel->perf_open(sideband->kernel, &attr, -1, (int)cpu, -1, 0);
}

static void close_ring(struct sideband *sideband, struct sideband_cpu *ring)
{
	struct kernel *kernel = sideband->kernel;

	if (ring->map.control)
		kernel->munmap(kernel, ring->map.control,
			       sideband->page_bytes + sideband->data_bytes);
	for (int probe = PROBES - 1; probe >= 0; probe--)
		if (ring->fds[probe] >= 0)
			kernel->close(kernel, ring->fds[probe]);
}

static int open_ring(struct sideband *sideband, struct sideband_cpu *ring, uint32_t cpu)
{
	struct kernel *kernel = sideband->kernel;
	void *page = NULL;
	int ret = 0;

	*ring = (struct sideband_cpu){ .cpu = cpu, .fds = { -1, -1, -1 } };
	for (int probe = 0; probe < PROBES && ret >= 0; probe++) {
		int fd = ring->fds[probe] = open_probe(sideband, probe, cpu);

		if (fd < 0)
			ret = fd;
		else if (probe == PROBE_EXIT)
			ret = kernel->mmap(kernel, fd, sideband->page_bytes + sideband->data_bytes,
					   &page);
		else
			ret = kernel->ioctl(kernel, fd, PERF_EVENT_IOC_SET_OUTPUT,
					    ring->fds[PROBE_EXIT]);
	}
	if (page)
		perf_ring_init(&ring->map, page, sideband->page_bytes, sideband->data_bytes);
	if (ret < 0) {
		close_ring(sideband, ring);
		return ret;
	}
	/* A 32-bit kernel may not trace the upper flags. Periodic scans then stand in. */
	if (kernel->ioctl(kernel, ring->fds[PROBE_CLONE], PERF_EVENT_IOC_SET_FILTER,
			  (uintptr_t)CLONE_INTO_CGROUP_FILTER) < 0) {
		kernel->close(kernel, ring->fds[PROBE_CLONE]);
		ring->fds[PROBE_CLONE] = -1;
	}
	return 0;
}

/* Counters need descriptors more, so this takes a quarter of them at most. */
static bool can_afford(size_t fds)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && fds <= limit.rlim_max / 4;
}

struct sideband *sideband_new(struct kernel *kernel, const char *tracefs)
{
	struct sideband *sideband;
	struct cpus online;
	uint32_t cpu = 0;
	int ret = 0;

	if (cpus_read(&online, kernel, CPUS_ONLINE) < 0 || !online.end ||
	    !can_afford(PROBES * cpus_count(&online)))
		return NULL;
	sideband = calloc(1, sizeof(*sideband) + cpus_count(&online) * sizeof(struct sideband_cpu));
	if (!sideband)
		return NULL;
	sideband->kernel = kernel;
	sideband->capacity = cpus_count(&online);
	sideband->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	sideband->data_bytes = (size_t)max_u64(RING_BYTES, sideband->page_bytes);
	for (int probe = 0; probe < PROBES && ret == 0; probe++)
		ret = kernel_read_number(kernel, &sideband->ids[probe], "%s/events/%s/id", tracefs,
					 tracepoints[probe]);
	while (!cpus_has(&online, cpu))
		cpu++;
	/* The trial ring stays open, since closing a tracepoint waits for a grace period. */
	if (ret < 0 || open_ring(sideband, &sideband->rings[0], cpu) < 0) {
		free(sideband);
		return NULL;
	}
	sideband->count = 1;
	return sideband;
}

void sideband_free(struct sideband *sideband)
{
	for (size_t i = 0; sideband && i < sideband->count; i++)
		close_ring(sideband, &sideband->rings[i]);
	free(sideband);
}

size_t sideband_max_fds(const struct sideband *sideband)
{
	return sideband->capacity * PROBES;
}

size_t sideband_max_bytes(const struct sideband *sideband)
{
	return sideband->capacity * (sideband->page_bytes + sideband->data_bytes);
}

static int enable_ring(struct sideband *sideband, struct sideband_cpu *ring, bool enable)
{
	unsigned long request = enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
	int ret = 0;

	for (int probe = 0; probe < PROBES && ret >= 0; probe++)
		if (ring->fds[probe] >= 0)
			ret = sideband->kernel->ioctl(sideband->kernel, ring->fds[probe], request,
						      0);
	ring->enabled = enable && ret >= 0;
	return ret < 0 ? ret : 0;
}

void sideband_keep(struct sideband *sideband, const struct cpus *cpus)
{
	for (size_t i = sideband->count; i-- > 0;) {
		if (cpus_has(cpus, sideband->rings[i].cpu))
			continue;
		close_ring(sideband, &sideband->rings[i]);
		sideband->rings[i] = sideband->rings[--sideband->count];
	}
}

/* Returns the last failure. */
static int follow_hotplug(struct sideband *sideband)
{
	struct cpus online, covered = { 0 };
	int ret = cpus_read(&online, sideband->kernel, CPUS_ONLINE);

	if (ret < 0)
		return ret;
	sideband_keep(sideband, &online);
	for (size_t i = 0; i < sideband->count; i++)
		cpus_add(&covered, sideband->rings[i].cpu);
	for (uint32_t cpu = 0; cpu < online.end; cpu++) {
		int opened = -EMFILE;

		if (!cpus_has(&online, cpu) || cpus_has(&covered, cpu))
			continue;
		if (sideband->count < sideband->capacity)
			opened = open_ring(sideband, &sideband->rings[sideband->count], cpu);
		if (opened < 0)
			ret = opened;
		else
			sideband->count++;
	}
	return ret;
}

int sideband_start(struct sideband *sideband, int epoll_fd)
{
	int ret = follow_hotplug(sideband);

	for (size_t i = 0; i < sideband->count; i++) {
		struct sideband_cpu *ring = &sideband->rings[i];
		struct epoll_event event = { .events = EPOLLIN | EPOLLET };
		int enabled;

		if (ring->enabled)
			continue;
		/* Should this fail, the ring is still drained at each flush. */
		epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->fds[PROBE_EXIT], &event);
		enabled = enable_ring(sideband, ring, true);
		if (enabled < 0)
			ret = enabled;
	}
	return ret;
}

void sideband_stop(struct sideband *sideband)
{
	for (size_t i = 0; i < sideband->count; i++)
		enable_ring(sideband, &sideband->rings[i], false);
}

/* A cgroup's inode number is its id, cut to the kernel's long. */
static uint64_t inode_of(uint64_t id)
{
	return (unsigned long)id;
}

static void take_record(const struct perf_event_header *record, struct sideband_listener *listener)
{
	const struct sample_body *sample = (const void *)(record + 1);
	const struct cgroup_body *cgroup = (const void *)(record + 1);
	size_t size = record->size - sizeof(*record);

	if (record->type == PERF_RECORD_SAMPLE && size >= sizeof(*sample)) {
		struct record_sighting sighting = { .tid = sample->tid,
						    .tgid = sample->tgid < LIMIT_TID ?
								    sample->tgid :
								    0,
						    .kernel_id = inode_of(sample->cgroup_id) };

		if (sample->tid && sample->tid < LIMIT_TID)
			listener->sighted(listener, sample->time_ns, &sighting);
	} else if (record->type == PERF_RECORD_CGROUP && size > sizeof(*cgroup) &&
		   size <= sizeof(*cgroup) + LIMIT_PATH_BYTES) {
		if (memchr(cgroup->path, '\0', size - sizeof(*cgroup)))
			listener->born(listener, cgroup->path, inode_of(cgroup->id));
	} else if (record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_LOST) {
		listener->scan_needed(listener);
	}
}

void sideband_drain(struct sideband *sideband, struct sideband_listener *listener)
{
	for (size_t i = 0; i < sideband->count; i++) {
		struct perf_ring *map = &sideband->rings[i].map;
		const struct perf_event_header *record;

		perf_ring_begin(map);
		while (perf_ring_next(map, &sideband->scratch, &record) > 0)
			take_record(record, listener);
		perf_ring_end(map);
	}
}
