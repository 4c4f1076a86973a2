// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/overview.h"

#include "format/base/pattern.h"
#include "format/base/text.h"
#include "format/base/units.h"

size_t overview_matches(const struct forest *forest)
{
	size_t count = 0;

	forest_for_each(node, forest, TREE_NAMES)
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

void overview_print_plan(const struct mounts *mounts, const struct forest *forest,
			 const struct sideband *sideband, FILE *out)
{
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
	fprintf(out, "matches: %zu of %u cgroups%s\n", overview_matches(forest),
		HASH_COUNT(forest->nodes[TREE_NAMES]),
		mounts->pattern_count ? "" : " (the populated leaves)");
	forest_for_each(node, forest, TREE_NAMES) {
		if (!node->matched)
			continue;
		fputs("  ", out);
		text_print(out, node->cgroup.path);
		fputc('\n', out);
	}
}

static bool pattern_has_match(const struct forest *forest, const char *pattern)
{
	forest_for_each(node, forest, TREE_NAMES)
		if (node->matched && pattern_match(pattern, node->cgroup.path))
			return true;
	return false;
}

void overview_print_notices(const struct mounts *mounts, const struct forest *forest)
{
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
		if (!pattern_has_match(forest, mounts->patterns[i]))
			message("no cgroup under %s matches %s yet; watching for one",
				names->directory, mounts->patterns[i]);
}
