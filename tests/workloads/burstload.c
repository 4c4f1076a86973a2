// SPDX-License-Identifier: Apache-2.0
/*
 * burstload SECONDS SEED WORKERS GAP_MS LEAST_MS MOST_MS: requests that come whether or not the
 * last ones are done.
 *
 * They come GAP_MS apart, give or take a half; or exactly, if GAP_MS is negative. Each costs every
 * worker the same CPU time, between LEAST_MS and MOST_MS.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double clock_ms(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return (double)t.tv_sec * 1e3 + (double)t.tv_nsec / 1e6;
}

static void work(double start_ms, char **argv)
{
	double end_ms = start_ms + atof(argv[1]) * 1e3, gap_ms = atof(argv[4]);
	double least_ms = atof(argv[5]), most_ms = atof(argv[6]), due_ms = start_ms;

	srand48(atol(argv[2]));
	while (clock_ms(CLOCK_MONOTONIC) < end_ms) {
		double early_ms, done_ms;

		due_ms += gap_ms < 0 ? -gap_ms : gap_ms * (0.5 + drand48());
		early_ms = due_ms - clock_ms(CLOCK_MONOTONIC);
		if (early_ms > 0)
			usleep((useconds_t)(early_ms * 1e3));
		done_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) + least_ms +
			  (most_ms - least_ms) * drand48();
		while (clock_ms(CLOCK_THREAD_CPUTIME_ID) < done_ms)
			for (volatile int i = 0; i < 2000; i++)
				;
	}
}

int main(int argc, char **argv)
{
	double start_ms = clock_ms(CLOCK_MONOTONIC);

	if (argc != 7) {
		fputs("usage: burstload SECONDS SEED WORKERS GAP_MS LEAST_MS MOST_MS\n", stderr);
		return 2;
	}
	for (int i = atoi(argv[3]); i > 0; i--) {
		pid_t pid = fork();

		if (pid < 0) {
			perror("burstload: fork");
			return 1;
		}
		if (pid == 0) {
			work(start_ms, argv);
			return 0;
		}
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
