/* SPDX-License-Identifier: Apache-2.0 */
/* The pages of ftrace's ring buffer, as trace_pipe_raw gives them. */
#ifndef PERFREEL_RECORD_TRACE_PAGE_H
#define PERFREEL_RECORD_TRACE_PAGE_H

#include "record/trace/feed.h"

struct page_layout {
	size_t commit_offset;
	size_t commit_size; /* the kernel's long */
	size_t data_offset;
	size_t size;
};

/* Reads the text of events/header_page. Returns 0 or -EBADMSG. */
int page_layout_parse(struct page_layout *layout, const char *text);

/* Feeds a page's events. Returns the bytes that they took, or -EBADMSG. */
ssize_t page_feed(const struct page_layout *layout, const uint8_t *page, size_t size,
		  struct feed *feed, struct feed_cpu *cpu);

#endif
