// SPDX-License-Identifier: Apache-2.0
#include "record/trace/feed.h"

#include <assert.h>

void feed_resume(struct feed *feed, uint64_t from_ns)
{
	feed->from_ns = feed->vouched_ns = from_ns;
	feed->limit_ns = UINT64_MAX;
	lane_resume(feed->lane, from_ns);
}

static void add_loss(struct feed *feed, struct trace_loss loss)
{
	loss.end_ns = max_u64(loss.start_ns, min_u64(loss.end_ns, feed->limit_ns));
	feed->losses++;
	feed->lost_events += loss.events;
	if (trace_encoder_add_loss(feed->encoder, &loss) < 0)
		feed->spoiled = true;
}

void feed_lose(struct feed *feed, struct feed_cpu *cpu, enum loss_reason reason, uint64_t count)
{
	assert(reason);
	if (!cpu->losing)
		cpu->losing = reason == LOSS_RING_FULL && feed->stalled ? LOSS_STALLED : reason;
	cpu->lost += count;
}

void feed_lose_total(struct feed *feed, struct feed_cpu *cpu, uint64_t total)
{
	if (total <= cpu->lost_total)
		return;
	feed_lose(feed, cpu, LOSS_RING_FULL, total - cpu->lost_total);
	cpu->lost_total = total;
}

void feed_end_loss(struct feed *feed, struct feed_cpu *cpu, uint64_t end_ns)
{
	uint64_t start_ns = max_u64(cpu->last_ns, feed->vouched_ns);

	if (cpu->losing && end_ns >= feed->from_ns && start_ns < feed->limit_ns)
		add_loss(feed,
			 (struct trace_loss){ cpu->cpu, cpu->losing, start_ns, end_ns, cpu->lost });
	cpu->losing = 0;
	cpu->lost = 0;
}

void feed_distrust(struct feed *feed, uint32_t cpu, enum loss_reason reason, uint64_t end_ns)
{
	add_loss(feed, (struct trace_loss){ cpu, reason, feed->vouched_ns, end_ns, 0 });
}

void feed_event_slow(struct feed *feed, struct feed_cpu *cpu, uint64_t time_ns, const void *data,
		     size_t size)
{
	/* It comes after its time was vouched for, as when a hypervisor held its CPU up. */
	if (time_ns >= feed->from_ns && time_ns < feed->vouched_ns) {
		feed_lose(feed, cpu, LOSS_READ_FAILED, 1);
		return;
	}
	feed_end_loss(feed, cpu, time_ns);
	if (time_ns >= feed->limit_ns)
		cpu->last_ns = time_ns;
	if (time_ns < feed->from_ns || time_ns >= feed->limit_ns)
		return;
	if (trace_encoder_add(feed->encoder, cpu->cpu, time_ns, data, size) < 0) {
		feed_lose(feed, cpu, LOSS_READ_FAILED, 1);
		return;
	}
	cpu->last_ns = time_ns;
	feed->events++;
}

void feed_breathe(struct feed *feed)
{
	if (trace_encoder_is_full(feed->encoder))
		feed_seal(feed, 0, 0);
}

void feed_seal(struct feed *feed, uint64_t until_ns, uint8_t flags)
{
	struct lane_batch batch = { 0 };

	assert(!until_ns || until_ns <= feed->limit_ns);
	if (trace_encoder_finish(feed->encoder, &batch) < 0) {
		feed->spoiled = true;
		return;
	}
	batch.flags = flags;
	batch.until_ns = feed->spoiled || until_ns <= feed->vouched_ns ? 0 : until_ns;
	batch.wall_offset_ns = feed->wall_offset_ns;
	/* If the chunk is dropped, the lane says so in the next. */
	if (lane_put(feed->lane, &batch) < 0)
		feed->losses++;
	feed->vouched_ns = max_u64(feed->vouched_ns, batch.until_ns);
}
