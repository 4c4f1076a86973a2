/* SPDX-License-Identifier: Apache-2.0 */
/* What sched_switch's prev_state means on each kernel. */
#ifndef PERFREEL_FORMAT_KERNEL_PREV_STATE_H
#define PERFREEL_FORMAT_KERNEL_PREV_STATE_H

#include "format/base/util.h"

enum switch_state {
	SWITCH_RUNNABLE,
	SWITCH_ASLEEP,	/* interruptibly, or an idle kernel thread */
	SWITCH_BLOCKED, /* uninterruptibly */
	SWITCH_STOPPED, /* by a signal, a debugger, or a freezer where the input can tell */
	SWITCH_DEAD,
	SWITCH_AMBIGUOUS, /* preempted, unless a wakeup follows */
	SWITCH_PREEMPTED, /* runnable, but inside the kernel, where it may have been about to sleep
			   */
};

enum state_encoding {
	STATES_BITS,	 /* as the print fmt says */
	STATES_INDEX,	 /* 4.14.0 to 4.14.63: the number of a bit, not the bit */
	STATES_SHIFTED,	 /* 4.14.64 to 4.19.8: every bit one too high, and running is 1 */
	STATES_UNSTATED, /* no print fmt: only what holds on every kernel */
};

struct state_rule {
	enum state_encoding encoding;
	uint64_t mask;	    /* a task with none of these bits is runnable */
	uint64_t preempted; /* the mark of a preemption inside the kernel, or 0 */
	uint64_t dead;
	uint64_t no_load; /* turns an uninterruptible sleep into an idle kernel thread's */
	bool settled;	  /* records cannot change the encoding any more */
	bool suspected;	  /* until then, take it as shifted */
};

/* From sched_switch's untrusted @print_fmt, which may be NULL. */
void state_rule_init(struct state_rule *rule, const char *print_fmt);

/* Whether upstream's kernel of this @release has the shifted encoding. Vendors' may not. */
bool state_release_is_shifted(const char *release);

/* The shifted encoding has the same print fmt as the sound one, so only records tell. */
void state_rule_observe(struct state_rule *rule, uint32_t tid, uint64_t state);

enum switch_state state_rule_apply(const struct state_rule *rule, uint64_t state);

#endif
