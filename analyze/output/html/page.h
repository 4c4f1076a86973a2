/* SPDX-License-Identifier: Apache-2.0 */
/* The page's data while it is written. script/data.mjs describes the result. */
#ifndef PERFREEL_ANALYZE_OUTPUT_HTML_PAGE_H
#define PERFREEL_ANALYZE_OUTPUT_HTML_PAGE_H

#include "analyze/output/json_writer.h"
#include "analyze/query/timeline.h"

struct page {
	struct summary summary;
	struct tree tree;
	struct timeline timeline;
	struct json_writer json;
	int64_t origin_ns;
};

/* These write one member each, or for a span its start and end. */
void page_put_time(struct page *page, const char *key, int64_t ns);
void page_put_span(struct page *page, struct time_span span);
void page_put_index(struct page *page, const char *key, uint32_t index);
/* These two fail if @text or @bytes has. */
void page_put_said(struct page *page, const char *key, const struct buf *text);
void page_put_bytes(struct page *page, const char *key, const struct buf *bytes);
void page_put_bins(struct page *page, const struct timeline *timeline);
void page_put_amounts(struct page *page, const char *key, const uint64_t *amounts, size_t count);

#endif
