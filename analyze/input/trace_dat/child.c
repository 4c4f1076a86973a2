// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/trace_dat/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUT_FD 3
#define MEMORY_BYTES ((rlim_t)1 << 30)

/* Beyond what it has from its parent, since a damaged count can ask for any amount. */
static void limit_memory(void)
{
	FILE *statm = fopen("/proc/self/statm", "r");
	char pages[32];
	rlim_t bytes;

	if (!statm)
		return;
	if (fgets(pages, sizeof(pages), statm)) {
		bytes = strtoull(pages, NULL, 10) * (rlim_t)getpagesize() + MEMORY_BYTES;
		setrlimit(RLIMIT_AS, &(struct rlimit){ bytes, bytes });
	}
	fclose(statm);
}

/* The parent's handlers would delete its output, and the library prints what it pleases. */
static _Noreturn void become_child(int file_fd, int out_fd)
{
	int null_fd = open("/dev/null", O_WRONLY);
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	limit_memory();
	out_fd = fcntl(out_fd, F_DUPFD, OUT_FD);
	if (dup2(file_fd, STDIN_FILENO) < 0 || dup2(null_fd, STDOUT_FILENO) < 0 ||
	    dup2(null_fd, STDERR_FILENO) < 0 || dup2(out_fd, OUT_FD) < 0 ||
	    lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
		_exit(1);
	/* It must not hold open the pipes of other inputs. */
	closefrom(OUT_FD + 1);
	dat_extract(OUT_FD);
}

int dat_child_start(struct dat_child *child, int file_fd, struct error *err)
{
	int ends[2], ret = 0;

	*child = (struct dat_child){ 0 };
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(err, "cannot make a pipe");
	child->pid = fork();
	if (child->pid == 0)
		become_child(file_fd, ends[1]);
	if (child->pid > 0)
		child->pipe = fdopen(ends[0], "r");
	if (!child->pipe) {
		ret = error_from_errno(err, "cannot start a process to read a trace.dat");
		close(ends[0]);
	}
	close(ends[1]);
	return ret;
}

bool dat_child_next(struct dat_child *child)
{
	struct dat_message *message = &child->message;

	if (fread_unlocked(message, sizeof(*message), 1, child->pipe) != 1 ||
	    message->size > DAT_PAYLOAD_BYTES ||
	    fread_unlocked(child->payload, 1, message->size, child->pipe) != message->size)
		return false;
	child->payload[message->size] = '\0';
	child->bytes_read += sizeof(*message) + message->size;
	return true;
}

void dat_child_stop(struct dat_child *child)
{
	if (child->pipe)
		fclose(child->pipe);
	if (child->pid <= 0)
		return;
	kill(child->pid, SIGKILL);
	while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
		;
}
