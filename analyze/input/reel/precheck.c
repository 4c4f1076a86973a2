// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/precheck.h"

#include "format/base/limits.h"

#define COUNTED_TYPES (1 << RECORD_WINDOW_OPEN | 1 << RECORD_CGROUP)

struct precheck {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t unread; /* records */
	uint64_t windows;
	uint64_t cgroups;
	uint64_t last_window_ns;
	uint32_t last_cgroup;
};

static bool is_wanted(const struct precheck *precheck, const struct reel_chunk *chunk)
{
	return chunk->first_ns >= precheck->from_ns && chunk->first_ns < precheck->to_ns;
}

static bool may_pass_a_limit(const struct precheck *precheck)
{
	return precheck->windows + precheck->unread > LIMIT_WINDOWS ||
	       precheck->cgroups + precheck->unread > LIMIT_CGROUPS;
}

/* What a keyframe restates is not new, so the counts are never too high. */
static void count(struct precheck *precheck, const struct record *record)
{
	if (record->time_ns >= precheck->to_ns)
		return;
	if (record->type == RECORD_WINDOW_OPEN &&
	    record->window.start_ns > precheck->last_window_ns) {
		precheck->last_window_ns = record->window.start_ns;
		precheck->windows++;
	} else if (record->type == RECORD_CGROUP && record->cgroup.id > precheck->last_cgroup) {
		precheck->last_cgroup = record->cgroup.id;
		precheck->cgroups++;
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

/* A damaged chunk counts as empty. */
static int count_chunk(struct precheck *precheck, struct reel_loader *loader, struct reel_run *run,
		       struct reel_chunk *chunk, struct error *err)
{
	struct record_list list = { 0 };
	int ret = reel_loader_load(loader, run, chunk, err);

	if (!ret)
		ret = record_list_decode_types(&list, loader->payload.data, loader->payload.size,
					       COUNTED_TYPES, err);
	for (size_t i = 0; i < list.count; i++)
		count(precheck, &list.records[i]);
	record_list_done(&list);
	precheck->unread -= chunk->items;
	if (ret < 0 && ret != -EBADMSG)
		return ret;
	return check_count(precheck->windows, LIMIT_WINDOWS, "windows", err) ?:
		       check_count(precheck->cgroups, LIMIT_CGROUPS, "cgroups", err);
}

int reel_precheck(struct reel_run *run, uint64_t from_ns, uint64_t to_ns, struct error *err)
{
	struct precheck precheck = { from_ns, to_ns, .unread = 0 };
	const struct reel_lane *lane = &run->state;
	struct reel_loader loader = { 0 };
	int ret = 0;

	for (size_t i = 0; i < lane->count; i++)
		precheck.unread +=
			is_wanted(&precheck, &lane->chunks[i]) ? lane->chunks[i].items : 0;
	for (size_t i = 0; !ret && i < lane->count && may_pass_a_limit(&precheck); i++)
		if (is_wanted(&precheck, &lane->chunks[i]))
			ret = count_chunk(&precheck, &loader, run, &lane->chunks[i], err);
	reel_loader_done(&loader);
	return ret;
}
