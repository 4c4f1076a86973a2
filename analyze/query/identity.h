/* SPDX-License-Identifier: Apache-2.0 */
/* What a cgroup's path tells of its owner, as Mesos, Docker, Kubernetes and systemd spell it. */
#ifndef PERFREEL_ANALYZE_QUERY_IDENTITY_H
#define PERFREEL_ANALYZE_QUERY_IDENTITY_H

#include "format/base/buf.h"

/* Those that take @out append to its string. */

/* "pod UID, containerd container ID", "unit nginx.service", or nothing. */
void identity_describe(struct buf *out, const char *path);

/* @path if it is short, and otherwise the likes of "pod 0a1b2c3d/0123456789ab". */
void identity_shorten(struct buf *out, const char *path);

/* The short id of the container or the pod, or else the last part of @path. */
void identity_say_id(struct buf *out, const char *path);

/* The end of a path, with each part that holds a container's id as the short id alone. */
void identity_shorten_below(struct buf *out, const char *rest);

/* @path with "*" for each container id, UUID and number of a transient unit. */
void identity_mask(struct buf *out, const char *path);

bool identity_is_pod(const char *path);
/* Whether the id of the container or the pod of @path starts with @text, which is long enough. */
bool identity_has_id(const char *path, const char *text);

#endif
