// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/matches.h"

#include "format/base/pattern.h"
#include "format/base/text.h"
#include "format/base/units.h"

static void write_cgroup(struct matches *matches, const struct node *node)
{
	struct record record = { .type = RECORD_CGROUP,
				 .time_ns = kernel_now(matches->mirror->kernel) };

	record.cgroup = (struct record_cgroup){
		.id = node->cgroup.id,
		.parent = node->parent ? node->parent->cgroup.id : 0,
		.role = node->role,
		.matched = node->matched,
		.kernel_id = node->cgroup.inode,
		.first_ns = node->first_ns,
		.path = node->cgroup.path,
	};
	if (matches->journal)
		journal_add(matches->journal, &record);
}

void matches_write_trees(struct matches *matches)
{
	struct mirror *mirror = matches->mirror;

	for (int role = 0; role < TREE_ROLES && mirror->mounts[role]; role++) {
		const struct mount *mount = mirror->mounts[role];
		struct record record = { .type = RECORD_TREE,
					 .time_ns = kernel_now(mirror->kernel) };

		record.tree = (struct record_tree){ role, mount->version, mount->hierarchy_id,
						    mount->controllers };
		journal_add(matches->journal, &record);
		mirror_for_each(node, mirror, role)
			write_cgroup(matches, node);
	}
}

static void tell(struct matches *matches, struct node *node)
{
	struct cgroup_observer *observer = matches->observer;

	node->untold = observer && node->matched && !observer->matched(observer, &node->cgroup);
	matches->has_untold |= node->untold;
}

void matches_tell(struct matches *matches, bool untold_only)
{
	matches->has_untold = false;
	mirror_for_each(node, matches->mirror, TREE_NAMES)
		if (node->untold || !untold_only)
			tell(matches, node);
}

/* The journal knows of a cgroup for as long as the observer does. */
static void set_matched(struct matches *matches, struct node *node, bool matched)
{
	struct cgroup_observer *observer = matches->observer;

	if (node->matched == matched)
		return;
	node->matched = matched;
	if (observer && !matched)
		observer->unmatched(observer, &node->cgroup, false);
	write_cgroup(matches, node);
	tell(matches, node);
}

static bool fits_a_pattern(const struct mounts *mounts, const struct node *node)
{
	for (size_t i = 0; i < mounts->pattern_count; i++)
		if (pattern_match(mounts->patterns[i], node->cgroup.path))
			return true;
	return false;
}

void matches_review_leaf(struct matches *matches, struct node *node)
{
	bool in_use = node->populated || (node->matched && matches->keep_emptied);

	if (!matches->mounts->pattern_count && node->role == TREE_NAMES)
		set_matched(matches, node, in_use && !node->children);
}

void matches_add(struct matches *matches, struct node *node)
{
	if (!node->matched && node->role == TREE_NAMES && node->cgroup.directory &&
	    fits_a_pattern(matches->mounts, node))
		set_matched(matches, node, true);
	else
		write_cgroup(matches, node);
	if (node->parent)
		matches_review_leaf(matches, node->parent);
}

size_t matches_count(const struct matches *matches)
{
	size_t count = 0;

	mirror_for_each(node, matches->mirror, TREE_NAMES)
		count += node->matched;
	return count;
}

static void print_tree(FILE *out, const char *label, const struct mount *mount)
{
	fprintf(out, "%s: ", label);
	text_print(out, mount->directory);
	fprintf(out, " (v%u%s", mount->version, mount->controllers[0] ? ": " : "");
	text_print(out, mount->controllers);
	fputs(")\n", out);
}

void matches_print_plan(const struct matches *matches, const struct sideband *sideband, FILE *out)
{
	const struct mounts *mounts = matches->mounts;
	const struct mirror *mirror = matches->mirror;

	if (!mounts->names) {
		fputs("cgroups: none are mounted\n", out);
		return;
	}
	print_tree(out, "cgroups", mounts->names);
	if (mounts->quotas)
		print_tree(out, "quotas", mounts->quotas);
	if (sideband)
		fprintf(out, "side band: %zu descriptors, %s of rings\n",
			sideband_max_fds(sideband), units_size(sideband_max_bytes(sideband)).s);
	fprintf(out, "matches: %zu of %u cgroups%s\n", matches_count(matches),
		HASH_COUNT(mirror->nodes[TREE_NAMES]),
		mounts->pattern_count ? "" : " (the populated leaves)");
	mirror_for_each(node, mirror, TREE_NAMES) {
		if (!node->matched)
			continue;
		fputs("  ", out);
		text_print(out, node->cgroup.path);
		fputc('\n', out);
	}
}

static bool pattern_has_match(const struct mirror *mirror, const char *pattern)
{
	mirror_for_each(node, mirror, TREE_NAMES)
		if (node->matched && pattern_match(pattern, node->cgroup.path))
			return true;
	return false;
}

void matches_print_warnings(const struct matches *matches)
{
	const struct mounts *mounts = matches->mounts;
	const struct mount *names = mounts->names;

	if (!names) {
		message("no cgroup hierarchy is mounted, so every thread will be in (unknown)");
		return;
	}
	if (names->view != VIEW_WHOLE)
		message("%s shows only part of the host's cgroups, so other threads will be in "
			"(unknown); mount the host's hierarchy to see them",
			names->directory);
	for (size_t i = 0; i < mounts->pattern_count; i++)
		if (!pattern_has_match(matches->mirror, mounts->patterns[i]))
			message("no cgroup under %s matches %s yet; watching for one",
				names->directory, mounts->patterns[i]);
}
