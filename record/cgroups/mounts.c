// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/mounts.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

const char *path_below(const char *path, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(path, prefix, length) || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}

int path_stat(struct kernel *kernel, const char *directory, const char *name, struct stat *out)
{
	char full[PATH_MAX];

	if (snprintf(full, sizeof(full), "%s%s%s", kernel->root, directory, name) >= PATH_MAX)
		return -ENAMETOOLONG;
	return stat(full, out) < 0 ? negative_errno() : 0;
}

static bool has_word(const char *list, const char *word)
{
	size_t length = strlen(word);

	while (*list) {
		size_t item = strcspn(list, ", \n");

		if (item == length && !memcmp(list, word, length))
			return true;
		list += item + (list[item] != '\0');
	}
	return false;
}

/* mountinfo writes a space, a tab, a newline and a backslash as a backslash and octal digits. */
static char *unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return text;
}

/* Reduces a v1 superblock's options to its controllers and its name. */
static char *keep_controllers(char *options)
{
	static const char flags[] = "rw,ro,none,noprefix,xattr,clone_children,cpuset_v2_mode,"
				    "favordynmods,nofavordynmods,seclabel,relatime";
	char *rest = options, *to = options;

	do {
		const char *word = strsep(&rest, ",");
		size_t length = strlen(word);

		if (has_word(flags, word) || (strchr(word, '=') && strncmp(word, "name=", 5)))
			continue;
		if (to != options)
			*to++ = ',';
		memmove(to, word, length);
		to += length;
	} while (rest);
	*to = '\0';
	return options;
}

/* "ID PARENT DEVICE ROOT DIRECTORY OPTIONS [TAG]... - TYPE SOURCE SUPERBLOCK-OPTIONS" */
static bool parse_line(char *line, struct mount *mount)
{
	char *tail = strstr(line, " - "), *fields[5], *type;

	if (!tail)
		return false;
	*tail = '\0';
	tail += 3;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	type = strsep(&tail, " ");
	strsep(&tail, " ");
	if (!fields[4] || !tail || fields[3][0] != '/' || fields[4][0] != '/')
		return false;
	*mount = (struct mount){
		.device = fields[2],
		.root = strcmp(fields[3], "/") ? unescape(fields[3]) : "",
		.directory = unescape(fields[4]),
		.version = strcmp(type, "cgroup2") ? 1 : 2,
	};
	mount->controllers = mount->version == 1 ? keep_controllers(tail) : "";
	return mount->version == 2 || !strcmp(type, "cgroup") || !strcmp(type, "cpuset");
}

int mounts_parse(struct mounts *mounts, char *text)
{
	struct mount **end = &mounts->list, parsed;

	for (char *line; (line = strsep(&text, "\n"));) {
		if (!parse_line(line, &parsed))
			continue;
		*end = malloc(sizeof(**end));
		if (!*end)
			return -ENOMEM;
		**end = parsed;
		end = &(*end)->next;
	}
	return 0;
}

static bool has_file(struct kernel *kernel, const struct mount *mount, const char *name)
{
	struct stat st;

	return path_stat(kernel, mount->directory, name, &st) == 0;
}

/* Whether a later mount covers @mount, or its cgroup is gone. */
static bool is_hidden(struct kernel *kernel, const struct mount *mount)
{
	for (const struct mount *later = mount->next; later; later = later->next)
		if (!strcmp(later->directory, mount->directory))
			return true;
	return !has_file(kernel, mount, "/tasks") && !has_file(kernel, mount, "/cgroup.procs") &&
	       !has_file(kernel, mount, "/cgroup.threads");
}

/*
 * mountinfo gives roots as seen from the reader's cgroup namespace: "/" may lie deep in the
 * hierarchy, and the real root may be "/../..". Only its files tell the real root.
 */
static void find_view(struct kernel *kernel, struct mount *mount)
{
	bool real_root = mount->version == 2 ?
				 !has_file(kernel, mount, "/cgroup.events") :
				 has_file(kernel, mount, "/release_agent") ||
					 !has_file(kernel, mount, "/notify_on_release");

	if (mount->root[0] && !path_below(mount->root, "/..")) {
		mount->view = VIEW_SUBTREE;
		return;
	}
	mount->view = real_root ? VIEW_WHOLE : VIEW_NAMESPACE;
	mount->root = "";
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return *line ? line + 1 : line;
}

/* Looks in /proc/cgroups, "CONTROLLER ID ...", for the v1 hierarchy of one of @controllers. */
static uint32_t id_by_controller(const char *table, const char *controllers)
{
	char name[64], id[8];

	for (const char *line = table; *line; line = next_line(line))
		if (sscanf(line, "%63s %7[0-9]", name, id) == 2 && has_word(controllers, name))
			return (uint32_t)strtoul(id, NULL, 10);
	return 0;
}

/* Looks in /proc/self/cgroup, "ID:CONTROLLERS:PATH", which also has those with only a name. */
static uint32_t id_by_membership(const char *table, const char *controllers)
{
	char name[80], id[8];

	for (const char *line = table; *line; line = next_line(line))
		if (sscanf(line, "%7[0-9]:%79[^,:]", id, name) == 2 && has_word(controllers, name))
			return (uint32_t)strtoul(id, NULL, 10);
	return HIERARCHY_ID_UNKNOWN;
}

static bool is_on_v1(const struct mounts *mounts, const char *table, const char *controller)
{
	for (const struct mount *mount = mounts->list; mount; mount = mount->next)
		if (has_word(mount->controllers, controller))
			return true;
	return id_by_controller(table, controller) != 0;
}

/* A file that is not there reads as empty. */
static int read_table(struct kernel *kernel, struct buf *text, const char *path, struct error *err)
{
	int ret = kernel_read_file(kernel, text, "%s", path);

	if (ret < 0 && ret != -ENOENT)
		return error_from_code(err, ret, "cannot read %s", path);
	buf_put_u8(text, '\0');
	return text->failed ? error_nomem(err) : 0;
}

static void describe(struct mounts *mounts, struct kernel *kernel, const char *controllers,
		     const char *memberships)
{
	bool v2_has_perf_event = !is_on_v1(mounts, controllers, "perf_event");
	bool v2_has_cpu = !is_on_v1(mounts, controllers, "cpu");

	for (struct mount **link = &mounts->list, *mount; (mount = *link);) {
		if (is_hidden(kernel, mount)) {
			*link = mount->next;
			free(mount);
			continue;
		}
		link = &mount->next;
		find_view(kernel, mount);
		if (mount->version == 2) {
			mount->has_perf_event = v2_has_perf_event;
			mount->has_cpu = v2_has_cpu;
			mount->has_freezer = true;
			continue;
		}
		mount->has_perf_event = has_word(mount->controllers, "perf_event");
		mount->has_cpu = has_word(mount->controllers, "cpu");
		mount->has_freezer = has_word(mount->controllers, "freezer");
		mount->hierarchy_id = id_by_controller(controllers, mount->controllers);
		if (!mount->hierarchy_id)
			mount->hierarchy_id = id_by_membership(memberships, mount->controllers);
	}
}

static int find_mounts(struct mounts *mounts, struct kernel *kernel, struct error *err)
{
	struct buf controllers = { 0 }, memberships = { 0 };
	int ret = read_table(kernel, &mounts->mountinfo, "/proc/self/mountinfo", err);

	if (ret == 0 && mounts_parse(mounts, (char *)mounts->mountinfo.data) < 0)
		ret = error_nomem(err);
	if (ret == 0)
		ret = read_table(kernel, &controllers, "/proc/cgroups", err);
	if (ret == 0)
		ret = read_table(kernel, &memberships, "/proc/self/cgroup", err);
	if (ret == 0)
		describe(mounts, kernel, (char *)controllers.data, (char *)memberships.data);
	buf_done(&controllers);
	buf_done(&memberships);
	return ret;
}

/* The mount that shows the most of the hierarchy of @best, which may be NULL. */
static const struct mount *widest(const struct mounts *mounts, const struct mount *best)
{
	for (const struct mount *mount = mounts->list; best && mount; mount = mount->next)
		if (!strcmp(mount->device, best->device) &&
		    (mount->view < best->view || (mount->view == best->view && mount->root[0] &&
						  strlen(mount->root) < strlen(best->root) &&
						  path_below(best->root, mount->root))))
			best = mount;
	return best;
}

static int is_directory(void *ctx, const struct dirent *entry)
{
	(void)ctx;
	return entry->d_type == DT_DIR;
}

static bool is_flat(struct kernel *kernel, const struct mount *mount)
{
	return kernel_list_dir(kernel, mount->directory, is_directory, NULL) == 0;
}

static void choose(struct mounts *mounts, struct kernel *kernel)
{
	const struct mount *perf_event, *cpu, *unified;

	LL_SEARCH_SCALAR(mounts->list, perf_event, has_perf_event, true);
	LL_SEARCH_SCALAR(mounts->list, cpu, has_cpu, true);
	LL_SEARCH_SCALAR(mounts->list, unified, version, 2);
	perf_event = widest(mounts, perf_event);
	cpu = widest(mounts, cpu);

	if (!mounts->names) {
		mounts->names = perf_event;
		if (cpu && (!perf_event || (is_flat(kernel, perf_event) && !is_flat(kernel, cpu))))
			mounts->names = cpu;
	}
	if (!mounts->names)
		mounts->names = unified ? unified : mounts->list;
	mounts->names = widest(mounts, mounts->names);
	if (cpu && !mounts->names->has_cpu)
		mounts->quotas = cpu;
	for (const struct mount *mount = mounts->list; mount; mount = mount->next)
		if (mount->version == 1 && mount->has_freezer &&
		    strcmp(mount->device, mounts->names->device))
			mounts->freezer = widest(mounts, mount);
}

/*
 * Follows the symbolic links, such as cpu to cpu,cpuacct, in as much of the file name @pattern as
 * exists. Returns whether the result fits in @out.
 */
static bool resolve_links(struct kernel *kernel, const char *pattern, char out[PATH_MAX])
{
	char full[PATH_MAX], real[PATH_MAX], real_root[PATH_MAX] = "";
	const char *root = pattern[0] == '/' ? kernel->root : "", *inside;
	size_t root_length = strlen(root);

	if (snprintf(full, sizeof(full), "%s%s", root, pattern) >= PATH_MAX)
		return false;
	while (!realpath(full, real)) {
		char *slash = strrchr(full + root_length, '/');

		if (!slash)
			return false;
		*slash = '\0';
	}
	if (kernel->root[0] && !realpath(kernel->root, real_root))
		return false;
	inside = path_below(real, real_root);
	return inside && snprintf(out, PATH_MAX, "%s%s", inside,
				  pattern + strlen(full) - root_length) < PATH_MAX;
}

/* The innermost mount that holds the file @name, or NULL. */
static const struct mount *mount_of(const struct mounts *mounts, const char *name)
{
	const struct mount *best = NULL;

	for (const struct mount *mount = mounts->list; mount; mount = mount->next)
		if (path_below(name, mount->directory) &&
		    (!best || strlen(mount->directory) > strlen(best->directory)))
			best = mount;
	return best;
}

/* Adds @root and @rest, joined, with one leading slash and none doubled or at the end. */
static int add_pattern(struct mounts *mounts, const char *root, const char *rest)
{
	char *path, *to;

	if (asprintf(&path, "/%s/%s", root, rest) < 0)
		return -ENOMEM;
	to = path + 1;
	for (const char *from = to; *from; from++)
		if (*from != '/' || to[-1] != '/')
			*to++ = *from;
	if (to > path + 1 && to[-1] == '/')
		to--;
	*to = '\0';
	mounts->patterns[mounts->pattern_count++] = path;
	return 0;
}

static int take_pattern(struct mounts *mounts, struct kernel *kernel, const char *pattern,
			struct error *err)
{
	bool relative = path_below(pattern, ".") || path_below(pattern, "..");
	const struct mount *mount = NULL;
	char name[PATH_MAX];

	if (!pattern[0])
		return error_set(err, -EINVAL, "-G needs a cgroup; the root is called /");
	if (!mounts->list)
		return error_set(
			err, -ENOENT,
			"-G %s: no cgroup hierarchy is mounted; mount one, or leave out -G",
			pattern);
	if ((relative || pattern[0] == '/') && resolve_links(kernel, pattern, name))
		mount = mount_of(mounts, name);
	if (!mount && (relative || path_below(pattern, "/sys/fs/cgroup")))
		return error_set(err, -EINVAL,
				 "-G %s is not under a cgroup mount, such as %s; name a directory "
				 "there, or a path from the hierarchy's root",
				 pattern, mounts->list->directory);
	if (!mount)
		return add_pattern(mounts, "", pattern) < 0 ? error_nomem(err) : 0;
	if (mounts->names && strcmp(mounts->names->device, mount->device))
		return error_set(err, -EINVAL,
				 "-G names directories in two hierarchies, %s and %s; keep to one",
				 mounts->names->directory, mount->directory);
	mounts->names = mount;
	if (add_pattern(mounts, mount->root, path_below(name, mount->directory)) < 0)
		return error_nomem(err);
	return 0;
}

int mounts_init(struct mounts *mounts, struct kernel *kernel, const char *const *patterns,
		size_t count, struct error *err)
{
	int ret = find_mounts(mounts, kernel, err);

	if (ret < 0)
		return ret;
	mounts->patterns = calloc(count + 1, sizeof(*mounts->patterns));
	if (!mounts->patterns)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		ret = take_pattern(mounts, kernel, patterns[i], err);
		if (ret < 0)
			return ret;
	}
	if (mounts->list)
		choose(mounts, kernel);
	return 0;
}

void mounts_done(struct mounts *mounts)
{
	for (struct mount *mount = mounts->list, *next; mount; mount = next) {
		next = mount->next;
		free(mount);
	}
	for (size_t i = 0; i < mounts->pattern_count; i++)
		free(mounts->patterns[i]);
	free(mounts->patterns);
	buf_done(&mounts->mountinfo);
}
