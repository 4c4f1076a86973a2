// SPDX-License-Identifier: Apache-2.0
#include "record/counters/lineage.h"

#include <dirent.h>
#include <stdlib.h>

#include "format/base/limits.h"

#define PF_EXITING 4
#define TICKS_PER_S 100 /* USER_HZ, and the precision of /proc/uptime */
/* Old kernels cut a list of threads short if one forks while it is made. */
#define REREADS 3

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
};

struct birth {
	uint32_t tid;
	uint32_t parent; /* a process */
	uint64_t tick;
};

static int compare_tids(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

static bool tid_list_has(const struct tid_list *list, uint32_t tid)
{
	return list->count && bsearch(&tid, list->tids, list->count, sizeof(tid), compare_tids);
}

static int tid_list_parse(struct tid_list *list, const char *text)
{
	size_t kept = 0;

	for (char *end;; text = end) {
		unsigned long tid = strtoul(text, &end, 10);

		if (end == text)
			break;
		if (!tid || tid >= LIMIT_TID) /* 0 is a thread of another pid namespace */
			return -ERANGE;
		if (array_reserve(&list->tids, &list->capacity, list->count + 1) < 0)
			return -ENOMEM;
		list->tids[list->count++] = (uint32_t)tid;
	}
	if (list->count)
		qsort(list->tids, list->count, sizeof(*list->tids), compare_tids);
	for (size_t i = 0; i < list->count; i++) {
		if (!kept || list->tids[i] != list->tids[kept - 1])
			list->tids[kept++] = list->tids[i];
	}
	list->count = kept;
	return 0;
}

int tid_list_read(struct tid_list *list, struct kernel *kernel, const char *directory)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "%s/tasks", directory);

	if (ret == -ENOENT)
		ret = kernel_read_file(kernel, &text, "%s/cgroup.threads", directory);
	list->count = 0;
	if (ret >= 0)
		ret = tid_list_parse(list, (char *)text.data);
	buf_done(&text);
	return ret;
}

void tid_list_done(struct tid_list *list)
{
	free(list->tids);
	*list = (struct tid_list){ 0 };
}

static bool is_gone(int code)
{
	return code == -ENOENT || code == -ESRCH;
}

/* Returns 1, 0 for a thread that has exited or is about to, or -errno. */
static int parse_stat(const char *text, struct birth *birth)
{
	const char *at = strrchr(text, ')'); /* the name before it may hold anything */
	bool exiting = false;

	for (int field = STAT_STATE; field <= STAT_START_TIME; field++) {
		at = at ? strchr(at, ' ') : NULL;
		if (!at++)
			return -EBADMSG;
		if (field == STAT_PPID)
			birth->parent = (uint32_t)strtoul(at, NULL, 10);
		else if (field == STAT_FLAGS)
			exiting = strtoul(at, NULL, 10) & PF_EXITING;
	}
	birth->tick = strtoull(at, NULL, 10);
	return !exiting;
}

static int read_birth(struct kernel *kernel, uint32_t tid, struct birth *birth)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "/proc/%u/task/%u/stat", tid, tid);

	*birth = (struct birth){ .tid = tid };
	if (ret >= 0)
		ret = parse_stat((char *)text.data, birth);
	buf_done(&text);
	return is_gone(ret) ? 0 : ret;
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

struct census_walk {
	struct census *census;
	struct kernel *kernel;
	struct intmap pids;
};

static int count_process(void *ctx, const struct dirent *entry)
{
	struct census_walk *walk = ctx;
	struct census *census = walk->census;
	unsigned long pid = strtoul(entry->d_name, NULL, 10);
	int ret;

	if (!pid || pid >= LIMIT_TID)
		return 0;
	if (!intmap_obtain(&walk->pids, pid))
		return -ENOMEM;
	/* The first census comes before any event, so nobody in it has inherited one. */
	if (!census->pids.count || intmap_find(&census->pids, pid))
		return 0;
	if (array_reserve(&census->births, &census->birth_capacity, census->birth_count + 1) < 0)
		return -ENOMEM;
	ret = read_birth(walk->kernel, (uint32_t)pid, &census->births[census->birth_count]);
	census->birth_count += ret > 0;
	return ret < 0 ? ret : 0;
}

int census_take(struct census *census, struct kernel *kernel)
{
	struct census_walk walk = { .census = census, .kernel = kernel };
	int ret;

	census->birth_count = 0;
	ret = kernel_list_dir(kernel, "/proc", count_process, &walk);
	if (ret < 0) {
		intmap_done(&walk.pids);
		return ret;
	}
	intmap_done(&census->pids);
	census->pids = walk.pids;
	return 0;
}

void census_done(struct census *census)
{
	intmap_done(&census->pids);
	free(census->births);
	*census = (struct census){ 0 };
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

int lineage_start(struct lineage *lineage, struct kernel *kernel, const struct tid_list *opened)
{
	int ret;

	lineage_done(lineage);
	if (!opened->count)
		return 0;
	for (size_t i = 0; i < opened->count; i++) {
		if (!intmap_obtain(&lineage->family, opened->tids[i]))
			return -ENOMEM;
	}
	ret = read_tick(kernel, &lineage->since_tick);
	/* A fork in this tick may have missed some events, and need not be in any list yet. */
	lineage->since_tick++;
	return ret;
}

static bool has_inherited(const struct lineage *lineage, const struct birth *birth)
{
	return birth->tick >= lineage->since_tick && intmap_find(&lineage->family, birth->parent);
}

/* Adds a new member to the family if it was born there. Returns a verdict or -errno. */
static int adopt(struct lineage *lineage, struct kernel *kernel, uint32_t tid)
{
	struct birth birth;
	int ret = read_birth(kernel, tid, &birth);

	if (ret > 0)
		ret = read_tgid(kernel, tid);
	if (ret <= 0)
		return ret;
	if ((uint32_t)ret != tid)
		birth.parent = (uint32_t)ret;
	if (!has_inherited(lineage, &birth))
		return LINEAGE_SHORT;
	return intmap_obtain(&lineage->family, tid) ? LINEAGE_EXACT : -ENOMEM;
}

/* For a relative that is not among the members. Returns 1 if it runs elsewhere, 0 or -errno. */
static int has_left(struct kernel *kernel, const char *directory, uint32_t tid, bool *out_alive)
{
	struct tid_list members = { 0 };
	struct birth birth;
	int ret = read_birth(kernel, tid, &birth);

	*out_alive = ret != 0;
	for (int i = 0; ret > 0 && i < REREADS; i++) {
		ret = tid_list_read(&members, kernel, directory);
		if (ret >= 0 || is_gone(ret) || ret == -ENODEV)
			ret = !tid_list_has(&members, tid);
	}
	tid_list_done(&members);
	/* It may have exited meanwhile. */
	return ret > 0 ? read_birth(kernel, tid, &birth) : ret;
}

/* Forgets the dead. Returns 1 if a relative runs elsewhere, 0 or -errno. */
static int find_absent(struct lineage *lineage, struct kernel *kernel, const char *directory,
		       const struct tid_list *members)
{
	struct tid_list dead = { 0 };
	int ret = 0;

	intmap_for_each(entry, &lineage->family) {
		uint32_t tid = (uint32_t)intmap_key(entry);
		bool alive = true;

		if (!tid_list_has(members, tid))
			ret = has_left(kernel, directory, tid, &alive);
		if (!alive)
			ret = array_reserve(&dead.tids, &dead.capacity, dead.count + 1);
		if (ret)
			break;
		if (!alive)
			dead.tids[dead.count++] = tid;
	}
	for (size_t i = 0; i < dead.count; i++)
		intmap_remove(&lineage->family, dead.tids[i]);
	tid_list_done(&dead);
	return ret;
}

int lineage_review(struct lineage *lineage, struct kernel *kernel, const char *directory,
		   const struct tid_list *members, const struct census *census)
{
	int verdict = LINEAGE_EXACT, ret;

	for (size_t i = 0; verdict == LINEAGE_EXACT && i < members->count; i++) {
		if (!intmap_find(&lineage->family, members->tids[i]))
			verdict = adopt(lineage, kernel, members->tids[i]);
	}
	if (verdict < 0)
		return verdict;
	for (size_t i = 0; census && i < census->birth_count; i++) {
		if (has_inherited(lineage, &census->births[i]) &&
		    !intmap_obtain(&lineage->family, census->births[i].tid))
			return -ENOMEM;
	}
	ret = find_absent(lineage, kernel, directory, members);
	if (ret)
		return ret < 0 ? ret : LINEAGE_OVER;
	return verdict;
}

void lineage_done(struct lineage *lineage)
{
	intmap_done(&lineage->family);
	*lineage = (struct lineage){ 0 };
}
