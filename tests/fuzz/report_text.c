// SPDX-License-Identifier: Apache-2.0
/* The input as a cgroup's path, as a sentence to wrap, and as the rules of diff --fail-on. */
#include <stdlib.h>

#include "analyze/output/diff/metric.h"
#include "analyze/output/report/identity.h"
#include "analyze/output/report/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buf raw = { 0 }, path = { 0 }, text = { 0 };
	FILE *out = fopen("/dev/null", "w");
	struct error err;
	struct rule rule;

	buf_put(&raw, data, size);
	say(&raw, "%s", "");
	say_clean(&path, said(&raw));
	identity_describe(&text, said(&path));
	identity_shorten(&text, said(&path));
	identity_mask(&text, said(&path));
	if (out) {
		layout_wrap(out, "  ", said(&text));
		fclose(out);
	}
	for (const char *rules = said(&raw); *rules && !rule_parse(&rule, &rules, &err);)
		rule_trips(&rule, 1, 2);
	buf_done(&raw);
	buf_done(&path);
	buf_done(&text);
	return 0;
}
