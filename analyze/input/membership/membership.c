// SPDX-License-Identifier: Apache-2.0
/* What the state lane says: scans and sightings, queued ahead of time and applied when due. */
#include "analyze/input/membership/state.h"

#include <stdlib.h>

#define MAX_AHEAD_BYTES (256 << 20)

int membership_new(struct sink *sink, bool has_attach, struct error *err, struct membership **out)
{
	struct membership *membership = calloc(1, sizeof(*membership));

	if (!membership)
		return error_nomem(err);
	membership->registry.sink = sink;
	membership->registry.err = err;
	membership->roster.registry = &membership->registry;
	membership->has_attach = has_attach;
	membership->backdate_ns = UINT64_MAX;
	*out = membership;
	return 0;
}

void membership_free(struct membership *membership)
{
	if (!membership)
		return;
	for (struct notice *notice = membership->ahead, *next; notice; notice = next) {
		next = notice->next;
		free(notice);
	}
	intmap_done(&membership->clone_flags);
	intmap_done(&membership->rebirths);
	roster_done(&membership->roster);
	registry_done(&membership->registry);
	free(membership);
}

static uint64_t notice_bytes(uint64_t count)
{
	return sizeof(struct notice) + count * sizeof(struct glimpse);
}

/* Queues a copy of @model with a glimpse of each of @tids. */
static int add_notice(struct membership *m, const struct notice *model, const uint32_t *tids,
		      uint32_t count)
{
	struct notice *notice;

	if (m->ahead_bytes + notice_bytes(count) > MAX_AHEAD_BYTES)
		return error_set(m->registry.err, -E2BIG,
				 "more membership records to read ahead than the limit of %d MiB",
				 MAX_AHEAD_BYTES >> 20);
	notice = calloc(1, (size_t)notice_bytes(count));
	if (!notice)
		return error_nomem(m->registry.err);
	*notice = *model;
	notice->breaks = m->breaks_foreseen;
	m->breaks_foreseen += notice->is_break;
	*(m->ahead ? &m->last_ahead->next : &m->ahead) = notice;
	m->last_ahead = notice;
	m->ahead_bytes += (size_t)notice_bytes(0);

	for (uint32_t i = 0; i < count; i++) {
		struct glimpse *glimpse = &notice->glimpses[notice->count];
		struct place *place;
		int ret;

		if (!is_tid(tids[i]))
			return error_set(m->registry.err, -EBADMSG, "%u is no thread id", tids[i]);
		ret = roster_obtain(&m->roster, tids[i], &glimpse->thread);
		if (ret < 0)
			return ret;
		glimpse->notice = notice;
		place = &glimpse->thread->places[notice->role];
		*(place->ahead ? &place->last_ahead->next : &place->ahead) = glimpse;
		place->last_ahead = glimpse;
		notice->count++;
		m->ahead_bytes += sizeof(*glimpse);
	}
	return 0;
}

/* Readings of the same instant still name the cgroup, so it outlasts them. */
static int foresee_removal(struct membership *m, uint64_t time_ns, uint32_t id)
{
	struct notice notice = { .type = RECORD_CGROUP_GONE, .cgroup = id };

	notice.time_ns = min_u64(time_ns + 1, LIMIT_TIME_NS - 1);
	return add_notice(m, &notice, NULL, 0);
}

static int foresee_tree(struct membership *m, const struct record *record)
{
	struct group *group;
	int ret = 0;

	if (record->tree.role >= TREE_ROLES)
		return 0;
	registry_state_tree(&m->registry, &record->tree);
	while (ret == 0 && (group = registry_next_forgotten(&m->registry, record->tree.role)))
		ret = foresee_removal(m, record->time_ns, group->id);
	return ret;
}

static int foresee_scan(struct membership *m, struct notice *notice,
			const struct record_members *members)
{
	struct group *group = registry_find(&m->registry, members->cgroup);
	int ret;

	/* The scan of a cgroup whose definition was lost still shows its threads may be new. */
	notice->role = group ? group->role : TREE_NAMES;
	notice->cgroup = members->cgroup;
	notice->flags = members->flags & (group ? UINT32_MAX : MEMBERS_AFTER_WRITE);
	notice->begin_ns = min_u64(members->begin_ns, notice->time_ns);
	notice->aware_ns = sub_or_zero(notice->begin_ns, members->unaware_ns);
	ret = add_notice(m, notice, members->tids, members->count);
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
	if (!m->has_attach && notice->begin_ns - notice->aware_ns > REACTION_NS) {
		*(m->late ? &m->last_late->next_late : &m->late) = m->last_ahead;
		m->last_late = m->last_ahead;
	}
	return 0;
}

static int foresee_sighting(struct membership *m, struct notice *notice,
			    const struct record_sighting *sighting)
{
	const struct group *group = registry_find(&m->registry, sighting->cgroup);
	struct thread *thread;
	int ret;

	if (!is_tid(sighting->tid))
		return 0;
	notice->role = group ? group->role : TREE_NAMES;
	notice->cgroup = group ? group->id : 0;
	notice->kernel_id = sighting->kernel_id;
	ret = group || sighting->kernel_id ? add_notice(m, notice, &sighting->tid, 1) : 0;
	thread = roster_find(&m->roster, sighting->tid);
	if (thread && !thread->tgid)
		thread->tgid = sighting->tgid;
	return ret;
}

int membership_foresee(struct membership *membership, const struct record *record)
{
	struct notice notice = { .type = record->type, .time_ns = record->time_ns };
	int ret;

	notice.aware_ns = notice.begin_ns = record->time_ns;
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
		notice.cgroup = record->cgroup.id;
		notice.matched = record->cgroup.matched;
		ret = registry_state(&membership->registry, &record->cgroup);
		if (ret < 0 || !registry_find(&membership->registry, notice.cgroup))
			return ret;
		return add_notice(membership, &notice, NULL, 0);
	case RECORD_CGROUP_GONE:
		if (!registry_find(&membership->registry, record->gone.id))
			return 0;
		return foresee_removal(membership, record->time_ns, record->gone.id);
	case RECORD_MEMBERS:
		return foresee_scan(membership, &notice, &record->members);
	case RECORD_SIGHTING:
		return foresee_sighting(membership, &notice, &record->sighting);
	default:
		return 0;
	}
}

int membership_foresee_break(struct membership *membership, uint64_t start_ns, uint64_t end_ns,
			     enum membership_break kind)
{
	struct notice notice = { .is_break = true, .time_ns = start_ns };

	notice.is_pause = kind == BREAK_PAUSE;
	notice.lost_until_ns = kind == BREAK_STATE_HOLE ? end_ns : 0;
	return add_notice(membership, &notice, NULL, 0);
}

/* What a full scan shows makes up for the gaps before it. */
static void note_full_scan(struct membership *m, const struct notice *notice)
{
	m->scanning = m->scan_ends != notice;
	m->paused = false;
	if (m->unseen_ns > LAP_NS)
		m->last_tid = 0;
	if (m->scanning)
		return;
	m->scan_ends = notice->next_end;
	m->unscanned_ns = m->backdate_ns == UINT64_MAX ? UINT64_MAX : m->registry.now_ns;
}

static int apply_glimpses(struct membership *m, struct notice *notice)
{
	struct group *group = group_of(m, notice);
	int ret = 0;

	if (group && group->scans == notice)
		group->scans = notice->next_scan;
	if (m->misses[notice->role] == notice)
		m->misses[notice->role] = notice->next_miss;
	if (notice->role == TREE_NAMES && (notice->flags & (MEMBERS_FULL_SCAN | MEMBERS_SCAN_END)))
		note_full_scan(m, notice);
	for (uint32_t i = 0; i < notice->count; i++) {
		struct thread *thread = notice->glimpses[i].thread;
		struct place *place = &thread->places[notice->role];

		place->ahead = notice->glimpses[i].next;
		if (thread->state == THREAD_LIVE)
			roster_set_exposed(&m->roster, thread, true);
		if (notice->role == TREE_NAMES)
			thread->missed_scans = 0;
		if (ret == 0 && group && !is_stale(thread, notice)) {
			ret = roster_move(&m->roster, thread, notice->role, group);
			place->since_ns = notice->begin_ns;
		}
		roster_release(&m->roster, thread);
	}
	if (ret == 0 && notice->role == TREE_NAMES && (notice->flags & MEMBERS_SCAN_END))
		ret = roster_end_scan(&m->roster, m->partial);
	return ret;
}

/* A removed cgroup was empty, so a thread that still seems to be in it has left unseen. */
static int remove_group(struct membership *m, struct group *group)
{
	int ret = 0;

	while (ret == 0 && group->children)
		ret = remove_group(m, group->children);
	while (ret == 0 && group->places) {
		struct thread *thread = place_thread(group->places, group->role);
		const struct notice *seen = next_seen(m, thread, group->role);
		struct group *next = seen ? group_of(m, seen) : NULL;

		ret = roster_move(&m->roster, thread, group->role, next == group ? NULL : next);
	}
	return ret < 0 ? ret : registry_remove(&m->registry, group);
}

static int apply_next_notice(struct membership *m)
{
	struct notice *notice = m->ahead;
	struct group *group = registry_find(&m->registry, notice->cgroup);
	int ret = 0;

	m->breaks_begun += notice->is_break;
	m->paused |= notice->is_pause;
	if (notice->is_break)
		m->lost_until_ns = max_u64(m->lost_until_ns, notice->lost_until_ns);
	else if (notice->type == RECORD_MEMBERS || notice->type == RECORD_SIGHTING)
		ret = apply_glimpses(m, notice);
	else if (group && notice->type == RECORD_CGROUP)
		ret = registry_set_matched(&m->registry, group, notice->matched);
	else if (group)
		ret = remove_group(m, group);
	for (int pass = 0; pass < BACKDATINGS; pass++) {
		if (m->last_backdated[pass] == notice)
			m->last_backdated[pass] = NULL;
	}
	m->ahead = notice->next;
	m->ahead_bytes -= (size_t)notice_bytes(notice->count);
	free(notice);
	return ret;
}

/* When the recorder began to be held up before the next late scan, as far as replay can act. */
static uint64_t doubt_due_ns(const struct membership *m)
{
	if (!m->late)
		return UINT64_MAX;
	return max_u64(m->late->aware_ns, sub_or_zero(m->late->time_ns, MEMBERSHIP_LOOKAHEAD_NS));
}

/* The threads that it finds to have moved may do so at any time from now. */
static int doubt_late_scan(struct membership *m)
{
	const struct notice *scan = m->late;
	const struct group *group = group_of(m, scan);
	int ret = 0;

	m->late = scan->next_late;
	for (uint32_t i = 0; i < scan->count && ret == 0; i++) {
		struct thread *thread = scan->glimpses[i].thread;
		const struct place *place = &thread->places[scan->role];

		if (thread->state == THREAD_LIVE && place->group != group)
			ret = roster_move(&m->roster, thread, scan->role, NULL);
	}
	return ret;
}

uint64_t membership_deadline_ns(const struct membership *membership)
{
	return min_u64(min_u64(membership->backdate_ns, doubt_due_ns(membership)),
		       membership->ahead ? membership->ahead->time_ns : UINT64_MAX);
}

void membership_set_time(struct membership *membership, uint64_t now_ns)
{
	set_time(membership, now_ns);
}

int membership_advance(struct membership *membership, uint64_t now_ns)
{
	int ret = 0;

	while (ret == 0) {
		uint64_t due_ns = membership_deadline_ns(membership);

		if (due_ns > now_ns || due_ns == UINT64_MAX)
			break;
		set_time(membership, due_ns);
		if (doubt_due_ns(membership) == due_ns)
			ret = doubt_late_scan(membership);
		else if (membership->ahead && membership->ahead->time_ns == due_ns)
			ret = apply_next_notice(membership);
		else
			ret = membership_end_gap(membership);
	}
	return flush(membership, ret);
}

int membership_cgroup(struct membership *membership, uint64_t now_ns, uint32_t id, uint32_t *out)
{
	struct group *group = registry_find(&membership->registry, id);
	int ret;

	set_time(membership, now_ns);
	ret = registry_define(&membership->registry, group);
	*out = group ? group->stream_id : CGROUP_UNKNOWN;
	return ret;
}
