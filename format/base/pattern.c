// SPDX-License-Identifier: Apache-2.0
#include "format/base/pattern.h"

#include <string.h>

struct span {
	const char *at;
	const char *end;
};

static struct span without_slashes(const char *text)
{
	struct span span = { text + strspn(text, "/"), text + strlen(text) };

	while (span.end > span.at && span.end[-1] == '/')
		span.end--;
	return span;
}

/* Steps over the one-character item at the start of @pattern. Returns whether @c matches it. */
static bool take_item(struct span *pattern, unsigned char c)
{
	const unsigned char *item = (const unsigned char *)pattern->at++;
	const unsigned char *end = (const unsigned char *)pattern->end;
	bool negated = *item == '[' && item + 1 < end && (item[1] == '!' || item[1] == '^');
	const unsigned char *at = item + 1 + negated, *close = NULL;
	bool found = false;

	if (*item == '[' && at < end)
		close = memchr(at + 1, ']', (size_t)(end - at - 1));
	if (!close)
		return *item == '?' ? c != '/' : *item == c;
	for (; at < close; at++) {
		unsigned char low = *at;

		if (at + 2 < close && at[1] == '-')
			at += 2;
		found |= low <= c && c <= *at;
	}
	pattern->at = (const char *)close + 1;
	return found != negated && c != '/';
}

/* Where to try again, with a wildcard taking more of the path. */
struct retry {
	const char *pattern;
	const char *path;
	bool by_component; /* for a "**" that is a whole component, which may match none */
};

static bool extend(struct retry *retry, const char *end, bool past_slash)
{
	const char *slash;

	if (!retry->pattern || retry->path == end || (!past_slash && *retry->path == '/'))
		return false;
	if (!retry->by_component)
		return retry->path++, true;
	slash = memchr(retry->path, '/', (size_t)(end - retry->path));
	retry->path = slash ? slash + 1 : end;
	return slash != NULL;
}

/* Only the last wildcard of each kind ever needs to take more, which bounds the time. */
static bool match(struct span pattern, struct span path)
{
	const char *start = pattern.at;
	struct retry star = { 0 }, stars = { 0 };

	while (pattern.at < pattern.end || path.at < path.end) {
		size_t run = pattern.at < pattern.end ? strspn(pattern.at, "*") : 0;
		struct retry *retry = run == 1 ? &star : &stars;

		if (run) {
			bool whole = run > 1 && (pattern.at == start || pattern.at[-1] == '/') &&
				     pattern.at + run < pattern.end && pattern.at[run] == '/';

			pattern.at += run + whole;
			star.pattern = NULL;
			*retry = (struct retry){ pattern.at, path.at, whole };
			continue;
		}
		if (pattern.at < pattern.end && path.at < path.end &&
		    take_item(&pattern, (unsigned char)*path.at++))
			continue;
		if (extend(&star, path.end, false))
			retry = &star;
		else if (extend(&stars, path.end, true))
			star.pattern = NULL;
		else
			return false;
		pattern.at = retry->pattern;
		path.at = retry->path;
	}
	return true;
}

bool pattern_match(const char *pattern, const char *path)
{
	struct span glob = without_slashes(pattern), name = without_slashes(path);
	size_t length = (size_t)(name.end - name.at);

	if ((size_t)(glob.end - glob.at) == length && !memcmp(glob.at, name.at, length))
		return true;
	/* The root has no name for a single star to match. */
	if (!length && strncmp(glob.at, "**", 2))
		return false;
	return match(glob, name);
}

bool pattern_is_literal(const char *pattern)
{
	return !strpbrk(pattern, "*?[");
}
