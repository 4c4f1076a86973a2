// SPDX-License-Identifier: Apache-2.0
/*
 * pingpong LOOPS DIR DIR: two processes, each in a cgroup of its own, pass a byte to and fro.
 * Prints the nanoseconds that one pass took. On one CPU, each is a switch between cgroups.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static _Noreturn void die(const char *what)
{
	perror(what);
	exit(EXIT_FAILURE);
}

static void join(const char *directory, pid_t pid)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
	file = fopen(path, "w");
	if (!file || fprintf(file, "%d\n", (int)pid) < 0 || fclose(file))
		die(path);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static _Noreturn void echo(int from, int to)
{
	char byte;

	while (read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1)
		;
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	long loops = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
	int there[2], back[2];
	double began_ns;
	char byte = 0;
	pid_t pid;

	if (loops < 1) {
		fputs("usage: pingpong LOOPS DIR DIR\n", stderr);
		return 2;
	}
	if (pipe(there) < 0 || pipe(back) < 0)
		die("pipe");
	pid = fork();
	if (pid < 0)
		die("fork");
	if (!pid) {
		close(there[1]);
		echo(there[0], back[1]);
	}
	close(back[1]);
	join(argv[2], getpid());
	join(argv[3], pid);
	began_ns = now_ns();
	for (long i = 0; i < loops; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			die("pass");
	printf("%.1f\n", (now_ns() - began_ns) / 2 / (double)loops);
	close(there[1]);
	return waitpid(pid, NULL, 0) < 0;
}
