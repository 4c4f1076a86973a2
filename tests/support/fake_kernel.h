/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A kernel for tests: real files under a root of its own, a virtual clock and simulated perf
 * events. Set the fields of struct fake_kernel at any time, and pass &fake->kernel to the code.
 *
 * The clock moves in fake_kernel_advance(), and when every thread that uses the kernel waits in
 * poll() with nothing ready: then it jumps to the first deadline.
 */
#ifndef PERFREEL_TESTS_SUPPORT_FAKE_KERNEL_H
#define PERFREEL_TESTS_SUPPORT_FAKE_KERNEL_H

#include <limits.h>

#include "record/sys/cpus.h"

#define FAKE_START_NS (1000 * NS_PER_S)
#define FAKE_WALL_OFFSET_NS (1700000000 * NS_PER_S)

enum fake_call_kind {
	FAKE_PERF_OPEN,
	FAKE_OPEN,
	FAKE_READ,
	FAKE_WRITE,
	FAKE_IOCTL,
	FAKE_MMAP, /* a hook that returns 0 has stored heap memory through @data */
	FAKE_MKDIR,
	FAKE_RMDIR,
	FAKE_MOUNT,
	FAKE_POLL,
	FAKE_BPF_LOAD, /* @data is the bundle; this and the next give ENOSYS unless hooked */
	FAKE_BPF,      /* @request is the command, and @data its attributes */
	FAKE_ANY,      /* for fake_kernel_fail() and calls[]: all of the above */
	FAKE_CLOSE,    /* only shown to the hook, and cannot fail */
};

/* What an old kernel refuses, with EINVAL or ENOTTY. */
enum fake_feature {
	FAKE_CGROUP_EVENTS = 1 << 0,
	FAKE_SAMPLE_ID_ALL = 1 << 1,
	FAKE_CLOCKID = 1 << 2,
	FAKE_FORMAT_LOST = 1 << 3,
	FAKE_IDENTIFIER = 1 << 4,    /* PERF_SAMPLE_IDENTIFIER and PERF_EVENT_IOC_ID */
	FAKE_SAMPLE_CGROUP = 1 << 5, /* also attr.cgroup */
	FAKE_EXCLUDE_GUEST = 1 << 6, /* also exclude_host */
	FAKE_LACKS_EL7 = FAKE_FORMAT_LOST | FAKE_SAMPLE_CGROUP,
	FAKE_LACKS_EL6 = FAKE_LACKS_EL7 | FAKE_CLOCKID,
	FAKE_LACKS_2_6_32 = (1 << 7) - 1,
};

/* What the drivers of some PMUs do. */
enum fake_pmu_rule {
	/* intel_pmu_hw_config(): a raw event 0x8000 to 0x8700 needs 0x400, "slots", as its leader.
	 */
	FAKE_INTEL_TOPDOWN = 1 << 0,
	/* A pinned event holds one counter, which the check of a new group does not know. */
	FAKE_NMI_WATCHDOG = 1 << 1,
	/* validate_event() of arm_pmu.c: that check leaves out disabled events. */
	FAKE_ARM_SKIPS_DISABLED = 1 << 2,
	/* m1_pmu_set_event_filter(): EOPNOTSUPP without exclude_guest. */
	FAKE_APPLE_NO_GUESTS = 1 << 3,
};

/* An open perf event. */
struct fake_event {
	struct perf_event_attr attr;
	int fd;
	int pid; /* -1 for a cgroup or a whole CPU */
	int cpu;
	char *cgroup;		   /* the directory as it was opened, or NULL */
	struct fake_event *leader; /* itself, outside a group */
	struct fake_event *next;   /* in its group */
	bool enabled;
	bool detached; /* its CPU went offline */
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t synced_ns;
	int output_fd; /* whose ring it writes to */
	struct perf_event_mmap_page *ring;
	size_t ring_bytes; /* of data */
	uint64_t lost;
	uint64_t unreported_lost;
};

/* A call as the hook sees it. Fields that do not apply are 0. */
struct fake_call {
	enum fake_call_kind kind;
	const char *path; /* without the root; also for a descriptor of a file; a mount's type */
	int fd;
	/* For FAKE_PERF_OPEN, the one that is about to be: attr, pid, cpu, cgroup and leader. */
	struct fake_event *event;
	void *data;
	size_t size;
	unsigned long request; /* or the flags of an open */
};

#define FAKE_PASS LONG_MIN

struct fake_kernel {
	struct kernel kernel;

	uint64_t now_ns; /* to be read; fake_kernel_advance() moves it */
	uint64_t wall_offset_ns;
	/* Stamps of events without use_clockid: now_ns * (1 + ppm / 1e6) + offset. */
	int64_t trace_clock_offset_ns;
	int64_t trace_clock_ppm;

	struct cpus online;	      /* to be read; see fake_kernel_set_online() */
	unsigned int lacks;	      /* enum fake_feature */
	size_t fd_limit;	      /* EMFILE beyond it; 0 for none */
	int perf_errno;		      /* of every perf_open(), such as EACCES; 0 for none */
	unsigned int hw_counters;     /* the largest hardware group: 4; 0 for no PMU (ENOENT) */
	unsigned int pmu_rules;	      /* enum fake_pmu_rule */
	unsigned int running_percent; /* multiplexing of hardware events: 100 */

	/* The share of its CPU, in percent, that the target of @event gets. If NULL, 100. */
	unsigned int (*busy_percent)(struct fake_kernel *fake, const struct fake_event *event);
	/*
	 * Counts for each millisecond of running. If NULL: the clocks 1,000,000, cycles 2,000,000,
	 * instructions 3,000,000, and all else 1,000.
	 */
	uint64_t (*rate_per_ms)(struct fake_kernel *fake, const struct fake_event *event);
	/* Sees each call first. Returns its result, or FAKE_PASS. May call the kernel itself. */
	long (*hook)(struct fake_kernel *fake, const struct fake_call *call);
	/* Whether poll() finds the file @path readable. If NULL, the real descriptor is asked. */
	bool (*readable)(struct fake_kernel *fake, const char *path);
	void *ctx; /* for the four above */

	size_t calls[FAKE_ANY + 1];
	size_t failures; /* made by fake_kernel_fail() so far */
	size_t open_fds; /* files and events */
	size_t peak_fds;
	size_t open_events;
	size_t mapped_bytes;
};

/* Makes a new root in test_dir(), with sysfs's lists of @cpus CPUs, all online. */
struct fake_kernel *fake_kernel_new(uint32_t cpus);
/* Fails the test if a descriptor or a mapping is left. */
void fake_kernel_free(struct fake_kernel *fake);

/* The real path of a file under the root. Valid until the test ends. */
const char *fake_kernel_path(struct fake_kernel *fake, const char *path_fmt, ...) printf_like(2, 3);
/* Writes a file under the root, making the folders above it. */
void fake_kernel_put(struct fake_kernel *fake, const char *text, const char *path_fmt, ...)
	printf_like(3, 4);

/* Moves the clock on, running the timers on the way. No thread wakes before the end. */
void fake_kernel_advance(struct fake_kernel *fake, uint64_t ns);
/* Has @run called once, when the clock reaches @time_ns. */
void fake_kernel_at(struct fake_kernel *fake, uint64_t time_ns,
		    void (*run)(struct fake_kernel *fake, void *arg), void *arg);
/* What the kernel's own trace clock reads now. */
uint64_t fake_kernel_trace_clock(const struct fake_kernel *fake);

/* Hotplug. The events of a CPU that goes offline stop for good. */
void fake_kernel_set_online(struct fake_kernel *fake, uint32_t cpu, bool online);
/* Fails the @nth call of @kind from now, counting from 1, with @errnum. An @nth of 0 disarms. */
void fake_kernel_fail(struct fake_kernel *fake, enum fake_call_kind kind, size_t nth, int errnum);

/* The open event after @event (NULL for the first), or NULL. */
struct fake_event *fake_kernel_next_event(struct fake_kernel *fake, const struct fake_event *event);
/* Brings all counts up to now. Call it before changing a rate or a share. */
void fake_kernel_sync(struct fake_kernel *fake);

/* Fires a tracepoint on @cpu, into every ring that samples just its time and raw data. */
void fake_kernel_tracepoint(struct fake_kernel *fake, uint32_t cpu, uint64_t id, const void *raw,
			    size_t size);
/* Puts a record of @type into the ring of @event, or counts it as lost. */
void fake_kernel_emit(struct fake_kernel *fake, struct fake_event *event, uint32_t type,
		      const void *body, size_t size);

#endif
