/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the untrusted pages of ftrace's ring buffer, as trace_pipe_raw gives them. */
#ifndef PERFREEL_FORMAT_KERNEL_RING_PAGE_H
#define PERFREEL_FORMAT_KERNEL_RING_PAGE_H

#include "format/base/buf.h"

struct ring_page_layout {
	size_t commit_offset;
	size_t commit_size; /* the kernel's long */
	size_t data_offset;
	size_t size;
	bool big_endian;
};

/* Reads the text of events/header_page. Returns 0 or -EBADMSG. */
int ring_page_layout_parse(struct ring_page_layout *layout, const char *text, bool big_endian);

struct ring_page {
	struct cursor entries;
	bool big_endian;
	bool missed;	       /* events were overwritten just before this page */
	uint64_t missed_count; /* 0 where the page had no room to say */
	uint64_t time_ns;      /* of the last record given out */
};

/* Borrows the @size bytes at @data. Returns 0 or -EBADMSG. */
int ring_page_open(struct ring_page *page, const struct ring_page_layout *layout, const void *data,
		   size_t size);
/* Returns the size of the next tracepoint record and points to it, 0 at the end, or -EBADMSG. */
int ring_page_next(struct ring_page *page, const void **out);

#endif
