// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/trace_dat/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyze/input/trace_dat/extract.h"

#define MEMORY_BYTES ((rlim_t)1 << 30)

/* A message of one byte, which carries the file's descriptor and the output's. */
struct spawn_request {
	struct msghdr header;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
};

static struct {
	size_t users;
	pid_t pid;
	int socket;
} spawner;

static struct cmsghdr *request_init(struct spawn_request *request)
{
	*request = (struct spawn_request){ .header = { .msg_iov = &request->data,
						       .msg_iovlen = 1,
						       .msg_control = request->control,
						       .msg_controllen = sizeof(request->control) },
					   .data = { &request->byte, 1 } };
	return CMSG_FIRSTHDR(&request->header);
}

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

static _Noreturn void become_child(int file_fd, int out_fd)
{
	pid_t pid = getpid();

	if (write(out_fd, &pid, sizeof(pid)) < 0 || dup2(file_fd, STDIN_FILENO) < 0 ||
	    lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
		_exit(1);
	dat_extract(out_fd);
}

/* The parent's handlers would delete its output, and the library prints what it pleases. */
static void leave_parent(int socket)
{
	int null_fd = open("/dev/null", O_WRONLY);
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	limit_memory();
	if (dup2(socket, STDIN_FILENO) < 0 || dup2(null_fd, STDOUT_FILENO) < 0 ||
	    dup2(null_fd, STDERR_FILENO) < 0)
		_exit(1);
	closefrom(STDERR_FILENO + 1);
}

/* Takes requests on stdin until it ends. */
static _Noreturn void serve(void)
{
	struct spawn_request request;
	struct cmsghdr *rights = request_init(&request);
	int fds[2];

	while (recvmsg(STDIN_FILENO, &request.header, 0) > 0 &&
	       rights->cmsg_len == CMSG_LEN(sizeof(fds))) {
		memcpy(fds, CMSG_DATA(rights), sizeof(fds));
		if (fork() == 0)
			become_child(fds[0], fds[1]);
		close(fds[0]);
		close(fds[1]);
		request_init(&request);
	}
	while (wait(NULL) > 0)
		;
	_exit(0);
}

int spawner_get(void)
{
	int ends[2];

	spawner.users++;
	if (spawner.pid > 0)
		return 0;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	spawner.socket = ends[0];
	spawner.pid = fork();
	if (spawner.pid == 0) {
		leave_parent(ends[1]);
		serve();
	}
	close(ends[1]);
	if (spawner.pid > 0)
		return 0;
	close(ends[0]);
	return -1;
}

void spawner_put(void)
{
	if (--spawner.users || spawner.pid <= 0)
		return;
	close(spawner.socket);
	while (waitpid(spawner.pid, NULL, 0) < 0 && errno == EINTR)
		;
	spawner.pid = 0;
}

int spawner_request(int file_fd, int out_fd)
{
	const int fds[] = { file_fd, out_fd };
	struct spawn_request request;
	struct cmsghdr *rights = request_init(&request);

	rights->cmsg_len = CMSG_LEN(sizeof(fds));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), fds, sizeof(fds));
	return sendmsg(spawner.socket, &request.header, MSG_NOSIGNAL) < 0 ? -1 : 0;
}
