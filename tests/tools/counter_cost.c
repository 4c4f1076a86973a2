// SPDX-License-Identifier: Apache-2.0
/*
 * counter_cost CPUS CGROUPS MAX_FDS: what counting the default events costs on a simulated host.
 *
 * The kernel here is a stub that takes no memory and no time, and every cgroup is busy on every
 * CPU. So the figures are those of the counters and the journal alone, at their worst.
 */
#include <stdlib.h>
#include <sys/resource.h>

#include "record/counters/counters.h"
#include "tests/support/suite.h"

#define WINDOWS 10
#define FILE_FD 0
#define EVENT_FD 1

struct stub {
	struct kernel kernel;
	struct chunk_sink sink;
	char online[32];
	const char *unread; /* of the open file */
	uint64_t window;
	uint64_t seed;
	uint64_t fds, peak_fds, written_bytes;
};

static struct stub *stub_of(struct kernel *kernel)
{
	return container_of(kernel, struct stub, kernel);
}

static int stub_perf_open(struct kernel *kernel, struct perf_event_attr *attr, int pid, int cpu,
			  int group_fd, unsigned long flags)
{
	struct stub *stub = stub_of(kernel);

	(void)attr, (void)pid, (void)cpu, (void)group_fd, (void)flags;
	stub->peak_fds = max_u64(stub->peak_fds, ++stub->fds);
	return EVENT_FD;
}

static int stub_open(struct kernel *kernel, const char *path, int flags)
{
	(void)flags;
	stub_of(kernel)->unread = stub_of(kernel)->online;
	return !strcmp(path, CPUS_ONLINE) || !strcmp(path, "/cgroup") ? FILE_FD : -ENOENT;
}

static void stub_close(struct kernel *kernel, int fd)
{
	stub_of(kernel)->fds -= fd == EVENT_FD;
}

static ssize_t stub_read(struct kernel *kernel, int fd, void *data, size_t size)
{
	struct stub *stub = stub_of(kernel);
	uint64_t noise = test_random(&stub->seed), base = stub->window * NS_PER_S;
	uint64_t words[3] = { base + noise % NS_PER_MS, base + (noise >> 32) % NS_PER_MS };

	if (fd == FILE_FD) {
		size = min_u64(size, strlen(stub->unread));
		memcpy(data, stub->unread, size);
		stub->unread += size;
		return (ssize_t)size;
	}
	words[2] = words[1];
	memcpy(data, words, min_u64(size, sizeof(words)));
	return (ssize_t)size;
}

static int stub_ioctl(struct kernel *kernel, int fd, unsigned long request, unsigned long arg)
{
	(void)kernel, (void)fd, (void)request, (void)arg;
	return 0;
}

static uint64_t stub_clock(struct kernel *kernel, clockid_t clock)
{
	(void)clock;
	return (stub_of(kernel)->window + 1) * NS_PER_S;
}

static int stub_put(struct chunk_sink *sink, const struct chunk *chunk)
{
	container_of(sink, struct stub, sink)->written_bytes +=
		CHUNK_HEADER_BYTES + chunk->header.frame_bytes;
	return 0;
}

static long peak_resident_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void run(struct stub *stub, struct counters *counters, struct journal *journal,
		struct cgroup *cgroups, size_t count)
{
	struct cgroup_observer *observer = counters_start(counters, journal);

	for (size_t i = 0; i < count; i++) {
		cgroups[i] = (struct cgroup){ .id = (uint32_t)i + 1,
					      .path = "/",
					      .directory = "/cgroup" };
		observer->matched(observer, &cgroups[i]);
	}
	while (stub->window < WINDOWS) {
		counters_open_window(counters, kernel_now(&stub->kernel));
		stub->window++;
		counters_close_window(counters, kernel_now(&stub->kernel), false);
		journal_flush(journal, kernel_now(&stub->kernel), false);
	}
}

int main(int argc, char **argv)
{
	struct stub stub = { .kernel = { .root = "/nonexistent",
					 .perf_open = stub_perf_open,
					 .open = stub_open,
					 .close = stub_close,
					 .read = stub_read,
					 .ioctl = stub_ioctl,
					 .clock_ns = stub_clock },
			     .sink.put = stub_put };
	struct counters_config config = { .can_count_cgroups = true };
	struct error err = { "out of memory" };
	long before_kib = peak_resident_kib();
	struct counters *counters = NULL;
	struct journal *journal = NULL;
	struct cgroup *cgroups;
	size_t count;
	bool ready;

	if (argc != 4) {
		fputs("usage: counter_cost CPUS CGROUPS MAX_FDS\n", stderr);
		return STATUS_USAGE;
	}
	snprintf(stub.online, sizeof(stub.online), "0-%lu\n", strtoul(argv[1], NULL, 10) - 1);
	count = strtoul(argv[2], NULL, 10);
	config.max_fds = strtoul(argv[3], NULL, 10);
	cgroups = calloc(count, sizeof(*cgroups));
	ready = cgroups && journal_new(&stub.sink, 0, 0, &journal) >= 0 &&
		counters_new(&stub.kernel, &config, &counters, &err) >= 0;
	if (ready) {
		counters_print_plan(counters, count, stdout);
		run(&stub, counters, journal, cgroups, count);
		printf("measured: %llu descriptors, %ld KiB resident, %llu bytes a window\n",
		       (unsigned long long)stub.peak_fds, peak_resident_kib() - before_kib,
		       (unsigned long long)stub.written_bytes / WINDOWS);
	} else {
		message("%s", err.text);
	}
	counters_free(counters);
	journal_free(journal);
	free(cgroups);
	return ready ? STATUS_OK : STATUS_FAILURE;
}
