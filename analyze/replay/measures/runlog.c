// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/runlog.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "format/base/limits.h"

/* How far back parts_add() looks for the same runner. */
#define PARTS_NEARBY 4
/* Past this many accounts, a runner that has none shares one with the rest of its owner. */
#define MAX_NAMED_ACCOUNTS 256

/* A runner's total over the folded turns. Folds are numbered from 1. */
struct account {
	struct part total;
	uint64_t first_fold;
	uint64_t last_fold;
};

/* The accounts as they stood after a fold. */
struct mark {
	struct mark *prev;
	struct mark *next;
	uint64_t fold;
	size_t waiters;
	size_t count;
	struct part totals[];
};

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return (a->runner > b->runner) - (a->runner < b->runner);
}

void parts_compact(struct parts *parts)
{
	uint32_t last = 0;

	if (parts->count < 2)
		return;
	qsort(parts->items, parts->count, sizeof(*parts->items), compare_parts);
	for (uint32_t i = 1; i < parts->count; i++) {
		if (parts->items[i].runner == parts->items[last].runner)
			parts->items[last].ns += parts->items[i].ns;
		else
			parts->items[++last] = parts->items[i];
	}
	parts->count = last + 1;
}

static out_of_line int parts_make_room(struct parts *parts, size_t extra)
{
	uint32_t capacity;
	struct part *items;

	/* Only a wait that migrates again and again repeats its runners enough to matter. */
	if (parts->count >= 4 * RUNLOG_TURNS) {
		parts_compact(parts);
		if (parts->count + extra <= parts->capacity / 2)
			return 0;
	}
	capacity =
		(uint32_t)max_u64(max_u64(parts->capacity * 2, RUNLOG_TURNS), parts->count + extra);
	items = realloc(parts->items, capacity * sizeof(*items));
	if (!items)
		return -ENOMEM;
	parts->items = items;
	parts->capacity = capacity;
	return 0;
}

static inline int parts_reserve(struct parts *parts, size_t extra)
{
	return likely(extra <= parts->capacity - parts->count) ? 0 : parts_make_room(parts, extra);
}

inline int parts_add(struct parts *parts, struct part part)
{
	for (uint32_t i = parts->count; i && parts->count - i < PARTS_NEARBY; i--) {
		if (parts->items[i - 1].runner == part.runner) {
			parts->items[i - 1].ns += part.ns;
			return 0;
		}
	}
	if (parts_reserve(parts, 1) < 0)
		return -ENOMEM;
	parts->items[parts->count++] = part;
	return 0;
}

/* Moves what the log holds of the waiter's wait into its parts. */
static inline int take_turns(const struct runlog *log, struct waiter *waiter)
{
	uint64_t left_ns = sub_or_zero(log->charged_ns, waiter->since_ns);

	if (!waiter->parts.items && log->spares->count)
		waiter->parts = log->spares->parts[--log->spares->count];
	for (uint32_t i = log->turn_count; i && left_ns; i--) {
		struct part turn = log->turns[i - 1];

		turn.ns = min_u64(turn.ns, left_ns);
		left_ns -= turn.ns;
		if (parts_add(&waiter->parts, turn) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Where the account of @runner is, or belongs. */
static size_t find_account(const struct runlog *log, uint64_t runner)
{
	size_t low = 0, high = log->account_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (log->accounts[middle].total.runner < runner)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_account_of(const struct runlog *log, size_t at, uint64_t runner)
{
	return at < log->account_count && log->accounts[at].total.runner == runner;
}

static int add_to_account(struct runlog *log, struct part turn)
{
	size_t at = find_account(log, turn.runner);

	if (log->account_count >= MAX_NAMED_ACCOUNTS && !is_account_of(log, at, turn.runner)) {
		turn.runner = runner_key(runner_owner(turn.runner), NAME_UNKNOWN);
		at = find_account(log, turn.runner);
	}
	if (!is_account_of(log, at, turn.runner)) {
		if (array_reserve(&log->accounts, &log->account_capacity, log->account_count + 1))
			return -ENOMEM;
		memmove(&log->accounts[at + 1], &log->accounts[at],
			(log->account_count++ - at) * sizeof(*log->accounts));
		log->accounts[at] =
			(struct account){ .total.runner = turn.runner, .first_fold = log->folds };
	}
	log->accounts[at].total.ns += turn.ns;
	log->accounts[at].last_fold = log->folds;
	return 0;
}

/* A runner that has not run since the oldest mark matters to no wait. */
static void close_old_accounts(struct runlog *log)
{
	size_t kept = 0;

	for (size_t i = 0; log->marks && i < log->account_count; i++)
		if (log->accounts[i].last_fold > log->marks->fold)
			log->accounts[kept++] = log->accounts[i];
	log->account_count = kept;
}

static struct mark *add_mark(struct runlog *log)
{
	struct mark *mark = malloc(sizeof(*mark) + log->account_count * sizeof(*mark->totals));

	if (!mark)
		return NULL;
	*mark = (struct mark){ .fold = log->folds, .count = log->account_count };
	for (size_t i = 0; i < mark->count; i++)
		mark->totals[i] = log->accounts[i].total;
	DL_APPEND(log->marks, mark);
	log->effort->shares += mark->count;
	return mark;
}

static int check_shares(const struct runlog *log)
{
	return log->effort->shares > LIMIT_BLAME_SHARES ? -E2BIG : 0;
}

static int mark_young(struct runlog *log)
{
	struct mark *mark = NULL;

	for (size_t i = 0; i < log->young_count; i++) {
		struct waiter *waiter = log->young[i];

		if (!waiter)
			continue;
		if (!mark)
			mark = add_mark(log);
		if (!mark || take_turns(log, waiter) < 0)
			return -ENOMEM;
		waiter->mark = mark;
		mark->waiters++;
		log->young[i] = NULL;
	}
	log->young_count = 0;
	return 0;
}

out_of_line int runlog_fold(struct runlog *log)
{
	int ret = 0;

	log->folds++;
	log->effort->steps += log->account_count;
	for (uint32_t i = 0; !ret && log->marks && i < log->turn_count; i++)
		ret = add_to_account(log, log->turns[i]);
	close_old_accounts(log);
	ret = ret ?: mark_young(log);
	log->turn_count = 0;
	return ret ?: check_shares(log);
}

/* Closes the holes that waiters have left among the young. */
out_of_line int runlog_make_room(struct runlog *log)
{
	uint32_t kept = 0;

	for (size_t i = 0; i < log->young_count; i++) {
		struct waiter *waiter = log->young[i];

		if (waiter) {
			waiter->slot = kept;
			log->young[kept++] = waiter;
		}
	}
	log->young_count = kept;
	return array_reserve(&log->young, &log->young_capacity, 2 * (size_t)kept + 1);
}

/* Moves what the accounts gained since the waiter's mark into its parts. */
static int take_accounts(const struct runlog *log, struct waiter *waiter)
{
	const struct mark *mark = waiter->mark;
	const struct part *then = mark->totals;

	if (parts_reserve(&waiter->parts, log->account_count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < log->account_count; i++) {
		const struct account *account = &log->accounts[i];
		struct part gain = account->total;

		if (account->last_fold <= mark->fold)
			continue;
		/* An account that is older than the mark is in it. */
		if (account->first_fold <= mark->fold) {
			while (then->runner != gain.runner)
				then++;
			gain.ns -= then->ns;
		}
		if (parts_add(&waiter->parts, gain) < 0)
			return -ENOMEM;
	}
	log->effort->steps += log->account_count;
	log->effort->shares += (size_t)waiter->parts.count - waiter->shares;
	waiter->shares = waiter->parts.count;
	return check_shares(log);
}

void waiter_clear(struct waiter *waiter, struct spare_parts *spares, struct effort *effort)
{
	effort->shares -= waiter->shares;
	waiter->shares = 0;
	waiter->parts.count = 0;
	if (waiter->parts.items && waiter->parts.capacity <= 4 * RUNLOG_TURNS &&
	    spares->count < MAX_SPARE_PARTS)
		spares->parts[spares->count++] = waiter->parts;
	else
		free(waiter->parts.items);
	waiter->parts = (struct parts){ 0 };
}

void spare_parts_done(struct spare_parts *spares)
{
	while (spares->count)
		free(spares->parts[--spares->count].items);
}

out_of_line int runlog_leave(struct runlog *log, struct waiter *waiter)
{
	struct mark *mark = waiter->mark;
	int ret = take_turns(log, waiter);

	log->waiters--;
	if (likely(!mark)) {
		log->young[waiter->slot] = NULL;
		return ret;
	}
	if (!ret)
		ret = take_accounts(log, waiter);
	if (!--mark->waiters) {
		log->effort->shares -= mark->count;
		DL_DELETE(log->marks, mark);
		free(mark);
	}
	return ret;
}

void runlog_done(struct runlog *log)
{
	struct mark *mark, *next;

	DL_FOREACH_SAFE(log->marks, mark, next)
		free(mark);
	free(log->young);
	free(log->accounts);
}
