/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Makes one call of the product fail. faults.mk links a copy of the product in which each call of
 * a function NAME goes to faulty_NAME() of calls.c, and so through fault_strikes().
 *
 * A call is known by its thread, numbered in order of creation, and by its place among that
 * thread's calls. That stays the same from run to run, however the threads interleave.
 */
#ifndef PERFREEL_TESTS_FAULTS_FAULT_H
#define PERFREEL_TESTS_FAULTS_FAULT_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FAULT_FRAMES 3

enum fault_mode {
	FAULT_ONCE,
	FAULT_ONWARD, /* every later call of the same function fails too, in every thread */
	FAULT_KILL,   /* SIGKILL arrives just before the call */
};

struct fault_call {
	unsigned int thread;
	size_t nth;
	const char *name;
	uintptr_t callers[FAULT_FRAMES]; /* innermost first, as addr2line takes them */
};

/* Each of these two starts the numbering afresh, with the calling thread as 0. */
void fault_census(void (*visit)(const struct fault_call *call));
void fault_arm(enum fault_mode mode, unsigned int thread, size_t nth);
/* Returns whether the call that was to fail was reached. */
bool fault_disarm(void);

/* The error that the latest fault gave. */
int fault_errno(void);

/* Blocks that the product has allocated and not freed. */
size_t fault_live_blocks(void);
size_t fault_open_descriptors(void);

/* For those who stand in for a function. If the call is to fail, errno is set to @errnum. */
bool fault_strikes(const char *name, int errnum);
void *fault_track(void *block);
void fault_untrack(void *block);
int fault_start_thread(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
		       void *arg);

#endif
