// SPDX-License-Identifier: Apache-2.0
/*
 * Records a simulated host.
 *
 * The file is synthetic, and says so in its host name and its trace_source. It is laid out as the
 * recorder would: a window and a chunk every second, and a key every ten. About two threads are
 * runnable for each CPU. Prints what a replay must find, as a JSON object.
 */
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/base/limits.h"
#include "format/base/units.h"
#include "tests/support/sim.h"
#include "tests/support/suite.h"
#include "tests/support/synth.h"

#define START_NS (1000 * NS_PER_S)
#define WALL_OFFSET_NS (1700000000 * (int64_t)NS_PER_S)
#define KEY_EVERY_WINDOWS 10
#define CGROUPS_PER_SLICE 32
#define PERIOD_NS (100 * NS_PER_MS)

static const char usage[] =
	"usage: sim_reel [OPTION]... FILE CPUS CGROUPS THREADS LENGTH EVENTS_PER_S [SEED]\n"
	"  --counters    count six events in each cgroup, in step with its time on a CPU\n"
	"  --quotas N    give the first N cgroups a quota of the whole host, which never throttles\n"
	"  --rotate T    go on in FILE.1, FILE.2 and so on, each T long\n"
	"  e.g. sim_reel big.reel 256 1000 50000 10s 1000000\n";

static const struct sim_counter {
	const char *name;
	const char *unit;
	uint32_t per_us; /* on a CPU */
} counters[] = {
	{ "task-clock", "ns", 1000 }, { "cycles", "", 3000 },  { "instructions", "", 4500 },
	{ "cache-misses", "", 9 },    { "branches", "", 900 }, { "branch-misses", "", 18 },
};

struct sim_turn {
	uint32_t cgroup; /* or 0 for idle */
	uint64_t since_ns;
};

struct host {
	struct sim sim;
	struct synth *synth;
	const char *path;
	uint64_t length_ns;
	uint64_t rotate_ns; /* or 0 */
	uint32_t quotas;
	bool counts;
	uint32_t counter_ids[ARRAY_SIZE(counters)];
	uint32_t *ids; /* the recording's id of each simulated cgroup */
	uint32_t *cpu_of;
	struct sim_turn *turns; /* by CPU */
	uint64_t *run_ns;	/* in this window, by simulated cgroup */
	uint64_t events, switches, waits, total_ns, cycles;
};

static struct host *host_of(struct sim *sim)
{
	return container_of(sim, struct host, sim);
}

static void name_thread(struct host *host, uint32_t tid, uint32_t cgroup)
{
	char comm[24];

	snprintf(comm, sizeof(comm), "service-%u", cgroup);
	synth_comm(host->synth, tid, comm);
}

static void start_turn(struct host *host, uint32_t cpu, uint32_t cgroup)
{
	struct sim_turn *turn = &host->turns[cpu];

	host->run_ns[turn->cgroup] += host->sim.now_ns - turn->since_ns;
	*turn = (struct sim_turn){ cgroup, host->sim.now_ns };
}

static void write_event(struct sim *sim, const struct event *event)
{
	static const enum synth_state states[] = { [SWITCH_RUNNABLE] = SYNTH_RUNNING,
						   [SWITCH_ASLEEP] = SYNTH_SLEEPING,
						   [SWITCH_DEAD] = SYNTH_DEAD };
	struct host *host = host_of(sim);
	struct synth *synth = host->synth;
	uint32_t *cpu_of = &host->cpu_of[event->tid % sim->threads];
	uint64_t now_ns = event->time_ns;

	host->events += event->type != EVENT_MEMBER;
	switch (event->type) {
	case EVENT_MEMBER:
		name_thread(host, event->tid, event->cgroup);
		break;
	case EVENT_SWITCH:
		host->switches++;
		start_turn(host, event->cpu, event->next_name);
		synth_switch(synth, event->cpu, now_ns, event->tid, states[event->state],
			     event->next_tid);
		break;
	case EVENT_WAKEUP:
		*cpu_of = event->target_cpu;
		if (event->state == WAKEUP_NEW)
			synth_wakeup_new(synth, event->cpu, now_ns, event->tid, *cpu_of);
		else
			synth_wakeup(synth, event->cpu, now_ns, event->tid, *cpu_of);
		break;
	case EVENT_MIGRATE:
		synth_migrate(synth, event->cpu, now_ns, event->tid, *cpu_of, event->target_cpu);
		*cpu_of = event->target_cpu;
		break;
	case EVENT_FORK:
		host->events++; /* a fork is two tracepoints */
		name_thread(host, event->tid, event->name);
		synth_fork(synth, event->cpu, now_ns, event->other_tid, event->tid, 0);
		break;
	default:
		synth_exit(synth, event->cpu, now_ns, event->tid);
		break;
	}
}

static void count_wait(struct sim *sim, const struct sim_wait *wait)
{
	host_of(sim)->waits++;
	host_of(sim)->total_ns += wait->end_ns - wait->start_ns;
}

static void make_cgroups(struct host *host)
{
	const struct sim *sim = &host->sim;
	char path[64];

	for (uint32_t i = 0; i < sim->cgroups; i++) {
		snprintf(path, sizeof(path), "/slice-%u/service-%u", i / CGROUPS_PER_SLICE, i + 1);
		host->ids[i] = synth_cgroup(host->synth, START_NS, path);
	}
	for (uint32_t i = 0; i < sim->threads; i++) {
		uint32_t cgroup, tid = sim_thread(sim, i, &cgroup);

		synth_place(host->synth, host->ids[cgroup - 1], tid);
	}
	for (size_t k = 0; host->counts && k < ARRAY_SIZE(counters); k++)
		host->counter_ids[k] =
			synth_counter(host->synth, START_NS, counters[k].name, counters[k].unit);
	synth_key(host->synth, START_NS);
}

static void read_quotas(struct host *host)
{
	uint64_t now_ns = host->sim.now_ns;

	for (uint32_t i = 0; i < min_u64(host->quotas, host->sim.cgroups); i++) {
		struct record_cpu_stat stat = { .cgroup = host->ids[i],
						.quota_ns = host->sim.cpus * PERIOD_NS,
						.period_ns = PERIOD_NS,
						.periods = (now_ns - START_NS) / PERIOD_NS };

		synth_record_once(host->synth,
				  &(struct record){ RECORD_CPU_STAT, now_ns, .cpu_stat = stat });
	}
}

static void read_counters(struct host *host)
{
	for (uint32_t cpu = 0; cpu < host->sim.cpus; cpu++)
		start_turn(host, cpu, host->turns[cpu].cgroup);
	for (uint32_t i = 0; i < host->sim.cgroups; i++) {
		for (size_t k = 0; k < ARRAY_SIZE(counters); k++) {
			uint64_t count = host->run_ns[i + 1] * counters[k].per_us / 1000;
			/* A cgroup's counter is enabled while the cgroup runs. */
			struct reading reading = { 0, count, host->run_ns[i + 1],
						   host->run_ns[i + 1] };

			synth_reading(host->synth, host->sim.now_ns, host->ids[i],
				      host->counter_ids[k], &reading);
			host->cycles += strcmp(counters[k].name, "cycles") ? 0 : count;
		}
		host->run_ns[i + 1] = 0;
	}
}

static void end_window(struct host *host, uint64_t window)
{
	uint64_t now_ns = host->sim.now_ns, length_ns = window * NS_PER_S;
	bool goes_on = now_ns < START_NS + host->length_ns;
	char path[PATH_MAX];

	if (host->counts)
		read_counters(host);
	read_quotas(host);
	synth_window_close(host->synth, now_ns);
	if (goes_on && host->rotate_ns && length_ns % host->rotate_ns == 0) {
		snprintf(path, sizeof(path), "%s.%" PRIu64, host->path,
			 length_ns / host->rotate_ns);
		synth_rotate(host->synth, now_ns, path);
	} else if (goes_on && window % KEY_EVERY_WINDOWS == 0) {
		synth_key(host->synth, now_ns);
	} else {
		synth_flush(host->synth, now_ns);
	}
}

static void record(struct host *host)
{
	struct sim *sim = &host->sim;
	uint64_t end_ns = START_NS + host->length_ns;

	read_quotas(host);
	for (uint64_t window = 1; sim->now_ns < end_ns; window++) {
		synth_window_open(host->synth, sim->now_ns);
		sim_run(sim, min_u64(end_ns, START_NS + window * NS_PER_S));
		sim->now_ns++;
		end_window(host, window);
	}
	synth_finish(host->synth, sim->now_ns);
}

/* Returns 0 for anything but a number from 1 to @max. */
static uint32_t number(const char *text, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	return *end || value > max ? 0 : (uint32_t)value;
}

static bool parse_options(int argc, char **argv, struct host *host)
{
	static const struct option options[] = { { "counters", no_argument, NULL, 'c' },
						 { "quotas", required_argument, NULL, 'q' },
						 { "rotate", required_argument, NULL, 'r' },
						 { 0 } };
	struct error err;
	int opt;

	while ((opt = getopt_long(argc, argv, "", options, NULL)) != -1) {
		host->counts |= opt == 'c';
		if (opt == '?' || (opt == 'q' && !(host->quotas = number(optarg, 100000))) ||
		    (opt == 'r' && units_parse_duration(optarg, &host->rotate_ns, &err) < 0))
			return false;
	}
	return true;
}

/* @argv[1] is the file. */
static bool parse(int argc, char **argv, struct host *host)
{
	struct sim *sim = &host->sim;
	struct error err;
	uint32_t rate;

	if (argc < 7 || argc > 8 || units_parse_duration(argv[5], &host->length_ns, &err) < 0)
		return false;
	host->path = argv[1];
	sim->cpus = number(argv[2], LIMIT_CPUS);
	sim->cgroups = number(argv[3], 100000);
	sim->threads = number(argv[4], 1000000);
	rate = number(argv[6], NS_PER_S);
	sim->seed = argc == 8 ? number(argv[7], UINT32_MAX) : 1;
	if (!sim->cpus || !sim->cgroups || !sim->threads || !rate || !sim->seed)
		return false;
	/* A step takes from 1 ns to this long. */
	sim->step_ns = 2 * NS_PER_S / rate;
	sim->busy_percent = (uint32_t)min_u64(90, max_u64(1, 200 * sim->cpus / sim->threads));
	return true;
}

int main(int argc, char **argv)
{
	struct host host = { .sim = { .start_ns = START_NS,
				      .exit_percent = 2,
				      .event = write_event,
				      .wait = count_wait } };

	if (!parse_options(argc, argv, &host) ||
	    !parse(argc - optind + 1, argv + optind - 1, &host)) {
		fputs(usage, stderr);
		return STATUS_USAGE;
	}
	host.ids = calloc(host.sim.cgroups, sizeof(*host.ids));
	host.cpu_of = calloc(host.sim.threads, sizeof(*host.cpu_of));
	host.turns = calloc(host.sim.cpus, sizeof(*host.turns));
	host.run_ns = calloc(host.sim.cgroups + 1, sizeof(*host.run_ns));
	if (!host.ids || !host.cpu_of || !host.turns || !host.run_ns)
		abort();
	host.synth = synth_new(&(struct synth_options){ .path = host.path,
							.host = "synthetic",
							.run = (uint32_t)host.sim.seed,
							.cpus = host.sim.cpus,
							.start_ns = START_NS,
							.drain_ns = 100 * NS_PER_MS,
							.wall_offset_ns = WALL_OFFSET_NS });
	sim_start(&host.sim);
	make_cgroups(&host);
	record(&host);
	sim_done(&host.sim);
	free(host.ids);
	free(host.cpu_of);
	free(host.turns);
	free(host.run_ns);
	printf("{\"events\": %" PRIu64 ", \"switches\": %" PRIu64 ", \"waits\": %" PRIu64
	       ", \"total_ns\": %" PRIu64 ", \"cycles\": %" PRIu64 "}\n",
	       host.events, host.switches, host.waits, host.total_ns, host.cycles);
	return STATUS_OK;
}
