// SPDX-License-Identifier: Apache-2.0
#include "record/trace/bpf/load.h"

#include "record/trace/bpf/sched.skel.h"

#ifdef HAVE_BPF
static int load(struct bpf_bundle *bundle)
{
	struct sched_bpf *skel = sched_bpf__open();
	int ret;

	if (!skel)
		return -ENOMEM;
	struct bpf_map_desc *maps[SCHED_MAPS] = {
		[SCHED_MAP_RINGS] = &skel->maps.rings,
		[SCHED_MAP_SLOTS] = &skel->maps.slots,
		[SCHED_MAP_BELL] = &skel->maps.bell,
	};
	struct bpf_prog_desc *programs[SCHED_PROGRAMS] = {
		[SCHED_ON_SWITCH] = &skel->progs.perfreel_switch,
		[SCHED_ON_REMOTE_CALL] = &skel->progs.perfreel_remote,
		[SCHED_ON_WAKING] = &skel->progs.perfreel_waking,
		[SCHED_ON_WAKEUP] = &skel->progs.perfreel_wakeup,
		[SCHED_ON_WAKEUP_NEW] = &skel->progs.perfreel_birth,
		[SCHED_ON_MIGRATE] = &skel->progs.perfreel_move,
		[SCHED_ON_ATTACH] = &skel->progs.perfreel_attach,
		[SCHED_FIND_TEXT] = &skel->progs.perfreel_text,
	};

	for (size_t i = 0; i < SCHED_MAPS; i++)
		maps[i]->max_entries = bundle->max_entries[i];
	ret = sched_bpf__load(skel);
	for (size_t i = 0; ret == 0 && i < SCHED_MAPS; i++)
		bundle->map_fds[i] = skeleton_take(&maps[i]->map_fd);
	for (size_t i = 0; ret == 0 && i < SCHED_PROGRAMS; i++)
		bundle->program_fds[i] = skeleton_take(&programs[i]->prog_fd);
	sched_bpf__destroy(skel);
	return ret;
}

const struct bpf_bundle sched_bundle = { .name = "sched", .load = load };
#else
const struct bpf_bundle sched_bundle = { .name = "sched" };
#endif
