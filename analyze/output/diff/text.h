/* SPDX-License-Identifier: Apache-2.0 */
/* A comparison for people. */
#ifndef PERFREEL_ANALYZE_OUTPUT_DIFF_TEXT_H
#define PERFREEL_ANALYZE_OUTPUT_DIFF_TEXT_H

#include "analyze/query/comparison.h"

int diff_print_text(struct comparison *comparison, FILE *out, struct error *err);

#endif
