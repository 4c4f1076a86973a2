// SPDX-License-Identifier: Apache-2.0
#include "record/counters/shared/load.h"

#include "record/counters/shared/counters.skel.h"

#ifdef HAVE_BPF
static int load(struct bpf_bundle *bundle)
{
	/* An array cannot be empty, so that of the events has a spare entry. */
	struct counters_bpf__rodata constants = { bundle->max_entries[SHARED_MAP_EVENTS] > 1 };
	struct counters_bpf *skel = counters_bpf__open();
	int ret;

	if (!skel)
		return -ENOMEM;
	skel->maps.gains.max_entries = bundle->max_entries[SHARED_MAP_GAINS];
	skel->maps.events.max_entries = bundle->max_entries[SHARED_MAP_EVENTS];
	skel->maps.rodata.initial_value = (uintptr_t)&constants;
	ret = counters_bpf__load(skel);
	if (ret == 0) {
		bundle->map_fds[SHARED_MAP_GAINS] = skeleton_take(&skel->maps.gains.map_fd);
		bundle->map_fds[SHARED_MAP_EVENTS] = skeleton_take(&skel->maps.events.map_fd);
		bundle->program_fds[SHARED_ON_SWITCH] =
			skeleton_take(&skel->progs.perfreel_credit.prog_fd);
		bundle->program_fds[SHARED_ON_ATTACH] =
			skeleton_take(&skel->progs.perfreel_moved.prog_fd);
		bundle->program_fds[SHARED_ON_FLUSH] =
			skeleton_take(&skel->progs.perfreel_flush.prog_fd);
		bundle->program_fds[SHARED_ON_FAULT] =
			skeleton_take(&skel->progs.perfreel_fault.prog_fd);
		bundle->program_fds[SHARED_ON_MIGRATION] =
			skeleton_take(&skel->progs.perfreel_arrive.prog_fd);
	}
	counters_bpf__destroy(skel);
	return ret;
}

const struct bpf_bundle counters_bundle = { .name = "counters", .load = load };
#else
const struct bpf_bundle counters_bundle = { .name = "counters" };
#endif
