// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/identity.h"

#include <ctype.h>

#include "analyze/query/words.h"

#define HEX "0123456789abcdef"
#define UUID_BYTES 36
#define MIN_ID_BYTES 12 /* as docker ps shows them */
#define POD_ID_BYTES 8
#define MIN_TYPED_BYTES 6
#define SHORT_COLUMNS 36
#define LONGEST_NAME_COLUMNS 72

struct slice {
	const char *at;
	int size;
};

struct identity {
	struct slice pod, container, unit;
	const char *runtime;
	const char *rest; /* what follows the last component that was recognized */
};

/* A container's cgroup is NAME-ID.scope under systemd, and otherwise NAME/ID. */
static const struct {
	const char *name, *runtime;
} runtimes[] = {
	{ "docker", "docker " }, { "cri-containerd", "containerd " }, { "crio", "CRI-O " },
	{ "libpod", "podman " }, { "k8s.io", "containerd " },	      { "moby", "docker " },
};

static const char *const unit_types[] = { ".service", ".scope", ".slice",
					  ".socket",  ".mount", ".swap" };

static bool starts_with(struct slice span, const char *word)
{
	return (size_t)span.size >= strlen(word) && !strncmp(span.at, word, strlen(word));
}

static bool is(struct slice span, const char *word)
{
	return (size_t)span.size == strlen(word) && starts_with(span, word);
}

static bool is_alnum(char c)
{
	return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* The length of the UUID or the long hexadecimal id at @at. systemd spells a dash as "_". */
static int id_size(const char *at)
{
	static const size_t uuid_parts[] = { 8, 4, 4, 4, 12 };
	size_t size = strspn(at, HEX);

	if (size >= MIN_ID_BYTES)
		return is_alnum(at[size]) ? 0 : (int)size;
	for (size_t i = 0; i < ARRAY_SIZE(uuid_parts); i++) {
		if (i && *at != '-' && *at != '_')
			return 0;
		at += i > 0;
		if (strspn(at, HEX) != uuid_parts[i])
			return 0;
		at += uuid_parts[i];
	}
	return UUID_BYTES;
}

static bool follows(const char *start, const char *at, const char *word)
{
	size_t size = strlen(word);

	return (size_t)(at - start) >= size && !strncmp(at - size, word, size);
}

/* The same, if a word starts at @at. */
static int id_at(const char *path, const char *at)
{
	return at == path || !is_alnum(at[-1]) || follows(path, at, "pod") ? id_size(at) : 0;
}

static void read_container(struct identity *identity, struct slice id, struct slice part,
			   struct slice parent)
{
	identity->container = id;
	identity->runtime = "";
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (is(parent, runtimes[i].name) || starts_with(part, runtimes[i].name))
			identity->runtime = runtimes[i].runtime;
}

static bool read_component(struct identity *identity, struct slice part, struct slice parent)
{
	const char *end = part.at + part.size;
	bool found = false;

	/* Mesos takes any name as an id. The agent has a cgroup beside those of its containers. */
	if (is(parent, "mesos") && !is(part, "slave") && !is(part, "agent")) {
		identity->container = part;
		identity->runtime = "mesos ";
		return true;
	}
	for (const char *at = part.at; at < end; at++) {
		struct slice id = { at, id_at(part.at, at) };

		if (id.size && (follows(part.at, at, "-pod") ||
				(at == part.at + 3 && starts_with(part, "pod"))))
			identity->pod = id;
		else if (id.size == 64 || (id.size && id.size == part.size))
			read_container(identity, id, part, parent);
		else
			continue;
		found = true;
		at += id.size - 1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(unit_types) && !found; i++)
		if (follows(part.at, end, unit_types[i]) && !identity->container.size) {
			identity->unit = part;
			found = true;
		}
	return found;
}

static struct identity identity_of(const char *path)
{
	struct identity identity = { .rest = path, .runtime = "" };
	struct slice parent = { path, 0 };

	for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
		struct slice part = { path, (int)strcspn(path, "/") };

		path += part.size;
		if (read_component(&identity, part, parent))
			identity.rest = path;
		parent = part;
	}
	return identity;
}

void identity_describe(struct buf *out, const char *path)
{
	struct identity id = identity_of(path);

	if (id.pod.size) {
		say(out, "pod ");
		for (int i = 0; i < id.pod.size; i++)
			say(out, "%c", id.pod.at[i] == '_' ? '-' : id.pod.at[i]);
	}
	if (id.container.size)
		say(out, "%s%scontainer %.*s", id.pod.size ? ", " : "", id.runtime,
		    id.container.size, id.container.at);
	if (id.unit.size && !id.pod.size && !id.container.size)
		say(out, "unit %.*s", id.unit.size, id.unit.at);
}

static int short_size(struct slice id)
{
	return id_size(id.at) == id.size ? MIN_ID_BYTES : id.size;
}

/* A long path keeps its first part and as many of its last as fit. */
static void say_path(struct buf *out, const char *path)
{
	const char *head = *path ? strchrnul(path + 1, '/') : path, *tail = head;
	size_t room = sub_or_zero(LONGEST_NAME_COLUMNS, (size_t)(head - path) + strlen("/..."));

	while (*tail && text_width(tail) > room)
		tail = strchrnul(tail + 1, '/');
	if (*tail && text_width(path) > LONGEST_NAME_COLUMNS)
		say(out, "%.*s/...%s", (int)(head - path), path, tail);
	else
		say_elided(out, path, LONGEST_NAME_COLUMNS);
}

void identity_say_id(struct buf *out, const char *path)
{
	struct identity id = identity_of(path);

	if (id.container.size)
		say(out, "%.*s", short_size(id.container), id.container.at);
	else if (id.pod.size)
		say(out, "%.*s", POD_ID_BYTES, id.pod.at);
	else
		say(out, "%s", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

void identity_shorten_below(struct buf *out, const char *rest)
{
	struct identity id = identity_of(rest);

	if (id.container.size)
		say(out, "/%.*s%s", short_size(id.container), id.container.at, id.rest);
	else
		say_path(out, rest);
}

bool identity_is_pod(const char *path)
{
	struct identity id = identity_of(path);

	return id.pod.size && !id.container.size && !*id.rest;
}

static bool id_starts_with(struct slice id, const char *text)
{
	if (strlen(text) > (size_t)id.size)
		return false;
	for (const char *at = id.at; *text; at++, text++)
		if (*at != *text && (*at == '_' ? '-' : *at) != tolower((unsigned char)*text))
			return false;
	return true;
}

bool identity_has_id(const char *path, const char *text)
{
	struct identity id = identity_of(path);
	const char *scheme_end = strstr(text, "://"); /* kubectl shows containerd://ID */

	text = scheme_end ? scheme_end + 3 : text;
	return strlen(text) >= MIN_TYPED_BYTES &&
	       (id_starts_with(id.container, text) || id_starts_with(id.pod, text));
}

void identity_shorten(struct buf *out, const char *path)
{
	struct identity id = identity_of(path);
	struct buf name = { 0 };

	if (text_width(path) <= SHORT_COLUMNS || (!id.pod.size && !id.container.size)) {
		say_path(out, path);
		return;
	}
	if (id.pod.size)
		say(&name, "pod %.*s%s", POD_ID_BYTES, id.pod.at, id.container.size ? "/" : "");
	if (id.container.size)
		say(&name, "%s%.*s",
		    id.pod.size ? "" :
		    *id.runtime ? id.runtime :
				  "container ",
		    short_size(id.container), id.container.at);
	say(&name, "%s", id.rest);
	say_path(out, said(&name));
	out->failed |= name.failed;
	buf_done(&name);
}

/* The length of the number in "session-7.scope", "session-c2.scope" or "run-r3f9a.service". */
static int serial_at(const char *path, const char *at)
{
	size_t size;

	if (!follows(path, at, "/session-") && !follows(path, at, "/run-"))
		return 0;
	size = *at == 'r' || *at == 'u';
	size += strspn(at + size, HEX);
	return !strncmp(at + size, ".s", 2) ? (int)size : 0;
}

void identity_mask(struct buf *out, const char *path)
{
	for (const char *at = path; *at;) {
		int size = id_at(path, at) ?: serial_at(path, at);

		buf_put_u8(out, size ? '*' : (uint8_t)*at);
		at += size ?: 1;
	}
	say(out, "%s", "");
}
