// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/cpu_spans.h"

/* A CPU with no event is not just quiet if it got this many threads, or one this long ago. */
#define UNTRACED_ARRIVALS 8
#define UNTRACED_NS (100 * NS_PER_MS)
/* A thread that is sent to a CPU causes an event there sooner than this, short of a hog. */
#define PLAIN_SILENCE_NS (10 * NS_PER_MS)
#define SMALLEST_RING_EVENTS 100

bool cpu_is_untraced(const struct trace *trace, uint32_t id)
{
	const struct trace_cpu *cpu = &trace->cpus[id];

	return !cpu->seen && cpu->arrivals &&
	       (cpu->arrivals >= UNTRACED_ARRIVALS ||
		cpu->first_arrival_ns + UNTRACED_NS <= trace->source.end_ns);
}

static bool is_odd_silence(const struct covered_cpu *cpu, uint64_t from_ns, uint64_t to_ns)
{
	return sub_or_zero(to_ns, from_ns) > max_u64(PLAIN_SILENCE_NS, cpu->longest_silence_ns);
}

/* In a filtered trace, any CPU may be silent. */
static bool is_partial(const struct coverage *coverage)
{
	return coverage->is_filtered || coverage->is_one_sided;
}

static bool is_late(const struct trace *trace, const struct coverage *coverage, uint32_t id)
{
	return !trace->reports_overwrites && !is_partial(coverage) &&
	       is_odd_silence(&coverage->cpus[id], trace->source.start_ns,
			      trace->cpus[id].first_ns);
}

bool cpu_began_unseen(const struct trace *trace, const struct coverage *coverage, uint32_t id)
{
	return coverage->cpus[id].began_busy && is_late(trace, coverage, id);
}

/* Rings have one size, so one that was overwritten holds about as many events as any. */
static bool was_overwritten(const struct trace *trace, const struct coverage *coverage, uint32_t id,
			    uint64_t most_events)
{
	const struct covered_cpu *covered = &coverage->cpus[id];
	const struct trace_cpu *cpu = &trace->cpus[id];

	if (!is_late(trace, coverage, id))
		return false;
	return covered->events >= max_u64(SMALLEST_RING_EVENTS, most_events / 2) ||
	       (cpu->arrivals && is_odd_silence(covered, cpu->first_arrival_ns, cpu->first_ns));
}

/* As when a ring that does not overwrite has filled. */
static bool ends_early(const struct trace *trace, const struct coverage *coverage, uint32_t id)
{
	const struct covered_cpu *cpu = &coverage->cpus[id];

	if (is_partial(coverage) ||
	    !is_odd_silence(cpu, trace->cpus[id].end_ns, trace->source.end_ns))
		return false;
	if (coverage->returned_ns > trace->cpus[id].end_ns)
		return true;
	if (cpu->current)
		return coverage_outlived(coverage, id);
	return cpu->is_known && cpu->arrival_ns &&
	       is_odd_silence(cpu, cpu->arrival_ns, trace->source.end_ns);
}

struct common_span cpus_common_span(const struct trace *trace, const struct coverage *coverage)
{
	struct common_span span = { .from_ns = trace->source.start_ns,
				    .to_ns = trace->source.end_ns };
	uint64_t most_events = 0;

	for (uint32_t id = 0; id < coverage->cpu_count; id++)
		most_events = max_u64(most_events, coverage->cpus[id].events);
	for (uint32_t id = 0; id < coverage->cpu_count; id++) {
		const struct trace_cpu *cpu = &trace->cpus[id];

		if (cpu->first_ns > span.from_ns &&
		    was_overwritten(trace, coverage, id, most_events)) {
			span.from_ns = cpu->first_ns;
			span.late_cpu = id;
		}
		if (cpu->end_ns < span.to_ns && ends_early(trace, coverage, id)) {
			span.to_ns = cpu->end_ns;
			span.early_cpu = id;
		}
	}
	return span;
}
