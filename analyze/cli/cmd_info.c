// SPDX-License-Identifier: Apache-2.0
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "analyze/cli/command.h"
#include "analyze/cli/inspect.h"
#include "analyze/input/reel/excerpt.h"
#include "format/base/intmap.h"
#include "format/base/limits.h"
#include "format/base/text.h"
#include "format/base/units.h"

#define MAX_LISTED 256
#define LABEL_COLUMNS 26

static const char help[] =
	"Usage: perfreel info FILE...\n"
	"\n"
	"Says what each recording holds: the host, its kernel and what that offered, the time\n"
	"covered, the counters, the trace events, and any loss or damage. FILE may be compressed,\n"
	"or - for stdin.\n"
	"\n"
	"Example:\n"
	"  perfreel info web1.reel\n";

struct info_entry {
	char *name;
	char *text;
	uint64_t count;
};

/* In the order of first mention. */
struct info_listing {
	struct info_entry entries[MAX_LISTED];
	size_t count;
	bool is_cut;
};

struct info_run {
	struct chunk_header first;
	uint64_t chunks;
	uint32_t last_file_seq;
	bool has_ended;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t traced_ns;
	uint64_t bytes[CHUNK_INDEX + 1];
	uint64_t keyframes, drops, windows, errors, records, events, losses, lost_events;
	struct intmap cgroups; /* the ids seen, 64 to an entry */
	uint64_t cgroup_count;
	struct info_listing facts, counters, record_types, tracepoints;
	struct intmap counts; /* from a format's id to its entry */
};

struct info {
	struct inspector inspector;
	const char *titled; /* the file whose name was printed last */
	struct info_run run;
};

static struct info_run *run_of(struct inspector *inspector)
{
	return &container_of(inspector, struct info, inspector)->run;
}

/* Finds or adds @name. Leaves *@out NULL in a listing that is full. Returns 0 or -ENOMEM. */
static int listing_obtain(struct info_listing *listing, const char *name, struct info_entry **out)
{
	struct info_entry *entry = listing->entries;

	*out = NULL;
	while (entry < listing->entries + listing->count && strcmp(entry->name, name) != 0)
		entry++;
	if (entry == listing->entries + MAX_LISTED) {
		listing->is_cut = true;
		return 0;
	}
	if (!entry->name) {
		entry->name = strdup(name);
		if (!entry->name)
			return -ENOMEM;
		listing->count++;
	}
	*out = entry;
	return 0;
}

static int listing_set(struct info_listing *listing, const char *name, const char *text)
{
	struct info_entry *entry;
	int ret = listing_obtain(listing, name, &entry);

	if (!entry)
		return ret;
	free(entry->text);
	entry->text = strndup(text, LIMIT_PATH_BYTES);
	return entry->text ? 0 : -ENOMEM;
}

static void listing_done(struct info_listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		free(listing->entries[i].name);
		free(listing->entries[i].text);
	}
}

static void on_chunk(struct inspector *inspector, const struct reader_item *item)
{
	const struct chunk_header *header = &item->header;
	struct info_run *run = run_of(inspector);

	if (header->kind == CHUNK_INDEX)
		return;
	if (!run->chunks++)
		run->first = *header;
	run->first.file_seq = (uint32_t)min_u64(run->first.file_seq, header->file_seq);
	run->last_file_seq = (uint32_t)max_u64(run->last_file_seq, header->file_seq);
	run->bytes[header->kind] += item->size;
	run->keyframes += !!(header->flags & CHUNK_KEYFRAME);
	run->drops += !!(header->flags & CHUNK_AFTER_DROP);
	run->has_ended |= header->flags & CHUNK_LAST;
	if (header->from_ns == header->until_ns)
		return;
	if (!run->end_ns || header->from_ns < run->start_ns) {
		run->start_ns = header->from_ns;
		run->first.wall_offset_ns = header->wall_offset_ns;
	}
	run->end_ns = max_u64(run->end_ns, header->until_ns);
	if (header->kind == CHUNK_TRACE)
		run->traced_ns += header->until_ns - header->from_ns;
}

static int count_cgroup(struct info_run *run, uint32_t id)
{
	struct intmap_entry *entry = intmap_obtain(&run->cgroups, id / 64);

	if (!entry)
		return -ENOMEM;
	run->cgroup_count += !(entry->value >> id % 64 & 1);
	entry->value |= 1ULL << id % 64;
	return 0;
}

static int on_record(struct inspector *inspector, const struct record *record)
{
	struct info_run *run = run_of(inspector);
	struct info_entry *type;

	if (listing_obtain(&run->record_types, record_layout(record->type)->name, &type) < 0)
		return -ENOMEM;
	assert(type);
	type->count++;
	run->records++;
	if (record->type == RECORD_FACT)
		return listing_set(&run->facts, record->fact.key, record->fact.value);
	if (record->type == RECORD_COUNTER)
		return listing_set(&run->counters, record->counter.name, record->counter.unit);
	if (record->type == RECORD_CGROUP && record->cgroup.role == TREE_NAMES)
		return count_cgroup(run, record->cgroup.id);
	run->windows += record->type == RECORD_WINDOW_CLOSE;
	if (record->type == RECORD_ERROR)
		run->errors += record->error.count;
	return 0;
}

static int on_event(struct inspector *inspector, const struct inspected_event *event)
{
	const struct tracepoint_format *format = event->format;
	struct info_run *run = run_of(inspector);
	uint64_t id = format ? format->id : UINT32_MAX;
	struct info_entry *entry = intmap_get(&run->counts, id);

	run->events++;
	if (!entry && !run->tracepoints.is_cut &&
	    (listing_obtain(&run->tracepoints, format ? format->name : "(no format)", &entry) < 0 ||
	     intmap_set(&run->counts, id, entry) < 0))
		return -ENOMEM;
	if (entry)
		entry->count++;
	return 0;
}

static void on_loss(struct inspector *inspector, const struct trace_loss *loss)
{
	run_of(inspector)->losses++;
	run_of(inspector)->lost_events += loss->events;
}

static void print_label(const char *indent, const char *name)
{
	char clean[TEXT_CLEAN_SIZE(LIMIT_PATH_BYTES)];

	text_clean(clean, sizeof(clean), name, strlen(name));
	printf("%s%-*s ", indent, LABEL_COLUMNS - (int)strlen(indent), clean);
}

#define print_row(label, fmt, ...) (print_label("  ", label), printf(fmt "\n", __VA_ARGS__))

static void print_listing(const struct info_listing *listing)
{
	array_for_each(at, listing->entries, listing->count) {
		print_label("    ", at->name);
		if (at->count)
			printf("%" PRIu64, at->count);
		else
			text_print(stdout, at->text && at->text[0] ? at->text : "-");
		putchar('\n');
	}
	if (listing->is_cut)
		puts("    and more; see perfreel dump");
}

static void print_title(struct info *info)
{
	if (info->titled == info->inspector.file.name)
		return;
	if (info->titled)
		putchar('\n');
	info->titled = info->inspector.file.name;
	text_print(stdout, info->inspector.file.name);
	putchar('\n');
}

static uint64_t fact_number(const struct info_run *run, const char *key)
{
	for (size_t i = 0; i < run->facts.count; i++)
		if (!strcmp(run->facts.entries[i].name, key) && run->facts.entries[i].text)
			return strtoull(run->facts.entries[i].text, NULL, 10);
	return 0;
}

/* A cut holds more time than counts. */
static void print_cut(const struct info_run *run)
{
	uint64_t from_ns = max_u64(fact_number(run, EXCERPT_FROM), run->start_ns);
	uint64_t to_ns = min_u64(fact_number(run, EXCERPT_TO), run->end_ns);

	if (from_ns < to_ns)
		print_row("cut to", "%s from %s UTC", units_duration(to_ns - from_ns).s,
			  units_date((int64_t)from_ns + run->first.wall_offset_ns).s);
}

static void print_run(const struct info_run *run)
{
	const struct chunk_header *first = &run->first;

	print_row("run", "%s, %s", inspect_id(first->identity.run_id).s,
		  run->has_ended ? "ends here" : "does not end here");
	print_row("boot", "%s", inspect_id(first->identity.boot_id).s);
	if (first->file_seq == run->last_file_seq)
		print_row("file of the run", "%u", first->file_seq);
	else
		print_row("files of the run", "%u to %u", first->file_seq, run->last_file_seq);
	if (run->end_ns)
		print_row("start", "%s UTC",
			  units_date((int64_t)run->start_ns + first->wall_offset_ns).s);
	print_row("duration", "%s, traced for %s", units_duration(run->end_ns - run->start_ns).s,
		  units_duration(run->traced_ns).s);
	print_cut(run);
	print_row("windows", "%" PRIu64, run->windows);
	print_row("cgroups", "%" PRIu64, run->cgroup_count);
	print_row("counters", "%zu", run->counters.count);
	print_listing(&run->counters);
	print_row("state records", "%" PRIu64, run->records);
	print_listing(&run->record_types);
	print_row("trace events", "%" PRIu64, run->events);
	print_listing(&run->tracepoints);
	print_row("trace losses", "%" PRIu64 ", of at least %" PRIu64 " events", run->losses,
		  run->lost_events);
	print_row("drops before the disk", "%" PRIu64, run->drops);
	print_row("errors", "%" PRIu64, run->errors);
	print_row("chunks", "%" PRIu64 ": %s of trace, %s of state, %" PRIu64 " keyframe%s",
		  run->chunks, units_size(run->bytes[CHUNK_TRACE]).s,
		  units_size(run->bytes[CHUNK_STATE]).s, run->keyframes,
		  run->keyframes == 1 ? "" : "s");
	print_row("facts", "%zu", run->facts.count);
	print_listing(&run->facts);
}

static void on_run_end(struct inspector *inspector)
{
	struct info_run *run = run_of(inspector);

	print_title(container_of(inspector, struct info, inspector));
	if (run->chunks)
		print_run(run);
	listing_done(&run->facts);
	listing_done(&run->counters);
	listing_done(&run->record_types);
	listing_done(&run->tracepoints);
	intmap_done(&run->cgroups);
	intmap_done(&run->counts);
	memset(run, 0, sizeof(*run));
}

static void on_file_end(struct inspector *inspector)
{
	struct info *info = container_of(inspector, struct info, inspector);
	const struct inspected_file *file = &inspector->file;

	print_title(info);
	print_row("file", "%s, format %d, %s", units_size(file->size_bytes).s, REEL_VERSION,
		  inspect_file_state(file));
	print_row("damaged places", "%" PRIu64, file->faults);
}

int cmd_info(int argc, char **argv, struct error *err)
{
	struct info info = {
		.inspector = { .record = on_record,
			       .event = on_event,
			       .loss = on_loss,
			       .chunk = on_chunk,
			       .run_end = on_run_end,
			       .file_end = on_file_end },
	};
	int status = inspect_parse(argc, argv, help, NULL, err);

	return status >= 0 ? status : inspect_files(&info.inspector, argv + optind, argc - optind);
}
