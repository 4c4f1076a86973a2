/* SPDX-License-Identifier: Apache-2.0 */
/* Format text and raw records of the kernels that tests/support/synth.h imitates. */
#ifndef PERFREEL_TESTS_SUPPORT_SYNTH_LAYOUT_H
#define PERFREEL_TESTS_SUPPORT_SYNTH_LAYOUT_H

#include "tests/support/synth.h"

enum synth_event {
	SYNTH_SWITCH,
	SYNTH_WAKEUP,
	SYNTH_WAKEUP_NEW,
	SYNTH_MIGRATE,
	SYNTH_FORK,
	SYNTH_EXIT,
	SYNTH_EXEC,
	SYNTH_NEWTASK,
	SYNTH_ATTACH,
	SYNTH_EVENTS,
};

#define SYNTH_RECORD_MAX_BYTES 4352
#define SYNTH_FORMAT_MAX_BYTES 2048

/* An event's values. Its layout says which goes where. */
struct synth_values {
	uint32_t current; /* common_pid */
	uint64_t numbers[4];
	const char *texts[2];
};

/* Fills @format, whose text is put in @text. Returns false if the kernel lacks @event. */
bool synth_layout_format(const struct synth_options *options, enum synth_event event,
			 char text[SYNTH_FORMAT_MAX_BYTES], struct record_format *format);

/* Returns the size of the record, or 0 if the kernel lacks @event. */
size_t synth_layout_pack(const struct synth_options *options, enum synth_event event,
			 const struct synth_values *values, uint8_t out[SYNTH_RECORD_MAX_BYTES]);

const struct synth_encoding *synth_layout_encoding(const struct synth_options *options);

#endif
