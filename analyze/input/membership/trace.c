// SPDX-License-Identifier: Apache-2.0
/* What the trace says: forks, execs, exits and attach events, weighed against the scans ahead. */
#include "analyze/input/membership/state.h"

/* The kernel's clone flags, which are the same on every architecture. */
#define KERNEL_CLONE_THREAD 0x10000ULL
#define KERNEL_CLONE_INTO_CGROUP 0x200000000ULL

/* Keeps the time linear, however many processes are moved before one scan. */
#define MAX_SEARCHES 32

/* Whether the move that @seen reveals can have happened by now. */
static bool may_have_moved(const struct membership *m, const struct pending_record *seen)
{
	return (seen->flags & MEMBERS_FULL_SCAN) ||
	       seen->aware_ns < m->registry.now_ns + REACTION_NS;
}

/* Whether @seen is far off, and bears on the present only because the recorder was held up. */
static bool is_overdue(const struct membership *m, const struct pending_record *seen)
{
	return !(seen->flags & MEMBERS_FULL_SCAN) && may_have_moved(m, seen) &&
	       seen->begin_ns >= m->registry.now_ns + REACTION_NS;
}

/* Whether @parent is still young at @time_ns. */
static bool is_launcher(const struct member *parent, uint64_t time_ns)
{
	return parent->born_ns && time_ns < parent->born_ns + 2 * REACTION_NS;
}

/* Where a scan that is under way finds @thread, which was moved before that began. Or NULL. */
static struct member_cgroup *being_seen_in(const struct membership *m, const struct member *thread,
					   uint32_t role)
{
	const struct mention *mention = thread->places[role].ahead;

	if (!mention || mention->pending->begin_ns >= m->registry.now_ns ||
	    is_stale(thread, mention->pending))
		return NULL;
	return group_of(m, mention->pending);
}

/*
 * Without attach events a move is seen late, and @parent may have forked @child in between. The
 * child's own cgroup tells. A child that is gone too soon has followed a launcher, which forks,
 * joins a cgroup and only then starts work. With any other parent it is in doubt, as it is when
 * the launcher may have passed through a cgroup unseen.
 */
static int date_parent_move(struct membership *m, struct member *parent, struct member *child,
			    uint32_t role, bool *in_doubt)
{
	const struct pending_record *seen = next_seen(m, parent, role), *miss = m->misses[role];
	const struct pending_record *child_seen = next_seen(m, child, role);
	struct member_cgroup *old = parent->places[role].group,
			     *group = being_seen_in(m, parent, role);

	if (group && group != old)
		return settle(m, parent, role, group);
	*in_doubt = !child_seen && miss && may_have_moved(m, miss) &&
		    is_launcher(parent, miss->aware_ns);
	group = seen ? group_of(m, seen) : NULL;
	if (*in_doubt || !group || group == old || !may_have_moved(m, seen))
		return 0;
	if (child_seen && group_of(m, child_seen) == old)
		return 0;
	if (!child_seen)
		/* A launcher's second move is as likely to be its leaving, after the work. */
		*in_doubt = !is_launcher(parent, seen->begin_ns) || parent->moved[role];
	else if (group_of(m, child_seen) != group)
		*in_doubt = !old || !is_launcher(parent, seen->begin_ns);
	else
		/* In a long wait for the scan, both may have been moved since. */
		*in_doubt = is_overdue(m, seen) && !is_launcher(parent, seen->aware_ns);
	return *in_doubt ? 0 : settle(m, parent, role, group);
}

/* Where a thread is born that did not inherit a known cgroup: where it is next seen. */
static struct member_cgroup *birthplace(struct membership *m, const struct member *child,
					uint32_t role)
{
	const struct pending_record *seen = next_seen(m, child, role);
	struct member_cgroup *group = seen ? group_of(m, seen) : NULL;
	const struct pending_record *scan = group ? group->scans : NULL;

	if (seen && (seen->flags & MEMBERS_AFTER_WRITE) && seen->begin_ns > m->registry.now_ns)
		scan = seen;
	/* Something was moved into that cgroup first, and it may have been this thread. */
	if (scan && (scan->flags & MEMBERS_AFTER_WRITE) &&
	    scan->aware_ns < seen->time_ns + REACTION_NS && scan->begin_ns > m->registry.now_ns)
		return NULL;
	/* Writes to a new cgroup go unheard until the recorder gets to watch it. */
	return group && !m->has_attach && is_overdue(m, seen) ? NULL : group;
}

/* Whether @child will leave @group at an unknown time, while the recorder is held up. */
static bool leaves_unwatched(const struct membership *m, const struct member *child, uint32_t role,
			     const struct member_cgroup *group)
{
	const struct pending_record *seen = next_seen(m, child, role);

	return !m->has_attach && seen && is_overdue(m, seen) && group_of(m, seen) != group;
}

/* A scan can list a new thread just before its fork event. */
static struct member_cgroup *just_seen_in(const struct membership *m, const struct member *child,
					  uint32_t role)
{
	const struct place *place = &child->places[role];

	return !child->born_ns && place->since_ns + REACTION_NS > m->registry.now_ns ?
		       place->group :
		       NULL;
}

/* Returns whether task_newtask told them. */
static bool take_clone_flags(struct membership *m, uint32_t tid, uint64_t *flags)
{
	const struct intmap_entry *entry = intmap_find(&m->clone_flags, tid);

	*flags = entry ? entry->value : 0;
	if (entry)
		intmap_remove(&m->clone_flags, tid);
	return entry;
}

/* Without clone flags a child is taken for a process, but replay is told only what is sure. */
static int name_process(struct membership *m, struct member *child, const struct member *parent,
			uint64_t flags, bool has_flags)
{
	child->sure_tgid = 0;
	if (!(flags & KERNEL_CLONE_THREAD)) {
		child->tgid = child->tid;
		return has_flags ? members_tell_tgid(&m->members, child, child->tid) : 0;
	}
	child->tgid = parent ? parent->tgid : 0;
	return parent ? members_tell_tgid(&m->members, child, parent->sure_tgid) : 0;
}

static int take_fork(struct membership *m, const struct event *event, struct member *child)
{
	struct member *parent = members_find(&m->members, event->other_tid);
	uint64_t flags;
	bool has_flags = take_clone_flags(m, child->tid, &flags);
	bool in_doubt[TREE_ROLES] = { false };
	int ret = 0;

	for (uint32_t role = 0; role < TREE_ROLES && ret == 0; role++) {
		if ((flags & KERNEL_CLONE_INTO_CGROUP) && m->registry.trees[role].version == 2)
			in_doubt[role] = true;
		else if (!m->has_attach && parent && parent->state != MEMBER_EXITED)
			ret = date_parent_move(m, parent, child, role, &in_doubt[role]);
	}
	if (ret == 0)
		ret = members_set_live(&m->members, child);
	if (ret == 0)
		ret = registry_send(&m->registry, *event);

	for (uint32_t role = 0; role < TREE_ROLES && ret == 0; role++) {
		struct member_cgroup *inherited = parent ? parent->places[role].group : NULL;
		struct member_cgroup *group = inherited;

		if (in_doubt[role] || !inherited || leaves_unwatched(m, child, role, inherited)) {
			group = just_seen_in(m, child, role);
			group = group ? group : birthplace(m, child, role);
		}
		members_set_group(child, role, inherited);
		child->places[role].since_ns = m->registry.now_ns;
		if (group != inherited)
			ret = members_move(&m->members, child, role, group);
		child->moved[role] = false;
	}
	if (m->registry.now_ns >= m->members.gap_end_ns) {
		m->last_tid = child->tid;
		m->unseen_ns = 0;
	}
	child->born_ns = m->registry.now_ns;
	child->missed_scans = 0;
	return ret ?: name_process(m, child, parent, flags, has_flags);
}

/* A thread that is not its process's leader takes the leader's tid. */
static int take_exec(struct membership *m, const struct event *event, struct member *thread)
{
	struct member *old = members_find(&m->members, event->other_tid);
	int ret = members_set_live(&m->members, thread);

	if (ret < 0)
		return ret;
	thread->tgid = thread->tid;
	thread->born_ns = 0;
	for (uint32_t role = 0; old != thread && role < TREE_ROLES; role++) {
		members_set_group(thread, role, old ? old->places[role].group : NULL);
		thread->places[role].since_ns = m->registry.now_ns;
	}
	if (old && old != thread)
		members_set_exited(&m->members, old);
	thread->sure_tgid = 0;
	return registry_send(&m->registry, *event) ?:
		       members_tell_tgid(&m->members, thread, thread->tid);
}

int membership_lifecycle(struct membership *membership, const struct event *event)
{
	struct member *thread;
	int ret;

	set_time(membership, event->time_ns);
	/* Replay would lose a thread that is said to become the idle task. */
	if (!is_tid(event->tid) && event->type == EVENT_EXEC)
		return 0;
	if (!is_tid(event->tid))
		return flush(membership, registry_send(&membership->registry, *event));
	ret = members_expire(&membership->members);
	if (ret >= 0)
		ret = members_obtain(&membership->members, event->tid, &thread);
	if (ret < 0)
		return ret;
	if (event->type == EVENT_FORK)
		return flush(membership, take_fork(membership, event, thread));
	if (event->type == EVENT_EXEC)
		return flush(membership, take_exec(membership, event, thread));
	members_set_exited(&membership->members, thread);
	return flush(membership, registry_send(&membership->registry, *event));
}

/* The scan that the move of @leader into @to has prompted, or NULL. */
static struct pending_record *prompted_scan(const struct membership *m, const struct member *leader,
					    const struct member_cgroup *to)
{
	const struct mention *mention = leader->places[to->role].ahead;
	struct pending_record *scan = to->scans, *seen = mention ? mention->pending : NULL;

	/* The cgroup lacks those that were read while its definition was lost. */
	if (scan && seen && seen->type == RECORD_MEMBERS && seen->time_ns < scan->time_ns &&
	    seen->begin_ns >= m->registry.now_ns && group_of(m, seen) == to)
		return seen;
	if (scan && scan->begin_ns < m->registry.now_ns && scan->next_scan)
		return scan->next_scan;
	return scan;
}

/*
 * An attach event names only the leader of a process that moves as a whole. The rest of it are
 * those threads that shared its cgroup, and that the scan prompted by the move finds with it.
 */
static int move_siblings(struct membership *m, const struct member *leader,
			 struct member_cgroup *from, struct member_cgroup *to)
{
	struct pending_record *scan = prompted_scan(m, leader, to);
	int ret = 0;

	if (!scan || !may_have_moved(m, scan) || scan->searches >= MAX_SEARCHES)
		return 0;
	scan->searches++;
	for (uint32_t i = 0; i < scan->count && ret == 0; i++) {
		struct member *thread = scan->mentions[i].thread;
		const struct pending_record *seen = next_seen(m, thread, to->role);

		if (thread->state == MEMBER_LIVE && thread->places[to->role].group == from &&
		    (!thread->tgid || thread->tgid == leader->tid) && seen &&
		    group_of(m, seen) == to)
			ret = settle(m, thread, to->role, to);
	}
	return ret;
}

static int take_attach(struct membership *m, uint32_t role, const struct tracepoint_note *note)
{
	const struct pending_record *seen;
	struct member_cgroup *from, *to;
	struct member *thread;
	int ret = members_obtain(&m->members, note->tid, &thread);

	if (ret < 0)
		return ret;
	seen = next_seen(m, thread, role);
	from = thread->places[role].group;
	to = registry_find_attached(&m->registry, role, note, seen ? group_of(m, seen) : NULL);
	/* The kernel leaves an exiting thread where it is. */
	if (thread->state != MEMBER_EXITED)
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

/* The kernel's own word, which overrules all that was inferred. */
static int take_thread_cgroup(struct membership *m, struct member *thread, uint32_t role,
			      uint64_t kernel_id)
{
	struct member_cgroup *group = registry_find_inode(&m->registry, role, kernel_id);
	const struct member_cgroup *old = thread->places[role].group;

	/* One that was gone before its inode could be read may well be the one that is meant. */
	if (!group && old && !old->kernel_id)
		return 0;
	return settle(m, thread, role, group);
}

static int take_thread(struct membership *m, uint32_t tid, const struct thread_facts *facts)
{
	struct member *thread;
	int ret = members_obtain(&m->members, tid, &thread);

	for (uint32_t role = 0; ret == 0 && role < TREE_ROLES; role++) {
		const struct group_tree *tree = &m->registry.trees[role];

		for (size_t i = 0; ret == 0 && tree->known && i < THREAD_INFO_CGROUPS; i++)
			if (facts->cgroups[i].kernel_id &&
			    facts->cgroups[i].hierarchy_id == tree->hierarchy_id)
				ret = take_thread_cgroup(m, thread, role,
							 facts->cgroups[i].kernel_id);
	}
	if (ret == 0 && thread->state == MEMBER_FORESEEN)
		ret = members_set_live(&m->members, thread);
	if (ret < 0 || thread->state != MEMBER_LIVE)
		return ret;
	thread->tgid = thread->sure_tgid = facts->tgid;
	return registry_send(&m->registry, (struct event){ .type = EVENT_THREAD,
							   .tid = tid,
							   .name = facts->name,
							   .tgid = facts->tgid,
							   .allowed_cpus = facts->allowed_cpus });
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
	if (type == TRACEPOINT_THREAD)
		ret = take_thread(membership, note->tid, &note->thread);
	for (uint32_t role = 0; type == TRACEPOINT_ATTACH && role < TREE_ROLES; role++) {
		const struct group_tree *tree = &membership->registry.trees[role];

		if (ret == 0 && tree->known && tree->hierarchy_id == note->hierarchy_id)
			ret = take_attach(membership, role, note);
	}
	return flush(membership, ret);
}
