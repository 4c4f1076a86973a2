/* SPDX-License-Identifier: Apache-2.0 */
/* The maps and programs of sched.bpf.c. */
#ifndef PERFREEL_RECORD_TRACE_BPF_LOAD_H
#define PERFREEL_RECORD_TRACE_BPF_LOAD_H

#include "record/sys/kernel.h"

enum sched_map {
	SCHED_MAP_RINGS,
	SCHED_MAP_SLOTS,
	SCHED_MAP_BELL,
	SCHED_MAPS,
};

enum sched_program {
	SCHED_ON_SWITCH,
	SCHED_ON_WAKEUP,
	SCHED_ON_WAKEUP_NEW,
	SCHED_ON_MIGRATE,
	SCHED_ON_ATTACH,
	SCHED_ON_REMOTE_CALL,
	SCHED_ON_WAKING,
	SCHED_FIND_TEXT,
	SCHED_PROGRAMS,
};

/* To be copied, given its max_entries, and loaded. */
extern const struct bpf_bundle sched_bundle;

#endif
