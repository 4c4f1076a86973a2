// SPDX-License-Identifier: Apache-2.0
#include "tests/faults/fault.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FRAMES 48
#define MAX_DESCRIPTORS 128

/* From the linker. */
extern const char program_start[] __asm__("__executable_start"), etext[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan {
	void (*visit)(const struct fault_call *call);
	enum fault_mode mode;
	unsigned int thread;
	size_t nth;
	const char *struck;
	unsigned int threads;
} plan;
static int last_errno;
static void *blocks;
static size_t block_count;
static __thread struct fault_call call;

static void begin(struct plan next)
{
	plan = next;
	call = (struct fault_call){ 0 };
}

void fault_census(void (*visit)(const struct fault_call *call))
{
	begin((struct plan){ .visit = visit });
}

void fault_arm(enum fault_mode mode, unsigned int thread, size_t nth)
{
	begin((struct plan){ .mode = mode, .thread = thread, .nth = nth });
}

bool fault_disarm(void)
{
	bool struck = plan.struck;

	begin((struct plan){ 0 });
	return struck;
}

int fault_errno(void)
{
	return last_errno;
}

/* The frames above @stand_in, without those of shared libraries. */
static void find_callers(const void *stand_in)
{
	void *frames[MAX_FRAMES];
	int depth = backtrace(frames, MAX_FRAMES), at = 0;
	size_t found = 0;

	memset(call.callers, 0, sizeof(call.callers));
	while (at < depth && frames[at] != stand_in)
		at++;
	while (++at < depth && found < FAULT_FRAMES) {
		uintptr_t address = (uintptr_t)frames[at];

		if (address > (uintptr_t)program_start && address < (uintptr_t)etext)
			call.callers[found++] = address - (uintptr_t)program_start - 1;
	}
}

bool fault_strikes(const char *name, int errnum)
{
	int saved_errno = errno;
	bool strikes;

	call.nth++;
	call.name = name;
	pthread_mutex_lock(&lock);
	if (plan.visit) {
		find_callers(__builtin_return_address(0));
		plan.visit(&call);
	}
	strikes = call.thread == plan.thread && call.nth == plan.nth;
	if (strikes) {
		plan.struck = name;
		last_errno = errnum;
	}
	if (strikes && plan.mode == FAULT_KILL)
		raise(SIGKILL);
	strikes |= plan.mode == FAULT_ONWARD && plan.struck && !strcmp(plan.struck, name);
	pthread_mutex_unlock(&lock);
	errno = strikes ? errnum : saved_errno;
	return strikes;
}

static int compare_blocks(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *fault_track(void *block)
{
	pthread_mutex_lock(&lock);
	block_count += block && tsearch(block, &blocks, compare_blocks);
	pthread_mutex_unlock(&lock);
	return block;
}

void fault_untrack(void *block)
{
	pthread_mutex_lock(&lock);
	block_count -= block && tdelete(block, &blocks, compare_blocks);
	pthread_mutex_unlock(&lock);
}

size_t fault_live_blocks(void)
{
	return block_count;
}

size_t fault_open_descriptors(void)
{
	size_t count = 0;

	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

struct start {
	void *(*run)(void *);
	void *arg;
	unsigned int thread;
};

static void *run_thread(void *arg)
{
	struct start start = *(struct start *)arg;

	free(arg);
	call.thread = start.thread;
	return start.run(start.arg);
}

int fault_start_thread(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
		       void *arg)
{
	struct start *start = malloc(sizeof(*start));
	int code;

	if (!start)
		return EAGAIN;
	*start = (struct start){ run, arg, __atomic_add_fetch(&plan.threads, 1, __ATOMIC_RELAXED) };
	code = pthread_create(thread, attr, run_thread, start);
	if (code)
		free(start);
	return code;
}
