/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the header and the features of a perf.data, in file or pipe mode. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_DATA_HEADER_H
#define PERFREEL_ANALYZE_INPUT_PERF_DATA_HEADER_H

#include "analyze/input/perf_data/file.h"

bool perf_file_recognizes(struct cursor head);
/* Fills @perf, which is zeroed but for @foreign. */
int perf_file_open(struct perf_file *perf, struct error *err);
void perf_file_done(struct perf_file *perf);

#endif
