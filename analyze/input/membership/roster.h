/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The threads of a recording: where each is now, and where records that are still ahead will see
 * it. Calls return 0 or -errno.
 */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_ROSTER_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_ROSTER_H

#include "analyze/input/membership/registry.h"

/* One thread in a scan or a sighting. */
struct glimpse {
	struct thread *thread;
	struct notice *notice;
	struct glimpse *next; /* of this thread in this tree */
};

/* A state record that has been foreseen, and whose time has not come. */
struct notice {
	struct notice *next;
	struct notice *next_scan; /* of the same cgroup */
	struct notice *next_miss; /* of the same tree */
	struct notice *next_late;
	struct notice *next_end; /* of a full scan */
	enum record_type type;
	uint32_t role;
	uint64_t aware_ns; /* the recorder was not watching from then until @begin_ns */
	uint64_t begin_ns;
	uint64_t time_ns;
	uint32_t cgroup; /* the recorder's id, or 0 */
	uint32_t flags;	 /* enum members_flag */
	uint64_t kernel_id;
	uint64_t lost_until_ns; /* of a break that is a hole */
	bool is_pause;
	bool matched;
	bool is_break;	   /* no record, but a stretch without any, from time_ns on */
	uint32_t breaks;   /* how many come before it */
	uint32_t searches; /* for the threads of a process that was moved */
	uint32_t count;
	struct glimpse glimpses[];
};

/* A thread in one tree. */
struct place {
	struct group *group; /* NULL where it is not known */
	struct place *prev, *next;
	uint64_t since_ns; /* a scan that began before this is stale */
	struct glimpse *ahead, *last_ahead;
	bool moved; /* since its birth */
};

enum thread_state {
	THREAD_FORESEEN, /* replay has not been told of it */
	THREAD_LIVE,
	THREAD_EXITED,
};

struct thread {
	uint32_t tid;
	uint32_t tgid; /* or 0 */
	enum thread_state state;
	unsigned int missed_scans;
	uint64_t born_ns; /* 0 unless its fork was seen, and no exec since */
	uint64_t exit_ns;
	struct thread *prev, *next; /* of its state */
	struct thread *prev_exposed, *next_exposed;
	struct place places[TREE_ROLES];
};

/* Starts zeroed but for @registry. */
struct roster {
	struct registry *registry;
	struct intmap by_tid;
	struct thread *live;
	struct thread *exited; /* the oldest first */
	/* Those whose cgroup replay may know, and that no record ahead is known to vouch for. */
	struct thread *exposed;
	uint64_t exposures; /* how often one was added */
	size_t live_count;
	size_t exited_count;
	uint64_t gap_end_ns; /* of the latest gap: up to then, replay may have missed a death */
};

void roster_done(struct roster *roster);

static inline struct thread *roster_find(const struct roster *roster, uint32_t tid)
{
	return intmap_get(&roster->by_tid, tid);
}

static inline struct thread *place_thread(struct place *place, uint32_t role)
{
	return container_of(place - role, struct thread, places);
}

/* Finds the thread, or adds it as THREAD_FORESEEN. */
int roster_obtain(struct roster *roster, uint32_t tid, struct thread **out);
/* Frees @thread if it is only foreseen, and no glimpse of it is left. */
void roster_release(struct roster *roster, struct thread *thread);

/* These send nothing. */
void roster_set_exposed(struct roster *roster, struct thread *thread, bool exposed);
int roster_set_live(struct roster *roster, struct thread *thread);
void roster_set_exited(struct roster *roster, struct thread *thread);
void roster_set_group(struct thread *thread, uint32_t role, struct group *group);

/* Makes @thread live and puts it in @group, which may be NULL, and tells replay. */
int roster_move(struct roster *roster, struct thread *thread, uint32_t role, struct group *group);

/* May free @thread. With @retire, replay forgets it too. */
int roster_forget(struct roster *roster, struct thread *thread, bool retire);
/* Forgets the threads that exited long ago. */
int roster_expire(struct roster *roster);
/* A scan of the whole tree has ended. With @partial it could not see all of the host. */
int roster_end_scan(struct roster *roster, bool partial);

#endif
