// SPDX-License-Identifier: Apache-2.0
/*
 * absentload: a process that times its own absences.
 *
 *   absentload sleep|pipe|vfork|stop SECONDS
 *   absentload fsync SECONDS FILE
 *   absentload freeze SECONDS PROCS STATE FROZEN THAWED
 *
 * The subject, on CPU 0, is away for about SECONDS in all. Where another process ends that, it is
 * on CPU 1. To freeze, the subject joins the cgroups of the files in the list PROCS, which colons
 * divide, and writes FROZEN to the file STATE. It prints its pid, the waker's or 0, and the time in
 * which by the kernel's clocks it neither ran nor waited.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long length_ns;
static char **args;
static int ends[2];
static pid_t waker;

static void check(int ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "absentload: %s: %s\n", what, strerror(errno));
	_exit(1);
}

static long long clock_ns(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* Only differences mean anything. */
static long long absent_ns(void)
{
	FILE *file = fopen("/proc/self/schedstat", "r");
	long long run_ns, wait_ns = 0;

	check(file && fscanf(file, "%lld %lld", &run_ns, &wait_ns) == 2, "schedstat");
	fclose(file);
	return clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID) - wait_ns;
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	check(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

static void put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	check(fd >= 0 && write(fd, text, strlen(text)) > 0, path);
	close(fd);
}

static void rest(void)
{
	nanosleep(&(struct timespec){ length_ns / 1000000000, length_ns % 1000000000 }, NULL);
}

static void read_pipe(void)
{
	check(read(ends[0], &(char){ 0 }, 1) == 1, "read");
}

static void write_pipe(pid_t subject)
{
	(void)subject;
	rest();
	check(write(ends[1], "", 1) == 1, "write");
}

static int rest_elsewhere(void *unused)
{
	(void)unused;
	pin(1);
	rest();
	return 0;
}

static void wait_for_vfork(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	waker = clone(rest_elsewhere, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, NULL);
	check(waker > 0, "clone");
}

static void stop(void)
{
	raise(SIGSTOP);
}

static void resume(pid_t subject)
{
	check(waitpid(subject, NULL, WUNTRACED) == subject, "waitpid");
	rest();
	kill(subject, SIGCONT);
}

/* A fast disk or a busy CPU leaves little of the time to the absence, and a tmpfs none. */
static void sync_file(void)
{
	static char block[1 << 23];
	long long enough_ns = absent_ns() + length_ns;
	long long give_up_ns = clock_ns(CLOCK_MONOTONIC) + 100 * length_ns;
	int fd = open(args[0], O_WRONLY | O_CREAT, 0600);

	do
		check(pwrite(fd, block, sizeof(block), 0) > 0 && !fsync(fd), args[0]);
	while (absent_ns() < enough_ns && clock_ns(CLOCK_MONOTONIC) < give_up_ns);
}

static void freeze(void)
{
	check(write(ends[1], "", 1) == 1, "write");
	put(args[1], args[2]);
}

static void thaw(pid_t subject)
{
	(void)subject;
	read_pipe();
	rest();
	put(args[1], args[3]);
}

static const struct absence {
	const char *name;
	int arg_count;
	void (*leave)(void);
	void (*end)(pid_t subject); /* or NULL */
} absences[] = {
	{ "sleep", 0, rest, NULL },	      { "pipe", 0, read_pipe, write_pipe },
	{ "vfork", 0, wait_for_vfork, NULL }, { "stop", 0, stop, resume },
	{ "fsync", 1, sync_file, NULL },      { "freeze", 4, freeze, thaw },
};

static void be_subject(const struct absence *absence)
{
	long long start_ns = absent_ns();

	absence->leave();
	printf("%d %d %lld\n", getpid(), waker, absent_ns() - start_ns);
}

/* The subject is born on CPU 0, since to move there would be an absence. */
static pid_t spawn(const struct absence *absence)
{
	pid_t subject;

	pin(0);
	waker = absence->end ? getpid() : 0;
	subject = fork();
	check(subject >= 0, "fork");
	if (subject)
		return subject;
	for (char *list = absence->leave == freeze ? args[0] : NULL; list;)
		put(strsep(&list, ":"), "0");
	be_subject(absence);
	exit(0);
}

int main(int argc, char **argv)
{
	const struct absence *absence = NULL;
	pid_t subject;
	int status;

	for (size_t i = 0; argc > 2 && i < sizeof(absences) / sizeof(*absences); i++)
		if (!strcmp(argv[1], absences[i].name) && argc == 3 + absences[i].arg_count)
			absence = &absences[i];
	if (!absence) {
		fputs("usage: absentload sleep|pipe|vfork|stop|fsync|freeze SECONDS [ARG...]\n",
		      stderr);
		return 2;
	}
	length_ns = (long long)(atof(argv[2]) * 1e9);
	args = argv + 3;
	check(!pipe(ends), "pipe");
	subject = spawn(absence);
	pin(1);
	if (absence->end)
		absence->end(subject);
	check(waitpid(subject, &status, 0) == subject, "waitpid");
	return status != 0;
}
