// SPDX-License-Identifier: Apache-2.0
#include "tests/support/fake_bpf.h"

#include <fcntl.h>
#include <linux/btf.h>
#include <stdio.h>
#include <stdlib.h>

#include "record/trace/bpf/load.h"
#include "record/trace/bpf/ring.h"
#include "tests/support/suite.h"

static struct {
	struct fake_kernel *fake;
	const struct fake_context *context;
	const char *lacking;
	struct bpf_bundle bundle;
	void *maps[SCHED_MAPS];
	bool hooked[SCHED_PROGRAMS];
	unsigned long bell_position;
	char sched_text[1];
} bpf;

/* What libbpf's headers and the kernel give a program. */
/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,performance-no-int-to-ptr) */
#undef __always_inline
#define __always_inline inline
#define __noinline
#define SEC(name)
#define __uint(name, value) char name
#define __type(name, type) char name
#define bpf_core_field_exists(...) true
#define bpf_core_field_offset(type, member) offsetof(type, member)
#define bpf_core_enum_value_exists(type, name) true
#define bpf_core_enum_value(type, name) (name)
#define bpf_core_type_id_kernel(type) 0
#define READ_ONE(pointer, a) ((pointer)->a)
#define READ_TWO(pointer, a, b) ((pointer)->a->b)
#define THIRD(a, b, c, ...) c
#define BPF_CORE_READ(pointer, ...) THIRD(__VA_ARGS__, READ_TWO, READ_ONE, 0)(pointer, __VA_ARGS__)
#define BPF_CORE_READ_BITFIELD(pointer, member) ((pointer)->member)
#define bpf_rdonly_cast(address, type) (address)
#define bpf_get_smp_processor_id() (bpf.context->cpu)
#define bpf_get_current_task_btf() (bpf.context->current)
#define bpf_ktime_get_ns() (bpf.fake->now_ns)
#define bpf_probe_read_kernel_str(to, size, from) \
	((long)min_u64(snprintf(to, size, "%s", from) + 1, size))
#define bpf_snprintf(to, size, format, frame, frame_size) \
	((void)(format), snprintf(to, size, "%.*s", (int)(size)-1, (const char *)*(frame)))
#define bpf_kallsyms_lookup_name(name, size, flags, out) \
	(*(out) = (uintptr_t)bpf.sched_text + !!strstr(name, "end"), 0)
#define bpf_ringbuf_output(map, data, size, flags) (bpf.bell_position += SLOT_BELL_BYTES, 0)

static void *bpf_map_lookup_elem(void *map, const __u32 *index);

static long bpf_probe_read_kernel(void *to, size_t size, const void *from)
{
	memcpy(to, from, size);
	return 0;
}

/* A frame is the address of its function's name, unless that is one of the scheduler's. */
static long bpf_get_stack(void *ctx, __u64 *frames, size_t size, int flags)
{
	const char *const *name = bpf.context->stack;

	(void)ctx, (void)flags;
	memset(frames, 0, size);
	for (size_t i = 0; name && name[i] && i < size / sizeof(*frames); i++)
		frames[i] = (uintptr_t)(strstr(name[i], "schedule") ? bpf.sched_text : name[i]);
	return (long)size;
}

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#include "record/trace/bpf/sched.bpf.c" /* NOLINT(bugprone-suspicious-include) */
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,performance-no-int-to-ptr) */

static const struct {
	const char *tracepoint;
	int (*run)(__u64 *ctx);
	bool typed;
} programs[SCHED_PROGRAMS] = {
	[SCHED_ON_SWITCH] = { "sched_switch", perfreel_switch, true },
	[SCHED_ON_WAKEUP] = { "sched_wakeup", perfreel_wakeup, true },
	[SCHED_ON_WAKEUP_NEW] = { "sched_wakeup_new", perfreel_birth, true },
	[SCHED_ON_MIGRATE] = { "sched_migrate_task", perfreel_move, true },
	[SCHED_ON_ATTACH] = { "cgroup_attach_task", perfreel_attach, true },
	[SCHED_ON_REMOTE_CALL] = { "csd_queue_cpu", perfreel_remote, false },
	[SCHED_ON_WAKING] = { "sched_waking", perfreel_waking, false },
};

static struct thread_tables tables;

static void *bpf_map_lookup_elem(void *map, const __u32 *index)
{
	enum sched_map which = map == &rings ? SCHED_MAP_RINGS : SCHED_MAP_SLOTS;
	size_t size = map == &rings ? sizeof(struct slot_ring) : sizeof(union slot);

	if (map == &threads)
		return &tables;
	if (*index >= bpf.bundle.max_entries[which])
		return NULL;
	return (char *)bpf.maps[which] + *index * size;
}

/* Every object is an open file, so that one which is left open fails the test. */
static int open_object(const char *kind, size_t index)
{
	fake_kernel_put(bpf.fake, "", "/bpf/sched/%s/%zu", kind, index);
	return kernel_open(&bpf.fake->kernel, O_RDONLY, "/bpf/sched/%s/%zu", kind, index);
}

static int index_of(const char *path, const char *kind)
{
	char prefix[32];
	size_t length = (size_t)sprintf(prefix, "/bpf/sched/%s/", kind);

	return path && !strncmp(path, prefix, length) ? path[length] - '0' : -1;
}

/* All that it has is the per-CPU variable runqueues. */
static void put_btf(struct fake_kernel *fake)
{
	static const struct {
		struct btf_header header;
		uint32_t types[10];
		char names[32];
	} btf = { { BTF_MAGIC, 1, 0, sizeof(btf.header), 0, sizeof(btf.types), sizeof(btf.types),
		    sizeof(btf.names) },
		  { 1, BTF_KIND_VAR << 24, 0, 0, 11, BTF_KIND_DATASEC << 24 | 1, 0, 1, 64, 8 },
		  "\0runqueues\0.data..percpu" };
	FILE *file;

	fake_kernel_put(fake, "", "/sys/kernel/btf/vmlinux");
	file = fopen(fake_kernel_path(fake, "/sys/kernel/btf/vmlinux"), "we");
	/* A test may be failing an allocation, and then the kernel has no BTF. */
	if (file)
		ck_assert(fwrite(&btf, sizeof(btf), 1, file) && !fclose(file));
}

static int load(struct fake_kernel *fake, struct bpf_bundle *bundle)
{
	int fds[SCHED_MAPS + SCHED_PROGRAMS];

	bpf.fake = fake;
	put_btf(fake);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		int fd = fds[i] =
			i < SCHED_MAPS ? open_object("map", i) : open_object("program", i);

		while (fd < 0 && i--)
			fake->kernel.close(&fake->kernel, fds[i]);
		if (fd < 0)
			return fd;
	}
	memcpy(bundle->map_fds, fds, SCHED_MAPS * sizeof(*fds));
	memcpy(bundle->program_fds, fds + SCHED_MAPS, SCHED_PROGRAMS * sizeof(*fds));
	memset(&tables, 0, sizeof(tables));
	bpf.bundle = *bundle;
	bpf.bell_position = 0;
	return 0;
}

static void *pointer_of(__u64 address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static long hook_program(const union bpf_attr *attr)
{
	const char *name = pointer_of(attr->raw_tracepoint.name);

	for (size_t i = 0; i < SCHED_PROGRAMS; i++) {
		int fd;

		if (bpf.bundle.program_fds[i] != (int)attr->raw_tracepoint.prog_fd)
			continue;
		ck_assert_pstr_eq(name, programs[i].typed ? NULL : programs[i].tracepoint);
		if (name && bpf.lacking && !strcmp(name, bpf.lacking))
			return -ENOENT;
		ck_assert(!bpf.hooked[i]);
		fd = open_object("link", i);
		bpf.hooked[i] = fd >= 0;
		return fd;
	}
	return FAKE_PASS;
}

long fake_bpf_hook(struct fake_kernel *fake, const struct fake_call *call)
{
	int map = index_of(call->path, "map"), link = index_of(call->path, "link");
	const union bpf_attr *attr = call->data;

	if (call->kind == FAKE_BPF_LOAD && !strcmp(call->path, sched_bundle.name))
		return load(fake, call->data);
	if (call->kind == FAKE_BPF && call->request == BPF_RAW_TRACEPOINT_OPEN)
		return hook_program(attr);
	if (call->kind == FAKE_BPF && call->request == BPF_PROG_TEST_RUN &&
	    (int)attr->test.prog_fd == bpf.bundle.program_fds[SCHED_FIND_TEXT])
		return perfreel_text(pointer_of(attr->test.ctx_in));
	if (call->kind == FAKE_MMAP && map >= 0) {
		*(void **)call->data = bpf.maps[map] = calloc(1, call->size);
		return bpf.maps[map] ? 0 : -ENOMEM;
	}
	if (call->kind == FAKE_CLOSE && link >= 0)
		bpf.hooked[link] = false;
	return FAKE_PASS;
}

bool fake_bpf_readable(const char *path)
{
	return index_of(path, "map") == SCHED_MAP_BELL &&
	       *(unsigned long *)bpf.maps[SCHED_MAP_BELL] != bpf.bell_position;
}

bool fake_bpf_is_hooked(void)
{
	return memchr(bpf.hooked, true, sizeof(bpf.hooked));
}

void fake_bpf_lack(const char *tracepoint)
{
	bpf.lacking = tracepoint;
}

bool fake_bpf_fire(const char *tracepoint, const struct fake_context *context, const __u64 args[4])
{
	__u64 ctx[4];

	memcpy(ctx, args, sizeof(ctx));
	context->current->thread_info.preempt_count = context->preempt_count;
	bpf.context = context;
	for (size_t i = 0; i < SCHED_PROGRAMS; i++)
		if (bpf.hooked[i] && !strcmp(programs[i].tracepoint, tracepoint))
			return !programs[i].run(ctx);
	return false;
}

void fake_bpf_switch(const struct fake_context *context, struct task_struct *prev,
		     struct task_struct *next)
{
	fake_bpf_fire("sched_switch", context,
		      (__u64[4]){ false, (uintptr_t)prev, (uintptr_t)next, prev->__state });
}

struct task_struct fake_bpf_task(int pid, const char *comm)
{
	static struct kernfs_node node = { 1 };
	static struct cgroup_root hierarchy;
	static struct cgroup root = { .kn = &node, .root = &hierarchy };
	static struct cgroup_subsys_state state = { .cgroup = &root };
	static struct css_set set = { { &state, &state }, &root };
	struct task_struct task = {
		.prio = 120, .nr_cpus_allowed = 2, .pid = pid, .tgid = pid, .cgroups = &set
	};

	snprintf(task.comm, sizeof(task.comm), "%s", comm);
	return task;
}

void fake_bpf_numbered_switch(uint32_t cpu, uint64_t serial)
{
	struct task_struct idle = fake_bpf_task(0, "");

	memcpy(idle.comm, &serial, sizeof(serial));
	fake_bpf_switch(&(struct fake_context){ .cpu = cpu, .current = &idle }, &idle, &idle);
}
