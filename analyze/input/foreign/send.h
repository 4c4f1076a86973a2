/* SPDX-License-Identifier: Apache-2.0 */
/* Sends a gathered trace in time order, without what would give a false figure. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_SEND_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_SEND_H

#include "analyze/input/foreign/trace.h"

/* Without any switch it fails, and gives @remedy as the command to use. */
int trace_send(struct trace *trace, const char *remedy);

#endif
