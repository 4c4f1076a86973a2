// SPDX-License-Identifier: Apache-2.0
/*
 * schedload: a workload whose scheduling delays the kernel itself reports.
 *
 *   schedload SCENARIO SECONDS DIR [DIR...] > truth.tsv
 *
 * Creates child cgroups under every DIR (one DIR per hierarchy; "-" for none),
 * runs SCENARIO in them, removes them, and prints one row per worker: its
 * cgroup and the three figures of /proc/PID/schedstat, read while it is a
 * zombie, so that they cover its whole life. Each cgroup has one leader, which
 * joins it and then forks the workers, so a worker is born in its cgroup.
 * SECONDS count from when all leaders have joined.
 * Leaders are printed too, but began life outside: compare workers only.
 * throttled_ns is the cgroup's figure from cpu.stat, repeated on its rows. The
 * capped cgroups hold one worker on one CPU, so it is that worker's share too.
 * A cgroup called TOP/NAME has its quota, and that figure, on TOP.
 *
 * Runs on Linux 2.6.32 and later.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	ANY_CPU = -1,
	FIRST_TWO_CPUS = -2,
	MAX_GROUPS = 5
};

struct group {
	const char *name;
	void (*work)(void);
	int workers;  /* 0: one short-lived worker after another */
	int cpu;      /* pinned to this CPU, or one of the above */
	int quota_us; /* CFS quota per 100 ms, or 0 */
};

static char **roots;
static double deadline;
static int gate[2]; /* a pipe that each leader holds open until it has joined */

static _Noreturn void die(const char *what)
{
	fprintf(stderr, "schedload: %s: %s\n", what, strerror(errno));
	exit(1);
}

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static void spin(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		for (volatile int i = 0; i < 2000; i++)
			;
}

static void serve(void)
{
	while (now() < deadline) {
		spin(0.0002);
		usleep(4000);
	}
}

static void hog(void)
{
	spin(deadline - now());
}
static void blip(void)
{
	spin(0.001);
}

static void nap(void)
{
	for (unsigned int seed = (unsigned int)getpid(); now() < deadline; spin(0.00005))
		usleep(20000 + rand_r(&seed) % 60000);
}

static const struct scenario {
	const char *name;
	struct group groups[MAX_GROUPS];
} scenarios[] = {
	/* Sleepers, hogs and short-lived processes, free to migrate. */
	{ "mixed",
	  { { "web", serve, 4, ANY_CPU, 0 },
	    { "batch", hog, 3, ANY_CPU, 0 },
	    { "churn", blip, 0, ANY_CPU, 0 } } },
	/* Only "culprit" shares a CPU with "victim"; "bystander" burns more CPU elsewhere. */
	{ "neighbor",
	  { { "victim", hog, 1, 0, 0 },
	    { "culprit", hog, 2, 0, 0 },
	    { "bystander", hog, 3, 1, 0 } } },
	/* "capped" waits on its own quota, with nobody in its way. */
	{ "throttle", { { "capped", hog, 1, 0, 20000 }, { "free", serve, 2, 1, 0 } } },
	/* "capped" waits partly on its quota and partly on "rival". */
	{ "both", { { "capped", hog, 1, 0, 20000 }, { "rival", hog, 1, 0, 0 } } },
	/* The same, with threads that wake under the spent quota. */
	{ "crowd",
	  { { "pod/hog0", hog, 1, 0, 20000 },
	    { "pod/nappers", nap, 24, 0, 20000 },
	    { "rival0", hog, 1, 0, 0 } } },
	/* And on two CPUs. */
	{ "crowds",
	  { { "pod/hog0", hog, 1, 0, 40000 },
	    { "pod/hog1", hog, 1, 1, 40000 },
	    { "pod/nappers", nap, 32, FIRST_TWO_CPUS, 40000 },
	    { "rival0", hog, 1, 0, 0 },
	    { "rival1", hog, 1, 1, 0 } } },
};

static int put(const char *root, const char *group, const char *file, const char *text)
{
	char path[4096];

	snprintf(path, sizeof path, "%s/%s/%s", root, group, file);
	int fd = open(path, O_WRONLY);
	if (fd < 0)
		return -1;
	int ok = write(fd, text, strlen(text)) > 0;
	close(fd);
	return ok ? 0 : -1;
}

static const char *top_of(const struct group *g)
{
	static char top[32];

	snprintf(top, sizeof top, "%.*s", (int)strcspn(g->name, "/"), g->name);
	return top;
}

static void join(const struct group *g)
{
	char pid[16], quota[32];
	int capped = !g->quota_us;

	snprintf(pid, sizeof pid, "%d", getpid());
	snprintf(quota, sizeof quota, "%d", g->quota_us);
	for (char **root = roots; *root; root++) {
		if (g->quota_us)
			capped |= !put(*root, top_of(g), "cpu.cfs_quota_us", quota) ||
				  !put(*root, top_of(g), "cpu.max", quota);
		if (put(*root, g->name, "tasks", pid) && put(*root, g->name, "cgroup.procs", pid))
			die(g->name);
	}
	if (!capped)
		die("no DIR takes a CPU quota");
}

static unsigned long long throttled_ns(const struct group *g)
{
	char path[4096], key[64];
	unsigned long long value, ns = 0;

	for (char **root = roots; g->quota_us && *root; root++) {
		snprintf(path, sizeof path, "%s/%s/cpu.stat", *root, top_of(g));
		FILE *f = fopen(path, "r");
		if (!f)
			continue;
		while (fscanf(f, "%63s %llu", key, &value) == 2) {
			if (!strcmp(key, "throttled_time"))
				ns += value;
			else if (!strcmp(key, "throttled_usec"))
				ns += value * 1000;
		}
		fclose(f);
	}
	return ns;
}

/* A zombie can still be preempted. Until it is off the run queue, its system call is "running". */
static void await_last_switch(pid_t pid)
{
	char path[64], first;

	snprintf(path, sizeof path, "/proc/%d/syscall", pid);
	for (int running = 1; running;) {
		int fd;

		usleep(2000);
		fd = open(path, O_RDONLY);
		if (fd < 0)
			return;
		running = read(fd, &first, 1) == 1 && first == 'r';
		close(fd);
	}
}

/* Waits for any child, prints its row, and returns whether it succeeded. */
static int reap(const char *role, const pid_t *pids, const struct group *groups)
{
	siginfo_t info;
	char path[64], row[160];
	unsigned long long run, wait, slices;

	if (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT))
		die("waitid");
	while (pids && *pids != info.si_pid)
		pids++, groups++;
	await_last_switch(info.si_pid);
	snprintf(path, sizeof path, "/proc/%d/schedstat", info.si_pid);
	FILE *f = fopen(path, "r");
	if (!f || fscanf(f, "%llu %llu %llu", &run, &wait, &slices) != 3)
		die(path);
	fclose(f);
	int n = snprintf(row, sizeof row, "%d\t%s\t%s\t%llu\t%llu\t%llu\t%llu\n", info.si_pid,
			 groups->name, role, run, wait, slices, throttled_ns(groups));
	if (write(STDOUT_FILENO, row, n) != n)
		die("write");
	waitpid(info.si_pid, NULL, 0);
	return info.si_code == CLD_EXITED && info.si_status == 0;
}

static void spawn(const struct group *g)
{
	pid_t pid = fork();

	if (pid < 0)
		die("fork");
	if (pid == 0) {
		g->work();
		_exit(0);
	}
}

/*
 * A leader that has yet to join is outside DIR. If DIR has a high CPU weight, one early hog would
 * starve it on their common CPU for the whole run.
 */
static void await_all_leaders(void)
{
	char none;

	close(gate[1]);
	if (read(gate[0], &none, 1))
		die("read");
	close(gate[0]);
}

static void lead(const struct group *g, double seconds)
{
	prctl(PR_SET_NAME, g->name);
	if (g->cpu != ANY_CPU) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(g->cpu == FIRST_TWO_CPUS ? 0 : g->cpu, &set);
		CPU_SET(g->cpu == FIRST_TWO_CPUS ? 1 : g->cpu, &set);
		if (sched_setaffinity(0, sizeof set, &set))
			die("sched_setaffinity");
	}
	/* Only now, so that the cgroup never runs or waits on another CPU. */
	join(g);
	await_all_leaders();
	deadline = now() + seconds;
	for (int i = 0; i < g->workers; i++)
		spawn(g);
	for (int i = 0; i < g->workers; i++)
		reap("worker", NULL, g);
	while (!g->workers && now() < deadline) {
		spawn(g);
		reap("worker", NULL, g);
		usleep(20000);
	}
	_exit(0);
}

/* A top that several share goes with the last of them. */
static void each_dir(const struct group *g, int create)
{
	char top[4096], path[4096];

	for (char **root = roots; *root; root++) {
		snprintf(top, sizeof top, "%s/%s", *root, top_of(g));
		snprintf(path, sizeof path, "%s/%s", *root, g->name);
		if (create)
			mkdir(top, 0755);
		if (create ? mkdir(path, 0755) && errno != EEXIST : rmdir(path))
			die(path);
		if (!create)
			rmdir(top);
	}
}

int main(int argc, char **argv)
{
	const struct scenario *s = NULL;
	pid_t leaders[MAX_GROUPS];
	int n = 0, ok = 1;

	for (size_t i = 0; argc > 3 && i < sizeof scenarios / sizeof *scenarios; i++)
		if (!strcmp(argv[1], scenarios[i].name))
			s = &scenarios[i];
	if (!s) {
		fputs("usage: schedload mixed|neighbor|throttle|both|crowd|crowds SECONDS DIR|- [DIR...]\n",
		      stderr);
		return 2;
	}
	roots = strcmp(argv[3], "-") ? argv + 3 : argv + argc;
	if (pipe(gate))
		die("pipe");
	puts("tid\tcgroup\trole\trun_ns\twait_ns\tslices\tthrottled_ns");
	fflush(stdout);
	for (; n < MAX_GROUPS && s->groups[n].name; n++) {
		each_dir(&s->groups[n], 1);
		if ((leaders[n] = fork()) < 0)
			die("fork");
		if (leaders[n] == 0)
			lead(&s->groups[n], atof(argv[2]));
	}
	close(gate[1]);
	for (int i = 0; i < n; i++)
		ok &= reap("leader", leaders, s->groups);
	for (int i = 0; i < n; i++)
		each_dir(&s->groups[i], 0);
	return !ok;
}
