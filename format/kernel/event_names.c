// SPDX-License-Identifier: Apache-2.0
#include "format/kernel/event_names.h"

#include <linux/perf_event.h>
#include <string.h>

/* clang-format off */
#define HARDWARE(name, id) { name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id }
#define SOFTWARE(name, id) { name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id }
#define CACHE(name, cache, op, result) \
	{ name, PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | \
	  PERF_COUNT_HW_CACHE_OP_##op << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16 }
#define LOADS(name, cache) \
	CACHE(name "-loads", cache, READ, ACCESS), CACHE(name "-load-misses", cache, READ, MISS)
#define STORES(name, cache) \
	CACHE(name "-stores", cache, WRITE, ACCESS), CACHE(name "-store-misses", cache, WRITE, MISS)
#define PREFETCHES(name, cache) \
	CACHE(name "-prefetches", cache, PREFETCH, ACCESS), \
	CACHE(name "-prefetch-misses", cache, PREFETCH, MISS)
/* clang-format on */

static const struct generic_event events[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	LOADS("L1-dcache", L1D),
	STORES("L1-dcache", L1D),
	PREFETCHES("L1-dcache", L1D),
	LOADS("L1-icache", L1I),
	PREFETCHES("L1-icache", L1I),
	LOADS("LLC", LL),
	STORES("LLC", LL),
	PREFETCHES("LLC", LL),
	LOADS("dTLB", DTLB),
	STORES("dTLB", DTLB),
	PREFETCHES("dTLB", DTLB),
	LOADS("iTLB", ITLB),
	LOADS("branch", BPU),
	LOADS("node", NODE),
	STORES("node", NODE),
	PREFETCHES("node", NODE),
	SOFTWARE("dummy", DUMMY),
	SOFTWARE("bpf-output", BPF_OUTPUT),
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, 11 }, /* not in headers before Linux 5.13 */
};

static const struct {
	const char *alias;
	const char *name;
} aliases[] = {
	{ "cpu-cycles", "cycles" },
	{ "idle-cycles-frontend", "stalled-cycles-frontend" },
	{ "idle-cycles-backend", "stalled-cycles-backend" },
	{ "branch-instructions", "branches" },
	{ "faults", "page-faults" },
	{ "cs", "context-switches" },
	{ "migrations", "cpu-migrations" },
};

/* The words of a cache event's name. A row's index is the kernel's number for it. */
#define SPELLINGS 5

static const char *const cache_words[][SPELLINGS] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "branches", "bpu", "btb", "bpc" },
	{ "node" },
};

static const char *const op_words[][SPELLINGS] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};

static const char *const result_words[][SPELLINGS] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

/* Not tolower(), which depends on the locale. */
static int fold(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* What follows @word at the start of @text, whatever its case, or NULL. */
static const char *after(const char *text, const char *word)
{
	for (; *word; text++, word++) {
		if (fold(*text) != fold(*word))
			return NULL;
	}
	return text;
}

static bool same_name(const char *a, const char *b)
{
	const char *rest = after(a, b);

	return rest && !*rest;
}

/* Steps over one of @words and the dash after it. Returns its row, or -1. */
static int take_word(const char **text, const char *const words[][SPELLINGS], size_t rows)
{
	for (size_t row = 0; row < rows; row++) {
		for (size_t i = 0; i < SPELLINGS && words[row][i]; i++) {
			const char *rest = after(*text, words[row][i]);

			if (rest && (!*rest || (*rest == '-' && rest[1]))) {
				*text = *rest ? rest + 1 : rest;
				return (int)row;
			}
		}
	}
	return -1;
}

/* A cache, then an operation and a result in either order. Loads and accesses are implied. */
static const struct generic_event *find_cache_event(const char *name)
{
	int cache = take_word(&name, cache_words, ARRAY_SIZE(cache_words));
	int op = take_word(&name, op_words, ARRAY_SIZE(op_words));
	int result = take_word(&name, result_words, ARRAY_SIZE(result_words));
	uint64_t config;

	if (op < 0)
		op = take_word(&name, op_words, ARRAY_SIZE(op_words));
	if (cache < 0 || *name)
		return NULL;
	config = (uint64_t)(cache | (op < 0 ? 0 : op) << 8 | (result < 0 ? 0 : result) << 16);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (events[i].type == PERF_TYPE_HW_CACHE && events[i].config == config)
			return &events[i];
	}
	return NULL;
}

const struct generic_event *generic_event_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (same_name(name, aliases[i].alias))
			name = aliases[i].name;
	}
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (same_name(name, events[i].name))
			return &events[i];
	}
	return find_cache_event(name);
}

const char *generic_event_alias(const struct generic_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcmp(event->name, aliases[i].name))
			return aliases[i].alias;
	}
	return NULL;
}

const struct generic_event *generic_events(size_t *out_count)
{
	*out_count = ARRAY_SIZE(events);
	return events;
}
