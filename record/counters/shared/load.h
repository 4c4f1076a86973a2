/* SPDX-License-Identifier: Apache-2.0 */
/* The maps and programs of counters.bpf.c. */
#ifndef PERFREEL_RECORD_COUNTERS_SHARED_LOAD_H
#define PERFREEL_RECORD_COUNTERS_SHARED_LOAD_H

#include "record/sys/kernel.h"

enum shared_map {
	SHARED_MAP_GAINS,
	SHARED_MAP_EVENTS,
	SHARED_MAPS,
};

enum shared_program {
	SHARED_ON_SWITCH,
	SHARED_ON_ATTACH,
	SHARED_ON_FLUSH,
	SHARED_ON_FAULT,
	SHARED_ON_MIGRATION,
	SHARED_PROGRAMS,
};

/* To be copied, given its max_entries, and loaded. */
extern const struct bpf_bundle counters_bundle;

#endif
