// SPDX-License-Identifier: Apache-2.0
#include "tests/support/fake_kernel.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "tests/support/fake_perf.h"
#include "tests/support/suite.h"

/* Events have no real descriptor, so a test can open more than its own limit allows. */
#define FIRST_EVENT_FD (1 << 24)
#define MAX_FILE_FDS 4096

struct timer {
	uint64_t time_ns;
	void (*run)(struct fake_kernel *fake, void *arg);
	void *arg;
	struct timer *next;
};

/* A thread that has called the kernel and not yet ended. */
struct caller {
	struct machine *machine;
	bool waiting;
	struct pollfd *fds;
	size_t count;
	uint64_t deadline_ns;
	struct caller *next;
};

struct machine {
	struct fake_kernel fake;
	struct kernel real;
	pthread_mutex_t lock; /* recursive, for hooks and timers */
	pthread_cond_t changed;
	pthread_key_t caller_key;
	struct caller *callers;
	struct timer *timers; /* by time */
	char *paths[MAX_FILE_FDS];
	bool removed[MAX_FILE_FDS]; /* from sysfs, while open */
	struct fake_event **events;
	size_t event_capacity;
	size_t first_free; /* no slot below it is free */
	enum fake_call_kind fail_kind;
	size_t fail_at;
	int fail_errno;
};

static void *fake_alloc(size_t size)
{
	void *memory = calloc(1, size);

	/* A test may be failing one allocation of the code under test. This one is not meant. */
	if (!memory && !(memory = calloc(1, size)))
		abort();
	return memory;
}

static char *fake_strdup(const char *text)
{
	return memcpy(fake_alloc(strlen(text) + 1), text, strlen(text) + 1);
}

static struct machine *machine_of(struct fake_kernel *fake)
{
	return container_of(fake, struct machine, fake);
}

static void forget_caller(void *arg)
{
	struct caller *caller = arg;
	struct machine *m = caller->machine;

	pthread_mutex_lock(&m->lock);
	LL_DELETE(m->callers, caller);
	pthread_cond_broadcast(&m->changed);
	pthread_mutex_unlock(&m->lock);
	free(caller);
}

static struct machine *enter(struct kernel *kernel)
{
	struct machine *m = machine_of(container_of(kernel, struct fake_kernel, kernel));

	pthread_mutex_lock(&m->lock);
	if (!pthread_getspecific(m->caller_key)) {
		struct caller *caller = fake_alloc(sizeof(*caller));

		caller->machine = m;
		LL_PREPEND(m->callers, caller);
		pthread_setspecific(m->caller_key, caller);
	}
	return m;
}

static long leave(struct machine *m, long result)
{
	pthread_mutex_unlock(&m->lock);
	return result;
}

struct fake_event *fake_kernel_event(struct fake_kernel *fake, int fd)
{
	struct machine *m = machine_of(fake);

	if (fd < FIRST_EVENT_FD || (size_t)(fd - FIRST_EVENT_FD) >= m->event_capacity)
		return NULL;
	return m->events[fd - FIRST_EVENT_FD];
}

static const char *path_of(const struct machine *m, int fd)
{
	return fd >= 0 && fd < MAX_FILE_FDS ? m->paths[fd] : NULL;
}

static struct fake_call call_on(struct machine *m, enum fake_call_kind kind, int fd,
				const void *data, size_t size)
{
	return (struct fake_call){ .kind = kind,
				   .fd = fd,
				   .path = path_of(m, fd),
				   .event = fake_kernel_event(&m->fake, fd),
				   .data = (void *)data,
				   .size = size };
}

/* Returns the result of a call that is failed or hooked, or FAKE_PASS. */
static long intercept(struct machine *m, const struct fake_call *call)
{
	struct fake_kernel *fake = &m->fake;

	fake->calls[call->kind]++;
	fake->calls[FAKE_ANY]++;
	if (m->fail_at && fake->calls[m->fail_kind] == m->fail_at) {
		m->fail_at = 0;
		fake->failures++;
		return -m->fail_errno;
	}
	if ((call->kind == FAKE_OPEN || call->kind == FAKE_PERF_OPEN) && fake->fd_limit &&
	    fake->open_fds >= fake->fd_limit)
		return -EMFILE;
	return fake->hook ? fake->hook(fake, call) : FAKE_PASS;
}

static void count_fd(struct fake_kernel *fake)
{
	fake->peak_fds = max_u64(fake->peak_fds, ++fake->open_fds);
}

static int add_event(struct machine *m, const struct fake_event *model)
{
	struct fake_event *event = fake_alloc(sizeof(*event)), *last;

	while (m->first_free < m->event_capacity && m->events[m->first_free])
		m->first_free++;
	if (array_reserve(&m->events, &m->event_capacity, m->first_free + 1) < 0) {
		free(event);
		return -ENOMEM;
	}
	m->events[m->first_free] = event;
	*event = *model;
	event->fd = event->output_fd = FIRST_EVENT_FD + (int)m->first_free;
	event->cgroup = model->cgroup ? fake_strdup(model->cgroup) : NULL;
	if (model->leader == model) {
		event->leader = event;
	} else {
		for (last = event->leader; last->next;)
			last = last->next;
		last->next = event;
	}
	count_fd(&m->fake);
	m->fake.open_events++;
	return event->fd;
}

static int fake_perf_open(struct kernel *kernel, struct perf_event_attr *attr, int pid, int cpu,
			  int group_fd, unsigned long flags)
{
	struct machine *m = enter(kernel);
	bool scoped = flags & PERF_FLAG_PID_CGROUP;
	struct fake_event event = { .attr = *attr,
				    .pid = scoped ? -1 : pid,
				    .cpu = cpu,
				    .cgroup = scoped ? (char *)path_of(m, pid) : NULL,
				    .enabled = !attr->disabled,
				    .synced_ns = m->fake.now_ns };
	struct fake_call call = {
		.kind = FAKE_PERF_OPEN, .path = event.cgroup, .event = &event, .request = flags
	};
	char full[PATH_MAX];
	long ret;

	event.leader = group_fd < 0 ? &event : fake_kernel_event(&m->fake, group_fd);
	if (scoped && (m->fake.lacks & FAKE_CGROUP_EVENTS))
		return leave(m, -EINVAL);
	if (!event.leader || (scoped && !event.cgroup))
		return leave(m, -EBADF);
	ret = intercept(m, &call);
	if (ret != FAKE_PASS)
		return leave(m, ret);
	snprintf(full, sizeof(full), "%s%s", kernel->root, event.cgroup ?: "");
	ret = scoped && access(full, F_OK) < 0 ? -ENOENT : fake_perf_check(&m->fake, &event);
	return leave(m, ret < 0 ? ret : add_event(m, &event));
}

static int fake_open(struct kernel *kernel, const char *path, int flags)
{
	struct machine *m = enter(kernel);
	struct fake_call call = { .kind = FAKE_OPEN, .path = path, .request = (unsigned int)flags };
	long fd = intercept(m, &call);

	if (fd == FAKE_PASS)
		fd = m->real.open(&m->real, path, flags);
	if (fd >= MAX_FILE_FDS)
		ck_abort_msg("too many files are open");
	if (fd >= 0 && !m->paths[fd]) {
		m->paths[fd] = fake_strdup(path);
		count_fd(&m->fake);
	}
	return leave(m, fd);
}

static void fake_close(struct kernel *kernel, int fd)
{
	struct machine *m = enter(kernel);
	struct fake_call call = call_on(m, FAKE_CLOSE, fd, NULL, 0);

	if (fd >= 0 && m->fake.hook)
		m->fake.hook(&m->fake, &call);
	if (call.event) {
		fake_perf_leave_group(call.event);
		m->events[fd - FIRST_EVENT_FD] = NULL;
		m->first_free = min_u64(m->first_free, (size_t)(fd - FIRST_EVENT_FD));
		m->fake.open_events--;
		free(call.event->cgroup);
		free(call.event);
	} else if (fd >= 0 && close(fd) < 0) {
		ck_abort_msg("descriptor %d was closed twice", fd);
	} else if (call.path) {
		free(m->paths[fd]);
		m->paths[fd] = NULL;
		m->removed[fd] = false;
	}
	m->fake.open_fds -= call.event || call.path;
	leave(m, 0);
}

static ssize_t fake_read(struct kernel *kernel, int fd, void *data, size_t size)
{
	struct machine *m = enter(kernel);
	struct fake_call call = call_on(m, FAKE_READ, fd, data, size);
	long ret = intercept(m, &call);

	if (ret == FAKE_PASS)
		ret = call.event ? fake_perf_read(&m->fake, call.event, data, size) :
				   m->real.read(&m->real, fd, data, size);
	return leave(m, ret);
}

/* As the kernel's, it keeps quiet about a failure that follows a page. */
static ssize_t fake_read_pages(struct kernel *kernel, int fd, void *data, size_t page_size)
{
	ssize_t total = 0, ret = (ssize_t)page_size;

	for (size_t i = 0; i < KERNEL_READ_PAGES && ret == (ssize_t)page_size; i++) {
		ret = fake_read(kernel, fd, (char *)data + total, page_size);
		total += ret > 0 ? ret : 0;
	}
	return total ?: ret;
}

static ssize_t fake_write(struct kernel *kernel, int fd, const void *data, size_t size)
{
	struct machine *m = enter(kernel);
	struct fake_call call = call_on(m, FAKE_WRITE, fd, data, size);
	long ret = intercept(m, &call);

	return leave(m, ret == FAKE_PASS ? m->real.write(&m->real, fd, data, size) : ret);
}

static int fake_ioctl(struct kernel *kernel, int fd, unsigned long request, unsigned long arg)
{
	struct machine *m = enter(kernel);
	struct fake_call call = call_on(m, FAKE_IOCTL, fd, NULL, 0);
	long ret;

	call.request = request;
	ret = intercept(m, &call);
	if (ret == FAKE_PASS)
		ret = call.event ? fake_perf_ioctl(&m->fake, call.event, request, arg) : -ENOTTY;
	return leave(m, ret);
}

static int fake_mmap(struct kernel *kernel, int fd, size_t size, void **out)
{
	struct machine *m = enter(kernel);
	struct fake_call call = call_on(m, FAKE_MMAP, fd, out, size);
	size_t page = (size_t)getpagesize(), data = size - page;
	long ret = intercept(m, &call);

	if (ret == 0)
		m->fake.mapped_bytes += size;
	if (ret != FAKE_PASS)
		return leave(m, ret);
	if (!call.event || size <= page || data % page || (data & (data - 1)))
		return leave(m, -EINVAL);
	*out = call.event->ring = fake_alloc(size);
	call.event->ring_bytes = data;
	m->fake.mapped_bytes += size;
	return leave(m, 0);
}

static void fake_munmap(struct kernel *kernel, void *map, size_t size)
{
	struct machine *m = enter(kernel);

	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(&m->fake, event));)
		if (event->ring == map)
			event->ring = NULL;
	m->fake.mapped_bytes -= size;
	free(map);
	leave(m, 0);
}

static int fake_mkdir(struct kernel *kernel, const char *path)
{
	struct machine *m = enter(kernel);
	long ret = intercept(m, &(struct fake_call){ .kind = FAKE_MKDIR, .path = path });

	return leave(m, ret == FAKE_PASS ? m->real.mkdir(&m->real, path) : ret);
}

static int fake_rmdir(struct kernel *kernel, const char *path)
{
	struct machine *m = enter(kernel);
	long ret = intercept(m, &(struct fake_call){ .kind = FAKE_RMDIR, .path = path });

	return leave(m, ret == FAKE_PASS ? m->real.rmdir(&m->real, path) : ret);
}

static int fake_mount_detached(struct kernel *kernel, const char *type)
{
	struct machine *m = enter(kernel);
	long ret = intercept(m, &(struct fake_call){ .kind = FAKE_MOUNT, .path = type });

	return leave(m, ret == FAKE_PASS ? -ENODEV : ret);
}

static int count_ready(struct machine *m, struct pollfd *fds, size_t count)
{
	int ready = 0;

	for (struct pollfd *p = fds; p < fds + count; p++) {
		const struct fake_event *event = fake_kernel_event(&m->fake, p->fd);
		const char *path = path_of(m, p->fd);

		if (event)
			p->revents = fake_perf_readable(event) ? POLLIN : 0;
		else if (path && m->removed[p->fd])
			p->revents = POLLERR | POLLPRI;
		else if (path && m->fake.readable)
			p->revents = m->fake.readable(&m->fake, path) ? POLLIN : 0;
		else if (poll(p, 1, 0) < 0)
			p->revents = 0;
		ready += p->revents != 0;
	}
	return ready;
}

/* The time to jump to, or UINT64_MAX while a thread has work or nothing is due. */
static uint64_t next_jump(struct machine *m)
{
	uint64_t next = m->timers ? m->timers->time_ns : UINT64_MAX;

	for (struct caller *c = m->callers; c; c = c->next) {
		if (!c->waiting || c->deadline_ns <= m->fake.now_ns ||
		    count_ready(m, c->fds, c->count)) {
			pthread_cond_broadcast(&m->changed);
			return UINT64_MAX;
		}
		next = min_u64(next, c->deadline_ns);
	}
	return next;
}

/* Real descriptors become ready unannounced, so the wait is short. */
static void wait_for_change(struct machine *m)
{
	uint64_t until_ns = m->real.clock_ns(&m->real, CLOCK_REALTIME) + NS_PER_MS;
	struct timespec until = { .tv_sec = until_ns / NS_PER_S, .tv_nsec = until_ns % NS_PER_S };

	pthread_cond_timedwait(&m->changed, &m->lock, &until);
}

static int fake_poll(struct kernel *kernel, struct pollfd *fds, size_t count, uint64_t deadline_ns)
{
	struct machine *m = enter(kernel);
	struct caller *self = pthread_getspecific(m->caller_key);
	long ret = intercept(m, &(struct fake_call){ .kind = FAKE_POLL });

	if (ret != FAKE_PASS)
		return leave(m, ret);
	*self = (struct caller){ m, true, fds, count, deadline_ns, self->next };
	while (!(ret = count_ready(m, fds, count)) && m->fake.now_ns < deadline_ns) {
		uint64_t next = next_jump(m);

		if (next == UINT64_MAX)
			wait_for_change(m);
		else
			fake_kernel_advance(&m->fake, sub_or_zero(next, m->fake.now_ns));
	}
	self->waiting = false;
	return leave(m, ret);
}

static uint64_t fake_clock_ns(struct kernel *kernel, clockid_t clock)
{
	struct machine *m = enter(kernel);
	uint64_t now_ns = m->fake.now_ns + (clock == CLOCK_REALTIME ? m->fake.wall_offset_ns : 0);

	leave(m, 0);
	return now_ns;
}

static int call_bpf(struct kernel *kernel, struct fake_call call)
{
	struct machine *m = enter(kernel);
	long ret = intercept(m, &call);

	return leave(m, ret == FAKE_PASS ? -ENOSYS : ret);
}

static int fake_bpf_load(struct kernel *kernel, struct bpf_bundle *bundle)
{
	return call_bpf(kernel, (struct fake_call){ FAKE_BPF_LOAD, bundle->name, .data = bundle });
}

static int fake_bpf(struct kernel *kernel, enum bpf_cmd command, union bpf_attr *attr)
{
	return call_bpf(kernel, (struct fake_call){ FAKE_BPF, .data = attr, .request = command });
}

static void write_cpu_list(struct fake_kernel *fake, const char *path)
{
	char text[6 * LIMIT_CPUS], *at = text;

	for (uint32_t cpu = 0; cpu < fake->online.end; cpu++)
		if (cpus_has(&fake->online, cpu))
			at += sprintf(at, "%s%u", at > text ? "," : "", cpu);
	sprintf(at, "\n");
	fake_kernel_put(fake, text, "%s", path);
}

struct fake_kernel *fake_kernel_new(uint32_t cpus)
{
	struct machine *m = fake_alloc(sizeof(*m));
	char *root = (char *)test_path("root-XXXXXX");

	ck_assert_ptr_nonnull(mkdtemp(root));
	kernel_init(&m->real);
	m->real.root = root;
	m->fake = (struct fake_kernel){
		.kernel = { root, fake_perf_open, fake_open, fake_close, fake_read, fake_read_pages,
			    fake_write, fake_ioctl, fake_mmap, fake_munmap, fake_mkdir, fake_rmdir,
			    fake_mount_detached, fake_poll, fake_clock_ns, fake_bpf_load,
			    fake_bpf },
		.now_ns = FAKE_START_NS,
		.wall_offset_ns = FAKE_WALL_OFFSET_NS,
		.hw_counters = 4,
		.running_percent = 100,
	};
	m->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	pthread_cond_init(&m->changed, NULL);
	ck_assert_int_eq(pthread_key_create(&m->caller_key, forget_caller), 0);
	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		cpus_add(&m->fake.online, cpu);
	write_cpu_list(&m->fake, CPUS_ONLINE);
	write_cpu_list(&m->fake, CPUS_POSSIBLE);
	return &m->fake;
}

void fake_kernel_free(struct fake_kernel *fake)
{
	struct machine *m = machine_of(fake);
	struct timer *timer, *next;

	for (int fd = 0; fd < MAX_FILE_FDS; fd++)
		if (m->paths[fd])
			ck_abort_msg("%s is still open", m->paths[fd]);
	ck_assert_uint_eq(fake->open_events, 0);
	ck_assert_uint_eq(fake->mapped_bytes, 0);
	LL_FOREACH_SAFE(m->timers, timer, next)
		free(timer);
	free(pthread_getspecific(m->caller_key));
	pthread_key_delete(m->caller_key);
	free(m->events);
	free(m);
}

const char *fake_kernel_path(struct fake_kernel *fake, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_fmt);
	vsnprintf(path, sizeof(path), path_fmt, args);
	va_end(args);
	return test_path("%s%s", strrchr(fake->kernel.root, '/') + 1, path);
}

void fake_kernel_put(struct fake_kernel *fake, const char *text, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s", fake->kernel.root);
	va_list args;

	va_start(args, path_fmt);
	vsnprintf(path + length, sizeof(path) - (size_t)length, path_fmt, args);
	va_end(args);
	test_write(path, text);
}

void fake_kernel_advance(struct fake_kernel *fake, uint64_t ns)
{
	struct machine *m = enter(&fake->kernel);
	uint64_t end_ns = fake->now_ns + ns;

	while (m->timers && m->timers->time_ns <= end_ns) {
		struct timer timer = *m->timers;

		free(m->timers);
		m->timers = timer.next;
		fake->now_ns = max_u64(fake->now_ns, timer.time_ns);
		timer.run(fake, timer.arg);
	}
	fake->now_ns = max_u64(fake->now_ns, end_ns);
	leave(m, 0);
}

void fake_kernel_at(struct fake_kernel *fake, uint64_t time_ns,
		    void (*run)(struct fake_kernel *fake, void *arg), void *arg)
{
	struct machine *m = enter(&fake->kernel);
	struct timer *timer = fake_alloc(sizeof(*timer)), **at = &m->timers;

	while (*at && (*at)->time_ns <= time_ns)
		at = &(*at)->next;
	*timer = (struct timer){ time_ns, run, arg, *at };
	*at = timer;
	leave(m, 0);
}

uint64_t fake_kernel_trace_clock(const struct fake_kernel *fake)
{
	int64_t drift_ns = (int64_t)fake->now_ns * fake->trace_clock_ppm / 1000000;

	return fake->now_ns + (uint64_t)(drift_ns + fake->trace_clock_offset_ns);
}

static void take_offline(struct machine *m, uint32_t cpu)
{
	char topology[32];

	cpus_remove(&m->fake.online, cpu);
	for (struct fake_event *e = NULL; (e = fake_kernel_next_event(&m->fake, e));)
		e->detached |= e->cpu == (int)cpu;
	snprintf(topology, sizeof(topology), "/cpu%u/topology/", cpu);
	for (int fd = 0; fd < MAX_FILE_FDS; fd++)
		m->removed[fd] |= m->paths[fd] && strstr(m->paths[fd], topology);
}

void fake_kernel_set_online(struct fake_kernel *fake, uint32_t cpu, bool online)
{
	fake_kernel_sync(fake);
	if (online)
		cpus_add(&fake->online, cpu);
	else
		take_offline(machine_of(fake), cpu);
	write_cpu_list(fake, CPUS_ONLINE);
}

void fake_kernel_fail(struct fake_kernel *fake, enum fake_call_kind kind, size_t nth, int errnum)
{
	struct machine *m = machine_of(fake);

	m->fail_kind = kind;
	m->fail_at = nth ? fake->calls[kind] + nth : 0;
	m->fail_errno = errnum;
}

struct fake_event *fake_kernel_next_event(struct fake_kernel *fake, const struct fake_event *event)
{
	struct machine *m = machine_of(fake);

	for (size_t i = event ? (size_t)(event->fd - FIRST_EVENT_FD) + 1 : 0; i < m->event_capacity;
	     i++)
		if (m->events[i])
			return m->events[i];
	return NULL;
}

void fake_kernel_sync(struct fake_kernel *fake)
{
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(fake, event));)
		fake_perf_sync(fake, event);
}
