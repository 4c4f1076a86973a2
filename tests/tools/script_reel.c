// SPDX-License-Identifier: Apache-2.0
/*
 * Writes the synthetic recording that stdin describes; tests/script.py is its other half. A step
 * is a verb, a time and the verb's arguments, separated by tabs and ended by a NUL.
 *
 *	script_reel FILE HOST RUN START_NS WALL_OFFSET_NS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/synth.h"

static char *rest;

static const char *word(void)
{
	return rest ? strsep(&rest, "\t") : "";
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 10);
}

static void write_counter(struct synth *synth, uint64_t now_ns)
{
	struct record record = { .type = RECORD_COUNTER, .time_ns = now_ns };

	record.counter.id = number();
	record.counter.flags = number();
	record.counter.name = word();
	record.counter.unit = word();
	record.counter.scale = word();
	synth_record(synth, &record);
}

static void write_counts(struct synth *synth, uint64_t now_ns)
{
	struct record record = { .type = RECORD_COUNTS, .time_ns = now_ns };
	struct reading reading = { 0 };

	record.counts.cgroup = number();
	record.counts.counter = number();
	record.counts.status = number();
	record.counts.origin = number();
	record.counts.self_only = number();
	record.counts.start_ns = number();
	record.counts.end_ns = now_ns;
	reading.value = number();
	reading.enabled_ns = number();
	reading.running_ns = number();
	record.counts.count = record.counts.status <= COUNTS_PARTIAL;
	record.counts.readings = &reading;
	synth_record(synth, &record);
}

static bool play_trace(struct synth *synth, const char *verb, uint64_t now_ns)
{
	uint64_t a = number(), b = number(), c = number(), d = number();

	if (!strcmp(verb, "switch"))
		synth_switch(synth, a, now_ns, b, c, d);
	else if (!strcmp(verb, "wakeup"))
		synth_wakeup(synth, a, now_ns, b, a);
	else if (!strcmp(verb, "fork"))
		synth_fork(synth, a, now_ns, b, c, d);
	else if (!strcmp(verb, "exit"))
		synth_exit(synth, a, now_ns, b);
	else if (!strcmp(verb, "attach"))
		synth_attach(synth, a, now_ns, b, c);
	else if (!strcmp(verb, "pause"))
		synth_pause(synth, now_ns);
	else if (!strcmp(verb, "resume"))
		synth_resume(synth, now_ns);
	else if (!strcmp(verb, "drop"))
		synth_drop(synth, a);
	else if (!strcmp(verb, "member"))
		synth_member(synth, now_ns, a, b);
	else if (!strcmp(verb, "loss"))
		synth_loss(synth, &(struct trace_loss){ a, LOSS_RING_FULL, now_ns, b, c });
	else if (!strcmp(verb, "gone"))
		synth_cgroup_gone(synth, now_ns, a);
	else if (!strcmp(verb, "wall"))
		synth_wall_offset(synth, (int64_t)a);
	else if (!strcmp(verb, "open"))
		synth_window_open(synth, now_ns);
	else if (!strcmp(verb, "close"))
		synth_window_close(synth, now_ns);
	else if (!strcmp(verb, "flush"))
		synth_flush(synth, now_ns);
	else if (!strcmp(verb, "key"))
		synth_key(synth, now_ns);
	else
		return false;
	return true;
}

static bool play(struct synth *synth, const char *verb, uint64_t now_ns)
{
	if (!strcmp(verb, "cgroup")) {
		synth_cgroup(synth, now_ns, rest);
	} else if (!strcmp(verb, "comm")) {
		uint32_t tid = number();

		synth_comm(synth, tid, rest);
	} else if (!strcmp(verb, "rotate")) {
		synth_rotate(synth, now_ns, rest);
	} else if (!strcmp(verb, "counter")) {
		write_counter(synth, now_ns);
	} else if (!strcmp(verb, "counts")) {
		write_counts(synth, now_ns);
	} else {
		return play_trace(synth, verb, now_ns);
	}
	return true;
}

int main(int argc, char **argv)
{
	struct synth *synth;
	uint64_t now_ns = 0;
	char *line = NULL;
	size_t size = 0;
	bool known = true;

	if (argc != 6)
		return STATUS_USAGE;
	synth = synth_new(&(struct synth_options){ .path = argv[1],
						   .host = argv[2],
						   .run = strtoul(argv[3], NULL, 10),
						   .start_ns = strtoull(argv[4], NULL, 10),
						   .wall_offset_ns = strtoll(argv[5], NULL, 10) });
	while (known && getdelim(&line, &size, '\0', stdin) > 0) {
		const char *verb;

		rest = line;
		verb = word();
		now_ns = number();
		known = !strcmp(verb, "end") || play(synth, verb, now_ns);
	}
	synth_finish(synth, now_ns);
	free(line);
	return known ? STATUS_OK : STATUS_USAGE;
}
