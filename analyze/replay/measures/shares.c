// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/shares.h"

#include <stdlib.h>

#include "format/base/limits.h"

#define NAMED_PROCESSES 16 /* for each victim and window */
#define MAX_SPARE_SHARES 512

struct worst_list {
	uint64_t longest_ns[WORST_WAITS]; /* of all so far, in order */
	size_t count;
	struct worst_wait unsent[WORST_WAITS];
};

/* Behind a deep queue each wait repeats most of the shares, so there is room for two more. */
out_of_line bool shares_make_room(struct shares *shares, size_t parts, struct results *results)
{
	struct pairs *runners = &shares->runners;
	size_t extra = parts + min_u64(2 * min_u64(parts, runners->count), MAX_SPARE_SHARES);
	int ret = pairs_make_room(runners,
				  max_u64(extra, sub_or_zero(shares->expected, runners->count)));
	size_t count = max_u64(runners->count + parts, shares->expected);

	results->effort.shares += count - shares->counted;
	shares->counted = count;
	return results_check(results, results->effort.shares > LIMIT_BLAME_SHARES ? -E2BIG : ret);
}

void shares_add(struct shares *shares, const struct wait *wait, struct results *results)
{
	const struct pairs *runners = &shares->runners;

	if (wait->parts.count > runners->capacity - runners->count &&
	    !shares_make_room(shares, wait->parts.count, results))
		return;
	for (uint32_t i = 0; i < wait->parts.count; i++)
		shares_add_part(shares, wait->parts.items[i], wait->pinned, results);
	shares->throttled_ns += wait->throttled_ns;
}

static void send_causes(const struct shares *shares, const struct group *victim,
			struct results *results)
{
	const struct pairs *runners = &shares->runners;
	struct result *result =
		results_new(results, RESULT_FIGURES, runners->count * sizeof(struct pair));
	struct result_figures *figures;
	struct pair *culprits;

	if (!result)
		return;
	figures = &result->figures;
	figures->cgroup = victim->id;
	figures->pairs = culprits = (struct pair *)(result + 1);
	figures->totals.blame_ns[CAUSE_THROTTLED] = shares->throttled_ns;
	figures->totals.pinned_ns = shares->pinned_ns;
	for (size_t i = 0; i < runners->count; i++) {
		struct pair share = runners->items[i];
		enum cause cause = cause_of(victim, share.key);

		if (cause != CAUSE_NEIGHBOR)
			figures->totals.blame_ns[cause] += share.value;
		else if (share.value)
			culprits[figures->culprit_count++] =
				(struct pair){ runner_owner(share.key), share.value };
	}
	results_send(results, result);
}

/* Gives how many of the largest shares that have a name it put in @out, in order. */
static size_t rank_processes(const struct pairs *processes, const struct group *victim,
			     struct pair *out)
{
	size_t count = 0;

	for (size_t i = 0; i < processes->count; i++) {
		struct pair share = processes->items[i];
		enum cause cause;
		size_t at;

		if (share.value <= (count == NAMED_PROCESSES ? out[count - 1].value : 0))
			continue;
		cause = cause_of(victim, share.key);
		if ((cause != CAUSE_NEIGHBOR && cause != CAUSE_SELF) ||
		    (uint32_t)share.key == NAME_UNKNOWN)
			continue;
		count += count < NAMED_PROCESSES;
		for (at = count - 1; at && out[at - 1].value < share.value; at--)
			out[at] = out[at - 1];
		out[at] = share;
	}
	return count;
}

static void send_processes(const struct shares *shares, const struct group *victim,
			   const struct runners *runners, struct results *results)
{
	struct pair largest[NAMED_PROCESSES];
	size_t count = rank_processes(&shares->runners, victim, largest);
	struct task_blame_row *rows;
	struct result *result =
		count ? results_new(results, RESULT_TASK_BLAME, count * sizeof(*rows)) : NULL;

	if (!result)
		return;
	rows = (struct task_blame_row *)(result + 1);
	for (size_t i = 0; i < count; i++) {
		rows[i] = runners_describe(runners, largest[i].key);
		rows[i].ns = largest[i].value;
	}
	result->task_blame = (struct result_task_blame){ victim->id, count, rows };
	results_send(results, result);
}

void shares_send(struct shares *shares, const struct group *victim, const struct runners *runners,
		 struct results *results)
{
	struct pairs *pairs = &shares->runners;

	if (!pairs->count && !shares->throttled_ns)
		return;
	results->effort.shares -= shares->counted;
	shares->counted = 0;
	for (size_t i = 0; i < pairs->count; i++)
		pairs->items[i].key = runners_process(runners, pairs->items[i].key);
	results_check(results, pairs_compact(pairs));
	shares->expected = pairs->count + pairs->count / 4;
	send_causes(shares, victim, results);
	send_processes(shares, victim, runners, results);
	pairs_clear(pairs);
	shares->throttled_ns = shares->pinned_ns = 0;
}

static void rank_part(struct worst_wait *worst, struct worst_part part)
{
	size_t at = worst->part_count;

	if (!part.ns)
		return;
	for (; at && worst->parts[at - 1].ns < part.ns; at--)
		if (at < WORST_PARTS)
			worst->parts[at] = worst->parts[at - 1];
	if (at < WORST_PARTS)
		worst->parts[at] = part;
	if (worst->part_count < WORST_PARTS)
		worst->part_count++;
}

/* One part for each owner, under the name of its thread that ran the most. */
static void rank_parts(struct worst_wait *worst, struct wait *wait, const struct runners *runners)
{
	const struct part *part = wait->parts.items, *end;

	parts_compact(&wait->parts);
	rank_part(worst, (struct worst_part){ .cause = CAUSE_THROTTLED, .ns = wait->throttled_ns });
	for (end = part + wait->parts.count; part < end;) {
		struct worst_part sum = { .cause = cause_of(wait->group, part->runner),
					  .culprit = runner_owner(part->runner) };
		uint64_t most_ns = 0;

		for (; part < end && runner_owner(part->runner) == sum.culprit; part++) {
			sum.ns += part->ns;
			if (part->ns > most_ns && (uint32_t)part->runner != NAME_UNKNOWN) {
				most_ns = part->ns;
				sum.name = runners_thread_name(runners, part->runner);
			}
		}
		rank_part(worst, sum);
	}
}

rarely_called void worst_waits_add(struct worst_waits *worst, struct wait *wait,
				   const struct runners *runners, struct results *results)
{
	struct worst_list *list = worst->list ?: calloc(1, sizeof(*list));
	struct worst_wait *entry;
	size_t at = WORST_WAITS - 1;

	worst->list = list;
	if (!list) {
		results_fail(results, -ENOMEM);
		return;
	}
	for (; at && list->longest_ns[at - 1] < wait->wait_ns; at--)
		list->longest_ns[at] = list->longest_ns[at - 1];
	list->longest_ns[at] = wait->wait_ns;
	worst->floor_ns = list->longest_ns[WORST_WAITS - 1];

	list->count += list->count < WORST_WAITS;
	entry = &list->unsent[list->count - 1];
	for (; entry > list->unsent && entry[-1].wait_ns < wait->wait_ns; entry--)
		*entry = entry[-1];
	*entry = (struct worst_wait){
		.start_ns = wait->label_ns,
		.wait_ns = wait->wait_ns,
		.cgroup = wait->group->id,
		.tid = wait->tid,
		.name = wait->name,
		.cpu = wait->cpu,
		.kind = wait->kind,
	};
	rank_parts(entry, wait, runners);
}

void worst_waits_send(struct worst_waits *worst, struct results *results)
{
	for (size_t i = 0; worst->list && i < worst->list->count; i++) {
		struct result *result = results_new(results, RESULT_WORST, 0);

		if (!result)
			return;
		result->worst = worst->list->unsent[i];
		results_send(results, result);
	}
	if (worst->list)
		worst->list->count = 0;
}
