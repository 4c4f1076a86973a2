/* SPDX-License-Identifier: Apache-2.0 */
/* Refuses a run with too many windows or cgroups at once, and not after storing millions. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_PRECHECK_H
#define PERFREEL_ANALYZE_INPUT_REEL_PRECHECK_H

#include "analyze/input/reel/run.h"

/* Fails if a quick count shows more windows or cgroups in that time than the limits allow. */
int reel_precheck(struct reel_run *run, uint64_t from_ns, uint64_t to_ns, struct error *err);

#endif
