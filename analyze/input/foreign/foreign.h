/* SPDX-License-Identifier: Apache-2.0 */
/* What the readers of other tools' files share: each such file is an input by itself. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_FOREIGN_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_FOREIGN_H

#include "analyze/input/input.h"
#include "analyze/input/io/infile.h"

/* How much of a file is used to recognize and to identify it. */
#define FOREIGN_HEAD_BYTES ((size_t)64 << 10)
#define FOREIGN_NAME_BYTES 256

struct foreign {
	struct input input;
	const struct foreign_kind *kind;
	const struct input_options *options;
	const struct task_table *tasks; /* or NULL */
	struct infile *file;
	uint64_t size_hint;	       /* of the content, or 0 */
	char host[FOREIGN_NAME_BYTES]; /* these two where the file tells */
	char kernel[FOREIGN_NAME_BYTES];
	uint64_t warnings; /* how many concerned a line */
	uint64_t faults;
	void *state; /* the kind's own */
};

struct foreign_kind {
	const char *name;
	bool has_magic; /* so its claim outranks what looks like a chunk of a recording */
	bool (*recognizes)(struct cursor head);
	/*
	 * Learns what struct input_info needs. May narrow @head to a part that tells this run from
	 * others and stays as the file grows, unless it reads on.
	 */
	int (*open)(struct foreign *foreign, struct cursor *head, struct error *err);
	/* Seeks to where it starts, since the file was suspended, and sends the stream. */
	int (*run)(struct foreign *foreign, struct sink *sink, struct error *err);
	void (*done)(struct foreign *foreign); /* may be NULL */
};

/* Takes @file, even when it fails. */
int foreign_open(const struct foreign_kind *kind, struct infile *file,
		 const struct input_options *options, const struct task_table *tasks,
		 struct input **out, struct error *err);

/*
 * Messages about @line of the file, or about all of it if that is 0. A warning is left out when
 * quiet; damage never is, and marks the result. Past the first few, lines are only counted.
 */
void foreign_warn(struct foreign *foreign, uint64_t line, const char *fmt, ...) printf_like(3, 4);
void foreign_damage(struct foreign *foreign, uint64_t line, const char *fmt, ...) printf_like(3, 4);

void foreign_progress(const struct foreign *foreign, struct sink *sink);

/* Copies the next line of @head into @out, cut to @size. Returns false at the end. */
bool head_next_line(struct cursor *head, char *out, size_t size);

#endif
