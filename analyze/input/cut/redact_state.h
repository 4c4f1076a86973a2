/* SPDX-License-Identifier: Apache-2.0 */
/* Redacts the records of the state lane. */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_REDACT_STATE_H
#define PERFREEL_ANALYZE_INPUT_CUT_REDACT_STATE_H

#include "analyze/input/cut/redaction.h"
#include "format/record.h"

/*
 * Replaces what @out holds with what may be kept of @list, which took @payload_bytes. Returns 0
 * or -ENOMEM.
 */
int redact_records(struct redaction *redaction, const struct record_list *list,
		   size_t payload_bytes, struct record_encoder *out);

#endif
