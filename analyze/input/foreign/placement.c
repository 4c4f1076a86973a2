// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/placement.h"

#include <stdlib.h>

void placement_done(struct placement *placement)
{
	for (size_t i = 0; i < placement->path_capacity; i++)
		free(placement->paths[i]);
	free(placement->paths);
	cgroup_ids_done(&placement->cgroups);
	intmap_done(&placement->numbers);
	intmap_done(&placement->first_numbers);
	intmap_done(&placement->first_times);
	intmap_done(&placement->placed);
}

int placement_number(struct placement *placement, uint64_t kernel_id, uint32_t *out)
{
	struct error *err = placement->cgroups.err;
	struct intmap_entry *entry;

	*out = 0;
	if (!kernel_id || kernel_id == UINT64_MAX)
		return 0;
	entry = intmap_obtain(&placement->numbers, kernel_id);
	if (!entry)
		return error_nomem(err);
	if (!entry->value)
		entry->value = placement->numbers.count;
	if (entry->value > LIMIT_CGROUPS)
		return error_set(err, -E2BIG, "there are more than %d cgroups", LIMIT_CGROUPS);
	if (array_reserve(&placement->paths, &placement->path_capacity, entry->value + 1) < 0)
		return error_nomem(err);
	*out = (uint32_t)entry->value;
	return 0;
}

int placement_name(struct placement *placement, uint64_t kernel_id, const char *path)
{
	char normal[LIMIT_PATH_BYTES];
	const char *fault = cgroup_path_normalize(path, normal);
	uint32_t number;
	int ret;

	if (fault)
		return error_set(placement->cgroups.err, -EBADMSG, "%s", fault);
	ret = placement_number(placement, kernel_id, &number);
	if (ret < 0 || !number || placement->paths[number])
		return ret;
	placement->paths[number] = strdup(normal);
	placement->has_paths = true;
	return placement->paths[number] ? 0 : error_nomem(placement->cgroups.err);
}

/* The thread whose cgroup the sample shows, or 0. That of a wakeup is only a bystander. */
static uint32_t sampled_tid(const struct sched_item *item)
{
	const struct event *event = &item->event;

	if (!item->seen_in)
		return 0;
	if (event->type == EVENT_FORK)
		return event->other_tid;
	if (event->type == EVENT_SWITCH || event->type == EVENT_EXEC || event->type == EVENT_EXIT)
		return event->tid;
	return 0;
}

int placement_learn(struct placement *placement, const struct sched_item *item)
{
	uint32_t tid = sampled_tid(item);
	struct intmap_entry *time, *number;

	if (!tid)
		return 0;
	time = intmap_find(&placement->first_times, tid);
	if (time && time->value <= item->event.time_ns)
		return 0;
	time = intmap_obtain(&placement->first_times, tid);
	number = intmap_obtain(&placement->first_numbers, tid);
	if (!time || !number)
		return error_nomem(placement->cgroups.err);
	time->value = item->event.time_ns;
	number->value = item->seen_in;
	return 0;
}

/* A NULL @path is the unknown cgroup. */
static int send_member(struct placement *placement, uint64_t now_ns, uint32_t tid, const char *path)
{
	struct event event = { .time_ns = now_ns, .type = EVENT_MEMBER, .tid = tid };
	int ret = path ? cgroup_ids_get(&placement->cgroups, now_ns, path, &event.cgroup) : 0;

	event.state = TREE_NAMES;
	placement->any_placed |= path != NULL;
	return ret < 0 ? ret : batch_add(placement->cgroups.batch, &event);
}

/* @number is where @tid is seen now, or 0 if it is only mentioned. */
static int place(struct placement *placement, uint64_t now_ns, uint32_t tid, uint32_t number)
{
	struct intmap_entry *entry = intmap_find(&placement->placed, tid);
	const struct intmap_entry *first;
	const char *path;

	if (!tid || (entry && (!number || entry->value == number)))
		return 0;
	entry = intmap_obtain(&placement->placed, tid);
	if (!entry)
		return error_nomem(placement->cgroups.err);
	if (!placement->has_paths) {
		path = task_table_find(placement->tasks, tid);
		return path ? send_member(placement, now_ns, tid, path) : 0;
	}
	/* A thread is first seen as it leaves a CPU, which is after its first wait. */
	first = number ? NULL : intmap_find(&placement->first_numbers, tid);
	entry->value = first ? first->value : number;
	if (!entry->value)
		return 0;
	return send_member(placement, now_ns, tid, placement->paths[entry->value]);
}

/*
 * A child is in its parent's cgroup until it is seen elsewhere. A table says nothing of moves, so
 * with one, to inherit would be to guess.
 */
static int put_fork(struct placement *placement, struct event fork)
{
	int ret;

	if (!placement->has_paths)
		fork.other_tid = 0;
	ret = batch_add(placement->cgroups.batch, &fork);
	if (ret < 0)
		return ret;
	intmap_remove(&placement->placed, fork.tid);
	if (!placement->has_paths)
		return place(placement, fork.time_ns, fork.tid, 0);
	if (!intmap_obtain(&placement->placed, fork.tid))
		return error_nomem(placement->cgroups.err);
	return 0;
}

int placement_prepare(struct placement *placement, const struct sched_item *item)
{
	const struct event *event = &item->event;
	uint32_t seen = placement->has_paths && sampled_tid(item) ? item->seen_in : 0;
	bool by_other = event->type == EVENT_FORK || event->type == EVENT_EXEC;
	int ret;

	if (!placement->has_paths && !placement->tasks)
		return 0;
	ret = place(placement, event->time_ns, by_other ? event->other_tid : event->tid, seen);
	if (ret == 0 && event->type == EVENT_SWITCH)
		ret = place(placement, event->time_ns, event->next_tid, 0);
	return ret;
}

int placement_put(struct placement *placement, const struct event *event)
{
	if (event->type == EVENT_FORK && (placement->has_paths || placement->tasks))
		return put_fork(placement, *event);
	if (event->type == EVENT_SWITCH && event->state == SWITCH_DEAD)
		intmap_remove(&placement->placed, event->tid);
	return batch_add(placement->cgroups.batch, event);
}
