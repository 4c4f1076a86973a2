// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/cgroups.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "record/cgroups/freezer.h"
#include "record/cgroups/info.h"
#include "record/cgroups/matches.h"
#include "record/cgroups/members.h"
#include "record/cgroups/pressure.h"
#include "record/cgroups/quotas.h"

static const struct pace safety_pace = { 10 * NS_PER_S, 4000 };
static const struct pace urgent_pace = { 250 * NS_PER_MS, 100 };

struct cgroups {
	struct kernel *kernel;
	struct mounts mounts;
	struct mirror mirror;
	struct cgroup_files files;
	struct sideband *sideband; /* or NULL */
	struct sideband_listener listener;
	struct journal *journal; /* NULL until the start */
	struct matches matches;
	struct members members;
	struct quotas quotas;
	struct cgroup_info info;
	struct pressure pressure;
	struct freezer freezer;
	int epoll_fd; /* joins inotify and the side band; or -1 */
	bool active;

	bool changed; /* a node's changes were set outside cgroups_work() */
	struct last_run rescan;
	struct cpu_budget changes;
};

static uint64_t now_ns(const struct cgroups *cgroups)
{
	return kernel_now(cgroups->kernel);
}

static void add_record(struct cgroups *cgroups, const struct record *record)
{
	if (cgroups->journal)
		journal_add(cgroups->journal, record);
}

static void note_failure(struct mirror *mirror, struct node *node, const char *operation, int code)
{
	struct cgroups *cgroups = container_of(mirror, struct cgroups, mirror);

	if (cgroups->journal && !cgroup_is_gone(code))
		journal_error(cgroups->journal, now_ns(cgroups), node ? node->cgroup.id : 0, 0,
			      operation, -code);
}

static void node_defined(struct mirror *mirror, struct node *node)
{
	struct cgroups *cgroups = container_of(mirror, struct cgroups, mirror);

	cgroups->changed = true;
	matches_add(&cgroups->matches, node);
	info_add(&cgroups->info, node);
	pressure_read(&cgroups->pressure, node);
}

static void node_removing(struct mirror *mirror, struct node *node)
{
	struct cgroups *cgroups = container_of(mirror, struct cgroups, mirror);
	struct record record = { .type = RECORD_CGROUP_GONE, .gone.id = node->cgroup.id };

	if (node->matched && cgroups->matches.observer)
		cgroups->matches.observer->unmatched(cgroups->matches.observer, &node->cgroup,
						     true);
	if ((node->changes & CHANGE_MOVED_IN) || !node->cgroup.inode)
		members_write_missed(&cgroups->members, node);
	record.time_ns = now_ns(cgroups);
	add_record(cgroups, &record);
	/* A parent that becomes a leaf may be a match. */
	if (node->parent && !node->parent->children && !cgroups->mounts.pattern_count) {
		node->parent->changes |= CHANGE_MEMBERS;
		cgroups->changed = true;
	}
}

static void tell_of_moves(struct cgroups *cgroups)
{
	struct cgroup_observer *observer = cgroups->matches.observer;
	bool moved = false;

	mirror_for_each(node, &cgroups->mirror, TREE_NAMES)
		moved |= node->changes & CHANGE_MOVED_IN;
	if (moved && observer && observer->moved)
		observer->moved(observer);
}

static void follow_changes(struct cgroups *cgroups)
{
	uint64_t began_ns = now_ns(cgroups);
	bool emptied;

	cgroups_drain(cgroups);
	emptied = mirror_read_events(&cgroups->mirror, false);
	cgroups->changed = false;
	tell_of_moves(cgroups);
	for (int role = 0; role < TREE_ROLES; role++) {
		mirror_for_each(node, &cgroups->mirror, role) {
			if (node->changes & CHANGE_STAT) {
				quotas_write_last(&cgroups->quotas, node);
				pressure_read(&cgroups->pressure, node);
			}
			if (node->changes & CHANGE_MEMBERS)
				members_scan(&cgroups->members, node);
			if (node->changes & CHANGE_QUOTA)
				quotas_check(&cgroups->quotas, node);
			if (node->changes & CHANGE_WEIGHT)
				info_check_weight(&cgroups->info, node);
		}
	}
	freezer_check(&cgroups->freezer, false);
	if (emptied)
		cgroups->members.aware_ns = began_ns;
}

static void start_sideband(struct cgroups *cgroups)
{
	int ret;

	if (!cgroups->sideband || !cgroups->members.tracing)
		return;
	ret = sideband_start(cgroups->sideband, cgroups->epoll_fd);
	if (ret < 0)
		note_failure(&cgroups->mirror, NULL, "sample exits", ret);
	cgroups->mirror.births_are_told = ret == 0 && cgroups_can_count(cgroups) &&
					  cgroups->mounts.names->view != VIEW_NAMESPACE;
}

static void rescan(struct cgroups *cgroups)
{
	uint64_t cpu_ns = thread_cpu_ns(cgroups->kernel);

	start_sideband(cgroups);
	mirror_walk(&cgroups->mirror);
	members_scan_all(&cgroups->members);
	if (cgroups->journal) {
		mirror_for_each(node, &cgroups->mirror, cgroups->quotas.role) {
			quotas_check(&cgroups->quotas, node);
			info_check_weight(&cgroups->info, node);
		}
		freezer_check(&cgroups->freezer, true);
	}
	cgroups->rescan =
		(struct last_run){ now_ns(cgroups), thread_cpu_ns(cgroups->kernel) - cpu_ns };
}

static void sighted(struct sideband_listener *listener, uint64_t time_ns,
		    const struct record_sighting *sighting)
{
	struct cgroups *cgroups = container_of(listener, struct cgroups, listener);
	struct record record = { .type = RECORD_SIGHTING, .time_ns = time_ns };

	record.sighting = *sighting;
	if (cgroups_can_count(cgroups))
		add_record(cgroups, &record);
}

static void born(struct sideband_listener *listener, const char *path, uint64_t kernel_id)
{
	struct cgroups *cgroups = container_of(listener, struct cgroups, listener);

	if (cgroups->mirror.births_are_told)
		mirror_note_birth(&cgroups->mirror, path, kernel_id);
}

static void scan_needed(struct sideband_listener *listener)
{
	cgroups_request_scan(container_of(listener, struct cgroups, listener));
}

/* Without epoll, only the main mirror wakes the loop, and the others are read along with it. */
static void join_descriptors(struct cgroups *cgroups)
{
	const int fds[] = { cgroups->mirror.inotify_fd, cgroups->freezer.v1.inotify_fd };
	struct epoll_event event = { .events = EPOLLIN };

	if (cgroups->epoll_fd >= 0)
		return;
	cgroups->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (size_t i = 0; cgroups->epoll_fd >= 0 && i < ARRAY_SIZE(fds); i++) {
		if (fds[i] >= 0 &&
		    epoll_ctl(cgroups->epoll_fd, EPOLL_CTL_ADD, fds[i], &event) < 0) {
			close(cgroups->epoll_fd);
			cgroups->epoll_fd = -1;
		}
	}
}

static void init_parts(struct cgroups *cgroups)
{
	cgroups->quotas = (struct quotas){
		.mirror = &cgroups->mirror,
		.files = &cgroups->files,
		.role = cgroups->mounts.quotas ? TREE_QUOTAS : TREE_NAMES,
	};
	cgroups->matches =
		(struct matches){ .mounts = &cgroups->mounts, .mirror = &cgroups->mirror };
	cgroups->info = (struct cgroup_info){ .mirror = &cgroups->mirror,
					      .files = &cgroups->files,
					      .names_due_ns = UINT64_MAX };
	cgroups->pressure =
		(struct pressure){ .mirror = &cgroups->mirror, .files = &cgroups->files };
	cgroups->freezer = (struct freezer){ .names = &cgroups->mirror, .files = &cgroups->files };
	cgroups->members = (struct members){ .mirror = &cgroups->mirror,
					     .matches = &cgroups->matches,
					     .files = &cgroups->files };
	cgroups->listener = (struct sideband_listener){ sighted, born, scan_needed };
	cgroups->mirror = (struct mirror){
		.kernel = cgroups->kernel,
		.mounts = { cgroups->mounts.names, cgroups->mounts.quotas },
		.defined = node_defined,
		.removing = node_removing,
		.failed = note_failure,
	};
	mirror_init(&cgroups->mirror);
	freezer_init(&cgroups->freezer, cgroups->mounts.freezer);
	if (cgroups->mounts.freezer)
		join_descriptors(cgroups);
}

int cgroups_new(struct kernel *kernel, const char *const *patterns, size_t count,
		struct cgroups **out, struct error *err)
{
	struct cgroups *cgroups = calloc(1, sizeof(*cgroups));
	int ret;

	if (!cgroups)
		return error_nomem(err);
	ret = mounts_init(&cgroups->mounts, kernel, patterns, count, err);
	if (ret < 0) {
		mounts_done(&cgroups->mounts);
		free(cgroups);
		return ret;
	}
	cgroups->kernel = cgroups->files.kernel = kernel;
	cgroups->epoll_fd = -1;
	init_parts(cgroups);
	rescan(cgroups);
	*out = cgroups;
	return 0;
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	sideband_free(cgroups->sideband);
	if (cgroups->epoll_fd >= 0)
		close(cgroups->epoll_fd);
	freezer_done(&cgroups->freezer);
	mirror_done(&cgroups->mirror);
	cgroup_files_done(&cgroups->files);
	mounts_done(&cgroups->mounts);
	free(cgroups);
}

void cgroups_use_tracefs(struct cgroups *cgroups, const char *tracefs)
{
	if (!tracefs || !cgroups->mounts.names || cgroups->sideband)
		return;
	cgroups->sideband = sideband_new(cgroups->kernel, tracefs);
	if (cgroups->sideband)
		join_descriptors(cgroups);
}

bool cgroups_can_count(const struct cgroups *cgroups)
{
	return cgroups->mounts.names && cgroups->mounts.names->has_perf_event;
}

enum hierarchy_kind cgroups_hierarchy(const struct cgroups *cgroups)
{
	const struct mount *names = cgroups->mounts.names;

	if (!names)
		return HIERARCHY_OTHER;
	if (names->version == 2)
		return HIERARCHY_V2;
	if (names->has_perf_event)
		return HIERARCHY_V1_PERF_EVENT;
	return names->has_cpu ? HIERARCHY_V1_CPU : HIERARCHY_OTHER;
}

size_t cgroups_matches(const struct cgroups *cgroups)
{
	return matches_count(&cgroups->matches);
}

size_t cgroups_max_fds(const struct cgroups *cgroups)
{
	/* Two of inotify, epoll, and a directory or a file that is being read. */
	return 4 + (cgroups->sideband ? sideband_max_fds(cgroups->sideband) : 0);
}

void cgroups_print_plan(const struct cgroups *cgroups, FILE *out)
{
	matches_print_plan(&cgroups->matches, cgroups->sideband, out);
}

void cgroups_start(struct cgroups *cgroups, struct journal *journal,
		   struct cgroup_observer *observer)
{
	static const char *const views[] = { "whole", "subtree", "namespace" };

	cgroups->journal = cgroups->matches.journal = cgroups->quotas.journal = journal;
	cgroups->info.journal = cgroups->freezer.journal = journal;
	cgroups->matches.observer = observer;
	matches_print_warnings(&cgroups->matches);
	if (!cgroups->mounts.names)
		return;
	journal_fact(journal, now_ns(cgroups), "cgroups.view", views[cgroups->mounts.names->view]);
	journal_fact(journal, now_ns(cgroups), "feature.inotify",
		     cgroups->mirror.unwatched ? "no" : "yes");
	journal_fact(journal, now_ns(cgroups), "feature.sample_cgroup",
		     cgroups->sideband ? "yes" : "no");
	pressure_start(&cgroups->pressure, journal);
	matches_write_trees(&cgroups->matches);
	matches_tell(&cgroups->matches, false);
}

void cgroups_set_active(struct cgroups *cgroups, bool active, bool tracing)
{
	bool waking = active && !cgroups->active;
	bool was_tracing = cgroups->members.tracing;

	cgroups->members.tracing = active && tracing;
	if (was_tracing && !cgroups->members.tracing && cgroups->sideband) {
		sideband_stop(cgroups->sideband);
		cgroups_drain(cgroups);
		cgroups->mirror.births_are_told = false;
	}
	/* A removal in the queue tells of a cgroup made again, even with the same inode number. */
	if (waking) {
		mirror_read_events(&cgroups->mirror, true);
		rescan(cgroups);
	} else if (cgroups->members.tracing && !was_tracing) {
		/* The mirror is current, and a walk would give threads time to die unseen. */
		start_sideband(cgroups);
		follow_changes(cgroups);
		members_scan_all(&cgroups->members);
	}
	cgroups->active = cgroups->matches.keep_emptied = active;
}

int cgroups_poll_fd(const struct cgroups *cgroups)
{
	if (!cgroups->active || cgroups->changes.hold_ns)
		return -1;
	return cgroups->epoll_fd >= 0 ? cgroups->epoll_fd : cgroups->mirror.inotify_fd;
}

static uint64_t rescan_due_ns(const struct cgroups *cgroups)
{
	const struct mirror *mirror = &cgroups->mirror;
	bool urgent = cgroups->members.scan_wanted || cgroups->matches.has_untold ||
		      mirror->needs_walk || mirror->unwatched || mirror->partial ||
		      cgroups->freezer.v1.unwatched;

	return pace_due_ns(&cgroups->rescan, urgent ? &urgent_pace : &safety_pace);
}

uint64_t cgroups_deadline_ns(const struct cgroups *cgroups)
{
	if (!cgroups->active || !cgroups->mounts.names)
		return UINT64_MAX;
	if (cgroups->changes.hold_ns)
		return cgroups->changes.hold_ns;
	if (cgroups->changed)
		return 0;
	return min_u64(rescan_due_ns(cgroups), min_u64(quotas_deadline_ns(&cgroups->quotas),
						       info_deadline_ns(&cgroups->info)));
}

void cgroups_catch_up(struct cgroups *cgroups)
{
	if (cgroups->active)
		follow_changes(cgroups);
}

void cgroups_work(struct cgroups *cgroups)
{
	struct epoll_event events[64];
	uint64_t cpu_ns, now;

	if (!cgroups->active || now_ns(cgroups) < cgroups->changes.hold_ns)
		return;
	cpu_ns = thread_cpu_ns(cgroups->kernel);
	if (cgroups->epoll_fd >= 0)
		epoll_wait(cgroups->epoll_fd, events, ARRAY_SIZE(events), 0);
	follow_changes(cgroups);
	now = now_ns(cgroups);
	cpu_budget_charge(&cgroups->changes, thread_cpu_ns(cgroups->kernel) - cpu_ns, now);

	quotas_work(&cgroups->quotas, now);
	info_work(&cgroups->info, now);
	if (now >= rescan_due_ns(cgroups))
		rescan(cgroups);
}

bool cgroups_is_caught_up(const struct cgroups *cgroups)
{
	return cgroups->members.tracing && cgroups_poll_fd(cgroups) >= 0 && !cgroups->changed &&
	       !mirror_has_events(&cgroups->mirror);
}

void cgroups_note_watched(struct cgroups *cgroups)
{
	cgroups->members.aware_ns = now_ns(cgroups);
}

void cgroups_drain(struct cgroups *cgroups)
{
	if (cgroups->sideband)
		sideband_drain(cgroups->sideband, &cgroups->listener);
}

void cgroups_request_scan(struct cgroups *cgroups)
{
	cgroups->members.scan_wanted = true;
}

void cgroups_note_hotplug(struct cgroups *cgroups, const struct cpus *steady)
{
	if (!cgroups->sideband)
		return;
	cgroups_drain(cgroups);
	sideband_keep(cgroups->sideband, steady);
	start_sideband(cgroups);
	cgroups_request_scan(cgroups);
}

void cgroups_open_window(struct cgroups *cgroups, uint64_t start_ns)
{
	if (start_ns != cgroups->quotas.written_ns)
		quotas_write(&cgroups->quotas, start_ns);
	pressure_resume(&cgroups->pressure, start_ns);
}

void cgroups_close_window(struct cgroups *cgroups, uint64_t end_ns, bool pause)
{
	if (end_ns != cgroups->quotas.written_ns)
		quotas_write(&cgroups->quotas, end_ns);
	pressure_close_window(&cgroups->pressure, end_ns, pause);
}

void cgroups_write_keyframe(struct cgroups *cgroups)
{
	matches_write_trees(&cgroups->matches);
	info_write_keyframe(&cgroups->info);
	freezer_write_keyframe(&cgroups->freezer);
	if (cgroups->members.tracing) {
		/* Pending writes come first, or replay would take a move for how things were. */
		follow_changes(cgroups);
		members_scan_all(&cgroups->members);
	}
	quotas_write(&cgroups->quotas, now_ns(cgroups));
}
