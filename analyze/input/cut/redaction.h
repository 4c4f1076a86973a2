/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the redaction of both lanes shares. No byte is copied: each payload is built anew from the
 * fields that are known to be harmless, and from stand-ins. The rest is dropped.
 */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_REDACTION_H
#define PERFREEL_ANALYZE_INPUT_CUT_REDACTION_H

#include "analyze/input/cut/standins.h"

/* Starts zeroed but for @quiet and the first host of @standins. */
struct redaction {
	struct standins standins;
	bool quiet;
	struct intmap told; /* hashes of what was said to be dropped */
};

void redaction_done(struct redaction *redaction);

/* Says, once, that the @what called @name is dropped. */
void redaction_drop(struct redaction *redaction, const char *what, const char *name);

#endif
