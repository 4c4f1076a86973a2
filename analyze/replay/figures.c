// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/figures.h"

const char *cause_name(enum cause cause)
{
	static const char *const names[] = { "self", "idle", "unknown", "throttled", "neighbor" };

	return names[cause];
}

void tallies_merge(struct tallies *tallies, const struct tallies *other)
{
	tallies->run_ns += other->run_ns;
	for (size_t cause = 0; cause < ARRAY_SIZE(tallies->blame_ns); cause++)
		tallies->blame_ns[cause] += other->blame_ns[cause];
	tallies->unmeasured += other->unmeasured;
	tallies->censored += other->censored;
	tallies->max_censored_ns = max_u64(tallies->max_censored_ns, other->max_censored_ns);
	tallies->open += other->open;
	tallies->max_open_ns = max_u64(tallies->max_open_ns, other->max_open_ns);
}

int figures_blame(struct figures *figures, uint64_t culprit, uint64_t ns)
{
	struct intmap_entry *entry = intmap_obtain(&figures->culprits, culprit);

	if (!entry)
		return -ENOMEM;
	entry->value += ns;
	return 0;
}

int figures_merge(struct figures *figures, const struct figures *other, bool with_culprits)
{
	tallies_merge(&figures->tallies, &other->tallies);
	if (with_culprits) {
		intmap_for_each(entry, &other->culprits)
			if (figures_blame(figures, intmap_key(entry), entry->value) < 0)
				return -ENOMEM;
	}
	return histogram_merge(&figures->waits, &other->waits);
}

void figures_clear(struct figures *figures)
{
	figures->tallies = (struct tallies){ 0 };
	intmap_clear(&figures->culprits);
	histogram_clear(&figures->waits);
}

void figures_done(struct figures *figures)
{
	intmap_done(&figures->culprits);
	histogram_done(&figures->waits);
}
