// SPDX-License-Identifier: Apache-2.0
#include "record/counters/shared/programs.h"

#include <assert.h>

#include "format/base/limits.h"

static const enum shared_program hooked[SHARED_HOOKS] = { SHARED_ON_SWITCH, SHARED_ON_ATTACH };

int programs_load(struct shared_programs *programs, struct kernel *kernel, uint32_t reads,
		  uint32_t cpu_end)
{
	assert(reads <= SHARED_MAX_READS);
	*programs = (struct shared_programs){ kernel, counters_bundle, reads, { -1, -1 } };
	programs->bundle.max_entries[SHARED_MAP_GAINS] = LIMIT_LIVE_CGROUPS / 4 * (1 + reads);
	programs->bundle.max_entries[SHARED_MAP_EVENTS] = reads * cpu_end + 1;
	return kernel->bpf_load(kernel, &programs->bundle);
}

void programs_done(struct shared_programs *programs)
{
	programs_unhook(programs);
	for (size_t i = 0; i < SHARED_PROGRAMS; i++)
		programs->kernel->close(programs->kernel, programs->bundle.program_fds[i]);
	for (size_t i = 0; i < SHARED_MAPS; i++)
		programs->kernel->close(programs->kernel, programs->bundle.map_fds[i]);
}

int programs_hook(struct shared_programs *programs)
{
	for (size_t i = 0; i < SHARED_HOOKS; i++) {
		union bpf_attr attr;
		int fd = programs->link_fds[i];

		memset(&attr, 0, sizeof(attr));
		attr.raw_tracepoint.prog_fd = (uint32_t)programs->bundle.program_fds[hooked[i]];
		if (fd < 0)
			fd = programs->kernel->bpf(programs->kernel, BPF_RAW_TRACEPOINT_OPEN,
						   &attr);
		if (fd < 0)
			return fd;
		programs->link_fds[i] = fd;
	}
	return 0;
}

void programs_unhook(struct shared_programs *programs)
{
	for (size_t i = 0; i < SHARED_HOOKS; i++) {
		if (programs->link_fds[i] >= 0)
			programs->kernel->close(programs->kernel, programs->link_fds[i]);
		programs->link_fds[i] = -1;
	}
}

static int map_call(struct shared_programs *programs, enum bpf_cmd command, enum shared_map map,
		    const void *key, const void *value)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)programs->bundle.map_fds[map];
	attr.key = (uintptr_t)key;
	attr.value = (uintptr_t)value;
	return programs->kernel->bpf(programs->kernel, command, &attr);
}

int programs_set_event(struct shared_programs *programs, uint32_t slot, uint32_t cpu, int fd)
{
	uint32_t index = cpu * programs->reads + slot - 1;

	assert(slot >= 1 && slot <= programs->reads);
	return map_call(programs, fd < 0 ? BPF_MAP_DELETE_ELEM : BPF_MAP_UPDATE_ELEM,
			SHARED_MAP_EVENTS, &index, fd < 0 ? NULL : &fd);
}

int programs_count_event(struct shared_programs *programs, enum own_count count, int fd)
{
	enum shared_program program = count == OWN_FAULTS ? SHARED_ON_FAULT : SHARED_ON_MIGRATION;

	assert(count == OWN_FAULTS || count == OWN_MIGRATIONS);
	return programs->kernel->ioctl(programs->kernel, fd, PERF_EVENT_IOC_SET_BPF,
				       (unsigned long)programs->bundle.program_fds[program]);
}

int programs_flush(struct shared_programs *programs, uint32_t cpu, struct flush_order order,
		   uint32_t *out_window)
{
	union bpf_attr attr;
	int ret;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = (uint32_t)programs->bundle.program_fds[SHARED_ON_FLUSH];
	attr.test.ctx_in = (uintptr_t)&order;
	attr.test.ctx_size_in = sizeof(order);
	attr.test.flags = BPF_F_TEST_RUN_ON_CPU;
	attr.test.cpu = cpu;
	ret = programs->kernel->bpf(programs->kernel, BPF_PROG_TEST_RUN, &attr);
	*out_window = attr.test.retval;
	return ret;
}

int programs_put_gains(struct shared_programs *programs, struct gains_key key,
		       const struct gains *gains)
{
	return map_call(programs, BPF_MAP_UPDATE_ELEM, SHARED_MAP_GAINS, &key, gains);
}

int programs_get_gains(struct shared_programs *programs, struct gains_key key, struct gains *gains)
{
	return map_call(programs, BPF_MAP_LOOKUP_ELEM, SHARED_MAP_GAINS, &key, gains);
}

void programs_delete_gains(struct shared_programs *programs, struct gains_key key)
{
	map_call(programs, BPF_MAP_DELETE_ELEM, SHARED_MAP_GAINS, &key, NULL);
}
