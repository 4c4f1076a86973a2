// SPDX-License-Identifier: Apache-2.0
#include "record/sys/cpus.h"

void cpus_add(struct cpus *cpus, uint32_t cpu)
{
	if (cpu >= LIMIT_CPUS)
		return;
	cpus->bits[cpu / 64] |= 1ULL << (cpu % 64);
	if (cpu >= cpus->end)
		cpus->end = cpu + 1;
}

void cpus_remove(struct cpus *cpus, uint32_t cpu)
{
	if (!cpus_has(cpus, cpu))
		return;
	cpus->bits[cpu / 64] &= ~(1ULL << (cpu % 64));
	while (cpus->end && !cpus_has(cpus, cpus->end - 1))
		cpus->end--;
}

uint32_t cpus_count(const struct cpus *cpus)
{
	uint32_t count = 0;

	for (uint32_t word = 0; word * 64 < cpus->end; word++)
		count += (uint32_t)__builtin_popcountll(cpus->bits[word]);
	return count;
}

bool cpus_equal(const struct cpus *a, const struct cpus *b)
{
	return !memcmp(a->bits, b->bits, sizeof(a->bits));
}

static bool take_cpu(const char **at, uint32_t *cpu)
{
	const char *start = *at;

	for (*cpu = 0; **at >= '0' && **at <= '9' && *cpu < LIMIT_CPUS; ++*at)
		*cpu = *cpu * 10 + (uint32_t)(**at - '0');
	return *at > start && *cpu < LIMIT_CPUS;
}

int cpus_parse(struct cpus *cpus, const char *list)
{
	struct cpus parsed = { 0 };

	for (const char *at = list; *at && *at != '\n';) {
		uint32_t first, last;

		if ((at > list && *at++ != ',') || !take_cpu(&at, &first))
			return -EINVAL;
		last = first;
		if (*at == '-') {
			at++;
			if (!take_cpu(&at, &last) || last < first)
				return -EINVAL;
		}
		while (first <= last)
			cpus_add(&parsed, first++);
	}
	*cpus = parsed;
	return 0;
}

int cpus_read(struct cpus *cpus, struct kernel *kernel, const char *path)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "%s", path);

	if (ret == 0)
		ret = cpus_parse(cpus, (const char *)text.data);
	buf_done(&text);
	return ret;
}
