// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/model/event_scope.h"
#include "analyze/model/metric.h"

/* What a metric needs of one block, or of a mix of them. */
struct amounts {
	uint64_t waits, max_ns, max_censored_ns, traced_ns;
	double amount;
	struct counter counters[2]; /* an event; or instructions and cycles */
};

struct estimator {
	const struct metric *metric; /* NULL for a counter */
	const char *names[2];
	const struct counter_event *events[2];
};

static const char *event_name(const struct block *block, size_t index)
{
	return said(&block->summary->events[block->counters->items[index].event].name);
}

/* The scope of the counter at @index in @block, if that has a value and is the event @generic. */
static bool counts(const struct block *block, size_t index, const char *generic,
		   struct event_scope *out)
{
	*out = event_scope_of(event_name(block, index));
	return block->counters->items[index].sum.windows && out->generic &&
	       !strcmp(out->generic, generic);
}

/* Counts of one scope, the plain ones if there are such. */
static void find_ipc_events(struct estimator *estimator, const struct block *block)
{
	struct event_scope top, bottom;

	for (size_t i = 0; block->counters && i < block->counters->count; i++) {
		if (!counts(block, i, "instructions", &top) ||
		    (estimator->names[0] && (*top.pmu || *top.modes)))
			continue;
		for (size_t j = 0; j < block->counters->count; j++) {
			if (counts(block, j, "cycles", &bottom) && !strcmp(top.pmu, bottom.pmu) &&
			    !strcmp(top.modes, bottom.modes)) {
				estimator->names[0] = event_name(block, i);
				estimator->names[1] = event_name(block, j);
			}
		}
	}
}

static struct estimator estimator_of(const struct blocks *blocks, const char *name)
{
	struct estimator estimator = { .metric = metric_find(name) };

	if (!estimator.metric)
		estimator.names[0] = name;
	else if (estimator.metric->source == METRIC_IPC)
		for (size_t i = 0; i < blocks->count && !estimator.names[0]; i++)
			find_ipc_events(&estimator, &blocks->items[i]);
	return estimator;
}

static uint64_t amount_of(const struct metric *metric, const struct sums *sums)
{
	switch (metric->source) {
	case METRIC_WAITS:
		return sums->waits.count;
	case METRIC_CAUSE:
		return sums->cause_ns[metric->which];
	case METRIC_CPU:
		return sums->run_ns;
	default:
		return sums->waits.total_ns;
	}
}

static struct amounts amounts_of(struct estimator *estimator, const struct block *block)
{
	struct amounts amounts = { block->sums.waits.count, block->sums.waits.max_ns,
				   block->sums.max_censored_ns, .traced_ns = block->traced_ns };

	if (estimator->metric)
		amounts.amount = (double)amount_of(estimator->metric, &block->sums);
	for (int i = 0; i < 2 && estimator->names[i]; i++)
		amounts.counters[i] =
			block_counter(block, estimator->names[i], &estimator->events[i]);
	return amounts;
}

static void amounts_add(struct amounts *sum, const struct amounts *more)
{
	sum->waits += more->waits;
	sum->max_ns = max_u64(sum->max_ns, more->max_ns);
	sum->max_censored_ns = max_u64(sum->max_censored_ns, more->max_censored_ns);
	sum->traced_ns += more->traced_ns;
	sum->amount += more->amount;
	for (int i = 0; i < 2; i++)
		counter_add(&sum->counters[i], &more->counters[i]);
}

static double rate_of(const struct estimator *estimator, const struct amounts *amounts, int which)
{
	const struct counter *counter = &amounts->counters[which];

	return counter->windows ? counter_rate(estimator->events[which], counter) : NAN;
}

/* NAN where there is none. A percentile is not known from these, and is 0. */
static double value_of(const struct estimator *estimator, const struct amounts *amounts)
{
	if (!estimator->metric)
		return rate_of(estimator, amounts, 0);
	switch (estimator->metric->source) {
	case METRIC_IPC:
		return rate_of(estimator, amounts, 1) > 0 ?
			       rate_of(estimator, amounts, 0) / rate_of(estimator, amounts, 1) :
			       NAN;
	case METRIC_PERCENTILE:
		return amounts->waits ? 0 : NAN;
	case METRIC_MEAN:
		return amounts->waits ? floor(amounts->amount / (double)amounts->waits) : NAN;
	case METRIC_LONGEST:
		return amounts->waits || amounts->max_censored_ns ?
			       (double)max_u64(amounts->max_ns, amounts->max_censored_ns) :
			       NAN;
	case METRIC_CPU:
		return amounts->traced_ns ? amounts->amount / (double)amounts->traced_ns : NAN;
	default:
		return amounts->traced_ns ? amounts->amount * 1e9 / (double)amounts->traced_ns :
					    NAN;
	}
}

static bool is_percentile(const struct estimator *estimator)
{
	return estimator->metric && estimator->metric->source == METRIC_PERCENTILE;
}

static int merge_waits(const struct blocks *blocks, struct histogram *out)
{
	for (size_t i = 0; i < blocks->count; i++)
		if (histogram_merge(out, &blocks->items[i].sums.waits) < 0)
			return -ENOMEM;
	return 0;
}

static const char *obstacle_of(const struct estimator *estimator, const struct amounts *sum,
			       const struct estimate *estimate, uint64_t min_waits)
{
	const struct metric *metric = estimator->metric;

	if (!metric && sum->counters[0].windows && isnan(estimate->value))
		return "no duration";
	if (!metric || metric->source == METRIC_IPC)
		return isnan(estimate->value) ? "not counted" : NULL;
	if (!sum->traced_ns)
		return "no trace";
	/* A thread that starves has few waits for that very reason. */
	if (metric_is_length(metric) && sum->waits < (min_waits ?: metric->min_waits) &&
	    !estimate->is_lower_bound)
		return "too few waits to tell";
	return NULL;
}

int estimate_read(const struct blocks *blocks, const char *name, uint64_t min_waits,
		  struct estimate *out)
{
	struct estimator estimator = estimator_of(blocks, name);
	struct histogram waits = { 0 };
	struct amounts sum = { 0 };
	int ret = 0;

	for (size_t i = 0; i < blocks->count; i++) {
		struct amounts amounts = amounts_of(&estimator, &blocks->items[i]);

		amounts_add(&sum, &amounts);
	}
	*out = (struct estimate){ .value = value_of(&estimator, &sum),
				  .marks = sum.counters[0].marks | sum.counters[1].marks,
				  .event = estimator.metric ? NULL : estimator.events[0] };
	out->is_lower_bound = estimator.metric && estimator.metric->source == METRIC_LONGEST &&
			      sum.max_censored_ns > sum.max_ns;
	out->obstacle = obstacle_of(&estimator, &sum, out, min_waits);
	if (is_percentile(&estimator) && sum.waits && (ret = merge_waits(blocks, &waits)) == 0)
		out->value = (double)histogram_percentile(&waits, estimator.metric->which);
	histogram_done(&waits);
	return ret;
}

/* The blocks that have the metric, ready to be drawn. */
struct urn {
	struct estimator estimator;
	struct urn_block {
		struct amounts amounts;
		uint64_t *at_most; /* for a percentile: its waits up to each of @buckets */
	} * blocks;
	size_t count;
	size_t *run_starts; /* and one past the last */
	size_t runs;
	const struct urn_block **drawn;
	uint32_t buckets[HISTOGRAM_BUCKETS]; /* those that any block has */
	size_t bucket_count;
	uint64_t min_ns;
	unsigned short random[3];
};

static int accumulate_buckets(struct urn *urn, struct urn_block *block,
			      const struct histogram *waits)
{
	uint64_t count = 0;

	block->at_most = calloc(urn->bucket_count + 1, sizeof(*block->at_most));
	if (!block->at_most)
		return -ENOMEM;
	for (size_t i = 0; i < urn->bucket_count; i++) {
		if (histogram_next(waits, urn->buckets[i]) == urn->buckets[i])
			count += histogram_at(waits, urn->buckets[i]);
		block->at_most[i] = count;
	}
	return 0;
}

static int urn_fill(struct urn *urn, const struct blocks *blocks)
{
	const struct block *last = NULL;
	struct histogram waits = { 0 };
	int ret = is_percentile(&urn->estimator) ? merge_waits(blocks, &waits) : 0;

	histogram_for_each(bucket, &waits)
		urn->buckets[urn->bucket_count++] = bucket;
	urn->min_ns = waits.min_ns;
	histogram_done(&waits);
	for (const struct block *block = blocks->items;
	     !ret && block && block < blocks->items + blocks->count; block++) {
		struct urn_block *own = &urn->blocks[urn->count];

		own->amounts = amounts_of(&urn->estimator, block);
		if (isnan(value_of(&urn->estimator, &own->amounts)))
			continue;
		if (!last || last->summary != block->summary || last->run != block->run)
			urn->run_starts[urn->runs++] = urn->count;
		urn->run_starts[urn->runs] = ++urn->count;
		last = block;
		if (urn->bucket_count)
			ret = accumulate_buckets(urn, own, &block->sums.waits);
	}
	return ret;
}

/* The nearest rank, as histogram_percentile() has it, without adding the histograms up. */
static double percentile_of(const struct urn *urn, size_t drawn, const struct amounts *sum)
{
	double rank = ceil((double)sum->waits * urn->estimator.metric->which / 1000);
	size_t low = 0, high = urn->bucket_count - 1;
	uint64_t from_ns, to_ns;

	while (low < high) {
		size_t middle = (low + high) / 2;
		uint64_t count = 0;

		for (size_t i = 0; i < drawn; i++)
			count += urn->drawn[i]->at_most[middle];
		if ((double)count < rank)
			low = middle + 1;
		else
			high = middle;
	}
	from_ns = histogram_lo_ns(urn->buckets[low]);
	to_ns = histogram_lo_ns(urn->buckets[low] + 1);
	return (double)max_u64(urn->min_ns, min_u64(from_ns + (to_ns - from_ns) / 2, sum->max_ns));
}

static double draw(struct urn *urn)
{
	struct amounts sum = { 0 };
	size_t drawn = 0;

	for (size_t i = 0; i < urn->runs; i++) {
		const size_t *run = &urn->run_starts[(size_t)nrand48(urn->random) % urn->runs];
		size_t size = run[1] - run[0];

		for (size_t j = 0; j < size; j++) {
			urn->drawn[drawn] =
				&urn->blocks[*run + (size_t)nrand48(urn->random) % size];
			amounts_add(&sum, &urn->drawn[drawn++]->amounts);
		}
	}
	return urn->bucket_count ? percentile_of(urn, drawn, &sum) :
				   value_of(&urn->estimator, &sum);
}

int estimate_draw(const struct blocks *blocks, const char *name, unsigned short seed,
		  double out[ESTIMATE_DRAWS])
{
	struct urn urn = { .estimator = estimator_of(blocks, name),
			   .random = { seed, seed, seed } };
	size_t room = blocks->count + 1;
	int ret = -ENOMEM;

	urn.blocks = calloc(room, sizeof(*urn.blocks));
	urn.run_starts = calloc(room, sizeof(*urn.run_starts));
	urn.drawn = calloc(room * SIDE_BLOCKS_PER_RUN, sizeof(const struct urn_block *));
	if (urn.blocks && urn.run_starts && urn.drawn)
		ret = urn_fill(&urn, blocks) ?: urn.count >= ESTIMATE_MIN_BLOCKS;
	for (size_t i = 0; ret > 0 && i < ESTIMATE_DRAWS; i++)
		out[i] = draw(&urn);
	for (size_t i = 0; i < urn.count; i++)
		free(urn.blocks[i].at_most);
	free(urn.blocks);
	free(urn.run_starts);
	free(urn.drawn);
	return ret;
}
