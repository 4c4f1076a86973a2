// SPDX-License-Identifier: Apache-2.0
/* ticker MICROSECONDS: wakes up that often, and does nothing, until it is killed. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	unsigned long period_us = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;

	if (!period_us) {
		fputs("usage: ticker MICROSECONDS\n", stderr);
		return 2;
	}
	for (;;)
		usleep((useconds_t)period_us);
}
