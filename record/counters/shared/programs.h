/* SPDX-License-Identifier: Apache-2.0 */
/* The calls into counters.bpf.c, once it is loaded. They return 0 or -errno unless they say more.
 */
#ifndef PERFREEL_RECORD_COUNTERS_SHARED_PROGRAMS_H
#define PERFREEL_RECORD_COUNTERS_SHARED_PROGRAMS_H

#include "record/counters/shared/load.h"
#include "record/counters/shared/maps.h"

#define SHARED_HOOKS 2

struct shared_programs {
	struct kernel *kernel;
	struct bpf_bundle bundle;
	uint32_t reads;
	int link_fds[SHARED_HOOKS]; /* or -1 */
};

/* For @reads events on each of the CPUs below @cpu_end. Needs no _done() after a failure. */
int programs_load(struct shared_programs *programs, struct kernel *kernel, uint32_t reads,
		  uint32_t cpu_end);
void programs_done(struct shared_programs *programs);

/* While they are not hooked to their tracepoints, the host pays nothing. */
int programs_hook(struct shared_programs *programs);
void programs_unhook(struct shared_programs *programs);

/* Has the perf event @fd read at each credit on @cpu, in @slot; or with an @fd of -1, none. */
int programs_set_event(struct shared_programs *programs, uint32_t slot, uint32_t cpu, int fd);
/* Has each occurrence of the perf event @fd add 1 to @count. */
int programs_count_event(struct shared_programs *programs, enum own_count count, int fd);

/* Runs perfreel_flush() on @cpu. */
int programs_flush(struct shared_programs *programs, uint32_t cpu, struct flush_order order,
		   uint32_t *out_window);

/* @gains has an element for each possible CPU. */
int programs_put_gains(struct shared_programs *programs, struct gains_key key,
		       const struct gains *gains);
int programs_get_gains(struct shared_programs *programs, struct gains_key key, struct gains *gains);
void programs_delete_gains(struct shared_programs *programs, struct gains_key key);

#endif
