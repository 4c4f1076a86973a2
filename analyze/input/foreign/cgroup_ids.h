/* SPDX-License-Identifier: Apache-2.0 */
/* Numbers the cgroups of a file that knows them by path, and defines each when first needed. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_CGROUP_IDS_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_CGROUP_IDS_H

#include "analyze/model/batch.h"
#include "format/base/error.h"
#include "format/base/limits.h"

/* Starts zeroed but for @batch and @err. */
struct cgroup_ids {
	struct batch *batch;
	struct error *err;
	struct numbered_cgroup *by_path;
};

void cgroup_ids_done(struct cgroup_ids *ids);

/* Gives the id of @path, which is normal, first defining it and its ancestors at @now_ns. */
int cgroup_ids_get(struct cgroup_ids *ids, uint64_t now_ns, const char *path, uint32_t *out_id);

/* Writes @path with a leading slash and no idle ones. Returns NULL, or why it is no cgroup. */
const char *cgroup_path_normalize(const char *path, char out[LIMIT_PATH_BYTES]);

#endif
