// SPDX-License-Identifier: Apache-2.0
#include "record/counters/by_thread/inherit.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/base/limits.h"
#include "record/sys/host.h"

#define TICKS_PER_S 100 /* USER_HZ, and the precision of /proc/uptime */
/* Old kernels cut a list of threads short if one forks while it is made. */
#define REREADS 3

struct birth {
	uint32_t tid;
	uint32_t parent; /* a process */
	uint64_t tick;
};

int heirs_read_members(struct tid_list *list, struct kernel *kernel, const char *directory)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "%s/tasks", directory);

	if (ret == -ENOENT)
		ret = kernel_read_file(kernel, &text, "%s/cgroup.threads", directory);
	list->count = 0;
	if (ret >= 0)
		ret = tid_list_add_text(list, (char *)text.data);
	buf_done(&text);
	tid_list_sort(list);
	return list->has_hidden ? -ERANGE : ret;
}

static bool is_gone(int code)
{
	return code == -ENOENT || code == -ESRCH;
}

/* Returns 1, 0 for a thread that has exited or is about to, or -errno. */
static int read_birth(struct kernel *kernel, uint32_t tid, struct birth *birth)
{
	struct process thread = { 0 };
	char name[32];
	int ret;

	snprintf(name, sizeof(name), "%u/task/%u", tid, tid);
	ret = host_read_process(kernel, name, &thread);
	*birth = (struct birth){ tid, thread.parent, thread.started };
	if (ret < 0)
		return is_gone(ret) ? 0 : ret;
	return !thread.exiting;
}

/* Returns the process that @tid belongs to, 0 if it is gone, or -errno. */
static int read_tgid(struct kernel *kernel, uint32_t tid)
{
	static const char key[] = "\nTgid:";
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "/proc/%u/status", tid);

	if (ret >= 0) {
		const char *line = strstr((char *)text.data, key);

		ret = line ? (int)(strtoul(line + strlen(key), NULL, 10) % LIMIT_TID) : -EBADMSG;
	}
	buf_done(&text);
	return is_gone(ret) ? 0 : ret;
}

struct process_scan_walk {
	struct process_scan *scan;
	struct kernel *kernel;
	struct intmap pids;
};

static int count_process(void *ctx, const struct dirent *entry)
{
	struct process_scan_walk *walk = ctx;
	struct process_scan *scan = walk->scan;
	unsigned long pid = strtoul(entry->d_name, NULL, 10);
	int ret;

	if (!pid || pid >= LIMIT_TID)
		return 0;
	if (!intmap_obtain(&walk->pids, pid))
		return -ENOMEM;
	/* The first scan comes before any event, so nobody in it has inherited one. */
	if (!scan->pids.count || intmap_find(&scan->pids, pid))
		return 0;
	if (array_reserve(&scan->births, &scan->birth_capacity, scan->birth_count + 1) < 0)
		return -ENOMEM;
	ret = read_birth(walk->kernel, (uint32_t)pid, &scan->births[scan->birth_count]);
	scan->birth_count += ret > 0;
	return ret < 0 ? ret : 0;
}

int process_scan_update(struct process_scan *scan, struct kernel *kernel)
{
	struct process_scan_walk walk = { .scan = scan, .kernel = kernel };
	int ret;

	scan->birth_count = 0;
	ret = kernel_list_dir(kernel, "/proc", count_process, &walk);
	if (ret < 0) {
		intmap_done(&walk.pids);
		return ret;
	}
	intmap_done(&scan->pids);
	scan->pids = walk.pids;
	return 0;
}

void process_scan_done(struct process_scan *scan)
{
	intmap_done(&scan->pids);
	free(scan->births);
	*scan = (struct process_scan){ 0 };
}

static int read_tick(struct kernel *kernel, uint64_t *out_tick)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "/proc/uptime");
	char *end;

	if (ret >= 0) {
		*out_tick = strtoull((char *)text.data, &end, 10) * TICKS_PER_S;
		*out_tick += *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
	}
	buf_done(&text);
	return ret;
}

int heirs_start(struct heirs *heirs, struct kernel *kernel, const struct tid_list *opened)
{
	int ret;

	heirs_done(heirs);
	if (!opened->count)
		return 0;
	for (size_t i = 0; i < opened->count; i++) {
		if (!intmap_obtain(&heirs->tids, opened->tids[i]))
			return -ENOMEM;
	}
	ret = read_tick(kernel, &heirs->since_tick);
	/* A fork in this tick may have missed some events, and need not be in any list yet. */
	heirs->since_tick++;
	return ret;
}

static bool has_inherited(const struct heirs *heirs, const struct birth *birth)
{
	return birth->tick >= heirs->since_tick && intmap_find(&heirs->tids, birth->parent);
}

/* Adds a new member to the heirs if it was born there. Returns a verdict or -errno. */
static int adopt(struct heirs *heirs, struct kernel *kernel, uint32_t tid)
{
	struct birth birth;
	int ret = read_birth(kernel, tid, &birth);

	if (ret > 0)
		ret = read_tgid(kernel, tid);
	if (ret <= 0)
		return ret;
	if ((uint32_t)ret != tid)
		birth.parent = (uint32_t)ret;
	if (!has_inherited(heirs, &birth))
		return HEIRS_SHORT;
	return intmap_obtain(&heirs->tids, tid) ? HEIRS_EXACT : -ENOMEM;
}

/* For an heir that is not among the members. Returns 1 if it runs elsewhere, 0 or -errno. */
static int has_left(struct kernel *kernel, const char *directory, uint32_t tid, bool *out_alive)
{
	struct tid_list members = { 0 };
	struct birth birth;
	int ret = read_birth(kernel, tid, &birth);

	*out_alive = ret != 0;
	for (int i = 0; ret > 0 && i < REREADS; i++) {
		ret = heirs_read_members(&members, kernel, directory);
		if (ret >= 0 || is_gone(ret) || ret == -ENODEV)
			ret = !tid_list_has(&members, tid);
	}
	tid_list_done(&members);
	/* It may have exited meanwhile. */
	return ret > 0 ? read_birth(kernel, tid, &birth) : ret;
}

/* Forgets the dead. Returns 1 if an heir runs elsewhere, 0 or -errno. */
static int find_absent(struct heirs *heirs, struct kernel *kernel, const char *directory,
		       const struct tid_list *members)
{
	struct tid_list dead = { 0 };
	int ret = 0;

	intmap_for_each(entry, &heirs->tids) {
		uint32_t tid = (uint32_t)intmap_key(entry);
		bool alive = true;

		if (!tid_list_has(members, tid))
			ret = has_left(kernel, directory, tid, &alive);
		if (!alive)
			ret = tid_list_add(&dead, tid);
		if (ret)
			break;
	}
	for (size_t i = 0; i < dead.count; i++)
		intmap_remove(&heirs->tids, dead.tids[i]);
	tid_list_done(&dead);
	return ret;
}

int heirs_review(struct heirs *heirs, struct kernel *kernel, const char *directory,
		 const struct tid_list *members, const struct process_scan *scan)
{
	int verdict = HEIRS_EXACT, ret;

	for (size_t i = 0; verdict == HEIRS_EXACT && i < members->count; i++) {
		if (!intmap_find(&heirs->tids, members->tids[i]))
			verdict = adopt(heirs, kernel, members->tids[i]);
	}
	if (verdict < 0)
		return verdict;
	for (size_t i = 0; scan && i < scan->birth_count; i++) {
		if (has_inherited(heirs, &scan->births[i]) &&
		    !intmap_obtain(&heirs->tids, scan->births[i].tid))
			return -ENOMEM;
	}
	ret = find_absent(heirs, kernel, directory, members);
	if (ret)
		return ret < 0 ? ret : HEIRS_OVER;
	return verdict;
}

void heirs_done(struct heirs *heirs)
{
	intmap_done(&heirs->tids);
	*heirs = (struct heirs){ 0 };
}
