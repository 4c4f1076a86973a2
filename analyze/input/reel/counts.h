/* SPDX-License-Identifier: Apache-2.0 */
/* Raw counter readings to a value. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_COUNTS_H
#define PERFREEL_ANALYZE_INPUT_REEL_COUNTS_H

#include "analyze/model/event.h"

/* Fills all of @sample but its cgroup. Its strings are borrowed from @counter. */
void counts_to_sample(const struct record_counter *counter, const struct record_counts *counts,
		      struct event_sample *sample);

#endif
