// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/mirror.h"

#include <assert.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#include "format/base/limits.h"
#include "record/cgroups/files.h"

#define WATCHED (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MODIFY | IN_ONLYDIR)
#define DEFAULT_USER_WATCHES 8192
/* Bounds one turn, so that a storm of events cannot keep the main loop from its windows. */
#define MAX_EVENT_READS 256

void mirror_init(struct mirror *mirror)
{
	long long watches = DEFAULT_USER_WATCHES;

	mirror->inotify_fd = -1;
	if (!mirror->mounts[TREE_NAMES])
		return;
	mirror->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	/* The allowance is shared with all that this user runs, such as systemd and the kubelet. */
	kernel_read_number(mirror->kernel, &watches, "/proc/sys/fs/inotify/max_user_watches");
	mirror->max_watches = watches > 0 ? (size_t)min_u64(watches / 2, LIMIT_LIVE_CGROUPS) : 0;
}

void mirror_done(struct mirror *mirror)
{
	for (int role = 0; role < TREE_ROLES; role++) {
		struct node *node = mirror->nodes[role], *next;

		HASH_CLEAR(hh, mirror->nodes[role]);
		for (; node; node = next) {
			next = node->hh.next;
			free(node->name);
			free(node);
		}
	}
	if (mirror->inotify_fd >= 0)
		close(mirror->inotify_fd);
	intmap_done(&mirror->by_watch);
}

struct node *mirror_find(const struct mirror *mirror, enum tree_role role, const char *path)
{
	struct node *node;

	HASH_FIND_STR(mirror->nodes[role], path, node);
	return node;
}

static void fail(struct mirror *mirror, struct node *node, const char *operation, int code)
{
	if (cgroup_is_gone(code))
		return;
	mirror->partial = true;
	mirror->failed(mirror, node, operation, code);
}

static int add_watch(struct mirror *mirror, struct node *node)
{
	char full[PATH_MAX];
	struct intmap_entry *entry;
	struct stat st;
	int watch;

	if (mirror->inotify_fd < 0)
		return -EMFILE;
	if (mirror->by_watch.count >= mirror->max_watches)
		return -ENOSPC;
	if (snprintf(full, PATH_MAX, "%s%s", mirror->kernel->root, node->cgroup.directory) >=
	    PATH_MAX)
		return -ENAMETOOLONG;
	watch = inotify_add_watch(mirror->inotify_fd, full, WATCHED);
	if (watch < 0)
		return negative_errno();
	entry = intmap_obtain(&mirror->by_watch, watch);
	if (!entry) {
		inotify_rm_watch(mirror->inotify_fd, watch);
		return -ENOMEM;
	}
	/* A renamed directory keeps its watch, and its old node may still be here. */
	if (entry->ptr)
		((struct node *)entry->ptr)->watch = -1;
	entry->ptr = node;
	node->watch = watch;
	/* The kernel reports a change of cgroup.events only once the file has been looked up. */
	if (mirror->mounts[node->role]->version == 2)
		path_stat(mirror->kernel, node->cgroup.directory, "/cgroup.events", &st);
	return 0;
}

static void watch_node(struct mirror *mirror, struct node *node)
{
	int ret = node->watch < 0 ? add_watch(mirror, node) : 0;

	if (ret == 0 || cgroup_is_gone(ret))
		return;
	if (!mirror->unwatched)
		mirror->failed(mirror, NULL, "watch cgroups", ret);
	mirror->unwatched = true;
}

/* Recurses no deeper than LIMIT_CGROUP_DEPTH, as do the other functions here. */
static void remove_node(struct mirror *mirror, struct node *node)
{
	for (struct node *child = node->children, *next; child; child = next) {
		next = child->next;
		remove_node(mirror, child);
	}
	if (node->parent)
		DL_DELETE(node->parent->children, node);
	assert(!node->children);
	mirror->removing(mirror, node);
	/* cgroupfs does not end the watch of a removed directory. */
	if (node->watch >= 0) {
		inotify_rm_watch(mirror->inotify_fd, node->watch);
		intmap_remove(&mirror->by_watch, node->watch);
	}
	HASH_DELETE(hh, mirror->nodes[node->role], node);
	free(node->name);
	free(node);
}

static struct node *new_node(const struct mount *mount, const char *path)
{
	const char *below = path_below(strcmp(path, "/") ? path : "", mount->root);
	struct node *node =
		calloc(1, sizeof(*node) + 2 * strlen(path) + strlen(mount->directory) + 2);
	char *directory;

	if (!node)
		return NULL;
	node->watch = -1;
	node->changes = CHANGE_MEMBERS | CHANGE_QUOTA | CHANGE_WEIGHT | CHANGE_FREEZER;
	node->cgroup.path = node->strings;
	directory = stpcpy(node->strings, path) + 1;
	if (below) {
		stpcpy(stpcpy(directory, mount->directory), below);
		node->cgroup.directory = directory;
	}
	return node;
}

static struct node *add_node(struct mirror *mirror, enum tree_role role, struct node *parent,
			     const char *path, uint64_t inode)
{
	struct node *node;

	if ((parent && parent->depth + 1 >= LIMIT_CGROUP_DEPTH) || mirror->last_id == UINT32_MAX ||
	    HASH_COUNT(mirror->nodes[role]) >= LIMIT_LIVE_CGROUPS / TREE_ROLES / 2) {
		fail(mirror, parent, "follow cgroup", -EOVERFLOW);
		return NULL;
	}
	node = new_node(mirror->mounts[role], path);
	if (node)
		HASH_ADD_KEYPTR(hh, mirror->nodes[role], node->cgroup.path, strlen(path), node);
	if (!node || !node->hh.tbl) {
		free(node);
		fail(mirror, parent, "follow cgroup", -ENOMEM);
		return NULL;
	}
	node->cgroup.id = ++mirror->last_id;
	node->role = role;
	node->cgroup.inode = inode;
	node->first_ns = kernel_now(mirror->kernel);
	node->parent = parent;
	if (parent) {
		node->depth = parent->depth + 1;
		DL_APPEND(parent->children, node);
	}
	mirror->defined(mirror, node);
	return node;
}

static int stat_path(struct mirror *mirror, enum tree_role role, const char *path, struct stat *st)
{
	const struct mount *mount = mirror->mounts[role];
	const char *below = path_below(path, mount->root);

	return below ? path_stat(mirror->kernel, mount->directory, below, st) : -ENOENT;
}

/* Finds the node of the absolute @path, or adds it with its ancestors. Restores @path. */
static struct node *obtain_node(struct mirror *mirror, enum tree_role role, char *path)
{
	struct node *node = mirror_find(mirror, role, path[0] ? path : "/"), *parent = NULL;
	char *slash = strrchr(path, '/');
	struct stat st;

	if (node)
		return node;
	if (slash) {
		*slash = '\0';
		parent = obtain_node(mirror, role, path);
		*slash = '/';
		if (!parent)
			return NULL;
	}
	return add_node(mirror, role, parent, path[0] ? path : "/",
			stat_path(mirror, role, path, &st) < 0 ? 0 : st.st_ino);
}

/* Returns a path on the heap, or NULL after reporting why not. */
static char *child_path(struct mirror *mirror, struct node *parent, const char *name)
{
	char *path;
	int length = asprintf(&path, "%s/%s", parent->parent ? parent->cgroup.path : "", name);

	if (length >= 0 && length < LIMIT_PATH_BYTES)
		return path;
	if (length >= 0)
		free(path);
	fail(mirror, parent, "follow cgroup", length < 0 ? -ENOMEM : -ENAMETOOLONG);
	return NULL;
}

/* Makes the mirror agree with the directory @path, though not yet with those below it. */
static struct node *sync_child(struct mirror *mirror, struct node *parent, const char *path)
{
	struct node *node = mirror_find(mirror, parent->role, path);
	struct stat st;
	int ret = stat_path(mirror, parent->role, path, &st);

	if (ret < 0) {
		fail(mirror, parent, "follow cgroup", ret);
		return cgroup_is_gone(ret) ? NULL : node;
	}
	if (node && node->cgroup.inode == st.st_ino)
		return node;
	if (node)
		remove_node(mirror, node);
	return add_node(mirror, parent->role, parent, path, st.st_ino);
}

struct child_walk {
	struct mirror *mirror;
	struct node *parent;
};

static int list_entry(void *ctx, const struct dirent *entry)
{
	struct child_walk *walk = ctx;
	struct node *node;
	char *path;

	if (entry->d_type != DT_DIR)
		return 0;
	path = child_path(walk->mirror, walk->parent, entry->d_name);
	if (!path)
		return 1;
	node = mirror_find(walk->mirror, walk->parent->role, path);
	if (!node || node->cgroup.inode != entry->d_ino)
		node = sync_child(walk->mirror, walk->parent, path);
	if (node)
		node->listed = true;
	free(path);
	return 0;
}

/* The watch comes before the listing, so that no child falls in between. */
static void walk_node(struct mirror *mirror, struct node *node)
{
	struct child_walk walk = { mirror, node };
	struct stat st;
	int ret = 0;

	watch_node(mirror, node);
	for (struct node *child = node->children; child; child = child->next)
		child->listed = false;
	/* A leaf has two links, and dozens of files that are not worth listing. */
	if (path_stat(mirror->kernel, node->cgroup.directory, "", &st) < 0 || st.st_nlink != 2)
		ret = kernel_list_dir(mirror->kernel, node->cgroup.directory, list_entry, &walk);
	if (ret < 0)
		fail(mirror, node, "list cgroups", ret);
	for (struct node *child = node->children, *next; child; child = next) {
		next = child->next;
		if (child->listed)
			walk_node(mirror, child);
		else if (ret == 0 || cgroup_is_gone(ret))
			remove_node(mirror, child);
	}
}

void mirror_walk(struct mirror *mirror)
{
	char root[LIMIT_PATH_BYTES];

	mirror->needs_walk = mirror->partial = mirror->unwatched = false;
	for (int role = 0; role < TREE_ROLES; role++) {
		struct node *top;

		if (!mirror->mounts[role])
			continue;
		snprintf(root, sizeof(root), "%s", mirror->mounts[role]->root);
		top = obtain_node(mirror, role, root);
		if (top && top->cgroup.directory)
			walk_node(mirror, top);
	}
}

static unsigned int changes_by_write(const char *name)
{
	static const struct {
		const char *name;
		unsigned int changes;
	} files[] = {
		{ "tasks", CHANGE_MEMBERS | CHANGE_MOVED_IN },
		{ "cgroup.procs", CHANGE_MEMBERS | CHANGE_MOVED_IN },
		{ "cgroup.threads", CHANGE_MEMBERS | CHANGE_MOVED_IN },
		{ "cgroup.events", CHANGE_MEMBERS | CHANGE_STAT },
		{ "cpu.max", CHANGE_QUOTA },
		{ "cpu.max.burst", CHANGE_QUOTA },
		{ "cpu.cfs_quota_us", CHANGE_QUOTA },
		{ "cpu.cfs_period_us", CHANGE_QUOTA },
		{ "cpu.cfs_burst_us", CHANGE_QUOTA },
		{ "cpu.weight", CHANGE_WEIGHT },
		{ "cpu.weight.nice", CHANGE_WEIGHT },
		{ "cpu.shares", CHANGE_WEIGHT },
		{ "cpu.idle", CHANGE_WEIGHT },
		{ "cgroup.freeze", CHANGE_FREEZER },
		{ "freezer.state", CHANGE_FREEZER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (!strcmp(name, files[i].name))
			return files[i].changes;
	return 0;
}

static void child_appeared(struct mirror *mirror, struct node *parent, const char *path, bool told)
{
	struct node *node = sync_child(mirror, parent, path);

	if (node)
		walk_node(mirror, node);
	else if (!told && !mirror_find(mirror, parent->role, path))
		/* It is gone again, but an attach event may name it. */
		add_node(mirror, parent->role, parent, path, 0);
}

static void child_vanished(struct mirror *mirror, struct node *parent, const char *path, bool told)
{
	struct node *node = mirror_find(mirror, parent->role, path);
	struct stat st;

	/* Births that are told overtake inotify, so the node may already be the path's next one. */
	if (!node || (told && stat_path(mirror, node->role, path, &st) == 0 &&
		      st.st_ino == node->cgroup.inode))
		return;
	remove_node(mirror, node);
}

static void take_event(struct mirror *mirror, const struct inotify_event *event, bool removals_only)
{
	struct node *node = intmap_get(&mirror->by_watch, (uint32_t)event->wd);
	bool told;
	char *path;

	if (event->mask & IN_Q_OVERFLOW)
		mirror->needs_walk = true;
	if (node && (event->mask & IN_IGNORED)) {
		intmap_remove(&mirror->by_watch, node->watch);
		node->watch = -1;
	}
	if (!node || !event->len)
		return;
	if (!(event->mask & IN_ISDIR)) {
		if ((event->mask & IN_MODIFY) && !removals_only)
			node->changes |= changes_by_write(event->name);
		return;
	}
	told = mirror->births_are_told && node->role == TREE_NAMES;
	path = child_path(mirror, node, event->name);
	if (path && (event->mask & (IN_DELETE | IN_MOVED_FROM)))
		child_vanished(mirror, node, path, told);
	else if (path && (event->mask & (IN_CREATE | IN_MOVED_TO)) && !removals_only)
		child_appeared(mirror, node, path, told);
	free(path);
}

bool mirror_has_events(const struct mirror *mirror)
{
	int bytes = 0;

	return mirror->inotify_fd >= 0 &&
	       (ioctl(mirror->inotify_fd, FIONREAD, &bytes) < 0 || bytes);
}

bool mirror_read_events(struct mirror *mirror, bool removals_only)
{
	char block[4096] __attribute__((aligned(__alignof__(struct inotify_event))));

	for (int i = 0; mirror->inotify_fd >= 0 && i < MAX_EVENT_READS; i++) {
		ssize_t size = read(mirror->inotify_fd, block, sizeof(block));

		if (size <= 0)
			return true;
		for (ssize_t at = 0; at < size;) {
			const struct inotify_event *event = (const void *)(block + at);

			take_event(mirror, event, removals_only);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
	}
	return false;
}

void mirror_note_birth(struct mirror *mirror, const char *path, uint64_t inode)
{
	const struct mount *mount = mirror->mounts[TREE_NAMES];
	struct node *node = mirror_find(mirror, TREE_NAMES, path);
	const char *below = path_below(path, mount->root), *slash = strrchr(path, '/');
	char parent_path[LIMIT_PATH_BYTES];

	if (!below || !below[0] || !below[1] || strlen(path) >= sizeof(parent_path))
		return;
	if (node && !node->cgroup.inode) {
		node->cgroup.inode = inode;
		mirror->defined(mirror, node);
	}
	/* Inode numbers only grow, on the kernels that tell of births. */
	if (node && node->cgroup.inode >= inode)
		return;
	if (node)
		remove_node(mirror, node);
	snprintf(parent_path, sizeof(parent_path), "%.*s", (int)(slash - path), path);
	node = obtain_node(mirror, TREE_NAMES, parent_path);
	if (node)
		node = add_node(mirror, TREE_NAMES, node, path, inode);
	if (node)
		watch_node(mirror, node);
}
