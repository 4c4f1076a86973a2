/* SPDX-License-Identifier: Apache-2.0 */
/* A comparison for scripts. docs/diff.md has its fields, which are a contract. */
#ifndef PERFREEL_ANALYZE_OUTPUT_DIFF_JSON_H
#define PERFREEL_ANALYZE_OUTPUT_DIFF_JSON_H

#include "analyze/query/comparison.h"

/* @verdict is what comparison_verdict() gave. */
void diff_print_json(const struct comparison *comparison, int verdict, FILE *out);

#endif
