// SPDX-License-Identifier: Apache-2.0
#include "tests/support/fake_shared.h"

#include <fcntl.h>

#include "record/counters/shared/load.h"
#include "record/counters/shared/maps.h"
#include "record/sys/kernel_types.h"
#include "tests/support/fake_perf.h"
#include "tests/support/suite.h"

#define SLOTS (1 + SHARED_MAX_READS)

static struct {
	struct fake_kernel *fake;
	struct bpf_bundle bundle;
	uint32_t cpu; /* that runs a program */
	size_t links;
	int event_fds[FAKE_SHARED_CPUS * SHARED_MAX_READS]; /* or 0 */
	int fault_fds[FAKE_SHARED_CPUS];
	bool added[FAKE_SHARED_CGROUPS][SLOTS];
	struct gains gains[FAKE_SHARED_CGROUPS][SLOTS][FAKE_SHARED_CPUS];

	struct task_struct *running[FAKE_SHARED_CPUS];
	uint64_t since_ns[FAKE_SHARED_CPUS];
	struct task_struct tasks[FAKE_SHARED_CGROUPS];
	struct css_set sets[FAKE_SHARED_CGROUPS];
	struct cgroup cgroups[FAKE_SHARED_CGROUPS];
	struct kernfs_node nodes[FAKE_SHARED_CGROUPS];
} world;

/* What libbpf's headers and the kernel give a program. */
/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,performance-no-int-to-ptr) */
#undef __always_inline
#define __always_inline inline
#define __noinline static
#define SEC(name)
#define __uint(name, value) char name
#define __type(name, type) char name
#define licence counters_licence
#define bpf_core_enum_value_exists(type, name) true
#define bpf_core_enum_value(type, name) (name)
#define bpf_get_smp_processor_id() (world.cpu)
#define bpf_get_current_task_btf() (world.running[world.cpu])
#define bpf_ktime_get_ns() (world.fake->now_ns)

static void *bpf_map_lookup_elem(void *map, const void *key);

static long bpf_perf_event_read_value(void *map, uint64_t index, struct bpf_perf_event_value *out,
				      size_t size)
{
	int fd = world.event_fds[index];
	struct fake_event *event = fd ? fake_kernel_event(world.fake, fd) : NULL;

	(void)map, (void)size;
	if (!event)
		return -ENOENT;
	ck_assert_int_eq(event->cpu, world.cpu);
	fake_perf_sync(world.fake, event);
	*out = (struct bpf_perf_event_value){ event->value, event->enabled_ns, event->running_ns };
	return 0;
}

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#include "record/counters/shared/counters.bpf.c" /* NOLINT(bugprone-suspicious-include) */

static struct cpu_state cpu_states[FAKE_SHARED_CPUS];

static void *bpf_map_lookup_elem(void *map, const void *key)
{
	const struct gains_key *which = key;

	if (map == &states)
		return &cpu_states[world.cpu];
	if (!world.added[which->cgroup][which->slot])
		return NULL;
	return &world.gains[which->cgroup][which->slot][world.cpu];
}

/* Every object is an open file, so that one which is left open fails the test. */
static int open_object(const char *kind)
{
	fake_kernel_put(world.fake, "", "/bpf/counters/%s", kind);
	return kernel_open(&world.fake->kernel, O_RDONLY, "/bpf/counters/%s", kind);
}

static long load(struct bpf_bundle *bundle)
{
	for (size_t i = 0; i < SHARED_MAPS; i++)
		bundle->map_fds[i] = open_object("map");
	for (size_t i = 0; i < SHARED_PROGRAMS; i++)
		bundle->program_fds[i] = open_object("program");
	world.bundle = *bundle;
	return 0;
}

static long use_gains(unsigned long command, const struct gains_key *key, void *value)
{
	struct gains *entry = world.gains[key->cgroup][key->slot];
	bool *added = &world.added[key->cgroup][key->slot];
	size_t size = world.fake->online.end * sizeof(*entry);

	if (command != BPF_MAP_UPDATE_ELEM && !*added)
		return -ENOENT;
	if (command == BPF_MAP_UPDATE_ELEM)
		memcpy(entry, value, size);
	else if (command == BPF_MAP_LOOKUP_ELEM)
		memcpy(value, entry, size);
	*added = command != BPF_MAP_DELETE_ELEM;
	return 0;
}

/* The kernel keeps the running thread's time in its own way. */
static void use_cpu(uint32_t cpu)
{
	world.cpu = cpu;
	world.running[cpu]->se.sum_exec_runtime = world.fake->now_ns - world.since_ns[cpu];
}

static long call(unsigned long command, union bpf_attr *attr)
{
	void *key = (void *)(uintptr_t)attr->key, *value = (void *)(uintptr_t)attr->value;
	int fd;

	if (command == BPF_RAW_TRACEPOINT_OPEN) {
		fd = open_object("link");
		world.links += fd >= 0;
		return fd;
	}
	if (command == BPF_PROG_TEST_RUN) {
		if (!cpus_has(&world.fake->online, attr->test.cpu))
			return -ENXIO;
		use_cpu(attr->test.cpu);
		attr->test.retval = (uint32_t)perfreel_flush((void *)(uintptr_t)attr->test.ctx_in);
		return 0;
	}
	if ((int)attr->map_fd == world.bundle.map_fds[SHARED_MAP_GAINS])
		return use_gains(command, key, value);
	ck_assert_uint_lt(*(uint32_t *)key, world.bundle.max_entries[SHARED_MAP_EVENTS]);
	world.event_fds[*(uint32_t *)key] = command == BPF_MAP_UPDATE_ELEM ? *(int *)value : 0;
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,performance-no-int-to-ptr) */

static long hook(struct fake_kernel *fake, const struct fake_call *made)
{
	if (made->kind == FAKE_BPF_LOAD)
		return load(made->data);
	if (made->kind == FAKE_BPF)
		return call(made->request, made->data);
	if (made->kind == FAKE_IOCTL && made->request == PERF_EVENT_IOC_SET_BPF) {
		const struct fake_event *event = fake_kernel_event(fake, made->fd);

		ck_assert_uint_eq(event->attr.sample_period, 1);
		if (event->attr.config == PERF_COUNT_SW_PAGE_FAULTS)
			world.fault_fds[event->cpu] = event->fd;
		return 0;
	}
	if (made->kind == FAKE_CLOSE && made->path && !strcmp(made->path, "/bpf/counters/link"))
		world.links--;
	return FAKE_PASS;
}

void fake_shared_start(struct fake_kernel *fake)
{
	memset(&world, 0, sizeof(world));
	memset(cpu_states, 0, sizeof(cpu_states));
	world.fake = fake;
	fake->hook = hook;
	for (uint32_t i = 1; i < FAKE_SHARED_CGROUPS; i++) {
		world.nodes[i].id = i;
		world.cgroups[i].kn = &world.nodes[i];
		world.cgroups[i].self.cgroup = &world.cgroups[i];
		world.cgroups[i].self.parent = i > 1 ? &world.cgroups[1].self : NULL;
		world.sets[i].dfl_cgrp = &world.cgroups[i];
		world.tasks[i] = (struct task_struct){ .pid = (int)i - 1,
						       .prio = 120,
						       .cgroups = &world.sets[i] };
	}
	for (uint32_t cpu = 0; cpu < FAKE_SHARED_CPUS; cpu++)
		world.running[cpu] = &world.tasks[1];
}

void fake_shared_set_parent(uint32_t cgroup, uint32_t parent)
{
	world.cgroups[cgroup].self.parent = &world.cgroups[parent].self;
}

void fake_shared_switch(uint32_t cpu, uint32_t cgroup, bool unseen)
{
	struct task_struct *ctx[] = { NULL, world.running[cpu], &world.tasks[cgroup] };

	use_cpu(cpu);
	if (world.links && !unseen)
		perfreel_credit(ctx);
	world.running[cpu] = &world.tasks[cgroup];
	world.since_ns[cpu] = world.fake->now_ns;
}

void fake_shared_move(uint32_t from, uint32_t to)
{
	world.tasks[from].cgroups = &world.sets[to];
}

void fake_shared_fault(uint32_t cpu)
{
	int fd = world.fault_fds[cpu];
	const struct fake_event *event = fd ? fake_kernel_event(world.fake, fd) : NULL;

	use_cpu(cpu);
	if (event && event->enabled && !event->detached)
		perfreel_fault();
}

size_t fake_shared_held(void)
{
	size_t count = world.links;

	for (size_t i = 0; i < ARRAY_SIZE(world.event_fds); i++)
		count += world.event_fds[i] != 0;
	return count;
}
