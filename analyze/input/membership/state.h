/* SPDX-License-Identifier: Apache-2.0 */
/* What the files of this folder share, and nobody else includes. */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_STATE_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_STATE_H

#include "analyze/input/membership/members.h"
#include "analyze/input/membership/membership.h"
#include "format/base/limits.h"

/* The longest that a move is taken to need to wake a recorder that is watching for it. */
#define REACTION_NS (250 * NS_PER_MS)
/* A tid that a scan still lists this long after its exit is alive, as after an untraced exec. */
#define REVIVAL_NS (100 * NS_PER_MS)
/* The kernel hands out tids in a circle, of 32,768 or more, and is taken to need this for a lap. */
#define LAP_NS (2 * NS_PER_S)

/* The first and the last of something that the trace has ahead. */
struct upcoming_ends {
	struct upcoming {
		uint64_t time_ns;
		uint32_t tid;
	} first, last;
};

/* The gaps before a scan at whose end it is consulted. */
enum backdating {
	AT_FIRST_GAP,
	AT_LAST_GAP,
	BACKDATINGS,
};

struct membership {
	struct registry registry;
	struct member_table members;
	bool has_attach;
	bool partial; /* the recorder saw only part of the hierarchy */

	struct pending_record *ahead, *last_ahead;
	size_t ahead_bytes;
	/* Those of them that came too late: the threads that were written had left again. */
	struct pending_record *misses[TREE_ROLES], *last_miss[TREE_ROLES];
	/* Those for which the recorder was long held up, until the time when that began. */
	struct pending_record *late, *last_late;
	/* Those that end a scan of the tree of names, and whether such a scan has begun. */
	struct pending_record *scan_ends, *last_scan_end;
	bool scanning;
	uint32_t breaks_foreseen, breaks_begun;
	struct intmap clone_flags; /* by tid, from task_newtask until the fork event */

	/* For gap.c. */
	uint64_t backdate_ns;	/* the end of a gap, or UINT64_MAX */
	uint64_t lost_until_ns; /* the end of a hole that has begun, until it is backdated */
	bool paused;		/* likewise, a pause has begun */
	uint64_t unscanned_ns;	/* when the first gap since the last scan began */
	uint32_t last_tid;	/* of the last fork outside a gap, or 0 */
	uint64_t unseen_ns;	/* spent in gaps since then */
	struct intmap rebirths; /* by tid, the time of its last fork that was foreseen */
	struct pending_record *last_backdated[BACKDATINGS]; /* NULL if none of those ahead was */
	struct upcoming_ends forks, gaps;
	uint64_t suspicions; /* how often an exposed thread was looked at */
};

static inline bool is_tid(uint32_t tid)
{
	return tid && tid < LIMIT_TID;
}

/* The cgroup of a scan or a sighting. That of a sighting may be defined after it. */
static inline struct member_cgroup *group_of(const struct membership *m,
					     const struct pending_record *pending)
{
	struct member_cgroup *group =
		pending->cgroup ? registry_find(&m->registry, pending->cgroup) :
				  registry_find_inode(&m->registry, TREE_NAMES, pending->kernel_id);

	return group && group->role == pending->role ? group : NULL;
}

/* Whether the tid will go to another thread, which records ahead may then be about. */
static inline bool will_be_reborn(const struct membership *m, const struct member *thread)
{
	const struct intmap_entry *entry = intmap_find(&m->rebirths, thread->tid);

	return entry && entry->value > m->registry.now_ns;
}

/* The next record that sees @thread, or NULL. A scan already under way is the second choice. */
static inline const struct pending_record *next_seen(const struct membership *m,
						     const struct member *thread, uint32_t role)
{
	const struct mention *mention = thread ? thread->places[role].ahead : NULL;

	if (mention && mention->pending->begin_ns < m->registry.now_ns && mention->next)
		mention = mention->next;
	/* What is seen after a break says nothing of the time before it. */
	if (!mention || mention->pending->breaks != m->breaks_begun)
		return NULL;
	return will_be_reborn(m, thread) ? NULL : mention->pending;
}

/* Puts @thread in @group on evidence that no scan from before now may overrule. */
static inline int settle(struct membership *m, struct member *thread, uint32_t role,
			 struct member_cgroup *group)
{
	int ret = members_move(&m->members, thread, role, group);

	thread->places[role].since_ns = m->registry.now_ns;
	thread->missed_scans = 0;
	return ret;
}

static inline bool is_stale(const struct member *thread, const struct pending_record *pending)
{
	if (thread->state == MEMBER_EXITED)
		return pending->begin_ns < thread->exit_ns + REVIVAL_NS;
	return pending->begin_ns < thread->places[pending->role].since_ns;
}

static inline void set_time(struct membership *m, uint64_t now_ns)
{
	m->registry.now_ns = max_u64(m->registry.now_ns, now_ns);
}

static inline int flush(struct membership *m, int ret)
{
	return ret < 0 ? ret : batch_flush(&m->registry.batch);
}

#endif
