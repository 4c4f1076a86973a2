// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/io/decoder.h"

#include <iconv.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* the 16 asks for a gzip header */

struct decoder {
	enum encoding encoding;
	bool complete;
	bool drained; /* the last run left room in its output */
	uint64_t taken;
	uint64_t given;
	union {
		z_stream gzip;
		ZSTD_DStream *zstd;
		iconv_t utf16;
	};
};

enum encoding encoding_of(struct cursor head)
{
	uint32_t magic = (uint32_t)cursor_le(&head, 4);

	if ((magic & 0xffffff) == 0x088b1f)
		return ENCODING_GZIP;
	if (magic == ZSTD_MAGICNUMBER ||
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return ENCODING_ZSTD;
	if ((magic & 0xffff) == 0xfeff || (magic & 0xffff) == 0xfffe)
		return ENCODING_UTF16;
	return ENCODING_PLAIN;
}

struct decoder *decoder_new(enum encoding encoding)
{
	struct decoder *decoder = calloc(1, sizeof(*decoder));
	bool ready;

	if (!decoder)
		return NULL;
	decoder->encoding = encoding;
	if (encoding == ENCODING_GZIP) {
		ready = inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) == Z_OK;
	} else if (encoding == ENCODING_ZSTD) {
		decoder->zstd = ZSTD_createDStream();
		ready = decoder->zstd != NULL;
	} else {
		decoder->utf16 = iconv_open("UTF-8", "UTF-16");
		ready = (intptr_t)decoder->utf16 != -1;
	}
	if (ready)
		return decoder;
	free(decoder);
	return NULL;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->encoding == ENCODING_GZIP)
		inflateEnd(&decoder->gzip);
	else if (decoder->encoding == ENCODING_ZSTD)
		ZSTD_freeDStream(decoder->zstd);
	else
		iconv_close(decoder->utf16);
	free(decoder);
}

static int run_gzip(struct decoder *decoder, struct cursor *in, struct buf *out)
{
	z_stream *stream = &decoder->gzip;
	int status;

	/* Zeros may pad a member, and another may follow it. */
	if (decoder->complete) {
		while (cursor_left(in) && !*in->at)
			in->at++;
		if (!cursor_left(in))
			return 0;
		inflateReset(stream);
	}
	stream->next_in = in->at;
	stream->avail_in = (uInt)cursor_left(in);
	stream->next_out = out->data + out->size;
	stream->avail_out = (uInt)(out->capacity - out->size);
	status = inflate(stream, Z_NO_FLUSH);
	in->at = stream->next_in;
	out->size = (size_t)(stream->next_out - out->data);
	decoder->complete = status == Z_STREAM_END;
	if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
		return 0;
	return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

static int run_zstd(struct decoder *decoder, struct cursor *in, struct buf *out)
{
	ZSTD_inBuffer source = { in->at, cursor_left(in), 0 };
	ZSTD_outBuffer target = { out->data, out->capacity, out->size };
	size_t status;

	/* zstd fails the 16th call in a row that has nothing to do. */
	if ((decoder->complete || decoder->drained) && !source.size)
		return 0;
	status = ZSTD_decompressStream(decoder->zstd, &target, &source);
	decoder->drained = target.pos < target.size;
	cursor_take(in, source.pos);
	out->size = target.pos;
	decoder->complete = status == 0;
	if (!ZSTD_isError(status))
		return 0;
	return ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation ? -ENOMEM : -EBADMSG;
}

static int run_utf16(struct decoder *decoder, struct cursor *in, struct buf *out)
{
	char *source = (char *)in->at, *target = (char *)out->data + out->size;
	size_t left = cursor_left(in), room = out->capacity - out->size;
	bool failed = left && iconv(decoder->utf16, &source, &left, &target, &room) == (size_t)-1;

	in->at = (const uint8_t *)source;
	out->size = out->capacity - room;
	decoder->complete = !left;
	return failed && errno == EILSEQ ? -EBADMSG : 0;
}

int decoder_run(struct decoder *decoder, struct cursor *in, struct buf *out)
{
	size_t left = cursor_left(in), size = out->size;
	int ret;

	if (decoder->encoding == ENCODING_GZIP)
		ret = run_gzip(decoder, in, out);
	else if (decoder->encoding == ENCODING_ZSTD)
		ret = run_zstd(decoder, in, out);
	else
		ret = run_utf16(decoder, in, out);
	decoder->taken += left - cursor_left(in);
	decoder->given += out->size - size;
	if (decoder->given > DECODER_ALLOWANCE_BYTES + decoder->taken * DECODER_MAX_RATIO)
		return -EFBIG;
	return ret;
}

bool decoder_is_complete(const struct decoder *decoder)
{
	return decoder->complete;
}

double decoder_ratio(const struct decoder *decoder)
{
	return decoder->taken ? (double)decoder->given / (double)decoder->taken : 1;
}
