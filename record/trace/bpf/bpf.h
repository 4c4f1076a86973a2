/* SPDX-License-Identifier: Apache-2.0 */
/* The source `bpf`: programs of our own, which write into memory that we map. */
#ifndef PERFREEL_RECORD_TRACE_BPF_BPF_H
#define PERFREEL_RECORD_TRACE_BPF_BPF_H

#include "record/trace/source.h"

/* Nothing is pinned, so the kernel unloads it all when we end, however that is. */
source_new_fn bpf_source_new;

#endif
