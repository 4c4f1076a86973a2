// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership/gap.h"

/* A scan this close to the end of a gap, as a keyframe's is to a hole's, counts as after it. */
#define EDGE_NS NS_PER_MS
/* Keeps the time linear, however many gaps a thread outlives: past it, all are suspects. */
#define SUSPICIONS_PER_EXPOSURE 256

/* The tids after one and before the other, in the kernel's circle. All, if the two are equal. */
struct suspects {
	uint32_t after;
	uint32_t before;
};

int membership_gap(struct membership *membership, uint64_t start_ns, uint64_t end_ns)
{
	struct member_table *members = &membership->members;

	set_time(membership, start_ns);
	start_ns = membership->registry.now_ns;
	end_ns = min_u64(end_ns, LIMIT_TIME_NS - 1);
	membership->unscanned_ns = min_u64(membership->unscanned_ns, start_ns);
	membership->unseen_ns += sub_or_zero(end_ns, max_u64(start_ns, members->gap_end_ns));
	members->gap_end_ns = max_u64(members->gap_end_ns, end_ns);
	membership->backdate_ns = max_u64(members->gap_end_ns, start_ns);
	return 0;
}

/* One that lies ahead: the first if it is known to be the next, or else the last. Or NULL. */
static const struct upcoming *next_upcoming(const struct upcoming_ends *ends, uint64_t now_ns)
{
	if (ends->first.time_ns > now_ns)
		return &ends->first;
	return ends->last.time_ns > now_ns ? &ends->last : NULL;
}

static void add_upcoming(struct upcoming_ends *ends, uint64_t now_ns, struct upcoming upcoming)
{
	const struct upcoming *ahead = next_upcoming(ends, now_ns);

	/* While some are ahead whose times were not kept, none is known to be the next. */
	if (!ahead || (ahead == &ends->first && upcoming.time_ns < ahead->time_ns))
		ends->first = upcoming;
	if (upcoming.time_ns > ends->last.time_ns)
		ends->last = upcoming;
}

int membership_foresee_fork(struct membership *membership, uint64_t now_ns, uint64_t time_ns,
			    uint32_t tid)
{
	struct intmap_entry *entry;

	if (time_ns <= now_ns || !is_tid(tid))
		return 0;
	if (!next_upcoming(&membership->forks, now_ns))
		intmap_done(&membership->rebirths);
	entry = intmap_obtain(&membership->rebirths, tid);
	if (!entry)
		return error_nomem(membership->registry.err);
	entry->value = max_u64(entry->value, time_ns);
	add_upcoming(&membership->forks, now_ns, (struct upcoming){ time_ns, tid });
	return 0;
}

void membership_foresee_gap(struct membership *membership, uint64_t now_ns, uint64_t start_ns)
{
	if (start_ns > now_ns)
		add_upcoming(&membership->gaps, now_ns, (struct upcoming){ start_ns, 0 });
}

static bool gap_may_begin_by(const struct membership *m, uint64_t time_ns)
{
	const struct upcoming *gap = next_upcoming(&m->gaps, m->registry.now_ns);

	return gap && (gap == &m->gaps.last || gap->time_ns <= time_ns);
}

/* The end of the next scan that has yet to begin, unless a break comes first. Or NULL. */
static const struct pending_record *next_scan_end(const struct membership *m)
{
	const struct pending_record *end = m->scan_ends;

	end = end && m->scanning ? end->next_end : end;
	return end && end->breaks == m->breaks_begun ? end : NULL;
}

static bool gap_ends(const struct membership *m, uint64_t now_ns)
{
	return m->backdate_ns <= now_ns;
}

bool membership_lacks_scan(const struct membership *membership, uint64_t now_ns)
{
	return gap_ends(membership, now_ns) && !next_scan_end(membership) &&
	       membership->breaks_foreseen == membership->breaks_begun;
}

uint64_t membership_trace_wanted_ns(const struct membership *membership, uint64_t now_ns)
{
	const struct pending_record *end;
	uint64_t wanted_ns;

	if (!gap_ends(membership, now_ns))
		return 0;
	end = next_scan_end(membership);
	if (!end && membership->ahead)
		end = membership->last_ahead;
	wanted_ns = end ? end->time_ns : 0;
	if (membership->last_tid && !next_upcoming(&membership->forks, now_ns))
		wanted_ns = max_u64(wanted_ns, now_ns + MEMBERSHIP_LOOKAHEAD_NS);
	return wanted_ns;
}

/* Whether the thread that has the tid now is already in the @group where @mention finds it. */
static bool is_already_in(const struct membership *m, const struct mention *mention,
			  const struct member_cgroup *group)
{
	const struct pending_record *scan = mention->pending;
	const struct member *thread = mention->thread;
	const struct place *place = &thread->places[scan->role];

	if (place->ahead != mention || is_stale(thread, scan) || will_be_reborn(m, thread))
		return false;
	if (place->group && place->since_ns >= m->members.gap_end_ns)
		return false;
	if (place->group == group || !gap_may_begin_by(m, scan->time_ns))
		return true;
	/* A later gap may hide a fork, but not of a tid that has only just been handed out. */
	return thread->state != MEMBER_LIVE && m->unscanned_ns + LAP_NS > scan->time_ns;
}

/*
 * A thread is already where the next full scan finds it. One that moves after the gap is left
 * alone, since the scan that its move prompts sees it first. That does not hold past a break.
 * To keep the time linear, a scan is consulted only at the first gap before it and at the last.
 */
static int backdate(struct membership *m, enum backdating pass)
{
	struct pending_record *pending =
		m->last_backdated[pass] ? m->last_backdated[pass]->next : m->ahead;
	const struct pending_record *end = next_scan_end(m);
	int ret = 0;

	for (; pending && !pending->is_break && ret == 0; pending = pending->next) {
		struct member_cgroup *group = group_of(m, pending);

		/* The trace was not foreseen any further. */
		if (end && pending->role == TREE_NAMES && pending->time_ns > end->time_ns)
			break;
		if (pass == AT_LAST_GAP && gap_may_begin_by(m, pending->time_ns))
			break;
		m->last_backdated[pass] = pending;
		if (!group || (pending->flags & ~MEMBERS_SCAN_END) != MEMBERS_FULL_SCAN)
			continue;
		for (uint32_t i = 0; i < pending->count && ret == 0; i++) {
			if (is_already_in(m, &pending->mentions[i], group))
				ret = settle(m, pending->mentions[i].thread, pending->role, group);
		}
	}
	return ret;
}

/* Whether the next record to see @thread finds it where it is, and not because of a move. */
static bool is_vouched_for(const struct membership *m, const struct member *thread, uint32_t role)
{
	const struct pending_record *seen = next_seen(m, thread, role);

	return seen && !(seen->flags & MEMBERS_AFTER_WRITE) &&
	       group_of(m, seen) == thread->places[role].group;
}

/* Whether tids can go full circle between the last fork and @fork. No break comes before @end. */
static bool may_lap(const struct membership *m, const struct upcoming *fork,
		    const struct pending_record *end)
{
	bool is_next = fork == &m->forks.first && fork->time_ns <= end->time_ns &&
		       !gap_may_begin_by(m, fork->time_ns);

	return m->paused ||
	       m->unseen_ns + (is_next ? 0 : fork->time_ns - m->registry.now_ns) > LAP_NS;
}

/*
 * The forks on either side of a gap tell which tids were handed out in it. Where they do not, or
 * any thread may have moved, the next scan must vouch for all. Returns false if nothing can tell.
 */
static bool find_suspects(const struct membership *m, struct suspects *out)
{
	const struct upcoming *fork = next_upcoming(&m->forks, m->registry.now_ns);
	const struct pending_record *end = next_scan_end(m);
	bool known = m->last_tid && fork;

	*out = (struct suspects){ 0, 0 };
	if (m->suspicions > m->members.exposures * SUSPICIONS_PER_EXPOSURE)
		return true;
	if (end && (!known || may_lap(m, fork, end)))
		return true;
	if (known)
		*out = (struct suspects){ m->last_tid, fork->tid };
	return known;
}

static bool is_suspect(const struct suspects *suspects, uint32_t tid)
{
	if (suspects->after < suspects->before)
		return tid > suspects->after && tid < suspects->before;
	return tid > suspects->after || tid < suspects->before ||
	       suspects->after == suspects->before;
}

/* Doubts the places of @thread that were learned before @until_ns, and that nothing vouches for. */
static int doubt(struct membership *m, struct member *thread, uint64_t until_ns)
{
	bool exposed = false;
	int ret = 0;

	for (uint32_t role = 0; role < TREE_ROLES && ret == 0; role++) {
		const struct place *place = &thread->places[role];

		if (!place->group || is_vouched_for(m, thread, role))
			continue;
		if (place->since_ns < until_ns)
			ret = members_move(&m->members, thread, role, NULL);
		else
			exposed = true;
	}
	members_set_exposed(&m->members, thread, exposed);
	return ret;
}

/*
 * A suspect may be another thread by now, and in a hole in the state lane any may have moved.
 * Replay keeps one that has exited until its last switch, which the gap may have taken.
 */
static int doubt_exposed(struct membership *m)
{
	struct suspects suspects;
	bool any = find_suspects(m, &suspects);
	int ret = 0;

	if (!any && !m->lost_until_ns)
		return 0;
	for (struct member *thread = m->members.exposed, *next; thread && ret == 0; thread = next) {
		uint64_t until_ns = m->lost_until_ns;

		next = thread->next_exposed;
		m->suspicions++;
		if (any && is_suspect(&suspects, thread->tid))
			until_ns = max_u64(until_ns, sub_or_zero(m->members.gap_end_ns, EDGE_NS));
		if (thread->state == MEMBER_LIVE)
			ret = doubt(m, thread, until_ns);
		else if (thread->exit_ns < until_ns)
			ret = members_forget(&m->members, thread, true);
	}
	return ret;
}

int membership_end_gap(struct membership *m)
{
	int ret = backdate(m, AT_FIRST_GAP);

	if (ret == 0)
		ret = backdate(m, AT_LAST_GAP);
	if (ret == 0)
		ret = doubt_exposed(m);
	m->backdate_ns = UINT64_MAX;
	m->lost_until_ns = 0;
	m->paused = false;
	return ret;
}
