/* SPDX-License-Identifier: Apache-2.0 */
/* The files of perf record. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_DATA_PERF_DATA_H
#define PERFREEL_ANALYZE_INPUT_PERF_DATA_PERF_DATA_H

#include "analyze/input/foreign/foreign.h"

extern const struct foreign_kind perf_data_kind;

#endif
