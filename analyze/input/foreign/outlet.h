/* SPDX-License-Identifier: Apache-2.0 */
/* Sends events to a sink in batches, and defines cgroups by path as they are first needed. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_OUTLET_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_OUTLET_H

#include "analyze/model/sink.h"
#include "format/base/error.h"
#include "format/base/limits.h"

/* Starts zeroed but for @sink and @err. */
struct outlet {
	struct sink *sink;
	struct error *err;
	struct outlet_cgroup *cgroups;
	size_t count;
	struct event batch[512];
};

void outlet_done(struct outlet *outlet);

/* Queues an event that carries its data inline. */
int outlet_put(struct outlet *outlet, const struct event *event);
/* Sends any event now, after those that are queued. */
int outlet_send(struct outlet *outlet, const struct event *event);

/* Gives the id of @path, which is normal, first defining it and its ancestors at @now_ns. */
int outlet_cgroup(struct outlet *outlet, uint64_t now_ns, const char *path, uint32_t *out_id);

/* Writes @path with a leading slash and no idle ones. Returns NULL, or why it is no cgroup. */
const char *cgroup_path_normalize(const char *path, char out[LIMIT_PATH_BYTES]);

#endif
