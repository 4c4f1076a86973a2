// SPDX-License-Identifier: Apache-2.0
#include "record/trace/tracefs/janitor.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/base/error.h"

/* The pipe may close before the instance's files do, and those wait for grace periods. */
#define RETRY_NS (20 * NS_PER_MS)
#define TRIES 1500

static _Noreturn void serve(int life_fd, const char *path)
{
	char nothing;

	/* Out of reach of a kill that goes by the recorder's process group or name. */
	setpgid(0, 0);
	prctl(PR_SET_NAME, "perfreel-sweep");
	if (read(life_fd, &nothing, 1) != 0)
		_exit(1);
	for (int i = 0; i < TRIES && rmdir(path) < 0 && errno == EBUSY; i++)
		nanosleep(&(struct timespec){ .tv_nsec = RETRY_NS }, NULL);
	_exit(0);
}

int janitor_start(struct janitor *janitor, const struct kernel *kernel, const char *path)
{
	char full[PATH_MAX];
	sigset_t all, old;
	int life[2], ret;
	pid_t pid;

	if (snprintf(full, sizeof(full), "%s%s", kernel->root, path) >= (int)sizeof(full))
		return -ENAMETOOLONG;
	if (pipe2(life, O_CLOEXEC) < 0)
		return negative_errno();
	/* It keeps them blocked: a service manager sends SIGTERM to what a dead service leaves. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pid = fork();
	ret = pid < 0 ? negative_errno() : 0;
	if (pid <= 0)
		close(life[1]);
	if (pid == 0)
		serve(life[0], full);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	close(life[0]);
	if (ret < 0)
		return ret;
	/* It may not get a CPU before our process group is killed. */
	setpgid(pid, pid);
	*janitor = (struct janitor){ pid, life[1] };
	return 0;
}

void janitor_dismiss(struct janitor *janitor)
{
	if (!janitor->pid)
		return;
	kill(janitor->pid, SIGKILL);
	while (waitpid(janitor->pid, NULL, 0) < 0 && errno == EINTR)
		;
	close(janitor->life_fd);
	janitor->pid = 0;
}
