// SPDX-License-Identifier: Apache-2.0
#include "record/trace/choice.h"

#include <unistd.h>

#include "record/sys/host.h"
#include "record/trace/bpf/bpf.h"
#include "record/trace/perf/perf.h"
#include "record/trace/tracefs/instance.h"

/* The default rings share a budget, within bounds for each. */
#define RINGS_BUDGET_BYTES (64 << 20)
#define RING_MAX_DEFAULT_BYTES (8 << 20)
#define RING_MIN_DEFAULT_BYTES (512 << 10)

/* The cheapest first. */
static const struct {
	enum tracer_source id;
	source_new_fn *source_new;
} sources[] = {
	{ TRACER_BPF, bpf_source_new },
	{ TRACER_TRACEFS, instance_source_new },
	{ TRACER_PERF, perf_source_new },
};

static size_t ring_bytes_for(size_t asked_bytes, uint32_t cpus)
{
	size_t bytes = asked_bytes ? (size_t)getpagesize() : RING_MAX_DEFAULT_BYTES;

	while (bytes < asked_bytes)
		bytes *= 2;
	while (!asked_bytes && bytes > RING_MIN_DEFAULT_BYTES && bytes > RINGS_BUDGET_BYTES / cpus)
		bytes /= 2;
	return bytes;
}

/* Default rings shrink to the memory that we may have. */
static int open_source(struct rings *rings, struct source_config wish, bool may_shrink,
		       source_new_fn *source_new, struct error *err)
{
	for (;; wish.ring_bytes /= 2) {
		struct trace_source *source;
		int ret = source_new(&wish, &source, err);

		if (ret == 0)
			ret = rings_init(rings, source, err);
		if (ret == 0)
			ret = rings_arm(rings, err);
		if (ret == 0)
			return 0;
		rings_done(rings);
		if ((ret != -ENOBUFS && ret != -ENOMEM) || !may_shrink ||
		    wish.ring_bytes < RING_MIN_DEFAULT_BYTES / 2)
			return ret;
	}
}

int choose_source(struct rings *rings, struct kernel *kernel, const struct tracer_config *config,
		  struct error *why_not_bpf, struct error *err)
{
	struct source_config wish = { .kernel = kernel, .tracefs = config->tracefs };
	struct cpus possible;
	int ret = host_read_cpus(kernel, &possible, &wish.online, err);

	if (ret < 0)
		return ret;
	wish.cpu_end = (uint32_t)max_u64(possible.end, wish.online.end);
	wish.ring_bytes = ring_bytes_for(config->ring_bytes, cpus_count(&wish.online));
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (config->source != TRACER_AUTO && config->source != sources[i].id)
			continue;
		ret = open_source(rings, wish, !config->ring_bytes, sources[i].source_new, err);
		if (ret == 0)
			break;
		if (sources[i].id == TRACER_BPF)
			*why_not_bpf = *err;
	}
	return ret;
}
