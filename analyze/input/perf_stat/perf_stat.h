/* SPDX-License-Identifier: Apache-2.0 */
/* What perf stat prints. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_PERF_STAT_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_PERF_STAT_H

#include "analyze/input/foreign/foreign.h"

extern const struct foreign_kind perf_stat_kind;

#endif
