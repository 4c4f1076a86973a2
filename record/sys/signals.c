// SPDX-License-Identifier: Apache-2.0
#include "record/sys/signals.h"

#include <signal.h>
#include <time.h>

/* timeout(1) signals its child and then its whole group. That is one request, not two. */
#define ECHO_MS 100

static struct self_pipe wakeup;
static unsigned int first_stop_ms; /* odd, or 0 before the first */

static void on_stop(int signo)
{
	unsigned int now_ms, first_ms = 0;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	now_ms =
		(unsigned int)((uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / NS_PER_MS) | 1;
	if (__atomic_compare_exchange_n(&first_stop_ms, &first_ms, now_ms, false, __ATOMIC_SEQ_CST,
					__ATOMIC_SEQ_CST)) {
		self_pipe_wake(&wakeup, SIGNAL_STOP);
	} else if ((int)(now_ms - first_ms) > ECHO_MS) {
		signal(signo, SIG_DFL);
		raise(signo);
	}
}

static void on_other(int signo)
{
	self_pipe_wake(&wakeup, signo == SIGUSR2 ? SIGNAL_ROTATE :
				signo == SIGCHLD ? SIGNAL_CHILD :
						   SIGNAL_RESUMED);
}

static void handle(int signo, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART | SA_NOCLDSTOP };
	sigset_t set;

	sigaction(signo, &action, NULL);
	sigemptyset(&set);
	sigaddset(&set, signo);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int signals_install(const struct self_pipe **out)
{
	struct sigaction hangup;
	int ret = self_pipe_init(&wakeup);

	if (ret < 0)
		return ret;
	handle(SIGINT, on_stop);
	handle(SIGTERM, on_stop);
	/* Respects nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		handle(SIGHUP, on_stop);
	handle(SIGUSR2, on_other);
	handle(SIGCHLD, on_other);
	handle(SIGCONT, on_other);
	/* The write fails instead, and says why. */
	handle(SIGPIPE, SIG_IGN);
	handle(SIGXFSZ, SIG_IGN);
	*out = &wakeup;
	return 0;
}
