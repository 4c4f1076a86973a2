// SPDX-License-Identifier: Apache-2.0
#include "tests/support/synth.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/base/intmap.h"
#include "format/base/limits.h"
#include "format/writer.h"
#include "record/output/journal.h"
#include "tests/support/synth_layout.h"

#define must(condition) ((condition) ? (void)0 : give_up(#condition))

struct comm {
	char text[16];
};

struct synth {
	struct synth_options options;
	struct chunk_sink sink;
	struct reel_identity identity;
	int fd;
	uint32_t files;
	struct writer *writer;
	struct journal *journal;
	struct lane *lane;
	struct trace_encoder *encoder;
	struct buf *rings; /* for each CPU, with drain_ns */
	uint64_t drained_ns;
	bool paused;
	bool dropping;
	uint64_t deaf_cpus;
	bool window_is_open;
	uint64_t window_ns;
	uint32_t cgroups;
	uint32_t counters;
	struct record_list *kept; /* one record each, for keys to restate */
	size_t kept_count;
	size_t kept_capacity;
	struct intmap homes;   /* tid to cgroup */
	struct intmap comms;   /* tid to struct comm */
	struct intmap running; /* CPU to tid */
	struct error err;
};

static _Noreturn void give_up(const char *what)
{
	fprintf(stderr, "synth: failed: %s (%s)\n", what, strerror(errno));
	abort();
}

static uint32_t map_get(const struct intmap *map, uint32_t key)
{
	const struct intmap_entry *entry = intmap_find(map, key);

	return entry ? (uint32_t)entry->value : 0;
}

static void map_set(struct intmap *map, uint32_t key, uint32_t value)
{
	struct intmap_entry *entry = intmap_obtain(map, key);

	must(entry);
	entry->value = value;
}

static int put_chunk(struct chunk_sink *sink, const struct chunk *chunk)
{
	struct synth *synth = container_of(sink, struct synth, sink);

	if (synth->dropping)
		return -ENOBUFS;
	must(writer_put(synth->writer, chunk, &synth->err) == 0);
	return 0;
}

static void open_file(struct synth *synth, const char *path)
{
	synth->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	must(synth->fd >= 0);
	must(writer_new(synth->fd, &synth->identity, synth->files++, &synth->writer) == 0);
}

static void close_file(struct synth *synth)
{
	writer_free(synth->writer);
	must(close(synth->fd) == 0);
}

static struct record *kept_cgroup(struct synth *synth, uint32_t id, const char *path)
{
	for (size_t i = 0; i < synth->kept_count; i++) {
		struct record *record = synth->kept[i].records;

		if (record && record->type == RECORD_CGROUP &&
		    (path ? record->cgroup.role == TREE_NAMES &&
				     !strcmp(record->cgroup.path, path) :
			    record->cgroup.id == id))
			return record;
	}
	return NULL;
}

/* The slot of the cgroup @id, or a new one. */
static struct record_list *kept_slot(struct synth *synth, uint32_t id)
{
	const struct record *old = id ? kept_cgroup(synth, id, NULL) : NULL;

	for (size_t i = 0; old && i < synth->kept_count; i++)
		if (synth->kept[i].records == old)
			return &synth->kept[i];
	must(array_reserve(&synth->kept, &synth->kept_capacity, synth->kept_count + 1) == 0);
	return &synth->kept[synth->kept_count++];
}

static void keep(struct synth *synth, const struct record *record, uint32_t cgroup)
{
	struct record_encoder encoder = { 0 };

	must(record_encode(&encoder, record) == 0);
	must(record_list_decode(kept_slot(synth, cgroup), encoder.payload.data,
				encoder.payload.size, &synth->err) == 0);
	record_encoder_done(&encoder);
}

static void set_home(struct synth *synth, uint32_t tid, uint32_t cgroup)
{
	const struct record *record = kept_cgroup(synth, cgroup, NULL);

	if (record && record->cgroup.role == TREE_NAMES)
		map_set(&synth->homes, tid, cgroup);
}

void synth_record(struct synth *synth, const struct record *record)
{
	must(!record_bad_field(record));
	if (record->type == RECORD_FACT) {
		journal_fact(synth->journal, record->time_ns, record->fact.key, record->fact.value);
		return;
	}
	journal_add(synth->journal, record);
	switch (record->type) {
	case RECORD_COUNTER:
		synth->counters = (uint32_t)max_u64(synth->counters, record->counter.id);
		/* fall through */
	case RECORD_FORMAT:
	case RECORD_TREE:
		keep(synth, record, 0);
		break;
	case RECORD_CGROUP:
		synth->cgroups = (uint32_t)max_u64(synth->cgroups, record->cgroup.id);
		keep(synth, record, record->cgroup.id);
		break;
	case RECORD_CGROUP_GONE:
		record_list_done(kept_slot(synth, record->gone.id));
		break;
	case RECORD_MEMBERS:
		for (uint32_t i = 0; i < record->members.count; i++)
			set_home(synth, record->members.tids[i], record->members.cgroup);
		break;
	case RECORD_SIGHTING:
		set_home(synth, record->sighting.tid, record->sighting.cgroup);
		break;
	case RECORD_WINDOW_OPEN:
	case RECORD_WINDOW_CLOSE:
		synth->window_is_open = record->type == RECORD_WINDOW_OPEN;
		synth->window_ns = record->window.start_ns;
		break;
	default:
		break;
	}
}

void synth_record_once(struct synth *synth, const struct record *record)
{
	must(!record_bad_field(record));
	journal_add(synth->journal, record);
}

void synth_fact(struct synth *synth, uint64_t now_ns, const char *key, const char *value)
{
	journal_fact(synth->journal, now_ns, key, value);
}

static uint32_t add_cgroup(struct synth *synth, uint64_t now_ns, const char *path, uint32_t parent,
			   bool matched)
{
	uint32_t id = synth->cgroups + 1;

	synth_record(synth, &(struct record){ RECORD_CGROUP, now_ns,
					      .cgroup = { id, parent, TREE_NAMES, matched, id,
							  now_ns, path } });
	return id;
}

uint32_t synth_cgroup(struct synth *synth, uint64_t now_ns, const char *path)
{
	char above[LIMIT_PATH_BYTES + 1];
	uint32_t parent = SYNTH_ROOT;

	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		const struct record *known;

		snprintf(above, sizeof(above), "%.*s", (int)(slash - path), path);
		known = kept_cgroup(synth, 0, above);
		parent = known ? known->cgroup.id : add_cgroup(synth, now_ns, above, parent, false);
	}
	return add_cgroup(synth, now_ns, path, parent, true);
}

void synth_cgroup_gone(struct synth *synth, uint64_t now_ns, uint32_t cgroup)
{
	synth_record(synth, &(struct record){ RECORD_CGROUP_GONE, now_ns, .gone = { cgroup } });
}

uint32_t synth_counter(struct synth *synth, uint64_t now_ns, const char *name, const char *unit)
{
	synth_record(synth,
		     &(struct record){ RECORD_COUNTER, now_ns,
				       .counter = { synth->counters + 1, 0, name, unit, "" } });
	return synth->counters;
}

static int compare_tids(const void *a, const void *b)
{
	return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static void add_members(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t flags)
{
	uint32_t *tids = calloc(synth->homes.count + 1, sizeof(*tids)), count = 0;

	must(tids);
	intmap_for_each(entry, &synth->homes)
		if (entry->value == cgroup)
			tids[count++] = (uint32_t)intmap_key(entry);
	qsort(tids, count, sizeof(*tids), compare_tids);
	if (count || flags & MEMBERS_SCAN_END)
		journal_add(synth->journal, &(struct record){ RECORD_MEMBERS, now_ns,
							      .members = { cgroup, flags, now_ns,
									   count, tids, 0 } });
	free(tids);
}

void synth_place(struct synth *synth, uint32_t cgroup, uint32_t tid)
{
	map_set(&synth->homes, tid, cgroup);
}

void synth_member(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t tid)
{
	synth_place(synth, cgroup, tid);
	add_members(synth, now_ns, cgroup, 0);
}

void synth_scan_after_write(struct synth *synth, uint64_t now_ns, uint32_t cgroup)
{
	add_members(synth, now_ns, cgroup, MEMBERS_AFTER_WRITE);
}

void synth_window_open(struct synth *synth, uint64_t now_ns)
{
	synth_record(synth,
		     &(struct record){ RECORD_WINDOW_OPEN, now_ns, .window = { now_ns, false } });
}

static void close_window(struct synth *synth, uint64_t now_ns, bool complete)
{
	synth_record(synth, &(struct record){ RECORD_WINDOW_CLOSE, now_ns,
					      .window = { synth->window_ns, complete } });
}

void synth_window_close(struct synth *synth, uint64_t now_ns)
{
	close_window(synth, now_ns, true);
}

void synth_reading(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t counter,
		   struct reading *reading)
{
	synth_record(synth,
		     &(struct record){ RECORD_COUNTS, now_ns,
				       .counts = { cgroup, counter, COUNTS_READ, ORIGIN_CGROUP,
						   false, synth->window_ns, now_ns, 1, reading } });
}

void synth_count(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t counter,
		 uint64_t value)
{
	uint64_t window_ns = now_ns - synth->window_ns;

	synth_reading(synth, now_ns, cgroup, counter,
		      &(struct reading){ 0, value, window_ns, window_ns });
}

static void seal_chunk(struct synth *synth, uint64_t until_ns, uint8_t flags)
{
	struct lane_batch batch = { 0 };

	must(trace_encoder_finish(synth->encoder, &batch) == 0);
	batch.flags = flags;
	batch.until_ns = synth->paused ? 0 : until_ns;
	batch.wall_offset_ns = synth->options.wall_offset_ns;
	must(lane_put(synth->lane, &batch) == 0 || synth->dropping);
}

static void encode(struct synth *synth, uint32_t cpu, uint64_t now_ns, const void *data,
		   size_t size)
{
	must(trace_encoder_add(synth->encoder, cpu, now_ns, data, size) == 0);
	if (trace_encoder_is_full(synth->encoder))
		seal_chunk(synth, 0, 0);
}

static void drain(struct synth *synth)
{
	for (uint32_t cpu = 0; synth->rings && cpu < synth->options.cpus; cpu++) {
		struct cursor ring = cursor_over(synth->rings[cpu].data, synth->rings[cpu].size);

		must(!synth->rings[cpu].failed);
		while (cursor_left(&ring)) {
			uint64_t now_ns = cursor_varint(&ring), size = cursor_varint(&ring);

			encode(synth, cpu, now_ns, cursor_take(&ring, size), size);
		}
		buf_clear(&synth->rings[cpu]);
	}
}

static void seal_trace(struct synth *synth, uint64_t until_ns, uint8_t flags)
{
	drain(synth);
	seal_chunk(synth, until_ns, flags);
}

void synth_flush(struct synth *synth, uint64_t now_ns)
{
	journal_flush(synth->journal, now_ns, false);
	if (!synth->paused)
		seal_trace(synth, now_ns, 0);
}

static void restate(struct synth *synth, uint64_t now_ns)
{
	journal_begin_keyframe(synth->journal, now_ns);
	for (size_t i = 0; i < synth->kept_count; i++) {
		struct record *record = synth->kept[i].records;

		if (record) {
			record->time_ns = now_ns;
			journal_add(synth->journal, record);
		}
	}
	if (synth->window_is_open)
		journal_add(synth->journal,
			    &(struct record){ RECORD_WINDOW_OPEN, now_ns,
					      .window = { synth->window_ns, false } });
	if (!synth->paused) {
		for (uint32_t id = SYNTH_ROOT + 1; id <= synth->cgroups; id++)
			if (kept_cgroup(synth, id, NULL))
				add_members(synth, now_ns, id, MEMBERS_FULL_SCAN);
		add_members(synth, now_ns, SYNTH_ROOT, MEMBERS_FULL_SCAN | MEMBERS_SCAN_END);
	}
}

void synth_key(struct synth *synth, uint64_t now_ns)
{
	synth_flush(synth, now_ns);
	restate(synth, now_ns);
}

void synth_rotate(struct synth *synth, uint64_t now_ns, const char *path)
{
	synth_flush(synth, now_ns);
	must(writer_finish(synth->writer, &synth->err) == 0);
	close_file(synth);
	open_file(synth, path);
	restate(synth, now_ns);
}

void synth_pause(struct synth *synth, uint64_t now_ns)
{
	synth_flush(synth, now_ns);
	synth->paused = true;
}

void synth_resume(struct synth *synth, uint64_t now_ns)
{
	synth->paused = false;
	lane_resume(synth->lane, now_ns);
}

void synth_drop(struct synth *synth, bool dropping)
{
	synth->dropping = dropping;
}

void synth_deafen(struct synth *synth, uint64_t cpus)
{
	synth->deaf_cpus = cpus;
}

void synth_wall_offset(struct synth *synth, int64_t wall_offset_ns)
{
	synth->options.wall_offset_ns = wall_offset_ns;
	journal_set_wall_offset(synth->journal, wall_offset_ns);
}

uint64_t synth_offset(const struct synth *synth)
{
	return writer_size_bytes(synth->writer);
}

static void describe_host(struct synth *synth, const char *host)
{
	const struct synth_options *options = &synth->options;
	struct record record = { .type = RECORD_FORMAT, .time_ns = options->start_ns };
	char text[SYNTH_FORMAT_MAX_BYTES];

	snprintf(text, sizeof(text), "%u", options->cpus ? options->cpus : 2);
	synth_fact(synth, record.time_ns, "host", host);
	synth_fact(synth, record.time_ns, "kernel", synth_layout_encoding(options)->release);
	synth_fact(synth, record.time_ns, "cpus", text);
	synth_fact(synth, record.time_ns, "byte_order", options->big_endian ? "big" : "little");
	synth_fact(synth, record.time_ns, "trace_source", "synthetic");
	synth_fact(synth, record.time_ns, "sched", "always");
	for (int event = 0; event < SYNTH_EVENTS; event++) {
		if (!synth_layout_format(options, event, text, &record.format))
			continue;
		must(trace_encoder_learn(synth->encoder, text, &synth->err) >= 0);
		synth_record(synth, &record);
	}
	synth_record(synth, &(struct record){ RECORD_TREE, record.time_ns,
					      .tree = { TREE_NAMES, 2, 0, "" } });
	add_cgroup(synth, record.time_ns, "/", 0, false);
}

struct synth *synth_new(const struct synth_options *options)
{
	const char *host = options->host ? options->host : "synth";
	struct synth *synth = calloc(1, sizeof(*synth));
	uint64_t hash = 0;

	must(synth);
	synth->options = *options;
	synth->sink.put = put_chunk;
	for (const char *at = host; *at; at++)
		hash = (hash ^ (uint8_t)*at) * 0x100000001b3ULL;
	for (size_t i = 0; i < sizeof(hash); i++) {
		synth->identity.boot_id[i] = synth->identity.run_id[i] = (uint8_t)(hash >> 8 * i);
		synth->identity.run_id[REEL_ID_BYTES - 1 - i] =
			(uint8_t)((uint64_t)options->run >> 8 * i);
	}
	open_file(synth, options->path);
	must(journal_new(&synth->sink, options->start_ns, options->wall_offset_ns,
			 &synth->journal) == 0);
	must(lane_new(CHUNK_TRACE, &synth->sink, &synth->lane) == 0);
	must(trace_encoder_new(options->big_endian, &synth->encoder) == 0);
	lane_resume(synth->lane, options->start_ns);
	journal_begin_keyframe(synth->journal, options->start_ns);
	describe_host(synth, host);
	return synth;
}

void synth_kill(struct synth *synth)
{
	close_file(synth);
	journal_free(synth->journal);
	lane_free(synth->lane);
	trace_encoder_free(synth->encoder);
	for (size_t i = 0; i < synth->kept_count; i++)
		record_list_done(&synth->kept[i]);
	free(synth->kept);
	for (uint32_t cpu = 0; synth->rings && cpu < synth->options.cpus; cpu++)
		buf_done(&synth->rings[cpu]);
	free(synth->rings);
	intmap_for_each(entry, &synth->comms)
		free(entry->ptr);
	intmap_done(&synth->comms);
	intmap_done(&synth->homes);
	intmap_done(&synth->running);
	free(synth);
}

void synth_finish(struct synth *synth, uint64_t now_ns)
{
	if (synth->window_is_open)
		close_window(synth, now_ns, false);
	journal_flush(synth->journal, now_ns, true);
	seal_trace(synth, now_ns, CHUNK_LAST);
	must(writer_finish(synth->writer, &synth->err) == 0);
	synth_kill(synth);
}

void synth_comm(struct synth *synth, uint32_t tid, const char *comm)
{
	struct intmap_entry *entry = intmap_obtain(&synth->comms, tid);

	must(entry);
	free(entry->ptr);
	entry->ptr = strndup(comm, sizeof(struct comm) - 1);
	must(entry->ptr);
}

static const char *comm_of(struct synth *synth, uint32_t tid)
{
	struct comm comm;

	if (!intmap_get(&synth->comms, tid)) {
		snprintf(comm.text, sizeof(comm.text), "task-%u", tid);
		synth_comm(synth, tid, tid ? comm.text : "swapper");
	}
	return intmap_get(&synth->comms, tid);
}

void synth_raw(struct synth *synth, uint32_t cpu, uint64_t now_ns, const void *data, size_t size)
{
	if (!synth->options.drain_ns) {
		encode(synth, cpu, now_ns, data, size);
		return;
	}
	if (!synth->rings)
		synth->rings = calloc(synth->options.cpus, sizeof(*synth->rings));
	must(synth->rings && cpu < synth->options.cpus);
	if (now_ns >= synth->drained_ns + synth->options.drain_ns) {
		drain(synth);
		synth->drained_ns = now_ns;
	}
	buf_put_varint(&synth->rings[cpu], now_ns);
	buf_put_varint(&synth->rings[cpu], size);
	buf_put(&synth->rings[cpu], data, size);
}

void synth_loss(struct synth *synth, const struct trace_loss *loss)
{
	must(trace_encoder_add_loss(synth->encoder, loss) == 0);
}

/* The first number is the thread concerned. Its name is the first text. */
static void emit(struct synth *synth, uint32_t cpu, uint64_t now_ns, enum synth_event event,
		 struct synth_values values)
{
	uint8_t data[SYNTH_RECORD_MAX_BYTES];
	size_t size;

	if (!values.current)
		values.current = map_get(&synth->running, cpu);
	values.texts[0] = comm_of(synth, (uint32_t)values.numbers[0]);
	size = synth_layout_pack(&synth->options, event, &values, data);
	if (size && !(synth->deaf_cpus >> cpu % 64 & 1))
		synth_raw(synth, cpu, now_ns, data, size);
}

void synth_switch(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t prev,
		  enum synth_state state, uint32_t next)
{
	uint64_t bits = synth_layout_encoding(&synth->options)->states[state];

	map_set(&synth->running, cpu, prev);
	emit(synth, cpu, now_ns, SYNTH_SWITCH,
	     (struct synth_values){ prev, { prev, bits, next }, { NULL, comm_of(synth, next) } });
	map_set(&synth->running, cpu, next);
	if (state == SYNTH_DEAD)
		intmap_remove(&synth->homes, prev);
}

void synth_wakeup(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		  uint32_t target_cpu)
{
	emit(synth, cpu, now_ns, SYNTH_WAKEUP,
	     (struct synth_values){ .numbers = { tid, target_cpu } });
}

void synth_wakeup_new(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		      uint32_t target_cpu)
{
	emit(synth, cpu, now_ns, SYNTH_WAKEUP_NEW,
	     (struct synth_values){ .numbers = { tid, target_cpu } });
}

void synth_migrate(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		   uint32_t from_cpu, uint32_t to_cpu)
{
	emit(synth, cpu, now_ns, SYNTH_MIGRATE,
	     (struct synth_values){ .numbers = { tid, from_cpu, to_cpu } });
}

void synth_fork(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t parent, uint32_t child,
		uint64_t clone_flags)
{
	emit(synth, cpu, now_ns, SYNTH_NEWTASK,
	     (struct synth_values){ parent, .numbers = { child, clone_flags } });
	emit(synth, cpu, now_ns, SYNTH_FORK,
	     (struct synth_values){ parent, { parent, child }, { NULL, comm_of(synth, child) } });
	set_home(synth, child, map_get(&synth->homes, parent));
}

void synth_exec(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid, uint32_t old_tid)
{
	emit(synth, cpu, now_ns, SYNTH_EXEC,
	     (struct synth_values){ tid, .numbers = { tid, old_tid } });
	if (old_tid != tid) {
		set_home(synth, tid, map_get(&synth->homes, old_tid));
		intmap_remove(&synth->homes, old_tid);
	}
}

void synth_exit(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid)
{
	emit(synth, cpu, now_ns, SYNTH_EXIT, (struct synth_values){ tid, .numbers = { tid } });
}

void synth_attach(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid, uint32_t cgroup)
{
	const struct record *record = kept_cgroup(synth, cgroup, NULL);
	uint32_t level = 0;

	must(record);
	for (const char *at = record->cgroup.path; *at; at++)
		level += at[0] == '/' && at[1];
	emit(synth, cpu, now_ns, SYNTH_ATTACH,
	     (struct synth_values){
		     0, { tid, record->cgroup.kernel_id, level }, { NULL, record->cgroup.path } });
	set_home(synth, tid, cgroup);
}
