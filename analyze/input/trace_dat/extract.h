/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Gets the records out of a trace.dat with libtracecmd. That library trusts its input: a damaged
 * file can make it crash or loop. So this is the body of a process of its own, and what it writes
 * is as untrusted as the file.
 */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_DAT_EXTRACT_H
#define PERFREEL_ANALYZE_INPUT_TRACE_DAT_EXTRACT_H

#include "format/base/util.h"

#define DAT_PAYLOAD_BYTES 16384

enum dat_kind {
	DAT_UNAME,  /* the payload is "SYSTEM HOST RELEASE MACHINE", or empty */
	DAT_CLOCK,  /* the payload is its name, or empty; @value is 1 for big-endian records */
	DAT_BUFFER, /* the records of another buffer follow, from the start of the trace */
	DAT_FORMAT, /* of a sched event, before its first record; it has no print fmt */
	DAT_RECORD, /* of @cpu, at the time @value; only a sched event has its payload */
	DAT_LOST,   /* @cpu lost @value events, or 0 if uncounted, before its next record */
	DAT_BROKEN, /* @cpu has @value pages that are blank or corrupt, before its next record */
	DAT_CUT,    /* @cpu has more in the file than could be read, which ends at @value */
	DAT_END,
};

/* The payload follows. */
struct dat_message {
	uint16_t kind;
	uint16_t size;
	uint32_t cpu;
	uint64_t value;
};

/* Reads the file on stdin and writes messages to @out_fd. Only a whole file gets a DAT_END. */
_Noreturn void dat_extract(int out_fd);

#endif
