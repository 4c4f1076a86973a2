/* SPDX-License-Identifier: Apache-2.0 */
/* Describes the records of ring.h as tracefs would, so that readers take them for tracepoints'. */
#ifndef PERFREEL_RECORD_TRACE_BPF_FORMATS_H
#define PERFREEL_RECORD_TRACE_BPF_FORMATS_H

#include "record/trace/bpf/ring.h"
#include "record/trace/formats.h"

/* Returns 0 or -ENOMEM. */
int slot_formats_make(struct trace_formats *formats);

/* How many bytes of a slot's record its fields reach, by type. */
extern const uint8_t slot_record_bytes[SLOT_LOST];

#endif
