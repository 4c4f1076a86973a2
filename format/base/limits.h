/* SPDX-License-Identifier: Apache-2.0 */
/* Bounds on what an input may claim. docs/limits.md explains them to users. */
#ifndef PERFREEL_FORMAT_BASE_LIMITS_H
#define PERFREEL_FORMAT_BASE_LIMITS_H

#define LIMIT_CPUS 8192
#define LIMIT_TID (1 << 22) /* the kernel's PID_MAX_LIMIT; a tid is below it */
#define LIMIT_LIVE_THREADS (1 << 20)
#define LIMIT_THREAD_NAMES (1 << 20)
#define LIMIT_LIVE_CGROUPS (1 << 16)
#define LIMIT_CGROUPS (1 << 24) /* in what one analysis reads of a run; ids take all 32 bits */
#define LIMIT_CGROUP_DEPTH 64
#define LIMIT_PATH_BYTES 4096
#define LIMIT_COUNTER_EVENTS 4096
#define LIMIT_WINDOWS (1 << 24)	     /* likewise; a stretch with no events makes none */
#define LIMIT_BLAME_SHARES (1 << 24) /* parts of waits and pairs of cgroups, in memory at once */
#define LIMIT_FREE_STEPS (1 << 26)   /* of replay's work that is not constant for an event */
#define LIMIT_STEPS_PER_EVENT 4096
#define LIMIT_CHUNK_BYTES (16 << 20)  /* a chunk's payload, decompressed */
#define LIMIT_FORMAT_BYTES (64 << 10) /* one tracepoint's format text */
#define LIMIT_LINE_BYTES (1 << 20)
#define LIMIT_TIME_NS (1ULL << 62) /* times and clock offsets lie below it, so sums cannot wrap */

#endif
