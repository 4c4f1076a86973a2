/* SPDX-License-Identifier: Apache-2.0 */
/* The files of trace-cmd record and extract, versions 6 and 7. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_DAT_TRACE_DAT_H
#define PERFREEL_ANALYZE_INPUT_TRACE_DAT_TRACE_DAT_H

#include "analyze/input/foreign/foreign.h"

extern const struct foreign_kind trace_dat_kind;

#endif
