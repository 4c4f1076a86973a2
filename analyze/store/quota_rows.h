/* SPDX-License-Identifier: Apache-2.0 */
/* Writes t_cpu_stat, t_demand, and their totals in t_quota. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_QUOTA_ROWS_H
#define PERFREEL_ANALYZE_STORE_QUOTA_ROWS_H

#include "analyze/model/demand.h"
#include "analyze/store/paths.h"

/* A limit that a path of the cpu hierarchy has had. */
struct quota_key {
	int64_t path_id;
	uint64_t quota_ns;
	uint64_t period_ns;
};

/* Starts zeroed but for the first two. */
struct quota_rows {
	struct sql *sql;
	enum list_sign sign;	    /* of what is done to the totals */
	struct stored_quota *table; /* those with figures that are not written yet */
	struct demand scratch;
	struct buf used;
	struct buf excess;
};

void quota_rows_done(struct quota_rows *quotas);

void quota_rows_put_stat(struct quota_rows *quotas, int64_t window_id, int64_t path_id,
			 const struct result *result);
/* For the open window. */
void quota_rows_put_demand(struct quota_rows *quotas, int64_t path_id,
			   const struct result_demand *demand);

/* These two are as paths_load_window() and paths_close_window(), for t_demand. */
void quota_rows_load_window(struct quota_rows *quotas, int64_t window_id);
void quota_rows_close_window(struct quota_rows *quotas, struct window_target target);

/* Writes what the totals have gained, and the advice that follows from them. */
void quota_rows_flush(struct quota_rows *quotas);

/* Deletes a window's rows of t_cpu_stat, and takes them from the totals. */
void quota_rows_forget_window(struct sql *sql, int64_t window_id);

#endif
