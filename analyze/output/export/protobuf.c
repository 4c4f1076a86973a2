// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/statistics.h"

struct packer {
	struct exporter *ex;
	struct buf bytes;
};

static void write_message(const Perfreel__Envelope *envelope, void *context)
{
	struct packer *packer = context;
	const ProtobufCMessage *message =
		packer->ex->bare ? &envelope->perf->base : &envelope->base;
	size_t size = protobuf_c_message_get_packed_size(message);
	struct buf *bytes = &packer->bytes;

	buf_clear(bytes);
	if (!packer->ex->bare)
		buf_put_varint(bytes, size);
	if (bytes->failed || !buf_reserve(bytes, size)) {
		sql_check(&packer->ex->selection.sql, -ENOMEM);
		return;
	}
	bytes->size += protobuf_c_message_pack(message, bytes->data + bytes->size);
	fwrite(bytes->data, 1, bytes->size, packer->ex->out);
}

void export_protobuf(struct exporter *ex)
{
	struct packer packer = { .ex = ex };

	statistics_each(ex, write_message, &packer);
	buf_done(&packer.bytes);
}
