// SPDX-License-Identifier: Apache-2.0
#include "record/trace/rings.h"

#include <assert.h>
#include <stdlib.h>

/* Waking us is itself an event. This is within what a seal leaves unvouched. */
#define SILENCE_NS (25 * NS_PER_MS)

static int note(struct rings *rings, const char *operation, int ret)
{
	if (ret < 0 && rings->journal)
		journal_error(rings->journal, kernel_now(rings->source->config.kernel), 0, 0,
			      operation, -ret);
	return ret;
}

int rings_init(struct rings *rings, struct trace_source *source, struct error *err)
{
	uint32_t count = source->config.cpu_end;

	*rings = (struct rings){ .source = source, .online = source->config.online };
	rings->all = calloc(count, sizeof(*rings->all));
	if (!rings->all)
		return error_nomem(err);
	for (; rings->count < count; rings->count++)
		rings->all[rings->count] =
			(struct trace_ring){ .stream.cpu = rings->count, .fd = -1 };
	return 0;
}

static void detach_all(struct rings *rings)
{
	array_for_each(ring, rings->all, rings->count)
		if (ring->fd >= 0)
			rings->source->ops->detach(rings->source, ring);
}

void rings_done(struct rings *rings)
{
	if (!rings->source)
		return;
	if (rings->all)
		detach_all(rings);
	hotplug_done(&rings->hotplug, rings->source->config.kernel);
	rings->source->ops->free(rings->source);
	free(rings->all);
	*rings = (struct rings){ 0 };
}

/* Reads which CPUs are online, and which rings hotplug has ended since the last look. */
static void follow_cpus(struct rings *rings, struct cpus *out_ended)
{
	struct kernel *kernel = rings->source->config.kernel;
	struct cpus before = rings->online, steady = before;

	*out_ended = (struct cpus){ 0 };
	note(rings, "read online CPUs", cpus_read(&rings->online, kernel, CPUS_ONLINE));
	if (!rings->source->ops->ends_at_hotplug)
		return;
	note(rings, "watch CPUs", hotplug_filter(&rings->hotplug, kernel, &steady));
	for (uint32_t cpu = 0; cpu < rings->count; cpu++)
		if (rings->all[cpu].fd >= 0 &&
		    !(cpus_has(&steady, cpu) && cpus_has(&rings->online, cpu)))
			cpus_add(out_ended, cpu);
	if (!rings->watching || !cpus_equal(&steady, &before) ||
	    !cpus_equal(&rings->online, &before))
		rings->watching = note(rings, "watch CPUs",
				       hotplug_watch(&rings->hotplug, kernel, &rings->online)) == 0;
}

static int attach_missing(struct rings *rings, struct error *err)
{
	struct trace_source *source = rings->source;
	int result = 0;

	if (!rings->armed && source->ops->arm)
		result = note(rings, "enable tracepoints", source->ops->arm(source, true));
	rings->armed = result == 0;
	if (result < 0)
		return error_from_code(err, result, "cannot enable the sched tracepoints");
	array_for_each(ring, rings->all, rings->count) {
		struct error later;
		int ret;

		if (ring->fd >= 0 || !cpus_has(&rings->online, ring->stream.cpu))
			continue;
		ret = source->ops->attach(source, ring, result ? &later : err);
		note(rings, "open trace ring", ret);
		result = result ?: ret;
	}
	return result;
}

int rings_arm(struct rings *rings, struct error *err)
{
	struct cpus ended;

	follow_cpus(rings, &ended);
	for (uint32_t cpu = 0; cpu < ended.end; cpu++)
		if (cpus_has(&ended, cpu))
			rings->source->ops->detach(rings->source, &rings->all[cpu]);
	return attach_missing(rings, err);
}

void rings_disarm(struct rings *rings)
{
	detach_all(rings);
	if (rings->source->ops->arm)
		note(rings, "disable tracepoints", rings->source->ops->arm(rings->source, false));
	rings->armed = false;
}

void rings_enable(struct rings *rings, bool on)
{
	int ret = rings->source->ops->enable(rings->source, rings->all, rings->count, on);

	rings->enabled = note(rings, on ? "start trace" : "stop trace", ret) == 0 && on;
}

size_t rings_drain(struct rings *rings, struct trace_ring *ring, struct feed *feed, uint64_t now_ns)
{
	ssize_t ret;

	assert(ring->fd >= 0);
	ret = rings->source->ops->drain(rings->source, ring, feed, now_ns);
	if (ret >= 0)
		return (size_t)ret;
	note(rings, "read trace ring", (int)ret);
	feed_lose(feed, &ring->stream, LOSS_READ_FAILED, 0);
	return 0;
}

/* Returns whether the CPU may have run unseen since the last vouched time. */
static bool settle_ring(struct rings *rings, struct trace_ring *ring, struct feed *feed,
			uint64_t now_ns, bool ended)
{
	struct trace_source *source = rings->source;

	if (ring->fd < 0)
		return cpus_has(&rings->online, ring->stream.cpu);
	rings_drain(rings, ring, feed, now_ns);
	if (source->ops->audit)
		source->ops->audit(source, ring, feed);
	if (ring->stream.losing)
		feed_end_loss(feed, &ring->stream, kernel_now(source->config.kernel));
	if (ended)
		source->ops->detach(source, ring);
	return ended || !rings->armed || !rings->enabled;
}

/* Asking takes the kernel's global tracing locks, so it waits for a suspicious silence. */
static bool is_silenced(struct rings *rings, uint64_t now_ns)
{
	if (!rings->source->ops->is_silenced || !rings->armed || !rings->enabled)
		return false;
	for (uint32_t cpu = 0; cpu < rings->count; cpu++)
		if (rings->all[cpu].stream.last_ns + SILENCE_NS > now_ns)
			return false;
	return rings->source->ops->is_silenced(rings->source);
}

void rings_settle(struct rings *rings, struct feed *feed, uint64_t now_ns, bool repair)
{
	struct cpus untraced = { 0 }, ended;
	struct error ignored;
	bool spoiled;

	follow_cpus(rings, &ended);
	for (uint32_t cpu = 0; cpu < rings->count; cpu++)
		if (settle_ring(rings, &rings->all[cpu], feed, now_ns, cpus_has(&ended, cpu)))
			cpus_add(&untraced, cpu);
	if (is_silenced(rings, now_ns)) {
		journal_error(rings->journal, now_ns, 0, 0, "trace stopped from outside", 0);
		rings->armed = false;
		untraced = rings->online;
	}
	if (repair && untraced.end)
		attach_missing(rings, &ignored);
	/* Wherever a reader starts, it then knows each thread within a chunk. */
	if (repair && (untraced.end || rings->source->ops->describes_threads))
		rings_enable(rings, true);
	now_ns = kernel_now(rings->source->config.kernel);
	spoiled = feed->spoiled;
	feed->spoiled = false;
	for (uint32_t cpu = 0; cpu < rings->count; cpu++) {
		bool attached = rings->all[cpu].fd >= 0;

		if (cpus_has(&untraced, cpu)) {
			/* An instance fills a new CPU's ring before we open it. */
			if (attached)
				rings_drain(rings, &rings->all[cpu], feed, now_ns);
			feed_distrust(feed, cpu, LOSS_CPU_UNTRACED, now_ns);
		} else if (spoiled && attached) {
			feed_distrust(feed, cpu, LOSS_READ_FAILED, now_ns);
		}
	}
}
