// SPDX-License-Identifier: Apache-2.0
/*
 * countload DIR CHILDREN [SETTLE_MS]: work whose counts are known.
 *
 * Joins the cgroup DIR, waits, and then runs CHILDREN short processes in turn. A thread of each
 * touches 500 fresh pages, yields 20 times and takes 20 naps. Prints what the kernel charged the
 * children: page faults, context switches and nanoseconds of CPU. Runs on Linux 2.6.32 and later.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGES 500
#define NAPS 20

static _Noreturn void die(const char *what)
{
	perror(what);
	exit(EXIT_FAILURE);
}

static void join(const char *directory)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/tasks", directory);
	if (access(path, F_OK) < 0)
		snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
	file = fopen(path, "w");
	if (!file || fprintf(file, "%d\n", (int)getpid()) < 0 || fclose(file))
		die(path);
}

static void *work(void *unused)
{
	size_t page = (size_t)getpagesize();

	/* One at a time, so that none is part of a huge page. */
	for (int i = 0; i < PAGES; i++) {
		volatile char *memory = mmap(NULL, page, PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (memory == MAP_FAILED)
			die("mmap");
		*memory = 1;
	}
	for (int i = 0; i < NAPS; i++) {
		sched_yield();
		usleep(100);
	}
	return unused;
}

static void run_child(void)
{
	pid_t pid = fork();
	pthread_t thread;
	int status;

	if (!pid)
		_exit(pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL));
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
		die("child");
}

int main(int argc, char **argv)
{
	struct rusage usage;

	if (argc < 3) {
		fputs("usage: countload DIR CHILDREN [SETTLE_MS]\n", stderr);
		return 2;
	}
	join(argv[1]);
	if (argc > 3)
		usleep((useconds_t)strtoul(argv[3], NULL, 10) * 1000);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		run_child();
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("%ld %ld %lld\n", usage.ru_minflt + usage.ru_majflt,
	       usage.ru_nvcsw + usage.ru_nivcsw,
	       (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
		       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL);
	return 0;
}
