// SPDX-License-Identifier: Apache-2.0
#include "tests/support/fake_host.h"

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/loop.h"
#include "tests/support/fake_bpf.h"
#include "tests/support/suite.h"

#define SWITCH_ID 300
#define PAGE_BYTES 4096
#define PAGE_HEADER_BYTES 16
#define ENTRY_BYTES (4 + sizeof(struct payload))

struct payload {
	uint16_t type;
	uint16_t flags;
	uint32_t pid;
	uint64_t serial;
};

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static void put_format(struct fake_kernel *fake, const char *name, int id)
{
	char text[512];

	snprintf(text, sizeof(text),
		 "name: %s\nID: %d\nformat:\n"
		 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		 "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		 "\tfield:u64 serial;\toffset:8;\tsize:8;\tsigned:0;\n\nprint fmt: \"\"\n",
		 name, id);
	fake_kernel_put(fake, text, FAKE_TRACEFS "/events/sched/%s/format", name);
}

static void make_instance(struct fake_host *host, const char *path)
{
	static const char *const files[] = { "tracing_on",
					     "free_buffer",
					     "trace_clock",
					     "trace_options",
					     "buffer_size_kb",
					     "events/sched/sched_switch/enable",
					     "events/sched/sched_wakeup/enable",
					     "events/sched/sched_wakeup_new/enable" };
	static const char *const options[] = { "disable_on_free", "overwrite" };

	snprintf(host->instance, sizeof(host->instance), "%s", path);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fake_kernel_put(host->fake, "", "%s/%s", path, files[i]);
	for (size_t i = 0; i < ARRAY_SIZE(options) && !host->old_instances; i++)
		fake_kernel_put(host->fake, "", "%s/options/%s", path, options[i]);
	for (uint32_t cpu = 0; cpu < host->cpus; cpu++)
		fake_kernel_put(host->fake, "", "%s/per_cpu/cpu%u/trace_pipe_raw", path, cpu);
	fake_kernel_put(host->fake,
			"\tfield: u64 timestamp;\toffset:0;\tsize:8;\n"
			"\tfield: local_t commit;\toffset:8;\tsize:8;\n"
			"\tfield: char data;\toffset:16;\tsize:4080;\n",
			"%s/events/header_page", path);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	return remove(path);
}

static int remove_instance(struct fake_host *host, const char *path)
{
	if (!strcmp(path, host->instance)) {
		host->instance[0] = '\0';
		host->hooked = host->tracing_on = false;
	}
	return nftw(fake_kernel_path(host->fake, "%s", path), remove_entry, 8, FTW_DEPTH);
}

static struct fake_ring *ring_of(struct fake_host *host, const char *path)
{
	const char *at = strstr(path, "/per_cpu/cpu");

	return at && ends_with(path, "/trace_pipe_raw") ?
		       &host->rings[strtoul(at + strlen("/per_cpu/cpu"), NULL, 10)] :
		       NULL;
}

/* A page ends where the time since the last event would not fit an entry. */
static long read_page(struct fake_host *host, struct fake_ring *ring, uint8_t *page)
{
	uint64_t previous_ns, commit = 0;

	if (ring->tail == ring->head)
		return -EAGAIN;
	previous_ns = host->switches[ring->serials[ring->tail]].time_ns;
	memcpy(page, &previous_ns, sizeof(previous_ns));
	for (;
	     ring->tail < ring->head && commit + ENTRY_BYTES + 8 <= PAGE_BYTES - PAGE_HEADER_BYTES;
	     ring->tail++, commit += ENTRY_BYTES) {
		struct payload payload = { SWITCH_ID, 0, 0, ring->serials[ring->tail] };
		uint64_t delta_ns = host->switches[payload.serial].time_ns - previous_ns;
		struct {
			uint32_t words : 5, delta_ns : 27;
		} head = { sizeof(payload) / 4, (uint32_t)delta_ns };

		if (head.delta_ns != delta_ns)
			break;
		previous_ns += delta_ns;
		memcpy(page + PAGE_HEADER_BYTES + commit, &head, sizeof(head));
		memcpy(page + PAGE_HEADER_BYTES + commit + 4, &payload, sizeof(payload));
	}
	memcpy(page + PAGE_HEADER_BYTES + commit, &ring->missed, sizeof(ring->missed));
	if (ring->missed) {
		char stats[64];

		commit |= (host->full_pages ? 2U : 3U) << 30;
		sprintf(stats, "entries: 0\noverrun: %llu\n", (unsigned long long)ring->overrun);
		fake_kernel_put(host->fake, stats, "%s/per_cpu/cpu%td/stats", host->instance,
				ring - host->rings);
	}
	ring->missed = 0;
	memcpy(page + 8, &commit, sizeof(commit));
	return PAGE_BYTES;
}

static void note_write(struct fake_host *host, const char *path, const char *text)
{
	if (ends_with(path, "/tracing_on"))
		host->tracing_on = *text == '1';
	else if (ends_with(path, "/sched_switch/enable"))
		host->hooked = *text == '1';
	else if (ends_with(path, "/buffer_size_kb"))
		host->ring_bytes = strtoul(text, NULL, 10) << 10;
	else if (ends_with(path, "/trace_options") && !strncmp(text, "norecord-cmd", 12))
		host->record_cmd_changed = true;
}

static bool is_clock_probe(const struct fake_event *event)
{
	return event && event->ring && event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config == PERF_COUNT_SW_PAGE_FAULTS;
}

static bool is_switch_sampler(const struct fake_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == SWITCH_ID &&
	       event->attr.sample_period;
}

/* A tracepoint counts each time that it fires, whether or not the sample has room. */
static long read_sampler(struct fake_host *host, const struct fake_event *event, uint64_t *words)
{
	words[0] = is_switch_sampler(event) ? host->rings[event->cpu].perf_hits : 0;
	if (!(event->attr.read_format & PERF_FORMAT_LOST))
		return sizeof(*words);
	words[1] = event->lost;
	return 2 * sizeof(*words);
}

static long hook(struct fake_kernel *fake, const struct fake_call *call)
{
	struct fake_host *host = fake->ctx;
	uint64_t stamp_ns = fake_kernel_trace_clock(fake);
	long ret = host->has_bpf ? fake_bpf_hook(fake, call) : FAKE_PASS;

	if (ret != FAKE_PASS)
		return ret;
	if (call->kind == FAKE_PERF_OPEN && is_switch_sampler(call->event))
		host->rings[call->event->cpu].perf_hits = 0;
	if (call->kind == FAKE_READ && call->event && call->event->attr.sample_period)
		return read_sampler(host, call->event, call->data);
	if (call->kind == FAKE_MKDIR && strstr(call->path, "/instances/"))
		return make_instance(host, call->path), 0;
	if (call->kind == FAKE_RMDIR && strstr(call->path, "/instances/"))
		return remove_instance(host, call->path);
	if (call->kind == FAKE_READ && call->path && ring_of(host, call->path))
		return read_page(host, ring_of(host, call->path), call->data);
	if (call->kind == FAKE_MMAP && host->lock_limit_bytes &&
	    fake->mapped_bytes + call->size > host->lock_limit_bytes)
		return -EPERM;
	if (call->kind == FAKE_WRITE && call->path)
		note_write(host, call->path, call->data);
	if (call->kind == FAKE_IOCTL && call->request == PERF_EVENT_IOC_ENABLE &&
	    is_clock_probe(call->event))
		fake_kernel_emit(fake, call->event, PERF_RECORD_SAMPLE, &stamp_ns,
				 sizeof(stamp_ns));
	return FAKE_PASS;
}

static bool readable(struct fake_kernel *fake, const char *path)
{
	struct fake_host *host = fake->ctx;
	const struct fake_ring *ring = ring_of(host, path);

	if (!ring)
		return fake_bpf_readable(path);
	return (ring->head - ring->tail) * ENTRY_BYTES >
	       (host->eager_poll ? 0 : host->ring_bytes / 4);
}

void fake_host_process(struct fake_host *host, const char *name, int pid, char state, int started)
{
	char text[128];

	snprintf(text, sizeof(text), "%d (a) b) %c 0 0 0 0 -1 %d 0 0 0 0 0 0 0 0 20 0 1 0 %d 0\n",
		 pid, state, pid == 2 ? 0x208040 : 0x400000, started);
	fake_kernel_put(host->fake, text, "/proc/%s/stat", name);
}

struct fake_host *fake_host_new(uint32_t cpus)
{
	static const char *const files[][2] = {
		{ "/proc/mounts", "tracefs " FAKE_TRACEFS " tracefs rw,nosuid 0 0\n" },
		{ "/proc/self/mountinfo", "30 1 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n" },
		{ "/proc/self/cgroup", "0::/\n" },
		{ "/proc/cgroups", "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
				   "cpu\t0\t3\t1\nperf_event\t0\t3\t1\n" },
		{ "/proc/sys/kernel/osrelease", "6.1.0\n" },
		{ "/proc/sys/kernel/perf_event_paranoid", "2\n" },
		{ "/proc/sys/kernel/random/boot_id", "00112233-4455-6677-8899-aabbccddeeff\n" },
		{ "/sys/fs/cgroup/cgroup.controllers", "cpu\n" },
		{ "/sys/fs/cgroup/cgroup.threads", "1\n" },
		{ "/sys/fs/cgroup/web/cgroup.threads", "100\n" },
		{ "/sys/fs/cgroup/batch/cgroup.threads", "200\n" },
		{ FAKE_TRACEFS "/events/enable", "0\n" },
	};
	struct fake_host *host = calloc(1, sizeof(*host));
	char pid[16];

	ck_assert_ptr_nonnull(host);
	*host = (struct fake_host){ .fake = fake_kernel_new(cpus), .cpus = cpus };
	host->rings = calloc(cpus, sizeof(*host->rings));
	ck_assert_int_eq(self_pipe_init(&host->signals), 0);
	host->fake->ctx = host;
	host->fake->hook = hook;
	host->fake->readable = readable;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fake_kernel_put(host->fake, files[i][1], "%s", files[i][0]);
	snprintf(pid, sizeof(pid), "%d", getpid());
	fake_host_process(host, pid, getpid(), 'R', 500);
	fake_host_process(host, "self", getpid(), 'R', 500);
	fake_host_process(host, "2", 2, 'S', 1);
	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		fake_kernel_put(host->fake, "0\n", "/sys/devices/system/cpu/cpu%u/topology/core_id",
				cpu);
	put_format(host->fake, "sched_switch", SWITCH_ID);
	put_format(host->fake, "sched_wakeup", SWITCH_ID + 1);
	put_format(host->fake, "sched_wakeup_new", SWITCH_ID + 2);
	return host;
}

void fake_host_free(struct fake_host *host)
{
	fake_kernel_free(host->fake);
	self_pipe_done(&host->signals);
	for (uint32_t cpu = 0; cpu < host->cpus; cpu++)
		free(host->rings[cpu].serials);
	free(host->rings);
	free(host->switches);
	free(host);
}

void fake_host_switch(struct fake_host *host, uint32_t cpu)
{
	struct payload payload = { SWITCH_ID, 0, 0, host->switch_count };
	struct fake_ring *ring = &host->rings[cpu];

	if (array_reserve(&host->switches, &host->switch_capacity, host->switch_count + 1) < 0 ||
	    array_reserve(&ring->serials, &ring->capacity, ring->head + 1) < 0)
		return;
	host->switches[host->switch_count++] = (struct fake_switch){ host->fake->now_ns, cpu };
	fake_kernel_tracepoint(host->fake, cpu, SWITCH_ID, &payload, sizeof(payload));
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(host->fake, event));)
		ring->perf_hits += is_switch_sampler(event) && event->cpu == (int)cpu &&
				   event->enabled && !event->detached;
	/* The name of the thread that leaves lies where the payload has its serial number. */
	fake_bpf_numbered_switch(cpu, payload.serial);
	if (!host->hooked || !host->tracing_on)
		return;
	ring->serials[ring->head++] = payload.serial;
	if ((ring->head - ring->tail) * ENTRY_BYTES > host->ring_bytes) {
		ring->tail++;
		ring->missed++;
		ring->overrun++;
	}
}

static void tick(struct fake_kernel *fake, void *arg)
{
	struct fake_host *host = arg;

	for (uint32_t cpu = 0; cpu < host->cpus; cpu++)
		if (cpus_has(&fake->online, cpu))
			fake_host_switch(host, cpu);
	fake_kernel_at(fake, fake->now_ns + host->load_period_ns, tick, host);
}

void fake_host_load(struct fake_host *host, uint64_t period_ns)
{
	host->load_period_ns = period_ns;
	/* Off the round times at which windows open and close. */
	fake_kernel_at(host->fake, host->fake->now_ns + period_ns / 2 + 1, tick, host);
}

int fake_host_record(struct fake_host *host, const char *flags, const char *target,
		     struct error *err)
{
	char line[2 * PATH_MAX], *rest = line, *argv[32] = { 0 };
	struct options options;
	struct session session;
	int argc = 0, ret;

	snprintf(line, sizeof(line), "perfreel-record -q -f %s -o ", flags);
	while (rest && *rest)
		argv[argc++] = strsep(&rest, " ");
	argv[argc++] = (char *)target;
	ret = options_parse(&options, argc, argv, err);
	if (ret == 0) {
		ret = session_init(&session, &host->fake->kernel, &options, err);
		if (ret == 0)
			ret = loop_record(&session, &host->signals, NULL, err);
		session_done(&session);
	}
	options_done(&options);
	return ret;
}
