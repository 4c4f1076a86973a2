// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/html/page.h"

/* Nanoseconds since the epoch are too many for JavaScript's numbers. */
void page_put_time(struct page *page, const char *key, int64_t ns)
{
	json_int(&page->json, key, (int64_t)((uint64_t)ns - (uint64_t)page->origin_ns));
}

void page_put_span(struct page *page, struct time_span span)
{
	page_put_time(page, "start", span.start_ns);
	page_put_time(page, "end", span.end_ns);
}

void page_put_index(struct page *page, const char *key, uint32_t index)
{
	json_int(&page->json, key, index == TREE_NONE ? -1 : (int64_t)index);
}

void page_put_said(struct page *page, const char *key, const struct buf *text)
{
	sql_check(&page->summary.sql, text->failed ? -ENOMEM : 0);
	json_text(&page->json, key, said(text));
}

void page_put_bytes(struct page *page, const char *key, const struct buf *bytes)
{
	sql_check(&page->summary.sql, bytes->failed ? -ENOMEM : 0);
	json_bytes(&page->json, key, bytes->data, bytes->size);
}

void page_put_bins(struct page *page, const struct timeline *timeline)
{
	json_array(&page->json, "bins");
	for (size_t i = 0; i < timeline->bin_count; i++) {
		json_object(&page->json, NULL);
		page_put_span(page, timeline->bins[i].span);
		json_end(&page->json);
	}
	json_end(&page->json);
}

void page_put_amounts(struct page *page, const char *key, const uint64_t *amounts, size_t count)
{
	json_array(&page->json, key);
	for (size_t i = 0; i < count; i++)
		json_uint(&page->json, NULL, amounts[i]);
	json_end(&page->json);
}
