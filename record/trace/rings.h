/* SPDX-License-Identifier: Apache-2.0 */
/* A source and its rings, kept in step with the CPUs that are online. The caller locks. */
#ifndef PERFREEL_RECORD_TRACE_RINGS_H
#define PERFREEL_RECORD_TRACE_RINGS_H

#include "record/output/journal.h"
#include "record/sys/hotplug.h"
#include "record/trace/source.h"

struct rings {
	struct trace_source *source;
	struct journal *journal; /* for failures; NULL during start-up */
	struct trace_ring *all;	 /* by CPU */
	uint32_t count;
	struct cpus online;
	struct hotplug hotplug;
	bool watching; /* @hotplug covers @online */
	bool armed;
	bool enabled;
};

/* Takes @source, even on failure. */
int rings_init(struct rings *rings, struct trace_source *source, struct error *err);
void rings_done(struct rings *rings); /* accepts a zeroed struct */

/* Arms the source and gives each online CPU a ring. Returns the first failure. */
int rings_arm(struct rings *rings, struct error *err);
void rings_disarm(struct rings *rings);
void rings_enable(struct rings *rings, bool on);

/* Feeds what @ring had at @now_ns. Returns how many bytes that was. */
size_t rings_drain(struct rings *rings, struct trace_ring *ring, struct feed *feed,
		   uint64_t now_ns);

/*
 * Feeds all up to @now_ns, as events or as losses, so that it can be vouched for. With @repair,
 * restores the CPUs that were found untraced.
 */
void rings_settle(struct rings *rings, struct feed *feed, uint64_t now_ns, bool repair);

#endif
