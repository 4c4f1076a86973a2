/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The kernel's tracepoints do not give a thread's process or its affinity. For the sources that
 * record those, this looks the threads of each chunk up in /proc and adds thread_info records.
 */
#ifndef PERFREEL_RECORD_TRACE_PROC_THREADS_H
#define PERFREEL_RECORD_TRACE_PROC_THREADS_H

#include "format/base/intmap.h"
#include "format/codec/codec.h"
#include "record/sys/kernel.h"

extern const char proc_threads_format[];

/* Starts zeroed. */
struct proc_threads {
	struct intmap looked_up; /* tids */
	struct buf text;
};

void proc_threads_done(struct proc_threads *threads);

/* Has every thread looked up again when it is next seen. */
void proc_threads_forget(struct proc_threads *threads);
/* Describes those threads of @encoder's chunk that are new. Returns how many records it added. */
size_t proc_threads_describe(struct proc_threads *threads, struct kernel *kernel,
			     struct trace_encoder *encoder);

#endif
