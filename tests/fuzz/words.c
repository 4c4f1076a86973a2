// SPDX-License-Identifier: Apache-2.0
/* What people type, and names on their way to people: two strings, with a NUL between them. */
#include "analyze/model/rule.h"
#include "analyze/output/text/layout.h"
#include "analyze/query/identity.h"
#include "format/base/limits.h"
#include "format/base/pattern.h"
#include "format/base/text.h"
#include "format/base/units.h"
#include "tests/fuzz/support/rig.h"

/* As a cgroup's path, as a sentence to wrap, and as the rules of diff --fail-on. */
static void try_report_text(const uint8_t *data, size_t size)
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
		require(rule.count && strlen(rule.text) < sizeof(rule.text));
	buf_done(&raw);
	buf_done(&path);
	buf_done(&text);
}

static void try_numbers(const char *text)
{
	struct moment moment;
	struct error err;
	uint64_t number;

	if (!units_parse_duration(text, &number, &err))
		require(number < LIMIT_TIME_NS && units_duration(number).s[0]);
	if (!units_parse_size(text, &number, &err))
		require(units_size(number).s[0]);
	if (!moment_parse(text, &moment, &err)) {
		units_date(moment.ns);
		moment_resolve(moment, LIMIT_TIME_NS - 1, 1 - (int64_t)LIMIT_TIME_NS, 0);
		moment_resolve(moment, LIMIT_TIME_NS - 1, LIMIT_TIME_NS - 1, 0);
	}
}

static void try_cleaning(const char *text)
{
	char *clean = text_clean_dup(text), *again = text_clean_dup(clean);

	require(!strcmp(clean, again));
	for (const char *at = clean; *at; at++)
		require((uint8_t)*at >= ' ' && *at != 0x7f);
	free(clean);
	free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	char *first = strndup((const char *)data, size), *second;

	rig_split(&in);
	second = strndup((const char *)in.at, cursor_left(&in));
	try_report_text(data, size);
	try_numbers(first);
	try_cleaning(first);
	require(pattern_match(first, first));
	pattern_match(first, second);
	free(first);
	free(second);
	return 0;
}
