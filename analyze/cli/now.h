/* SPDX-License-Identifier: Apache-2.0 */
/* This machine's clocks. Only commands read them: every figure goes by the times in its input. */
#ifndef PERFREEL_ANALYZE_CLI_NOW_H
#define PERFREEL_ANALYZE_CLI_NOW_H

#include <time.h>

#include "format/base/util.h"

#define SECONDS(count) ((count) * (int64_t)NS_PER_S)

static inline int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * (int64_t)NS_PER_S + now.tv_nsec;
}

#endif
