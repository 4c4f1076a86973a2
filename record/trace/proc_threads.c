// SPDX-License-Identifier: Apache-2.0
#include "record/trace/proc_threads.h"

#include <stdlib.h>

#include "record/sys/cpus.h"

/* A look takes some 20 µs, in which no ring is drained. The rest wait for the next chunk. */
#define MAX_LOOKS 500
/* No priority of the kernel's, for a thread that is in no event. */
#define NO_PRIO (-100)

/* The kernel numbers its tracepoints from 1. */
const char proc_threads_format[] =
	"name: thread_info\nID: 0\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	"\tfield:u16 allowed_cpus;\toffset:2;\tsize:2;\tsigned:0;\n"
	"\tfield:int tgid;\toffset:4;\tsize:4;\tsigned:1;\n"
	"\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
	"\tfield:int pid;\toffset:24;\tsize:4;\tsigned:1;\n"
	"\tfield:int prio;\toffset:28;\tsize:4;\tsigned:1;\n\n"
	"print fmt: \"\"\n";

struct thread_record {
	uint16_t type;
	uint16_t allowed_cpus;
	uint32_t tgid;
	char comm[TRACE_TASK_PID_AT];
	uint32_t pid;
	int32_t prio;
};

void proc_threads_done(struct proc_threads *threads)
{
	intmap_done(&threads->looked_up);
	buf_done(&threads->text);
}

void proc_threads_forget(struct proc_threads *threads)
{
	intmap_clear(&threads->looked_up);
}

/* The last such line, since the first holds the thread's name, which some kernels print as it is.
 */
static char *value_of(char *status, const char *label)
{
	char *value = NULL;

	for (char *at = status; (at = strstr(at, label)); at++)
		value = at + strlen(label);
	return value;
}

static bool parse_status(char *status, struct thread_record *record)
{
	char *tgid = value_of(status, "\nTgid:\t"),
	     *list = value_of(status, "\nCpus_allowed_list:\t");
	unsigned long number = tgid ? strtoul(tgid, NULL, 10) : 0;
	struct cpus allowed;

	if (list)
		list[strcspn(list, "\n")] = '\0';
	if (list && cpus_parse(&allowed, list) == 0)
		record->allowed_cpus = (uint16_t)cpus_count(&allowed);
	record->tgid = (uint32_t)number;
	return number && number < LIMIT_TID;
}

/* Fills in the thread that @record names, unless it is gone or has been looked up already. */
static bool look_up(struct proc_threads *threads, struct kernel *kernel,
		    struct thread_record *record)
{
	uint32_t tid = record->pid;

	if (!tid || intmap_find(&threads->looked_up, tid) ||
	    !intmap_obtain(&threads->looked_up, tid))
		return false;
	return kernel_read_file(kernel, &threads->text, "/proc/%u/task/%u/status", tid, tid) == 0 &&
	       parse_status((char *)threads->text.data, record);
}

/* A process has the name of its first thread, which may never run. */
static bool look_up_leader(struct proc_threads *threads, struct kernel *kernel,
			   struct thread_record *record)
{
	*record = (struct thread_record){ .pid = record->tgid, .prio = NO_PRIO };
	if (!look_up(threads, kernel, record) ||
	    kernel_read_file(kernel, &threads->text, "/proc/%u/comm", record->pid) < 0 ||
	    !threads->text.size)
		return false;
	memcpy(record->comm, threads->text.data,
	       min_u64(threads->text.size, sizeof(record->comm)) - 1);
	return true;
}

size_t proc_threads_describe(struct proc_threads *threads, struct kernel *kernel,
			     struct trace_encoder *encoder)
{
	size_t limit = threads->looked_up.count + MAX_LOOKS, added = 0;
	struct trace_debut debut;

	for (uint32_t i = 0;
	     threads->looked_up.count < limit && trace_encoder_debut(encoder, i, &debut); i++) {
		struct thread_record record = { 0 };

		memcpy((char *)&record + offsetof(struct thread_record, comm), debut.task,
		       TRACE_TASK_BYTES);
		if (!look_up(threads, kernel, &record))
			continue;
		/* It is dated by the thread's first event, so as to hold for all that follow. */
		added += !trace_encoder_add(encoder, debut.cpu, debut.time_ns, &record,
					    sizeof(record));
		if (look_up_leader(threads, kernel, &record))
			added += !trace_encoder_add(encoder, debut.cpu, debut.time_ns, &record,
						    sizeof(record));
	}
	return added;
}
