/* SPDX-License-Identifier: Apache-2.0 */
/* The source `tracefs`: an instance of our own. */
#ifndef PERFREEL_RECORD_TRACE_TRACEFS_INSTANCE_H
#define PERFREEL_RECORD_TRACE_TRACEFS_INSTANCE_H

#include "record/trace/source.h"

/* Also removes the instances that dead recorders left. */
source_new_fn instance_source_new;

#endif
