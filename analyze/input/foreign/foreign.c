// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/foreign.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define LINES_SHOWN 10

static printf_like(3, 0) void say(const struct foreign *foreign, uint64_t line, const char *fmt,
				  va_list args)
{
	struct error said;

	vsnprintf(said.text, sizeof(said.text), fmt, args);
	if (line)
		message("%s:%" PRIu64 ": %s", foreign->input.info.path, line, said.text);
	else
		message("%s: %s", foreign->input.info.path, said.text);
}

void foreign_warn(struct foreign *foreign, uint64_t line, const char *fmt, ...)
{
	va_list args;

	if (foreign->options->quiet || (line && ++foreign->warnings > LINES_SHOWN))
		return;
	va_start(args, fmt);
	say(foreign, line, fmt, args);
	va_end(args);
}

void foreign_damage(struct foreign *foreign, uint64_t line, const char *fmt, ...)
{
	va_list args;

	foreign->input.result.damaged = true;
	if (line && ++foreign->faults > LINES_SHOWN)
		return;
	va_start(args, fmt);
	say(foreign, line, fmt, args);
	va_end(args);
}

void foreign_progress(const struct foreign *foreign, struct sink *sink)
{
	if (sink->progress && foreign->size_hint)
		sink->progress(sink, min_u64(infile_offset(foreign->file), foreign->size_hint),
			       foreign->size_hint);
}

bool head_next_line(struct cursor *head, char *out, size_t size)
{
	size_t length = 0;

	if (!cursor_left(head))
		return false;
	if (cursor_left(head) >= 3 && memcmp(head->at, "\xef\xbb\xbf", 3) == 0)
		head->at += 3;
	while (cursor_left(head)) {
		char c = (char)*head->at++;

		if (c == '\n' || c == '\r')
			break;
		if (length + 1 < size)
			out[length++] = c;
	}
	out[length] = '\0';
	return true;
}

static int foreign_run(struct input *input, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
		       struct error *err)
{
	struct foreign *foreign = container_of(input, struct foreign, input);
	int ret = foreign->kind->run(foreign, sink, err);

	/* These files have no index, so all is sent. */
	(void)from_ns;
	(void)to_ns;
	if (foreign->warnings > LINES_SHOWN)
		foreign_warn(foreign, 0, "%" PRIu64 " more lines were skipped",
			     foreign->warnings - LINES_SHOWN);
	if (foreign->faults > LINES_SHOWN)
		foreign_damage(foreign, 0, "%" PRIu64 " more lines are broken",
			       foreign->faults - LINES_SHOWN);
	if (infile_damage(foreign->file))
		foreign_damage(foreign, 0, "%s; it was read up to there",
			       infile_damage(foreign->file));
	infile_suspend(foreign->file);
	return ret;
}

static void foreign_free(struct input *input)
{
	struct foreign *foreign = container_of(input, struct foreign, input);

	if (foreign->kind->done)
		foreign->kind->done(foreign);
	infile_free(foreign->file);
	free(foreign);
}

/* The same text on another host, or at another time, is another run. */
static int identify(struct foreign *foreign, struct cursor head, struct error *err)
{
	const struct input_options *options = foreign->options;
	const char *host = foreign->input.info.host;
	uint64_t seed = options->has_start ? (uint64_t)options->start_ns + 1 : 0;
	/* Opening may read on, which ends the life of @head. */
	XXH128_hash_t hash = XXH3_128bits(head.at, cursor_left(&head));
	struct cursor mark = head;
	int ret = foreign->kind->open(foreign, &mark, err);

	if (ret < 0)
		return ret;
	if (cursor_left(&mark) < cursor_left(&head))
		hash = XXH3_128bits(mark.at, cursor_left(&mark));
	snprintf(foreign->input.info.uid, sizeof(foreign->input.info.uid),
		 "%016" PRIx64 "%016" PRIx64, hash.high64,
		 hash.low64 ^ XXH3_64bits_withSeed(host, strlen(host), seed));
	return 0;
}

int foreign_open(const struct foreign_kind *kind, struct infile *file,
		 const struct input_options *options, const struct task_table *tasks,
		 struct input **out, struct error *err)
{
	static const struct input_ops ops = { foreign_run, foreign_free };
	struct foreign *foreign = malloc(sizeof(*foreign));
	struct cursor head;
	int ret;

	if (!foreign) {
		infile_free(file);
		return error_nomem(err);
	}
	*foreign =
		(struct foreign){ .kind = kind, .options = options, .tasks = tasks, .file = file };
	foreign->input.ops = &ops;
	foreign->input.info.path = infile_name(file);
	foreign->input.info.kind = kind->name;
	foreign->input.info.host = options->host ? options->host : foreign->host;
	ret = infile_peek(file, FOREIGN_HEAD_BYTES, &head, err);
	if (ret == 0) {
		head.end = head.at + min_u64(cursor_left(&head), FOREIGN_HEAD_BYTES);
		foreign->size_hint = infile_size_hint(file);
		ret = identify(foreign, head, err);
	}
	if (ret < 0) {
		foreign_free(&foreign->input);
		return ret;
	}
	infile_suspend(file);
	*out = &foreign->input;
	return 0;
}
