/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the events that a trace holds more than once: from two buffers, from an event that was
 * opened twice, or from dumps that overlap. A copy has the time of the original, or one just after.
 */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_REPEATS_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_REPEATS_H

#include "analyze/model/event.h"

struct repeats;

struct repeats *repeats_new(void); /* NULL when memory runs out */
void repeats_free(struct repeats *repeats);

/*
 * Takes the scheduler events in time order, twice over. The first pass only learns whether the
 * trace has late copies, and takes for one all that could be.
 */
bool repeats_is_copy(struct repeats *repeats, const struct event *event);
void repeats_rewind(struct repeats *repeats);

#endif
