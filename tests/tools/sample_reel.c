// SPDX-License-Identifier: Apache-2.0
/*
 * sample_reel KERNEL big|little FILE...: a small synthetic run with two seconds in each file, for
 * the tests of info, verify and dump. KERNEL is the number of an enum synth_kernel, and of the run.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/synth.h"

#define START_NS (10 * NS_PER_S)
#define WALL_OFFSET_NS (1700000000 * (int64_t)NS_PER_S)

static void write_second(struct synth *synth, uint64_t at_ns, uint32_t cgroup, uint32_t counter)
{
	synth_window_open(synth, at_ns);
	synth_wakeup(synth, 0, at_ns + 1000, 100, 1);
	synth_switch(synth, 1, at_ns + 3000, 0, SYNTH_RUNNING, 100);
	synth_attach(synth, 1, at_ns + 4000, 100, cgroup);
	synth_switch(synth, 1, at_ns + 9000, 100, SYNTH_BLOCKED, 0);
	synth_count(synth, at_ns + NS_PER_S, cgroup, counter, 6000);
	synth_window_close(synth, at_ns + NS_PER_S);
}

int main(int argc, char **argv)
{
	uint32_t kernel = argc < 4 ? SYNTH_KERNELS : (uint32_t)strtoul(argv[1], NULL, 10);
	uint64_t now_ns = START_NS;
	uint32_t cgroup, counter;
	struct synth *synth;

	if (kernel >= SYNTH_KERNELS) {
		fputs("usage: sample_reel KERNEL big|little FILE...\n", stderr);
		return STATUS_USAGE;
	}
	synth = synth_new(&(struct synth_options){ .path = argv[3],
						   .host = "web1",
						   .run = kernel,
						   .start_ns = now_ns,
						   .wall_offset_ns = WALL_OFFSET_NS,
						   .kernel = kernel,
						   .big_endian = !strcmp(argv[2], "big"),
						   .short_longs = !strcmp(argv[2], "big") });
	cgroup = synth_cgroup(synth, now_ns, "/a \"b\"\n\033[2J\xff\\");
	counter = synth_counter(synth, now_ns, "task-clock", "ns");
	synth_fact(synth, now_ns, "odd\033[1m", "\033]0;title\a");
	synth_member(synth, now_ns, cgroup, 100);
	synth_comm(synth, 100, "=w\"\033\xc3\xa9");
	synth_raw(synth, 0, now_ns + 1, "\x07\x07\xab\xcd", 4);
	synth_loss(synth, &(struct trace_loss){ 0, LOSS_RING_FULL, now_ns + 2, now_ns + 5, 42 });
	for (int i = 3; i < argc; i++, now_ns += 2 * NS_PER_S) {
		if (i > 3)
			synth_rotate(synth, now_ns, argv[i]);
		write_second(synth, now_ns, cgroup, counter);
		synth_flush(synth, now_ns + NS_PER_S);
		write_second(synth, now_ns + NS_PER_S, cgroup, counter);
	}
	synth_finish(synth, now_ns);
	return STATUS_OK;
}
