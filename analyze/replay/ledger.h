/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Who held one CPU while each of its queued threads waited.
 *
 * The ledger logs the last few turns on the CPU, which settles a short wait. When the log is full
 * it is folded into running totals for each owner, and the waits that began in it get a mark: a
 * copy of those totals, to subtract when they end. So a wait costs a bounded walk of the log and
 * one step for each owner, however many threads are queued and however long it lasts.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_LEDGER_H
#define PERFREEL_ANALYZE_REPLAY_LEDGER_H

#include "format/base/util.h"

#define LEDGER_TURNS 16

/* An owner is a cgroup's id, or one of these. */
#define OWNER_IDLE UINT32_MAX
#define OWNER_UNKNOWN (UINT32_MAX - 1)

struct part {
	uint32_t owner;
	uint32_t name; /* of one of the owner's threads that ran */
	uint64_t ns;
};

/* How a wait divides. An owner may appear more than once. Starts zeroed. */
struct parts {
	struct part *items;
	uint32_t count;
	uint32_t capacity;
};

/* A waiting thread's place in a ledger. */
struct claim {
	uint64_t since_ns;
	struct mark *mark; /* or NULL while the wait's start is in the log */
	uint32_t slot;
	uint32_t shares;    /* what it adds to the effort */
	struct parts parts; /* from the CPUs that the wait has left, and from folds */
};

/* What a replay does and keeps that is not bounded for each event, to hold it to its limits. */
struct effort {
	uint64_t steps;
	size_t shares; /* owners, summed over marks, marked claims and cgroups' culprits */
};

/* Starts zeroed but for @effort. */
struct ledger {
	struct effort *effort;
	uint32_t waiters;
	uint32_t turn_count;
	uint64_t charged_ns;  /* the end of the last turn */
	struct claim **young; /* those without a mark; NULL where one has left */
	size_t young_count;
	size_t young_capacity;
	struct part turns[LEDGER_TURNS];
	uint64_t folds;
	struct mark *marks;	  /* oldest first */
	struct account *accounts; /* by owner */
	size_t account_count;
	size_t account_capacity;
};

/* All of these return 0, -ENOMEM, or -E2BIG past LIMIT_BLAME_SHARES. */

int parts_add(struct parts *parts, struct part part);
/* Sorts by owner, and leaves each once. */
void parts_compact(struct parts *parts);

int ledger_fold(struct ledger *ledger);
int ledger_make_room(struct ledger *ledger);

/* @owner held the CPU from the last charge until @now_ns. */
static inline int ledger_charge(struct ledger *ledger, uint64_t now_ns, uint32_t owner,
				uint32_t name)
{
	struct part *turn = ledger->turns + ledger->turn_count;
	uint64_t ns = now_ns - ledger->charged_ns;

	if (!ledger->waiters || !ns)
		return 0;
	ledger->charged_ns = now_ns;
	if (ledger->turn_count && turn[-1].owner == owner && turn[-1].name == name) {
		turn[-1].ns += ns;
		return 0;
	}
	*turn = (struct part){ owner, name, ns };
	/* Now, while every claim began within the log: a mark cannot hold part of a turn. */
	return unlikely(++ledger->turn_count == LEDGER_TURNS) ? ledger_fold(ledger) : 0;
}

static inline int ledger_join(struct ledger *ledger, struct claim *claim, uint64_t now_ns)
{
	if (!ledger->waiters) {
		ledger->turn_count = 0;
		ledger->young_count = 0;
		ledger->charged_ns = now_ns;
	}
	if (unlikely(ledger->young_count == ledger->young_capacity) && ledger_make_room(ledger) < 0)
		return -ENOMEM;
	claim->since_ns = now_ns;
	claim->mark = NULL;
	claim->slot = (uint32_t)ledger->young_count;
	ledger->young[ledger->young_count++] = claim;
	ledger->waiters++;
	return 0;
}

/* Adds the time up to the last charge to the claim's parts. It leaves even on failure. */
int ledger_leave(struct ledger *ledger, struct claim *claim);

/* Whether the log holds all that is known of the claim's wait, as it does of most. */
static inline bool claim_is_brief(const struct claim *claim)
{
	return !claim->mark && !claim->parts.count;
}

/* Lets a brief claim leave, and fills @out instead. That must have room for LEDGER_TURNS. */
static inline void ledger_leave_brief(struct ledger *ledger, const struct claim *claim,
				      struct parts *out)
{
	uint64_t left_ns = sub_or_zero(ledger->charged_ns, claim->since_ns);
	const struct part *turn = ledger->turns + ledger->turn_count;
	struct part *part = out->items;

	for (; left_ns && turn > ledger->turns; part++) {
		turn--;
		*part = (struct part){ turn->owner, turn->name, min_u64(turn->ns, left_ns) };
		left_ns -= part->ns;
	}
	out->count = (uint32_t)(part - out->items);
	ledger->young[claim->slot] = NULL;
	ledger->waiters--;
}

void claim_drop_shares(struct claim *claim, struct effort *effort);

/* Empties the parts of a claim that is in no ledger. */
static inline void claim_clear(struct claim *claim, struct effort *effort)
{
	claim->parts.count = 0;
	if (unlikely(claim->shares))
		claim_drop_shares(claim, effort);
}

/* Forgets its claims without touching them. */
void ledger_done(struct ledger *ledger);

#endif
