// SPDX-License-Identifier: Apache-2.0
/*
 * cgroupload: threads that get into cgroups in every way that the kernel offers.
 *
 *   cgroupload SECONDS DIR [DIR...] > truth.tsv
 *
 * Makes cgroups under every DIR (one for each hierarchy), plays its scenes one after another, each
 * for about a tenth of SECONDS, and removes them. It prints schedload's columns: a row for each
 * stay of a thread in a cgroup, with what /proc/PID/task/TID/schedstat gained during it.
 *
 *   worker  was born there and stayed: the row covers its whole life
 *   brief   the same, but is gone too soon for a kernel without attach events to show it
 *   moved   came or left while it slept, and had been asleep for a while before and after
 *   execed  a thread that took its leader's tid by exec; its figures begin there
 *
 * A scene that the kernel lacks is left out, with a line on stderr. Runs on Linux 2.6.32 and later.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NR_CLONE3 435
#define INTO_CGROUP 0x200000000ULL
#define THREADS 2

struct figures {
	unsigned long long run_ns, wait_ns, slices;
};

struct sleeper {
	pthread_t thread;
	pid_t tid;
	sem_t go, done;
	struct figures last;
};

static char **roots;
static char *seconds_text;
static double scene_s;

static _Noreturn void die(const char *what)
{
	fprintf(stderr, "cgroupload: %s: %s\n", what, strerror(errno));
	exit(1);
}

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static void rest(double seconds)
{
	usleep((useconds_t)(seconds * 1e6));
}

static void spin(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		;
}

static void serve(double seconds)
{
	for (double end = now() + seconds; now() < end; rest(0.002))
		spin(0.0005);
}

static pid_t own_tid(void)
{
	return (pid_t)syscall(SYS_gettid);
}

static void each_dir(const char *group, bool create)
{
	char path[4096];

	for (char **root = roots; *root; root++) {
		snprintf(path, sizeof(path), "%s/%s", *root, group);
		/* Old kernels call a cgroup busy for a moment after its last thread has left. */
		for (int tries = 0; create ? mkdir(path, 0755) : rmdir(path); tries++) {
			if (errno != EBUSY || tries == 500)
				die(path);
			rest(0.01);
		}
	}
}

static bool put(const char *root, const char *group, const char *file, const char *text)
{
	char path[4096];
	bool ok;
	int fd;

	snprintf(path, sizeof(path), "%s/%s/%s", root, group, file);
	fd = open(path, O_WRONLY);
	if (fd < 0)
		return false;
	ok = write(fd, text, strlen(text)) > 0;
	close(fd);
	return ok;
}

/* Writes @id to the first of the two files that takes it, in every hierarchy. */
static bool move(const char *group, pid_t id, const char *file, const char *other_file)
{
	char text[16];
	bool ok = true;

	snprintf(text, sizeof(text), "%d", id);
	for (char **root = roots; *root; root++)
		ok &= put(*root, group, file, text) || put(*root, group, other_file, text);
	return ok;
}

static void join(const char *group)
{
	if (!move(group, getpid(), "tasks", "cgroup.procs"))
		die(group);
}

static void move_thread(const char *group, pid_t tid)
{
	if (!move(group, tid, "tasks", "cgroup.threads"))
		die(group);
}

/* On v2, the threads of a process can part only within a threaded subtree. */
static void make_threaded(const char *group)
{
	each_dir(group, true);
	for (char **root = roots; *root; root++)
		put(*root, group, "cgroup.type", "threaded");
}

static struct figures read_figures(pid_t pid, pid_t tid)
{
	struct figures figures;
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", pid, tid);
	file = fopen(path, "r");
	if (!file ||
	    fscanf(file, "%llu %llu %llu", &figures.run_ns, &figures.wait_ns, &figures.slices) != 3)
		die(path);
	fclose(file);
	return figures;
}

static void print_row(pid_t tid, const char *group, const char *role, struct figures from,
		      struct figures to)
{
	if (dprintf(STDOUT_FILENO, "%d\t%s\t%s\t%llu\t%llu\t%llu\t0\n", tid, group, role,
		    to.run_ns - from.run_ns, to.wait_ns - from.wait_ns,
		    to.slices - from.slices) < 0)
		die("write");
}

static void await_zombie(pid_t pid)
{
	siginfo_t info;

	if (pid < 0 || waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT))
		die("fork or wait");
	if (info.si_code != CLD_EXITED || info.si_status)
		exit(1);
}

/* Waits for @pid, and prints its whole life unless @role is NULL. */
static void reap(pid_t pid, const char *group, const char *role)
{
	await_zombie(pid);
	if (role) {
		rest(0.02); /* lets the zombie make its last switch */
		print_row(pid, group, role, (struct figures){ 0 }, read_figures(pid, pid));
	}
	waitpid(pid, NULL, 0);
}

/* Runs @scene in a process of its own, which starts by joining @group. */
static void lead(const char *group, void (*scene)(const char *group))
{
	pid_t pid = fork();

	if (pid == 0) {
		join(group);
		scene(group);
		_exit(0);
	}
	reap(pid, NULL, NULL);
}

static void run_worker(const char *group, unsigned long flags)
{
	pid_t pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);

	if (pid == 0) {
		serve(scene_s);
		_exit(0);
	}
	if (pid < 0 && flags)
		fputs("cgroupload: no pid namespaces\n", stderr);
	else
		reap(pid, group, "worker");
}

static void plain_scene(const char *group)
{
	run_worker(group, 0);
}

static void container_scene(const char *group)
{
	run_worker(group, CLONE_NEWPID);
}

static void *sleeper_main(void *arg)
{
	struct sleeper *sleeper = arg;

	sleeper->tid = own_tid();
	for (;;) {
		serve(scene_s / 2);
		sem_post(&sleeper->done);
		sem_wait(&sleeper->go);
	}
	return NULL;
}

static void start_sleepers(struct sleeper *sleepers)
{
	for (struct sleeper *sleeper = sleepers; sleeper < sleepers + THREADS; sleeper++) {
		sem_init(&sleeper->go, 0, 0);
		sem_init(&sleeper->done, 0, 0);
		errno = pthread_create(&sleeper->thread, NULL, sleeper_main, sleeper);
		if (errno)
			die("pthread_create");
	}
}

/* Waits until the sleepers have done a round of work. */
static void await_sleepers(struct sleeper *sleepers)
{
	for (int i = 0; i < THREADS; i++)
		sem_wait(&sleepers[i].done);
	rest(scene_s / 2);
}

static void wake_sleepers(struct sleeper *sleepers)
{
	rest(scene_s / 2);
	for (int i = 0; i < THREADS; i++)
		sem_post(&sleepers[i].go);
}

static void end_stay(struct sleeper *sleeper, const char *group)
{
	struct figures figures = read_figures(getpid(), sleeper->tid);

	print_row(sleeper->tid, group, "moved", sleeper->last, figures);
	sleeper->last = figures;
}

/* The threads then leave for good, so that their deaths fall into no row's cgroup. */
static void leave(struct sleeper *sleepers, const char *group)
{
	for (int i = 0; i < THREADS; i++)
		move_thread(group, sleepers[i].tid);
	rest(scene_s / 2);
}

static void thread_scene(const char *group)
{
	static struct sleeper sleepers[THREADS];

	move_thread("pool/a", own_tid());
	start_sleepers(sleepers);
	await_sleepers(sleepers);
	end_stay(&sleepers[0], "pool/a");
	move_thread("pool/b", sleepers[0].tid);
	/* The leader alone, which an attach event cannot tell from the whole process. */
	move_thread("pool/b", own_tid());
	wake_sleepers(sleepers);
	await_sleepers(sleepers);
	end_stay(&sleepers[0], "pool/b");
	end_stay(&sleepers[1], "pool/a");
	leave(sleepers, group);
}

static void move_process(struct sleeper *sleepers, const char *group)
{
	if (move(group, getpid(), "cgroup.procs", "cgroup.procs"))
		return;
	/* cgroup.procs is read-only before Linux 3.0. */
	move_thread(group, own_tid());
	for (int i = 0; i < THREADS; i++)
		move_thread(group, sleepers[i].tid);
}

static void process_scene(const char *group)
{
	static const char *const next[] = { "after", "out" };
	static struct sleeper sleepers[THREADS];

	start_sleepers(sleepers);
	for (int stay = 0; stay < 2; group = next[stay++]) {
		if (stay)
			wake_sleepers(sleepers);
		await_sleepers(sleepers);
		for (int i = 0; i < THREADS; i++)
			end_stay(&sleepers[i], group);
		move_process(sleepers, next[stay]);
	}
	rest(scene_s / 2);
}

static void *exec_main(void *unused)
{
	move_thread("pool/exec", own_tid());
	rest(scene_s / 2);
	execl("/proc/self/exe", "cgroupload", seconds_text, "--execed", NULL);
	die("exec");
	return unused;
}

static void exec_scene(const char *group)
{
	pthread_t thread;

	(void)group;
	errno = pthread_create(&thread, NULL, exec_main, NULL);
	if (errno)
		die("pthread_create");
	pause();
}

static int execed(void)
{
	struct figures from = read_figures(getpid(), getpid());

	serve(scene_s);
	print_row(getpid(), "pool/exec", "execed", from, read_figures(getpid(), getpid()));
	return 0;
}

/* Starts a process in the v2 cgroup @group. Returns its pid, or 0 where that cannot be done. */
static pid_t clone_into(const char *group, double seconds)
{
	uint64_t args[11] = { [0] = INTO_CGROUP, [4] = SIGCHLD };
	char path[4096];
	long pid = -1;

	for (char **root = roots; *root && pid < 0; root++) {
		int fd;

		snprintf(path, sizeof(path), "%s/%s", *root, group);
		fd = open(path, O_RDONLY | O_DIRECTORY);
		if (fd < 0)
			die(path);
		args[10] = (uint64_t)fd;
		pid = syscall(NR_CLONE3, args, sizeof(args));
		if (pid == 0) {
			serve(seconds);
			_exit(0);
		}
		close(fd);
	}
	return pid < 0 ? 0 : (pid_t)pid;
}

static void clone_scenes(void)
{
	pid_t first, second;

	each_dir("cloned", true);
	first = clone_into("cloned", scene_s);
	if (first) {
		/* The cgroup is populated by now, so nothing about it changes. */
		rest(scene_s / 2);
		second = clone_into("cloned", 0.001);
		reap(second, "cloned", "worker");
		reap(first, "cloned", "worker");

		each_dir("flash", true);
		first = clone_into("flash", 0.001);
		await_zombie(first);
		each_dir("flash", false);
		reap(first, "flash", "worker");
	} else {
		fputs("cgroupload: no CLONE_INTO_CGROUP\n", stderr);
	}
	each_dir("cloned", false);
}

static void brief_scene(const char *group)
{
	pid_t pid = fork();

	if (pid == 0) {
		spin(0.001);
		_exit(0);
	}
	await_zombie(pid);
	join("out");
	each_dir(group, false);
	reap(pid, group, "brief");
}

int main(int argc, char **argv)
{
	static const char *const groups[] = { "pool", "before", "after", "out", "container" };
	static const char *const threaded[] = { "pool/a", "pool/b", "pool/exec" };

	scene_s = argc > 2 ? strtod(argv[1], NULL) / 10 : 0;
	if (scene_s <= 0) {
		fputs("usage: cgroupload SECONDS DIR [DIR...]\n", stderr);
		return 2;
	}
	if (!strcmp(argv[2], "--execed"))
		return execed();
	seconds_text = argv[1];
	roots = argv + 2;
	dprintf(STDOUT_FILENO, "tid\tcgroup\trole\trun_ns\twait_ns\tslices\tthrottled_ns\n");
	for (size_t i = 0; i < sizeof(groups) / sizeof(*groups); i++)
		each_dir(groups[i], true);
	for (size_t i = 0; i < sizeof(threaded) / sizeof(*threaded); i++)
		make_threaded(threaded[i]);

	lead("pool", thread_scene);
	lead("before", process_scene);
	lead("container", container_scene);
	lead("pool", exec_scene);
	clone_scenes();
	each_dir("brief", true);
	lead("brief", brief_scene);
	for (int life = 0; life < 2; life++) {
		each_dir("again", true);
		lead("again", plain_scene);
		each_dir("again", false);
	}

	for (size_t i = 0; i < sizeof(threaded) / sizeof(*threaded); i++)
		each_dir(threaded[i], false);
	for (size_t i = 0; i < sizeof(groups) / sizeof(*groups); i++)
		each_dir(groups[i], false);
	return 0;
}
