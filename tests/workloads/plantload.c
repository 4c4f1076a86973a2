// SPDX-License-Identifier: Apache-2.0
/*
 * plantload: the processes from which tests/live/plant.py makes an incident.
 *
 *   plantload ROLE NAME SECONDS CPU [DIR...]
 *
 * Takes the NAME, moves into each cgroup DIR and to the CPU, and plays the ROLE for SECONDS:
 *
 *   serve     wakes about 400 times a second, for a tenth of a CPU
 *   block     the same, but each line on stdin blocks it for so many seconds, behind a "holder"
 *   steady    wakes about 100 times a second, for a thirtieth
 *   spin      takes all that it can get
 *   realtime  takes nine tenths, with SCHED_FIFO
 */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct role {
	const char *name;
	long work_us, rest_us;
} roles[] = {
	{ "serve", 250, 2200 }, { "block", 250, 2200 },	     { "steady", 300, 9000 },
	{ "spin", 1000, 0 },	{ "realtime", 36000, 4000 },
};

static void must(int failed, const char *what)
{
	if (failed) {
		perror(what);
		exit(1);
	}
}

static long long clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void enter(const char *dir)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/cgroup.procs", dir);
	file = fopen(path, "w");
	must(!file || fprintf(file, "%d", getpid()) < 0 || fclose(file), path);
}

static int hold(void *us)
{
	prctl(PR_SET_NAME, "holder");
	return usleep(*(useconds_t *)us);
}

/* The parent of a vfork() sleeps uninterruptibly, on any kernel and with no device. */
static void block_if_told(void)
{
	static char stack[65536];
	char line[32] = "";
	useconds_t us;
	int child;

	if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) < 1 ||
	    read(STDIN_FILENO, line, sizeof(line) - 1) < 1)
		return;
	us = (useconds_t)(strtod(line, NULL) * 1e6);
	child = clone(hold, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, &us);
	must(child < 0 || waitpid(child, NULL, 0) < 0, "clone");
}

static void play(const struct role *role, long long end_us)
{
	unsigned int seed = (unsigned int)getpid();

	while (clock_us(CLOCK_MONOTONIC) < end_us) {
		long long done_us = clock_us(CLOCK_THREAD_CPUTIME_ID) + role->work_us;

		while (clock_us(CLOCK_THREAD_CPUTIME_ID) < done_us)
			;
		if (!strcmp(role->name, "block"))
			block_if_told();
		if (role->rest_us)
			usleep((useconds_t)(role->rest_us / 2 + rand_r(&seed) % role->rest_us));
	}
}

int main(int argc, char **argv)
{
	const struct role *role = roles, *end = roles + sizeof(roles) / sizeof(*roles);
	long long start_us = clock_us(CLOCK_MONOTONIC);
	cpu_set_t cpus;

	while (argc > 4 && role < end && strcmp(role->name, argv[1]) != 0)
		role++;
	if (argc <= 4 || role == end) {
		fputs("usage: plantload serve|block|steady|spin|realtime NAME SECONDS CPU [DIR...]\n",
		      stderr);
		return 2;
	}
	prctl(PR_SET_NAME, argv[2]);
	/* First, since a process that is pinned outside the cgroups may starve behind them. */
	for (int i = 5; i < argc; i++)
		enter(argv[i]);
	CPU_ZERO(&cpus);
	CPU_SET(strtoul(argv[4], NULL, 10), &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
	/* musl's sched_setscheduler() only fails. */
	if (!strcmp(role->name, "realtime"))
		must((int)syscall(SYS_sched_setscheduler, 0, SCHED_FIFO,
				  &(struct sched_param){ .sched_priority = 1 }),
		     "SCHED_FIFO");
	play(role, start_us + (long long)(strtod(argv[3], NULL) * 1e6));
	return 0;
}
