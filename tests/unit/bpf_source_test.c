// SPDX-License-Identifier: Apache-2.0
/* What the BPF programs make of the scheduler's tracepoints, as far as the analyzer's events. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "record/sys/kernel_types.h"
#include "tests/support/fake_bpf.h"
#include "tests/support/fake_host.h"
#include "tests/support/suite.h"
#include "tests/support/tape.h"

#define AT(ms) (FAKE_START_NS + (ms)*NS_PER_MS)
#define HARDIRQ 0x10000
#define SERVING_SOFTIRQ 0x100
#define SOFTIRQS_OFF 0x200

static struct fake_host *host;
static struct tape tape = { .detailed = true };
static struct task_struct idle, web, batch;

static void boot(uint32_t cpus)
{
	host = fake_host_new(cpus);
	host->has_bpf = true;
	idle = fake_bpf_task(0, "swapper");
	web = fake_bpf_task(100, "web");
	batch = fake_bpf_task(200, "batch");
}

static void record(const char *flags)
{
	const char *paths[] = { test_path("out.reel"), NULL };
	struct error err;

	assert_ok(fake_host_record(host, flags, paths[0], &err), err);
	fake_host_free(host);
	assert_ok(tape_play(&tape, paths), tape.err);
}

/* Has @script run early in a recording. */
static void play(void (*script)(struct fake_kernel *fake, void *arg))
{
	fake_kernel_at(host->fake, AT(100), script, NULL);
	record("-e none --time 200ms");
}

/* The events that have @word, without their times. */
static const char *events(const char *word)
{
	static char text[1 << 16];
	char *lines = tape_grep(&tape, word, true), *rest = lines, *at = text;

	*at = '\0';
	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		at += sprintf(at, "%s\n", strchr(line, ' ') + 1);
	free(lines);
	return text;
}

static size_t count(const char *word)
{
	size_t lines = 0;

	for (const char *at = events(word); (at = strchr(at, '\n')); at++)
		lines++;
	return lines;
}

/* The thread is moved once, into the only cgroup whose path has @part. */
static void assert_member(int tid, const char *part)
{
	char member[32], expected[64];

	ck_assert_uint_eq(count(part), 1);
	sprintf(member, "member %d ", tid);
	sprintf(expected, "%s%ld\n", member, strtol(events(part) + strlen("cgroup "), NULL, 10));
	ck_assert_str_eq(events(member), expected);
}

static void fire(const char *tracepoint, struct fake_context context, void *task)
{
	fake_kernel_advance(host->fake, NS_PER_US);
	fake_bpf_fire(tracepoint, &context, (__u64[4]){ (uintptr_t)task });
}

static void switch_to(struct task_struct *prev, unsigned int state, struct task_struct *next)
{
	static const char *const stack[] = { "bpf_trace_run4",	   "__schedule",
					     "io_schedule",	   "folio_wait_bit_common",
					     "schedule_work_item", NULL };

	fake_kernel_advance(host->fake, NS_PER_US);
	prev->__state = state;
	fake_bpf_switch(&(struct fake_context){ .current = prev, .stack = stack }, prev, next);
}

/* As try_to_wake_up() does it. One that is @relayed ends in an interrupt on CPU 1. */
static void wake(struct fake_context waker, struct task_struct *task, bool relayed)
{
	task->thread_info.cpu = relayed;
	task->wake_entry.u_flags = CSD_TYPE_TTWU;
	fire("sched_waking", waker, task);
	if (relayed)
		fake_bpf_fire("csd_queue_cpu", &waker,
			      (__u64[4]){ 1, 0, 0, (uintptr_t)&task->wake_entry });
	fire("sched_wakeup", relayed ? (struct fake_context){ 1, &idle, HARDIRQ, NULL } : waker,
	     task);
}

static void wakeups(struct fake_kernel *fake, void *arg)
{
	(void)fake, (void)arg;
	wake((struct fake_context){ 0, &batch, 2, NULL }, &web, false);
	wake((struct fake_context){ 0, &batch, 2 + SOFTIRQS_OFF, NULL }, &web, true);
	wake((struct fake_context){ 0, &batch, 2 + HARDIRQ, NULL }, &web, false);
	wake((struct fake_context){ 0, &batch, 2 + SERVING_SOFTIRQ, NULL }, &web, true);
	wake((struct fake_context){ 0, &idle, 2, NULL }, &web, false);
}

START_TEST(the_waker_is_a_thread_on_any_cpu_or_an_interrupt)
{
	for (int old = 0; old < 2; old++) {
		boot(2);
		fake_bpf_lack(old ? "csd_queue_cpu" : NULL);
		play(wakeups);
		ck_assert_str_eq(events(" wakeup "),
				 "wakeup 100 0 by 200\nwakeup 100 1 by 200\n"
				 "wakeup 100 0 by interrupt\nwakeup 100 1 by interrupt\n"
				 "wakeup 100 0 by interrupt\n");
	}
}
END_TEST

static void a_wakeup_on_a_new_cpu(struct fake_kernel *fake, void *arg)
{
	(void)arg;
	fake_kernel_set_online(fake, 1, true);
	wake((struct fake_context){ 0, &batch, 2, NULL }, &web, true);
	wake((struct fake_context){ 0, &batch, 2 + HARDIRQ, NULL }, &web, false);
}

START_TEST(the_waker_of_an_untraced_wakeup_is_not_left_for_the_next)
{
	boot(2);
	fake_kernel_set_online(host->fake, 1, false);
	play(a_wakeup_on_a_new_cpu);
	ck_assert_str_eq(events(" wakeup "), "wakeup 100 0 by interrupt\n");
}
END_TEST

static void wakeups_without_btf(struct fake_kernel *fake, void *arg)
{
	(void)fake, (void)arg;
	wake((struct fake_context){ 0, &batch, HARDIRQ, NULL }, &web, false);
}

static long hide_btf(struct fake_kernel *fake, const struct fake_call *call)
{
	if (call->kind == FAKE_OPEN && strstr(call->path, "/btf/"))
		return -EACCES;
	return fake_bpf_hook(fake, call);
}

START_TEST(a_waker_that_may_be_a_bystander_is_unknown)
{
	boot(2);
	host->fake->hook = hide_btf;
	play(wakeups_without_btf);
	ck_assert_str_eq(events(" wakeup "), "wakeup 100 0 by 0\n");
	assert_contains(events("feature.preempt_count"), "=no");
}
END_TEST

static void states(struct fake_kernel *fake, void *arg)
{
	(void)fake, (void)arg;
	switch_to(&web, 0, &idle);
	switch_to(&web, TASK_INTERRUPTIBLE, &idle);
	switch_to(&web, TASK_UNINTERRUPTIBLE | TASK_NOLOAD, &idle);
	switch_to(&web, 0x104, &idle); /* TASK_STOPPED */
	switch_to(&web, TASK_FROZEN, &idle);
	web.frozen = 1;
	switch_to(&web, TASK_INTERRUPTIBLE, &idle);
	switch_to(&web, 0x102, &idle); /* in a vfork */
	web.frozen = 0;
	/* A signal has cancelled the sleep; then one that was about to sleep is preempted. */
	for (int preempted = 0; preempted < 2; preempted++) {
		web.__state = preempted;
		fake_bpf_fire("sched_switch", &(struct fake_context){ .current = &web },
			      (__u64[4]){ preempted, (uintptr_t)&web, (uintptr_t)&idle,
					  TASK_INTERRUPTIBLE });
	}
	switch_to(&web, TASK_DEAD, &idle);
}

START_TEST(both_freezers_stop_a_thread)
{
	static const char *const expected[] = { "runnable", "asleep",  "asleep",  "stopped",
						"stopped",  "stopped", "blocked", "runnable",
						"runnable", "dead" };
	char text[512] = "";

	boot(1);
	play(states);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		sprintf(text + strlen(text), "switch cpu0 100 %s 0 swapper\n", expected[i]);
	ck_assert_str_eq(events(" switch "), text);
	ck_assert_str_eq(events(" exit "), "exit 100\n");
}
END_TEST

static void blocks(struct fake_kernel *fake, void *arg)
{
	(void)arg;
	web.in_iowait = 1;
	for (int i = 0; i < 1000; i++)
		switch_to(&web, TASK_UNINTERRUPTIBLE, &idle);
	fake_kernel_advance(fake, NS_PER_MS);
	switch_to(&batch, TASK_UNINTERRUPTIBLE, &idle);
}

START_TEST(a_block_names_its_function_as_often_as_is_cheap)
{
	boot(1);
	play(blocks);
	/* A burst of 200, and then one in each 100 µs of the millisecond that these took. */
	ck_assert_uint_eq(count("blocked 100 in folio_wait_bit_common io"), 210);
	ck_assert_uint_eq(count("blocked 100 in  io"), 790);
	ck_assert_str_eq(events("blocked 200"), "blocked 200 in folio_wait_bit_common not io\n");
}
END_TEST

static void a_block_without_a_symbol(struct fake_kernel *fake, void *arg)
{
	static const char *const stack[] = { "__schedule", "0xffffffffc0a01234", NULL };

	(void)fake, (void)arg;
	web.__state = TASK_UNINTERRUPTIBLE;
	fake_bpf_switch(&(struct fake_context){ .current = &web, .stack = stack }, &web, &idle);
}

START_TEST(no_address_stands_in_for_a_function)
{
	boot(1);
	play(a_block_without_a_symbol);
	ck_assert_str_eq(events("blocked 100"), "blocked 100 in  not io\n");
}
END_TEST

/* The cgroups of a thread in the fake host's directory @path. */
static struct css_set *cgroups_of(const char *path)
{
	static struct {
		struct kernfs_node node;
		struct cgroup_root root;
		struct cgroup cgroup;
		struct cgroup_subsys_state state;
		struct css_set set;
	} all[4], *next = all;
	typeof(next) it = next++;
	struct stat st;

	ck_assert_int_eq(stat(fake_kernel_path(host->fake, "/sys/fs/cgroup%s", path), &st), 0);
	it->node.id = st.st_ino;
	it->cgroup = (struct cgroup){ .kn = &it->node, .root = &it->root };
	it->state.cgroup = &it->cgroup;
	it->set = (struct css_set){ { &it->state, &it->state }, &it->cgroup };
	return &it->set;
}

static void a_life(struct fake_kernel *fake, void *arg)
{
	struct task_struct child = fake_bpf_task(101, "worker");

	(void)fake, (void)arg;
	web.cgroups = cgroups_of("/web");
	/* As with CLONE_INTO_CGROUP, which no tracepoint shows. */
	child.cgroups = cgroups_of("/batch");
	child.tgid = 100;
	child.group_leader = &web;
	switch_to(&idle, 0, &web);
	fire("sched_wakeup_new", (struct fake_context){ .current = &web }, &child);
	child.nr_cpus_allowed = 1;
	switch_to(&web, TASK_DEAD, &child);
	child.pid = 100;
	switch_to(&child, TASK_INTERRUPTIBLE, &idle);
}

START_TEST(a_birth_has_its_process_and_cgroup_and_an_exec_its_tid)
{
	boot(2);
	play(a_life);
	ck_assert_str_eq(events(" fork "), "fork 101 100\n");
	ck_assert_str_eq(events(" wakeup "), "wakeup 101 0 by 100\n");
	ck_assert_str_eq(events(" exec "), "exec 100 101\n");
	ck_assert_str_eq(events("thread 101"), "thread 101 100 on 2\nthread 101 100 on 1\n");
	assert_member(101, " /batch");
}
END_TEST

static void tick(struct fake_kernel *fake, void *arg)
{
	switch_to(&idle, 0, &web);
	switch_to(&web, TASK_INTERRUPTIBLE, &idle);
	fake_kernel_at(fake, fake->now_ns + 30 * NS_PER_MS, tick, arg);
}

START_TEST(each_chunk_describes_its_threads_once)
{
	boot(1);
	fake_kernel_at(host->fake, AT(10), tick, NULL);
	record("-e none --time 3500ms");
	ck_assert_uint_eq(count(" thread 100 "), 4);
}
END_TEST

static void a_worker_runs(struct fake_kernel *fake, void *arg)
{
	struct task_struct worker = fake_bpf_task(101, "worker"),
			   orphan = fake_bpf_task(201, "worker");

	(void)fake, (void)arg;
	worker.tgid = 100;
	worker.group_leader = &web;
	orphan.tgid = 200;
	orphan.group_leader = &batch;
	batch.flags = PF_EXITING;
	switch_to(&worker, 0, &orphan);
}

START_TEST(a_leader_that_never_runs_is_described_while_it_lives)
{
	boot(1);
	play(a_worker_runs);
	ck_assert_str_eq(events(" thread "),
			 "thread 101 100 on 2\nthread 100 100 on 2\nthread 201 200 on 2\n");
}
END_TEST

static char long_path[1024];

static void moves(struct fake_kernel *fake, void *arg)
{
	static int next_tid = 300;
	struct cgroup *cgroup = cgroups_of(long_path)->dfl_cgrp;

	(void)arg;
	/* The fourth runs over the ring's end. */
	for (int i = 0; i < 2; i++) {
		fake_kernel_advance(fake, NS_PER_US);
		web.pid = next_tid++;
		fake_bpf_fire(
			"cgroup_attach_task", &(struct fake_context){ .current = &batch },
			(__u64[4]){ (uintptr_t)cgroup, (uintptr_t)long_path, (uintptr_t)&web });
	}
}

START_TEST(a_move_has_the_longest_path_whole)
{
	boot(1);
	memset(long_path, 'x', sizeof(long_path) - 1);
	for (size_t i = 0; i < sizeof(long_path) - 2; i += 200)
		long_path[i] = '/';
	memset(long_path + 1001, 'y', 3);
	fake_kernel_put(host->fake, "", "/sys/fs/cgroup%s/cgroup.threads", long_path);
	fake_kernel_at(host->fake, AT(100), moves, NULL);
	fake_kernel_at(host->fake, AT(150), moves, NULL);
	record("-e none --time 200ms -m 4K");
	ck_assert_uint_eq(count(" gap "), 0);
	for (int tid = 300; tid < 304; tid++)
		assert_member(tid, "/yyy");
}
END_TEST

START_TEST(the_next_source_says_why_it_is_not_bpf)
{
	static const struct {
		int errnum;
		const char *why;
	} cases[] = { { EPERM, "CAP_BPF" }, { ENOPKG, "clang" }, { EINVAL, "Linux 5.18" } };
	struct error err;

	boot(1);
	record("-e none --time 10ms");
	ck_assert_str_eq(events("fact trace_source"), "fact trace_source=bpf\n");
	ck_assert_str_eq(events("why_not_bpf"), "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		boot(1);
		fake_kernel_fail(host->fake, FAKE_BPF_LOAD, 1, cases[i].errnum);
		ck_assert_int_lt(fake_host_record(host, "--source bpf", test_path("no.reel"), &err),
				 0);
		assert_contains(err.text, cases[i].why);
		fake_kernel_fail(host->fake, FAKE_BPF_LOAD, 1, cases[i].errnum);
		record("-e none --time 10ms");
		ck_assert_str_eq(events("fact trace_source"), "fact trace_source=tracefs\n");
		assert_contains(events("why_not_bpf"), cases[i].why);
	}
}
END_TEST

static void plug(struct fake_kernel *fake, void *cpu)
{
	fake_kernel_set_online(fake, (uint32_t)(uintptr_t)cpu, true);
}

START_TEST(a_cpu_past_the_spare_rings_is_a_gap)
{
	boot(3);
	fake_kernel_set_online(host->fake, 1, false);
	fake_kernel_set_online(host->fake, 2, false);
	fake_kernel_at(host->fake, AT(100), plug, (void *)1);
	fake_kernel_at(host->fake, AT(100), plug, (void *)2);
	record("-e none --time 3500ms");
	ck_assert_uint_eq(count("gap untraced cpu1"), 1);
	ck_assert_uint_eq(count("gap untraced cpu2"), 4);
	assert_contains(events(" error "), "open trace ring");
}
END_TEST

TEST_MAIN(the_waker_is_a_thread_on_any_cpu_or_an_interrupt,
	  the_waker_of_an_untraced_wakeup_is_not_left_for_the_next,
	  no_address_stands_in_for_a_function, a_waker_that_may_be_a_bystander_is_unknown,
	  both_freezers_stop_a_thread, a_block_names_its_function_as_often_as_is_cheap,
	  a_birth_has_its_process_and_cgroup_and_an_exec_its_tid,
	  each_chunk_describes_its_threads_once, a_move_has_the_longest_path_whole,
	  the_next_source_says_why_it_is_not_bpf,
	  a_leader_that_never_runs_is_described_while_it_lives, a_cpu_past_the_spare_rings_is_a_gap)
