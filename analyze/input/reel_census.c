// SPDX-License-Identifier: Apache-2.0
/* Refuses a run with too many windows or cgroups at once, and not after storing millions. */
#include "analyze/input/reel_stream.h"
#include "format/limits.h"

/* Chunks with larger records are mostly readings, and not worth decoding one more time. */
#define MAX_MEAN_RECORD_BYTES 24

struct census {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t windows;
	uint64_t cgroups;
	uint64_t last_window_ns;
	uint32_t last_cgroup;
};

static bool is_wanted(const struct census *census, const struct reel_chunk *chunk)
{
	return chunk->first_ns >= census->from_ns && chunk->first_ns < census->to_ns &&
	       chunk->payload_bytes / MAX_MEAN_RECORD_BYTES < chunk->items;
}

/* What a key restates is not new, so the counts are never too high. */
static void count(struct census *census, const struct record *record)
{
	if (record->time_ns >= census->to_ns)
		return;
	if (record->type == RECORD_WINDOW_OPEN &&
	    record->window.start_ns > census->last_window_ns) {
		census->last_window_ns = record->window.start_ns;
		census->windows++;
	} else if (record->type == RECORD_CGROUP && record->cgroup.id > census->last_cgroup) {
		census->last_cgroup = record->cgroup.id;
		census->cgroups++;
	}
}

static int check_count(uint64_t count, int limit, const char *what, struct error *err)
{
	if (count <= (uint64_t)limit)
		return 0;
	return error_set(err, -E2BIG,
			 "it has more than %d %s, which is the limit; analyze it in parts, with "
			 "--from and --to",
			 limit, what);
}

int reel_census(struct reel_run *run, uint64_t from_ns, uint64_t to_ns, struct error *err)
{
	struct census census = { from_ns, to_ns, .windows = 0 };
	struct reel_chunk *end = run->state.chunks + run->state.count;
	struct reel_loader loader = { 0 };
	uint64_t records = 0;
	int ret = 0;

	for (const struct reel_chunk *chunk = run->state.chunks; chunk < end; chunk++)
		records += is_wanted(&census, chunk) ? chunk->items : 0;
	if (records <= min_u64(LIMIT_WINDOWS, LIMIT_CGROUPS))
		return 0;
	for (struct reel_chunk *chunk = run->state.chunks; !ret && chunk < end; chunk++) {
		struct record_list list = { 0 };

		if (is_wanted(&census, chunk))
			ret = reel_load_records(&loader, run, chunk, &list, err);
		for (size_t i = 0; !ret && i < list.count; i++)
			count(&census, &list.records[i]);
		record_list_done(&list);
		if (!ret || ret == -EBADMSG)
			ret = check_count(census.windows, LIMIT_WINDOWS, "windows", err) ?:
				      check_count(census.cgroups, LIMIT_CGROUPS, "cgroups", err);
	}
	reel_loader_done(&loader);
	return ret;
}
