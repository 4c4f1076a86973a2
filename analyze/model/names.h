/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The names of threads and of kernel functions, as small numbers. One thread interns; any may look
 * up a number it was handed.
 */
#ifndef PERFREEL_ANALYZE_MODEL_NAMES_H
#define PERFREEL_ANALYZE_MODEL_NAMES_H

#include "format/base/util.h"

#define NAME_BYTES 16 /* the kernel's TASK_COMM_LEN; longer names are cut as it cuts them */
#define FUNCTION_BYTES 128
#define MAX_FUNCTIONS 16384

struct names;

struct names *names_new(void);
void names_free(struct names *names); /* accepts NULL */

/*
 * The number of @name, which ends at a NUL or after @size bytes. Gives NAME_UNKNOWN for an empty
 * name, and for a new one when memory or LIMIT_THREAD_NAMES runs out, which names_status() tells.
 */
uint32_t names_intern(struct names *names, const char *name, size_t size);
/* Likewise for a kernel function, of up to FUNCTION_BYTES. Past MAX_FUNCTIONS, it is unknown. */
uint32_t names_intern_function(struct names *names, const char *name, size_t size);
/* 0, -ENOMEM or -E2BIG. */
int names_status(const struct names *names);
const char *names_text(const struct names *names, uint32_t name);

#endif
