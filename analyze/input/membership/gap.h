/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The end of a gap. In it threads were born, moved and died unseen, and a tid may have gone from
 * one thread to another. The scans ahead place what they can, and the rest is doubted.
 */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_GAP_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_GAP_H

#include "analyze/input/membership/state.h"

/* Does what is due at the end of a gap. */
int membership_end_gap(struct membership *m);

#endif
