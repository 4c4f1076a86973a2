// SPDX-License-Identifier: Apache-2.0
/*
 * Reads the rings that sched.bpf.c writes. A full ring drops new events and counts them, and tells
 * that count before the next event that fits.
 */
#include "record/trace/bpf/bpf.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/trace/bpf/formats.h"
#include "record/trace/bpf/load.h"
#include "record/trace/bpf/preempt.h"

#define BREATH_SLOTS 64

struct bpf_source {
	struct trace_source source;
	struct bpf_bundle bundle;
	bool loaded;
	int link_fds[SCHED_PROGRAMS];
	void *maps[SCHED_MAPS];
	size_t map_bytes[SCHED_MAPS];
	struct preempt_layout preempt;
	struct slot_text sched_text;
	uint32_t ring_slots;
	uint32_t used_slots; /* by the CPUs that have had a ring */
	uint32_t epoch;
};

static struct bpf_source *bpf_of(struct trace_source *source)
{
	return container_of(source, struct bpf_source, source);
}

static struct slot_ring *shared_ring(struct bpf_source *bpf, uint32_t cpu)
{
	assert(cpu < bpf->source.config.cpu_end);
	return (struct slot_ring *)bpf->maps[SCHED_MAP_RINGS] + cpu;
}

/* A program that is typed by BTF knows its @tracepoint, and takes NULL. */
static int hook(struct bpf_source *bpf, enum sched_program program, const char *tracepoint)
{
	struct kernel *kernel = bpf->source.config.kernel;
	int *fd = &bpf->link_fds[program];
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = (uint32_t)bpf->bundle.program_fds[program];
	if (*fd < 0)
		*fd = kernel->bpf(kernel, BPF_RAW_TRACEPOINT_OPEN, &attr);
	return *fd < 0 ? *fd : 0;
}

static int bpf_arm(struct trace_source *source, bool on)
{
	struct bpf_source *bpf = bpf_of(source);
	int ret;

	for (size_t i = 0; !on && i < SCHED_PROGRAMS; i++) {
		source->config.kernel->close(source->config.kernel, bpf->link_fds[i]);
		bpf->link_fds[i] = -1;
	}
	if (!on)
		return 0;
	ret = hook(bpf, SCHED_ON_REMOTE_CALL, "csd_queue_cpu");
	if (ret == -ENOENT)
		ret = hook(bpf, SCHED_ON_WAKING, "sched_waking");
	return ret					    ?:
		       hook(bpf, SCHED_ON_SWITCH, NULL)	    ?:
		       hook(bpf, SCHED_ON_WAKEUP, NULL)	    ?:
		       hook(bpf, SCHED_ON_WAKEUP_NEW, NULL) ?:
		       hook(bpf, SCHED_ON_MIGRATE, NULL)    ?:
							      hook(bpf, SCHED_ON_ATTACH, NULL);
}

/* A CPU keeps its ring for good, through hotplug too. */
static int bpf_attach(struct trace_source *source, struct trace_ring *ring, struct error *err)
{
	struct bpf_source *bpf = bpf_of(source);
	struct slot_ring *shared = shared_ring(bpf, ring->stream.cpu);

	if (!shared->size) {
		if (bpf->used_slots == bpf->bundle.max_entries[SCHED_MAP_SLOTS])
			return error_set(err, -ENOSPC, "no ring is left for CPU %u",
					 ring->stream.cpu);
		shared->first = bpf->used_slots;
		shared->size = bpf->ring_slots;
		shared->sched_text = bpf->sched_text;
		shared->interrupt_mask = bpf->preempt.interrupt_mask;
		shared->preempt_count_offset = bpf->preempt.offset;
		bpf->used_slots += bpf->ring_slots;
	}
	ring->fd = bpf->bundle.map_fds[SCHED_MAP_BELL];
	return 0;
}

static void bpf_detach(struct trace_source *source, struct trace_ring *ring)
{
	__atomic_store_n(&shared_ring(bpf_of(source), ring->stream.cpu)->epoch, 0,
			 __ATOMIC_RELEASE);
	ring->fd = -1;
}

static int bpf_enable(struct trace_source *source, struct trace_ring *rings, size_t count, bool on)
{
	struct bpf_source *bpf = bpf_of(source);

	bpf->epoch = bpf->epoch + 1 ?: 1;
	array_for_each(ring, rings, count) {
		struct slot_ring *shared = shared_ring(bpf, ring->stream.cpu);

		if (ring->fd < 0)
			continue;
		if (!shared->epoch)
			shared->running = 0;
		__atomic_store_n(&shared->epoch, on ? bpf->epoch : 0, __ATOMIC_RELEASE);
	}
	return 0;
}

static const union slot *slot_at(struct bpf_source *bpf, const struct slot_ring *shared,
				 uint64_t position)
{
	return (union slot *)bpf->maps[SCHED_MAP_SLOTS] + shared->first +
	       (position & (bpf->ring_slots - 1));
}

/* Joins the pieces of the path, which start at @position. */
static void feed_attach(struct bpf_source *bpf, struct trace_ring *ring, struct feed *feed,
			uint64_t position)
{
	const struct slot_ring *shared = shared_ring(bpf, ring->stream.cpu);
	const union slot *slot = slot_at(bpf, shared, position - 1);
	struct {
		struct slot_attach attach;
		char path[SLOT_MAX_PATH_SLOTS * SLOT_BYTES];
	} record = { slot->record.attach, "" };
	size_t length = 0;

	for (size_t i = 0; i < record.attach.path_slots; i++) {
		const char *piece = slot_at(bpf, shared, position + i)->text;
		size_t size = strnlen(piece, SLOT_BYTES - 1);

		memcpy(record.path + length, piece, size);
		length += size;
	}
	record.attach.path = (uint32_t)((length + 1) << 16 | sizeof(record.attach));
	feed_event(feed, &ring->stream, slot->time_ns, &record, sizeof(record.attach) + length + 1);
}

static int feed_slots(struct bpf_source *bpf, struct trace_ring *ring, struct feed *feed,
		      uint64_t head)
{
	struct slot_ring *shared = shared_ring(bpf, ring->stream.cpu);

	for (uint64_t tail = shared->tail, breath = tail + BREATH_SLOTS; tail != head;) {
		const union slot *slot = slot_at(bpf, shared, tail++);
		const union slot_record *record = &slot->record;

		if (unlikely(record->type == SLOT_ATTACH)) {
			if (record->attach.path_slots > min_u64(SLOT_MAX_PATH_SLOTS, head - tail))
				return -EBADMSG;
			feed_attach(bpf, ring, feed, tail);
			tail += record->attach.path_slots;
		} else if (likely(record->type < SLOT_LOST)) {
			feed_event(feed, &ring->stream, slot->time_ns, record,
				   slot_record_bytes[record->type]);
		} else {
			feed_lose_total(feed, &ring->stream, record->lost.total);
		}
		if (tail >= breath) {
			breath = tail + BREATH_SLOTS;
			__atomic_store_n(&shared->tail, tail, __ATOMIC_RELEASE);
			feed_breathe(feed);
		}
	}
	return 0;
}

/* A ring buffer's first word is its reader's position. Each drain answers for its own CPU. */
static void silence_bell(struct bpf_source *bpf, struct slot_ring *shared)
{
	unsigned long *position = bpf->maps[SCHED_MAP_BELL];
	uint64_t bells = __atomic_load_n(&shared->bells, __ATOMIC_ACQUIRE);

	if (bells == shared->bells_heard)
		return;
	__atomic_store_n(position, *position + (bells - shared->bells_heard) * SLOT_BELL_BYTES,
			 __ATOMIC_RELEASE);
	shared->bells_heard = bells;
}

static ssize_t bpf_drain(struct trace_source *source, struct trace_ring *ring, struct feed *feed,
			 uint64_t now_ns)
{
	struct bpf_source *bpf = bpf_of(source);
	struct slot_ring *shared = shared_ring(bpf, ring->stream.cpu);
	uint64_t lost, head, count;
	int ret;

	(void)now_ns;
	silence_bell(bpf, shared);
	/* In this order, a loss that no slot tells of lies after the last of them. */
	lost = __atomic_load_n(&shared->lost, __ATOMIC_ACQUIRE);
	head = __atomic_load_n(&shared->head, __ATOMIC_ACQUIRE);
	count = head - shared->tail;
	ret = count > bpf->ring_slots ? -EBADMSG : feed_slots(bpf, ring, feed, head);
	__atomic_store_n(&shared->tail, head, __ATOMIC_RELEASE);
	feed_lose_total(feed, &ring->stream, lost);
	return ret < 0 ? ret : (ssize_t)(count * SLOT_BYTES);
}

static void bpf_free(struct trace_source *source)
{
	struct bpf_source *bpf = bpf_of(source);
	struct kernel *kernel = source->config.kernel;

	bpf_arm(source, false);
	for (size_t i = 0; bpf->loaded && i < SCHED_PROGRAMS; i++)
		kernel->close(kernel, bpf->bundle.program_fds[i]);
	for (size_t i = 0; bpf->loaded && i < SCHED_MAPS; i++) {
		if (bpf->maps[i])
			kernel->munmap(kernel, bpf->maps[i], bpf->map_bytes[i]);
		kernel->close(kernel, bpf->bundle.map_fds[i]);
	}
	trace_formats_done(&source->formats);
	free(bpf);
}

static const struct source_ops bpf_ops = {
	.name = "bpf",
	.describes_threads = true,
	.arm = bpf_arm,
	.attach = bpf_attach,
	.detach = bpf_detach,
	.enable = bpf_enable,
	.drain = bpf_drain,
	.free = bpf_free,
};

static int explain_load(int code, const struct source_config *config, struct error *err)
{
	if (code == -ENOPKG)
		return error_set(
			err, code,
			"this recorder was built without BPF: build it with clang and bpftool");
	if (code == -EPERM)
		return error_set(
			err, code,
			"no permission to load BPF programs: run as root, or grant CAP_BPF "
			"and CAP_PERFMON, and allow the bpf system call");
	if (code == -ENOMEM || code == -E2BIG)
		return error_from_code(err, -ENOMEM,
				       "cannot have rings of %zu KiB (see --ring-size)",
				       config->ring_bytes >> 10);
	return error_from_code(
		err, code, "the kernel refused the BPF programs, which need Linux 5.18 with BTF");
}

static int load(struct bpf_source *bpf, struct error *err)
{
	const struct source_config *config = &bpf->source.config;
	/* A virtual machine may list far more possible CPUs than it will ever have. */
	uint64_t slots =
		min_u64(config->cpu_end, 2ULL * cpus_count(&config->online)) * bpf->ring_slots;
	uint32_t *entries = bpf->bundle.max_entries;
	int ret;

	entries[SCHED_MAP_RINGS] = config->cpu_end;
	entries[SCHED_MAP_SLOTS] = (uint32_t)slots;
	entries[SCHED_MAP_BELL] = (uint32_t)getpagesize();
	bpf->map_bytes[SCHED_MAP_RINGS] = config->cpu_end * sizeof(struct slot_ring);
	bpf->map_bytes[SCHED_MAP_SLOTS] = slots * SLOT_BYTES;
	bpf->map_bytes[SCHED_MAP_BELL] = (size_t)getpagesize();
	ret = slots > UINT32_MAX ? -E2BIG : config->kernel->bpf_load(config->kernel, &bpf->bundle);
	if (ret < 0)
		return explain_load(ret, config, err);
	bpf->loaded = true;
	for (size_t i = 0; i < SCHED_MAPS; i++) {
		ret = config->kernel->mmap(config->kernel, bpf->bundle.map_fds[i],
					   bpf->map_bytes[i], &bpf->maps[i]);
		if (ret < 0)
			return error_from_code(err, ret, "cannot map the BPF rings");
	}
	return 0;
}

/* Without these the trace goes on, and lacks wakers or the functions that threads block in. */
static void probe_features(struct bpf_source *bpf)
{
	struct kernel *kernel = bpf->source.config.kernel;
	struct source_feature *features = bpf->source.features;
	union bpf_attr attr;

	bpf->preempt = preempt_layout_read(kernel);
	features[0] = (struct source_feature){ "preempt_count", bpf->preempt.interrupt_mask };
	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = (uint32_t)bpf->bundle.program_fds[SCHED_FIND_TEXT];
	attr.test.ctx_in = (uintptr_t)&bpf->sched_text;
	attr.test.ctx_size_in = sizeof(bpf->sched_text);
	kernel->bpf(kernel, BPF_PROG_TEST_RUN, &attr);
	features[1] = (struct source_feature){ "kernel_symbols", bpf->sched_text.size };
}

int bpf_source_new(const struct source_config *config, struct trace_source **out, struct error *err)
{
	struct bpf_source *bpf = calloc(1, sizeof(*bpf));
	int ret;

	if (!bpf)
		return error_nomem(err);
	bpf->source = (struct trace_source){ .ops = &bpf_ops,
					     .config = *config,
					     .resolution_ns = SLOT_RESOLUTION_NS,
					     .monotonic = true,
					     .fds = 2 * SCHED_PROGRAMS + SCHED_MAPS };
	bpf->bundle = sched_bundle;
	bpf->ring_slots = (uint32_t)(config->ring_bytes / SLOT_BYTES);
	memset(bpf->link_fds, -1, sizeof(bpf->link_fds));
	ret = slot_formats_make(&bpf->source.formats) < 0 ? error_nomem(err) : load(bpf, err);
	if (ret < 0) {
		bpf_free(&bpf->source);
		return ret;
	}
	probe_features(bpf);
	*out = &bpf->source;
	return 0;
}
