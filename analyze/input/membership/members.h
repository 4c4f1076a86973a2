/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The threads of a recording: where each is now, and where records that are still ahead will see
 * it. Calls return 0 or -errno.
 */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_MEMBERS_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_MEMBERS_H

#include "analyze/input/membership/registry.h"

/* One thread in a scan or a sighting. */
struct mention {
	struct member *thread;
	struct pending_record *pending;
	struct mention *next; /* of this thread in this tree */
};

/* A state record that has been foreseen, and whose time has not come. */
struct pending_record {
	struct pending_record *next;
	struct pending_record *next_scan; /* of the same cgroup */
	struct pending_record *next_miss; /* of the same tree */
	struct pending_record *next_late;
	struct pending_record *next_end; /* of a full scan */
	enum record_type type;
	uint32_t role;
	uint64_t aware_ns; /* the recorder was not watching from then until @begin_ns */
	uint64_t begin_ns;
	uint64_t time_ns;
	uint32_t cgroup; /* the recorder's id, or 0 */
	uint32_t flags;	 /* enum members_flag */
	uint32_t tgid;	 /* of a sighting, or 0 */
	uint64_t kernel_id;
	uint64_t lost_until_ns; /* of a break that is a hole */
	bool is_pause;
	bool matched;
	bool is_break;	   /* no record, but a stretch without any, from time_ns on */
	uint32_t breaks;   /* how many come before it */
	uint32_t searches; /* for the threads of a process that was moved */
	uint32_t count;
	struct mention mentions[];
};

static inline uint64_t pending_bytes(uint64_t count)
{
	return sizeof(struct pending_record) + count * sizeof(struct mention);
}

/* A thread in one tree. */
struct place {
	struct member_cgroup *group; /* NULL where it is not known */
	struct place *prev, *next;
	uint64_t since_ns; /* a scan that began before this is stale */
	struct mention *ahead, *last_ahead;
};

enum member_state {
	MEMBER_FORESEEN, /* replay has not been told of it */
	MEMBER_LIVE,
	MEMBER_EXITED,
};

struct member {
	uint32_t tid;
	uint32_t tgid;	    /* as far as it can be guessed, or 0 */
	uint32_t sure_tgid; /* what replay was told, or 0 */
	enum member_state state;
	unsigned int missed_scans;
	bool moved[TREE_ROLES]; /* since its birth */
	uint64_t born_ns;	/* 0 unless its fork was seen, and no exec since */
	uint64_t exit_ns;
	struct member *prev, *next; /* of its state */
	struct member *prev_exposed, *next_exposed;
	struct place places[TREE_ROLES];
};

/* Starts zeroed but for @registry. */
struct member_table {
	struct registry *registry;
	struct intmap by_tid;
	struct member *live;
	struct member *exited; /* the oldest first */
	/* Those whose cgroup replay may know, and that no record ahead is known to vouch for. */
	struct member *exposed;
	uint64_t exposures; /* how often one was added */
	size_t live_count;
	size_t exited_count;
	uint64_t gap_end_ns; /* of the latest gap: up to then, replay may have missed a death */
};

void members_done(struct member_table *members);

static inline struct member *members_find(const struct member_table *members, uint32_t tid)
{
	return intmap_get(&members->by_tid, tid);
}

static inline struct member *place_thread(struct place *place, uint32_t role)
{
	return container_of(place - role, struct member, places);
}

/* Finds the thread, or adds it as MEMBER_FORESEEN. */
int members_obtain(struct member_table *members, uint32_t tid, struct member **out);
/* Frees @thread if it is only foreseen, and no mention of it is left. */
void members_release(struct member_table *members, struct member *thread);

/* These send nothing. */
void members_set_exposed(struct member_table *members, struct member *thread, bool exposed);
int members_set_live(struct member_table *members, struct member *thread);
void members_set_exited(struct member_table *members, struct member *thread);
void members_set_group(struct member *thread, uint32_t role, struct member_cgroup *group);

/* Makes @thread live and puts it in @group, which may be NULL, and tells replay. */
int members_move(struct member_table *members, struct member *thread, uint32_t role,
		 struct member_cgroup *group);

/* Tells replay the process of the live @thread, unless it knows. A @tgid of 0 tells nothing. */
int members_tell_tgid(struct member_table *members, struct member *thread, uint32_t tgid);

/* May free @thread. With @retire, replay forgets it too. */
int members_forget(struct member_table *members, struct member *thread, bool retire);
/* Forgets the threads that exited long ago. */
int members_expire(struct member_table *members);
/* A scan of the whole tree has ended. With @partial it could not see all of the host. */
int members_end_scan(struct member_table *members, bool partial);

#endif
