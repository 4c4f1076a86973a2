// SPDX-License-Identifier: Apache-2.0
/* Applies what was read ahead, as it falls due. */
#include <assert.h>
#include <stdlib.h>

#include "analyze/input/membership/gap.h"

int membership_new(struct sink *sink, bool has_attach, struct error *err, struct membership **out)
{
	struct membership *membership = calloc(1, sizeof(*membership));

	if (!membership)
		return error_nomem(err);
	membership->registry.batch.sink = sink;
	membership->registry.err = err;
	membership->members.registry = &membership->registry;
	membership->has_attach = has_attach;
	membership->backdate_ns = UINT64_MAX;
	*out = membership;
	return 0;
}

void membership_free(struct membership *membership)
{
	if (!membership)
		return;
	for (struct pending_record *pending = membership->ahead, *next; pending; pending = next) {
		next = pending->next;
		free(pending);
	}
	intmap_done(&membership->clone_flags);
	intmap_done(&membership->rebirths);
	members_done(&membership->members);
	registry_done(&membership->registry);
	free(membership);
}

/* What a full scan shows makes up for the gaps before it. */
static void note_full_scan(struct membership *m, const struct pending_record *pending)
{
	m->scanning = m->scan_ends != pending;
	m->paused = false;
	if (m->unseen_ns > LAP_NS)
		m->last_tid = 0;
	if (m->scanning)
		return;
	m->scan_ends = pending->next_end;
	m->unscanned_ns = m->backdate_ns == UINT64_MAX ? UINT64_MAX : m->registry.now_ns;
}

static int apply_mentions(struct membership *m, struct pending_record *pending)
{
	struct member_cgroup *group = group_of(m, pending);
	int ret = 0;

	if (group && group->scans == pending)
		group->scans = pending->next_scan;
	if (m->misses[pending->role] == pending)
		m->misses[pending->role] = pending->next_miss;
	if (pending->role == TREE_NAMES &&
	    (pending->flags & (MEMBERS_FULL_SCAN | MEMBERS_SCAN_END)))
		note_full_scan(m, pending);
	for (uint32_t i = 0; i < pending->count; i++) {
		struct member *thread = pending->mentions[i].thread;
		struct place *place = &thread->places[pending->role];

		assert(place->ahead == &pending->mentions[i]);
		place->ahead = pending->mentions[i].next;
		if (thread->state == MEMBER_LIVE)
			members_set_exposed(&m->members, thread, true);
		if (pending->role == TREE_NAMES)
			thread->missed_scans = 0;
		if (ret == 0 && group && !is_stale(thread, pending)) {
			ret = members_move(&m->members, thread, pending->role, group) ?:
				      members_tell_tgid(&m->members, thread, pending->tgid);
			place->since_ns = pending->begin_ns;
		}
		members_release(&m->members, thread);
	}
	if (ret == 0 && pending->role == TREE_NAMES && (pending->flags & MEMBERS_SCAN_END))
		ret = members_end_scan(&m->members, m->partial);
	return ret;
}

/* A removed cgroup was empty, so a thread that still seems to be in it has left unseen. */
static int remove_group(struct membership *m, struct member_cgroup *group)
{
	int ret = 0;

	while (ret == 0 && group->children)
		ret = remove_group(m, group->children);
	while (ret == 0 && group->places) {
		struct member *thread = place_thread(group->places, group->role);
		const struct pending_record *seen = next_seen(m, thread, group->role);
		struct member_cgroup *next = seen ? group_of(m, seen) : NULL;

		ret = members_move(&m->members, thread, group->role, next == group ? NULL : next);
	}
	return ret < 0 ? ret : registry_remove(&m->registry, group);
}

static int apply_next_pending(struct membership *m)
{
	struct pending_record *pending = m->ahead;
	struct member_cgroup *group = registry_find(&m->registry, pending->cgroup);
	int ret = 0;

	m->breaks_begun += pending->is_break;
	m->paused |= pending->is_pause;
	if (pending->is_break)
		m->lost_until_ns = max_u64(m->lost_until_ns, pending->lost_until_ns);
	else if (pending->type == RECORD_MEMBERS || pending->type == RECORD_SIGHTING)
		ret = apply_mentions(m, pending);
	else if (group && pending->type == RECORD_CGROUP)
		ret = registry_set_matched(&m->registry, group, pending->matched);
	else if (group)
		ret = remove_group(m, group);
	for (int pass = 0; pass < BACKDATINGS; pass++) {
		if (m->last_backdated[pass] == pending)
			m->last_backdated[pass] = NULL;
	}
	m->ahead = pending->next;
	m->ahead_bytes -= (size_t)pending_bytes(pending->count);
	free(pending);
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
	const struct pending_record *scan = m->late;
	const struct member_cgroup *group = group_of(m, scan);
	int ret = 0;

	m->late = scan->next_late;
	for (uint32_t i = 0; i < scan->count && ret == 0; i++) {
		struct member *thread = scan->mentions[i].thread;
		const struct place *place = &thread->places[scan->role];

		if (thread->state == MEMBER_LIVE && place->group != group)
			ret = members_move(&m->members, thread, scan->role, NULL);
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
			ret = apply_next_pending(membership);
		else
			ret = membership_end_gap(membership);
	}
	return flush(membership, ret);
}

int membership_cgroup(struct membership *membership, uint64_t now_ns, uint32_t id, uint32_t *out)
{
	struct member_cgroup *group = registry_find(&membership->registry, id);
	int ret;

	set_time(membership, now_ns);
	ret = registry_define(&membership->registry, group);
	*out = group ? group->stream_id : CGROUP_UNKNOWN;
	return ret;
}
