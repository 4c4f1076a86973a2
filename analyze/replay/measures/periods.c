// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/periods.h"

#include "analyze/replay/measures/stalls.h"

/* So far behind, a backlog cannot be told from work that was wanted later. */
#define MAX_LAG_PERIODS 20
/* Sums of run time stay below this, whatever the input claims. */
#define MAX_DEMAND_NS (1ULL << 50)

/* Takes @count periods in a row that end at the present phase, each of which used @ns. */
static void add_periods(struct periods *periods, uint64_t ns, uint64_t count,
			struct results *results)
{
	uint64_t *excess_ns = &periods->excess_ns[periods->phase];
	double gain_ns = (double)count * ((double)ns - (double)periods->quota_ns);
	double sum_ns = (double)*excess_ns + gain_ns;

	*excess_ns = sum_ns <= 0 ? 0 : sum_ns < MAX_DEMAND_NS ? (uint64_t)sum_ns : MAX_DEMAND_NS;
	if (!ns || !results->clock->counting)
		return;
	results_check(results, pairs_add(&periods->used, histogram_bucket(ns), count));
	if (*excess_ns)
		results_check(results,
			      pairs_add(&periods->excess, histogram_bucket(*excess_ns), count));
	if (periods->lag_ns > MAX_LAG_PERIODS * periods->period_ns)
		periods->suppressed += count;
}

static void end_step(struct periods *periods, uint64_t count, struct results *results)
{
	uint64_t ns = 0;

	for (int i = 0; i < PERIOD_PHASES; i++)
		ns += periods->used_ns[i];
	add_periods(periods, min_u64(ns, MAX_DEMAND_NS), count, results);
	periods->phase = (periods->phase + 1) % PERIOD_PHASES;
	periods->used_ns[periods->phase] = 0;
}

/* Crosses the ends of steps up to @to_ns, with the same threads running from @from_ns. */
static out_of_line void cross_steps(struct periods *periods, uint64_t from_ns, uint64_t to_ns,
				    struct results *results)
{
	uint64_t step_ns = periods->period_ns / PERIOD_PHASES, round_ns = step_ns * PERIOD_PHASES;
	uint64_t rounds = 1;

	for (uint32_t steps = 0; periods->step_end_ns <= to_ns; steps++) {
		/* After one round all periods are alike, and the next round stands for many. */
		if (steps % PERIOD_PHASES == 0)
			rounds = steps ? max_u64((to_ns - from_ns) / round_ns, 1) : 1;
		periods->used_ns[periods->phase] +=
			periods->running * (periods->step_end_ns - from_ns);
		end_step(periods, rounds, results);
		from_ns = periods->step_end_ns;
		if (steps % PERIOD_PHASES == PERIOD_PHASES - 1)
			from_ns += (rounds - 1) * round_ns;
		periods->step_end_ns = from_ns + step_ns;
	}
	periods->used_ns[periods->phase] += periods->running * (to_ns - from_ns);
}

void periods_advance(struct periods *periods, struct results *results)
{
	uint64_t now_ns = results->clock->now_ns, from_ns = periods->now_ns - periods->lag_ns;

	if (now_ns == periods->now_ns)
		return;
	if (!periods->running && !periods->waiting)
		periods->lag_ns = 0;
	else if (!periods->running && periods->spent)
		periods->lag_ns += now_ns - periods->now_ns;
	periods->now_ns = now_ns;
	now_ns -= periods->lag_ns;
	if (now_ns < periods->step_end_ns)
		periods->used_ns[periods->phase] += periods->running * (now_ns - from_ns);
	else if (periods->period_ns)
		cross_steps(periods, from_ns, now_ns, results);
}

void periods_set_limit(struct periods *periods, const struct record_cpu_stat *stat)
{
	uint64_t period_ns = stat->quota_ns ? clamp_period_ns(stat->period_ns) : 0;
	uint64_t step_ns = period_ns / PERIOD_PHASES, now_ns = periods->now_ns - periods->lag_ns;

	periods->quota_ns = stat->quota_ns;
	if (period_ns == periods->period_ns)
		return;
	periods->period_ns = period_ns;
	periods->step_end_ns = step_ns ? (now_ns / step_ns + 1) * step_ns : 0;
	memset(periods->used_ns, 0, sizeof(periods->used_ns));
	memset(periods->excess_ns, 0, sizeof(periods->excess_ns));
}

void periods_send(struct periods *periods, uint32_t cgroup, struct results *results)
{
	size_t used = periods->used.count, excess = periods->excess.count;
	struct result *result =
		used ? results_new(results, RESULT_DEMAND, (used + excess) * sizeof(struct pair)) :
		       NULL;
	struct pair *pairs;

	if (!result)
		return;
	pairs = memcpy(result + 1, periods->used.items, used * sizeof(*pairs));
	if (excess)
		memcpy(pairs + used, periods->excess.items, excess * sizeof(*pairs));
	result->demand = (struct result_demand){
		cgroup,
		(uint32_t)used,
		(uint32_t)excess,
		periods->quota_ns,
		periods->period_ns,
		periods->suppressed,
		pairs,
	};
	results_send(results, result);
	pairs_clear(&periods->used);
	pairs_clear(&periods->excess);
	periods->suppressed = 0;
}

void periods_done(struct periods *periods)
{
	pairs_done(&periods->used);
	pairs_done(&periods->excess);
}
