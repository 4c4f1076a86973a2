// SPDX-License-Identifier: Apache-2.0
#include "record/trace/proc_threads.h"

#include <stdlib.h>

#include "record/sys/cpus.h"

/* A look takes some 20 µs, in which no ring is drained. The rest wait for the next chunk. */
#define MAX_LOOKS 500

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
	uint8_t task[TRACE_TASK_BYTES];
};

void proc_threads_done(struct proc_threads *threads)
{
	intmap_done(&threads->looked_up);
	buf_done(&threads->status);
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

size_t proc_threads_describe(struct proc_threads *threads, struct kernel *kernel,
			     struct trace_encoder *encoder)
{
	size_t looks = 0, added = 0;
	struct trace_debut debut;

	for (uint32_t i = 0; looks < MAX_LOOKS && trace_encoder_debut(encoder, i, &debut); i++) {
		struct thread_record record = { 0 };
		uint32_t tid;

		memcpy(record.task, debut.task, sizeof(record.task));
		memcpy(&tid, record.task + TRACE_TASK_PID_AT, sizeof(tid));
		if (!tid || intmap_find(&threads->looked_up, tid) ||
		    !intmap_obtain(&threads->looked_up, tid))
			continue;
		looks++;
		/* It is dated by the thread's first event, so as to hold for all that follow. */
		if (kernel_read_file(kernel, &threads->status, "/proc/%u/task/%u/status", tid,
				     tid) == 0 &&
		    parse_status((char *)threads->status.data, &record))
			added += !trace_encoder_add(encoder, debut.cpu, debut.time_ns, &record,
						    sizeof(record));
	}
	return added;
}
