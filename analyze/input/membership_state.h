/* SPDX-License-Identifier: Apache-2.0 */
/* What membership.c and membership_trace.c share, and nobody else includes. */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_STATE_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_STATE_H

#include "analyze/input/membership.h"
#include "analyze/input/membership_roster.h"
#include "format/limits.h"

/* The longest that a move is taken to need to wake a recorder that is watching for it. */
#define REACTION_NS (250 * NS_PER_MS)
/* A tid that a scan still lists this long after its exit is alive, as after an untraced exec. */
#define REVIVAL_NS (100 * NS_PER_MS)

struct membership {
	struct registry registry;
	struct roster roster;
	bool has_attach;
	bool partial; /* the recorder saw only part of the hierarchy */

	struct notice *ahead, *last_ahead;
	size_t ahead_bytes;
	/* Those of them that came too late: the threads that were written had left again. */
	struct notice *misses[TREE_ROLES], *last_miss[TREE_ROLES];
	/* Those for which the recorder was long held up, until the time when that began. */
	struct notice *late, *last_late;
	struct notice *last_backdated; /* NULL if none of those ahead was */
	uint64_t backdate_ns;	       /* the end of a gap, or UINT64_MAX */
	uint32_t breaks_foreseen, breaks_begun;
	uint64_t lost_until_ns;	   /* the end of a hole that has begun, until it is backdated */
	struct intmap clone_flags; /* by tid, from task_newtask until the fork event */
};

static inline bool is_tid(uint32_t tid)
{
	return tid && tid < LIMIT_TID;
}

/* The cgroup of a scan or a sighting. That of a sighting may be defined after it. */
static inline struct group *group_of(const struct membership *m, const struct notice *notice)
{
	struct group *group =
		notice->cgroup ? registry_find(&m->registry, notice->cgroup) :
				 registry_find_inode(&m->registry, TREE_NAMES, notice->kernel_id);

	return group && group->role == notice->role ? group : NULL;
}

/* The next record that sees @thread, or NULL. A scan already under way is the second choice. */
static inline const struct notice *next_seen(const struct membership *m,
					     const struct thread *thread, uint32_t role)
{
	const struct glimpse *glimpse = thread ? thread->places[role].ahead : NULL;

	if (glimpse && glimpse->notice->begin_ns < m->registry.now_ns && glimpse->next)
		glimpse = glimpse->next;
	/* What is seen after a break says nothing of the time before it. */
	return glimpse && glimpse->notice->breaks == m->breaks_begun ? glimpse->notice : NULL;
}

/* Puts @thread in @group on evidence that no scan from before now may overrule. */
static inline int settle(struct membership *m, struct thread *thread, uint32_t role,
			 struct group *group)
{
	int ret = roster_move(&m->roster, thread, role, group);

	thread->places[role].since_ns = m->registry.now_ns;
	thread->missed_scans = 0;
	return ret;
}

static inline bool is_stale(const struct thread *thread, const struct notice *notice)
{
	if (thread->state == THREAD_EXITED)
		return notice->begin_ns < thread->exit_ns + REVIVAL_NS;
	return notice->begin_ns < thread->places[notice->role].since_ns;
}

static inline void set_time(struct membership *m, uint64_t now_ns)
{
	m->registry.now_ns = max_u64(m->registry.now_ns, now_ns);
}

static inline int flush(struct membership *m, int ret)
{
	return ret < 0 ? ret : registry_flush(&m->registry);
}

#endif
