/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the selected chunks of one run as a run of their own. */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_COPY_H
#define PERFREEL_ANALYZE_INPUT_CUT_COPY_H

#include "analyze/input/cut/redaction.h"
#include "analyze/input/cut/selection.h"
#include "analyze/input/reel/excerpt.h"

struct copy_order {
	struct reel_run *run;
	struct selection selection;
	struct reel_identity identity; /* of the new run */
	struct reel_excerpt excerpt;
	struct redaction *redaction; /* or NULL */
	int fd;
};

/* Adds what it writes to *@size_bytes. Returns 0 or -errno. */
int copy_run(const struct copy_order *order, uint64_t *size_bytes, struct error *err);

#endif
