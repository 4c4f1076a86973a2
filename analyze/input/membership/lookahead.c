// SPDX-License-Identifier: Apache-2.0
/* What the state lane says: scans, sightings and cgroups, queued ahead of their time. */
#include "analyze/input/membership/state.h"

#include <stdlib.h>

#define MAX_AHEAD_BYTES (256 << 20)

/* Queues a copy of @model with a mention of each of @tids. */
static int add_pending(struct membership *m, const struct pending_record *model,
		       const uint32_t *tids, uint32_t count)
{
	struct pending_record *pending;

	if (m->ahead_bytes + pending_bytes(count) > MAX_AHEAD_BYTES)
		return error_set(m->registry.err, -E2BIG,
				 "more membership records to read ahead than the limit of %d MiB",
				 MAX_AHEAD_BYTES >> 20);
	pending = calloc(1, (size_t)pending_bytes(count));
	if (!pending)
		return error_nomem(m->registry.err);
	*pending = *model;
	pending->breaks = m->breaks_foreseen;
	m->breaks_foreseen += pending->is_break;
	*(m->ahead ? &m->last_ahead->next : &m->ahead) = pending;
	m->last_ahead = pending;
	m->ahead_bytes += (size_t)pending_bytes(0);

	for (uint32_t i = 0; i < count; i++) {
		struct mention *mention = &pending->mentions[pending->count];
		struct place *place;
		int ret;

		if (!is_tid(tids[i]))
			return error_set(m->registry.err, -EBADMSG, "%u is no thread id", tids[i]);
		ret = members_obtain(&m->members, tids[i], &mention->thread);
		if (ret < 0)
			return ret;
		mention->pending = pending;
		place = &mention->thread->places[pending->role];
		*(place->ahead ? &place->last_ahead->next : &place->ahead) = mention;
		place->last_ahead = mention;
		pending->count++;
		m->ahead_bytes += sizeof(*mention);
	}
	return 0;
}

/* Readings of the same instant still name the cgroup, so it outlasts them. */
static int foresee_removal(struct membership *m, uint64_t time_ns, uint32_t id)
{
	struct pending_record pending = { .type = RECORD_CGROUP_GONE, .cgroup = id };

	pending.time_ns = min_u64(time_ns + 1, LIMIT_TIME_NS - 1);
	return add_pending(m, &pending, NULL, 0);
}

static int foresee_tree(struct membership *m, const struct record *record)
{
	struct member_cgroup *group;
	int ret = 0;

	if (record->tree.role >= TREE_ROLES)
		return 0;
	registry_state_tree(&m->registry, &record->tree);
	while (ret == 0 && (group = registry_next_forgotten(&m->registry, record->tree.role)))
		ret = foresee_removal(m, record->time_ns, group->id);
	return ret;
}

static int foresee_scan(struct membership *m, struct pending_record *pending,
			const struct record_members *members)
{
	struct member_cgroup *group = registry_find(&m->registry, members->cgroup);
	int ret;

	/* The scan of a cgroup whose definition was lost still shows its threads may be new. */
	pending->role = group ? group->role : TREE_NAMES;
	pending->cgroup = members->cgroup;
	pending->flags = members->flags & (group ? UINT32_MAX : MEMBERS_AFTER_WRITE);
	pending->begin_ns = min_u64(members->begin_ns, pending->time_ns);
	pending->aware_ns = sub_or_zero(pending->begin_ns, members->unaware_ns);
	ret = add_pending(m, pending, members->tids, members->count);
	if (ret < 0 || !group)
		return ret;
	*(group->scans ? &group->latest_scan->next_scan : &group->scans) = m->last_ahead;
	group->latest_scan = m->last_ahead;
	if (!members->count && (members->flags & MEMBERS_AFTER_WRITE)) {
		uint32_t role = group->role;

		*(m->misses[role] ? &m->last_miss[role]->next_miss : &m->misses[role]) =
			m->last_ahead;
		m->last_miss[role] = m->last_ahead;
	}
	if (group->role == TREE_NAMES && (members->flags & MEMBERS_SCAN_END)) {
		*(m->scan_ends ? &m->last_scan_end->next_end : &m->scan_ends) = m->last_ahead;
		m->last_scan_end = m->last_ahead;
	}
	if (!m->has_attach && pending->begin_ns - pending->aware_ns > REACTION_NS) {
		*(m->late ? &m->last_late->next_late : &m->late) = m->last_ahead;
		m->last_late = m->last_ahead;
	}
	return 0;
}

static int foresee_sighting(struct membership *m, struct pending_record *pending,
			    const struct record_sighting *sighting)
{
	const struct member_cgroup *group = registry_find(&m->registry, sighting->cgroup);
	struct member *thread;
	int ret;

	if (!is_tid(sighting->tid))
		return 0;
	pending->role = group ? group->role : TREE_NAMES;
	pending->cgroup = group ? group->id : 0;
	pending->kernel_id = sighting->kernel_id;
	pending->tgid = is_tid(sighting->tgid) ? sighting->tgid : 0;
	ret = group || sighting->kernel_id ? add_pending(m, pending, &sighting->tid, 1) : 0;
	thread = members_find(&m->members, sighting->tid);
	if (thread && !thread->tgid)
		thread->tgid = sighting->tgid;
	return ret;
}

int membership_foresee(struct membership *membership, const struct record *record)
{
	struct pending_record pending = { .type = record->type, .time_ns = record->time_ns };
	int ret;

	pending.aware_ns = pending.begin_ns = record->time_ns;
	switch (record->type) {
	case RECORD_FACT:
		if (!strcmp(record->fact.key, "cgroups.view")) {
			membership->partial = strcmp(record->fact.value, "whole") != 0;
			membership->registry.in_namespace =
				!strcmp(record->fact.value, "namespace");
		}
		return 0;
	case RECORD_TREE:
		return foresee_tree(membership, record);
	case RECORD_CGROUP:
		pending.cgroup = record->cgroup.id;
		pending.matched = record->cgroup.matched;
		ret = registry_state(&membership->registry, &record->cgroup);
		if (ret < 0 || !registry_find(&membership->registry, pending.cgroup))
			return ret;
		return add_pending(membership, &pending, NULL, 0);
	case RECORD_CGROUP_GONE:
		if (!registry_find(&membership->registry, record->gone.id))
			return 0;
		return foresee_removal(membership, record->time_ns, record->gone.id);
	case RECORD_MEMBERS:
		return foresee_scan(membership, &pending, &record->members);
	case RECORD_SIGHTING:
		return foresee_sighting(membership, &pending, &record->sighting);
	default:
		return 0;
	}
}

int membership_foresee_break(struct membership *membership, uint64_t start_ns, uint64_t end_ns,
			     enum membership_break kind)
{
	struct pending_record pending = { .is_break = true, .time_ns = start_ns };

	pending.is_pause = kind == BREAK_PAUSE;
	pending.lost_until_ns = kind == BREAK_STATE_HOLE ? end_ns : 0;
	return add_pending(membership, &pending, NULL, 0);
}
