// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership.h"

#include <stdlib.h>

#include "analyze/input/membership_roster.h"
#include "format/limits.h"

/* The kernel's clone flags, which are the same on every architecture. */
#define KERNEL_CLONE_THREAD 0x10000ULL
#define KERNEL_CLONE_INTO_CGROUP 0x200000000ULL

/* The longest that the recorder is taken to need from a write to the scan that it prompts. */
#define REACTION_NS (250 * NS_PER_MS)
/* A tid that a scan still lists this long after its exit is alive, as after an untraced exec. */
#define REVIVAL_NS (100 * NS_PER_MS)
/* Keeps the time linear, however many processes are moved before one scan. */
#define MAX_SEARCHES 32
#define MAX_AHEAD_BYTES (256 << 20)

struct membership {
	struct registry registry;
	struct roster roster;
	bool has_attach;
	bool partial; /* the recorder saw only part of the hierarchy */

	struct notice *ahead, *last_ahead;
	size_t ahead_bytes;
	/* Those of them that came too late: the threads that were written had left again. */
	struct notice *misses[TREE_ROLES], *last_miss[TREE_ROLES];
	struct notice *last_backdated; /* NULL if none of those ahead was */
	uint64_t backdate_ns;	       /* the end of a gap, or UINT64_MAX */
	struct intmap clone_flags;     /* by tid, from task_newtask until the fork event */
};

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
	roster_done(&membership->roster);
	registry_done(&membership->registry);
	free(membership);
}

static bool is_tid(uint32_t tid)
{
	return tid && tid < LIMIT_TID;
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
				 "more membership records within %llu s than the limit of %d MiB",
				 MEMBERSHIP_LOOKAHEAD_NS / NS_PER_S, MAX_AHEAD_BYTES >> 20);
	notice = calloc(1, (size_t)notice_bytes(count));
	if (!notice)
		return error_nomem(m->registry.err);
	*notice = *model;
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

	if (!group)
		return 0;
	notice->role = group->role;
	notice->cgroup = group->id;
	notice->flags = members->flags;
	notice->begin_ns = min_u64(members->begin_ns, notice->time_ns);
	ret = add_notice(m, notice, members->tids, members->count);
	if (ret < 0)
		return ret;
	*(group->scans ? &group->latest_scan->next_scan : &group->scans) = m->last_ahead;
	group->latest_scan = m->last_ahead;
	if (!members->count && (members->flags & MEMBERS_AFTER_WRITE)) {
		uint32_t role = group->role;

		*(m->misses[role] ? &m->last_miss[role]->next_miss : &m->misses[role]) =
			m->last_ahead;
		m->last_miss[role] = m->last_ahead;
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

	notice.begin_ns = record->time_ns;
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

/* The cgroup of a scan or a sighting. That of a sighting may be defined after it. */
static struct group *group_of(const struct membership *m, const struct notice *notice)
{
	if (notice->cgroup)
		return registry_find(&m->registry, notice->cgroup);
	return registry_find_inode(&m->registry, TREE_NAMES, notice->kernel_id);
}

/* The next record that sees @thread, or NULL. A scan already under way is the second choice. */
static const struct notice *next_seen(const struct membership *m, const struct thread *thread,
				      uint32_t role)
{
	const struct glimpse *glimpse = thread ? thread->places[role].ahead : NULL;

	if (glimpse && glimpse->notice->begin_ns < m->registry.now_ns && glimpse->next)
		glimpse = glimpse->next;
	return glimpse ? glimpse->notice : NULL;
}

/* Puts @thread in @group on evidence that no scan from before now may overrule. */
static int settle(struct membership *m, struct thread *thread, uint32_t role, struct group *group)
{
	int ret = roster_move(&m->roster, thread, role, group);

	thread->places[role].since_ns = m->registry.now_ns;
	thread->missed_scans = 0;
	return ret;
}

static bool is_stale(const struct thread *thread, const struct notice *notice)
{
	if (thread->state == THREAD_EXITED)
		return notice->begin_ns < thread->exit_ns + REVIVAL_NS;
	return notice->begin_ns < thread->places[notice->role].since_ns;
}

static int apply_glimpses(struct membership *m, struct notice *notice)
{
	struct group *group = group_of(m, notice);
	int ret = 0;

	if (group && group->scans == notice)
		group->scans = notice->next_scan;
	if (m->misses[notice->role] == notice)
		m->misses[notice->role] = notice->next_miss;
	for (uint32_t i = 0; i < notice->count; i++) {
		struct thread *thread = notice->glimpses[i].thread;
		struct place *place = &thread->places[notice->role];

		place->ahead = notice->glimpses[i].next;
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

	if (notice->type == RECORD_MEMBERS || notice->type == RECORD_SIGHTING)
		ret = apply_glimpses(m, notice);
	else if (group && notice->type == RECORD_CGROUP)
		ret = registry_set_matched(&m->registry, group, notice->matched);
	else if (group)
		ret = remove_group(m, group);
	if (m->last_backdated == notice)
		m->last_backdated = NULL;
	m->ahead = notice->next;
	m->ahead_bytes -= (size_t)notice_bytes(notice->count);
	free(notice);
	return ret;
}

/*
 * At the end of a gap, a thread is already where the next full scan finds it. One that moves
 * after the gap is left alone, since the scan that its move prompts sees it first.
 */
static int backdate(struct membership *m)
{
	struct notice *notice = m->last_backdated ? m->last_backdated->next : m->ahead;
	int ret = 0;

	m->backdate_ns = UINT64_MAX;
	m->last_backdated = m->ahead ? m->last_ahead : NULL;
	for (; notice && ret == 0; notice = notice->next) {
		struct group *group = group_of(m, notice);

		if (!group || (notice->flags & ~MEMBERS_SCAN_END) != MEMBERS_FULL_SCAN)
			continue;
		for (uint32_t i = 0; i < notice->count && ret == 0; i++) {
			struct thread *thread = notice->glimpses[i].thread;

			if (thread->places[notice->role].ahead == &notice->glimpses[i] &&
			    !is_stale(thread, notice))
				ret = settle(m, thread, notice->role, group);
		}
	}
	return ret;
}

static void set_time(struct membership *m, uint64_t now_ns)
{
	m->registry.now_ns = max_u64(m->registry.now_ns, now_ns);
}

static int flush(struct membership *m, int ret)
{
	return ret < 0 ? ret : registry_flush(&m->registry);
}

uint64_t membership_deadline_ns(const struct membership *membership)
{
	return min_u64(membership->backdate_ns,
		       membership->ahead ? membership->ahead->time_ns : UINT64_MAX);
}

int membership_advance(struct membership *membership, uint64_t now_ns)
{
	int ret = 0;

	while (ret == 0) {
		uint64_t due_ns = membership_deadline_ns(membership);

		if (due_ns > now_ns || due_ns == UINT64_MAX)
			break;
		set_time(membership, due_ns);
		if (membership->ahead && membership->ahead->time_ns == due_ns)
			ret = apply_next_notice(membership);
		else
			ret = backdate(membership);
	}
	return flush(membership, ret);
}

int membership_gap(struct membership *membership, uint64_t start_ns, uint64_t end_ns)
{
	struct roster *roster = &membership->roster;

	set_time(membership, start_ns);
	roster->gap_end_ns = max_u64(roster->gap_end_ns, min_u64(end_ns, LIMIT_TIME_NS - 1));
	membership->backdate_ns = max_u64(roster->gap_end_ns, membership->registry.now_ns);
	return 0;
}

/* Whether the move that @seen reveals can have happened by now. */
static bool may_have_moved(const struct membership *m, const struct notice *seen)
{
	return (seen->flags & MEMBERS_FULL_SCAN) ||
	       seen->begin_ns < m->registry.now_ns + REACTION_NS;
}

/* Whether @parent is still young at the time of @scan. */
static bool is_launcher(const struct thread *parent, const struct notice *scan)
{
	return parent->born_ns && scan->begin_ns < parent->born_ns + 2 * REACTION_NS;
}

/* Where a scan that is under way finds @thread, which was moved before that began. Or NULL. */
static struct group *being_seen_in(const struct membership *m, const struct thread *thread,
				   uint32_t role)
{
	const struct glimpse *glimpse = thread->places[role].ahead;

	if (!glimpse || glimpse->notice->begin_ns >= m->registry.now_ns ||
	    is_stale(thread, glimpse->notice))
		return NULL;
	return group_of(m, glimpse->notice);
}

/*
 * Without attach events a move is seen late, and @parent may have forked @child in between. The
 * child's own cgroup tells. A child that is gone too soon has followed a launcher, which forks,
 * joins a cgroup and only then starts work. With any other parent it is in doubt, as it is when
 * the launcher may have passed through a cgroup unseen.
 */
static int date_parent_move(struct membership *m, struct thread *parent, struct thread *child,
			    uint32_t role, bool *in_doubt)
{
	const struct notice *seen = next_seen(m, parent, role), *miss = m->misses[role];
	const struct notice *child_seen = next_seen(m, child, role);
	struct group *old = parent->places[role].group, *group = being_seen_in(m, parent, role);

	if (group && group != old)
		return settle(m, parent, role, group);
	*in_doubt = !child_seen && miss && may_have_moved(m, miss) && is_launcher(parent, miss);
	group = seen ? group_of(m, seen) : NULL;
	if (*in_doubt || !group || group == old || !may_have_moved(m, seen))
		return 0;
	if (child_seen && group_of(m, child_seen) == old)
		return 0;
	/* A launcher's second move is as likely to be its leaving, after the work is done. */
	if (child_seen)
		*in_doubt = group_of(m, child_seen) != group && !is_launcher(parent, seen);
	else
		*in_doubt = !is_launcher(parent, seen) || parent->places[role].moved;
	return *in_doubt ? 0 : settle(m, parent, role, group);
}

/* Where a thread is born that did not inherit a known cgroup: where it is next seen. */
static struct group *birthplace(struct membership *m, const struct thread *child, uint32_t role)
{
	const struct notice *seen = next_seen(m, child, role);
	struct group *group = seen ? group_of(m, seen) : NULL;
	const struct notice *scan = group ? group->scans : NULL;

	/* Something was moved into that cgroup first, and it may have been this thread. */
	if (scan && (scan->flags & MEMBERS_AFTER_WRITE) &&
	    scan->begin_ns < seen->time_ns + REACTION_NS && scan->begin_ns > m->registry.now_ns)
		return NULL;
	return group;
}

/* A scan can list a new thread just before its fork event. */
static struct group *just_seen_in(const struct membership *m, const struct thread *child,
				  uint32_t role)
{
	const struct place *place = &child->places[role];

	return !child->born_ns && place->since_ns + REACTION_NS > m->registry.now_ns ?
		       place->group :
		       NULL;
}

static uint64_t take_clone_flags(struct membership *m, uint32_t tid)
{
	const struct intmap_entry *entry = intmap_find(&m->clone_flags, tid);
	uint64_t flags = entry ? entry->value : 0;

	if (entry)
		intmap_remove(&m->clone_flags, tid);
	return flags;
}

static int take_fork(struct membership *m, const struct event *event, struct thread *child)
{
	struct thread *parent = roster_find(&m->roster, event->other_tid);
	uint64_t flags = take_clone_flags(m, child->tid);
	bool in_doubt[TREE_ROLES] = { false };
	int ret = 0;

	for (uint32_t role = 0; role < TREE_ROLES && ret == 0; role++) {
		if ((flags & KERNEL_CLONE_INTO_CGROUP) && m->registry.trees[role].version == 2)
			in_doubt[role] = true;
		else if (!m->has_attach && parent && parent->state != THREAD_EXITED)
			ret = date_parent_move(m, parent, child, role, &in_doubt[role]);
	}
	if (ret == 0)
		ret = roster_set_live(&m->roster, child);
	if (ret == 0)
		ret = registry_send(&m->registry, *event);

	for (uint32_t role = 0; role < TREE_ROLES && ret == 0; role++) {
		struct group *inherited = parent ? parent->places[role].group : NULL;
		struct group *group = inherited;

		if (in_doubt[role] || !inherited) {
			group = just_seen_in(m, child, role);
			group = group ? group : birthplace(m, child, role);
		}
		roster_set_group(child, role, inherited);
		child->places[role].since_ns = m->registry.now_ns;
		if (group != inherited)
			ret = roster_move(&m->roster, child, role, group);
		child->places[role].moved = false;
	}
	child->born_ns = m->registry.now_ns;
	child->missed_scans = 0;
	child->tgid = !(flags & KERNEL_CLONE_THREAD) ? child->tid : parent ? parent->tgid : 0;
	return ret;
}

/* A thread that is not its process's leader takes the leader's tid. */
static int take_exec(struct membership *m, const struct event *event, struct thread *thread)
{
	struct thread *old = roster_find(&m->roster, event->other_tid);
	int ret = roster_set_live(&m->roster, thread);

	if (ret < 0)
		return ret;
	thread->tgid = thread->tid;
	thread->born_ns = 0;
	for (uint32_t role = 0; old != thread && role < TREE_ROLES; role++) {
		roster_set_group(thread, role, old ? old->places[role].group : NULL);
		thread->places[role].since_ns = m->registry.now_ns;
	}
	if (old && old != thread)
		roster_set_exited(&m->roster, old);
	return registry_send(&m->registry, *event);
}

int membership_lifecycle(struct membership *membership, const struct event *event)
{
	struct thread *thread;
	int ret;

	set_time(membership, event->time_ns);
	if (!is_tid(event->tid))
		return flush(membership, registry_send(&membership->registry, *event));
	ret = roster_expire(&membership->roster);
	if (ret >= 0)
		ret = roster_obtain(&membership->roster, event->tid, &thread);
	if (ret < 0)
		return ret;
	if (event->type == EVENT_FORK)
		return flush(membership, take_fork(membership, event, thread));
	if (event->type == EVENT_EXEC)
		return flush(membership, take_exec(membership, event, thread));
	roster_set_exited(&membership->roster, thread);
	return flush(membership, registry_send(&membership->registry, *event));
}

/*
 * An attach event names only the leader of a process that moves as a whole. The rest of it are
 * those threads that shared its cgroup, and that the scan prompted by the move finds with it.
 */
static int move_siblings(struct membership *m, const struct thread *leader, struct group *from,
			 struct group *to)
{
	struct notice *scan = to->scans;
	int ret = 0;

	if (scan && scan->begin_ns < m->registry.now_ns && scan->next_scan)
		scan = scan->next_scan;
	if (!scan || !may_have_moved(m, scan) || scan->searches >= MAX_SEARCHES)
		return 0;
	scan->searches++;
	for (uint32_t i = 0; i < scan->count && ret == 0; i++) {
		struct thread *thread = scan->glimpses[i].thread;
		const struct notice *seen = next_seen(m, thread, to->role);

		if (thread->state == THREAD_LIVE && thread->places[to->role].group == from &&
		    (!thread->tgid || thread->tgid == leader->tid) && seen &&
		    group_of(m, seen) == to)
			ret = settle(m, thread, to->role, to);
	}
	return ret;
}

static int take_attach(struct membership *m, uint32_t role, const struct tracepoint_note *note)
{
	const struct notice *seen;
	struct group *from, *to;
	struct thread *thread;
	int ret = roster_obtain(&m->roster, note->tid, &thread);

	if (ret < 0)
		return ret;
	seen = next_seen(m, thread, role);
	from = thread->places[role].group;
	to = registry_find_attached(&m->registry, role, note, seen ? group_of(m, seen) : NULL);
	/* The kernel leaves an exiting thread where it is. */
	if (thread->state != THREAD_EXITED)
		ret = settle(m, thread, role, to);
	if (ret == 0 && to && to != from && (!thread->tgid || thread->tgid == thread->tid))
		ret = move_siblings(m, thread, from, to);
	return ret;
}

static int take_newtask(struct membership *m, const struct tracepoint_note *note)
{
	struct intmap_entry *entry;

	/* A CPU has one entry at most, unless its fork event was lost or never fires (io_uring). */
	if (m->clone_flags.count >= LIMIT_CPUS)
		intmap_clear(&m->clone_flags);
	entry = intmap_obtain(&m->clone_flags, note->tid);
	if (!entry)
		return error_nomem(m->registry.err);
	entry->value = note->clone_flags;
	return 0;
}

int membership_note(struct membership *membership, uint64_t time_ns, enum tracepoint_result type,
		    const struct tracepoint_note *note)
{
	int ret = 0;

	set_time(membership, time_ns);
	if (!is_tid(note->tid))
		return 0;
	if (type == TRACEPOINT_NEWTASK)
		return take_newtask(membership, note);
	for (uint32_t role = 0; type == TRACEPOINT_ATTACH && role < TREE_ROLES; role++) {
		const struct group_tree *tree = &membership->registry.trees[role];

		if (ret == 0 && tree->known && tree->hierarchy_id == note->hierarchy_id)
			ret = take_attach(membership, role, note);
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
