/* SPDX-License-Identifier: Apache-2.0 */
/* What a cgroup's path tells of its owner, as Mesos, Docker, Kubernetes and systemd spell it. */
#ifndef PERFREEL_ANALYZE_QUERY_IDENTITY_H
#define PERFREEL_ANALYZE_QUERY_IDENTITY_H

#include "format/base/buf.h"

/* Each appends to the string in @out. */

/* "pod UID, containerd container ID", "unit nginx.service", or nothing. */
void identity_describe(struct buf *out, const char *path);

/* @path if it is short, and otherwise the likes of "pod 0a1b2c3d/0123456789ab". */
void identity_shorten(struct buf *out, const char *path);

/* @path with "*" for each container id, UUID and number of a transient unit. */
void identity_mask(struct buf *out, const char *path);

#endif
