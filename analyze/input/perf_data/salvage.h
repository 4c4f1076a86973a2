/* SPDX-License-Identifier: Apache-2.0 */
/*
 * perf writes the tracepoints' formats last, so a file that is cut or unfinished has none. This
 * works the events out from their records: a switch and a fork have shapes of their own, and the
 * three wakeups, which look alike, get the ids next to the switch's.
 */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_DATA_SALVAGE_H
#define PERFREEL_ANALYZE_INPUT_PERF_DATA_SALVAGE_H

#include "analyze/input/foreign/item.h"
#include "analyze/input/perf_data/file.h"

/* Tracepoint ids are 0 for an event that was not found. */
struct salvage {
	bool big_endian;
	const struct switch_layout *layout;
	uint32_t switch_id;
	uint32_t fork_id;
	uint32_t wakeup_new_id;
	uint32_t wakeup_id;
	uint32_t waking_id;
};

/* Reads all the records of @perf, which is not piped. */
int salvage_init(struct salvage *salvage, const struct perf_file *perf, struct error *err);

/* Fills @item but for its time and CPU. Returns false for a record of another event. */
bool salvage_decode(const struct salvage *salvage, struct cursor raw, struct names *names,
		    struct sched_item *item);

#endif
