// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/trace_dat/extract.h"

#include <stdio.h>
#include <sys/time.h>
#include <trace-cmd.h>
#include <unistd.h>

#include "format/base/buf.h"
#include "format/base/limits.h"

#define FLUSH_BYTES ((size_t)64 << 10)
#define STALL_SECONDS 10 /* of CPU time, with nothing to show for it */

/* The library exports these, and leaves them out of its header. */
const char *tracecmd_get_trace_clock(struct tracecmd_input *handle);
const char *tracecmd_get_uname(struct tracecmd_input *handle);
struct tep_record *tracecmd_read_cpu_last(struct tracecmd_input *handle, int cpu);
unsigned long long tracecmd_get_cursor(struct tracecmd_input *handle, int cpu);
long long tracecmd_get_cpu_file_size(struct tracecmd_input *handle, int cpu);
int tracecmd_get_file_compress_proto(struct tracecmd_input *handle, const char **name,
				     const char **version);
int tracecmd_page_size(struct tracecmd_input *handle);
int tracecmd_cpus(struct tracecmd_input *handle);

enum dat_interest {
	INTEREST_UNKNOWN,
	INTEREST_NONE,
	INTEREST_SCHED
};

/* How far a CPU of one buffer has been read. Pages are numbered by their offset. */
struct dat_cpu {
	uint64_t last_ns;
	uint64_t next_page, end_page;
	bool is_corrupt; /* the rest of the page before @next_page */
};

struct extraction {
	int out_fd;
	struct buf out;
	uint8_t interest[UINT16_MAX + 1]; /* by an event's id */
	uint64_t page_bytes;
	uint32_t cpu_count;
	struct dat_cpu cpus[LIMIT_CPUS];
};

static void flush(struct extraction *extraction)
{
	static const struct itimerval stall = { .it_value.tv_sec = STALL_SECONDS };
	struct buf *out = &extraction->out;

	if (out->failed || write_all(extraction->out_fd, out->data, out->size) < 0)
		_exit(1);
	buf_clear(out);
	setitimer(ITIMER_PROF, &stall, NULL);
}

static void put(struct extraction *extraction, struct dat_message message, const void *payload,
		size_t size)
{
	message.size = (uint16_t)min_u64(size, DAT_PAYLOAD_BYTES);
	buf_put(&extraction->out, &message, sizeof(message));
	if (size)
		buf_put(&extraction->out, payload, message.size);
	if (extraction->out.size >= FLUSH_BYTES)
		flush(extraction);
}

static void put_text(struct extraction *extraction, struct dat_message message, const char *text)
{
	put(extraction, message, text, text ? strlen(text) : 0);
}

static void print_fields(FILE *out, const struct tep_format_field *field)
{
	for (; field; field = field->next) {
		/* The library has moved an array's bounds from its name to its type. */
		int length = (int)(field->flags & TEP_FIELD_IS_DYNAMIC ? strlen(field->type) :
									 strcspn(field->type, "["));

		fprintf(out, "\tfield:%.*s %s%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n", length,
			field->type, field->name, field->type + length, field->offset, field->size,
			!!(field->flags & TEP_FIELD_IS_SIGNED));
	}
	fputc('\n', out);
}

/* The library keeps no format's text, so this writes it again. */
static void put_format(struct extraction *extraction, const struct tep_event *event)
{
	char text[DAT_PAYLOAD_BYTES] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (!out)
		_exit(1);
	fprintf(out, "name: %s\nID: %d\nformat:\n", event->name, event->id);
	print_fields(out, event->format.common_fields);
	print_fields(out, event->format.fields);
	fclose(out);
	put_text(extraction, (struct dat_message){ .kind = DAT_FORMAT }, text);
}

static void put_broken(struct extraction *extraction, uint32_t cpu, uint64_t pages)
{
	if (pages)
		put(extraction, (struct dat_message){ DAT_BROKEN, .cpu = cpu, .value = pages },
		    NULL, 0);
}

/*
 * The library passes over a blank page in silence, and takes zeros within one for records. No event
 * has the id 0, and times are differences, so those of the rest of such a page would be wrong.
 */
static bool is_sound(struct extraction *extraction, const struct tep_record *record, uint32_t cpu,
		     uint16_t id)
{
	uint64_t page = record->offset / extraction->page_bytes;
	struct dat_cpu *state = &extraction->cpus[cpu];

	if (page >= state->next_page) {
		put_broken(extraction, cpu, page - state->next_page);
		state->next_page = page + 1;
		state->is_corrupt = false;
	}
	if (!state->is_corrupt && (!id || record->size <= 0)) {
		put_broken(extraction, cpu, 1);
		state->is_corrupt = true;
	}
	state->last_ns = record->ts;
	return !state->is_corrupt;
}

static int put_record(struct tracecmd_input *handle, struct tep_record *record, int cpu, void *data)
{
	struct extraction *extraction = data;
	struct tep_handle *tep = tracecmd_get_tep(handle);
	uint16_t id = (uint16_t)tep_data_type(tep, record);
	struct dat_message message = { .kind = DAT_LOST, .cpu = (uint32_t)cpu };

	if (cpu < LIMIT_CPUS && !is_sound(extraction, record, (uint32_t)cpu, id))
		return 0;
	if (record->missed_events) {
		message.value = record->missed_events > 0 ? (uint64_t)record->missed_events : 0;
		put(extraction, message, NULL, 0);
	}
	if (extraction->interest[id] == INTEREST_UNKNOWN) {
		const struct tep_event *event = tep_find_event(tep, id);
		bool is_sched = event && strcmp(event->system, "sched") == 0;

		extraction->interest[id] = is_sched ? INTEREST_SCHED : INTEREST_NONE;
		if (is_sched)
			put_format(extraction, event);
	}
	message.kind = DAT_RECORD;
	message.value = record->ts;
	put(extraction, message, record->data,
	    extraction->interest[id] == INTEREST_SCHED ? (size_t)record->size : 0);
	return 0;
}

/* A last page may rightly hold only padding. Then it has a time, which a blank one lacks. */
static bool may_be_padding(const struct extraction *extraction, struct tracecmd_input *handle,
			   uint64_t page)
{
	const char *compression = NULL;
	uint64_t time = 0;

	tracecmd_get_file_compress_proto(handle, &compression, NULL);
	if (compression && strcmp(compression, "none"))
		return true;
	return pread(STDIN_FILENO, &time, sizeof(time), (off_t)(page * extraction->page_bytes)) >
		       0 &&
	       time;
}

/* The library takes a chunk that it cannot unpack for the end of that CPU's records. */
static void put_tail(struct extraction *extraction, struct tracecmd_input *handle, uint32_t cpu)
{
	const struct dat_cpu *state = &extraction->cpus[cpu];
	uint64_t pages = sub_or_zero(state->end_page, state->next_page);
	struct tep_record *last = state->last_ns ? tracecmd_read_cpu_last(handle, (int)cpu) : NULL;

	if (state->last_ns && (!last || last->ts > state->last_ns))
		put(extraction,
		    (struct dat_message){ DAT_CUT, .cpu = cpu, .value = state->last_ns }, NULL, 0);
	else if (pages != 1 || !may_be_padding(extraction, handle, state->next_page))
		put_broken(extraction, cpu, pages);
	tracecmd_free_record(last);
}

static bool find_pages(struct extraction *extraction, struct tracecmd_input *handle)
{
	if (tracecmd_page_size(handle) <= 0)
		return false;
	extraction->page_bytes = (uint64_t)tracecmd_page_size(handle);
	extraction->cpu_count = (uint32_t)min_u64((uint64_t)tracecmd_cpus(handle), LIMIT_CPUS);
	for (uint32_t cpu = 0; cpu < extraction->cpu_count; cpu++) {
		long long size = tracecmd_get_cpu_file_size(handle, (int)cpu);
		uint64_t first = size > 0 ? tracecmd_get_cursor(handle, (int)cpu) : 0;

		extraction->cpus[cpu] = (struct dat_cpu){
			.next_page = first / extraction->page_bytes,
			.end_page =
				size > 0 ? (first + (uint64_t)size) / extraction->page_bytes : 0,
		};
	}
	return true;
}

static bool put_buffer(struct extraction *extraction, struct tracecmd_input *handle)
{
	put(extraction, (struct dat_message){ .kind = DAT_BUFFER }, NULL, 0);
	if (!handle || !find_pages(extraction, handle) ||
	    tracecmd_iterate_events(handle, NULL, 0, put_record, extraction) < 0)
		return false;
	flush(extraction);
	for (uint32_t cpu = 0; cpu < extraction->cpu_count; cpu++)
		put_tail(extraction, handle, cpu);
	return true;
}

void dat_extract(int out_fd)
{
	struct extraction extraction = { .out_fd = out_fd };
	struct tracecmd_input *handle;
	bool is_whole;

	flush(&extraction);
	handle = tracecmd_open_fd(STDIN_FILENO, TRACECMD_FL_LOAD_NO_PLUGINS);
	if (!handle)
		_exit(1);
	put_text(&extraction, (struct dat_message){ .kind = DAT_UNAME },
		 tracecmd_get_uname(handle));
	put_text(&extraction,
		 (struct dat_message){ .kind = DAT_CLOCK,
				       .value = tep_is_file_bigendian(tracecmd_get_tep(handle)) },
		 tracecmd_get_trace_clock(handle));
	flush(&extraction);
	is_whole = put_buffer(&extraction, handle);
	for (int i = 0; is_whole && i < tracecmd_buffer_instances(handle); i++)
		is_whole = put_buffer(&extraction, tracecmd_buffer_instance_handle(handle, i));
	if (is_whole)
		put(&extraction, (struct dat_message){ .kind = DAT_END }, NULL, 0);
	flush(&extraction);
	_exit(0);
}
