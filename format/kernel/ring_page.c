// SPDX-License-Identifier: Apache-2.0
#include "format/kernel/ring_page.h"

#include "format/kernel/event_format.h"

#define MAX_PAGE_BYTES (1 << 20)

/* The top of a page's commit word. */
#define MISSED_EVENTS (1U << 31)
#define MISSED_COUNT_STORED (1U << 30)

/* An entry starts with 5 bits of type and 27 of time. Types 1 to 28 are a length in words. */
#define TYPE_BITS 5
#define DELTA_BITS 27
#define STAMP_BITS (DELTA_BITS + 32)

enum entry_type {
	ENTRY_LONG = 0,
	ENTRY_PADDING = 29,
	ENTRY_TIME_EXTEND = 30,
	ENTRY_TIME_STAMP = 31,
};

int ring_page_layout_parse(struct ring_page_layout *layout, const char *text, bool big_endian)
{
	const struct event_field *commit, *data;
	struct event_fields fields;

	if (!event_fields_parse(&fields, text) ||
	    !(commit = event_fields_find(&fields, "commit")) ||
	    !(data = event_fields_find(&fields, "data")))
		return -EBADMSG;
	*layout = (struct ring_page_layout){ commit->offset, commit->size, data->offset,
					     (size_t)data->offset + data->size, big_endian };
	if ((layout->commit_size != 4 && layout->commit_size != 8) ||
	    layout->commit_offset < sizeof(uint64_t) ||
	    layout->data_offset < layout->commit_offset + layout->commit_size ||
	    layout->size <= layout->data_offset || layout->size > MAX_PAGE_BYTES)
		return -EBADMSG;
	return 0;
}

int ring_page_open(struct ring_page *page, const struct ring_page_layout *layout, const void *data,
		   size_t size)
{
	const uint8_t *bytes = data;
	bool big_endian = layout->big_endian;
	uint32_t commit;
	size_t used;

	if (size < layout->data_offset)
		return -EBADMSG;
	size -= layout->data_offset;
	commit =
		(uint32_t)load_uint(bytes + layout->commit_offset, layout->commit_size, big_endian);
	used = commit & ~(MISSED_EVENTS | MISSED_COUNT_STORED);
	if (used > size)
		return -EBADMSG;
	*page = (struct ring_page){ .entries = cursor_over(bytes + layout->data_offset, used),
				    .big_endian = big_endian,
				    .missed = commit & MISSED_EVENTS,
				    .time_ns = load_uint(bytes, sizeof(uint64_t), big_endian) };
	if (page->missed && commit & MISSED_COUNT_STORED && size - used >= layout->commit_size)
		page->missed_count = load_uint(page->entries.end, layout->commit_size, big_endian);
	return 0;
}

int ring_page_next(struct ring_page *page, const void **out)
{
	struct cursor *in = &page->entries;
	bool big_endian = page->big_endian;

	while (cursor_left(in) >= 8) {
		uint32_t head = (uint32_t)load_uint(in->at, 4, big_endian);
		uint32_t next = (uint32_t)load_uint(in->at + 4, 4, big_endian);
		uint32_t type = big_endian ? head >> DELTA_BITS : head % (1 << TYPE_BITS);
		uint32_t delta = big_endian ? head % (1 << DELTA_BITS) : head >> TYPE_BITS;
		size_t left = cursor_left(in) - 4, size = 4;

		if (likely(type < ENTRY_PADDING)) {
			size_t skipped = type == ENTRY_LONG ? sizeof(next) : 0;

			size = type == ENTRY_LONG ? next : type * 4;
			if (size > left || size <= skipped)
				return -EBADMSG;
			page->time_ns += delta;
			*out = in->at + 4 + skipped;
			in->at += 4 + size;
			return (int)(size - skipped);
		}
		if (type == ENTRY_TIME_EXTEND)
			page->time_ns += (uint64_t)next << DELTA_BITS | delta;
		else if (type == ENTRY_TIME_STAMP)
			page->time_ns = page->time_ns >> STAMP_BITS << STAMP_BITS |
					(uint64_t)next << DELTA_BITS | delta;
		else if (delta && next <= left)
			size = next; /* a discarded event */
		else
			break; /* padding to the end */
		in->at += 4 + size;
	}
	return 0;
}
