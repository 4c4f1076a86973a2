/* SPDX-License-Identifier: Apache-2.0 */
/* Writes t_wakers. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_WAKER_ROWS_H
#define PERFREEL_ANALYZE_STORE_WAKER_ROWS_H

#include "analyze/store/lives.h"

/* Adds @result, a RESULT_WAKERS, to the hour in which it was sent. */
void waker_rows_put(const struct lives *lives, struct processes *processes,
		    const struct result *result);

#endif
