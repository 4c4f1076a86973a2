// SPDX-License-Identifier: Apache-2.0
/*
 * extreme_reel SHAPE N FILE: a synthetic recording that has N of something, and little else. Most
 * shapes also have N of a second thing, to show any cost that is the product of the two.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "format/base/hash.h"
#include "format/base/intmap.h"
#include "format/base/limits.h"
#include "format/lane.h"
#include "format/writer.h"
#include "tests/support/synth.h"

#define START_NS NS_PER_S
#define WALL_OFFSET_NS (1700000000 * (int64_t)NS_PER_S)
#define FIRST_TID 100
#define READING_CPUS 8

static struct synth *synth;
static uint64_t now_ns = START_NS;
static uint32_t last_id = SYNTH_ROOT;

/* Time passes, and now and then a chunk ends. */
static uint64_t tick(void)
{
	static uint32_t ticks;

	now_ns += 10 * NS_PER_US;
	if (++ticks % 4096 == 0)
		synth_flush(synth, now_ns);
	return now_ns;
}

static void add(struct record record)
{
	record.time_ns = tick();
	synth_record_once(synth, &record);
}

static uint32_t add_cgroup(uint32_t parent, const char *above, uint64_t kernel_id)
{
	char path[LIMIT_PATH_BYTES];

	snprintf(path, sizeof(path), "%s/%u", above, ++last_id);
	add((struct record){ RECORD_CGROUP,
			     .cgroup = { last_id, parent, .kernel_id = kernel_id, .path = path } });
	return last_id;
}

static void add_member(uint32_t cgroup, uint32_t tid)
{
	add((struct record){ RECORD_MEMBERS, .members = { cgroup, 0, now_ns, 1, &tid, 0 } });
}

static void add_container(uint32_t tid)
{
	add_member(add_cgroup(SYNTH_ROOT, "", 0), tid);
}

static void take_turn(uint32_t cpu, uint32_t tid)
{
	synth_wakeup(synth, cpu, tick(), tid, cpu);
	synth_switch(synth, cpu, tick(), 0, SYNTH_RUNNING, tid);
	synth_switch(synth, cpu, tick(), tid, SYNTH_SLEEPING, 0);
}

static void next_window(void)
{
	synth_window_close(synth, tick());
	synth_window_open(synth, now_ns);
}

static void windows(uint32_t n)
{
	for (uint32_t i = 0; i < n; i++) {
		take_turn(0, FIRST_TID);
		next_window();
	}
}

static void cgroups(uint32_t n)
{
	for (uint32_t i = 0; i < n; i++)
		add_container(FIRST_TID + i);
}

/* Each cgroup is busy in one window. */
static void cgroups_windows(uint32_t n)
{
	uint32_t counter = synth_counter(synth, now_ns, "cycles", "");

	cgroups(n);
	for (uint32_t i = 0; i < n; i++) {
		take_turn(0, FIRST_TID + i);
		synth_count(synth, now_ns, SYNTH_ROOT + 1 + i, counter, 1);
		next_window();
	}
}

/* Each cgroup counts one event of many. */
static void cgroups_events(uint32_t n)
{
	uint32_t events = (uint32_t)min_u64(max_u64(n / 10, 1), LIMIT_COUNTER_EVENTS);
	char name[16];

	cgroups(n);
	for (uint32_t i = 0; i < events; i++) {
		snprintf(name, sizeof(name), "r%x", i);
		synth_counter(synth, tick(), name, "");
	}
	for (uint32_t i = 0; i < n; i++)
		synth_count(synth, tick(), SYNTH_ROOT + 1 + i, 1 + i % max_u64(events, 1), 1);
}

/* The ids are the highest that there are. */
static void churn(uint32_t n)
{
	last_id = UINT32_MAX - n;
	for (uint32_t i = 0; i < n; i++) {
		add_container(FIRST_TID);
		take_turn(0, FIRST_TID);
		add((struct record){ RECORD_CGROUP_GONE, .gone.id = last_id });
		now_ns += NS_PER_MS;
	}
}

static void depth(uint32_t n)
{
	char path[LIMIT_PATH_BYTES] = "", *end = path;

	while (n-- && end < path + sizeof(path) - 16) {
		add_cgroup(last_id, path, 0);
		end += sprintf(end, "/%u", last_id);
	}
	add_member(last_id, FIRST_TID);
}

static void deep_windows(uint32_t n)
{
	depth(LIMIT_CGROUP_DEPTH);
	windows(n);
}

static void threads(uint32_t n)
{
	for (uint32_t i = 0; i < n; i++)
		add_member(SYNTH_ROOT, FIRST_TID + i);
	for (uint32_t i = 0; i < n && n <= LIMIT_LIVE_THREADS; i++)
		take_turn(0, FIRST_TID + i);
}

static void gaps(uint32_t n)
{
	for (uint32_t i = 0; i < n; i++) {
		take_turn(0, FIRST_TID);
		synth_loss(synth, &(struct trace_loss){ 1, LOSS_RING_FULL, tick(), now_ns + 1, 1 });
		next_window();
	}
}

/* As many CPUs, up to the limit, and as many windows with a pause after each. */
static void cpus_pauses(uint32_t n)
{
	for (uint32_t i = 0; i < n; i++) {
		take_turn(i % LIMIT_CPUS, FIRST_TID);
		synth_window_close(synth, tick());
		synth_pause(synth, now_ns);
		now_ns += NS_PER_MS;
		synth_resume(synth, now_ns);
		synth_window_open(synth, now_ns);
	}
}

/* Every CPU runs a cgroup of its own through windows in which nothing happens. */
static void spinners(uint32_t n)
{
	cgroups(n);
	for (uint32_t i = 0; i < n; i++)
		synth_switch(synth, i, tick(), 0, SYNTH_RUNNING, FIRST_TID + i);
	for (uint32_t i = 0; i < n; i++)
		next_window();
}

/* All cgroups queue for one CPU, so each waits for all that are ahead of it. */
static void crowd(uint32_t n)
{
	cgroups(n);
	for (uint32_t i = 0; i < n; i++)
		synth_wakeup(synth, 0, tick(), FIRST_TID + i, 0);
	for (uint32_t i = 0; i < n; i++)
		synth_switch(synth, 0, tick(), i ? FIRST_TID + i - 1 : 0, SYNTH_SLEEPING,
			     FIRST_TID + i);
}

/* Tids that all have their place in the first 1/32 of a fresh map of any size up to 2^19. */
static void colliding_tids(uint32_t n)
{
	struct intmap map = { .capacity = 1 << 19 };

	for (uint32_t tid = FIRST_TID; n && tid < LIMIT_TID; tid++) {
		if (intmap_home(&map, tid) < map.capacity / 32) {
			take_turn(0, tid);
			n--;
		}
	}
}

/* Records that are as long as can be, and all alike, so that each takes three bytes. */
static void long_records(uint32_t n)
{
	static uint8_t record[TRACE_MAX_RECORD_BYTES];

	memset(record, 0xff, sizeof(record));
	for (uint32_t i = 0; i < n; i++)
		synth_raw(synth, 0, ++now_ns, record, sizeof(record));
}

static void facts(uint32_t n)
{
	static char value[LIMIT_LINE_BYTES];
	char key[16];

	memset(value, 'x', sizeof(value) - 1);
	for (uint32_t i = 0; i < n; i++) {
		snprintf(key, sizeof(key), "fact%u", i);
		synth_fact(synth, tick(), key, value);
	}
}

/* A turn, another N years later, and the window's end after as many again. */
static void future(uint32_t n)
{
	for (int i = 0; i < 2; i++) {
		take_turn(0, FIRST_TID);
		synth_switch(synth, 1, now_ns, i ? FIRST_TID + 1 : 0, SYNTH_SLEEPING,
			     FIRST_TID + 1 + i);
		now_ns += n * NS_PER_S * 365 * 86400;
	}
}

static struct synth *start(const char *path, uint32_t run)
{
	struct synth *started = synth_new(&(struct synth_options){
		path, .run = run, .start_ns = now_ns, .wall_offset_ns = WALL_OFFSET_NS });

	synth_window_open(started, now_ns);
	return started;
}

/* As cat would join them. */
static void write_runs(uint32_t n, const char *path)
{
	FILE *out = fopen(path, "w");
	char part[LIMIT_PATH_BYTES], data[1 << 16];

	snprintf(part, sizeof(part), "%s.part", path);
	for (uint32_t run = 0; out && run < n; run++) {
		FILE *in;

		synth = start(part, run);
		add_container(FIRST_TID);
		take_turn(0, FIRST_TID);
		synth_finish(synth, tick());
		in = fopen(part, "r");
		if (!in)
			abort();
		fwrite(data, 1, fread(data, 1, sizeof(data), in), out);
		fclose(in);
		unlink(part);
	}
	if (!out || fclose(out))
		abort();
}

struct bare_file {
	struct chunk_sink sink;
	struct writer *writer;
};

static int put_chunk(struct chunk_sink *sink, const struct chunk *chunk)
{
	struct error err;

	return writer_put(container_of(sink, struct bare_file, sink)->writer, chunk, &err);
}

static int seal(struct lane *lane, const struct record_encoder *encoder, uint8_t flags)
{
	return lane_put(lane, &(struct lane_batch){ .payload = encoder->payload.data,
						    .size = encoder->payload.size,
						    .items = encoder->items,
						    .flags = flags,
						    .first_ns = encoder->first_ns,
						    .last_ns = encoder->last_ns,
						    .until_ns = now_ns + NS_PER_MS,
						    .wall_offset_ns = WALL_OFFSET_NS });
}

/*
 * A state lane with N windows or N short-lived cgroups, which can be written fast. Each comes with
 * a counter's readings on so many @cpus, if any.
 */
static void write_bare(bool cgroups, uint32_t cpus, uint32_t n, const char *path)
{
	struct bare_file file = { .sink = { put_chunk } };
	struct record root = { RECORD_CGROUP, now_ns, .cgroup = { SYNTH_ROOT, .path = "/" } };
	struct record_encoder encoder = { 0 };
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	struct reading readings[READING_CPUS];
	struct lane *lane;

	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		readings[cpu] = (struct reading){ .cpu = cpu,
						  .value = 1000000 + cpu,
						  .enabled_ns = NS_PER_MS / 2,
						  .running_ns = NS_PER_MS / 2 };
	if (writer_new(fd, &(struct reel_identity){ 0 }, 0, &file.writer) ||
	    lane_new(CHUNK_STATE, &file.sink, &lane) || record_encode(&encoder, &root))
		abort();
	lane_resume(lane, now_ns);
	for (uint32_t i = 1; i <= n; i++, now_ns += NS_PER_MS) {
		struct record open = { RECORD_WINDOW_OPEN, now_ns, .window.start_ns = now_ns };
		struct record shut = { RECORD_WINDOW_CLOSE, now_ns + NS_PER_MS / 2,
				       .window = { now_ns, true } };
		struct record born = { RECORD_CGROUP, now_ns,
				       .cgroup = { i + 1, SYNTH_ROOT, .first_ns = now_ns,
						   .path = "/a" } };
		struct record gone = { RECORD_CGROUP_GONE, now_ns, .gone.id = i + 1 };
		struct record counts = { RECORD_COUNTS, now_ns,
					 .counts = { .cgroup = SYNTH_ROOT,
						     .counter = 1,
						     .start_ns = now_ns,
						     .count = cpus,
						     .readings = readings } };

		if (record_encode(&encoder, cgroups ? &born : &open) ||
		    (cpus && record_encode(&encoder, &counts)) ||
		    record_encode(&encoder, cgroups ? &gone : &shut))
			abort();
		if (i % 4096 && i < n)
			continue;
		if (seal(lane, &encoder,
			 (i <= 4096 ? CHUNK_KEYFRAME : 0) | (i == n ? CHUNK_LAST : 0)))
			abort();
		record_encoder_clear(&encoder);
	}
	record_encoder_done(&encoder);
	lane_free(lane);
	writer_free(file.writer);
	close(fd);
}

/* A sound run, then a chunk of N bytes, of which one in @every is not 0, with true checksums. */
static void write_large_chunk(uint32_t n, uint32_t every, const char *path)
{
	size_t room = ZSTD_compressBound(n);
	uint8_t *payload = calloc(1, n + room);
	struct chunk chunk = { { .kind = CHUNK_STATE, .payload_bytes = n }, payload + n };
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	struct writer *writer;
	struct error err;
	int fd;

	synth_finish(start(path, 0), tick());
	fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (!payload || !zstd || writer_new(fd, &(struct reel_identity){ 0 }, 0, &writer))
		abort();
	for (uint32_t i = 0; i < n; i += every)
		payload[i] = (uint8_t)hash_keyed(payload + n, &i, sizeof(i));
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	chunk.header.frame_bytes = (uint32_t)ZSTD_compress2(zstd, payload + n, room, payload, n);
	if (writer_put(writer, &chunk, &err))
		abort();
	writer_free(writer);
	close(fd);
	ZSTD_freeCCtx(zstd);
	free(payload);
}

static bool write_shape(const char *shape, uint32_t n, const char *path)
{
	static const struct {
		const char *name;
		void (*write)(uint32_t n);
	} shapes[] = {
		{ "windows", windows },
		{ "cgroups", cgroups },
		{ "cgroups-windows", cgroups_windows },
		{ "cgroups-events", cgroups_events },
		{ "churn", churn },
		{ "depth", depth },
		{ "deep-windows", deep_windows },
		{ "threads", threads },
		{ "gaps", gaps },
		{ "cpus-pauses", cpus_pauses },
		{ "spinners", spinners },
		{ "crowd", crowd },
		{ "colliding-tids", colliding_tids },
		{ "long-records", long_records },
		{ "facts", facts },
		{ "future", future },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		if (!strcmp(shape, shapes[i].name)) {
			synth = start(path, 0);
			shapes[i].write(n);
			synth_finish(synth, tick());
			return true;
		}
	}
	return false;
}

int main(int argc, char **argv)
{
	const char *shape = argc == 4 ? argv[1] : "";
	uint32_t n = argc == 4 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;

	if (!strcmp(shape, "runs")) {
		write_runs(n, argv[3]);
	} else if (!strcmp(shape, "bare-windows") || !strcmp(shape, "bare-cgroups")) {
		write_bare(!strcmp(shape, "bare-cgroups"), 0, n, argv[3]);
	} else if (!strcmp(shape, "counted-windows")) {
		write_bare(false, READING_CPUS, n, argv[3]);
	} else if (!strcmp(shape, "chunk") || !strcmp(shape, "bomb")) {
		write_large_chunk(n, !strcmp(shape, "chunk") ? 16 : n, argv[3]);
	} else if (argc != 4 || !write_shape(shape, n, argv[3])) {
		fputs("usage: extreme_reel SHAPE N FILE\n", stderr);
		return STATUS_USAGE;
	}
	return STATUS_OK;
}
