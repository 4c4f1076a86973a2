// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/ledger.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "format/base/limits.h"

/* How far back parts_add() looks for the same owner. */
#define PARTS_NEARBY 4

/* An owner's total over the folded turns. Folds are numbered from 1. */
struct account {
	struct part total;
	uint64_t first_fold;
	uint64_t last_fold;
	/* The name that has run the most, if one has the majority; by how much, and when it last
	 * ran. */
	uint32_t main_name;
	uint64_t lead_ns;
	uint64_t main_fold;
};

/* The accounts as they stood after a fold. */
struct mark {
	struct mark *prev;
	struct mark *next;
	uint64_t fold;
	size_t claims;
	size_t count;
	struct part totals[];
};

static void merge_part(struct part *into, struct part part)
{
	if (part.ns > into->ns)
		into->name = part.name;
	into->ns += part.ns;
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	if (a->owner != b->owner)
		return a->owner < b->owner ? -1 : 1;
	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

void parts_compact(struct parts *parts)
{
	uint32_t last = 0;

	if (parts->count < 2)
		return;
	qsort(parts->items, parts->count, sizeof(*parts->items), compare_parts);
	for (uint32_t i = 1; i < parts->count; i++) {
		if (parts->items[i].owner == parts->items[last].owner)
			merge_part(&parts->items[last], parts->items[i]);
		else
			parts->items[++last] = parts->items[i];
	}
	parts->count = last + 1;
}

static int parts_make_room(struct parts *parts)
{
	uint32_t capacity = parts->capacity ? parts->capacity * 2 : PARTS_NEARBY;
	struct part *items;

	/* Only a wait that migrates again and again repeats its owners enough to matter. */
	if (parts->capacity >= 4 * LEDGER_TURNS) {
		parts_compact(parts);
		if (parts->count < parts->capacity / 2)
			return 0;
	}
	items = realloc(parts->items, capacity * sizeof(*items));
	if (!items)
		return -ENOMEM;
	parts->items = items;
	parts->capacity = capacity;
	return 0;
}

inline int parts_add(struct parts *parts, struct part part)
{
	for (uint32_t i = parts->count; i && parts->count - i < PARTS_NEARBY; i--) {
		if (parts->items[i - 1].owner == part.owner) {
			merge_part(&parts->items[i - 1], part);
			return 0;
		}
	}
	if (unlikely(parts->count == parts->capacity) && parts_make_room(parts) < 0)
		return -ENOMEM;
	parts->items[parts->count++] = part;
	return 0;
}

/* Moves what the log holds of the claim's wait into its parts. */
static inline int take_turns(const struct ledger *ledger, struct claim *claim)
{
	uint64_t left_ns = sub_or_zero(ledger->charged_ns, claim->since_ns);

	for (uint32_t i = ledger->turn_count; i && left_ns; i--) {
		struct part turn = ledger->turns[i - 1];

		turn.ns = min_u64(turn.ns, left_ns);
		left_ns -= turn.ns;
		if (parts_add(&claim->parts, turn) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Boyer and Moore's majority vote, by time. */
static void vote(struct account *account, struct part turn, uint64_t fold)
{
	if (turn.name == account->main_name) {
		account->lead_ns += turn.ns;
	} else if (turn.ns > account->lead_ns) {
		account->main_name = turn.name;
		account->lead_ns = turn.ns - account->lead_ns;
	} else {
		account->lead_ns -= turn.ns;
		return;
	}
	account->main_fold = fold;
}

static int add_to_account(struct ledger *ledger, struct part turn)
{
	size_t low = 0, high = ledger->account_count;
	struct account *account;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ledger->accounts[middle].total.owner < turn.owner)
			low = middle + 1;
		else
			high = middle;
	}
	if (array_reserve(&ledger->accounts, &ledger->account_capacity, ledger->account_count + 1))
		return -ENOMEM;
	account = &ledger->accounts[low];
	if (low == ledger->account_count || account->total.owner != turn.owner) {
		memmove(account + 1, account, (ledger->account_count++ - low) * sizeof(*account));
		*account =
			(struct account){ .total.owner = turn.owner, .first_fold = ledger->folds };
	}
	vote(account, turn, ledger->folds);
	account->total.name = turn.name;
	account->total.ns += turn.ns;
	account->last_fold = ledger->folds;
	return 0;
}

/* An owner that has not run since the oldest mark matters to no wait. */
static void close_old_accounts(struct ledger *ledger)
{
	size_t kept = 0;

	for (size_t i = 0; ledger->marks && i < ledger->account_count; i++)
		if (ledger->accounts[i].last_fold > ledger->marks->fold)
			ledger->accounts[kept++] = ledger->accounts[i];
	ledger->account_count = kept;
}

static struct mark *add_mark(struct ledger *ledger)
{
	struct mark *mark = malloc(sizeof(*mark) + ledger->account_count * sizeof(*mark->totals));

	if (!mark)
		return NULL;
	*mark = (struct mark){ .fold = ledger->folds, .count = ledger->account_count };
	for (size_t i = 0; i < mark->count; i++)
		mark->totals[i] = ledger->accounts[i].total;
	DL_APPEND(ledger->marks, mark);
	ledger->effort->shares += mark->count;
	return mark;
}

static int check_shares(const struct ledger *ledger)
{
	return ledger->effort->shares > LIMIT_BLAME_SHARES ? -E2BIG : 0;
}

static int mark_young(struct ledger *ledger)
{
	struct mark *mark = NULL;

	for (size_t i = 0; i < ledger->young_count; i++) {
		struct claim *claim = ledger->young[i];

		if (!claim)
			continue;
		if (!mark)
			mark = add_mark(ledger);
		if (!mark || take_turns(ledger, claim) < 0)
			return -ENOMEM;
		claim->mark = mark;
		mark->claims++;
		ledger->young[i] = NULL;
	}
	ledger->young_count = 0;
	return 0;
}

int ledger_fold(struct ledger *ledger)
{
	int ret = 0;

	ledger->folds++;
	ledger->effort->steps += ledger->account_count;
	for (uint32_t i = 0; !ret && ledger->marks && i < ledger->turn_count; i++)
		ret = add_to_account(ledger, ledger->turns[i]);
	close_old_accounts(ledger);
	ret = ret ?: mark_young(ledger);
	ledger->turn_count = 0;
	return ret ?: check_shares(ledger);
}

/* Closes the holes that claims have left among the young. */
int ledger_make_room(struct ledger *ledger)
{
	uint32_t kept = 0;

	for (size_t i = 0; i < ledger->young_count; i++) {
		struct claim *claim = ledger->young[i];

		if (claim) {
			claim->slot = kept;
			ledger->young[kept++] = claim;
		}
	}
	ledger->young_count = kept;
	return array_reserve(&ledger->young, &ledger->young_capacity, 2 * (size_t)kept + 1);
}

/* Moves what the accounts gained since the claim's mark into its parts. */
static int take_accounts(const struct ledger *ledger, struct claim *claim)
{
	const struct mark *mark = claim->mark;
	const struct part *then = mark->totals;

	for (size_t i = 0; i < ledger->account_count; i++) {
		const struct account *account = &ledger->accounts[i];
		struct part gain = account->total;

		if (account->last_fold <= mark->fold)
			continue;
		if (account->main_fold > mark->fold)
			gain.name = account->main_name;
		/* An account that is older than the mark is in it. */
		if (account->first_fold <= mark->fold) {
			while (then->owner != gain.owner)
				then++;
			gain.ns -= then->ns;
		}
		if (parts_add(&claim->parts, gain) < 0)
			return -ENOMEM;
	}
	ledger->effort->steps += ledger->account_count;
	ledger->effort->shares += (size_t)claim->parts.count - claim->shares;
	claim->shares = claim->parts.count;
	return check_shares(ledger);
}

/* One long wait must not leave its thread with a large array for good. */
void claim_drop_shares(struct claim *claim, struct effort *effort)
{
	effort->shares -= claim->shares;
	claim->shares = 0;
	if (claim->parts.capacity > 4 * LEDGER_TURNS) {
		free(claim->parts.items);
		claim->parts = (struct parts){ 0 };
	}
}

int ledger_leave(struct ledger *ledger, struct claim *claim)
{
	struct mark *mark = claim->mark;
	int ret = take_turns(ledger, claim);

	ledger->waiters--;
	if (likely(!mark)) {
		ledger->young[claim->slot] = NULL;
		return ret;
	}
	if (!ret)
		ret = take_accounts(ledger, claim);
	if (!--mark->claims) {
		ledger->effort->shares -= mark->count;
		DL_DELETE(ledger->marks, mark);
		free(mark);
	}
	return ret;
}

void ledger_done(struct ledger *ledger)
{
	struct mark *mark, *next;

	DL_FOREACH_SAFE(ledger->marks, mark, next)
		free(mark);
	free(ledger->young);
	free(ledger->accounts);
}
