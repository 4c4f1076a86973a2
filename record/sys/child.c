// SPDX-License-Identifier: Apache-2.0
#include "record/sys/child.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128

static _Noreturn void wait_and_exec(int gate_fd, char *const *argv)
{
	char go;
	int errnum;

	if (read(gate_fd, &go, 1) != 1)
		_exit(STATUS_RECORD_FAILED);
	execvp(argv[0], argv);
	errnum = errno;
	message("cannot run %s: %s", argv[0], strerror(errnum));
	_exit(errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

int child_init(struct child *child, char *const *argv, struct error *err)
{
	int gate[2], ret;
	pid_t pid;

	if (pipe2(gate, O_CLOEXEC) < 0)
		return error_from_errno(err, "cannot start %s", argv[0]);
	pid = fork();
	ret = pid < 0 ? error_from_errno(err, "cannot start %s", argv[0]) : 0;
	if (pid <= 0)
		close(gate[1]);
	if (pid == 0)
		wait_and_exec(gate[0], argv);
	close(gate[0]);
	if (ret == 0)
		*child = (struct child){ pid, gate[1], STATUS_RECORD_FAILED };
	return ret;
}

void child_release(struct child *child)
{
	/* If it has died meanwhile, its status tells. */
	write_all(child->gate_fd, "", 1);
	close(child->gate_fd);
	child->gate_fd = -1;
}

static bool reap(struct child *child, int flags)
{
	int status;
	pid_t pid;

	if (!child->pid)
		return true;
	do
		pid = waitpid(child->pid, &status, flags);
	while (pid < 0 && errno == EINTR);
	if (pid == 0)
		return false;
	if (pid > 0)
		child->status = WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) :
						      WEXITSTATUS(status);
	child->pid = 0;
	return true;
}

bool child_has_ended(struct child *child)
{
	return reap(child, WNOHANG);
}

int child_finish(struct child *child)
{
	if (child->gate_fd >= 0) {
		close(child->gate_fd);
		child->gate_fd = -1;
	} else if (!child_has_ended(child)) {
		kill(child->pid, SIGTERM);
		kill(child->pid, SIGCONT);
	}
	reap(child, 0);
	return child->status;
}
