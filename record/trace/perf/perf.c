// SPDX-License-Identifier: Apache-2.0
/*
 * Traces through perf_event_open, with one ring for all the tracepoints of a CPU. It works back to
 * Linux 2.6.32. A full ring drops new records and says so only before the next one that fits, so
 * that is looked for before any time is vouched for.
 */
#include "record/trace/perf/perf.h"

#include <stdlib.h>
#include <unistd.h>

#include "format/kernel/perf_ring.h"

/* A ring with less room than this may have turned a record away. */
#define FULL_SLACK_BYTES 1280
#define BREATH_BYTES 4096
#define AUDIT_TRIES 3

struct perf_source {
	struct trace_source source;
	struct perf_event_attr attr;
	struct perf_ring_scratch scratch;
};

struct perf_cpu {
	int fds[TRACE_FORMATS]; /* the first has the mapping */
	size_t fd_count;
	struct perf_ring map;
	/* It was found full. A record that ends beyond here settles whether any was lost. */
	uint64_t full_at;
	uint64_t samples;
	uint64_t reported; /* by its records of loss */
};

struct event_reading {
	uint64_t value;
	uint64_t lost;
};

static struct perf_source *perf_of(struct trace_source *source)
{
	return container_of(source, struct perf_source, source);
}

static int explain_open(struct kernel *kernel, int code, const char *name, uint32_t cpu,
			struct error *err)
{
	long long paranoid;

	if ((code == -EACCES || code == -EPERM) &&
	    kernel_read_number(kernel, &paranoid, "/proc/sys/kernel/perf_event_paranoid") == 0)
		return error_set(
			err, code,
			"no permission to trace %s: kernel.perf_event_paranoid is %lld; run as "
			"root, grant %s, or lower it to -1",
			name, paranoid, paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	if (code == -EMFILE)
		return error_set(err, code,
				 "too few descriptors to trace every CPU: raise 'ulimit -Hn'");
	return error_from_code(err, code, "cannot trace %s on CPU %u", name, cpu);
}

static int map_ring(struct trace_source *source, struct perf_cpu *state, struct error *err)
{
	struct kernel *kernel = source->config.kernel;
	size_t page = (size_t)getpagesize();
	void *map;
	int ret = kernel->mmap(kernel, state->fds[0], page + source->config.ring_bytes, &map);

	if (ret == -EPERM)
		return error_set(
			err, -ENOBUFS,
			"rings of %zu KiB exceed the limit on locked memory: lower --ring-size, "
			"grant CAP_IPC_LOCK or raise kernel.perf_event_mlock_kb",
			source->config.ring_bytes >> 10);
	if (ret < 0)
		return error_from_code(err, ret, "cannot map a ring of %zu KiB",
				       source->config.ring_bytes >> 10);
	perf_ring_init(&state->map, map, page, source->config.ring_bytes);
	return 0;
}

static int add_event(struct trace_source *source, struct trace_ring *ring,
		     const struct trace_format *format, struct error *err)
{
	struct perf_event_attr attr = perf_of(source)->attr;
	struct kernel *kernel = source->config.kernel;
	struct perf_cpu *state = ring->state;
	int fd, ret;

	attr.config = format->id;
	fd = kernel->perf_open(kernel, &attr, -1, (int)ring->stream.cpu, -1, 0);
	if (fd < 0)
		return explain_open(kernel, fd, format->name, ring->stream.cpu, err);
	state->fds[state->fd_count++] = fd;
	if (!state->map.control)
		return map_ring(source, state, err);
	ret = kernel->ioctl(kernel, fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)state->fds[0]);
	return ret < 0 ? error_from_code(err, ret, "cannot share a ring with %s", format->name) : 0;
}

static void perf_detach(struct trace_source *source, struct trace_ring *ring)
{
	struct kernel *kernel = source->config.kernel;
	struct perf_cpu *state = ring->state;

	if (state->map.control)
		kernel->munmap(kernel, state->map.control,
			       (size_t)getpagesize() + source->config.ring_bytes);
	while (state->fd_count)
		kernel->close(kernel, state->fds[--state->fd_count]);
	free(state);
	ring->state = NULL;
	ring->fd = -1;
}

static int perf_attach(struct trace_source *source, struct trace_ring *ring, struct error *err)
{
	struct perf_cpu *state = calloc(1, sizeof(*state));

	if (!state)
		return error_nomem(err);
	ring->state = state;
	ring->stream.lost_total = 0;
	for (size_t i = 0; i < source->formats.count; i++) {
		int ret = add_event(source, ring, &source->formats.all[i], err);

		if (ret < 0) {
			perf_detach(source, ring);
			return ret;
		}
	}
	ring->fd = state->fds[0];
	return 0;
}

static int perf_enable(struct trace_source *source, struct trace_ring *rings, size_t count, bool on)
{
	struct kernel *kernel = source->config.kernel;
	unsigned long request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
	int result = 0;

	array_for_each(ring, rings, count) {
		struct perf_cpu *state = ring->state;

		if (!state)
			continue;
		for (size_t i = 0; i < state->fd_count; i++) {
			int ret = kernel->ioctl(kernel, state->fds[i], request, 0);

			result = result ?: ret;
		}
	}
	return result;
}

/* A sample is a header, a time, a size and that much raw data. A loss is a header, id and count. */
static int feed_record(struct trace_ring *ring, struct feed *feed,
		       const struct perf_event_header *header)
{
	const uint8_t *record = (const uint8_t *)header;
	size_t size = header->size;
	struct perf_cpu *state = ring->state;
	uint64_t word;
	uint32_t raw_size;

	if (header->type == PERF_RECORD_SAMPLE) {
		if (size < 24)
			return -EBADMSG;
		memcpy(&word, record + 8, sizeof(word));
		memcpy(&raw_size, record + 16, sizeof(raw_size));
		if (raw_size > size - 20)
			return -EBADMSG;
		state->samples++;
		feed_event(feed, &ring->stream, word, record + 20, raw_size);
	} else if (header->type == PERF_RECORD_LOST && size >= 24) {
		memcpy(&word, record + 16, sizeof(word));
		state->reported += word;
		feed_lose_total(feed, &ring->stream, state->reported);
	}
	return 0;
}

static ssize_t perf_drain(struct trace_source *source, struct trace_ring *ring, struct feed *feed,
			  uint64_t now_ns)
{
	struct perf_cpu *state = ring->state;
	struct perf_ring *map = &state->map;
	uint64_t start = map->tail, breath = start + BREATH_BYTES;
	const struct perf_event_header *record;
	int ret;

	(void)now_ns;
	perf_ring_begin(map);
	feed->read_ns = kernel_now(source->config.kernel);
	while ((ret = perf_ring_next(map, &perf_of(source)->scratch, &record)) > 0 &&
	       (ret = feed_record(ring, feed, record)) == 0) {
		if (map->tail >= breath) {
			breath = map->tail + BREATH_BYTES;
			feed_breathe(feed);
		}
	}
	perf_ring_end(map);
	if (map->tail > state->full_at)
		state->full_at = 0;
	/* It may also have filled while we read. */
	if (perf_ring_written(map) - start + FULL_SLACK_BYTES > map->size)
		state->full_at = start + map->size;
	return ret < 0 ? ret : (ssize_t)(map->tail - start);
}

/*
 * How many events a ring that was just drained has turned away in all. Before Linux 6.0 that is
 * how often its tracepoints fired, less its samples, provided that none has come in meanwhile.
 */
static bool count_lost(struct trace_source *source, struct perf_cpu *state, uint64_t *out)
{
	bool told = perf_of(source)->attr.read_format & PERF_FORMAT_LOST;
	struct kernel *kernel = source->config.kernel;
	struct event_reading sum = { 0 };

	for (size_t i = 0; i < state->fd_count; i++) {
		struct event_reading reading = { 0 };

		if (kernel->read(kernel, state->fds[i], &reading, sizeof(reading)) < 0)
			return false;
		sum.value += reading.value;
		sum.lost += reading.lost;
	}
	*out = told ? sum.lost : sum.value - state->samples;
	return told ||
	       (sum.value >= state->samples && perf_ring_written(&state->map) == state->map.tail);
}

static void perf_audit(struct trace_source *source, struct trace_ring *ring, struct feed *feed)
{
	struct perf_cpu *state = ring->state;
	uint64_t total;

	for (int tries = 0; state->full_at && tries < AUDIT_TRIES; tries++) {
		/* What came in since the last drain may hold the kernel's own report. */
		if (perf_drain(source, ring, feed, 0) < 0)
			feed_lose(feed, &ring->stream, LOSS_READ_FAILED, 0);
		if (state->full_at && count_lost(source, state, &total)) {
			feed_lose_total(feed, &ring->stream, total);
			state->full_at = 0;
		}
	}
	if (state->full_at)
		feed_lose(feed, &ring->stream, LOSS_RING_FULL, 0);
	state->full_at = 0;
}

static void perf_free(struct trace_source *source)
{
	trace_formats_done(&source->formats);
	free(perf_of(source));
}

static const struct source_ops perf_ops = {
	.name = "perf",
	.ends_at_hotplug = true,
	.attach = perf_attach,
	.detach = perf_detach,
	.enable = perf_enable,
	.drain = perf_drain,
	.audit = perf_audit,
	.free = perf_free,
};

/* Keeps the settings of @attr if the kernel takes them. */
static bool adopt(struct perf_source *perf, struct perf_event_attr attr)
{
	const struct source_config *config = &perf->source.config;
	/* To close a tracepoint waits for a grace period, so a software event stands in. */
	struct perf_event_attr probe = attr;
	int fd;

	probe.type = PERF_TYPE_SOFTWARE;
	probe.config = PERF_COUNT_SW_PAGE_FAULTS;
	fd = config->kernel->perf_open(config->kernel, &probe, 0, -1, -1, 0);
	if (fd < 0)
		return false;
	config->kernel->close(config->kernel, fd);
	perf->attr = attr;
	return true;
}

static void probe_features(struct perf_source *perf)
{
	struct source_feature *features = perf->source.features;
	struct perf_event_attr attr = perf->attr;

	attr.sample_id_all = 1;
	features[0] = (struct source_feature){ "sample_id_all", adopt(perf, attr) };
	attr = perf->attr;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	features[1] = (struct source_feature){ "use_clockid", adopt(perf, attr) };
	attr = perf->attr;
	attr.read_format |= PERF_FORMAT_LOST;
	features[2] = (struct source_feature){ "format_lost", adopt(perf, attr) };
	perf->source.monotonic = perf->attr.use_clockid;
}

int perf_source_new(const struct source_config *config, struct trace_source **out,
		    struct error *err)
{
	struct perf_source *perf = calloc(1, sizeof(*perf));
	int ret;

	if (!perf)
		return error_nomem(err);
	/* One descriptor watches for hotplug. */
	perf->source =
		(struct trace_source){ .ops = &perf_ops, .config = *config, .fds_per_ring = 1 };
	ret = trace_formats_read(&perf->source.formats, config->kernel, config->tracefs, err);
	if (ret < 0) {
		perf_free(&perf->source);
		return ret;
	}
	perf->source.fds_per_ring += perf->source.formats.count;
	perf->attr = (struct perf_event_attr){
		.type = PERF_TYPE_TRACEPOINT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.disabled = 1,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)(config->ring_bytes / 4),
	};
	probe_features(perf);
	*out = &perf->source;
	return 0;
}
