// SPDX-License-Identifier: Apache-2.0
#include "tests/support/counter_rig.h"

#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "analyze/input/reel/counts.h"
#include "tests/support/suite.h"

static void take_record(struct rig *rig, const struct record *record)
{
	if (record->type == RECORD_COUNTER) {
		rig->events[record->counter.id - 1] = record->counter;
	} else if (record->type == RECORD_ERROR) {
		rig->errors += record->error.count;
		rig->error = record->error;
		snprintf(rig->operation, sizeof(rig->operation), "%s", record->error.operation);
	} else if (record->type == RECORD_COUNTS) {
		struct rig_cgroup *cgroup = &rig->cgroups[record->counts.cgroup - 1];
		uint32_t index = record->counts.counter - 1;

		counts_to_sample(&rig->events[index], &record->counts, &cgroup->samples[index]);
		cgroup->sample_counts[index]++;
	}
}

static int take_chunk(struct chunk_sink *sink, const struct chunk *chunk)
{
	struct rig *rig = container_of(sink, struct rig, sink);
	size_t size = chunk->header.payload_bytes;
	void *payload = malloc(size + 1);
	struct record_list list = { 0 };

	ck_assert_uint_eq(ZSTD_decompress(payload, size, chunk->frame, chunk->header.frame_bytes),
			  size);
	assert_ok(record_list_decode(&list, payload, size, &rig->err), rig->err);
	for (size_t i = 0; i < list.count; i++)
		take_record(rig, &list.records[i]);
	/* The events' names point into the first chunk. */
	if (rig->key.count)
		record_list_done(&list);
	else
		rig->key = list;
	free(payload);
	return 0;
}

struct rig *rig_new(uint32_t cpus)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	ck_assert_ptr_nonnull(rig);
	rig->fake = fake_kernel_new(cpus);
	rig->sink.put = take_chunk;
	rig->config = (struct counters_config){
		.max_fds = 4096, .can_count_cgroups = true, .tracing = true, .quiet = true
	};
	return rig;
}

void rig_free(struct rig *rig)
{
	counters_free(rig->counters);
	journal_free(rig->journal);
	record_list_done(&rig->key);
	fake_kernel_free(rig->fake);
	free(rig);
}

int rig_try(struct rig *rig, const char *events)
{
	struct counters_config config = rig->config;

	config.specs = &events;
	config.spec_count = events != NULL;
	counters_free(rig->counters);
	rig->counters = NULL;
	return counters_new(&rig->fake->kernel, &config, &rig->counters, &rig->err);
}

void rig_start(struct rig *rig, const char *events)
{
	assert_ok(rig_try(rig, events), rig->err);
	ck_assert_int_eq(journal_new(&rig->sink, rig->fake->now_ns, 0, &rig->journal), 0);
	rig->observer = counters_start(rig->counters, rig->journal);
	journal_flush(rig->journal, rig->fake->now_ns, false);
}

char *rig_plan(struct rig *rig, size_t cgroups)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	counters_print_plan(rig->counters, cgroups, out);
	fclose(out);
	return text;
}

void rig_set_threads(struct rig *rig, struct rig_cgroup *cgroup, const char *tids)
{
	fake_kernel_put(rig->fake, tids, "%s/tasks", cgroup->directory);
}

struct rig_cgroup *rig_add(struct rig *rig, const char *tids)
{
	struct rig_cgroup *cgroup = &rig->cgroups[rig->cgroup_count++];

	snprintf(cgroup->directory, sizeof(cgroup->directory), "/cg/%zu", rig->cgroup_count);
	cgroup->cgroup = (struct cgroup){ .id = (uint32_t)rig->cgroup_count,
					  .inode = rig->cgroup_count + 1, /* 1 is the root's */
					  .path = cgroup->directory + strlen("/cg"),
					  .directory = cgroup->directory };
	rig_set_threads(rig, cgroup, tids);
	rig->observer->matched(rig->observer, &cgroup->cgroup);
	return cgroup;
}

void rig_remove(struct rig *rig, struct rig_cgroup *cgroup)
{
	ck_assert_int_eq(unlink(fake_kernel_path(rig->fake, "%s/tasks", cgroup->directory)), 0);
	ck_assert_int_eq(rmdir(fake_kernel_path(rig->fake, "%s", cgroup->directory)), 0);
	rig->observer->unmatched(rig->observer, &cgroup->cgroup, true);
}

void rig_open(struct rig *rig)
{
	rig->errors = 0;
	for (size_t i = 0; i < rig->cgroup_count; i++)
		memset(rig->cgroups[i].sample_counts, 0, sizeof(rig->cgroups[i].sample_counts));
	counters_open_window(rig->counters, rig->fake->now_ns);
}

void rig_run(struct rig *rig, unsigned int ms)
{
	uint64_t end_ns = rig->fake->now_ns + ms * NS_PER_MS;

	while (rig->fake->now_ns < end_ns) {
		uint64_t until_ns = min_u64(counters_deadline_ns(rig->counters), end_ns);

		fake_kernel_advance(rig->fake, sub_or_zero(until_ns, rig->fake->now_ns));
		counters_work(rig->counters);
	}
}

void rig_close(struct rig *rig, bool pause)
{
	counters_close_window(rig->counters, rig->fake->now_ns, pause);
	journal_flush(rig->journal, rig->fake->now_ns, false);
}

void rig_window(struct rig *rig, unsigned int ms, bool pause)
{
	rig_open(rig);
	rig_run(rig, ms);
	rig_close(rig, pause);
}

size_t rig_cgroup_events(struct rig *rig)
{
	size_t count = 0;

	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(rig->fake, event));)
		count += event->cgroup != NULL;
	return count;
}

void rig_put_pmu(struct fake_kernel *fake, const char *pmu, const char *file, const char *text)
{
	char line[256];

	snprintf(line, sizeof(line), "%s\n", text);
	fake_kernel_put(fake, line, "/sys/bus/event_source/devices/%s/%s", pmu, file);
}

void rig_put_hybrid(struct fake_kernel *fake)
{
	rig_put_pmu(fake, "cpu_core", "type", "4");
	rig_put_pmu(fake, "cpu_core", "cpus", "0-1");
	rig_put_pmu(fake, "cpu_core", "format/event", "config:0-7");
	rig_put_pmu(fake, "cpu_core", "events/mem-stores", "event=0xcd");
	rig_put_pmu(fake, "cpu_atom", "type", "10");
	rig_put_pmu(fake, "cpu_atom", "cpus", "2-3");
	rig_put_pmu(fake, "cpu_atom", "format/event", "config:0-7");
	rig_put_pmu(fake, "cpu_atom", "events/mem-stores", "event=0xd0");
}

void rig_put_cqm(struct fake_kernel *fake)
{
	rig_put_pmu(fake, "intel_cqm", "type", "9");
	rig_put_pmu(fake, "intel_cqm", "format/event", "config:0-7");
	rig_put_pmu(fake, "intel_cqm", "events/llc_occupancy", "event=0x01");
	rig_put_pmu(fake, "intel_cqm", "events/llc_occupancy.per-pkg", "1");
	rig_put_pmu(fake, "intel_cqm", "events/llc_occupancy.snapshot", "1");
	rig_put_pmu(fake, "intel_cqm", "events/llc_occupancy.scale", "65536");
	rig_put_pmu(fake, "intel_cqm", "events/llc_occupancy.unit", "Bytes");
}
